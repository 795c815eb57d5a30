"""Puts a preview's cases, picks, changes and limits into words."""

from collections import defaultdict
from collections.abc import Sequence

from bench.analysis.groups import partition
from bench.analysis.preview import Concern, Flag, LayerEdit, Pick, PickChange, Preview
from bench.model.case import Case, workspace_label
from bench.model.ranking import RankingPlace, gpu_only_kind
from bench.render.document import Role
from bench.text import listed
from bench.units import format_needed_bytes, format_shape
from bench.views.engines import engine_kind, without_knobs

CONCERNS = {
    Concern.LOST_LAST_ENGINE: ("loses its last engine", Role.BAD),
    Concern.WORRYING: ("worrying", Role.WARNING),
    Concern.OTHER_ENGINE: ("another engine", Role.PLAIN),
    Concern.OTHER_KNOBS: ("other knobs", Role.MUTED),
    Concern.BEHIND_A_RIVAL: ("perhaps unchanged", Role.MUTED),
}
FLAGS = {
    Flag.NO_ENGINE: "no engine",
    Flag.FALLBACK_ONLY: "fallback only",
    Flag.GENERIC_DIRECT: "the generic direct kernel",
    Flag.OVER_LIMIT: "a workspace over the limit",
    Flag.NO_TENSOR_CORES: "no Tensor Cores",
}
_EDITS = {
    LayerEdit.NHWC: "NHWC",
    LayerEdit.TF32: "tf32",
    LayerEdit.FP16: "fp16",
    LayerEdit.PADDED: "channels padded to a multiple of 8",
}
_ALWAYS_SAID = ("precision", "layout", "direction")  # in the title, or else in every name


def title(preview: Preview) -> str:
    """Returns the network, the device, the cuDNNs, and the settings that every case shares."""
    device = preview.device
    values = _axis_values([pick.case for pick in preview.latest])
    shared = [next(iter(values[axis])) for axis in _ALWAYS_SAID if len(values[axis]) == 1]
    where = f"{preview.name} on {device.name} (sm_{device.sm})"
    return ", ".join(filter(None, (where, f"cuDNN {' → '.join(preview.picks)}", " ".join(shared))))


def case_names(preview: Preview) -> dict[Case, str]:
    """Returns each case's layer, followed by whatever tells it from the other cases."""
    cases = [pick.case for pick in preview.latest]
    overall = _axis_values(cases)
    names = {}
    for layer, siblings in partition(cases, lambda case: case.layer).items():
        values = _axis_values(siblings) | {axis: overall[axis] for axis in _ALWAYS_SAID}
        varying = [axis for axis in values if len(values[axis]) > 1]
        for case in siblings:
            axes = _axes(case)
            names[case] = " ".join([layer, *filter(None, (axes[axis] for axis in varying))])
    return names


def pick_name(pick: Pick, *, knobs: bool = False) -> str:
    """Returns `eng28`, or `eng58? else eng28` where an unchecked engine ranks above the pick."""
    name: str = pick.place.engine.name if pick.place else "none"
    name = name if knobs else without_knobs(name)
    if pick.rival:
        return f"{without_knobs(pick.rival.engine.name)}? else {name}"
    return name if pick.certain else f"{name}?"


def pick_kind(pick: Pick) -> str:
    """Describes a pick in plain words, as in `cuBLASLt? else Tensor Cores`."""
    kind = engine_kind(pick.place.notes) if pick.place else FLAGS[Flag.NO_ENGINE]
    if Flag.GENERIC_DIRECT in pick.flags:
        kind = "generic direct kernel"
    return f"{unchecked_kind(pick.rival, pick.case)}? else {kind}" if pick.rival else kind


def unchecked_kind(place: RankingPlace, case: Case) -> str:
    """Describes an engine that only a GPU can check."""
    return gpu_only_kind(place.engine.number, case) or "unknown"


def attention(pick: Pick) -> str:
    """Returns the sentences that say what is wrong with a pick, and what would help."""
    sentences = [listed(FLAGS[flag] for flag in pick.flags)]
    if pick.rival:
        sentences[0] += f", unless a GPU runs {without_knobs(pick.rival.engine.name)}"
    if too_large := pick.too_large:
        sentences.append(
            f"cuDNN prefers {without_knobs(too_large.engine.name)}, which needs "
            f"{format_needed_bytes(too_large.workspace_bytes or 0)}"
        )
    elif pick.place is None and pick.ranking.refusal:
        sentences.append(f"cuDNN says: {pick.ranking.refusal}")
    if pick.neighbours:
        options = (" and ".join(_EDITS[edit] for edit in each.edits) for each in pick.neighbours)
        verb = "come" if all(each.certain for each in pick.neighbours) else "may come"
        sentences.append(f"Tensor Cores {verb} with {', or with '.join(options)}")
    elif Flag.NO_TENSOR_CORES in pick.flags and pick.fruitless:
        edits = dict.fromkeys(_EDITS[edit] for each in pick.fruitless for edit in each.edits)
        certain = all(each.certain for each in pick.fruitless)
        lead = "They do not come" if certain else "Only a GPU can tell whether they come"
        sentences.append(f"{lead} with {' or '.join(edits)}")
    return " ".join(f"{each}." for each in sentences)


def change_text(change: PickChange) -> str:
    """Says what a change amounts to, naming the new flags of a worrying one."""
    if change.concern is Concern.WORRYING:
        return f"now {listed(FLAGS[flag] for flag in change.new_flags)}"
    if change.concern is Concern.OTHER_ENGINE and change.old.certain:
        if change.new.place and not change.old.place:
            return "gains an engine"
        gains = Flag.NO_TENSOR_CORES in set(change.old.flags) - set(change.new.flags)
        if gains and change.new.place and change.new.certain:
            return "gains Tensor Cores"
    return CONCERNS[change.concern][0]


def doubts(preview: Preview) -> list[str]:
    """Returns a warning for each cuDNN whose log was not understood."""
    return [
        f"cuDNN {label} drops engines that its log does not account for in any wording that bench "
        "knows, so none of its picks is certain."
        for label, picks in preview.picks.items()
        if not all(pick.trusted for pick in picks)
    ]


def limits(preview: Preview) -> str:
    """Returns the sentences that say how far a preview can be trusted."""
    sentences = ["These are real cuDNN's picks under PyTorch's filters; nothing was run or timed."]
    picks = [pick for some in preview.picks.values() for pick in some]
    if not all(pick.certain for pick in picks):
        sentences.append("? is not certain: an engine that only a GPU can check may rank first.")
    if preview.device.approximate:
        sentences.append("The device's profile is an approximation, from public specifications.")
    if preview.device.is_jetson:
        sentences.append("JetPack's builds of cuDNN may differ from the wheels.")
    return " ".join(sentences)


def _axes(case: Case) -> dict[str, str]:
    return {
        "input": format_shape(case.geometry.input),
        "filters": case.geometry.filter_label,
        **case.key.work.setting.spelt(),
        "embedding": case.embedding.value if case.geometry.rank == 1 else "",
        "deterministic": "deterministic" if case.deterministic else "",
        "workspace": f"ws={workspace_label(case.workspace)}",
    }


def _axis_values(cases: Sequence[Case]) -> dict[str, set[str]]:
    values: dict[str, set[str]] = defaultdict(set)
    for case in cases:
        for axis, value in _axes(case).items():
            values[axis].add(value)
    return values
