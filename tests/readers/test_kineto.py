import gzip
import json

import pytest

from bench.readers.detect import read_trace
from tests.readers.test_databases import essentials
from tests.trace import stories
from tests.trace.files import EPOCH_NS, kineto_text
from tests.trace.program import explained


@pytest.mark.parametrize(
    "encode",
    [
        str.encode,
        lambda text: gzip.compress(text.encode()),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
    ],
)
def test_epoch_times_with_decimals_stay_exact(encode, tmp_path):
    timeline = stories.every_record().timeline()
    (tmp_path / "trace").write_bytes(encode(kineto_text(timeline)))
    read = read_trace(tmp_path / "trace")
    assert sorted(read.ops.start_ns - EPOCH_NS) == sorted(timeline.ops.start_ns)
    assert essentials(read) == essentials(timeline)


def test_the_oldest_layout_is_read(tmp_path):
    timeline = stories.every_record().timeline()
    (tmp_path / "trace").write_text(kineto_text(timeline, old=True))
    assert essentials(read_trace(tmp_path / "trace"))[1:] == essentials(timeline)[1:]


def event(category, start_us, length_us, **args):
    return {
        "ph": "X",
        "cat": category,
        "name": "n",
        "pid": 0,
        "tid": 7,
        "ts": start_us,
        "dur": length_us,
        "args": args,
    }


def test_sync_records_and_annotations_on_gpu_rows_are_not_work(tmp_path):
    events = [
        event("cuda_driver", 0, 1, correlation=1),
        event("cuda_driver", 3, 1, correlation=5),
        event("kernel", 2, 10, correlation=1, device=0, stream=8),
        event("kernel", 112, 10, correlation=5, device=0, stream=7),
        event("gpu_user_annotation", 2, 120),
        event(
            "cuda_sync",
            2,
            100,
            correlation=3,
            stream=7,
            wait_on_stream=8,
            wait_on_cuda_event_record_corr_id=2,
        ),
    ]
    (tmp_path / "trace").write_text(json.dumps({"traceEvents": events}))
    (device,) = explained(read_trace(tmp_path / "trace")).devices
    assert device.causes == {"dependency": 98_000, "turnaround": 2000}


def test_names_with_raw_control_characters_and_bad_utf8_are_read(tmp_path):
    text = json.dumps([event("kernel", 1, 2)]).encode().replace(b'"n"', b'"a\tb\xff"')
    (tmp_path / "trace").write_bytes(text)
    assert read_trace(tmp_path / "trace").names == ["a b\N{REPLACEMENT CHARACTER}"]


def test_an_infinite_rate_does_not_spoil_the_file(tmp_path):
    text = json.dumps([event("gpu_memcpy", 1, 0, bytes=8, bandwidth=float("inf"))])
    (tmp_path / "trace").write_text(text)
    assert read_trace(tmp_path / "trace").ops.size_bytes.tolist() == [8]
