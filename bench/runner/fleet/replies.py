"""Reads what board.sh answers, and says from it why a board did not finish."""

import re
from dataclasses import dataclass

import msgspec

from bench.model.checkup import Checkup, Health
from bench.model.fleet import BoardState
from bench.text import elide, printable

_LINE = re.compile(r"^bench (\w+) ?(.*?)\r?$", re.MULTILINE)
_INTERRUPTED = "130"
_KILLED = "137"
_NO_SUCH_COMMAND = ("126", "127")
_JOB_LINES = ("Running doctor", "Starting the sweep")  # These are job.sh's own.
_LONGEST_REASON = 600
_SSH_ADVICE = {
    "IDENTIFICATION HAS CHANGED": (
        "Its host key has changed, as it does after a reflash. If you expected that, remove the "
        "old key with `ssh-keygen -R`, and connect once with ssh."
    ),
    "Host key verification failed": (
        "Its host key is not known here. Connect once with ssh, and check the key."
    ),
    "Permission denied (": (
        "It refused the login. Put your key on it with ssh-copy-id, load that key with ssh-add, "
        "and check `ansible_user`."
    ),
}
_SSH_PREAMBLE = re.compile(r"^(Task failed: )?(Failed to connect to the host via ssh: ?)?")


@dataclass(frozen=True)
class Reply:
    """What one step on a board has said."""

    progress: str | None  # the job's last line, if it is still running
    installing: bool  # The board lacks a parcel.
    ending: tuple[str, ...] | None  # the last stage and its exit status; empty if it was killed
    started: bool
    rebooted: bool
    packed: bool  # The board has a run, ready to be fetched.
    checkup: Checkup | None
    log: list[str]  # its last lines


def read_reply(stdout: str) -> Reply:
    """Parses a step's output. Lines that are not board.sh's own are passed over."""
    lines = _LINE.findall(stdout)
    last = dict(lines)
    try:
        checkup = msgspec.json.decode(last.get("doctor", ""), type=Checkup)
    except (msgspec.DecodeError, UnicodeError):
        checkup = None
    return Reply(
        progress=last.get("running"),
        installing="lacks" in last,
        ending=tuple(last["ended"].split()) if "ended" in last else None,
        started="doctor" in last,
        rebooted="rebooted" in last,
        packed="packed" in last,
        checkup=checkup,
        log=[text.strip() for name, text in lines if name == "log" and text.strip()],
    )


def why_unfinished(reply: Reply) -> tuple[BoardState, str]:
    """Returns the state of a board whose job has ended without a whole run, and the reason."""
    stage, status = (*(reply.ending or ()), "", "")[:2]
    if not reply.started:
        return BoardState.FAILED, "Its job is no longer on the board."
    if reply.rebooted and status in ("", _INTERRUPTED):
        return BoardState.FAILED, "It rebooted before its sweep had finished."
    if status == _INTERRUPTED:
        return BoardState.INTERRUPTED, "Its sweep was stopped."
    if status in ("", _KILLED):
        return BoardState.FAILED, "Its sweep was killed, by a person or for want of memory."
    said = _last_words(reply.log) or f"it ended with status {status}. Check the board's disk"
    if stage != "doctor":
        return BoardState.FAILED, _shown(f"Its sweep failed: {said}.")
    if reply.checkup and not reply.checkup.ready:
        faults = (each for each in reply.checkup.checks if each.status is Health.FAULT)
        found = " ".join(f"{fault.name}: {fault.message}" for fault in faults)
        return BoardState.NOT_READY, _shown(f"doctor found a fault in {found}")
    advice = " Check `bench_command`." if status in _NO_SUCH_COMMAND else ""
    return BoardState.NOT_READY, _shown(f"bench did not start: {said}.{advice}")


def why_step_failed(step: str, complaint: str) -> str:
    """Returns the reason for a board on which one of the playbook's steps has failed."""
    if step == "fetch" and "checksum mismatch" in complaint:
        return (
            "Its run was garbled on the way, and is still on the board. A login that prints text "
            "does that, so check that `ssh HOST true` prints nothing."
        )
    return f"The step `{step}` failed: {complaint.removeprefix('error: ')}"


def why_unreachable(complaint: str, was_running: bool) -> str:
    """Returns the reason for a board that Ansible could not reach."""
    advice = next((text for sign, text in _SSH_ADVICE.items() if sign in complaint), None)
    reason = advice or f"{_SSH_PREAMBLE.sub('', complaint).rstrip('.') or 'ssh gave no reason'}."
    return f"Its sweep may still be running. {reason}" if was_running else reason


def _last_words(log: list[str]) -> str:
    """Returns bench's last error with the lines after it, or else the log's last line."""
    errors = [index for index, line in enumerate(log) if line.lower().startswith("error: ")]
    if errors:
        return " ".join(log[errors[-1] :])[len("error: ") :].rstrip(".")
    return log[-1].rstrip(".") if log and log[-1] not in _JOB_LINES else ""


def _shown(text: str) -> str:
    return printable(elide(" ".join(text.split()), _LONGEST_REASON))
