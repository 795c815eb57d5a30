"""What a run records of the machine, and what would taint it."""

from bench.board.board import open_board
from bench.board.taints import taints
from bench.gpu.context import GpuContext
from bench.gpu.device import device_uuid
from bench.gpu.timer import Timer
from bench.worker.probe import identify
from tests.gpu_check.findings import Findings, Scale


def run(findings: Findings, scale: Scale) -> None:
    """Being first, it also fills the cache and reads cuDNN from the disk for the others."""
    with open_board(device_uuid()) as board:
        environment: dict[str, object] = dict(board.describe())
        with GpuContext() as context, Timer(context) as timer:
            environment = identify(context).environment | environment
            environment["tick_ns"] = timer.tick_ns()
    for name, value in environment.items():
        findings.row("Environment", {"entry": name, "value": value})
    findings.answer("{architecture}, CUDA {cuda}, cuDNN {cudnn}".format_map(environment))
    for warning in taints(environment, []):
        findings.answer(f"Warning: {warning}")
