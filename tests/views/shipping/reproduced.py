"""Builds a run's reproducers, and runs them on the simulator."""

from pathlib import Path

import pytest

from bench.cli.shipping import reproducer_of
from bench.gpu import libraries, nvrtc
from bench.model.figure import Figure
from bench.views.shipping.reproducer import reproducer_source
from tests.gpu_check import reproducer
from tests.simulator import build

# A busy machine would fit so few iterations into a duration that a block's own cost would show.
ENOUGH = {"duration": None, "iterations": 64}
STRICT = ("-Wall", "-Wextra", "-Werror", "-Wno-error=cpp")


def simulated_libraries():
    folder = build.build()
    cudnn = (folder / "libcudnn.so").resolve()
    return [folder / "libcuda.so.1", cudnn, libraries.path_of(nvrtc.library())]


def built(product, summary, pattern):
    """Builds it unoptimised, which halves the time that it takes, and allows no warning."""
    source = Path(product.folder, "case.cpp")
    source.write_text(reproducer_source(reproducer_of(summary, pattern), source.name))
    return reproducer.build(source, simulated_libraries(), *STRICT, "-O0")


def printed_by(product, program, **variables):
    printed = reproducer.run(program, simulated_libraries(), product.environment(variables))
    assert product.log("violation") == []
    return printed


def assert_repeats(printed, record):
    """Behind the gate the simulator's times do not depend on the host."""
    assert (printed["status"], printed.get("output")) == ("0", "right"), (record.reason, printed)
    assert printed["device"].startswith("SIMULATED")
    assert int(printed["workspace_required_bytes"]) == record.workspace_required_bytes
    assert int(printed["workspace_given_bytes"]) == record.workspace_given_bytes
    assert printed.get("engine") == record.resolved.engine
    for figure in ("queued_ns", "conv_ns"):
        assert float(printed[figure]) == pytest.approx(record.mean(Figure(figure)), rel=0.02), (
            figure,
            record.id,
            printed,
        )
    assert float(printed["stream_ns"]) > 0.95 * float(printed["queued_ns"])
