"""Building the libraries, and linking a C program against them."""

import os
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from tests.simulator import build, log

PROGRAM = r"""
#include <cuda.h>
#include <cudnn.h>
#include <stdio.h>
int main(void) {
    char name[64];
    int version;
    if (cuInit(0) || cuDeviceGetName(name, sizeof name, 0) || cuDriverGetVersion(&version))
        return 1;
    puts(name);
    return version != CUDA_VERSION || cudnnGetVersion() != CUDNN_VERSION;
}
"""


def script(**variables):
    environment = {**os.environ, **variables}
    command = [sys.executable, build.__file__]
    return subprocess.run(command, env=environment, capture_output=True, text=True)


def test_a_c_program_runs_until_a_sub_library_is_missing(tmp_path):
    libraries = shutil.copytree(build.build(), tmp_path / "lib", symlinks=True)
    includes = [f"-I{folder}" for folder in build.include_dirs()]
    program = tmp_path / "program"
    command = ["cc", *includes, "-xc", "-", "-o", program, f"-L{libraries}", "-lcuda", "-lcudnn"]
    subprocess.run(command, input=PROGRAM, text=True, check=True)
    options = {"env": {"LD_LIBRARY_PATH": str(libraries)}, "cwd": tmp_path, "text": True}
    assert subprocess.check_output(program, **options).startswith("SIMULATED")
    next(libraries.glob("libcudnn_cnn*")).unlink()
    result = subprocess.run(program, capture_output=True, **options)
    assert result.returncode == -signal.SIGABRT
    assert "libcudnn_cnn" in result.stderr


def test_the_script_quotes_its_exports_and_keeps_the_library_path():
    words = shlex.split(script(LD_LIBRARY_PATH="/it's $here").stdout)
    assert words[:3] == ["export", f"LD_LIBRARY_PATH={build.build()}:/it's $here", "export"]
    assert "LD_LIBRARY_PATH=/it's $here" in shlex.split(words[3].removeprefix("SIM_PLANNER="))


def test_a_missing_compiler_is_a_short_message():
    result = script(CC="no-such-compiler")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (3, "", 1)
    assert "no-such-compiler" in result.stderr


def test_a_missing_header_names_its_wheel(monkeypatch):
    monkeypatch.setitem(build.HEADERS, "no_such_header.h", "its-wheel")
    with pytest.raises(build.BuildError, match=r"no_such_header\.h .* its-wheel"):
        build.include_dirs()


def test_a_changed_source_is_rebuilt_and_a_failed_build_leaves_nothing(tmp_path, monkeypatch):
    cached = build.build()
    shutil.copytree(cached, tmp_path / "bench" / "simulator" / cached.name)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(build, "SOURCES", shutil.copytree(build.SOURCES, tmp_path / "src"))
    folder = build.build()
    assert folder.name == cached.name
    (build.SOURCES / "settings.h").write_text("#include <changed.h>\n")
    with pytest.raises(build.BuildError, match=r"changed\.h"):
        build.build()
    assert {path.name for path in folder.parent.iterdir()} == {cached.name, "lock"}


def test_the_log_reader_skips_what_a_killed_process_left_unfinished(tmp_path):
    (tmp_path / "2.jsonl").write_text('{"n": 2}\n')
    (tmp_path / "1.jsonl").write_text('{"n": 1}\n{"n":     ')
    assert log.read(tmp_path) == [{"n": 1}, {"n": 2}]
