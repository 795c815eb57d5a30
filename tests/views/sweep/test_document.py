import re
import subprocess
import sys

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.analysis.sweep import SweepResult
from bench.model.summary import Pass, PassRecord, Repeat, Status
from bench.render.document import Table
from bench.render.terminal import print_document
from bench.views.sweep.document import render_files, sweep_document
from tests.views.summaries import (
    GEMM,
    PRECOMP,
    US,
    full_group,
    ladder,
    prose,
    record,
    refused,
    repeat,
    summary,
    tables,
)


def tables_of(*cases, **fields):
    return [
        block
        for block in sweep_document(SweepResult(summary(*cases, **fields)))
        if type(block) is Table
    ]


def rows(text, start):
    """The cells of each printed row that begins so."""
    return [re.split(r"\s{2,}", line) for line in text.splitlines() if line.startswith(start)]


def test_a_pipe_gets_whole_tables_in_a_hundred_columns(capsys):
    cases = *full_group(), *full_group(40, limits=(1 << 30,), size=224), *ladder()
    print_document(sweep_document(SweepResult(summary(*cases))))
    text = capsys.readouterr().out
    assert max(map(len, text.splitlines())) <= 100
    assert all("error" in line for line in text.splitlines() if "TFLOP/s" in line)


def test_the_matrix_marks_the_best_its_ties_and_what_did_not_fit():
    text = tables(*full_group())
    assert rows(text, "WINOGRAD ")[0] == ["WINOGRAD", "over limit", "188*", "188="]
    assert rows(text, f"heuristic → {PRECOMP}")[0][1:] == ["236", "236"]


def test_one_limit_needs_no_matrix_and_still_shows_each_pick():
    text = tables(record(GEMM, 100), record("find", 120, picks=GEMM))
    assert "by workspace limit" not in text
    assert rows(text, f"find → {GEMM}")[0][5] == "120.0"


def test_each_figure_is_in_its_own_column():
    one = repeat(200, 100, device_gap_ns=13 * US, cold_ns=9000 * US)
    time, idle = tables_of(record(PRECOMP, repeats=[one, one], need=2048, flops=160_000_000))

    def by_title(table):
        pairs = zip(table.columns, table.rows[0], strict=True)
        return {column.title.strip(): cell.text.strip() for column, cell in pairs}

    assert by_title(time) == {
        "algorithm": PRECOMP,
        "needs": "2 KiB",
        "conv": "80.0",
        "TFLOP/s": "2.00",
        "host": "44.0",
        "stream": "200.0*",
        "±": "0.0%",
        "queued": "100.0",
        "graph": "95.0",
        "error": "2.9e-04",
        "cold start": "9000.0",
    }
    assert by_title(idle) == {
        "algorithm": PRECOMP,
        "lost": "100.0",
        "verdict": "50% idle, host-bound",
        "device gaps": "13.0",
        "gap p50": "2.5",
        "gap p99": "14.0",
        "gap max": "120.0",
        "kernels": "2",
    }
    assert "add 12.0 µs to an iteration. An empty pair reads 2.0 µs." in idle.caption


def test_nothing_lost_and_gaps_that_events_explain_are_none_seen():
    assert rows(tables(record(GEMM, 100)), GEMM)[1][2:4] == ["no idle time", "none"]
    assert "Loops with no idle time were watched for 400 ms." in prose(record(GEMM, 100))


def test_a_noisy_figure_is_marked_and_does_not_tie_with_everything():
    text = tables(record(GEMM, [50, 100, 150]), record(PRECOMP, 120))
    assert (rows(text, GEMM)[0][5], rows(text, PRECOMP)[0][5]) == ("100.0*?", "120.0")


def test_a_wrong_case_shows_its_time_error_and_reason_but_no_mark():
    wrong = record("WINOGRAD", 10, status=Status.WRONG, reason="the border differs")
    text = tables(record(GEMM, 100), wrong)
    assert rows(text, "WINOGRAD (wrong)")[0][5] == "10.0"
    assert "WINOGRAD: wrong (error 2.9e-04): the border differs" in text


def test_only_an_algorithm_that_never_fit_is_listed_as_over_the_limit():
    small = [refused(name, Status.OVER_LIMIT, limit=0, need=4096) for name in ("FFT", "WINOGRAD")]
    assert "Over the limit: FFT needs 4 KiB." in prose(*small, refused("WINOGRAD", Status.WRONG))


def test_a_ladder_folds_into_one_set_of_tables_with_its_crossover():
    titles = [table.title.split()[0] for table in tables_of(*ladder())]
    assert titles == ["Time,", "Idle", "Crossover,", "The"]
    assert rows(tables(*ladder()), PRECOMP)[-1] == [PRECOMP, "1x64x16x16", "1x64x32x32"]


def test_rungs_with_the_same_input_are_told_apart():
    text = prose(record(GEMM, 100, filters=32), record(GEMM, 200, filters=128))
    assert "1x64x56x56 f32: Use" in text
    assert "1x64x56x56 f128: Use" in text


def test_the_report_ends_with_one_line_for_each_group():
    last = tables(*full_group(), refused("DIRECT", layer="odd")).splitlines()[-2:]
    assert [" ".join(line.split()) for line in last] == [
        "block 1x64x56x56 WINOGRAD 401 KiB 188 GPU 26%",
        "odd 1x64x56x56 no recommendation",
    ]


def test_warnings_and_an_unfinished_run_come_before_any_table():
    head = prose(record(GEMM, 100), complete=False, warnings=["Hot."]).partition("algorithm")[0]
    assert "Warning: this run is unfinished" in head
    assert "Warning: Hot." in head


def test_every_table_of_a_simulated_run_says_so_and_no_other_does():
    cases = [*full_group(), *ladder()]
    assert all("SIMULATED" in table.title for table in tables_of(*cases))
    assert "simulat" not in tables(*cases, device="Some GPU").lower()


def test_caveats_and_identical_reasons_are_said_once():
    text = prose(*full_group(), *full_group(layer="other"), notes=["No CuPy."])
    once = ("hypothesis", "legacy API", "inside a cuDNN call", "NOT_SUPPORTED", "No CuPy.")
    assert [text.count(words) for words in once] == [1] * len(once)
    assert text.count("Unsupported: DIRECT [1].") == 2
    assert "[1] CUDNN_STATUS_NOT_SUPPORTED (6 cases)" in text


def test_missing_figures_blocking_calls_and_notes_are_explained():
    no_graph = repeat(100, graph_ns=None, passes={Pass.GRAPH: PassRecord(reason="capture failed")})
    odd = record("FFT", repeats=[no_graph], blocking_call="conv", notes=["It forks streams."])
    text = prose(record(GEMM, 90), odd)
    assert "FFT: graph pass incomplete: capture failed" in text
    assert "FFT: the conv call blocks the host" in text
    assert "FFT: It forks streams." in text


def test_a_note_on_every_case_is_said_once():
    cases = [record(GEMM, 90, layer=name, notes=["No gate."]) for name in "abc"]
    assert prose(*cases).count("No gate.") == 1


FIGURE = st.none() | st.sampled_from([0.0, -5.0, 1.0, 3e4, 7e9])
REPEATS = st.builds(
    Repeat,
    **{field: FIGURE for field in Repeat.__struct_fields__ if field.endswith("_ns")}
    | {"step_ns": st.just({})},
)
CASES = st.builds(
    record,
    st.sampled_from([GEMM, "heuristic"]),
    picks=st.sampled_from([GEMM, PRECOMP]),
    size=st.sampled_from([8, 16]),
    limit=st.sampled_from([0, 4096]),
    need=st.sampled_from([None, 0, 100]),
    status=st.just(Status.OK) | st.sampled_from(Status),
    repeats=st.lists(REPEATS, max_size=2),
)


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(st.lists(CASES, max_size=5))
def test_any_mix_of_statuses_and_missing_figures_is_reported(cases):
    assert not re.search(r"\b(None|nan)\b", tables(*cases))
    assert render_files(SweepResult(summary(*cases)))["summary.csv"].count(b"SIMULATED") == len(
        cases
    )


def test_reporting_loads_nothing_of_cuda():
    program = (
        "import sys; from bench.views.sweep.document import render_files;"
        "from bench.store.reader import decode_summary;"
        "from bench.analysis.sweep import SweepResult;"
        "render_files(SweepResult(decode_summary(sys.stdin.buffer.read(), 'stdin')));"
        "print(*sys.modules)"
    )
    data = msgspec.json.encode(summary(*ladder()))
    done = subprocess.run([sys.executable, "-c", program], input=data, capture_output=True)
    modules = done.stdout.decode().split()
    assert "bench.views.sweep.document" in modules
    assert not [name for name in modules if name.startswith(("cuda.", "cupy", "bench.gpu"))]
