"""Finds what makes a run's figures less trustworthy, and words each warning with its fix."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any

from bench.board.processes import DISPLAY_SERVERS
from bench.board.variables import launch_blocking, logging_variables
from bench.model.summary import BoardReading, CaseRecord
from bench.text import counted

RunEnvironment = Mapping[str, Any]

_CLOCK_SPREAD = 1.10
_MANY_DISTURBED = 0.25  # of all repeats


def taints(environment: RunEnvironment, cases: Sequence[CaseRecord]) -> list[str]:
    """Returns the warnings that head a run's tables. What is unknown gives no warning."""
    return [
        *_clocks(environment, cases),
        *_throttling(cases),
        *_overcurrent(cases),
        *_competitors(environment),
        *_busy_cpu(cases),
        *_variables(environment, cases),
        *_wheel(environment),
    ]


def is_from_wheel(library_path: str) -> bool:
    """Says whether pip installed the library."""
    return not {"site-packages", "dist-packages"}.isdisjoint(PurePosixPath(library_path).parts)


def competitor_remedy(names: Sequence[str]) -> str:
    """Says how to stop these programs, so as to have the GPU to oneself."""
    if DISPLAY_SERVERS.isdisjoint(names):
        return "Stop them, or wait until they finish."
    desktop = "Over SSH, stop the desktop with `sudo systemctl isolate multi-user.target`"
    return desktop + ("." if DISPLAY_SERVERS.issuperset(names) else ", and stop the rest.")


def _clocks(environment: RunEnvironment, cases: Sequence[CaseRecord]) -> Iterator[str]:
    if environment.get("clocks_locked") is False:
        yield (
            "Clocks are not locked, so they follow the load and times vary with them. "
            "Run `sudo jetson_clocks` first."
        )
        return
    # Where the limits cannot be read, or are not kept, the clock probe still shows it.
    clocks = sorted(
        record.gpu_mhz
        for case in cases
        for repeat in case.repeats
        for record in repeat.passes.values()
        if record.gpu_mhz
    )
    if not clocks:
        return
    outliers = len(clocks) // 20
    low, high = clocks[outliers], clocks[-1 - outliers]
    if high > low * _CLOCK_SPREAD:
        remedy = (
            "Check the cooling and the power supply, and run `sudo jetson_clocks`."
            if environment.get("jetson")
            else f"Lock it with `sudo nvidia-smi --lock-gpu-clocks={low:.0f},{low:.0f}`."
        )
        yield f"The GPU clock moved between {low:.0f} and {high:.0f} MHz. {remedy}"


def _throttling(cases: Sequence[CaseRecord]) -> Iterator[str]:
    by_case = [
        {cause for reading in _readings(case) for cause in reading.throttling or ()}
        for case in cases
    ]
    if any(by_case):
        causes = ", ".join(sorted(set().union(*by_case)))
        yield (
            f"Clocks were throttled in {counted(sum(map(bool, by_case)), 'case')} ({causes}). "
            "Improve the cooling or choose lower clocks, then run again."
        )


def _overcurrent(cases: Sequence[CaseRecord]) -> Iterator[str]:
    by_case = [sum(each.overcurrent_events or 0 for each in _readings(case)) for case in cases]
    if any(by_case):
        yield (
            f"Over-current events briefly cut the clocks: {sum(by_case):,} in "
            f"{counted(sum(map(bool, by_case)), 'case')}. "
            "For steadier times, choose a power mode with a "
            "watt limit (`sudo nvpmodel -m`)."
        )


def _competitors(environment: RunEnvironment) -> Iterator[str]:
    names = environment.get("other_gpu_users")
    if names:
        yield (
            f"Other programs had the GPU open ({', '.join(names)}), and their work shows as gaps. "
            + competitor_remedy(names)
        )


def _busy_cpu(cases: Sequence[CaseRecord]) -> Iterator[str]:
    """Warns unless the disturbed repeats were few, and others have taken their place."""
    repeats = sum(len(case.repeats) for case in cases)
    disturbed = sum(case.disturbed_repeats for case in cases)
    spoilt = sum(case.always_disturbed for case in cases)
    if spoilt or disturbed > _MANY_DISTURBED * repeats:
        effect = (
            f"Every repeat of {counted(spoilt, 'case')} was hit, so those times are too long."
            if spoilt
            else "The figures leave those out."
        )
        yield (
            f"The CPU was busy: other programs took it during {disturbed:,} of "
            f"{counted(repeats, 'repeat')}. {effect} Stop them, and run again."
        )


def _variables(environment: RunEnvironment, cases: Sequence[CaseRecord]) -> Iterator[str]:
    inherited = dict(entry.partition("=")[::2] for entry in environment.get("variables") or ())
    overrides = {tuple(case.env.items()) for case in cases} or {()}
    effective = [inherited | dict(override) for override in overrides]

    def remedy(names: Sequence[str]) -> str:
        if any(name in names for override in overrides for name, _ in override):
            return f"Take {' and '.join(names)} out of the config's `env`."
        return f"Run `unset {' '.join(names)}`."

    logging = sorted({name for each in effective for name in logging_variables(each)})
    if logging:
        yield f"cuDNN logging is on, which adds host time to every call. {remedy(logging)}"
    if any(map(launch_blocking, effective)):
        yield (
            "CUDA_LAUNCH_BLOCKING makes every launch wait for its kernel, so the GPU idles between "
            f"them. {remedy(['CUDA_LAUNCH_BLOCKING'])}"
        )
    if any(
        case.precision == "tf32" and (inherited | case.env).get("NVIDIA_TF32_OVERRIDE") == "0"
        for case in cases
    ):
        yield (
            "NVIDIA_TF32_OVERRIDE=0 asks cuDNN not to use TF32, even in tf32 cases. "
            + remedy(["NVIDIA_TF32_OVERRIDE"])
        )


def _wheel(environment: RunEnvironment) -> Iterator[str]:
    path = environment.get("cudnn_path")
    if environment.get("jetson") and path and is_from_wheel(path):
        yield (
            f"cuDNN came from a pip wheel ({path}), not from JetPack. "
            "`bench doctor` prints the command that removes it."
        )


def _readings(case: CaseRecord) -> list[BoardReading]:
    return [repeat.board for repeat in case.repeats if repeat.board is not None]
