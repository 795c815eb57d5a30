"""Finds NVIDIA's shared libraries: the user's path, then the system, then pip wheels."""

import ctypes
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from bench.board.jetson import is_jetson


class LibraryNotFoundError(Exception):
    """No copy of a library would load. The message holds the loader's most telling complaint."""


def load(sonames: Sequence[str], toolkit_folders: Sequence[Path] = ()) -> ctypes.CDLL:
    """Loads the first copy found under any of these names.

    A copy that exists but cannot be loaded ends the search: measuring another in its place would
    pass unnoticed.
    """
    for candidate in _candidates(sonames, toolkit_folders):
        try:
            return ctypes.CDLL(candidate, mode=ctypes.RTLD_GLOBAL)
        except OSError as error:
            if not str(error).startswith(f"{candidate}: cannot open shared object file"):
                raise LibraryNotFoundError(str(error)) from None
    raise LibraryNotFoundError(f"{' or '.join(sonames)} was not found")


def path_of(library: ctypes.CDLL) -> Path:
    """Returns the file that the loader really opened."""

    class LinkMap(ctypes.Structure):
        _fields_ = (("address", ctypes.c_void_p), ("name", ctypes.c_char_p))

    request_link_map = 2
    link_map = ctypes.POINTER(LinkMap)()
    handle = ctypes.c_void_p(library._handle)
    ctypes.CDLL("libdl.so.2").dlinfo(handle, request_link_map, ctypes.byref(link_map))
    return Path(os.fsdecode(link_map.contents.name))


def load_cublas(cuda_major: int) -> list[Path]:
    """Loads those of cuBLAS's two libraries that are installed, and returns their paths.

    They work only as a pair, and cuDNN may have loaded the first already, so the second is taken
    from beside it.
    """
    loaded: list[Path] = []
    with suppress(LibraryNotFoundError):  # cuDNN and CuPy say so themselves if they need one.
        loaded.append(path_of(load([f"libcublasLt.so.{cuda_major}"])))
        beside = loaded[0].with_name(f"libcublas.so.{cuda_major}")
        loaded.append(path_of(load([str(beside) if beside.exists() else beside.name])))
    return loaded


def _candidates(sonames: Sequence[str], toolkit_folders: Sequence[Path]) -> Iterator[str]:
    # The loader searches this path too, but name by name: cuDNN 9 on the system would beat the
    # cuDNN 8 that the user put there.
    user_path = [Path(part) for part in os.environ.get("LD_LIBRARY_PATH", "").split(":") if part]
    yield from _files(user_path, sonames)
    yield from sonames
    roots = [os.environ.get(name) for name in ("CUDA_HOME", "CUDA_PATH")]
    toolkits = [Path(root, "lib64") for root in (*roots, "/usr/local/cuda") if root]
    yield from _files([*toolkits, *toolkit_folders, Path(sys.prefix, "lib")], sonames)
    if not is_jetson():
        wheels = [folder for entry in sys.path for folder in Path(entry).glob("nvidia/*/lib")]
        yield from _files(wheels, sonames)


def _files(folders: Sequence[Path], sonames: Sequence[str]) -> Iterator[str]:
    paths = (folder / soname for folder in folders for soname in sonames)
    return (str(path.absolute()) for path in paths if os.path.isfile(path))
