from xml.etree import ElementTree

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.analysis.comparison.runs import compare_runs
from bench.analysis.history.boards import build_history
from bench.analysis.history.run import condense
from bench.model.precision import MathType
from bench.model.summary import Repeat, Status
from bench.render.markdown import render_markdown
from bench.views.compare.document import comparison_document, comparison_screen
from bench.views.compare.exports import comparison_data, render_junit
from bench.views.compare.reasons import advice, why
from bench.views.history.document import history_document
from bench.views.history.exports import exported_files
from tests.analysis.comparison.runs import case, compared, judged, on_machine, quiet_cases
from tests.views.summaries import GEMM, MIB, PRECOMP, record, refused, shown, summary

WINOGRAD = "WINOGRAD"
STORIES = {
    "heuristic": (
        [case("heuristic", 1100, picks=PRECOMP), case("heuristic", 2000, picks=GEMM)],
        [case(PRECOMP, 1120), case(WINOGRAD, 900, need=512 * MIB, limit=1024 * MIB)],
        f"the heuristic now picks {GEMM} instead of {PRECOMP}",
        f"pin {PRECOMP}: 1.12 ms",
    ),
    "heuristic alone": (
        [case("heuristic", 100, picks=PRECOMP), case("heuristic", 200, picks=GEMM)],
        [],
        "the heuristic now picks",
        f"pin {PRECOMP}, which took 100 µs before",
    ),
    "math": (
        [case(picked_math=MathType.TENSOR_OP), case(time=200)],
        [],
        "DEFAULT math, not TENSOR_OP",
        "algorithms: all",
    ),
    "kernels": (
        [case(), case(time=200, kernels=["transpose", "convolve"])],
        [case(WINOGRAD, 90, need=512 * MIB, limit=1024 * MIB)],
        "other kernels run (now transpose",
        "pin WINOGRAD: 90 µs, with 512 MiB of workspace",
    ),
    "same kernels": (
        [case(), case(time=200)],
        [case(PRECOMP, 300), case(WINOGRAD, 10, status=Status.WRONG)],
        "the same kernels are slower",
        "keep the old version",
    ),
    "other steps": (
        [case(time=time, figures={"conv_ns": 80e3}) for time in (100, 200)],
        [],
        "the convolution is unchanged",
        "find that step",
    ),
    "clock": (
        [case(), case(time=130, figures={"mhz": (1000, 1000)})],
        [],
        "the GPU clock fell from 1300 to 1000 MHz",
        "lock the clocks",
    ),
    "host": (
        [case(time=50, gpu=20, host=50), case(time=90, gpu=20, host=90)],
        [],
        "the GPU is unchanged and the host is slower (50 µs → 90 µs",
        "CUDA graph: 19 µs",
    ),
    "idle": (
        [case(), case(time=150, gpu=100)],
        [],
        "the free-running loop loses more time",
        "CUDA graph",
    ),
    "cold start": (
        [case(figures={"cold_ns": time}) for time in (5e6, 9e8)],
        [],
        "the cold start is slower (5 ms → 900 ms)",
        "once at start-up",
    ),
    "workspace": (
        [case(PRECOMP, need=MIB), refused(PRECOMP, Status.OVER_LIMIT, need=300 * MIB)],
        [case(PRECOMP, 110, need=300 * MIB, limit=1024 * MIB)],
        "it needs more workspace (1 MiB → 300 MiB)",
        "raise the workspace limit to 300 MiB: 110 µs",
    ),
    "support": ([case(), refused(GEMM)], [case(PRECOMP)], "support was lost", f"pin {PRECOMP}"),
    "crash": ([case(), refused(GEMM, Status.CRASHED, "SIGABRT")], [], "crashed (SIGABRT)", "all"),
    "wrong": (
        [case(), case(status=Status.WRONG)],
        [case(PRECOMP, 500)],
        "the output is now wrong",
        f"pin {PRECOMP}: 500 µs",
    ),
}


def prose(comparison):
    return " ".join(shown(comparison_document(comparison)).split())


@pytest.mark.parametrize("story", STORIES)
def test_each_regression_has_its_cause_and_remedy(story):
    pair, others, reason, action = STORIES[story]
    result = judged(*pair, *others)
    assert reason in why(result)
    assert action in advice(result)


def test_more_workspace_is_reported_without_failing():
    comparison = compared([case(need=MIB)], [case(need=8 * MIB)])
    assert comparison.passed
    assert "It needs more workspace (1 MiB → 8 MiB)" in prose(comparison)


def test_a_changed_idle_profile_is_shown_though_the_time_is_the_same():
    text = prose(compared([case()], [case(figures={"gap_p99_ns": 90e3})]))
    assert text.startswith("PASS")
    assert "14.0 → 90.0*" in text


def test_hardware_is_named_before_software_is_blamed():
    old = on_machine(summary(case(), *quiet_cases()), power_mode="MAXN")
    new = on_machine(summary(case(time=200), *quiet_cases()), power_mode="15W", cudnn="9.9.0")
    text = prose(compare_runs(old, new))
    assert text.startswith("FAIL: unlike power modes cannot be compared; 1 slower")
    other = prose(compare_runs(old, on_machine(summary(case(), *quiet_cases()), sm_count=8)))
    assert other.startswith("FAIL: the boards cannot be compared")
    assert text.index("power mode MAXN → 15W") < text.index("9.9.0") < text.index("same kernels")
    assert "legacy API alone" in text
    assert "simulated" in text


def test_differing_methods_are_said():
    comparison = compare_runs(summary(case(), method=1), summary(case(), method=2))
    assert "different methods (1 and 2)" in prose(comparison)
    assert comparison_data(comparison)["environment"] == {"method": (1, 2)}


def test_too_few_repeats_say_how_many_would_do():
    assert "3 repeats in the new run would settle it" in why(judged(case(), case(jitter=[1])))


def test_repeats_that_a_busy_cpu_spoilt_are_not_blamed_on_the_config():
    spoilt = summary(*quiet_cases())
    for each in spoilt.cases:
        for repeat in each.repeats[1:]:
            repeat.disturbed = True
    text = prose(compare_runs(summary(*quiet_cases()), spoilt))
    assert "inconclusive. Other programs took the CPU, so measure again on a quiet machine." in text
    assert "would settle" not in text


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        (case(), case(time=50), "the same kernels are faster"),
        (case(kernels=None), case(time=50), "the GPU takes less time"),
        (case(time=90, gpu=20, host=90), case(time=50, gpu=20, host=50), "the host is faster (90"),
        (case(time=150, gpu=100), case(), "the free-running loop takes less time"),
        (case(), case(figures={"graph_ns": 50e3}), "replaying it as a graph is faster"),
        (*(case(figures={"cold_ns": time}) for time in (9e8, 5e6)), "the cold start is faster"),
        (case(), case(time=50, kernels=["new"]), "other kernels run"),
    ],
)
def test_a_faster_case_says_what_became_faster(old, new, reason):
    result = judged(old, new)
    assert result.verdict == "faster"
    assert why(result).startswith(reason)


def test_cases_that_worked_in_neither_run_are_counted_apart():
    comparison = compared([case(), refused(PRECOMP)], [case(), refused(PRECOMP)])
    text, data = prose(comparison), comparison_data(comparison)
    assert text.startswith("PASS: no regression found in 7 cases")
    assert "8 cases: 7 unchanged; 1 worked in neither run." in text
    assert data["counts"] == {"unchanged": 7, "never_worked": 1}
    assert [each["verdict"] for each in data["cases"] if each["never_worked"]] == ["unchanged"]


def test_a_quick_run_is_called_a_poor_baseline():
    quick, plain = summary(case(), quick=True), summary(case())
    assert "poor baseline. Its clear losers have one repeat" in prose(compare_runs(quick, plain))
    assert "The new run was made with --quick" in prose(compare_runs(plain, quick))
    assert "--quick" not in prose(compare_runs(plain, plain))


def test_a_long_list_is_cut_and_fits_the_page():
    old, new = (
        [case(PRECOMP, time, layer=f"encoder.stage{n}.block.convolution") for n in range(50)]
        for time in (100, 200)
    )
    text = shown(comparison_screen(compared(old, new)))
    assert "first 12 of 50" in text
    assert "50. encoder.stage" in shown(comparison_document(compared(old, new)))
    assert max(map(len, text.splitlines())) <= 100


def test_names_stay_text_in_every_format():
    layer = "<b>|\x1b[31m\x00]]>&"
    comparison = compared([case(layer=layer)], [case(layer=layer, time=200)])
    assert "\x1b" not in prose(comparison)
    assert "<b>|" not in render_markdown(comparison_document(comparison, full_ids=True))
    suite = ElementTree.fromstring(render_junit(comparison)).find("testsuite")
    assert (suite.get("tests"), suite.get("failures")) == ("8", "1")
    assert suite.find("testcase[failure]").get("classname").startswith("<b>|")


TIMES = st.none() | st.sampled_from([0, -5, 1, 1e5, 1.01e5, 3e5, 9e17, 1e308])
FIGURES = ("stream_ns", "queued_ns", "conv_ns", "graph_ns", "cold_ns", "host_ns")
RUNS = st.lists(
    st.builds(
        record,
        st.sampled_from([GEMM, PRECOMP]),
        layer=st.sampled_from(["a", "b"]),
        status=st.just(Status.OK) | st.sampled_from(Status),
        resolved=st.none(),
        workspace_required_bytes=st.none() | st.integers(0, 2),
        repeats=st.lists(st.builds(Repeat, **dict.fromkeys(FIGURES, TIMES)), max_size=3),
    ),
    max_size=3,
    unique_by=lambda each: each.id,
).map(lambda cases: summary(*cases))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(RUNS, RUNS)
def test_sparse_and_absurd_summaries_are_still_shown(old, new):
    comparison = compare_runs(old, new)
    assert prose(comparison).startswith("PASS" if comparison.passed else "FAIL")
    assert (b"<failure" in render_junit(comparison)) != comparison.passed
    assert msgspec.json.encode(comparison_data(comparison))
    history = build_history([condense("run", run) for run in (old, new, old)])
    assert "3 runs" in shown(history_document(history))
    assert len(list(exported_files(history))) == 3
