"""How the entries that cuDNN drops are read from its log."""

import pytest

from bench.gpu.dropped import parse_dropped
from tests.views.previews import layer

NO_RESULTS = "CUDNN_STATUS_NOT_SUPPORTED; Reason: no search results or none implementable"
NOT_MADE = "CUDNN_STATUS_NOT_SUPPORTED; Reason: core_engine.getStatus()"
NO_DRIVER = "CUDNN_STATUS_NOT_SUPPORTED_RUNTIME_PREREQUISITE_MISSING; Reason: compiler.load()"


def entry(number, *complaints):
    head = f'engineConfig: type=json; val={{"engineId":{number},"smVersion":870}};\n'
    return head + "".join(f"    Warning: {each}\n" for each in complaints)


@pytest.mark.parametrize(
    ("number", "complaints", "may_run"),
    [
        (48, [NO_RESULTS], False),
        (22, [NO_RESULTS, NOT_MADE], False),
        (4, [NO_RESULTS, NOT_MADE], True),  # The first complaint may be an earlier entry's.
        (39, [NOT_MADE], True),
        (52, [NO_RESULTS, NO_DRIVER], True),
        (48, ["CUDNN_STATUS_NOT_SUPPORTED_INCOMPATIBLE_CUDA_DRIVER; Reason: too old"], True),
        (48, ["CUDNN_STATUS_NOT_SUPPORTED_SUBLIBRARY_UNAVAILABLE; Reason: not loaded"], True),
        (48, ["CUDNN_STATUS_NOT_INITIALIZED; Reason: handle == nullptr"], True),
        (48, ["CUDNN_STATUS_NOT_SUPPORTED; Reason: CUDNN_STATUS_NOT_INITIALIZED == status"], False),
        (48, ["some new wording"], True),
    ],
)
def test_only_a_cause_in_the_layer_rules_an_engine_out(number, complaints, may_run):
    first, last = parse_dropped("called:\n" + entry(number, *complaints) + entry(7, NO_DRIVER))
    assert (first.number, first.may_run(layer()), last.number) == (number, may_run, 7)
