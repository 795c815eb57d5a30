"""Declares what the doctor reports. `--json` prints these fields."""

from enum import Enum
from typing import Any

from msgspec import Struct


class Health(str, Enum):
    """The outcome of one check."""

    OK = "ok"
    WARNING = "warning"  # a sweep runs, but could be better
    FAULT = "fault"  # a sweep cannot run
    SKIPPED = "skipped"


class CheckResult(Struct, frozen=True):
    """The result of one check. The message of a warning or a fault includes its fix."""

    name: str
    status: Health
    message: str


class Checkup(Struct, frozen=True):
    """The results of all checks, and whether a sweep can run."""

    ready: bool
    checks: list[CheckResult]
    # The hardware, mode and versions that tell one kind of board from another, as a run has them.
    environment: dict[str, Any] = {}
