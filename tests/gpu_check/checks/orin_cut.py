"""`bench sweep` on two layers of configs/orin.yaml. The run folder goes into the archive."""

import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import yaml

from bench.analysis.idle import time_lost
from bench.model.figure import Figure
from bench.model.summary import FAULTS, SUMMARY, Status
from bench.resources import ready_configs
from bench.store.reader import read_summary
from tests.gpu_check.findings import Findings, Scale
from tests.gpu_check.processes import run_to_end

_FIGURES = ("conv_ns", "stream_ns", "queued_ns", "graph_ns", "host_ns")


def run(findings: Findings, scale: Scale) -> None:
    """The summary holds the cut as its `config`."""
    folder = findings.folder / "run"
    with tempfile.TemporaryDirectory() as scratch:
        config = Path(scratch, "orin-cut.yaml")
        config.write_text(yaml.safe_dump(cut(scale), sort_keys=False))
        command = [sys.executable, "-m", "bench", "sweep", str(config), "--out", str(folder)]
        status = run_to_end(command)
    findings.expect(status == 0, f"the sweep gave status {status}; its tables are in output.log")
    if not (folder / SUMMARY).exists():
        return

    summary = read_summary(folder)
    findings.expect(summary.complete, "the run is complete")
    for record in summary.cases:
        if record.status in FAULTS:
            findings.expect(False, f"{record.id} is {record.status.value}: {record.reason}")
        elif record.status is Status.OK and record.layer == "ladder":
            figures = {name: record.mean(Figure(name)) for name in _FIGURES}
            verdict = time_lost(record).kind.value
            findings.row("The ladder", {"case": record.id, **figures, "lost": verdict})
    counts = Counter(record.status.value for record in summary.cases)
    findings.answer("Cases: " + ", ".join(f"{count} {name}" for name, count in counts.items()))
    for text in (*summary.warnings, *summary.notes):
        findings.answer(text)


def cut(scale: Scale) -> dict[str, Any]:
    """Every algorithm on one layer of ResNet-50, and the ladder with its whole sequence."""
    config: dict[str, Any] = yaml.safe_load(ready_configs()["orin"].read_text())
    layers = {layer["name"]: layer for layer in config["layers"]}
    block, ladder = layers["block2"], layers["ladder"]
    ladder["sequence"] = config["sequence"]
    config.update(name="orin-cut", layers=[block, ladder], workspace=[0, "256MiB"], repeats=3)
    config.update(extra_repeats=0)  # Added repeats could double the time that it takes.
    if scale is Scale.QUICK:
        config.update(precision="tf32", workspace="256MiB", repeats=2, duration="4ms", warmup="0ms")
        block.update(input="1x8x8x8", filters=8)
        ladder.update(grid=ladder["grid"][:1], duration="4ms")
    return config
