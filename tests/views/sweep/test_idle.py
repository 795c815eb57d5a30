from bench.analysis.sweep import SweepResult
from bench.text import encodable
from bench.views.sweep.idle import glance
from tests.views.runs import write_run
from tests.views.summaries import GEMM, PRECOMP, record, shown, summary

RUN = summary(record(GEMM, 100), record(PRECOMP, 90, queued=40))


def lines(text, title):
    return [line.split()[1] for line in text.splitlines() if line.startswith(title + " ")]


def test_the_algorithm_that_waits_is_seen_to_wait_and_a_spike_stands_out(tmp_path):
    text = shown(
        glance(SweepResult(RUN), write_run(tmp_path, RUN, spikes=[(30, 5_000_000)])), width=80
    )
    waiting, busy = lines(text, "GPU")
    assert text.index(PRECOMP) < text.index(GEMM + "\n")
    assert waiting.count("~") > 20
    assert "~" not in busy
    assert [line.count("█") for line in lines(text, "wait")[:2]] == [1, 1]
    assert "up to 5 ms" in text
    assert "event brackets" in text
    assert len(encodable(waiting, "ascii")) == len(waiting)


def test_a_run_without_its_launches_has_no_picture(tmp_path):
    assert glance(SweepResult(RUN), tmp_path) == []
