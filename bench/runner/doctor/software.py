"""Checks the software between Python and the GPU, one part at a time.

Each part is tried in a worker of its own, since cuDNN can abort, CUPTI segfault and a driver hang.
"""

import signal
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

from bench.board.remedies import REINSTALL, after_crash
from bench.errors import MachineError
from bench.model.axes import Layout
from bench.model.candidate import HEURISTIC
from bench.model.case import Case, Sampling, Step, StepKind
from bench.model.checkup import CheckResult, Health
from bench.model.geometry import Geometry
from bench.model.precision import PRESETS
from bench.model.records import new_record
from bench.runner.cases import CaseRunner
from bench.runner.messages import Ended, Identify, Inspect, SoftwarePart
from bench.runner.process import WorkerDiedError, WorkerProcess, WorkerSilentError
from bench.units import format_cuda_version

_Outcome = tuple[Health, str]

_ORIN = "sm_87"  # compiled for where there is no GPU; every supported NVRTC knows it
_FIX_DRIVER = "Reboot; if it stays, reinstall the NVIDIA driver (on a Jetson, nvidia-l4t-cuda)."
_CUPTI_OPTIONAL = "A sweep runs without it."
_TIMEOUT_NS = 120_000_000_000
_LAST_WORDS_CHARACTERS = 400
# cuDNN 9 opens the libraries of its heuristic and its engines only when they are needed.
_SMALL_CASE = Case(
    layer="doctor",
    geometry=Geometry((1, 8, 16, 16), 8, (3, 3), (1, 1), (1, 1), (1, 1)),
    precision=PRESETS["fp32"],
    layout=Layout.NCHW,
    sequence=(Step(StepKind.CONV),),
    algorithm=HEURISTIC,
    workspace=16 << 20,
    sampling=Sampling(timeout_ns=_TIMEOUT_NS),
)


class CheckError(Exception):
    """A check failed in a way that does not name its own fix, as a `MachineError` does."""


class SoftwareChecks:
    """The checks of the software, with the facts that later checks need from earlier ones."""

    def __init__(self) -> None:
        self._driver: int | None = None
        self._bindings: int | None = None
        self._architecture = _ORIN
        self.gpu_uuid: str | None = None
        self.cudnn_path: str | None = None
        self.environment: dict[str, Any] = {}

    def examine(self) -> Iterator[CheckResult]:
        """Runs the checks in order.

        A check is skipped if one that it builds on did not pass, so that each fault is said once.
        """
        # Name, check, what it builds on, and the fix for a failure that names none.
        links: list[tuple[str, Callable[[], _Outcome], tuple[str, ...], str]] = [
            ("compiler", self._compiler, (), "Reinstall bench, or restore it from git."),
            ("driver", self._cuda_driver, (), _FIX_DRIVER),
            ("bindings", self._cuda_bindings, (), "Delete .venv and run scripts/bench again."),
            ("gpu", self._gpu, ("driver", "bindings"), _FIX_DRIVER),
            ("cudnn", self._cudnn, (), REINSTALL),
            ("nvrtc", self._nvrtc, ("bindings",), "Reinstall the CUDA toolkit."),
            ("convolution", self._convolution, ("compiler", "gpu", "cudnn", "nvrtc"), REINSTALL),
            ("cupti", self._cupti, ("compiler", "gpu"), ""),
        ]
        passed: set[str] = set()
        for name, check, needs, fix in links:
            lacking = [need for need in needs if need not in passed]
            try:
                outcome = (Health.SKIPPED, f"Needs: {', '.join(lacking)}.") if lacking else check()
            except MachineError as error:
                outcome = Health.FAULT, str(error)
            except CheckError as error:
                outcome = Health.FAULT, f"{error}. {fix}"
            if outcome[0] is Health.OK:
                passed.add(name)
            yield CheckResult(name, *outcome)

    def _compiler(self) -> _Outcome:
        command = inspect(SoftwarePart.COMPILER)
        return Health.OK, f"The launch loop loads, from {command}."

    def _cuda_driver(self) -> _Outcome:
        self._driver = inspect(SoftwarePart.DRIVER)
        return Health.OK, f"Supports CUDA {format_cuda_version(self._driver)}."

    def _cuda_bindings(self) -> _Outcome:
        if self._driver is None:
            self._bindings = inspect(SoftwarePart.INSTALLED_BINDINGS)
        else:
            self._bindings = inspect(SoftwarePart.MATCHING_BINDINGS)
        if self._bindings is None:
            return Health.SKIPPED, "Not installed. scripts/bench adds those that suit the driver."
        return Health.OK, f"For CUDA {format_cuda_version(self._bindings)}."

    def _gpu(self) -> _Outcome:
        name, self._architecture, sm_count, self.gpu_uuid = inspect(SoftwarePart.GPU)
        return Health.OK, f"{name}, {self._architecture}, {sm_count} SMs."

    def _cudnn(self) -> _Outcome:
        version, built_for, self.cudnn_path = inspect(SoftwarePart.CUDNN)
        found = f"{version} for CUDA {format_cuda_version(built_for)}, at {self.cudnn_path}."
        if self._driver is not None and built_for // 1000 > self._driver // 1000:
            return Health.FAULT, (
                f"{found} The driver supports only CUDA {format_cuda_version(self._driver)}. "
                f"Install a cuDNN built for CUDA {self._driver // 1000}. {REINSTALL}"
            )
        return Health.OK, found

    def _nvrtc(self) -> _Outcome:
        version, path = inspect(SoftwarePart.NVRTC, self._architecture)
        return Health.OK, f"{version} compiles the kernels for {self._architecture}, at {path}."

    def _convolution(self) -> _Outcome:
        self.environment, error = _probe_small_case()
        return Health.OK, f"A small fp32 layer ran, with a relative error of {error:.0e}."

    def _cupti(self) -> _Outcome:
        try:
            refusal = inspect(SoftwarePart.CUPTI)
        except CheckError as error:
            return Health.WARNING, f"{after_crash(str(error))} {_CUPTI_OPTIONAL}"
        except MachineError as error:
            return Health.WARNING, f"{error} {_CUPTI_OPTIONAL}"
        if refusal is None:
            return Health.OK, "This user may trace kernels."
        installed, reason = refusal
        return Health.WARNING if installed else Health.SKIPPED, f"{reason} {_CUPTI_OPTIONAL}"


def inspect(part: SoftwarePart, *arguments: str, timeout_ns: int = _TIMEOUT_NS) -> Any:
    """Tries one part of the software in a worker of its own, and returns the facts about it.

    Raises a `MachineError` for a failure that names its own fix, and a `CheckError` for any other.
    """
    with closing(WorkerProcess({})) as worker:
        try:
            answer = worker.exchange(Inspect(part, arguments), timeout_ns)
        except WorkerSilentError:
            raise CheckError(f"There was no answer in {timeout_ns / 1e9:g} s") from None
        except WorkerDiedError as death:
            raise CheckError(_describe_death(death)) from None
    if isinstance(answer, Ended):
        raise CheckError(answer.reason)
    return answer


def _describe_death(death: WorkerDiedError) -> str:
    if death.returncode is not None and death.returncode < 0:
        ending = f"The check's process died ({signal.strsignal(-death.returncode)})"
    else:
        ending = f"The check's process ended with status {death.returncode}"
    last_words = " ".join(death.output.split())[-_LAST_WORDS_CHARACTERS:]
    return f"{ending}: {last_words.rstrip('.')}" if last_words else ending


def _probe_small_case() -> tuple[dict[str, Any], float | None]:
    """Begins as a sweep does, and probes one small case.

    Returns the worker's description of the GPU and its libraries, and the output's RMS error.
    """
    record = new_record(_SMALL_CASE)
    runner = CaseRunner([record])
    with closing(WorkerProcess({})) as worker:
        identity = worker.ask(Identify(), _TIMEOUT_NS)
        if isinstance(identity, Ended):
            runner.end(_SMALL_CASE, identity)
        elif runner.probe(worker, _SMALL_CASE) and record.error:
            return identity.environment, record.error.rms
    raise CheckError(f"A small fp32 layer ended as {record.status.value}: {record.reason}")
