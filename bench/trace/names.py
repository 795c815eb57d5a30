"""Makes kernel names readable: demangles them, shortens them and marks cuDNN's helpers."""

import ctypes
import functools
import re
from collections.abc import Callable

from bench.text import elide

_RUNTIMES = ("libstdc++.so.6", "libc++abi.so.1", "libc++abi.dylib")
_LONGEST_SYMBOL = 8192

# cuDNN's kernels that prepare or rearrange data around the convolution itself.
_HELPERS = {
    "offsets": r"compute\w*Offsets|first_layer_\w*offsets|precompute_indices"
    r"|compute_valid_masks",
    "transpose": r"n[cd]*hwTo(Nhwc|Nchw)|n[cd]*hwcTo(Nchw|Ncdhw)|tensorTransform|convertTensor"
    r"|transpose_readWrite|(To|From)Folded|folded\w+ToN|cudnn.*[tT]ranspose"
    r"|cuda_reorder_|reorder[HI]mma",
    "padding": r"AddPadding|(Slice|Remove)(CKernel|Padding)|cudnn.*[pP]adding",
    "im2col": r"im2col\dd_kernel",
    "transform": r"generateWinogradTiles|winograd(Forward|Wgrad)(Data|Filter|Delta|Output)"
    r"|fft\dd_(r2c|c2r)|flip_filter|DSE::(regular|vector)_fft",
    "set-up": r"scalePackedTensor|setTensor\dd|init_device_workspace|scaleTensor|scaleFilterNd",
    "reduction": r"reduce_wgrad_nchw_helper|split_k_kernel|segment_k_reduction",
}
_HELPER_PATTERNS = {role: re.compile(pattern) for role, pattern in _HELPERS.items()}

# Every xmma kernel of an engine ends like this, after the part that tells it from the others.
_ENGINE_SUFFIX = re.compile(r"(_execute)?_kernel__\dx_cudnn$")
_ANONYMOUS = re.compile(r"\(anonymous namespace\)::|<unnamed>::|_GLOBAL__N_\w*::")
_TEMPLATE_RETURN_TYPE = re.compile(r"^(typename )?[\w:]*enable_if\w*<.*?>(::type)? (?=[A-Za-z_(])")
# Where one template serves every operator, an argument says what the kernel does.
_GENERIC = re.compile(r"^(Kernel\d?|kernel|device_kernel|\w*elementwise_kernel\w*|reduce_kernel)$")
_TELLING = re.compile(
    r"\b(?!BinaryFunctor|[AB]UnaryFunctor|gpu_|launch_(?:legacy|vectorized|unrolled))"
    r"(cutlass_\d\w+|cutlass_[st]\w+|\w*Functor\w*|\w+_functor|\w+Ops|launch_\w+|\w+_kernel\w*)"
)


def demangle(name: str) -> str:
    """Returns the C++ spelling of a mangled name, and any other name as it is."""
    if not name.startswith("_Z") or not name.isascii() or len(name) > _LONGEST_SYMBOL:
        return name
    demangler = _demangler()
    return (demangler and demangler(name)) or _qualified_name(name) or name


@functools.lru_cache(maxsize=4096)
def shorten(name: str) -> str:
    """Returns a name without its return type, namespaces, template arguments and parameters."""
    full = _ANONYMOUS.sub("", _signature(name))
    if full.startswith(("Memcpy ", "Memset ")):  # PyTorch adds the kinds of memory
        return full.partition(" (")[0]
    bracket = re.search(r"(?<=\w)[<(]", full)
    if bracket is None and "::" not in full:
        return full
    head = full[: bracket.start()] if bracket else full
    *namespaces, short = head.split()[-1].split("::")
    if _GENERIC.match(short) and (telling := _TELLING.search(full, len(head))):
        generic = "elementwise" if "elementwise" in short else short
        return f"{generic}<{telling[1]}>"
    return f"{namespaces[-1]}::kernel" if short == "kernel" and namespaces else short or full


@functools.lru_cache(maxsize=4096)
def helper_role(name: str) -> str | None:
    """Returns what one of cuDNN's helper kernels is for, such as `offsets`, or else None."""
    head = re.split(r"(?<=\w)[<(]", _signature(name), maxsplit=1)[0][:500]
    return next((role for role, found in _HELPER_PATTERNS.items() if found.search(head)), None)


def kernel_label(name: str, width: int | None = None) -> str:
    """Returns a kernel's short name, cut to any given width, and marked if it is a helper."""
    role = helper_role(name)
    short = shorten(name) if width is None else _ENGINE_SUFFIX.sub("", shorten(name))
    return elide(short, width) + (f" [helper: {role}]" if role else "")


def _signature(name: str) -> str:
    """Demangles a name, and drops a return type that is a template and would pass for the name."""
    return _TEMPLATE_RETURN_TYPE.sub("", demangle(name))


@functools.cache
def _demangler() -> Callable[[str], str | None] | None:
    """Returns the C++ runtime's demangler, or None where there is no runtime."""
    for runtime in _RUNTIMES:
        try:
            library = ctypes.CDLL(runtime)
            function, free = library["__cxa_demangle"], ctypes.CDLL(None).free
        except (OSError, AttributeError):
            continue
        function.argtypes = [ctypes.c_char_p, *[ctypes.c_void_p] * 3]
        function.restype = ctypes.c_void_p
        free.argtypes = [ctypes.c_void_p]
        return functools.partial(_call_demangler, function, free)
    return None


def _call_demangler(
    function: Callable[..., int | None], free: Callable[[int], object], name: str
) -> str | None:
    address = function(name.encode(), None, None, None)
    if not address:
        return None
    try:
        return ctypes.string_at(address).decode(errors="replace")
    finally:
        free(address)


def _qualified_name(symbol: str) -> str:
    """Reads the leading names of a symbol that the runtime refuses, as it does long ones."""
    parts = []
    rest = re.sub(r"^_ZL?N?", "", symbol)
    while length := re.match(r"\d{1,4}", rest):
        end = length.end() + int(length[0])
        parts.append(rest[length.end() : end])
        rest = rest[end:] if symbol.startswith("_ZN") else ""
    return "::".join(parts)
