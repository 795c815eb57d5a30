"""A run's environment as lines to read."""

from collections.abc import Mapping
from typing import Any

from bench.views.compare.names import field_value


def environment_lines(environment: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Fields and their values, without those that are unknown."""
    return [
        (field, field_value(value)) for field, value in environment.items() if value is not None
    ]
