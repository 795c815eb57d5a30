import pytest

from bench.config.expand import plan_from_yaml
from bench.errors import InputError
from bench.model.records import new_record
from bench.views.sweep.plan import print_plan

LAYERS = """
algorithms: GEMM
sequence: [conv]
layers:
  - {name: line, input: 1x3x20, filters: 8, kernel: 3}
  - {name: image, input: 1x4x9x9, filters: 8, kernel: 3}
"""


def cases(settings):
    return plan_from_yaml(settings + LAYERS, "net.yaml", "net").cases


def test_defaults_spelt_out_change_no_id():
    assert cases("embedding: 1xL\ncache: warm") == cases("")
    assert cases("")[0].id == "line/1x3x20/f8-k3-s1-p0-d1-g1/tf32/NCHW/conv/GEMM/ws=256MiB"


def test_only_1d_layers_have_two_embeddings():
    found = cases("embedding: [1xl, LX1]\ncache: cold")
    assert [(case.layer, case.id.partition("MiB")[2]) for case in found] == [
        ("line", "/cache=cold"),
        ("line", "/embedding=Lx1/cache=cold"),
        ("image", "/cache=cold"),
    ]


def test_int8_is_nhwc_unless_a_layout_is_given():
    assert [case.layout for case in cases("precision: [fp16, int8]")[:2]] == ["NCHW", "NHWC"]
    assert cases("precision: int8\nlayout: NCHW")[0].layout == "NCHW"


def test_the_plan_states_padding_embeddings_and_cache(capsys):
    records = map(new_record, cases("precision: int8\nembedding: [1xL, Lx1]\ncache: cold"))
    print_plan("net", list(records), 1, 1)
    text = " ".join(capsys.readouterr().out.split())
    assert text.count("padded 3 → 4") == text.count("Embedding: 1xL, Lx1.") == 1
    assert text.count("Cache: cold.") == 2


@pytest.mark.parametrize(("typed", "advice"), [("cache: colt", "cold"), ("embedding: both", "Lx1")])
def test_an_unknown_value_names_the_known_ones(typed, advice):
    with pytest.raises(InputError, match=f"net.yaml:1: .*{advice}"):
        cases(typed)
