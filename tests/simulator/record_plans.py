"""Records the real cuDNN's answers for the simulator to replay where its own cuDNN cannot plan.

Run `.venv/bin/python -m tests.simulator.record_plans` once scripts/test has set up cuDNN 9.8 or
newer. It runs the tests below, and keeps every answer that they needed.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.child import ROOT
from tests.simulator import real_plans

TESTS = ("tests/runner/sweep/test_engines.py", "tests/simulator/test_engines.py")


def main():
    """Rewrites the recording, unless a test fails."""
    library = real_plans.real_library()
    if library is None:
        sys.exit("Recording needs the wheels of cuDNN 9.8 or newer and cuBLAS. Run scripts/test.")
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pytest", "-q", "-k", "not recorded", *TESTS]
        environment = {**os.environ, real_plans.FOLDER_VARIABLE: folder}
        if subprocess.run(command, cwd=ROOT, env=environment).returncode:
            sys.exit("A test failed, so the recording was left as it was.")
        answers = {path.name: path.read_text() for path in sorted(Path(folder).iterdir())}
    recording = {"cudnn": real_plans.version_of(library), "answers": answers}
    real_plans.RECORDING.write_text(json.dumps(recording, indent=0) + "\n")
    print(f"Recorded {len(answers)} answers of cuDNN {recording['cudnn']}.")


if __name__ == "__main__":
    main()
