"""Runs every check, and words the result."""

from pathlib import Path

from bench.board.board import open_board
from bench.board.privacy import scrub
from bench.model.checkup import CheckResult, Checkup, Health
from bench.model.machine import KIND
from bench.runner.doctor.conditions import conditions
from bench.runner.doctor.software import SoftwareChecks


def examine(root: Path = Path("/")) -> Checkup:
    """Runs every check. The messages name no user, host or home, so they suit a bug report."""
    stack = SoftwareChecks()
    findings = list(stack.examine())
    with open_board(stack.gpu_uuid, root) as board:
        state = board.describe()
        findings += conditions(state, stack.cudnn_path, root)
    environment = stack.environment | state
    return Checkup(
        ready=all(finding.status is not Health.FAULT for finding in findings),
        checks=[CheckResult(each.name, each.status, scrub(each.message)) for each in findings],
        environment={name: environment[name] for name in KIND if name in environment},
    )
