"""Builds and runs standalone.c. It needs no package."""

import json
import platform
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bench.gpu.build import cached, compiler
from bench.model.candidate import LEGACY_ALGORITHMS, Engine
from bench.model.case import Case
from bench.model.operation import Direction
from tests.gpu_check.needs import CUDNN, NVRTC
from tests.gpu_check.processes import PACKAGE, start
from tests.gpu_check.survey import find_libraries

SOURCE = PACKAGE / "standalone.c"

# Whether storage is half, and cudnnMathType_t. Not taken from bench, whose table is under test.
_PRECISIONS = {"fp32": (0, 3), "tf32": (0, 0), "fp16": (1, 1)}
_DIRECTIONS = {Direction.FORWARD: 0, Direction.BACKWARD_DATA: 1, Direction.BACKWARD_FILTER: 2}
_SUB_LIBRARIES = (
    *("ops_infer.so.8", "cnn_infer.so.8", "ops_train.so.8", "cnn_train.so.8"),
    *("graph.so.9", "ops.so.9", "cnn.so.9"),
)

Answer = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """An NCHW layer with a square filter. With no workspace given, it gets what it requires."""

    verb: str
    case: Case
    workspace_bytes: int | None = None
    iterations: int = 1
    blocks: int = 1
    engine: Engine | None = None  # It runs in place of the case's algorithm.

    def line(self) -> str:
        """As the program reads it."""
        case, shape = self.case, self.case.geometry
        engine = self.engine or Engine(-1)
        numbers = (
            *(*shape.input, shape.filters, shape.kernel[0], shape.stride[0], shape.pad[0]),
            *_PRECISIONS[case.precision.name],
            0 if self.engine else LEGACY_ALGORITHMS[case.direction].index(case.algorithm),
            -1 if self.workspace_bytes is None else self.workspace_bytes,
            *(len(case.sequence), self.iterations, self.blocks),
            *(_DIRECTIONS[case.direction], engine.number, len(engine.knobs)),
            *(number for knob in engine.knobs for number in knob),
        )
        return " ".join(map(str, (self.verb, *numbers))) + "\n"


def run_jobs(jobs: Sequence[Job]) -> Iterator[Answer]:
    """One answer for each job. A job that kills the program has `died`, and the rest go on."""
    command = [str(_program()), *map(str, _libraries())]
    left = list(jobs)
    while left:
        pipe = subprocess.PIPE
        process = start(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, errors="replace")
        output, errors = process.communicate("".join(job.line() for job in left))
        print(errors, end="", file=sys.stderr)
        lines = [line for line in output.splitlines() if line[:1] + line[-1:] == "{}"]
        yield from map(json.loads, lines)
        del left[: len(lines)]
        if left:
            del left[0]
            last_words = " ".join(errors.strip().splitlines()[-1:])
            yield {"died": f"exit status {process.returncode}: {last_words}"}


def _program() -> Path:
    def build(target: Path) -> None:
        command = [*compiler(), "-O2", "-std=gnu11", str(SOURCE), "-o", str(target), "-ldl"]
        subprocess.run(command, check=True)

    inputs = (SOURCE.read_text(), platform.machine(), *platform.libc_ver())
    return cached("standalone", inputs, build)


def _libraries() -> list[Path]:
    """With what cuDNN and NVRTC open by bare name, which fails outside the loader's path."""
    found = find_libraries()
    major = "8" if ".so.8" in found[CUDNN].name else "9"
    names = [f"libcudnn_{name}" for name in _SUB_LIBRARIES if name.endswith(major)]
    paths = [*found.values(), *map(found[CUDNN].with_name, names)]
    if NVRTC in found:
        paths += found[NVRTC].parent.glob("libnvrtc-builtins.so.*")
    return [path for path in paths if path.exists()]
