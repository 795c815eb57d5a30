"""Each algorithm as a CUDA graph, and behind the gate."""

from itertools import product

from bench.model.candidate import NAMED_ALGORITHMS
from bench.model.summary import Pass
from bench.runner.process import RestartingWorker
from tests.gpu_check.cases import GLANCE, ORIN_SEQUENCE, USUAL_LAYER, case_of, name_of
from tests.gpu_check.findings import Findings, Scale
from tests.gpu_check.workers import probe, time_once

_PRECISIONS = {Scale.FULL: ("fp32", "tf32", "fp16"), Scale.QUICK: ("tf32",)}


def run(findings: Findings, scale: Scale) -> None:
    """A refused capture is an answer. A graph that replays to a wrong output is a failure."""
    refused, timed = [], 0
    with RestartingWorker() as worker:
        for precision, algorithm in product(_PRECISIONS[scale], NAMED_ALGORITHMS):
            case = case_of(USUAL_LAYER[scale], algorithm, precision, GLANCE[scale], ORIN_SEQUENCE)
            probed = probe(worker, findings, case)
            repeat = time_once(worker, findings, probed.ready) if probed.ready else None
            if probed.ready is None or repeat is None:
                continue
            timed += 1
            if repeat.graph_ns is None:
                refused.append(name_of(case))
            cells = {
                "case": name_of(case),
                "kernels": probed.kernels and len(probed.kernels),
                "chunk": probed.ready.chunk.iterations,
                "queued_ns": repeat.queued_ns,
                "graph_ns": repeat.graph_ns,
                "no_queue": repeat.passes[Pass.QUEUED].reason,
                "no_graph": repeat.passes[Pass.GRAPH].reason,
            }
            findings.row("Per iteration", cells)
    which = f" Refused: {', '.join(refused)}." if refused else ""
    findings.answer(f"{timed - len(refused)} of {timed} cases were captured and replayed.{which}")
    if not timed:
        findings.inconclusive("no algorithm ran")
