"""Shows the checks of `bench doctor` as a document."""

from bench.model.checkup import CheckResult, Checkup, Health
from bench.render.document import Cell, Document, Paragraph, Role, Table, text_columns
from bench.render.screen import SCREEN_LINES
from bench.render.terminal import line_count
from bench.text import elide, in_words, printable

_ROLES = {
    Health.OK: Role.GOOD,
    Health.WARNING: Role.WARNING,
    Health.FAULT: Role.BAD,
    Health.SKIPPED: Role.MUTED,
}
_LONGEST_WORD = 74  # This is what the last column has room for.
_MESSAGE_LENGTHS = (None, 1600, 800, 400, 200, 100, 70)
_SHORTENED = "Two dots mark where text was left out; --full has all of it."


def checkup_document(checkup: Checkup) -> Document:
    """Returns whether a sweep can run, and then a table with a row for each check."""
    return [_verdict(checkup), _table(checkup, list(map(_message, checkup.checks)))]


def checkup_screen(checkup: Checkup) -> Document:
    """Returns the document, with the middle of its longest messages cut if it would not fit.

    Every check keeps its row, and a message keeps its end, which has the fix.
    """
    whole = list(map(_message, checkup.checks))
    narrow = [" ".join(map(_narrow, each.split())) for each in whole]
    for length in _MESSAGE_LENGTHS:
        messages = [elide(each, length) for each in narrow]
        caption = "" if messages == whole else _SHORTENED
        document: Document = [_verdict(checkup), _table(checkup, messages, caption)]
        if line_count(document) <= SCREEN_LINES:
            break
    return document


def _table(checkup: Checkup, messages: list[str], caption: str = "") -> Table:
    rows = [
        [Cell(_name(check)), Cell(check.status.value, _ROLES[check.status]), Cell(message)]
        for check, message in zip(checkup.checks, messages, strict=True)
    ]
    return Table("", text_columns("check", "status", "found"), rows, caption)


def _narrow(word: str) -> str:
    """Cuts a word that is too long for its column. Some characters take two columns."""
    return elide(word, _LONGEST_WORD if word.isascii() else _LONGEST_WORD // 2)


def _name(check: CheckResult) -> str:
    return in_words(check.name)


def _message(check: CheckResult) -> str:
    return printable(" ".join(check.message.split()))


def _verdict(checkup: Checkup) -> Paragraph:
    def named(status: Health) -> str:
        return ", ".join(_name(check) for check in checkup.checks if check.status is status)

    if not checkup.ready:
        return Paragraph(f"A sweep cannot run here. Fix: {named(Health.FAULT)}.", Role.BAD)
    if warned := named(Health.WARNING):
        return Paragraph(f"A sweep can run here. See the warnings: {warned}.", Role.WARNING)
    return Paragraph("A sweep can run here.", Role.GOOD)
