"""Target: the real cuDNN lists and builds ten plans for each of ResNet-50's layers within 10 s."""

from dataclasses import replace

import pytest

from bench.importers.load import load_plan
from bench.model.candidate import DEFAULT_ENGINES, Api
from tests.child import on_real_libraries
from tests.real_libraries import on_planner
from tests.simulator import real_plans
from tests.simulator.device_profile import simulated_profile


@pytest.mark.skipif(real_plans.real_library() is None, reason="it needs cuDNN 9.8 and cuBLAS")
def test_ten_plans_for_each_layer_of_resnet50_as_a_whole_process(benchmark):
    layers = {case.layer: case for case in load_plan("resnet50").cases}
    cases = [replace(case, api=Api.GRAPH) for case in layers.values()]
    arguments = (cases, simulated_profile(), DEFAULT_ENGINES)
    plans = benchmark(on_real_libraries, on_planner.first_plans, *arguments)
    assert len(cases) > 20
    assert [len(each) for each in plans] == [DEFAULT_ENGINES] * len(cases)
