"""The kernels of one convolution call, as lines to read."""

from collections import Counter
from collections.abc import Iterable

from bench.text import elide
from bench.trace.names import demangle, helper_role

_LONGEST_NAME = 200


def kernel_lines(kernels: Iterable[str]) -> list[str]:
    """Each kernel once, demangled but not shortened: template arguments tell variants apart."""
    return [
        (f"{count:,} × " if count > 1 else "")
        + elide(demangle(name), _LONGEST_NAME)
        + (f" [helper: {role}]" if (role := helper_role(name)) else "")
        for name, count in Counter(kernels).items()
    ]
