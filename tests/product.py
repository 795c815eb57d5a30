"""Runs the unmodified product on the simulator, as a user would."""

import functools
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from bench.store.reader import read_summary
from tests.simulator import build, log

ROOT = Path(__file__).resolve().parents[1]
TIMEOUT_NS = 120_000_000_000  # for a request that a test sends to a worker itself
LAYER = {"name": "tiny", "input": "1x8x12x12", "filters": 8, "kernel": 3, "pad": 1}
QUICK = {
    "layers": [LAYER],
    "algorithms": ["IMPLICIT_GEMM"],
    "workspace": "16MiB",
    "repeats": 1,
    "extra_repeats": 0,  # Otherwise their number would depend on how busy the machine is.
    "duration": "10ms",
    "warmup": "1ms",
    "peaks": False,  # They cost a process, so a test asks for them.
}

simulator_environment = functools.cache(build.environment)


def _heed_signals():
    """Tests started with nohup or in the background would hand down signals that are ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


_PROCESS_OPTIONS = {
    "stdout": subprocess.PIPE,
    "stderr": subprocess.PIPE,
    "text": True,
    "preexec_fn": _heed_signals,
}


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    folder: Path

    @functools.cached_property
    def summary(self):
        return read_summary(self.folder)

    @functools.cached_property
    def rows(self):
        """Cases by algorithm, where the sweep has no other axis."""
        rows = {record.algorithm: record for record in self.summary.cases}
        assert len(rows) == len(self.summary.cases)
        return rows

    @property
    def statuses(self):
        return {name: record.status.value for name, record in self.rows.items()}


class Product:
    def __init__(self, folder):
        self.folder = folder
        self.out = folder / "run"

    def environment(self, variables):
        inherited = {name: value for name, value in os.environ.items() if name[:4] != "SIM_"}
        return {
            **inherited,
            **simulator_environment(),
            "PYTHONPATH": str(ROOT),
            "SIM_LOG": str(self.folder / "log"),
            "TMPDIR": str(self.folder),  # Tests share one simulated GPU's name, but not its lock.
            "SIM_CUPTI": "denied",  # Tracing costs a process, so a test asks for it.
            "COLUMNS": "100",
            **variables,
        }

    def start(self, *arguments, variables=None, **options):
        return subprocess.Popen(
            [sys.executable, "-m", "bench", *map(str, arguments)],
            env=self.environment(variables or {}),
            cwd=self.folder,
            **(_PROCESS_OPTIONS | options),
        )

    def finish(self, process):
        try:
            stdout, stderr = process.communicate(timeout=300)
        finally:
            process.kill()
        assert "Traceback" not in stderr, stderr
        assert "report.html was not written" not in stderr, stderr
        return Outcome(process.returncode, stdout, stderr, self.out)

    def run(self, *arguments, variables=None, **options):
        return self.finish(self.start(*arguments, variables=variables, **options))

    def config(self, **settings):
        """A quick config with these settings changed; None removes one."""
        merged = {name: value for name, value in (QUICK | settings).items() if value is not None}
        path = self.folder / "config.yaml"
        path.write_text(json.dumps(merged))
        return path

    def sweep(self, *arguments, scenario="orin", overrides="", variables=None, **settings):
        variables = {"SIM_SCENARIO": scenario, "SIM_SET": overrides, **(variables or {})}
        config = self.config(**settings)
        outcome = self.run("sweep", config, "--out", self.out, *arguments, variables=variables)
        assert self.log("violation") == []
        return outcome

    def log(self, kind):
        """What the simulator says truly happened."""
        return [record for record in log.read(self.folder / "log") if record["kind"] == kind]
