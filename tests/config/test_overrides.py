"""`--set`, and a file that `import` reads as CONFIG."""

import gzip
import json
import os
import threading

import pytest

from bench.errors import InputError
from bench.importers.load import load_plan
from tests.cli.in_process import bench
from tests.product import ROOT
from tests.shared import SHARED, needs_shared

CONFIG = """
duration: 50ms
precision: fp32
layers:
  - {name: a, input: 1x8x8x8, filters: 8, kernel: 3}
  - {name: b, input: 1x8x8x8, filters: 4, kernel: 3, layout: NHWC}
"""
SHAPES = "name,n,c,h,w,k,r,s\nfirst,1,8,8,8,8,3,3\nsecond,1,8,8,8,4,1,1\n"
MODELS = ROOT / "tests/importers/exported"
RUN = ROOT / "tests/store/formats/1"


@pytest.fixture
def config(tmp_path):
    (tmp_path / "net.yaml").write_text(CONFIG)
    return tmp_path / "net.yaml"


def plan(source, *overrides, **options):
    return load_plan(str(source), overrides=overrides, **options)


@pytest.mark.parametrize(
    ("overrides", "old", "new"),
    [
        (["repeats=2"], "duration", "repeats: 2\nduration"),
        (["Precision = fp16"], "fp32", "fp16"),
        (["precision=tf32,fp16"], "fp32", "[tf32, fp16]"),
        (["precision=[tf32, fp16]"], "fp32", "[tf32, fp16]"),
        (["precision=int8", "precision=bf16"], "fp32", "bf16"),
        (["iterations=7"], "duration: 50ms", "iterations: 7"),
        (["sequence=conv,relu"], "duration", "sequence: [conv, relu]\nduration"),
        (["env={CUDA_X: x=y}"], "duration", "env: {CUDA_X: x=y}\nduration"),
        (["name=a, b"], "duration", "name: a, b\nduration"),
    ],
)
def test_an_override_gives_the_plan_of_the_same_edit(config, overrides, old, new):
    overridden = plan(config, *overrides)
    config.write_text(CONFIG.replace(old, new))
    edited = plan(config)
    assert (overridden.cases, overridden.config) == (edited.cases, edited.config)
    assert overridden.overrides == tuple(overrides)


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ("repeats", "--set 'repeats' is not KEY=VALUE"),
        ("repeats=", "--set 'repeats=' is not KEY=VALUE"),
        ("repeat=3", "--set repeat: 'repeat' is not a key here. Did you mean repeats?"),
        ("repeats=0", "--set repeats: repeats: "),
        ("precision=fp16,fp61", "--set precision: precision: 'fp61'"),
        ("kernel=3", "--set kernel: 'kernel' is not a key here. It belongs in a layer"),
        ("workspace=[0", "--set workspace: this is not valid YAML"),
        ("timeout=1ms", "--set timeout: "),
    ],
)
def test_a_bad_override_is_blamed_on_its_flag(config, override, words):
    with pytest.raises(InputError) as raised:
        plan(config, override)
    assert str(raised.value).startswith(words)


def test_layers_that_keep_their_own_value_are_counted(config):
    assert plan(config, "repeats=2").notes == ()
    (note,) = plan(config, "layout=NCHW").notes
    assert "does not reach 1 of the config's 2 layers" in note


def test_a_run_is_repeated_with_other_sampling_or_another_axis(tmp_path):
    stored = plan(RUN).cases
    again = plan(RUN, "repeats=9").cases
    assert [(case.id, case.sampling.repeats) for case in again] == [(c.id, 9) for c in stored]

    summary = json.loads((RUN / "summary.json").read_text())
    summary["cases"] = summary["cases"][:1]
    (narrowed := tmp_path / "narrowed.json").write_text(json.dumps(summary))
    assert [case.id for case in plan(narrowed, "repeats=9").cases] == [stored[0].id]
    with pytest.raises(InputError, match="only some cases"):
        plan(narrowed, "precision=bf16")

    summary["cases"][0]["count"] = 77
    narrowed.write_text(json.dumps(summary))
    with pytest.raises(InputError, match="not those of the config"):
        plan(narrowed, "repeats=9")


@pytest.mark.parametrize(
    ("name", "data", "dimensions"),
    [
        ("net.onnx", (MODELS / "traced.onnx").read_bytes(), ()),
        (
            "net.yaml",
            (MODELS / "traced_dynamic.onnx").read_bytes(),
            ("batch=4", "height=32", "width=32"),
        ),
        ("net.csv", SHAPES.encode("utf-16"), ()),
        ("net", SHAPES.replace(",", ";").encode(), ()),
        ("net.csv.gz", gzip.compress(SHAPES.encode()), ()),
    ],
    ids=["model", "misnamed", "UTF-16", "no suffix", "packed"],
)
def test_a_file_gives_the_plan_that_importing_it_would(tmp_path, name, data, dimensions):
    (tmp_path / name).write_bytes(data)
    flags = [word for each in dimensions for word in ("--dim", each)]
    bench("import", tmp_path / name, "-o", tmp_path / "imported", *flags)
    direct = plan(tmp_path / name, "repeats=2", dimensions=dimensions)
    imported = plan(tmp_path / "imported", "repeats=2")
    assert (direct.name, direct.cases) == ("net", imported.cases)
    assert direct.notes[0].startswith(f"{name} is a")


def test_shapes_can_come_through_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=[SHAPES], daemon=True).start()
    assert {case.layer for case in plan(pipe).cases} == {"first", "second"}


def test_a_config_that_quotes_a_table_or_a_log_is_still_a_config(config):
    plain = plan(config).cases
    config.write_text(f"# n,c,h,w,k,r,s\n# I! CuDNN (v8907) function f() called:\n{CONFIG}")
    assert plan(config).cases == plain


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("net.pt", b"PK\x03\x04", "export a checkpoint to ONNX"),
        ("net.csv", b"a,b\n1,2\n", "not an ONNX model, a cuDNN API log or a CSV"),
        ("net.csv", b"n,c,h,w,k,r,s\n1,8,8,8,8,x,3\n", "net.csv:2: "),
    ],
)
def test_a_file_that_cannot_be_imported_gets_imports_advice(tmp_path, name, data, words):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=words):
        plan(tmp_path / name)


def test_dim_is_refused_where_it_would_do_nothing(config):
    with pytest.raises(InputError, match="--dim is for ONNX models"):
        plan(config, dimensions=["batch=2"])


def test_a_sweep_of_a_table_records_its_notes_and_overrides_and_can_be_repeated(product):
    (table := product.folder / "net.csv").write_text(SHAPES)
    overrides = ["algorithms=IMPLICIT_GEMM", "repeats=1", "duration=5ms", "extra_repeats=0"]
    flags = [word for each in overrides for word in ("--set", each)]
    outcome = product.run("sweep", table, "--out", product.out, "--full", *flags)
    tally = "net.csv is a CSV of shapes: imported 2 of 2 convolutions, 2 distinct."
    assert (outcome.status, outcome.summary.overrides) == (0, overrides)
    assert [len(record.repeats) for record in outcome.summary.cases] == [1, 1]
    assert (tally in outcome.stderr, tally in outcome.summary.notes) == (True, True)
    assert "--set repeats=1" in " ".join(outcome.stdout.split())
    assert plan(product.out).cases == plan(table, *overrides).cases


@needs_shared
def test_a_real_network_and_a_real_log_serve_as_configs():
    cases = plan(SHARED / "models/ultraface.onnx", "algorithms=heuristic").cases
    assert (len(cases), sum(case.count for case in cases)) == (37, 52)
    assert plan(SHARED / "cudnn-logs/8.9.7_legacy.log").cases[0].geometry.groups == 2
