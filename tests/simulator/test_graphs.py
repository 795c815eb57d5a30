"""Capture, inspection and replay."""

import re
import tempfile
from pathlib import Path

import numpy as np
import pytest

from tests.child import simulated
from tests.simulator.layer import FFT_TILING, PRECOMP, Layer
from tests.simulator.rig import Rig, Status, cu, ok


def nodes_of(graph):
    _, count = ok(cu.cuGraphGetNodes(graph, 0))
    return ok(cu.cuGraphGetNodes(graph, count))[0]


@simulated()
def test_a_capture_runs_nothing_until_it_is_replayed():
    rig = Rig()
    layer = Layer(rig)
    graph = rig.capture(lambda: layer.forward(FFT_TILING), 5)
    # From version 12 the bindings give cuGraphInstantiateWithFlags the shorter name.
    instantiate = getattr(cu, "cuGraphInstantiateWithFlags", cu.cuGraphInstantiate)
    executable = ok(instantiate(graph, 0))
    assert len(nodes_of(graph)) == 20
    ok(cu.cuGraphDestroy(graph))
    assert np.isnan(layer.output()).all()
    span = rig.span(lambda: ok(cu.cuGraphLaunch(executable, rig.stream)), 3)
    assert (span["graph"], span["convs"], span["ops"]) == (True, 15, 60)
    assert np.isfinite(layer.output()).all()
    assert (rig.count("graphs"), rig.count("open_captures"), rig.count("violations")) == (1, 0, 0)
    ok(cu.cuMemFree(layer.x.value))
    assert cu.cuGraphLaunch(executable, rig.stream)[0] == Status.CUDA_ERROR_INVALID_VALUE


@pytest.mark.parametrize("version", [12020, 12030])
@simulated(overrides="driver_version={version}")
def test_kernel_names_come_from_the_dot_file_and_from_newer_drivers(version):
    rig = Rig()
    layer = Layer(rig)
    graph = rig.capture(
        lambda: (layer.forward(PRECOMP), cu.cuMemsetD8Async(layer.y.value, 0, 4, rig.stream))
    )
    nodes = nodes_of(graph)
    assert [int(ok(cu.cuGraphNodeGetType(node))) for node in nodes] == [0, 0, 2]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.dot"
        ok(cu.cuGraphDebugDotPrint(graph, bytes(path), 1))
        names = re.findall(r"\| \{ID \| \d \(topoId: \d\) \| (\w+)\\<\\<\\<", path.read_text())
    assert len(names) == 2
    assert "computeOffsetsKernel" in names[0]
    function = ok(cu.cuGraphKernelNodeGetParams(nodes[1])).func
    if version >= 12030 and hasattr(cu, "cuFuncGetName"):
        assert ok(cu.cuFuncGetName(function)).decode() == names[1]
    else:
        with pytest.raises((AttributeError, RuntimeError)):
            cu.cuFuncGetName(function)


@simulated()
def test_waiting_or_allocating_spoils_a_capture():
    rig = Rig()
    pointer = rig.allocate(4)
    for action in [
        lambda: cu.cuStreamSynchronize(rig.stream),
        lambda: cu.cuStreamQuery(rig.stream),
        cu.cuCtxSynchronize,
        lambda: cu.cuMemAlloc(4),
        lambda: cu.cuMemFree(pointer),
    ]:
        rig.begin_capture()
        assert action()[0] == Status.CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED
        assert rig.count("open_captures") == 1
        assert int(ok(cu.cuStreamIsCapturing(rig.stream))) == 2
        assert cu.cuStreamEndCapture(rig.stream)[0] == Status.CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
        assert rig.count("open_captures") == 0


@simulated()
def test_a_forked_stream_must_be_joined():
    rig = Rig()
    pointer, side = rig.allocate(4), rig.new_stream()
    rig.begin_capture()
    ok(cu.cuStreamWaitEvent(side, rig.record(), 0))
    ok(cu.cuMemsetD8Async(pointer, 0, 4, side))
    assert cu.cuStreamEndCapture(rig.stream)[0] == Status.CUDA_ERROR_STREAM_CAPTURE_UNJOINED
