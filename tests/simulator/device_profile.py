"""The simulated Orin as cuDNN's JSON, for tests that plan with the real library and no GPU."""

import ctypes
import functools
import json

from tests.child import on_real_libraries
from tests.simulator import build


@functools.cache
def simulated_profile():
    """Returns the profile that the simulator hands to the real cuDNN in its default scenario."""
    return on_real_libraries(_read, str(build.build() / "libcudnn.so"))


def _read(path):
    describe = ctypes.CDLL(path).backend_device_profile
    describe.restype = ctypes.c_char_p
    return json.loads(describe())
