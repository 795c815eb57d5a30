"""A failure that costs one case."""

from bench.model.summary import Status


class CaseError(Exception):
    """Ends a case with a status. The message is its reason; the sweep goes on."""

    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status
