"""Start the command line, or say in a few words why this Python cannot.

This file parses on every Python 3, so that an old one reaches the message.
"""

import sys

OLDEST_PYTHON = (3, 10)
CANNOT_RUN = 3

# Module -> the package that provides it. NVML is left out: a sweep runs without it.
PACKAGES = {
    "jinja2": "jinja2",
    "msgspec": "msgspec",
    "numpy": "numpy",
    "pandas": "pandas",
    "plotly": "plotly",
    "rich": "rich",
    "scipy": "scipy",
    "typer": "typer",
    "yaml": "pyyaml",
}


def main() -> None:
    """Run the command in sys.argv."""
    problem = _old_python() or _missing_packages()
    if problem:
        print("error: " + problem, file=sys.stderr)
        sys.exit(CANNOT_RUN)

    from bench import invocation, streams, sudo

    invocation.record_start()
    with streams.guarded_streams(), sudo.on_behalf_of_user():
        from bench.cli.app import main as run

        run()


def _old_python() -> str:
    if sys.version_info[:2] >= OLDEST_PYTHON:
        return ""
    return (
        "bench needs Python 3.10 or newer, and this is " + sys.version.split()[0] + ".\n"
        "Install a newer one and run scripts/bench; docs/jetson.md shows how on JetPack 5."
    )


def _missing_packages() -> str:
    from importlib.util import find_spec

    names = " ".join(name for module, name in PACKAGES.items() if find_spec(module) is None)
    if not names:
        return ""
    from bench.invocation import pip_install

    return (
        "this Python lacks packages that bench needs: " + names + ".\n"
        "Run scripts/bench, which sets them up, or: " + pip_install(*names.split())
    )


if __name__ == "__main__":
    main()
