from bench.views.sweep.plan import print_plan
from tests.views.summaries import GEMM, MIB, PRECOMP, full_group, record


def plan(capsys, cases):
    print_plan("example", cases, 90e9, 300e9)
    return capsys.readouterr().out


def test_hundreds_of_cases_fit_on_one_screen(capsys):
    cases = [
        case
        for size in (14, 28, 56)
        for precision in ("tf32", "fp16")
        for case in full_group(size=size, precision=precision)
    ]
    text = plan(capsys, cases)
    assert len(text.splitlines()) < 20
    assert "Precision: tf32, fp16. Layout: NCHW. Sequence: conv+relu+memset.\n" in text
    (row,) = [line for line in text.splitlines() if "1x64x56x56" in line]
    assert row.split()[-3:] == ["1.68", "MiB", "60"]
    words = " ".join(text.split())
    assert "180 cases. The largest needs 1.68 MiB" in words
    assert "about 1.5 min" in words
    assert "5 min" in words.partition("1.5 min")[2]


def test_a_partial_selection_is_not_shown_as_a_full_product(capsys):
    cases = [
        record(algorithm, limit=limit, precision=precision, layout=layout)
        for algorithm, limit in ((GEMM, 0), (PRECOMP, 16 * MIB))
        for precision, layout in (("tf32", "NCHW"), ("fp16", "NHWC"))
    ]
    words = " ".join(plan(capsys, cases).split())
    assert "tf32, NCHW, conv+relu+memset; fp16, NHWC, conv+relu+memset" in words
    assert f"{GEMM}. Workspace: 0. Algorithms: {PRECOMP}. Workspace: 16MiB." in words


def test_a_plan_of_any_size_fits_one_screen_unless_it_is_wanted_in_full(capsys):
    cases = [record(layer=f"{'long' * 40}{n}", limit=(n % 9) * MIB) for n in range(300)]
    lines = plan(capsys, cases).splitlines()
    assert len(lines) <= 50
    assert max(map(len, lines)) <= 100
    assert lines[3].startswith("300 cases.")
    assert lines[-1].endswith("more shapes (see --full)")
    print_plan("example", cases, 90e9, 300e9, full=True)
    printed = set(capsys.readouterr().out.split())
    assert all(case.layer in printed for case in cases)
