"""Turns a run's summary into the plan that repeats it, and a plan into such a summary.

People edit these files, so nothing in them is trusted.
"""

import json
import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, TypeVar

import msgspec

from bench.config import sampling
from bench.config.axes import Steps, checked_precision, checked_steps, step, workspace
from bench.config.candidates import engine_count
from bench.config.environment import MAX_VARIABLES, variable_name, variable_value
from bench.config.expand import plan_from_yaml, sweep_name
from bench.config.faults import Faults, Invalid
from bench.config.nodes import Scalar
from bench.config.plan import MAX_CASES, Plan
from bench.config.scalars import free_name, whole
from bench.config.shapes import ShapeFaults, TypedShape, build_geometry, input_sizes, sizes
from bench.errors import InputError
from bench.files.decoding import decode
from bench.files.limits import RUN_FILE
from bench.files.opening import OpenFile
from bench.model.axes import SWITCHES, Environment, cudnn_suffix, switches_of
from bench.model.candidate import CHOOSERS, DEFAULT_ENGINES, Api, is_candidate, listed_candidates
from bench.model.case import Case, Sampling
from bench.model.geometry import Geometry
from bench.model.precision import Precision
from bench.model.records import new_record
from bench.model.summary import CaseRecord, Summary
from bench.store.reader import decode_summary
from bench.text import printable, quote, suggest
from bench.units import format_shape

T = TypeVar("T")

_SHAPE_FIELDS = attrgetter("input", "filters", "kernel", "stride", "pad", "dilation", "groups")
_ID = re.compile(r'"id"\s*:\s*("[^"\\]*(?:\\.[^"\\]*)*")')


def plan_from_summary(summary: Summary, text: str, source: str) -> Plan:
    """Returns the plan of a summary's cases. `text` is its JSON, which gives faults a line."""
    faults = Faults(source)
    if not summary.cases:
        raise faults.fatal(1, "the summary has no cases. Give one that has, or a YAML config.")
    if len(summary.cases) > MAX_CASES:
        raise faults.fatal(1, f"the summary passes the limit of {MAX_CASES:,} cases. Split it.")
    typed_name = str(summary.config.get("name") or "rerun")
    name_line = text.count("\n", 0, max(text.find('"name"'), 0)) + 1
    name = faults.attempt(name_line, "config.name", sweep_name, typed_name)
    lines = dict(_id_lines(text))
    cases: dict[str, Case] = {}
    known: dict[Hashable, Any] = {}
    for index, record in enumerate(summary.cases):
        row = _Row(record, lines.get(record.id, 1), f"cases[{index}]", faults, known)
        case = row.case()
        if case and cases.setdefault(case.id, case) != case:
            row.blame("id", "an earlier case has it, with another count or sampling. Remove one.")
    faults.raise_any()
    labels = {record.cudnn for record in summary.cases}
    copies = (copy for label, copy in summary.cudnns.items() if label in labels)
    cudnns = tuple(str(copy.get("cudnn_path")) for copy in copies)
    plan = Plan(typed_name, summary.config | {"name": name}, tuple(cases.values()), cudnns)
    if not summary.is_plan:
        return plan
    return replace(plan, overrides=tuple(summary.overrides), notes=tuple(summary.notes))


def summary_of_plan(plan: Plan) -> Summary:
    """Returns a plan as a run that has not started, from which any bench makes the same plan."""
    paths = {str(number): path for number, path in enumerate(plan.cudnns, 1)}
    cases = [replace(case, cudnn=label) for label in paths for case in plan.cases] or plan.cases
    return Summary(
        config=plan.config,
        overrides=list(plan.overrides),
        notes=list(plan.notes),
        cudnns={label: {"cudnn_path": path} for label, path in paths.items()},
        cases=[new_record(case) for case in cases],
    )


def case_of(summary: Summary, record: CaseRecord) -> Case:
    """Returns the case that one row of a summary stands for, after the usual checks."""
    alone = msgspec.structs.replace(summary, cases=[record], config={})
    return plan_from_summary(alone, "", "summary").cases[0]


def with_overrides(plan: Plan, overrides: Sequence[str], source: str) -> Plan:
    """Applies `--set` to a run's plan, by way of the config that the run has stored."""
    if not overrides:
        return plan
    stored = {key: value for key, value in plan.config.items() if key != "cudnn"}
    text = json.dumps(stored, ensure_ascii=False)
    try:
        whole_config = set(plan_from_yaml(text, source, plan.name).cases)
    except InputError:
        whole_config = set()
    if not whole_config.issuperset(plan.cases):
        raise InputError(
            f"--set cannot be applied to {printable(source)}, whose cases are not those of the "
            "config stored in it. Give the config itself."
        )
    changed = plan_from_yaml(text, source, plan.name, overrides, numbered=False)
    cases = changed.cases
    if len(plan.cases) < len(whole_config):
        ids = {case.id for case in plan.cases}
        cases = tuple(case for case in cases if case.id in ids)
        if len(cases) < len(ids):
            raise InputError(
                f"{printable(source)} holds only some cases of its config, so --set can change "
                "only how they are sampled. Give the config itself, with --only."
            )
    return replace(changed, cases=cases, cudnns=changed.cudnns or plan.cudnns)


def _id_lines(text: str) -> Iterator[tuple[str, int]]:
    line, position = 1, 0
    for match in _ID.finditer(text):
        line += text.count("\n", position, match.start())
        position = match.start()
        try:
            yield json.loads(match[1]), line
        except ValueError:
            continue  # not an id, but text that looks like one


class _Row:
    """Puts one case of a summary through the checks that YAML gets."""

    def __init__(
        self, record: CaseRecord, line: int, where: str, faults: Faults, known: dict[Hashable, Any]
    ) -> None:
        """Takes one row.

        The rows share `known`, since most repeat parts that have been found sound already.
        """
        self._known = known
        self._record = record
        self._line = line
        self._where = where
        self._faults = faults
        self._sound = True

    def blame(self, field: str, message: str) -> None:
        self._sound = False
        self._faults.add(self._line, f"{self._where}.{field}: {message}")

    def case(self) -> Case | None:
        record = self._record
        engines = self._engines()
        self._check_candidate(engines)
        self._read("layer", free_name, record.layer)
        self._read("count", whole, str(record.count))
        self._once(record.sampling, partial(self._check_sampling, record.sampling))
        geometry = self._once(_SHAPE_FIELDS(record), self._geometry)
        precision = Precision(record.storage, record.accumulation, record.math)
        self._read("accumulation", checked_precision, precision)
        if record.api is Api.GRAPH and not precision.is_preset:
            self.blame("math", "the graph API has no math types. Undo the edit.")
        steps = self._once(
            record.sequence, partial(self._read, "sequence", _steps, record.sequence)
        )
        limit = self._read("workspace", workspace, record.workspace)
        env = self._read("env", _environment, record.env)
        switches = switches_of(record)
        for switch in SWITCHES:
            if switches[switch.name] is not switch.default and not switch.applies(
                len(record.kernel)
            ):
                self.blame(
                    switch.name, f"only a {switch.only_rank}-D layer has one. Set it to null."
                )
        if not self._sound or geometry is None or steps is None or limit is None or env is None:
            return None
        case = Case(
            layer=record.layer,
            geometry=geometry,
            precision=precision,
            layout=record.layout,
            sequence=steps,
            algorithm=record.algorithm,
            workspace=limit,
            env=env,
            count=record.count,
            observed_ns=record.observed_ns,
            sampling=record.sampling,
            engines=engines,
            **switches,
        )
        self._check_agreement(case)
        return case

    def _engines(self) -> int:
        record = self._record
        if record.engines is None:
            return DEFAULT_ENGINES
        if record.api is not Api.GRAPH:
            self.blame("engines", "only the graph API has engines. Set it to null.")
        return self._read("engines", engine_count, str(record.engines)) or DEFAULT_ENGINES

    def _check_candidate(self, engines: int) -> None:
        record = self._record
        if not is_candidate(record.algorithm, record.api, record.direction, engines):
            known = (*listed_candidates(record.api, record.direction, engines), *CHOOSERS)
            advice = suggest(record.algorithm, known)
            self.blame("algorithm", f"{quote(record.algorithm)} is unknown here. {advice}")

    def _once(self, key: Hashable, check: Callable[[], T]) -> T:
        found: T = self._known[key] if key in self._known else check()
        if self._sound:
            self._known[key] = found
        return found

    def _read(self, field: str, read: Callable[..., T], *values: object) -> T | None:
        try:
            return read(*values)
        except Invalid as fault:
            self.blame(field, str(fault))
            return None

    def _geometry(self) -> Geometry | None:
        record = self._record
        shape = self._read("input", input_sizes, self._typed(record.input))
        kernel = self._read("kernel", sizes, self._typed(record.kernel))
        stride = self._read("stride", sizes, self._typed(record.stride))
        pad = self._read("pad", partial(sizes, least=0), self._typed(record.pad))
        dilation = self._read("dilation", sizes, self._typed(record.dilation))
        filters = self._read("filters", whole, str(record.filters))
        groups = self._read("groups", whole, str(record.groups))
        if not (shape and kernel and stride and pad and dilation and filters and groups):
            return None
        try:
            return build_geometry(TypedShape(shape, kernel, filters, stride, pad, dilation, groups))
        except ShapeFaults as impossible:
            for field, message in impossible.faults:
                self.blame(field, message)
            return None

    def _typed(self, shape: tuple[int, ...]) -> Scalar:
        return Scalar(self._line, format_shape(shape))

    def _check_sampling(self, given: Sampling) -> None:
        self._read("sampling.repeats", sampling.repeats, str(given.repeats))
        if given.extra_repeats is not None:
            self._read("sampling.extra_repeats", sampling.extra_repeats, str(given.extra_repeats))
        checked = [
            self._read("sampling.duration_ns", sampling.checked_duration, given.duration_ns),
            self._read("sampling.warmup_ns", sampling.checked_warmup, given.warmup_ns),
            self._read("sampling.timeout_ns", sampling.checked_timeout, given.timeout_ns),
        ]
        if given.iterations is not None:
            checked.append(self._read("sampling.iterations", whole, str(given.iterations)))
        if None not in checked:
            self._read("sampling.timeout_ns", sampling.check_timeout_can_be_met, given)

    def _check_agreement(self, case: Case) -> None:
        """Refuses a row that says one thing in two ways, since such an edit is ambiguous."""
        record = self._record
        pairs: list[tuple[str, object, object]] = [
            ("id", record.id, case.id + cudnn_suffix(record.cudnn)),
            ("precision", record.precision, case.precision.name),
        ]
        if isinstance(case.workspace, int) and record.workspace_limit_bytes is not None:
            pairs.append(("workspace_limit_bytes", record.workspace_limit_bytes, case.workspace))
        for field, found, implied in pairs:
            if found != implied:
                self.blame(
                    field,
                    "it disagrees with the case's other fields. "
                    f"Undo the edit, or set it to {printable(str(implied))}",
                )


def _steps(labels: tuple[str, ...]) -> Steps:
    return checked_steps([step(label) for label in labels])


def _environment(env: dict[str, str]) -> Environment:
    if len(env) > 2 * MAX_VARIABLES:  # the top level's and a layer's
        raise Invalid(f"there are too many variables. Set at most {2 * MAX_VARIABLES}.")
    checked = {variable_name(name): variable_value(value) for name, value in env.items()}
    return tuple(sorted(checked.items()))


def read_rerun(file: OpenFile) -> Plan:
    """Returns the plan that repeats a stored run, whose summary is open."""
    data = file.whole(RUN_FILE)
    return plan_from_summary(decode_summary(data, file.name), decode(data), str(file.path))
