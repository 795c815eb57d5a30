"""Decides how much memory a case may take. One that cannot fit is refused before it allocates."""

from math import prod

from bench.board.host import available_host_bytes
from bench.gpu.context import GpuContext
from bench.gpu.device import Device
from bench.gpu.failure import CaseError
from bench.model.axes import Cache
from bench.model.case import Case
from bench.model.summary import Status
from bench.units import format_bytes, format_needed_bytes

_MAX_HEADROOM_BYTES = 2 << 30
_FLUSH_TIMES_L2 = 4  # L2 need not evict its oldest line first, so its own size may not do


def max_workspace_bytes(context: GpuContext) -> int:
    """Returns the value of the limit `max`, which is half of what is safely free, in whole MiB."""
    return _safe_bytes(context, _headroom_bytes(context.device)) >> 21 << 20


def reserve_workspace(context: GpuContext, wanted_bytes: int) -> None:
    """Takes the largest workspace that the coming cases want, so that it need not grow later."""
    context.workspace.hold(min(wanted_bytes, _safe_bytes(context, _headroom_bytes(context.device))))


def flush_bytes(device: Device, case: Case) -> int:
    """Returns the size of the buffer that is read to make the cache cold."""
    return _FLUSH_TIMES_L2 * device.l2_bytes if case.cache is Cache.COLD else 0


def workspace_room_bytes(context: GpuContext, case: Case) -> int:
    """Returns the largest workspace that will safely fit beside the case's tensors."""
    return _room_bytes(context, case, _headroom_bytes(context.device))


def make_room(context: GpuContext, case: Case) -> int:
    """Makes sure that the case's tensors fit, and returns the most workspace that it can have.

    Free memory wavers, so this may eat into the headroom that the case was chosen with.
    """
    room_bytes = _room_bytes(context, case, _headroom_bytes(context.device) // 2)
    if context.workspace.spare_bytes > room_bytes:
        context.workspace.release()
    return max(room_bytes, context.workspace.held_bytes)  # What is lent out can be shared.


def check_workspace(workspace_bytes: int, room_bytes: int) -> None:
    """Refuses a workspace that the memory cannot hold."""
    if workspace_bytes > room_bytes:
        raise _too_big("the workspace takes", workspace_bytes, room_bytes)


def _safe_bytes(context: GpuContext, headroom_bytes: int) -> int:
    """Returns what is safely free, counting the worker's own workspace if it can be given back."""
    return max(0, context.device.available_bytes(context.workspace.spare_bytes) - headroom_bytes)


def _room_bytes(context: GpuContext, case: Case, headroom_bytes: int) -> int:
    device, safe_bytes = context.device, _safe_bytes(context, headroom_bytes)
    needed_bytes = case.tensor_bytes + flush_bytes(device, case)
    if device.shares_host_memory:
        needed_bytes += _host_bytes(case)
    elif _host_bytes(case) > available_host_bytes():
        raise _too_big("the host's copies take", _host_bytes(case), available_host_bytes())
    if needed_bytes > safe_bytes:
        raise _too_big("the tensors take", needed_bytes, safe_bytes)
    return (safe_bytes - needed_bytes) // 256 * 256


def _host_bytes(case: Case) -> int:
    """Estimates host memory: the operands as float32, and three copies of the largest tensor."""
    operation = case.operation
    operands = [prod(operation.shape(name)) for name in operation.operands]
    return 4 * (sum(operands) + 3 * max(*operands, prod(operation.result_shape)))


def _headroom_bytes(device: Device) -> int:
    return min(device.memory_bytes // 8, _MAX_HEADROOM_BYTES)


def _too_big(what: str, needed_bytes: int, safe_bytes: int) -> CaseError:
    return CaseError(
        Status.OUT_OF_MEMORY,
        f"{what} {format_needed_bytes(needed_bytes)}, and {format_bytes(safe_bytes)} is safely "
        "free; use a smaller batch or close other programs",
    )
