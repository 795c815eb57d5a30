import pytest
from msgspec.structs import replace

from bench.model.diagnosis import Diagnosis
from bench.store.writer import encode_diagnosis
from tests.analysis.diagnosis.measured import concluded, one_round, subject
from tests.browser import Tab
from tests.cli.in_process import bench
from tests.views.runs import HOSTILE, page_data, page_markup, write_run
from tests.views.summaries import GEMM, PRECOMP, record, summary

RUN = summary(record(GEMM, 100), record(PRECOMP, 150, queued=100))


def save(folder, **fields):
    cases, contrasts = concluded(subject(one_round()), subject(one_round(host=150), PRECOMP))
    facts = {"name": HOSTILE, "started": RUN.started, "environment": RUN.environment} | fields
    diagnosis = Diagnosis(complete=True, cases=cases, contrasts=contrasts, **facts)
    (folder / "diagnosis.json").write_bytes(encode_diagnosis(diagnosis))
    return folder


def test_it_shows_causes_timelines_and_each_cases_experiments(browser, tmp_path):
    bench("report", save(write_run(tmp_path, RUN)))
    with Tab(browser, tmp_path / "report.html") as tab:
        assert HOSTILE in tab.text("h1")
        causes = tab.page.locator("#causes .headline").all_text_contents()
        assert causes == ["The GPU stays busy", "A slow host"]
        assert "nsys profile" in tab.text("#causes code")
        assert "Which is faster regardless?" in tab.text("#answers")
        assert ["SIMULATED" in chart["text"] for chart in tab.charts()] == [True] * 4
        assert all(name in tab.text("#timeline .infolayer") for name in (GEMM, PRECOMP))

        assert min(tab.traces("effects")["shorter"]["x"]) == pytest.approx(-51)
        tab.page.select_option("#case", label=f"block {GEMM}")
        assert min(tab.traces("effects")["shorter"]["x"]) == pytest.approx(-1)
        assert GEMM in tab.page.inner_text("#experiments h3:visible >> nth=-1")

        tab.page.go_back()
        assert PRECOMP in tab.text("#case option:checked")
        assert min(tab.traces("effects")["shorter"]["x"]) == pytest.approx(-51)
        assert f"/{tmp_path.name}/summary.json --only" in tab.text("#causes code")
        with tab.narrow():
            assert tab.cut_off() == []


@pytest.mark.parametrize("beside", [None, replace(RUN, started="another day")])
def test_without_its_own_run_it_says_that_timelines_are_missing(tmp_path, beside):
    if beside:
        write_run(tmp_path, beside)
    bench("report", save(tmp_path) / "diagnosis.json", "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_bytes()
    assert page_data(page)["profiles"] == [None, None]
    assert "need the whole run folder" in page_markup(page)
    assert not (tmp_path / "report.html").exists()
