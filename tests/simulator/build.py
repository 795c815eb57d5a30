"""Build the simulator. As a script, print the `export` lines that put a program on it."""

import fcntl
import hashlib
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).resolve().parent / "src"
PLANNER = SOURCES.with_name("real_plans.py")
FLAGS = [
    *("-std=gnu11", "-D_GNU_SOURCE", "-O2", "-ftree-vectorize", "-Wall"),
    *("-fno-strict-aliasing", "-ffp-contract=off", "-fPIC"),
]
LINK_FLAGS = ["-shared", "-Wl,-Bsymbolic-functions", "-Wl,--no-undefined"]
SUB_LIBRARIES = {8: ("ops_infer", "cnn_infer"), 9: ("graph", "ops", "cnn")}
TRAINING_SUB_LIBRARIES = {8: ("ops_train", "cnn_train"), 9: ()}
WHEEL_FOLDERS = ("cu13", "cuda_runtime", "cuda_nvcc", "cudnn", "cuda_cupti")
# Each header that is needed, and the wheel that has it.
HEADERS = {
    "cuda.h": "nvidia-cuda-runtime",
    "cuda_runtime_api.h": "nvidia-cuda-runtime",
    "crt/host_defines.h": "nvidia-cuda-nvcc (nvidia-cuda-crt for CUDA 13)",
    "cudnn.h": "nvidia-cudnn",
    "cupti_activity.h": "nvidia-cuda-cupti",
}


class BuildError(RuntimeError):
    """This machine cannot build the simulator; the message says what to do."""


def include_dirs() -> list[Path]:
    """Return the folders with cuda.h, cudnn.h and what they include: wheels first, then system."""
    candidates = [
        Path(entry).absolute() / "nvidia" / wheel / "include"
        for entry in sys.path
        for wheel in WHEEL_FOLDERS
    ]
    candidates += _system_include_dirs()
    found = []
    for header, wheel in HEADERS.items():
        folder = next((c for c in candidates if (c / header).is_file()), None)
        if folder is None:
            raise BuildError(
                f"{header} was not found. Install the {wheel} wheel for your CUDA version, "
                "or on a Jetson run: sudo apt install nvidia-jetpack"
            )
        found.append(folder)
    return list(dict.fromkeys(found))


def build() -> Path:
    """Return the folder with the stand-in libraries, compiling them unless they are cached."""
    compiler = _compiler()
    includes = include_dirs()
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    folder = cache / "bench" / "simulator" / _fingerprint(compiler, includes)
    if folder.is_dir():
        return folder
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with (folder.parent / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.is_dir():
                with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
                    staged = Path(scratch) / "lib"
                    staged.mkdir()
                    _compile(compiler, includes, staged)
                    staged.rename(folder)
    except OSError as error:
        raise BuildError(f"{error}. Set XDG_CACHE_HOME to a folder you can write to.") from error
    return folder


def environment() -> dict[str, str]:
    """Return the variables to add to a process's environment to put it on the simulator."""
    folder = str(build())
    others = os.environ.get("LD_LIBRARY_PATH", "").split(":")
    # The real cuDNN, which plans for the graph API, must not find a simulated driver.
    driverless = [each for each in others if each and not Path(each, "libcuda.so.1").exists()]
    planner = ["env", f"LD_LIBRARY_PATH={':'.join(driverless)}", sys.executable, str(PLANNER)]
    return {
        "LD_LIBRARY_PATH": ":".join(dict.fromkeys([folder, *filter(None, others)])),
        "SIM_PLANNER": f"exec {shlex.join(planner)}",
    }


def _system_include_dirs() -> list[Path]:
    toolkits = [os.environ.get("CUDA_HOME"), os.environ.get("CUDA_PATH"), "/usr/local/cuda"]
    multiarch = sysconfig.get_config_var("MULTIARCH") or f"{platform.machine()}-linux-gnu"
    return [
        *(Path(toolkit) / "include" for toolkit in toolkits if toolkit),
        *(Path(toolkit) / "extras/CUPTI/include" for toolkit in toolkits if toolkit),
        Path("/usr/include"),
        Path("/usr/include") / multiarch,
    ]


def _compiler() -> list[str]:
    command = shlex.split(os.environ.get("CC", "")) or ["cc"]
    if shutil.which(command[0]) is None:
        raise BuildError(
            f"the C compiler {command[0]!r} was not found. "
            "Install one (sudo apt install build-essential) or name it in CC."
        )
    return command


def _fingerprint(compiler: list[str], includes: list[Path]) -> str:
    digest = hashlib.sha256(repr((compiler, platform.machine())).encode())
    files = [Path(__file__), *sorted(SOURCES.rglob("*.[ch]"))]
    for folder in includes:
        for pattern in (*HEADERS, "cudnn_*.h", "driver_types.h", "library_types.h"):
            files += sorted(folder.glob(pattern))
    for path in files:
        digest.update(path.name.encode() + path.read_bytes())
    return digest.hexdigest()[:20]


def _run(command: list[str], source: str = "") -> str:
    result = subprocess.run(command, input=source, capture_output=True, text=True, check=False)
    if result.returncode:
        raise BuildError(f"{command[0]} could not compile it:\n{result.stderr.strip()[-2000:]}")
    return result.stdout


def _cudnn_major(compiler: list[str]) -> int:
    expanded = _run([*compiler, "-E", "-dM", "-x", "c", "-"], "#include <cudnn.h>\n")
    match = re.search(r"^#define CUDNN_MAJOR (\d+)", expanded, re.MULTILINE)
    if match is None or int(match[1]) not in SUB_LIBRARIES:
        raise BuildError("cudnn.h is not that of cuDNN 8 or 9. Install one of those.")
    return int(match[1])


def _cupti_soname(compiler: list[str]) -> str:
    """Only CUDA 11 has its minor version in the name."""
    expanded = _run([*compiler, "-E", "-P", "-x", "c", "-"], "#include <cuda.h>\nCUDA_VERSION\n")
    major, rest = divmod(int(expanded.split()[-1]), 1000)
    return f"libcupti.so.11.{rest // 10}" if major == 11 else f"libcupti.so.{major}"


def _compile(compiler: list[str], includes: list[Path], out: Path) -> None:
    base = [*compiler, f"-I{SOURCES}"]
    for folder in includes:
        # The host's C library headers must not come before a cross compiler's own.
        base += ["-idirafter" if folder.is_relative_to("/usr/include") else "-isystem", str(folder)]
    major = _cudnn_major(base)
    cudnn = f"libcudnn.so.{major}"
    subs = [f"libcudnn_{name}.so.{major}" for name in SUB_LIBRARIES[major]]
    names = "-DSUB_LIBRARIES=" + ",".join(f'"{name}"' for name in subs)
    subs += [f"libcudnn_{name}.so.{major}" for name in TRAINING_SUB_LIBRARIES[major]]

    def compile_object(source: Path) -> str:
        target = out.parent / f"{source.parent.name}-{source.stem}.o"
        _run([*base, *FLAGS, names, "-c", str(source), "-o", str(target)])
        return str(target)

    def link(name: str, inputs: list[str]) -> None:
        _run([*compiler, *LINK_FLAGS, f"-Wl,-soname,{name}", "-o", str(out / name), *inputs])

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        driver, dnn, cupti, nvml, stub = (
            pool.map(compile_object, sorted(SOURCES.glob(pattern)))
            for pattern in ("driver/*.c", "cudnn/*.c", "cupti/*.c", "nvml.c", "sub_library.c")
        )
        link("libcuda.so.1", [*driver, "-lm", "-lpthread"])
        link(cudnn, [*dnn, str(out / "libcuda.so.1"), "-Wl,-rpath,$ORIGIN", "-lm", "-ldl"])
        link(_cupti_soname(base), [*cupti, str(out / "libcuda.so.1"), "-Wl,-rpath,$ORIGIN"])
        link("libnvidia-ml.so.1", list(nvml))
        stub_objects = list(stub)
    for name in subs:
        link(name, stub_objects)
    (out / "libcuda.so").symlink_to("libcuda.so.1")
    (out / "libcudnn.so").symlink_to(cudnn)


def main() -> int:
    """Print the environment as shell commands."""
    try:
        variables = environment()
    except BuildError as error:
        print(f"Cannot build the simulator: {error}", file=sys.stderr)
        return 3
    for name, value in variables.items():
        print(f"export {name}={shlex.quote(value)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
