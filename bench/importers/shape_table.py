"""Reads the layers in a CSV of shapes: which columns count, and which rows are layers."""

import re
from collections.abc import Sequence

from bench.config.faults import Faults, Invalid
from bench.files.kinds import FileKind
from bench.files.shape_columns import (
    NEEDED,
    column_keys,
    find_shape_header,
    may_change_a_layer,
    missing_columns,
    plain_title,
)
from bench.files.sheets import COMMENT_MARKS, BadRow, Header, rows_under
from bench.importers.inventory import Inventory
from bench.importers.shape_row import LayerRow, TableStyle
from bench.text import listed, quote

_TOTAL = re.compile(
    r"((grand |sub-? ?)?totals?|gesamt|summe)( .*|:)?|.* total:?"
    r"|(sum|average|\N{GREEK CAPITAL LETTER SIGMA}|∑):?",
    re.IGNORECASE,
)
_SPREADSHEET_ERROR = re.compile(r"#([A-Z/0]+[!?]|N/?[AV]\b|#+$)")
_NUMBERED_NAME = re.compile(r"# ?[0-9]+")
_SETTING = re.compile(r"[0-9x×,()\[\] ]+(\.0+)?|true|false|yes|no|same|valid|", re.IGNORECASE)
_SUMMED_KEYS = ("channels", "size", "filters", "kernel")
_LEAST_SUMMED_COLUMNS = 4

_Row = tuple[int, list[str]]  # its line, and its cells


def read_table(text: str, source: str) -> Inventory:
    """Returns the layers of a CSV of shapes. One InputError lists every faulty row."""
    faults = Faults(source)
    header = find_shape_header(text)
    if header is None:
        raise Invalid(f"it has no header row. {NEEDED}")
    keys = column_keys(header.titles)
    _check_columns(header, keys, faults)
    inventory = Inventory(FileKind.SHAPE_TABLE.noun)
    rows = _layer_rows(header, keys, text, inventory)
    _check_unknown_columns(header, keys, rows, faults, inventory)
    style = _style(header, keys, rows)
    for line, cells in rows:
        try:
            _add_row(inventory, header, keys, style, line, cells)
        except Invalid as fault:
            faults.add(line, str(fault))
    faults.raise_any()
    return inventory


def _check_columns(header: Header, keys: Sequence[str | None], faults: Faults) -> None:
    if missing := missing_columns(keys):
        faults.add(header.line, f"no column gives {' or '.join(missing)}. {NEEDED}")
    first: dict[str, int] = {}
    for index, key in enumerate(keys):
        if key and key != "kind" and first.setdefault(key, index) != index:
            both = f"{quote(header.titles[first[key]])} and {quote(header.titles[index])}"
            faults.add(header.line, f"the columns {both} mean the same. Rename or remove one.")
    faults.raise_any()


def _check_unknown_columns(
    header: Header,
    keys: Sequence[str | None],
    rows: Sequence[_Row],
    faults: Faults,
    inventory: Inventory,
) -> None:
    """Asks about each unknown column that looks like a part of a layer, and names the others."""
    ignored = []
    for index, title in enumerate(header.titles):
        if keys[index] or not title:
            continue
        values = {"".join(cells[index : index + 1]).strip() for _, cells in rows}
        if may_change_a_layer(title) and any(values) and all(map(_SETTING.fullmatch, values)):
            faults.add(
                header.line,
                f"the column {quote(title)} may change the layers, but is not one that bench "
                "knows. Give it a title such as pad_h, stride_w, dilation or groups, or put # "
                "before its title to ignore it.",
            )
        ignored.append(quote(title))
    faults.raise_any()
    if ignored:
        inventory.note(f"Columns that were ignored: {listed(ignored, most=8)}.")


def _layer_rows(
    header: Header, keys: Sequence[str | None], text: str, inventory: Inventory
) -> list[_Row]:
    """Returns the rows that are neither remarks nor totals, and notes the others."""
    rows: list[_Row] = []
    skipped: list[_Row] = []
    try:
        for row in rows_under(header, text):
            (skipped if _is_remark(keys, row[1]) else rows).append(row)
    except BadRow as bad:
        raise Invalid(
            f"line {bad.line} {bad}. Correct it, or put # before it if it is a remark."
        ) from None
    if _ends_in_sums(keys, rows):
        skipped.append(rows.pop())
    if skipped:
        names = (f"line {line}, {quote(_filled(cells)[0])}" for line, cells in sorted(skipped))
        inventory.note(f"Skipped as a remark or a total: {listed(names, most=4)}.")
    return rows


def _filled(cells: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in cells if cell.strip()]


def _is_remark(keys: Sequence[str | None], cells: Sequence[str]) -> bool:
    first, *others = _filled(cells)
    name = dict(zip(keys, cells, strict=False)).get("name", "").strip()
    if _TOTAL.fullmatch(first) or _TOTAL.fullmatch(name):
        return True
    if _SPREADSHEET_ERROR.match(first) or (others and _NUMBERED_NAME.fullmatch(name)):
        return False
    return first.startswith(COMMENT_MARKS) or not (others or first.isdigit())


def _ends_in_sums(keys: Sequence[str | None], rows: Sequence[_Row]) -> bool:
    """Tells whether the last row is a total with no label: every size is the sum of those above."""
    columns = [i for i, key in enumerate(keys) if key and key.startswith(_SUMMED_KEYS)]
    if len(rows) < 3 or len(columns) < _LEAST_SUMMED_COLUMNS:
        return False
    try:
        sizes = [[int(cells[column]) for _, cells in rows] for column in columns]
    except (ValueError, IndexError):
        return False
    return all(sum(each[:-1]) == each[-1] for each in sizes)


def _style(header: Header, keys: Sequence[str | None], rows: Sequence[_Row]) -> TableStyle:
    words = [plain_title(title) for title in header.titles]
    dilations = [index for index, word in enumerate(words) if word in ("dd", "dh", "dw")]
    is_onednn = bool({"mb", "ih"} & set(words))
    has_zero = any(
        "".join(cells[index : index + 1]).strip() == "0" for _, cells in rows for index in dilations
    )
    least_dilations: tuple[int, ...] = (1,)
    if is_onednn and dilations:
        least_dilations = (0,) if has_zero else (0, 1)
    return TableStyle(
        titles={key: title for key, title in zip(keys, header.titles, strict=True) if key},
        thousands="." if header.delimiter == ";" else ",",
        is_onednn=is_onednn,
        is_scale_sim="ifmapheight" in words,
        least_dilations=least_dilations,
    )


def _add_row(
    inventory: Inventory,
    header: Header,
    keys: Sequence[str | None],
    style: TableStyle,
    line: int,
    cells: Sequence[str],
) -> None:
    if any(cell.strip() for cell in cells[len(keys) :]):
        raise Invalid(
            f"it has more cells than the header's {len(keys)}. "
            f"Put quotes around any value that holds {quote(header.delimiter)}."
        )
    pairs = list(zip(keys, cells, strict=False))
    kind = " ".join(cell for key, cell in pairs if key == "kind")
    row = LayerRow({key: cell for key, cell in pairs if key} | {"kind": kind}, style)
    if row.is_another_kind:
        inventory.note(f"Rows of the type {quote(kind)} are no convolutions, and were skipped.")
        return
    convolutions = row.convolutions()
    # A missing cell would otherwise pass for a default, or shift the others.
    if lacking := [key for key in keys[len(cells) :] if key]:
        raise Invalid(
            f"it ends before the column {quote(style.titles[lacking[0]])}. "
            "Give it a cell for each column, even an empty one."
        )
    for convolution in convolutions:
        inventory.add(convolution, row.name, row.count)
    for how in row.adjustments:
        inventory.adjust(f"line {line}", how)
    if row.doubt:
        inventory.note(f"Warning: {row.doubt}")
