"""Declares a plan, which is everything that a sweep will measure."""

from dataclasses import dataclass
from typing import Any

from bench.model.case import Case

MAX_CASES = 100_000
SYSTEM_CUDNN = "system"


@dataclass(frozen=True)
class Plan:
    """The cases of a sweep, and where they came from.

    `config` is "name" and the settings as they were typed. It is safe as JSON and holds no paths.
    """

    name: str
    config: dict[str, Any]
    cases: tuple[Case, ...]
    cudnns: tuple[str, ...] = ()  # paths, or SYSTEM_CUDNN; each is to run every case
    overrides: tuple[str, ...] = ()  # each --set as it was typed; `config` already has its value
    notes: tuple[str, ...] = ()  # what an import left out or assumed, and what --set did not reach
