"""The start of a sweep and one small case, in a sweep's own worker."""

from contextlib import closing

from bench.model.axes import Layout
from bench.model.candidate import HEURISTIC
from bench.model.case import Case, Step, StepKind
from bench.model.geometry import Geometry
from bench.model.precision import PRESETS
from bench.model.summary import Status
from bench.runner.doctor.isolation import CheckError
from bench.runner.messages import Ended, Identify, Probe, Probed
from bench.runner.process import WorkerProcess

_TIMEOUT_NS = 120_000_000_000
_WORKSPACE_BYTES = 16 << 20
# cuDNN 9 opens the libraries of its heuristic and its engines only when they are needed.
_CASE = Case(
    layer="doctor",
    geometry=Geometry((1, 8, 16, 16), 8, (3, 3), (1, 1), (1, 1), (1, 1)),
    precision=PRESETS["fp32"],
    layout=Layout.NCHW,
    sequence=(Step(StepKind.CONV),),
    algorithm=HEURISTIC,
    workspace=_WORKSPACE_BYTES,
)


def rehearse() -> float | None:
    """The output's RMS error. Raises a MachineError or a CheckError unless the case is ok."""
    with closing(WorkerProcess({})) as worker:
        answer = worker.ask(Identify(), _TIMEOUT_NS)
        if not isinstance(answer, Ended):
            answer = worker.ask(Probe(_CASE, _WORKSPACE_BYTES), _TIMEOUT_NS)
    assert isinstance(answer, Ended | Probed)
    if isinstance(answer, Ended) or answer.status is not Status.OK or answer.error is None:
        raise CheckError(f"A small fp32 layer ended as {answer.status.value}: {answer.reason}")
    return answer.error.rms
