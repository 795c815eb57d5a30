"""Every place that holds a case must agree with the table of axes."""

from dataclasses import fields

import pytest
from msgspec.structs import replace

from bench.analysis.sweep import SweepResult
from bench.config.expand import plan_from_yaml
from bench.config.rerun import case_of
from bench.errors import InputError
from bench.model.axes import SWITCHES, Setting, spell_switch
from bench.model.candidate import Candidate
from bench.model.case import Case
from bench.model.figure import Figure
from bench.model.records import new_record
from bench.model.summary import CaseRecord, Repeat, Summary
from bench.store.reader import decode_summary
from bench.store.writer import encode_summary
from bench.views.shipping.choices import LayerChoice, choices_of
from bench.views.sweep.rows import case_rows
from tests.views.summaries import record, summary

each_switch = pytest.mark.parametrize("switch", SWITCHES, ids=lambda switch: switch.name)


def cases_along(switch):
    values = ", ".join(map(spell_switch, switch.values))
    text = f"{switch.name}: [{values}]\nalgorithms: find\n"
    shape = "1x4" + "x8" * (switch.only_rank or 2)
    return plan_from_yaml(
        f"{text}layers: [{{input: {shape}, filters: 4, kernel: 3}}]", "", ""
    ).cases


@each_switch
def test_each_class_that_holds_a_setting_has_a_field_for_the_switch(switch):
    assert switch.name in {each.name for each in fields(Case)}
    assert switch.name in Setting._fields
    assert switch.name in CaseRecord.__struct_fields__
    assert switch.name in LayerChoice.__struct_fields__


@each_switch
def test_a_switch_reaches_ids_groups_reruns_and_rows(switch):
    cases = cases_along(switch)
    run = Summary(cases=[new_record(case) for case in cases])
    assert len({each.key.work for each in run.cases}) == len(switch.values)
    rows = case_rows(SweepResult(run))
    for value, case, stored, row in zip(switch.values, cases, run.cases, rows, strict=True):
        assert (f"/{switch.name}={spell_switch(value)}" in case.id) == (value is not switch.default)
        assert stored.key == case.key
        assert case_of(run, stored) == case
        assert row[switch.name] == value


def test_every_stored_figure_is_a_field_of_a_repeat():
    stored = {figure.value for figure in Figure} - {Figure.STREAM_OVER_QUEUED.value}
    assert stored <= set(Repeat.__struct_fields__)


def test_a_candidate_of_a_later_release_is_read_but_never_run_or_shipped():
    engine = Candidate("eng28; exit(1)")
    later = replace(record("GEMM", 10), algorithm=engine, resolved=None)
    run = decode_summary(encode_summary(summary(later)), "summary.json")
    assert case_rows(SweepResult(run))[0]["algorithm"] == engine
    with pytest.raises(InputError, match="is unknown here"):
        case_of(run, run.cases[0])
    with pytest.raises(InputError, match="does not say what ran"):
        choices_of(SweepResult(run))
