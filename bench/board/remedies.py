"""Says how to repair cuDNN, or to permit tracing, on this kind of machine."""

from bench.board.jetson import is_jetson

# cuDNN's package name differs by JetPack, and reinstalling a meta-package restores no file.
REINSTALL = (
    "On a Jetson: sudo apt install nvidia-jetpack; if it is there already, sudo apt install "
    "--reinstall the package that `dpkg -S libcudnn.so` names. "
    "On a PC, let scripts/bench install it. `bench doctor` checks the whole chain."
)


def after_crash(obituary: str) -> str:
    """Explains a crash in CUPTI. That of CUDA 13 can segfault where it lacks permission."""
    return f"CUPTI failed: {obituary.rstrip('.')}. It may lack permission. {how_to_permit()}"


def how_to_permit() -> str:
    """Says how to get permission to trace on this kind of machine."""
    if is_jetson():
        return "On a Jetson, tracing needs root: use sudo."
    return (
        "Use sudo, or put `options nvidia NVreg_RestrictProfilingToAdminUsers=0` in "
        "/etc/modprobe.d/nvidia-profiling.conf and reboot."
    )
