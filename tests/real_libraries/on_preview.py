"""What the tests of a preview run in a child process, on a real cuDNN."""

import os

from bench.errors import MachineError
from bench.gpu import dropped, libraries
from bench.gpu.backend import Backend
from bench.gpu.backend_api import Attribute, HeuristicMode
from bench.gpu.cudnn import load_cudnn
from bench.gpu.deviceless import DevicelessPlanner
from bench.worker.preview import prepare_to_rank


def ranking(case, profile, modes):
    prepare_to_rank()
    with DevicelessPlanner(load_cudnn(), case, profile) as planner:
        return planner.whole_ranking(modes)


def rankings_with_the_log_known_and_reworded(case, profile):
    known = ranking(case, profile, [HeuristicMode.INSTANT])
    dropped._RECORD_NAME = b"some other wording"
    return known, ranking(case, profile, [HeuristicMode.INSTANT])


def ranking_with_a_log_that_speaks_once(case, profile):
    parse, records = dropped.parse_dropped, []

    def parse_the_first(record):
        records.append(record)
        return parse(record) if len(records) == 1 else []

    dropped.parse_dropped = parse_the_first
    return ranking(case, profile, [HeuristicMode.INSTANT])


def rankings_when_the_heuristic_fails(case, profile, statuses):
    def ranking_after(status):
        def fail(*_):
            raise load_cudnn().case_error(status, "cudnnBackendFinalize")

        DevicelessPlanner._heuristic = fail
        return ranking(case, profile, [HeuristicMode.INSTANT])

    return list(map(ranking_after, statuses))


def visible_devices():
    prepare_to_rank()
    return os.environ["CUDA_VISIBLE_DEVICES"]


def mode_b_with_no_padding_after(case, profile):
    """Returns the ranking that ONNX Runtime asks for, with padding that no case can express."""
    build = Backend.build

    def build_unevenly(backend, kind, settings):
        if Attribute.CONVOLUTION_POST_PADDINGS in settings:
            settings = {**settings, Attribute.CONVOLUTION_POST_PADDINGS: (0, 0)}
        return build(backend, kind, settings)

    Backend.build = build_unevenly
    return ranking(case, profile, [HeuristicMode.B])


def complaint_without_cublas():
    load_cudnn()
    libraries._candidates = lambda *_: []
    try:
        prepare_to_rank()
    except MachineError as error:
        return str(error)
    return None
