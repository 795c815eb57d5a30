"""Runs programs on the simulator before and after a remedy, and holds the prediction to that.

`python -m tests.trace.replay.before_and_after` prints the table of docs/replay.md. With
`--real-clock` the programs run in real time, which needs a quiet machine.
"""

import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.gpu.build import compiler
from tests.child import on_simulator
from tests.trace.program import MS
from tests.trace.replay.programs import CASES, measure

# Copies take 1 µs for each kB, and a kernel's first launch is slow enough to be noticed.
SETTINGS = "bandwidth_gbps=1,first_use_ns=5000000"
REAL_RUNS = 30


@dataclass(frozen=True)
class Outcome:
    before_ns: int
    blamed_ns: int  # the idle time that the findings hold
    predicted_ns: int
    after_ns: int

    @property
    def error(self):
        return self.predicted_ns / self.after_ns - 1


def outcomes(real_clock=False):
    """Returns the outcome of every case. Cases with the same settings share a process."""
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "outcomes")
        variables = {} if real_clock else {"LD_PRELOAD": steady_clock(folder)}
        for settings in dict.fromkeys(case.settings for case in CASES):
            both = ",".join(filter(None, (SETTINGS, settings)))
            arguments = {"settings": settings, "runs": REAL_RUNS if real_clock else 1, "path": path}
            process = on_simulator(measure, arguments, SIM_SET=both, **variables)
            assert process.returncode == 0, process.stderr[-2000:]
            found |= pickle.loads(path.read_bytes())
    return [(case, Outcome(*found[number])) for number, case in enumerate(CASES)]


def steady_clock(folder):
    source, library = Path(__file__).with_name("steady_clock.c"), Path(folder, "steady_clock.so")
    subprocess.run([*compiler(), "-O2", "-shared", "-fPIC", "-o", library, source], check=True)
    return str(library)


def print_table(real_clock):
    for case, outcome in outcomes(real_clock):
        times = (outcome.before_ns, outcome.blamed_ns, outcome.predicted_ns, outcome.after_ns)
        cells = " | ".join(f"{time_ns / MS:.2f}" if time_ns else "" for time_ns in times)
        print(f"| {case.title} | `{case.kind}` | {cells} | {outcome.error:+.1%} |")


if __name__ == "__main__":
    print_table(real_clock="--real-clock" in sys.argv)
