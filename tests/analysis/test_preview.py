"""How a preview judges rankings, with made-up ones."""

from dataclasses import replace

import pytest

from bench.analysis.preview import Concern, Flag, LayerEdit, judge
from bench.model.axes import Layout
from bench.model.case import WorkspaceRule
from bench.model.operation import Direction
from bench.model.precision import PRESETS
from bench.model.ranking import Ranking
from tests.views.previews import (
    ALSO_FAST,
    DIRECT,
    FALLBACK,
    FAST,
    HUNGRY,
    PLAIN,
    RETUNED,
    UNCHECKED,
    cases_of,
    layer,
    pick,
    upgrade,
)


@pytest.mark.parametrize(
    ("places", "chosen", "flags", "certain"),
    [
        ((FAST, UNCHECKED), FAST, [], True),
        ((UNCHECKED, FAST), FAST, [], False),
        ((HUNGRY, FAST), FAST, ["over_limit"], True),
        ((HUNGRY, UNCHECKED, FAST), FAST, ["over_limit"], False),
        ((PLAIN, HUNGRY), PLAIN, ["no_tensor_cores"], True),
        ((DIRECT,), DIRECT, ["generic_direct", "no_tensor_cores"], True),
        ((FALLBACK,), FALLBACK, ["fallback_only", "no_tensor_cores"], True),
        ((HUNGRY,), None, ["no_engine", "over_limit"], True),
        ((), None, ["no_engine"], True),
        ((UNCHECKED,), None, ["no_engine"], False),
    ],
)
def test_the_pick_is_the_first_checked_engine_that_fits(places, chosen, flags, certain):
    found = pick(*places)
    assert (found.place, list(found.flags), found.certain) == (chosen, flags, certain)


def test_a_rule_for_the_workspace_is_no_limit_and_engine_0_is_direct_only_forward():
    assert pick(HUNGRY, case=layer(workspace=WorkspaceRule.MAX)).place == HUNGRY
    backward = pick(DIRECT, case=layer(direction=Direction.BACKWARD_DATA))
    assert Flag.GENERIC_DIRECT not in backward.flags


def test_one_ranking_that_the_log_does_not_explain_leaves_nothing_certain():
    picks = judge([layer("a"), layer("b")], lambda case: Ranking((FAST,), case.layer == "a"))
    assert [each.certain for each in picks] == [False, False]


@pytest.mark.parametrize(
    ("gets_them", "expected"),
    [
        (lambda case: case.layout is Layout.NHWC, [(LayerEdit.NHWC,)]),
        (lambda case: case.precision != PRESETS["fp32"], [(LayerEdit.TF32,), (LayerEdit.FP16,)]),
        (
            lambda case: case.geometry.input[1] == 8 and case.precision == PRESETS["fp16"],
            [(LayerEdit.FP16, LayerEdit.PADDED)],
        ),
        (lambda case: False, []),
        (lambda case: True, []),
    ],
)
def test_the_neighbours_with_the_fewest_edits_are_named(gets_them, expected):
    asked = layer(channels=3, precision=PRESETS["fp32"])
    [found] = judge([asked], lambda case: Ranking((FAST if gets_them(case) else PLAIN,)))
    assert [each.edits for each in found.neighbours] == expected


def test_changes_come_by_concern_and_then_by_arithmetic():
    found = upgrade(
        (layer("same", count=99), [FAST], [FAST, PLAIN]),
        (layer("hidden", count=90), [UNCHECKED, FAST], [UNCHECKED, PLAIN]),
        (layer("knobs", count=80), [FAST], [RETUNED]),
        (layer("light", count=2), [FAST], [ALSO_FAST]),
        (layer("heavy", count=70), [FAST], [UNCHECKED, FAST]),
        (layer("gained"), [], [PLAIN]),
        (layer("slow"), [FAST], [PLAIN]),
        (layer("lost"), [FAST], []),
    )
    assert [(each.new.case.layer, each.concern) for each in found.upgrades[0].changes] == [
        ("lost", Concern.LOST_LAST_ENGINE),
        ("slow", Concern.WORRYING),
        ("heavy", Concern.OTHER_ENGINE),
        ("light", Concern.OTHER_ENGINE),
        ("gained", Concern.OTHER_ENGINE),
        ("knobs", Concern.OTHER_KNOBS),
        ("hidden", Concern.BEHIND_A_RIVAL),
    ]
    assert "same" not in [case.layer for case in found.worth_measuring]
    assert len(found.worth_measuring) == 7


@pytest.mark.parametrize(
    ("old", "new", "lost"),
    [([FAST], [], True), ([FAST], [DIRECT], False), ([], [], False), ([FAST], [UNCHECKED], False)],
)
def test_only_a_certain_loss_of_the_last_engine_counts(old, new, lost):
    assert upgrade((layer(), old, new)).loses_an_engine is lost


def test_losing_the_only_engine_that_a_gpu_might_run_is_worrying():
    [change] = upgrade((layer(), [UNCHECKED], [])).upgrades[0].changes
    assert (change.concern, change.new_flags) == (Concern.WORRYING, (Flag.NO_ENGINE,))


def test_a_legacy_sweep_becomes_one_question_for_each_layer_and_limit():
    [case] = cases_of(
        "algorithms: all\ncache: [warm, cold]\nlayers: [{input: 1x8x8x8, filters: 8, kernel: 3}]"
    )
    assert case.id.endswith("/heuristic/ws=256MiB/api=graph")
    assert replace(case, layer="conv") == layer()
