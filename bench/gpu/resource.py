"""Gives every GPU object the same life cycle."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TypeVar

_Self = TypeVar("_Self", bound="Resource")


class Resource:
    """A context manager that owns things that must be given back. It can be closed twice."""

    _owned: ExitStack

    @contextmanager
    def _acquiring(self) -> Iterator[ExitStack]:
        """Yields the stack on which `__init__` acquires things, and unwinds it if that fails."""
        with ExitStack() as stack:
            yield stack
            self._owned = stack.pop_all()

    def close(self) -> None:
        """Gives everything back, newest first."""
        self._owned.close()

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
