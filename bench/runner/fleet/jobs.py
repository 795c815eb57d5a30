"""Runs one job on each board through the playbook, and records what becomes of it."""

import hashlib
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.board.privacy import scrub
from bench.errors import InputError, MachineError
from bench.model.fleet import BoardRecord, BoardState
from bench.runner.fleet import parcels
from bench.runner.fleet.ansible_calls import Play, TaskEvent, TaskOutcome, play
from bench.runner.fleet.hosts import Host
from bench.runner.fleet.lines import ShowLine
from bench.runner.fleet.replies import (
    Reply,
    read_reply,
    why_step_failed,
    why_unfinished,
    why_unreachable,
)
from bench.runner.fleet.signals import Wishes
from bench.runner.progress import say
from bench.store.fleet_writer import unpack_run
from bench.store.reader import read_summary
from bench.text import in_words

# A board is asked for its progress this often. The step sleeps meanwhile, and wakes at the end.
FOLLOW_S = 15
_MOST_ROUNDS = 3  # A board whose connection was lost is tried again when the others are done.
_CHECK_PASSED = ("doctor", "0")  # how the job that precedes a split ends
_SWEPT = ("sweep", "0")


@dataclass
class BoardJob:
    """What one board is to do, and what has been heard of it."""

    host: Host
    record: BoardRecord
    name: str  # It names the job's folder on the board, and its files in the scratch folder.
    plan: bytes | None = None  # With none, the job is `doctor` alone.
    arguments: Sequence[str] = ()
    answered: bool = False  # in the present round
    ending: Reply | None = None


def job_name(fleet_id: str, host: Host) -> str:
    """Returns the name of a host's job, which is the same whenever its fleet is resumed."""
    return hashlib.sha256(f"{fleet_id}/{host.name}".encode(errors="replace")).hexdigest()[:16]


@dataclass
class Dispatcher:
    """The controller's side of the playbook. It changes the boards' records as news comes."""

    source: str  # the inventory
    folder: Path  # the fleet's
    scratch: Path
    parcels: dict[str, str]  # the digests of those in `scratch`, by name
    wishes: Wishes
    show: ShowLine

    def carry_out(self, jobs: Sequence[BoardJob], save: Callable[[], None]) -> None:
        """Starts or rejoins each job, and follows it to its end. `save` follows each change."""
        self._save = save
        attempt = secrets.token_hex(8)
        for job in jobs:
            earlier = self.folder / job.record.folder
            parcels.pack_job(self.scratch / f"{job.name}.tar", job.plan, job.arguments, earlier)
            if job.record.state is not BoardState.RUNNING:
                job.record.state, job.record.reason = BoardState.PENDING, None
            self.show(job.host.name, "Connecting")
        due = list(jobs)
        for _ in range(_MOST_ROUNDS):
            self._play(Play.SWEEP, due, attempt, lambda: self.wishes.any)
            due = [
                job for job in due if job.answered and job.record.state is BoardState.UNREACHABLE
            ]
        if self.wishes.stop and not self.wishes.leave:
            say("Stopping the boards, and fetching what they measured. Ctrl-C again leaves now.")
            due = [job for job in jobs if job.record.state.may_be_sweeping]
            self._play(Play.STOP, due, attempt, lambda: self.wishes.leave)

    def forget(self, jobs: Sequence[BoardJob]) -> None:
        """Removes from the boards the jobs that have ended and hold nothing that is not here."""
        spent = [
            job
            for job in jobs
            if job.ending and (job.record.state is BoardState.DONE or not job.ending.packed)
        ]
        if spent and not self.wishes.leave:
            hosts, variables = self._hosts(spent), self._variables("")
            play(Play.FORGET, self.source, hosts, variables, _ignore, lambda: self.wishes.leave)

    def _play(
        self, what: Play, jobs: Sequence[BoardJob], attempt: str, cancelled: Callable[[], bool]
    ) -> None:
        if not jobs or cancelled():
            return
        by_alias = {job.host.alias: job for job in jobs}
        for job in jobs:
            job.answered = False
        said = play(
            what,
            self.source,
            self._hosts(jobs),
            self._variables(attempt),
            lambda event: self._hear(by_alias[event.host], event),
            cancelled,
        )
        for job in jobs if not cancelled() else ():
            if job.record.state in (BoardState.PENDING, BoardState.RUNNING):
                reason = f"Ansible ended before this board did: {said or 'it gave no reason.'}"
                self._set(job, BoardState.FAILED, reason)

    def _hosts(self, jobs: Sequence[BoardJob]) -> dict[str, dict[str, Any]]:
        return {job.host.alias: job.host.alias_variables | {"bench_job": job.name} for job in jobs}

    def _variables(self, attempt: str) -> dict[str, str]:
        return {
            "bench_script": parcels.board_script(),
            "bench_scratch": str(self.scratch),
            "bench_parcels": " ".join(f"{name}={digest}" for name, digest in self.parcels.items()),
            "bench_attempt": attempt,
            "bench_wait_s": str(FOLLOW_S),
        }

    def _hear(self, job: BoardJob, event: TaskEvent) -> None:
        running = job.record.state is BoardState.RUNNING
        if event.outcome is TaskOutcome.UNREACHABLE:
            if job.record.state is not BoardState.UNREACHABLE:  # The first reason says more.
                self._set(job, BoardState.UNREACHABLE, why_unreachable(event.complaint, running))
            return
        if event.outcome is TaskOutcome.FAILED:
            state = BoardState.FAILED if running else BoardState.NOT_READY
            self._set(job, state, why_step_failed(event.task, event.complaint))
            return
        job.answered |= event.task == "greet"
        reply = read_reply(event.stdout)
        if reply.progress is not None or event.task == "launch":
            if not running:
                self._set(job, BoardState.RUNNING)
            if reply.progress:
                self.show(job.host.name, reply.progress)
        elif reply.installing:
            self.show(job.host.name, "Sending bench")
        elif reply.ending is not None:
            job.ending = reply
            if reply.packed:
                self.show(job.host.name, "Fetching its run")
            else:
                passed = job.plan is None and reply.ending == _CHECK_PASSED
                self._conclude(job, reply, whole=passed)
        elif event.task == "fetch" and job.ending:
            self._bring_back(job, job.ending)

    def _bring_back(self, job: BoardJob, ending: Reply) -> None:
        archive, run = self.scratch / f"{job.name}-run.tar", self.folder / job.record.folder
        try:
            unpack_run(archive, run)
            summary = read_summary(run)
        except (InputError, MachineError) as error:
            self._set(job, BoardState.FAILED, str(error))
        else:
            # A complete run is resumed for its killed cases, and that attempt too can fail.
            is_settled = not summary.killed_cases or ending.ending == _SWEPT
            self._conclude(job, ending, whole=summary.complete and is_settled)
        finally:
            archive.unlink(missing_ok=True)

    def _conclude(self, job: BoardJob, ending: Reply, whole: bool) -> None:
        if whole:
            self._set(job, BoardState.DONE)
        elif self.wishes.stop and (not ending.started or ending.ending == _CHECK_PASSED):
            self._set(job, BoardState.INTERRUPTED, "It was stopped before its sweep began.")
        else:
            self._set(job, *why_unfinished(ending))

    def _set(self, job: BoardJob, state: BoardState, reason: str | None = None) -> None:
        reason = reason and scrub(reason)
        job.record.state, job.record.reason = state, reason
        self._save()
        ready = state is BoardState.DONE and job.plan is None
        word = "Ready" if ready else in_words(state.value).capitalize()
        self.show(job.host.name, f"{word}. {reason}" if reason else word)


def _ignore(_: TaskEvent) -> None:
    """A job that could not be removed costs its board a little space, and nothing else."""
