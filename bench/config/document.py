"""Parses YAML text into nodes.

It works from the parser's events. So no value is ever typed by YAML's rules, and a file that
nests or expands without end is refused before it is built. `yaml.compose` would not do: it has no
such limits, gives an alias its anchor's line, and forgets which nodes had anchors.
"""

import re
from dataclasses import dataclass, field, replace

import yaml

from bench.config.faults import Faults
from bench.config.nodes import Items, Node, Pair, Pairs, Scalar, key_name
from bench.files.decoding import UNDECODABLE
from bench.text import printable, quote
from bench.units import format_bytes

MAX_BYTES = 4 << 20
MAX_DEPTH = 32
_BYTES_PER_NODE = 4  # about what its punctuation would take, written out

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]")
# yaml.dump writes a Python tuple with the last of these.
_HARMLESS_TAG = re.compile(r"!|tag:yaml.org,2002:(str|int|float|bool|null|seq|map|python/tuple)")
# Inside braces and brackets, YAML cuts `(1, 3, 224, 224)` into pieces like these.
_PIECE = re.compile(r"[0-9]+\s*\)?|\)")
_MAX_PIECES = 8
_FRACTION = re.compile(r"([0-9]{1,3}) ?[kmgt]i?b?", re.IGNORECASE)


@dataclass(frozen=True)
class ParsedYaml:
    """A file's content, with those of its top-level keys that hold an anchor that is used."""

    root: Node
    anchor_keys: frozenset[str]


@dataclass(frozen=True)
class _Anchor:
    node: Node
    size_bytes: int
    height: int
    top_key: str


@dataclass
class _Open:
    """A list or mapping whose end has not come yet."""

    line: int
    start: yaml.CollectionStartEvent
    bytes_before: int
    height: int = 1
    children: list[Node] = field(default_factory=list)


def parse(text: str, faults: Faults) -> ParsedYaml:
    """Parses the one document in `text`. Raises InputError where nothing more can be read."""
    if control := _CONTROL.search(text):
        raise faults.fatal(
            text.count("\n", 0, control.start()) + 1,
            f"it holds the control character {quote(control[0])}. "
            "Remove that, or give a YAML config saved as plain text.",
        )
    builder = _Builder(faults)
    try:
        for event in yaml.parse(text, Loader=_LOADER):
            builder.take(event)
    except yaml.MarkedYAMLError as error:
        raise faults.fatal(*_syntax_fault(error, text)) from None
    except (yaml.YAMLError, ValueError) as error:
        raise faults.fatal(1, f"this is not YAML: {quote(str(error))}. Check the file.") from None
    roots = [root for root in builder.roots if not (isinstance(root, Scalar) and root.is_null)]
    if len(roots) > 1:
        faults.add(roots[1].line, "a second document starts here. Remove the --- before it.")
    return ParsedYaml(roots[0] if roots else Pairs(1, ()), frozenset(builder.anchor_keys))


def _syntax_fault(error: yaml.MarkedYAMLError, text: str) -> tuple[int, str]:
    lines = text.rstrip("\n").split("\n")
    last = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    first = min(error.context_mark.line, last) if error.context_mark else last
    cause = printable(error.problem or "it cannot be read")
    if first < last:
        cause += f", {error.context} from line {first + 1}"
    if re.match(r"[ -]*\t", lines[last]):
        advice = "Indent with spaces, not tabs."
    elif lines[last].lstrip().startswith("```"):
        advice = "Remove the ``` lines, which are Markdown."
    elif "\N{NO-BREAK SPACE}" in text:
        advice = "The file holds no-break spaces, as text from a web page does: retype them."
    else:
        advice = "Check the indentation, brackets and quotes, and put a space after each colon."
    return last + 1, f"this is not valid YAML: {cause}. {advice}"


class _Builder:
    def __init__(self, faults: Faults) -> None:
        self.roots: list[Node] = []
        self.anchor_keys: set[str] = set()
        self._faults = faults
        self._open: list[_Open] = []
        self._anchors: dict[str, _Anchor] = {}
        self._size_bytes = 0
        self._last_scalar: yaml.ScalarEvent | None = None

    def take(self, event: yaml.Event) -> None:
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.ScalarEvent):
            self._scalar(event, line)
        elif isinstance(event, yaml.CollectionStartEvent):
            self._check_tag(event.tag, line)
            self._open.append(_Open(line, event, self._size_bytes))
            self._grow(_BYTES_PER_NODE, 0, line)
        elif isinstance(event, yaml.CollectionEndEvent):
            self._close(self._open.pop())
        elif isinstance(event, yaml.AliasEvent):
            self._alias(event.anchor or "", line)

    def _scalar(self, event: yaml.ScalarEvent, line: int) -> None:
        self._check_tag(event.tag, line)
        if UNDECODABLE in event.value:
            self._faults.add(line, f"{quote(event.value)} is not UTF-8. Save the file as UTF-8.")
        self._check_decimal_comma(event, line)
        size_bytes = len(event.value) + _BYTES_PER_NODE
        self._grow(size_bytes, 0, line)
        self._add(Scalar(line, event.value, bool(event.style)), event.anchor, size_bytes, 0)

    def _check_decimal_comma(self, event: yaml.ScalarEvent, line: int) -> None:
        """Warns of `[0,5 GB]`, which YAML reads as two values. `[0,16MiB]` is surely two."""
        before, self._last_scalar = self._last_scalar, event
        fraction = _FRACTION.fullmatch(event.value)
        if not (fraction and before and before.end_mark and event.start_mark):
            return
        is_adjacent = event.start_mark.index == before.end_mark.index + 1
        in_list = self._open and isinstance(self._open[-1].start, yaml.SequenceStartEvent)
        is_usual_size = int(fraction[1]) >= 16 and int(fraction[1]).bit_count() == 1
        if in_list and is_adjacent and before.value == "0" and not is_usual_size:
            self._faults.warn(
                line,
                f"{quote('0,' + event.value)} is read as two values, 0 and {event.value}. If that "
                f"is a decimal comma, write 0.{event.value}; if not, put a space after it.",
            )

    def _alias(self, name: str, line: int) -> None:
        anchor = self._anchors.get(name)
        if anchor is None:
            raise self._faults.fatal(
                line,
                f"the alias {quote('*' + name)} has no finished anchor above it. "
                "Define it first with &, or quote the text.",
            )
        self.anchor_keys.add(anchor.top_key)
        self._grow(anchor.size_bytes, anchor.height, line)
        self._add(replace(anchor.node, line=line), None, anchor.size_bytes, anchor.height)

    def _close(self, closed: _Open) -> None:
        children, in_flow = closed.children, closed.start.flow_style
        node: Node
        if isinstance(closed.start, yaml.SequenceStartEvent):
            items = _rejoin_items(children, self._faults) if in_flow else children
            node = Items(closed.line, tuple(items))
        else:
            pairs = list(zip(children[::2], children[1::2], strict=True))
            node = self._table(
                closed.line, _rejoin_pairs(pairs, self._faults) if in_flow else pairs
            )
        self._add(node, closed.start.anchor, self._size_bytes - closed.bytes_before, closed.height)

    def _table(self, line: int, pairs: list[tuple[Node, Node]]) -> Pairs:
        own: list[Pair] = []
        merged: list[Pair] = []
        has_merge = False
        for key, value in pairs:
            if not isinstance(key, Scalar):
                self._faults.add(key.line, "a key here is a list or mapping. Write key: value.")
            elif key.text != "<<":
                own.append(Pair(key.line, key.text, value))
            elif has_merge:
                self._faults.add(key.line, "<< is given twice. Write <<: [*first, *second].")
            else:
                has_merge = True
                merged = self._merged(value)
        return Pairs(line, (*own, *merged))

    def _merged(self, value: Node) -> list[Pair]:
        entries: list[Pair] = []
        for source in value.items if isinstance(value, Items) else (value,):
            if not isinstance(source, Pairs):
                self._faults.add(source.line, "<< takes a mapping. Write <<: *anchor.")
                continue
            seen: set[str] = set()
            for entry in source.entries:
                if not entry.merged and key_name(entry.key) in seen:
                    self._faults.add(entry.line, f"{quote(entry.key)} is given twice. Keep one.")
                seen.add(key_name(entry.key))
                entries.append(replace(entry, merged=True))
        return entries

    def _add(self, node: Node, anchor: str | None, size_bytes: int, height: int) -> None:
        if anchor:
            self._anchors[anchor] = _Anchor(node, size_bytes, height, self._top_key())
        if not self._open:
            self.roots.append(node)
            return
        parent = self._open[-1]
        parent.children.append(node)
        if height >= parent.height:
            parent.height = height + 1

    def _top_key(self) -> str:
        children = self._open[0].children if self._open else []
        return children[-1].text if children and isinstance(children[-1], Scalar) else ""

    def _grow(self, size_bytes: int, height: int, line: int) -> None:
        self._size_bytes += size_bytes
        if self._size_bytes > MAX_BYTES:
            raise self._faults.fatal(
                line,
                f"with its aliases written out, the config passes the limit of "
                f"{format_bytes(MAX_BYTES)} here. Split it, or use fewer aliases.",
            )
        if len(self._open) + height > MAX_DEPTH:
            raise self._faults.fatal(
                line, f"it nests past the limit of {MAX_DEPTH} levels. Check the brackets."
            )

    def _check_tag(self, tag: str | None, line: int) -> None:
        if tag and not _HARMLESS_TAG.fullmatch(tag):
            self._faults.add(line, f"the tag {quote(tag)} has no meaning here. Remove it.")


def _rejoin_items(items: list[Node], faults: Faults) -> list[Node]:
    """Mends a list such as `[(3, 3), (5, 5)]`, which YAML cuts at every comma.

    It notes one fault for each cut value, and joins the pieces so that they cause no more.
    """
    whole: list[Node] = []
    cut: set[int] = set()
    for item in items:
        if whole and _is_unclosed(whole[-1]) and (joined := _join(whole[-1], item)):
            whole[-1] = joined
            cut.add(len(whole) - 1)
        else:
            whole.append(item)
    for index in sorted(cut):
        _note_cut_value(whole[index], faults)
    return whole


def _rejoin_pairs(pairs: list[tuple[Node, Node]], faults: Faults) -> list[tuple[Node, Node]]:
    """Mends a mapping such as `{kernel: (3, 3)}`, whose cut pieces arrive as bare keys."""
    whole: list[tuple[Node, Node]] = []
    cut: set[int] = set()
    for key, value in pairs:
        is_bare = isinstance(value, Scalar) and not value.text
        if whole and is_bare and (joined := _join(whole[-1][1], key)):
            whole[-1] = (whole[-1][0], joined)
            cut.add(len(whole) - 1)
        else:
            whole.append((key, value))
    for index in sorted(cut):
        _note_cut_value(whole[index][1], faults)
    return whole


def _is_unclosed(node: Node) -> bool:
    return isinstance(node, Scalar) and node.text.startswith("(") and ")" not in node.text


def _join(head: Node, piece: Node) -> Scalar | None:
    if not isinstance(head, Scalar) or not isinstance(piece, Scalar):
        return None
    if head.quoted or head.text.count(",") >= _MAX_PIECES or not _PIECE.fullmatch(piece.text):
        return None
    return Scalar(head.line, f"{head.text}, {piece.text}")


def _note_cut_value(node: Node, faults: Faults) -> None:
    if isinstance(node, Scalar):
        as_list = ", ".join(re.findall("[0-9]+", node.text)[:_MAX_PIECES])
        faults.add(
            node.line,
            f"inside braces or brackets YAML splits {quote(node.text)} at its commas. "
            f"Put it in quotes, or write [{as_list}].",
        )
