"""Collects what is wrong with a config, so that a person sees it all at once."""

from collections.abc import Callable
from typing import ParamSpec, TypeVar

from bench.errors import InputError
from bench.text import printable

MAX_SHOWN = 100
MAX_FAULTS = 1000
_MOST_WARNINGS = 3

P = ParamSpec("P")
T = TypeVar("T")


class Invalid(Exception):
    """A value is at fault. The message gives the cause, then a suggestion."""


class Faults:
    """The faults that have been found so far in one file."""

    def __init__(self, source: str, *, numbered: bool = True) -> None:
        """Starts with no faults. Turn `numbered` off for text whose lines the user never saw."""
        self._source = printable(source)
        self._numbered = numbered
        self._places: dict[int, str] = {}
        self._found: dict[tuple[int, str], None] = {}  # an alias repeats its anchor's faults
        self.doubts: dict[str, int] = {}  # each warning, and its first line

    def line_for(self, place: str) -> int:
        """Returns a line number that stands for a place outside the file, such as a flag."""
        line = -1 - len(self._places)
        self._places[line] = place
        return line

    def add(self, line: int, message: str) -> None:
        """Notes a fault and carries on, unless the file is plainly something else."""
        self._found[line, message] = None
        if len(self._found) >= MAX_FAULTS:
            raise self._error()

    def warn(self, line: int, message: str) -> None:
        """Notes something that is valid but may not be what was meant, at its first line."""
        self.doubts.setdefault(message, line)

    def warnings(self) -> list[str]:
        """Returns the first few warnings. Text that the user never saw gets none."""
        lines = [
            f"Warning: {self._place(line)}: {message}"
            for message, line in self.doubts.items()
            if self._numbered or line in self._places
        ]
        if len(lines) > _MOST_WARNINGS + 1:
            lines[_MOST_WARNINGS:] = [
                f"{len(lines) - _MOST_WARNINGS:,} more warnings are not shown."
            ]
        return lines

    def fatal(self, line: int, message: str) -> InputError:
        """Returns the error to raise for a fault past which nothing can be read."""
        self._found[line, message] = None
        return self._error()

    def attempt(
        self, line: int, subject: str, read: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> T | None:
        """Returns what `read` returns. If that finds a fault, notes it and returns None."""
        try:
            return read(*args, **kwargs)
        except Invalid as fault:
            self.add(line, f"{subject}: {fault}")
            return None

    def raise_any(self) -> None:
        """Raises one InputError that lists every fault."""
        if self._found:
            raise self._error()

    def _place(self, line: int) -> str:
        return self._places.get(line, f"{self._source}:{line}" if self._numbered else self._source)

    def _error(self) -> InputError:
        found = sorted(self._found, key=lambda fault: fault[0])
        lines = [f"{self._place(line)}: {message}" for line, message in found[:MAX_SHOWN]]
        if len(found) > MAX_SHOWN:
            lines.append(f"More faults follow these {MAX_SHOWN}. Fix these, then run it again.")
        return InputError("\n".join(lines))
