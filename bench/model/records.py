"""Makes the rows of `summary.json` from cases, and sorts them by the cuDNN that they ran on."""

from typing import Any

from msgspec.structs import replace

from bench.model.axes import SWITCHES, cudnn_suffix
from bench.model.candidate import Api
from bench.model.case import Case, workspace_label
from bench.model.peaks import Peaks
from bench.model.summary import CaseRecord, Summary


def new_record(case: Case) -> CaseRecord:
    """Returns the row of a case that has not run yet."""
    geometry, run = case.geometry, case.run_geometry
    switches: dict[str, Any] = {
        switch.name: getattr(case, switch.name) if switch.applies(geometry.rank) else None
        for switch in SWITCHES
    }
    return CaseRecord(
        id=case.id,
        layer=case.layer,
        count=case.count,
        observed_ns=case.observed_ns,
        input=geometry.input,
        output=geometry.output,
        filters=geometry.filters,
        kernel=geometry.kernel,
        stride=geometry.stride,
        pad=geometry.pad,
        dilation=geometry.dilation,
        groups=geometry.groups,
        padded_channels=run.input[1] if run.input != geometry.input else None,
        padded_filters=run.filters if run.filters != geometry.filters else None,
        precision=case.precision.name,
        storage=case.precision.storage,
        accumulation=case.precision.accumulation,
        math=case.precision.math,
        layout=case.layout,
        sequence=tuple(step.label for step in case.sequence),
        **switches,
        env=dict(case.env),
        cudnn=case.cudnn,
        engines=case.engines if case.api is Api.GRAPH else None,
        algorithm=case.algorithm,
        workspace=workspace_label(case.workspace),
        workspace_limit_bytes=case.workspace if isinstance(case.workspace, int) else None,
        sampling=case.sampling,
        flops=geometry.flops,
        tensor_bytes=case.tensor_bytes,
    )


def split_by_cudnn(summary: Summary) -> dict[str, Summary]:
    """Returns one summary for each cuDNN by its label, with the baseline first.

    The result is empty for a run with no `cudnn` axis.
    """
    return {
        label: replace(
            summary,
            environment=summary.environment | overrides,
            cudnns={},
            peaks=summary.peaks and _peaks_on(summary.peaks, label),
            cases=[
                replace(record, id=record.id.removesuffix(cudnn_suffix(label)), cudnn=None)
                for record in summary.cases
                if record.cudnn == label
            ],
        )
        for label, overrides in summary.cudnns.items()
    }


def _peaks_on(peaks: Peaks, label: str) -> Peaks:
    """Returns the peaks as a run on that cuDNN alone would have stored them."""
    own = [replace(each, cudnn=None) for each in peaks.arithmetic if each.cudnn == label]
    return replace(peaks, arithmetic=own)
