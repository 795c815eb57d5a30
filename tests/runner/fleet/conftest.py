from contextlib import closing

import pytest

from tests.runner.fleet.boards import Lab


@pytest.fixture
def lab(tmp_path):
    with closing(Lab(tmp_path)) as opened:
        yield opened
