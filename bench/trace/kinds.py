"""Sorts GPU operations into kinds by their names, and splits busy time among those kinds."""

import functools
import re

import numpy as np
from numpy.typing import NDArray

from bench.model.columns import Ints, Mask, in_parts, narrowed
from bench.model.timeline import OpKind
from bench.trace.analysis import Analysis
from bench.trace.explanation import KernelKind
from bench.trace.linked import Linked, classify
from bench.trace.names import demangle, helper_role, shorten

KINDS = tuple(KernelKind)

# The first pattern that fits a kernel's short name decides.
_PATTERNS = {
    KernelKind.CONVOLUTION: (
        r"conv(?!ert)|[shi]\d*cudnn|fprop|dgrad|wgrad|winograd|implicit_gemm|im2col|col2im"
    ),
    KernelKind.NORMALISATION: (
        r"\bbn_|(batch|layer|group|instance|rms)_?norm|normali[sz]e_kernel|RowwiseMoments|\blrn"
    ),
    KernelKind.MATRIX_PRODUCT: r"gemm|gemv|matmul|nvjet|splitKreduce|fmha|flash_|_mha",
    KernelKind.ELEMENTWISE: (
        r"elementwise|pointwise|eltwise|triton_poi|multi_tensor_apply|op_generic_tensor|"
        r"relu|gelu|silu|sigmoid|activat|bias|fill"
    ),
}


@functools.lru_cache(maxsize=4096)
def kernel_kind(name: str) -> KernelKind:
    """Returns the kind of the kernel with this name."""
    if role := helper_role(name):
        return KernelKind.TRANSPOSE if role == "transpose" else KernelKind.HELPER
    if is_eager_elementwise(name):  # Its functor may have any name.
        return KernelKind.ELEMENTWISE
    for kind, pattern in _PATTERNS.items():
        if re.search(pattern, shorten(name), re.IGNORECASE):
            return kind
    return KernelKind.OTHER


def is_eager_elementwise(name: str) -> bool:
    """Tells whether a kernel is the template with which a framework runs one operator alone."""
    return bool(re.match(r"\w*elementwise", shorten(name)))


def is_foldable_norm(name: str) -> bool:
    """Tells whether a kernel is batch norm for inference, which can be folded into weights."""
    return bool(re.search(r"bn_fw_inf|batchnorm_fwtr_inf|batch_norm_inference", demangle(name)))


def op_kinds(linked: Linked) -> NDArray[np.int8]:
    """Returns each op's kind, as a position in KINDS."""
    ops = linked.ops
    kinds = classify(linked.timeline.names, ops.name, lambda name: KINDS.index(kernel_kind(name)))
    kinds[(ops.kind == OpKind.MEMCPY) | (ops.kind == OpKind.MEMSET)] = KINDS.index(KernelKind.COPY)
    kinds[ops.kind == OpKind.GRAPH] = KINDS.index(KernelKind.GRAPH)
    return kinds


def ops_of(linked: Linked, *kinds: KernelKind) -> Mask:
    """Tells for each op whether it is of one of these kinds."""
    found: Mask = np.array([kind in kinds for kind in KINDS])[op_kinds(linked)]
    return found


def busy_shares_ns(analysis: Analysis) -> Ints:
    """Returns each op's part of its device's busy time in scope.

    Where ops overlap, the time goes to the one that began first, so the parts add up exactly.
    """
    ops = analysis.linked.ops
    shares_ns = np.zeros(len(ops), narrowed(ops.duration_ns).dtype)
    for device, window in analysis.windows.items():
        reach_ns = int(window.start_ns[0])
        for part in in_parts(analysis.linked.in_start_order(ops.device == device)):
            ends_ns = np.maximum.accumulate(np.append(reach_ns, ops.end_ns[part]))
            starts_ns = np.minimum(np.maximum(ops.start_ns[part], ends_ns[:-1]), ends_ns[1:])
            shares_ns[part] = window.covered_ns(starts_ns, ends_ns[1:])
            reach_ns = int(ends_ns[-1])
    return shares_ns


def busy_by_kind(linked: Linked, shares_ns: Ints, device: int) -> dict[KernelKind, int]:
    """Returns a device's busy time by kind, largest first."""
    kinds = op_kinds(linked)
    own = linked.ops.device == device
    totals = {
        kind: int(shares_ns.sum(where=own & (kinds == number))) for number, kind in enumerate(KINDS)
    }
    return {kind: each for kind, each in sorted(totals.items(), key=lambda item: -item[1]) if each}
