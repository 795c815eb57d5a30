"""What the tests of a preview run in a child process, on a real cuDNN."""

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
