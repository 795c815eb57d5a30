"""A preview of this GPU, from its profile alone, beside the ranking that its live handle gives."""

from dataclasses import replace
from itertools import product

from bench.config.plan import Plan
from bench.gpu.context import GpuContext
from bench.gpu.planner import Planner, read_device_profile
from bench.model.candidate import HEURISTIC, Api
from bench.model.devices import DescribedDevice
from bench.model.operation import Direction
from bench.runner.preview import preview_plan
from tests.gpu_check.cases import case_of
from tests.gpu_check.findings import Findings, Scale
from tests.simulator import real_plans

_LAYERS = {Scale.FULL: ("block2", "stem", "1x1", "depthwise"), Scale.QUICK: ("tiny",)}


def run(findings: Findings, scale: Scale) -> None:
    """A pick that the preview calls certain fails the check unless it is the GPU's first."""
    cases = tuple(
        replace(case_of(name, HEURISTIC, precision), api=Api.GRAPH, direction=direction)
        for name, precision, direction in product(_LAYERS[scale], ("tf32", "fp16"), Direction)
    )
    with GpuContext() as context:
        profile = read_device_profile(context.cudnn, context.handle)
        library = context.cudnn.path
        if context.device.name.startswith("SIMULATED"):  # Its cuDNN has the real one plan for it.
            real = real_plans.real_library()
            library = real and real.parent
        if profile is None or library is None:
            findings.answer("There is nothing to compare: a preview takes cuDNN 9.8 or newer.")
            return
        preview = preview_plan(Plan("check", {}, cases), DescribedDevice(profile), [str(library)])
        same = 0
        for pick in preview.latest:
            with Planner(context.cudnn, pick.case, context.handle) as planner:
                live = [entry.engine for entry, _ in planner.buildable()]
            previewed = [place.engine for place in pick.ranking.places]
            in_order = [each.number for each in previewed] == [each.number for each in live]
            same += in_order
            cells = {"case": pick.case.id, "certain": pick.certain, "same_order": in_order}
            cells["previewed"] = " ".join(each.name for each in previewed[:3])
            cells["live"] = " ".join(each.name for each in live[:3])
            findings.row("The first three engines", cells)
            if pick.certain:
                findings.expect(previewed[:1] == live[:1], f"{pick.case.id} gets its certain pick")
    findings.answer(f"{same} of {len(cases)} previewed rankings have the GPU's engines in order.")
