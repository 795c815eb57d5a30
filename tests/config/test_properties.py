import json
from pathlib import Path

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.config.expand import plan_from_yaml
from bench.config.rerun import plan_from_summary
from bench.config.scalars import size_bytes
from bench.errors import InputError
from bench.model.candidate import CHOOSERS, NAMED_ALGORITHMS
from bench.model.geometry import Geometry
from bench.model.records import new_record
from bench.model.summary import Summary
from bench.selection import select
from bench.store.reader import decode_summary
from bench.units import exact_bytes, format_shape
from tests.config.typed import cases, config, faults, plan

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=80)

SMOKE = (Path(__file__).resolve().parents[2] / "configs/smoke.yaml").read_text()
SHAPE_FORMS = (format_shape, str, lambda sizes: str(list(sizes)))


@st.composite
def geometries(draw):
    rank, groups = draw(st.integers(1, 3)), draw(st.integers(1, 4))

    def per_axis(least, most):
        return draw(st.tuples(*[st.integers(least, most)] * rank))

    shape = (draw(st.integers(1, 9)), groups * draw(st.integers(1, 9)), *per_axis(13, 99))
    spatial = (per_axis(1, 5), per_axis(1, 3), per_axis(0, 11), per_axis(1, 3))
    return Geometry(shape, groups * draw(st.integers(1, 9)), *spatial, groups)


def typed_layer(geometry, form):
    keys = ("input", "kernel", "stride", "pad", "dilation")
    shapes = {key: form(getattr(geometry, key)) for key in keys}
    return shapes | {"filters": geometry.filters, "groups": f"0{geometry.groups}"}


@seeded
@given(geometries(), st.sampled_from(SHAPE_FORMS), st.sampled_from([str.upper, str.title, str]))
def test_a_geometry_survives_any_spelling(geometry, form, letter_case):
    text = letter_case(config(**typed_layer(geometry, form)))
    assert plan(text).cases[0].geometry == geometry


@seeded
@given(st.integers(1, 40), st.integers(1, 7), st.integers(1, 4), st.integers(1, 3))
def test_same_is_the_least_padding_that_keeps_the_size(size, kernel, stride, dilation):
    reach, wanted = (kernel - 1) * dilation + 1, -(-size // stride)
    total = next(n for n in range(99) if len(range(0, size + n - reach + 1, stride)) == wanted)
    text = config(input=f"1x1x{size}", kernel=kernel, stride=stride, dilation=dilation, pad="same")
    if total % 2:
        assert "uneven" in faults(text)[0]
    else:
        assert plan(text).cases[0].geometry.pad == (total // 2,)


@seeded
@given(st.integers(0, 1023), st.integers(0, 40))
def test_a_size_in_an_id_reads_back(count, shift):
    assert size_bytes(exact_bytes(count << shift)) == count << shift


@seeded
@given(
    geometries(),
    st.text('aB /*?[]="\\é', min_size=1, max_size=8).filter(str.strip),
    st.lists(st.sampled_from((*NAMED_ALGORITHMS, *CHOOSERS)), min_size=1, max_size=4),
    st.lists(st.sampled_from(["0", "1k", "1024B", "max", "required"]), min_size=1, max_size=3),
)
def test_ids_are_unique_selectable_and_survive_a_summary(geometry, name, algorithms, limits):
    top = f"algorithms: {algorithms}\nworkspace: {limits}\nenv: {{CUDA_A: [1, ~]}}"
    found = cases(top, name=json.dumps(name), **typed_layer(geometry, format_shape))
    ids = [case.id for case in found]
    assert [select(ids, [each]) for each in ids] == [[index] for index in range(len(ids))]
    data = msgspec.json.encode(Summary(cases=[new_record(case) for case in found]))
    assert plan_from_summary(decode_summary(data, "s"), data.decode(), "s").cases == found


DAMAGE = st.sampled_from([*"[]{}(),:-&*!#'\"\n\t?x0", "<<: ", "~", "grid: ", "env: ", "²"])


@settings(seeded, max_examples=300)
@given(
    st.lists(
        st.tuples(st.integers(0, len(SMOKE)), st.integers(0, 9), DAMAGE | st.text(max_size=3)),
        min_size=1,
        max_size=3,
    )
)
def test_a_damaged_config_is_a_plan_or_faults_with_lines(edits):
    text = SMOKE
    for start, length, inserted in edits:
        text = text[:start] + inserted + text[start + length :]
    try:
        found = plan_from_yaml(text, "net.yaml", "net").cases
    except InputError as error:
        lines = str(error).split("\n")
    else:
        assert found
        assert all(min(case.geometry.output) >= 1 for case in found)
        return
    assert all(line.isprintable() and line.split(":")[1].isdigit() for line in lines)
