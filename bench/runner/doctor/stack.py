"""The software between Python and the GPU, link by link."""

from collections.abc import Callable, Iterator

from bench.board.remedies import REINSTALL, after_crash
from bench.errors import MachineError
from bench.model.checkup import CheckResult, Health
from bench.runner.doctor.isolation import CheckError, isolated
from bench.runner.doctor.rehearsal import rehearse
from bench.worker import inspection

_Outcome = tuple[Health, str]

_ORIN = "sm_87"  # compiled for where there is no GPU; every supported NVRTC knows it
_FIX_DRIVER = "Reboot; if it stays, reinstall the NVIDIA driver (on a Jetson, nvidia-l4t-cuda)."
_CUPTI_OPTIONAL = "A sweep runs without it."


class SoftwareChecks:
    """Runs the checks in order, and keeps what later ones need to know."""

    def __init__(self) -> None:
        self._driver: int | None = None
        self._bindings: int | None = None
        self._architecture = _ORIN
        self.gpu_uuid: str | None = None
        self.cudnn_path: str | None = None

    def examine(self) -> Iterator[CheckResult]:
        """A check is skipped if one that it builds on did not pass, so each fault is said once."""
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
        return Health.OK, f"The launch loop loads, from {isolated(inspection.compiler_command)}."

    def _cuda_driver(self) -> _Outcome:
        self._driver = isolated(inspection.driver_version)
        return Health.OK, f"Supports CUDA {_dotted(self._driver)}."

    def _cuda_bindings(self) -> _Outcome:
        if self._driver is None:
            self._bindings = isolated(inspection.installed_bindings_version)
        else:
            self._bindings = isolated(inspection.matching_bindings_version)
        if self._bindings is None:
            return Health.SKIPPED, "Not installed. scripts/bench adds those that suit the driver."
        return Health.OK, f"For CUDA {_dotted(self._bindings)}."

    def _gpu(self) -> _Outcome:
        name, self._architecture, sm_count, self.gpu_uuid = isolated(inspection.gpu)
        return Health.OK, f"{name}, {self._architecture}, {sm_count} SMs."

    def _cudnn(self) -> _Outcome:
        version, built_for, self.cudnn_path = isolated(inspection.cudnn)
        found = f"{version} for CUDA {_dotted(built_for)}, at {self.cudnn_path}."
        if self._driver is not None and built_for // 1000 > self._driver // 1000:
            return Health.FAULT, (
                f"{found} The driver supports only CUDA {_dotted(self._driver)}. Install a cuDNN "
                f"built for CUDA {self._driver // 1000}. {REINSTALL}"
            )
        return Health.OK, found

    def _nvrtc(self) -> _Outcome:
        version, path = isolated(inspection.compile_kernels, self._architecture)
        return Health.OK, f"{version} compiles the kernels for {self._architecture}, at {path}."

    def _convolution(self) -> _Outcome:
        error = rehearse()
        return Health.OK, f"A small fp32 layer ran, with a relative error of {error:.0e}."

    def _cupti(self) -> _Outcome:
        try:
            refusal = isolated(inspection.cupti_refusal)
        except CheckError as error:
            return Health.WARNING, f"{after_crash(str(error))} {_CUPTI_OPTIONAL}"
        except MachineError as error:
            return Health.WARNING, f"{error} {_CUPTI_OPTIONAL}"
        if refusal is None:
            return Health.OK, "This user may trace kernels."
        installed, reason = refusal
        return Health.WARNING if installed else Health.SKIPPED, f"{reason} {_CUPTI_OPTIONAL}"


def _dotted(cuda_version: int) -> str:
    return f"{cuda_version // 1000}.{cuda_version % 1000 // 10}"
