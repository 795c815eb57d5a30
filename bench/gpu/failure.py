"""Declares the error that costs one case and no more."""

from bench.model.summary import Status


class CaseError(Exception):
    """An error that ends a case with a status. Its message is the reason, and the sweep goes on."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status
