"""Turns a preview into the data that `--json` prints."""

from dataclasses import replace

from bench.analysis.preview import Pick, PickChange, Preview, Upgrade
from bench.model.ranking import RankingPlace
from bench.views.preview.wording import doubts, limits


def preview_data(preview: Preview) -> dict[str, object]:
    """Returns the whole preview. docs/preview.md describes each field."""
    device = preview.device
    return {
        "name": preview.name,
        "device": {"name": device.name, "sm": device.sm, "approximate": device.approximate},
        "cudnns": list(preview.picks),
        "cases": [
            _case(preview, label, pick) for label, picks in preview.picks.items() for pick in picks
        ],
        "changes": [
            _change(preview, upgrade, change)
            for upgrade in preview.upgrades
            for change in upgrade.changes
        ],
        "notes": [*doubts(preview), limits(preview)],
    }


def _case(preview: Preview, label: str, pick: Pick) -> dict[str, object]:
    case, place, places = pick.case, pick.place, pick.ranking.places
    return {
        "id": replace(case, cudnn=label).id if preview.upgrades else case.id,
        "layer": case.layer,
        "direction": case.direction,
        "cudnn": label,
        "engine": _name(place),
        "certain": pick.certain,
        "ranking": [each.engine.name for each in places],
        "workspace_bytes": place.workspace_bytes if place else None,
        "flags": pick.flags,
        "notes": place.notes if place else (),
        "unchecked": [each.engine.name for each in places if not each.checked],
        "share": preview.share([case]),
        "tensor_cores_with": pick.neighbours,
        "reason": None if place else pick.ranking.refusal,
    }


def _change(preview: Preview, upgrade: Upgrade, change: PickChange) -> dict[str, object]:
    case = change.new.case
    return {
        "id": case.id,
        "old_cudnn": upgrade.old,
        "new_cudnn": upgrade.new,
        "old_engine": _name(change.old.place),
        "new_engine": _name(change.new.place),
        "concern": change.concern.name.lower(),
        "new_flags": change.new_flags,
        "certain": change.old.certain and change.new.certain,
        "share": preview.share([case]),
    }


def _name(place: RankingPlace | None) -> str | None:
    return place.engine.name if place else None
