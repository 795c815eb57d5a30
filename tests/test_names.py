"""A class name has one meaning in the project, so that a search for it finds one thing."""

import re
from collections import Counter

from tests.product import ROOT


def test_no_public_class_name_is_defined_twice():
    sources = (path.read_text() for path in (ROOT / "bench").rglob("*.py"))
    names = Counter(name for text in sources for name in re.findall(r"(?m)^class ([A-Z]\w*)", text))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
