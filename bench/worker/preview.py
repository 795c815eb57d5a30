"""Answers a preview's questions, with the real cuDNN and no GPU."""

import os

from bench.board.remedies import REINSTALL
from bench.errors import MachineError
from bench.gpu import libraries
from bench.gpu.cudnn import load_cudnn
from bench.gpu.deviceless import DevicelessPlanner
from bench.gpu.failure import CaseError
from bench.model.devices import FIRST_WITH_DEVICE_PROFILES
from bench.model.ranking import Ranking
from bench.model.summary import Status
from bench.runner.messages import RankEngines


def prepare_to_rank() -> tuple[int, int, int]:
    """Loads cuDNN and the cuBLASLt without which it would abort, and returns its release."""
    # These would change this machine's answers, and say nothing of the described GPU's.
    for name in list(os.environ):
        if name.startswith(("CUDNN_", "NVIDIA_TF32_OVERRIDE")):
            del os.environ[name]
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # No engine may be checked against a GPU that is here.
    try:
        cudnn = load_cudnn()
    except MachineError as error:
        cause = str(error).removesuffix(REINSTALL).rstrip(". ")
        raise CaseError(Status.FAILED, cause) from None  # A preview has a simpler remedy.
    if cudnn.release >= FIRST_WITH_DEVICE_PROFILES:
        major = cudnn.cuda_version // 1000
        wheels = [cudnn.path.parent / "../.." / name / "lib" for name in ("cublas", f"cu{major}")]
        try:
            libraries.load([f"libcublasLt.so.{major}"], [cudnn.path.parent, *wheels])
        except libraries.LibraryNotFoundError as error:
            raise MachineError(
                f"cuDNN {cudnn.version} cannot rank engines without cuBLASLt: {error}. Add its "
                f"folder to LD_LIBRARY_PATH, or give --cudnn {cudnn.version} to install both."
            ) from None
    return cudnn.release


def rank_engines(request: RankEngines) -> Ranking:
    """Returns the ranking of one case."""
    with DevicelessPlanner(load_cudnn(), request.case, request.profile) as planner:
        return planner.whole_ranking()
