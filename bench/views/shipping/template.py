"""Cuts C++ and CUDA source down to what one program needs.

A template gives its directions in comments:

    // @if a b        keeps the lines up to `// @else` or `// @end` if a or b is a feature
    CODE // @if a b   does the same for one line
    // @insert name   is replaced by the text of that name
"""

import re
from collections.abc import Collection, Mapping

_DEFINED_NAME = re.compile(r"(\w+)(?:\([^()]*\))? \{")
_BETWEEN_DEFINITIONS = re.compile(r"\n\n(?=\S)")
_COMMENT = re.compile(r"//.*")


def fill(template: str, features: Collection[str], texts: Mapping[str, str]) -> str:
    """Returns the lines of a template that these features need. Blocks can nest.

    Inserted text is never read for directions, so it may come from a user.
    """
    lines: list[str] = []
    conditions: list[bool] = []
    for line in template.splitlines():
        code, _, direction = line.partition("// @")
        match direction.split():
            case ["if", *names] if code.strip():
                if all(conditions) and any(name in features for name in names):
                    lines.append(code.rstrip())
            case ["if", *names]:
                conditions.append(any(name in features for name in names))
            case ["else"]:
                conditions[-1] = not conditions[-1]
            case ["end"]:
                conditions.pop()
            case ["insert", name]:
                if all(conditions):
                    lines.append(texts[name].rstrip("\n"))
            case _:
                if all(conditions):
                    lines.append(line)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)) + "\n"


def definitions_for(names: Collection[str], source: str) -> str:
    """Returns the named definitions of a source, with those that they use.

    Blank lines must separate the definitions, and each must come before its first use.
    """
    needed, kept = set(names), []
    for definition in reversed(_BETWEEN_DEFINITIONS.split(source)):
        code = _COMMENT.sub("", definition)
        if (name := _DEFINED_NAME.search(code)) and name[1] in needed:
            kept.append(definition.rstrip())
            needed.update(re.findall(r"\w+", code))
    return "\n\n".join(reversed(kept))
