"""Lets a run resume only if it would go on measuring the same cases on the same machine."""

from typing import Any

from bench.config.plan import Plan
from bench.errors import InputError
from bench.model.candidate import DEFAULT_ENGINES
from bench.model.summary import METHOD, Status, Summary

_STACK = (
    *("device", "sm_count", "model", "power_mode", "l4t", "driver", "variables"),
    *("cuda", "cuda_bindings", "cudnn", "cudnn_path", "nvrtc", "bench"),
)


def reopen_killed_cases(earlier: Summary) -> None:
    """Makes the cases whose worker was killed from outside due again. They keep their repeats."""
    for record in earlier.killed_cases:
        record.status = Status.OK if record.repeats else Status.PENDING
        record.reason = record.killed_by = None
        earlier.complete = False


def check_same_cases(earlier: Summary, plan: Plan) -> None:
    """Refuses a config, or an `--only`, that gives other cases or other sampling."""
    then = {
        record.id: (record.sampling, record.count, record.engines or DEFAULT_ENGINES)
        for record in earlier.cases
    }
    now = {case.id: (case.sampling, case.count, case.engines) for case in plan.cases}
    changed = [name for name in then | now if then.get(name) != now.get(name)]
    if changed:
        first = changed[0]
        how = "is new" if first not in then else "is gone" if first not in now else "has changed"
        raise InputError(
            f"Cannot resume: the config differs from the run's in {len(changed)} of its cases "
            f"({first} {how}). To finish the run as it began, give its folder as the config; "
            "or leave out --resume and choose another --out."
        )


def check_quick(earlier: Summary, quick: bool) -> None:
    """Refuses `--quick` for a run that began without it. A quick run stays quick either way."""
    if quick and not earlier.quick:
        raise InputError("Cannot resume with --quick a run that began without. Leave it out.")


def check_same_stack(
    earlier: Summary, environment: dict[str, Any], cudnns: dict[str, dict[str, Any]]
) -> None:
    """Refuses another GPU, power mode or software."""
    then = {name: earlier.environment.get(name) for name in _STACK} | {
        "method": earlier.method,
        "cudnns": earlier.cudnns,
    }
    now = {name: environment.get(name) for name in _STACK} | {"method": METHOD, "cudnns": cudnns}
    changes = [
        f"{name} was {then[name]} and is {now[name]}" for name in then if then[name] != now[name]
    ]
    if changes:
        raise InputError(
            f"Cannot resume, since the machine has changed: {'; '.join(changes)}. "
            "Change it back, or leave out --resume and choose another --out."
        )
