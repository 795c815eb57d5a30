"""The C compiler, with NVIDIA's headers in reach."""

import re
import subprocess

from bench.gpu.build import compiler
from tests.simulator.build import include_dirs


def cc(source, *flags):
    """Runs the compiler on C source."""
    includes = [f"-isystem{each}" for each in include_dirs() if str(each) != "/usr/include"]
    command = [*compiler(), "-std=gnu11", "-w", *includes, *flags, "-x", "c", "-"]
    return subprocess.run(command, input=source, capture_output=True, text=True)


def preprocessed(header, *flags):
    result = cc(f"#include <{header}>\n", "-E", "-P", *flags)
    assert result.returncode == 0, result.stderr
    return result.stdout


def macro(header, name):
    """The value of a macro that is a plain number."""
    return int(re.search(rf"#define {name} (\d+)", preprocessed(header, "-dM"))[1])


def untrue(claims, header):
    """Those of the constant C expressions that are false once the header is included."""
    assert claims
    lines = [f'#include "{header}"', "#include <stddef.h>"]
    lines += [f'_Static_assert({claim}, "claim_{index}_");' for index, claim in enumerate(claims)]
    result = cc("\n".join(lines), "-fsyntax-only")
    errors = [line for line in result.stderr.splitlines() if "error:" in line]
    numbers = [re.search(r"claim_(\d+)_", line) for line in errors]
    assert all(numbers), result.stderr
    assert bool(errors) == bool(result.returncode), result.stderr
    return [claims[int(number[1])] for number in numbers]


def shared_library(source, path):
    """Builds C source as a library whose soname is its file name."""
    result = cc(source, "-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-o", str(path))
    assert result.returncode == 0, result.stderr
    return path
