"""One call in a process of its own, since cuDNN can abort, CUPTI segfault and a driver hang."""

import ctypes
import multiprocessing
import os
import resource
import signal
import tempfile
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import IO, Any, TypeVar

from bench.errors import MachineError

Result = TypeVar("Result")

_PR_SET_PDEATHSIG = 1
_LAST_WORDS_CHARACTERS = 400


class CheckError(Exception):
    """The call failed in a way that does not name its own fix, as a MachineError does."""


def isolated(function: Callable[..., Result], *arguments: object, timeout_s: float = 120) -> Result:
    """The function's result. Raises its MachineError, or a CheckError for any other failure."""
    context = multiprocessing.get_context("spawn")
    receiver, sender = context.Pipe(duplex=False)
    with receiver, sender, _log_file() as log:
        child = context.Process(target=_answer, args=(sender, log.name, function, arguments))
        child.start()
        sender.close()
        try:
            if not receiver.poll(timeout_s):
                raise CheckError(f"There was no answer in {timeout_s:g} s")
            outcome: Result | Exception = receiver.recv()
        except EOFError:
            child.join(timeout_s)
            raise CheckError(_obituary(child.exitcode, Path(log.name))) from None
        finally:
            child.kill()
            child.join(timeout_s)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _log_file() -> IO[bytes]:
    try:
        return tempfile.NamedTemporaryFile(prefix="bench-doctor-")
    except OSError as error:
        raise MachineError(
            f"Cannot make a temporary file: {error.strerror}. Free some space, or set TMPDIR."
        ) from None


def _answer(
    sender: Connection, log_path: str, function: Callable[..., Any], arguments: tuple[object, ...]
) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Libraries print to both streams, and the parent's stdout may be one JSON document.
    log = os.open(log_path, os.O_WRONLY | os.O_APPEND)
    os.dup2(log, 1)
    os.dup2(log, 2)
    try:
        sender.send(function(*arguments))
    except MachineError as error:
        sender.send(error)
    except Exception as error:
        sender.send(CheckError(str(error).strip().rstrip(".") or type(error).__name__))


def _obituary(exit_code: int | None, log: Path) -> str:
    if exit_code is not None and exit_code < 0:
        ending = f"The check's process died ({signal.strsignal(-exit_code)})"
    else:
        ending = f"The check's process ended with status {exit_code}"
    last_words = " ".join(log.read_text(errors="replace").split())[-_LAST_WORDS_CHARACTERS:]
    return f"{ending}: {last_words.rstrip('.')}" if last_words else ending
