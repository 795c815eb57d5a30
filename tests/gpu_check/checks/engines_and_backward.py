"""The queued times of engines and backward passes against those of standalone.c."""

from tests.gpu_check.cases import engine_and_backward_yardsticks
from tests.gpu_check.checks.agreement import compare_with_c
from tests.gpu_check.findings import Findings, Scale


def run(findings: Findings, scale: Scale) -> None:
    """Compares them as `agreement` does. The C program builds an engine from number and knobs."""
    compare_with_c(findings, scale, engine_and_backward_yardsticks(scale))
