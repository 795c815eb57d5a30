"""Holds the rules about a GPU that is busy with work which it could be spared."""

from collections.abc import Iterator

import numpy as np

from bench.model.columns import Mask, rows_where
from bench.text import counted
from bench.trace.devices import top
from bench.trace.explanation import FindingKind, KernelKind, Place, TraceFinding
from bench.trace.findings.evidence import TraceEvidence
from bench.trace.kinds import is_eager_elementwise, is_foldable_norm, ops_of
from bench.trace.linked import Linked, classify
from bench.trace.names import kernel_label

_LEAST_SHARES_OF_SPAN = {
    FindingKind.LAYOUT_TRANSPOSES: 0.03,
    FindingKind.UNFUSED_BATCH_NORM: 0.03,
    FindingKind.UNFUSED_ELEMENTWISE: 0.1,
}
_FACTS = {
    FindingKind.LAYOUT_TRANSPOSES: "only change a tensor's layout for cuDNN",
    FindingKind.UNFUSED_BATCH_NORM: "apply batch norm for inference as a pass of its own",
    FindingKind.UNFUSED_ELEMENTWISE: (
        "do elementwise work straight after a convolution, a matrix product or a normalisation"
    ),
}
_REMEDIES = {
    FindingKind.LAYOUT_TRANSPOSES: (
        "Keep tensors in NHWC. In PyTorch, move the model and its inputs to torch.channels_last."
    ),
    FindingKind.UNFUSED_BATCH_NORM: (
        "Fold it into the convolution's weights, as torch.nn.utils.fuse_conv_bn_eval and TensorRT "
        "do."
    ),
    FindingKind.UNFUSED_ELEMENTWISE: (
        "Fuse it into the kernel before, with torch.compile, TensorRT or cuDNN's fused calls."
    ),
}
_PRODUCERS = (KernelKind.CONVOLUTION, KernelKind.MATRIX_PRODUCT, KernelKind.NORMALISATION)
_LEAST_KERNELS = 3


def avoidable_ops(linked: Linked, kind: FindingKind) -> Mask:
    """Tells for each op whether a finding of this kind is about it."""
    if kind is FindingKind.LAYOUT_TRANSPOSES:
        return ops_of(linked, KernelKind.TRANSPOSE)
    if kind is FindingKind.UNFUSED_BATCH_NORM:
        return classify(linked.timeline.names, linked.ops.name, is_foldable_norm).astype(bool)
    return _epilogues(linked)


def avoidable_work(evidence: TraceEvidence) -> Iterator[TraceFinding]:
    """Yields a finding for each sort of avoidable kernel that takes a notable share of the time."""
    linked, ops = evidence.linked, evidence.linked.ops
    if linked.timeline.source.subject:
        return  # A case of a run makes the calls that its config asks for.
    for kind, least_share in _LEAST_SHARES_OF_SPAN.items():
        rows = rows_where(avoidable_ops(linked, kind) & evidence.analysis.counted)
        times_ns = evidence.busy_ns[rows]
        if len(rows) < _LEAST_KERNELS or times_ns.sum() < max(1, least_share * evidence.span_ns):
            continue
        (longest,) = rows[top(times_ns, 1)]
        name = linked.timeline.names[int(np.bincount(ops.name[rows], times_ns).argmax())]
        yield TraceFinding(
            kind,
            f"{counted(len(rows), 'kernel')}, above all {kernel_label(name, 40)}, {_FACTS[kind]}.",
            _REMEDIES[kind],
            place=Place(*(int(each[longest]) for each in (ops.device, ops.start_ns, ops.end_ns))),
            busy_ns=int(times_ns.sum()),
        )


def _epilogues(linked: Linked) -> Mask:
    """Picks a framework's elementwise kernels that directly follow one which could hold them."""
    ops = linked.ops
    elementwise = classify(linked.timeline.names, ops.name, is_eager_elementwise).astype(bool)
    producer = ops_of(linked, *_PRODUCERS)
    found = np.zeros(len(ops), bool)
    for own in linked.streams(linked.is_kernel).values():
        found[own[1:]] = elementwise[own[1:]] & producer[own[:-1]]
    return found
