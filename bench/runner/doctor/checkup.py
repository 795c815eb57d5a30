"""Runs every check, and words the result."""

from pathlib import Path

from bench.board.board import open_board
from bench.board.privacy import scrub
from bench.model.checkup import CheckResult, Checkup, Health
from bench.runner.doctor.conditions import conditions
from bench.runner.doctor.stack import SoftwareChecks


def examine(root: Path = Path("/")) -> Checkup:
    """The messages are safe to paste into a bug report: they name no user, host or home."""
    stack = SoftwareChecks()
    findings = list(stack.examine())
    with open_board(stack.gpu_uuid, root) as board:
        findings += conditions(board.describe(), stack.cudnn_path, root)
    return Checkup(
        ready=all(finding.status is not Health.FAULT for finding in findings),
        checks=[CheckResult(each.name, each.status, scrub(each.message)) for each in findings],
    )
