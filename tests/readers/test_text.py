import pytest

from bench.errors import InputError
from bench.readers.detect import read_trace
from bench.trace.explain import explain_totals
from tests.trace import stories
from tests.trace.files import exec_trace_rows, gpu_trace_rows, write_csv
from tests.trace.program import explained, findings

NVPROF_TRACE = """\
the program's own output, with a comma
==77== Profiling result:
"Start","Duration","Size","Device","Stream","Name"
s,us,KB,,,
1.000001,2.500000,2.000000,"Tegra X1 (0)","7","[CUDA memcpy DtoH]"
1.000002,,,"Tegra X1 (0)",,"[Unified Memory GPU page faults]"
1.000010,4.000000,,"Tegra X1 (0)","7","add(float*, int) [218]"
"""
NVPROF_SUMMARY = """\
==77== Profiling result:
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
 GPU activities:   60.00%  3.0000ms       100  30.000us  29.000us  31.000us  add(float*, int)
                   40.00%  2.0000ms      2000  1.0000us     900ns  2.0000us  [CUDA memcpy DtoH]
      API calls:   99.00%  1.20000s       100  12.000ms  1.0000ms  20.000ms  cudaDeviceSynchronize
==77== NVTX result:
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
 GPU activities:  100.00%  3.0000ms       100  30.000us  29.000us  31.000us  add(float*, int)
"""
NVPROF_SUMMARY_CSV = """\
"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"
,%,ms,,us,us,us,
"GPU activities",60.0,3.000000,100,30.0,29.0,31.0,"add(float*, int)"
"GPU activities",40.0,2.000000,2000,1.0,0.9,2.0,"[CUDA memcpy DtoH]"
"API calls",99.0,1200.0,100,12.0,1.0,20.0,"cudaDeviceSynchronize"
"""


@pytest.fixture
def timeline():
    return stories.every_record().timeline()


def times(timeline):
    return timeline.ops.start_ns.tolist(), timeline.ops.end_ns.tolist()


def with_times(table, respell):
    header, *rows = table
    return [header, *([*map(respell, row[:2]), *row[2:]] for row in rows)]


@pytest.mark.parametrize("unit", ["ns", "us", "ms", "s"])
def test_a_gpu_trace_is_exact_in_any_unit(timeline, unit, tmp_path):
    read = read_trace(write_csv(tmp_path / "trace", gpu_trace_rows(timeline, unit)))
    assert times(read) == times(timeline)
    for column in ("kind", "direction", "pageable"):
        assert getattr(read.ops, column).tolist() == getattr(timeline.ops, column).tolist()
    assert list(explained(read).devices[0].causes) == ["unknown"]


@pytest.mark.parametrize(
    ("unit", "respell", "options"),
    [
        ("us", lambda text: text.replace(".", ","), {"delimiter": ";", "encoding": "utf-8-sig"}),
        ("ns", lambda text: f"{int(text):,}", {"lineterminator": "\r\n"}),
        (
            "ns",
            lambda text: f"{int(text):,}".replace(",", "."),
            {"delimiter": "\t", "encoding": "utf-16"},
        ),
        ("ns", lambda text: f"{int(text):,}".replace(",", "\u202f"), {"delimiter": ";"}),
        ("ns", lambda text: f"{text}.00", {}),
    ],
)
def test_a_spreadsheet_may_have_saved_it(timeline, unit, respell, options, tmp_path):
    table = with_times(gpu_trace_rows(timeline, unit), respell)
    padded = [["My trace", ""], [], *([*row, ""] for row in table), [""] * 10]
    assert times(read_trace(write_csv(tmp_path / "trace", padded, **options))) == times(timeline)


@pytest.mark.parametrize(
    ("unit", "respell", "message"),
    [
        ("ns", lambda text: f"{int(text):.2E}", "line 2: the start '1.01E\\+06' has been rounded"),
        ("us", lambda text: "1,234", "could have a decimal mark or a thousands separator"),
        ("ns", lambda text: "soon", "line 2: the start 'soon' is not a number"),
        ("ns", lambda text: "#VALUE!", "line 2: the start '#VALUE!' is not a number"),
        ("ns", lambda text: "9" * 30, "is too large"),
    ],
)
def test_times_that_cannot_be_trusted_are_refused(timeline, unit, respell, message, tmp_path):
    with pytest.raises(InputError, match=message):
        read_trace(
            write_csv(tmp_path / "trace", with_times(gpu_trace_rows(timeline, unit), respell))
        )


def test_an_exec_trace_warns_that_copies_look_idle(timeline, tmp_path):
    explanation = explained(read_trace(write_csv(tmp_path / "trace", exec_trace_rows(timeline))))
    (device,) = explanation.devices
    assert (device.kernels, device.memcpys) == (4, 0)
    assert set(device.causes) == {"unknown", "launch", "turnaround"}
    assert "look like idle time" in explanation.cautions[0]


def test_an_nvprof_trace_takes_its_units_from_their_row(tmp_path):
    (tmp_path / "trace").write_text(NVPROF_TRACE)
    read = read_trace(tmp_path / "trace")
    assert times(read) == ([1_000_001_000, 1_000_010_000], [1_000_003_500, 1_000_014_000])
    assert (read.names, read.ops.size_bytes[0]) == (["memcpy DtoH", "add(float*, int)"], 2048)
    assert "-u ns" in read.source.cautions[0]


@pytest.mark.parametrize("text", [NVPROF_SUMMARY, NVPROF_SUMMARY_CSV])
def test_a_summary_says_what_it_shows_and_what_to_record(text, tmp_path):
    (tmp_path / "trace").write_text(text)
    explanation = explain_totals(read_trace(tmp_path / "trace"))
    (device,) = explanation.devices
    assert (device.kernels, device.memcpys, device.idle_ns) == (100, 2000, None)
    found = findings(explanation)
    assert list(found) == ["no_timestamps", "frequent_small_copies", "sync_per_launch"]
    assert "nvprof -o" in found["no_timestamps"].remedy
    assert "2,000 times, for 1 µs" in found["frequent_small_copies"].message


@pytest.mark.parametrize(
    "damage",
    [lambda row: row.replace(",", "\t"), lambda row: '"' + row.replace('"', '""') + '"'],
    ids=["tabs", "wholly quoted"],
)
def test_a_row_in_one_cell_is_an_error_and_does_not_vanish(timeline, damage, tmp_path):
    path = write_csv(tmp_path / "trace", gpu_trace_rows(timeline))
    lines = path.read_text().splitlines()
    lines[2] = damage(lines[2])
    path.write_text("\n".join(lines))
    with pytest.raises(InputError, match="line 3 "):
        read_trace(path)


def test_an_open_quote_does_not_swallow_the_rows_after_it(tmp_path):
    rows = ["Start (ns),Duration (ns),Device,Name", '1,1,0,"a', "5,1,0,b", '9,1,0,c"', "13,1,0,d"]
    (tmp_path / "trace").write_text("\n".join(rows))
    with pytest.raises(InputError, match="line 2 has a quote that is not closed"):
        read_trace(tmp_path / "trace")


def test_microseconds_in_the_windows_code_page_are_a_trace(timeline, tmp_path):
    path = write_csv(tmp_path / "trace", gpu_trace_rows(timeline, "us"))
    path.write_bytes(path.read_text().replace("(us)", "(µs)").encode("cp1252"))
    assert times(read_trace(path)) == times(timeline)
