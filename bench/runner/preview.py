"""Directs a preview: it refuses what cuDNN would answer wrongly, and asks each cuDNN in turn."""

import platform
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from bench.analysis.preview import Pick, Preview, judge, previewed_cases
from bench.config.plan import SYSTEM_CUDNN, Plan
from bench.errors import InputError, MachineError
from bench.invocation import command
from bench.model.axes import Layout
from bench.model.candidate import HEURISTIC, Api
from bench.model.case import Case, Step, StepKind, WorkspaceRule
from bench.model.devices import (
    FIRST_WITH_DEVICE_PROFILES,
    THOR_ARCHITECTURES,
    DescribedDevice,
    advice_if_unknown,
)
from bench.model.geometry import Geometry
from bench.model.precision import PRESETS
from bench.model.ranking import Ranking
from bench.runner.cudnns import library_at, unique_label, variables_for, version_in
from bench.runner.messages import Ended, PrepareToRank, RankEngines
from bench.runner.process import START_TIMEOUT_NS, WorkerProcess
from bench.runner.progress import stage
from bench.runner.wheels import Release, cached_cudnn, spell_release
from bench.text import printable

_FIRST_FOR_CUDA_13 = (9, 12)
_MOST_CASES_IN_SILENCE = 200
_ORDINARY_CASE = Case(
    "ordinary",
    Geometry((1, 8, 16, 16), 8, kernel=(3, 3), stride=(1, 1), pad=(1, 1), dilation=(1, 1)),
    PRESETS["tf32"],
    Layout.NCHW,
    (Step(StepKind.CONV),),
    HEURISTIC,
    WorkspaceRule.MAX,
    api=Api.GRAPH,
)
_INSTALL_ONE = "To have bench install a cuDNN, give a version, such as --cudnn 9.24."


def preview_plan(plan: Plan, device: DescribedDevice, cudnns: Sequence[str]) -> Preview:
    """Previews a plan on the cuDNNs given, or else the config's, or else the installed one."""
    _refuse_thor_on_a_pc(device)
    sources = list(dict.fromkeys(cudnns or plan.cudnns or [SYSTEM_CUDNN]))
    for release in filter(None, map(version_in, sources)):  # Refuse before any download.
        _refuse_unfit(release, device)
    libraries = dict.fromkeys(map(_library, sources))
    cases = previewed_cases(plan.cases)
    picks: dict[str, tuple[Pick, ...]] = {}
    for library in libraries:
        with closing(WorkerProcess(variables_for(library))) as worker:
            release = _prepare(worker, library)
            _refuse_unfit(release, device)
            label = unique_label(spell_release(release), picks)
            _refuse_if_mute(worker, label, device)
            picks[label] = _ask(worker, label, cases, device)
    return Preview(plan.name, device, picks)


def _refuse_thor_on_a_pc(device: DescribedDevice) -> None:
    if device.sm in THOR_ARCHITECTURES and platform.machine() != "aarch64":
        raise InputError(
            f"Thor needs cuDNN's aarch64 build: the one for {platform.machine()} answers wrongly "
            "for it, without complaint. Run this on any aarch64 Linux machine; it needs no GPU."
        )


def _refuse_unfit(release: Release, device: DescribedDevice) -> None:
    version = spell_release(release)
    if release < FIRST_WITH_DEVICE_PROFILES:
        raise InputError(
            f"cuDNN {version} cannot rank engines without a GPU. That takes 9.8 or newer, which "
            "JetPack 5 and 6 do not have. Give a newer --cudnn, or measure on the board with "
            f"`{command('sweep')}` before and after, and then `{command('compare')}`."
        )
    if advice := advice_if_unknown(device.sm, release):
        raise InputError(
            f"cuDNN {version} does not know sm_{device.sm}, the architecture of "
            f"{printable(device.name)}, so its ranking would mean nothing. {advice}"
        )


def _library(source: str) -> Path | None:
    """Returns a source's library. A version means its build for CUDA 13, where it has one."""
    if release := version_in(source):
        source = str(cached_cudnn(release, 13 if release >= _FIRST_FOR_CUDA_13 else 12))
    return library_at(source)


def _prepare(worker: WorkerProcess, library: Path | None) -> Release:
    answer = worker.ask(PrepareToRank(), START_TIMEOUT_NS)
    if isinstance(answer, Ended):
        which = f"the cuDNN at {library}" if library else "the installed cuDNN"
        raise MachineError(printable(f"Cannot use {which}: {answer.reason}. {_INSTALL_ONE}"))
    return answer


def _refuse_if_mute(worker: WorkerProcess, label: str, device: DescribedDevice) -> None:
    """Refuses a cuDNN that finds nothing for an ordinary layer, since no layer is then to blame."""
    ranking = _rank(worker, label, _ORDINARY_CASE, device)
    if not any(place.checked for place in ranking.places):
        raise MachineError(
            f"cuDNN {label} finds no engine on {printable(device.name)} even for an ordinary "
            f"layer ({ranking.refusal or 'it gives no reason'}). Check the device profile, and "
            f"that this is NVIDIA's own cuDNN. {_INSTALL_ONE}"
        )


def _rank(worker: WorkerProcess, label: str, case: Case, device: DescribedDevice) -> Ranking:
    answer = worker.ask(RankEngines(case, device.profile), START_TIMEOUT_NS)
    if isinstance(answer, Ended):
        raise MachineError(
            printable(f"cuDNN {label} gave no ranking for {case.id}: {answer.reason}. ")
            + "Check the device profile, leave the layer out with --only, or try another --cudnn."
        )
    return answer


def _ask(
    worker: WorkerProcess, label: str, cases: list[Case], device: DescribedDevice
) -> tuple[Pick, ...]:
    rankings: dict[Case, Ranking] = {}

    def rank(case: Case) -> Ranking:
        question = replace(case, layer="", count=1, workspace=WorkspaceRule.MAX)
        if question not in rankings:
            rankings[question] = _rank(worker, label, case, device)
        return rankings[question]

    if len(cases) > _MOST_CASES_IN_SILENCE:
        with stage(f"Asking cuDNN {label}", len(cases)) as advance:
            for case in cases:
                judge([case], rank)  # The rankings are kept, so judging again costs nothing.
                advance(1)
    return judge(cases, rank)
