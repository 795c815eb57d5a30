"""Makes one self-contained file of a template, its styles, its scripts and its data."""

import base64
import functools
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import jinja2
import msgspec
from markupsafe import Markup

import bench
from bench.errors import MachineError
from bench.invocation import pip_install
from bench.text import printable

PAGE_START = b"<!doctype html"  # how an earlier output is recognised
_HERE = Path(__file__).parent
_PACKAGE = _HERE.parent
_SHARED_SCRIPTS = ("text", "address", "palette", "charts", "narrow", "tables", "theme")
_SCRIPTS_GO_HERE = b"<!-- scripts -->"


@dataclass(frozen=True)
class Frame:
    """The parts that every page has.

    A page's own template and scripts lie beside its view, and are named by their paths in `bench/`.
    """

    template: str
    title: str
    facts: Sequence[str]
    simulated: bool
    scripts: Sequence[str]  # They run in this order, after the scripts that all pages share.


def render_page(frame: Frame, data: Mapping[str, object], **context: object) -> bytes:
    """Returns a whole page. Its scripts get `data` as `DATA`, and its template gets `context`."""
    paths = [_HERE / "scripts" / f"{name}.js" for name in _SHARED_SCRIPTS]
    paths += (_PACKAGE / name for name in frame.scripts)
    scripts = [_plotly(), b"\n".join(path.read_bytes() for path in paths)]
    page = (
        _environment()
        .get_template(frame.template)
        .render(
            frame=frame,
            version=bench.__version__,
            style=Markup((_HERE / "styles" / "page.css").read_text(encoding="utf-8")),
            script_hashes=Markup(" ".join(map(_hash, scripts))),
            **context,
        )
    )
    # With no "<" in it, no text in the data can end its element or open another.
    payload = msgspec.json.encode({**data, "simulated": frame.simulated}).replace(b"<", b"\\u003c")
    elements = [b'<script type="application/json" id="data">%s</script>' % payload]
    elements += (b"<script>%s</script>" % script for script in scripts)
    return page.encode().replace(_SCRIPTS_GO_HERE, b"\n".join(elements))


def _plotly() -> bytes:
    """Reads plotly.js as a file, since importing its package takes longer than building a page."""
    spec = find_spec("plotly")
    path = Path(spec.origin or "").parent / "package_data" / "plotly.min.js" if spec else None
    if path is None or not path.is_file():
        raise MachineError(
            "Pages need plotly.min.js from the plotly package, which is not here. "
            f"Run: {pip_install('--force-reinstall', 'plotly>=6,<8')}"
        )
    return path.read_bytes()


def _hash(script: bytes) -> str:
    """Returns the hash by which the page's policy lets this script run, and no others."""
    as_parsed = script.replace(b"\r\n", b"\n")
    return f"'sha256-{base64.b64encode(hashlib.sha256(as_parsed).digest()).decode()}'"


@functools.cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([_HERE / "templates", _PACKAGE]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,
    )
    environment.tests["a"] = lambda value, name: type(value).__name__ == name
    return environment
