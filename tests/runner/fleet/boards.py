"""Simulated boards, each behind a real sshd of its own on the loopback interface."""

import fcntl
import getpass
import json
import os
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from bench.errors import InputError
from bench.store.reader import read_summary
from tests.product import ROOT, Product, simulator_environment

BENCH = f"PYTHONPATH={shlex.quote(str(ROOT))} {shlex.quote(sys.executable)} -m bench"
GPU_LOCK = "bench-GPU-53494d55-4c41-5445-442d-4750552d3030.lock"
PATIENCE_S = 240


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)


def sshd_program():
    found = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if found is None:
        if os.environ.get("BENCH_REQUIRE_SSHD"):
            pytest.fail("there is no sshd")
        pytest.skip("there is no sshd; install openssh-server")
    if os.geteuid() == 0:
        Path("/run/sshd").mkdir(exist_ok=True)  # As root, it does not start without this.
    return os.path.abspath(found)


def new_key(path):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


def processes_with(variable):
    """Returns the ids of the processes whose environment holds this NAME=value."""
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if variable.encode() in path.read_bytes().split(b"\0"):
                found.append(int(path.parent.name))
    return found


def kill_all(pids):
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


class SshBoard:
    """A board with a cache, a GPU and an sshd to itself."""

    def __init__(self, folder, client_key, variables):
        folder.mkdir()
        self.folder = folder
        self.host_key = new_key(folder / "key")
        self.port = None
        self._client_key = client_key
        self._sshd = None
        self._variables = {
            **simulator_environment(),
            "SIM_CUPTI": "denied",
            "HOME": folder,  # The user's own start-up files must not run, or be killed halfway.
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin",
            "TMPDIR": folder,
            "XDG_CACHE_HOME": folder,
            **variables,
        }

    def switch_on(self):
        while True:
            port = self.port or self._free_port()
            variables = " ".join(f'"{name}={value}"' for name, value in self._variables.items())
            (self.folder / "sshd_config").write_text(
                f"ListenAddress 127.0.0.1:{port}\nHostKey {self.folder}/key\nPidFile none\n"
                f"AuthorizedKeysFile {self._client_key}.pub\nStrictModes no\nUsePAM no\n"
                "PasswordAuthentication no\nKbdInteractiveAuthentication no\nLogLevel VERBOSE\n"
                f"Subsystem sftp internal-sftp\nSetEnv {variables}\n"
            )
            log = self.folder / "sshd.log"
            log.write_text("")
            command = [sshd_program(), "-D", "-f", self.folder / "sshd_config", "-E", log]
            self._sshd = subprocess.Popen(command)
            wait_until(lambda: "listening" in self.log or self._sshd.poll() is not None)
            if self._sshd.poll() is None:
                self.port = port
                return
            assert not self.port, self.log
            assert "already in use" in self.log, self.log

    @property
    def log(self):
        return (self.folder / "sshd.log").read_text()

    def cut_connections(self):
        """Kills sshd's sessions, and what they were running. Returns how many there were."""
        pids = self._descendants(self._sshd.pid)
        kill_all(pids)
        return len(pids)

    def switch_off(self):
        """Ends every process of the board at once, as a loss of power does."""
        if self._sshd.poll() is None:
            sessions = self._descendants(self._sshd.pid)
            self._sshd.kill()
            self._sshd.wait()
            kill_all(sessions)
        while pids := self.processes():
            kill_all(pids)

    def reboot(self):
        self.switch_off()
        for job in self.jobs():
            (job / "boot").write_text("an earlier boot\n")  # The kernel's id cannot be changed.
        self.switch_on()

    def processes(self):
        return processes_with(f"XDG_CACHE_HOME={self.folder}")

    def jobs(self):
        return sorted(self.folder.glob("bench/fleet/job-*"))

    def has_said(self, text):
        logs = self.folder.glob("bench/fleet/job-*/log")
        return any(text in log.read_text() for log in logs)

    def run(self):
        """Returns the summary that the board's job has so far, or None."""
        for job in self.jobs():
            with suppress(InputError):
                return read_summary(job / "run")
        return None

    def has_measured(self):
        return (run := self.run()) is not None and any(case.repeats for case in run.cases)

    @contextmanager
    def gpu_taken(self):
        """Holds the board's sweep at its start, as another sweep on its GPU would."""
        with (self.folder / GPU_LOCK).open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    @staticmethod
    def _free_port():
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            return probe.getsockname()[1]

    def _descendants(self, pid):
        children = []
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                    children.append(int(stat.parent.name))
        return children + [each for child in children for each in self._descendants(child)]


class Lab(Product):
    """A controller with its own SSH set-up, and the boards that it can reach by name."""

    def __init__(self, folder):
        super().__init__(folder)
        sshd_program()
        self.boards = {}
        self.root = ROOT
        self._controller = None
        self.known_hosts = folder / "known_hosts"
        self._key = folder / "client_key"
        self._sockets = tempfile.mkdtemp(prefix="cp-")  # A socket's path must be short.
        new_key(self._key)
        self._save_ssh_files()

    def add(self, name, **variables):
        board = self.boards[name] = SshBoard(self.folder / name, self._key, variables)
        board.switch_on()
        self._save_ssh_files()
        return board

    def inventory(self, hosts=None, **shared):
        """Writes an inventory of all the boards, or of `hosts` with their variables."""
        variables = {
            "bench_command": BENCH,
            **shared,
        }
        group = {"hosts": hosts or {name: {} for name in self.boards}, "vars": variables}
        path = self.folder / "boards.yaml"
        path.write_text(json.dumps({"all": group}))
        return path

    def environment(self, variables):
        ours = ("SIM_", "ANSIBLE_", "SSH_")
        return {
            **{name: value for name, value in os.environ.items() if not name.startswith(ours)},
            "PYTHONPATH": str(self.root),
            "TMPDIR": str(self.folder),
            "COLUMNS": "100",
            "ANSIBLE_HOME": str(self.folder / "ansible"),
            "ANSIBLE_REMOTE_TMP": str(self.folder / "remote"),
            "ANSIBLE_SSH_COMMON_ARGS": f"-F {self.folder / 'ssh_config'}",
            "ANSIBLE_SSH_CONTROL_PATH_DIR": self._sockets,
            **variables,
        }

    def start_sweep(self, *arguments, on=None, **settings):
        flags = ("--on", on or self.inventory(), "--out", self.out, *arguments)
        self._controller = self.start("sweep", self.config(**settings), *flags)
        return self._controller

    def wait_until(self, condition):
        """Waits for something that the controller is to bring about, unless it ends first."""
        wait_until(lambda: condition() or self._controller.poll() is not None)
        assert condition(), self._controller.communicate()

    def sweep(self, *arguments, **options):
        return self.finish(self.start_sweep(*arguments, **options))

    def states(self):
        fleet = json.loads((self.out / "fleet.json").read_text())
        return {board["host"]: board["state"] for board in fleet["boards"]}

    def reason(self, host):
        fleet = json.loads((self.out / "fleet.json").read_text())
        return next(board["reason"] for board in fleet["boards"] if board["host"] == host)

    def ansible_processes(self):
        """Returns the ids of the controller's Python processes, which leaves out ssh."""
        found = []
        for pid in processes_with(f"ANSIBLE_HOME={self.folder / 'ansible'}"):
            with suppress(OSError):
                if os.path.samefile(f"/proc/{pid}/exe", sys.executable):
                    found.append(pid)
        return found

    def close(self):
        kill_all(self.ansible_processes())
        for board in self.boards.values():
            board.switch_off()
        shutil.rmtree(self._sockets, ignore_errors=True)

    def _save_ssh_files(self):
        entries = [
            f"Host {name}\n  Port {board.port}\n  HostKeyAlias {name}\n"
            for name, board in self.boards.items()
        ]
        (self.folder / "ssh_config").write_text(
            "".join(entries) + f"Host *\n  HostName 127.0.0.1\n  User {getpass.getuser()}\n"
            f"  IdentityFile {self._key}\n  IdentitiesOnly yes\n"
            f"  UserKnownHostsFile {self.known_hosts}\n  GlobalKnownHostsFile /dev/null\n"
        )
        self.known_hosts.write_text(
            "".join(f"{name} {board.host_key}" for name, board in self.boards.items())
        )
