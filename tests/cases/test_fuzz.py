"""Damages good files in seeded ways. Each must give a result or an InputError, and nothing else.

Set BENCH_FUZZ_EXAMPLES for a longer search.
"""

import json
import os
import re
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bench.errors import InputError
from bench.importers.load import load_plan
from bench.model.timeline import Timeline
from bench.readers.detect import read_trace
from bench.store.reader import read_summary
from bench.trace.analysis import analyse
from bench.trace.explain import explain
from tests.cases import CASES
from tests.importers import logs, test_darknet, test_shape_table, test_torch_trace
from tests.readers.test_text import NVPROF_SUMMARY, NVPROF_SUMMARY_CSV, NVPROF_TRACE
from tests.trace import stories
from tests.trace.files import exec_trace_rows, gpu_trace_rows, kineto_text

EXAMPLES = int(os.environ.get("BENCH_FUZZ_EXAMPLES", "25"))  # for each file
TOKEN = re.compile(r"\w+|\W")
WORDS = [
    *("", "0", "1", "2", "7", "-1", "1.5", "1e999", "9" * 19, "9" * 5000, "2147483648", "²", "٣"),
    *("nan", "null", "true", "False", "same", "depthwise", "x", "é", "\0", "\ud800", "#", "=", ":"),
    *('"', ",", ";", "\t", "\n", " ", "[", "]", "{", "}", "(", ")", "[]", "[[1]]"),
]
VALUES = [
    None,
    True,
    -1,
    0,
    1.5,
    1e308,
    2**70,
    "",
    "x",
    "NaN",
    "[0]",
    "7",
    [],
    [0],
    [[]],
    {},
    [-1] * 4,
]


def as_csv(rows):
    return "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows)


STORY = stories.every_record().timeline()
TRAINING = test_torch_trace.step(0) + test_torch_trace.forward(0) + test_torch_trace.backward(99)
TEXTS = {
    **{
        path.name: path.read_text()
        for path in sorted(CASES.iterdir())
        if path.suffix in (".csv", ".yaml", ".txt", ".log", ".cfg", ".json")
    },
    "fused.log": logs.legacy() + logs.in_plan("cudnnBackendExecute"),
    "routes.cfg": test_darknet.NET
    + test_darknet.DOWN
    + "antialiasing=1\n[upsample]\nstride=2\n[reorg]\nstride=2\n[route]\nlayers=-1,0\ngroups=2\n"
    + "[deconv]\nfilters=2\nsize=2\nstride=2\n",
    "onednn.csv": test_shape_table.ONEDNN + "2,1,8,16,20,20,10,10,3,3,2,2,0,0,1,0\n",
    "transposed.csv": "input,weight shape,stride,transposed,g,output padding,input stride,dir\n"
    "2x4x9x9,4x2x3x3,2,true,2,1,324x81x9x1,bwd\n",
    "training.json": json.dumps(TRAINING),
    "kineto.json": kineto_text(STORY),
    "gpu.csv": as_csv(gpu_trace_rows(STORY, "us")),
    "exec.csv": as_csv(exec_trace_rows(STORY)),
    "nvprof.csv": NVPROF_TRACE,
    "summary.txt": NVPROF_SUMMARY,
    "summary.csv": NVPROF_SUMMARY_CSV,
}
seeded = settings(
    max_examples=EXAMPLES, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)


def try_every_reader(folder, content):
    path = folder / "file"
    path.write_bytes(content)
    with suppress(InputError):
        load_plan(str(path))
    with suppress(InputError):
        read_summary(path)
    with suppress(InputError):
        trace = read_trace(path)
        if isinstance(trace, Timeline):
            explain(analyse(trace))


@pytest.mark.parametrize("name", TEXTS)
@seeded
@given(random=st.randoms(use_true_random=True))
def test_text_with_words_changed(name, tmp_path, random):
    tokens = TOKEN.findall(TEXTS[name])
    numbers = [at for at, token in enumerate(tokens) if token.isdigit()]
    for _ in range(random.randint(1, 3)):
        at = random.choice(numbers if random.random() < 0.6 else range(len(tokens)))
        tokens[at] = random.choice(WORDS if random.random() < 0.7 else tokens)
    kept = len(tokens) if random.random() < 0.9 else random.randrange(len(tokens))
    try_every_reader(tmp_path, "".join(tokens[:kept]).encode(errors="surrogatepass"))


def places(value):
    """Yields each container in some JSON with each of its keys."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@pytest.mark.parametrize("name", [name for name in TEXTS if name.endswith(".json")])
@seeded
@given(random=st.randoms(use_true_random=True))
def test_json_with_values_changed(name, tmp_path, random):
    document = json.loads(TEXTS[name])
    for container, key in random.sample(list(places(document)), random.randint(1, 2)):
        container[key] = random.choice(VALUES)
    try_every_reader(tmp_path, json.dumps(document).encode())


BINARIES = [
    *sorted(path for path in CASES.iterdir() if path.suffix in (".onnx", ".sqlite")),
    CASES.parent / "importers" / "optimised" / "channels_last.onnx",
    CASES.parent / "importers" / "exported" / "traced.onnx",
]


@pytest.mark.parametrize("path", BINARIES, ids=lambda path: path.name)
@seeded
@given(random=st.randoms(use_true_random=True))
def test_binary_files_with_bytes_changed(path, tmp_path, random):
    pytest.importorskip("onnx")
    content = bytearray(path.read_bytes())
    filled = [at for at, byte in enumerate(content) if byte]
    for at in random.sample(filled, random.randint(1, 3)):
        content[at] = random.choice([0, 1, 2, 127, 255, content[at] ^ 1])
    try_every_reader(tmp_path, content)
