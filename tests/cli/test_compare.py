import json
import re
import shlex
from xml.etree import ElementTree

import pytest
from msgspec.structs import replace

from bench.errors import InputError
from bench.model.axes import cudnn_suffix
from bench.store.reader import read_summary
from tests.analysis.comparison.runs import case, on_machine, quiet_cases, save
from tests.cli.in_process import bench
from tests.views.summaries import PRECOMP, summary


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "old/summary.json", summary(case(), *quiet_cases()))
    new = on_machine(summary(case(time=120), *quiet_cases()), cudnn="9.5.0")
    save(tmp_path / "new@home.json", new)


def compare(*options):
    return bench("compare", "old", "new@home.json", *options)


def save_copies(path, **times):
    cases = [
        replace(each, id=each.id + cudnn_suffix(label), cudnn=label)
        for label, time in times.items()
        for each in [case(time=time), *quiet_cases()]
    ]
    return save(path, summary(*cases, cudnns={label: {"cudnn": label} for label in times}))


def test_json_holds_the_promised_fields():
    result = compare("--json")
    document = json.loads(result.stdout)
    first = document["cases"][0]
    assert (result.exit_code, document["passed"]) == (1, False)
    assert document["environment"] == {"cudnn": ["9.3.0", "9.5.0"]}
    assert (first["id"], first["verdict"]) == (case().id, "slower")
    assert first["why"] == "the same kernels are slower"
    assert first["interval"][0] < first["ratio"] == pytest.approx(1.2)


@pytest.mark.parametrize(
    ("options", "status"),
    [
        (["--threshold", "25%"], 0),
        (["--threshold", "conv=10", "--threshold", "25"], 1),
        (["--only", "quiet*"], 0),
        (["--fail-on", "lost,wrong"], 0),
        (["--fail-on", "none"], 0),
        (["--fail-on", "Slower"], 1),
    ],
)
def test_options_decide_the_status(options, status):
    assert compare(*options).exit_code == status


def test_the_total_follows_the_verdict_and_is_in_the_json():
    verdict, _, total, *_ = compare().stdout.splitlines()
    assert verdict == "FAIL: 1 slower"
    assert re.match(r"Total with the best algorithms: 700 µs ± 0.2% → 720 µs ± 0.2%, \+2.9%", total)
    (data,) = json.loads(compare("--json").stdout)["totals"]
    figures = [data[key] for key in ("old_ns", "new_ns", "ratio")]
    assert figures == pytest.approx([700e3, 720e3, 720 / 700])


@pytest.mark.parametrize("command", ["compare", "history"])
def test_the_page_has_the_total_too(tmp_path, command):
    bench(command, "old", "new@home.json", "--html", "page.html")
    assert "→ 720 µs ± 0.2%" in (tmp_path / "page.html").read_text()


def test_the_gate_decides_the_status_the_json_and_junit(tmp_path):
    for name, time in (("a", 300), ("b", 600)):
        save(tmp_path / name, summary(case(), case(PRECOMP, time), *quiet_cases()))
    for gate, status, tag in (("all", 1, "failure"), ("used", 0, "skipped")):
        result = bench("compare", "a", "b", "--gate", gate, "--json", "--junit", "out.xml")
        data = json.loads(result.stdout)
        first = data["cases"][0]
        assert (result.exit_code, data["passed"], data["gate"]) == (status, not status, gate)
        assert (first["verdict"], first["used"], first["fails"]) == ("slower", False, bool(status))
        assert [each.tag for each in ElementTree.parse("out.xml").findall(".//*[@message]")] == [
            tag
        ]
    shown = bench("compare", "a", "b", "--gate", "used").stdout
    assert shown.startswith("PASS: no regression found in 7 cases that you would ship")


def test_the_next_command_runs_as_pasted_and_keeps_the_options():
    shown = compare("--threshold", "5", "--gate", "used").stdout.replace("\\\n", "")
    words = shlex.split(shown.partition("One layer")[2])
    again = bench(*words[words.index("compare") :]).stdout
    assert again.startswith("FAIL: 1 slower, of 1 case that you would ship")
    assert "5% in stream" in " ".join(again.split())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_an_accepted_failure_passes_and_is_still_shown(tmp_path, encoding):
    (tmp_path / "accepted").write_text("slower block\r\ngone\r\n", encoding)
    result = compare("--accept", "accepted")
    assert result.exit_code == 0
    assert result.stdout.startswith("PASS: allowing 1 slower")
    assert "(accepted)" in result.stdout
    assert "'gone' excuses no case" in result.stdout


def test_one_call_writes_every_format(tmp_path):
    result = compare("--markdown", "out/a.md", "--junit", "out/a.xml")
    markdown = (tmp_path / "out/a.md").read_text()
    assert result.stdout.startswith("FAIL: 1 slower")
    assert markdown.startswith("# FAIL: 1 slower")
    assert case().id in markdown
    assert compare("--markdown", "-").stdout == markdown
    assert "1.20×" in ElementTree.parse(tmp_path / "out/a.xml").find(".//failure").get("message")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--threshold", "nan"], "percentage"),
        (["--threshold", "first_call=5"], "no figure"),
        (["--fail-on", "faster"], "does not know 'faster'"),
        (["--fail-on", ""], "does not know ''"),
        (["--gate", "best"], "does not know 'best'. Choose from all, used"),
        (["--only", "nothing"], "matches no case"),
        (["--accept", "absent"], "Cannot read absent"),
        (["--json", "--junit", "-"], "Only one format"),
        (["--junit", "old"], "Cannot write 'old'"),
        (["--markdown", "old/summary.json"], "not overwritten"),
    ],
)
def test_bad_options_are_explained(options, message):
    with pytest.raises(InputError, match=message):
        compare(*options)


def test_a_case_that_occurs_twice_is_refused(tmp_path):
    with pytest.raises(InputError, match="2 times"):
        bench("compare", "old", save(tmp_path / "joined.json", summary(case(), case(time=5))))


def test_a_run_of_two_cudnns_is_compared_with_itself(tmp_path):
    run = save_copies(tmp_path / "both.json", a=100, b=150)
    result = bench("compare", run)
    assert result.exit_code == 1
    assert "interleaved" in result.stdout
    backwards = bench("compare", f"{run}@b", "both.json@a")
    assert backwards.exit_code == 0
    assert "interleaved" in backwards.stdout
    later = bench("compare", "old", f"{run}@b")
    assert later.exit_code == 1
    assert "interleaved" not in later.stdout


def test_an_unclear_choice_of_cudnn_lists_the_choices(tmp_path):
    save_copies(tmp_path / "three", a=100, b=150, c=100)
    assert bench("compare", "three@c").exit_code == 0
    assert "its first is used" in bench("compare", "old", "three").output
    for argument, message in [
        ("three", "three@b or three@c"),
        ("three@d", "Choose from a, b, c"),
        ("old", "needs another run"),
        ("old@a", "leave out the @"),
    ]:
        with pytest.raises(InputError, match=message):
            bench("compare", argument)


@pytest.mark.slow
def test_slower_kernels_on_the_simulator_are_found(product):
    for name, percent in (("before", 100), ("after", 150)):
        product.out = product.folder / name
        product.sweep(scenario="gpu-bound", overrides=f"kernel_percent={percent}", repeats=2)
        # On a busy machine every repeat may be disturbed, and then no case is called slower.
        run = read_summary(product.out)
        for repeat in run.cases[0].repeats:
            repeat.disturbed = False
        save(product.out / "summary.json", run)
    outcome = product.run("compare", "before", "after/summary.json", "--json")
    (result,) = json.loads(outcome.stdout)["cases"]
    assert (outcome.status, result["verdict"]) == (1, "slower")
    assert "same_kernels" in result["causes"]
    assert result["figures"]["conv_ns"]["ratio"] == pytest.approx(1.5, abs=0.05)
