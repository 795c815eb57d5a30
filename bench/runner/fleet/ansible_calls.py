"""Calls Ansible through ansible-runner, with the user's own configuration and SSH set-up."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from bench.errors import InputError, MachineError
from bench.invocation import install_extra
from bench.text import elide, printable

_PLAYBOOK = Path(__file__).with_name("playbook.yml")
_BOOTSTRAP = (
    "import os, sys; sys.path[:] = os.environ.pop('_BENCH_PATH').split(':'); "
    "from bench.runner.fleet.launcher import main; main()"
)
_HOST_KEY_CHECKING = "ANSIBLE_HOST_KEY_CHECKING"
_SETTINGS = {
    "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "True",
    "ANSIBLE_NOCOLOR": "True",
    "ANSIBLE_FORCE_COLOR": "False",
    "ANSIBLE_NO_LOG": "False",  # The boards' replies come in the events.
    "ANSIBLE_ANY_ERRORS_FATAL": "False",
    "ANSIBLE_DEPRECATION_WARNINGS": "False",
    "ANSIBLE_STDOUT_CALLBACK": "default",  # ansible-runner builds on it, and others break that.
    "ANSIBLE_TASK_TIMEOUT": "0",
    "ANSIBLE_RUN_TAGS": "",  # These would be added to the tag that picks what the playbook does.
    "LC_ALL": "C.UTF-8",  # Ansible refuses a locale that is not UTF-8, or is not installed.
}
# Ansible's own search takes the newest name on PATH, which may be a pyenv shim that does not run.
_INTERPRETER = "ANSIBLE_PYTHON_INTERPRETER"
_CANCEL_CHECK_S = 0.2
_LONGEST_MESSAGE = 600


class Play(str, Enum):
    """What the playbook is to do on each board. The values are its tags."""

    SWEEP = "sweep"
    STOP = "stop"
    FORGET = "forget"


class TaskOutcome(Enum):
    """How a task went on one host. The values are the names of ansible-runner's events."""

    OK = "runner_on_ok"
    GOING_ON = "runner_retry"
    FAILED = "runner_on_failed"
    UNREACHABLE = "runner_on_unreachable"


@dataclass(frozen=True)
class TaskEvent:
    """The outcome of one of the playbook's tasks on one host."""

    host: str
    task: str
    outcome: TaskOutcome
    stdout: str
    complaint: str  # what Ansible or the board said was wrong


def require_ansible() -> None:
    """Raises a `MachineError` unless the extra `fleet` is installed."""
    if find_spec("ansible") is None or find_spec("ansible_runner") is None:
        raise MachineError(
            "--on needs ansible-core and ansible-runner, and this Python lacks them. "
            f"Run scripts/bench, which sets them up, or: {install_extra('fleet')}"
        )


def list_inventory(source: str, limit: str | None) -> str:
    """Returns the JSON in which Ansible lists an inventory's hosts, groups and variables."""
    with _scratch_folder() as scratch:
        listing = Path(scratch, "inventory.json")
        arguments = [f"--inventory={source}", "--list", f"--output={listing}"]
        arguments += [f"--limit={limit}"] if limit is not None else []
        said = _call("inventory", arguments, lambda _: None, lambda: False)
        if said is not None or not listing.exists():
            raise InputError(
                f"Ansible cannot list the boards of {printable(source)}: {said}\n"
                "Correct the inventory or --limit. `ansible-inventory --list` shows what it reads."
            )
        return listing.read_text(errors="replace")


def play(
    what: Play,
    source: str,
    hosts: Mapping[str, Mapping[str, Any]],
    variables: Mapping[str, str],
    on_event: Callable[[TaskEvent], None],
    cancelled: Callable[[], bool],
) -> str | None:
    """Runs the playbook on all these hosts at once. Returns what Ansible said, if it gave up.

    The hosts come with variables to add to those of the inventory. The values in `variables`
    stay text.
    """
    outcomes = {outcome.value: outcome for outcome in TaskOutcome}

    def pass_on(event: dict[str, Any]) -> None:
        if outcome := outcomes.get(event.get("event", "")):
            data = event["event_data"]
            result = data.get("res") or {}
            stdout = str(result.get("stdout") or "")
            on_event(TaskEvent(data["host"], data["task"], outcome, stdout, _complaint(result)))

    with _scratch_folder() as scratch:
        group, extra = Path(scratch, "boards.yml"), Path(scratch, "variables.yml")
        group.write_text(yaml.dump({"bench_boards": {"hosts": dict(hosts)}}, Dumper=_Dumper))
        extra.write_text(yaml.dump({k: Verbatim(v) for k, v in variables.items()}, Dumper=_Dumper))
        arguments = [f"--inventory={source}", f"--inventory={group}", f"--extra-vars=@{extra}"]
        arguments += [f"--forks={len(hosts)}", f"--tags={what.value}", str(_PLAYBOOK)]
        return _call("playbook", arguments, pass_on, cancelled)


class Verbatim(str):
    """Text that Ansible must never run as a template."""


class Vaulted(str):
    """Text that ansible-vault has encrypted."""


class _Dumper(yaml.SafeDumper):
    """Writes `Verbatim` and `Vaulted` text with the tags that tell Ansible so."""


_Dumper.add_representer(
    Verbatim, lambda dumper, text: dumper.represent_scalar("!unsafe", str(text), style='"')
)
_Dumper.add_representer(
    Vaulted, lambda dumper, text: dumper.represent_scalar("!vault", str(text), style='"')
)


def _call(
    command: str,
    arguments: Sequence[str],
    on_event: Callable[[dict[str, Any]], None],
    cancelled: Callable[[], bool],
) -> str | None:
    """Runs one of Ansible's commands. Returns its warnings and errors, unless it succeeded."""
    from ansible_runner import Runner

    said: list[str] = []
    raised: list[Exception] = []

    def handle(event: dict[str, Any]) -> bool:
        if event.get("event") in ("verbose", "error", "warning"):
            said.append(event.get("stdout", ""))
        try:
            on_event(event)
        except Exception as error:  # ansible-runner would swallow it, or leave Ansible running.
            raised.append(error)
        return False  # The event is not stored.

    with _configuration(command, arguments) as config:
        runner = Runner(config, lambda: bool(raised) or cancelled(), event_handler=handle)
        status, _ = runner.run()
    if raised:
        raise raised[0]
    return None if status == "successful" else _one_line(" ".join(said))


@contextmanager
def _configuration(command: str, arguments: Sequence[str]) -> Iterator[Any]:
    from ansible_runner.config.command import CommandConfig

    with _scratch_folder() as private:
        config = CommandConfig(
            private_data_dir=private,
            quiet=True,
            fact_cache_type=None,
            envvars=_SETTINGS | {"_BENCH_PATH": ":".join(map(os.path.abspath, sys.path))},
            settings={"pexpect_timeout": _CANCEL_CHECK_S, "suppress_output_file": True},
        )
        words = ["-W", "ignore", "-c", _BOOTSTRAP, str(os.getpid()), command, *arguments]
        config.prepare_run_command(sys.executable, words)
        config.env.setdefault(_INTERPRETER, "python3")
        # ansible-runner has just turned host-key checking off. That is for the user to decide.
        if _HOST_KEY_CHECKING not in os.environ:
            del config.env[_HOST_KEY_CHECKING]
        # It saves all of the following as UTF-8, and fails on bytes that are not.
        config.env = {name: text for name, text in config.env.items() if _is_utf8(name + text)}
        for text in (config.cwd, *config.command):
            if not _is_utf8(text):
                raise InputError(
                    f"Ansible cannot be given {printable(text)}, which is not UTF-8. Rename it."
                )
        yield config


@contextmanager
def _scratch_folder() -> Iterator[str]:
    """Yields a temporary folder for Ansible's files, and explains a failure to write them."""
    try:
        with TemporaryDirectory(prefix="bench-") as folder:
            yield folder
    except OSError as error:
        raise MachineError(
            f"Cannot run Ansible: {error.strerror}. Free some space for temporary files, or set "
            "TMPDIR. If the boards had begun, add --resume."
        ) from None


def _is_utf8(text: str) -> bool:
    return text.encode(errors="replace").decode() == text


def _complaint(result: Mapping[str, Any]) -> str:
    for item in result.get("results") or ():
        if item.get("failed") or item.get("unreachable"):
            return _complaint(item)
    fields = ("stderr", "module_stderr", "msg")
    return _one_line(next((str(result[name]) for name in fields if result.get(name)), ""))


def _one_line(text: str) -> str:
    plain = re.sub(r"\x1b\[[0-9;]*[A-Za-z]|@{3,}", " ", text)
    return printable(elide(" ".join(plain.split()), _LONGEST_MESSAGE))
