import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bench.config.expand import plan_from_yaml
from bench.importers.config_text import config_text
from bench.importers.inventory import Convolution, Inventory
from bench.model.geometry import Geometry

AWKWARD = ["no", "010", "null", "a: b, c}", "*x", "&x", "#", "!!python/name:os.x", 'q"\\', "名前"]
TEXT = st.text("""a1 .-#:,"'\\{}[]*&!\n\r\t\x00\x85\xa0\u2028\u202e\ufeffé😀""")


def text_for(names, file_name="net.onnx"):
    inventory = Inventory("a model")
    for filters, name in enumerate(names, start=1):
        geometry = Geometry((1, 3, 8, 8), filters, (3, 3), (1, 1), (0, 3), (1, 1))
        inventory.add(Convolution(geometry), name)
        inventory.leave_out(name, "for a reason")
    return config_text(inventory, file_name)


def layer_names(text):
    return list(dict.fromkeys(case.layer for case in plan_from_yaml(text, "", "").cases))


def test_names_stay_text_for_bench_and_for_any_yaml_reader():
    text = text_for(AWKWARD)
    layers = yaml.safe_load(text)["layers"]
    assert [layer["name"] for layer in layers] == layer_names(text) == AWKWARD
    assert layers[0]["pad"] == [0, 3]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(TEXT, min_size=1, max_size=3), TEXT)
@example(["a", "a", "a-2", "x" * 500, "x" * 501, "\nrepeats: 1\x1b\u2028\ufffd"], "..\nenv: x.csv")
def test_whatever_the_names_each_layer_gets_its_own_and_adds_no_key(names, file_name):
    text = text_for(names, file_name)
    assert len(layer_names(text)) == len(names)
    assert list(yaml.safe_load(text)) == ["name", "algorithms", "sequence", "workspace", "layers"]
