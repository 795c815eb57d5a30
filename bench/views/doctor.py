"""Shows the checks of `bench doctor` as a document."""

from bench.model.checkup import Checkup, Health
from bench.render.document import Cell, Document, Paragraph, Role, Table, text_columns

_ROLES = {
    Health.OK: Role.GOOD,
    Health.WARNING: Role.WARNING,
    Health.FAULT: Role.BAD,
    Health.SKIPPED: Role.MUTED,
}


def checkup_document(checkup: Checkup) -> Document:
    """Returns a table with a row for each check, and then whether a sweep can run."""
    columns = text_columns("check", "status", "found")
    rows = [
        [
            Cell(finding.name),
            Cell(finding.status.value, _ROLES[finding.status]),
            Cell(" ".join(finding.message.split())),
        ]
        for finding in checkup.checks
    ]
    return [Table("This machine", columns, rows), _verdict(checkup)]


def _verdict(checkup: Checkup) -> Paragraph:
    def named(status: Health) -> str:
        return ", ".join(finding.name for finding in checkup.checks if finding.status is status)

    if not checkup.ready:
        return Paragraph(f"A sweep cannot run here. Fix: {named(Health.FAULT)}.", Role.BAD)
    if warned := named(Health.WARNING):
        return Paragraph(f"A sweep can run here. See the warnings: {warned}.", Role.WARNING)
    return Paragraph("A sweep can run here.", Role.GOOD)
