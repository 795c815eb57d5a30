"""Makes every sample again. From the repository's root: python -m samples.generate

The sweeps need what the simulator needs: a C compiler and NVIDIA's headers.
"""

import gzip
import json
import re
import tempfile
from pathlib import Path

from tests.product import Product
from tests.trace import stories
from tests.trace.files import kineto_text, write_nsys

FOLDER = Path(__file__).parent
SWEEP = {
    "name": "sample",
    "layers": [
        {"name": "block2", "input": "1x64x56x56", "filters": 64, "kernel": 3, "pad": 1},
        {"name": "block4", "input": "1x256x14x14", "filters": 256, "kernel": 3, "pad": 1},
    ],
    "algorithms": ["IMPLICIT_GEMM", "IMPLICIT_PRECOMP_GEMM"],
    "repeats": 5,
    "duration": "200ms",
    "warmup": "20ms",
}
SWEEPS = {"before": "", "after": "kernel_percent=130"}
FOLDERS = re.compile(r"(?<![\w/])~?(?:/[^/\s\"]+)+/")


def write_traces(folder):
    database = folder / "simulated-sync.sqlite"
    database.unlink(missing_ok=True)
    write_nsys(stories.profiling_sync().timeline(), database)
    text = kineto_text(stories.tiny_readbacks(500).timeline())
    (folder / "simulated-readbacks.json.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def write_summaries(folder):
    for label, overrides in SWEEPS.items():
        with tempfile.TemporaryDirectory() as scratch:
            product = Product(Path(scratch))
            outcome = product.sweep("--label", label, overrides=overrides, **SWEEP)
            assert outcome.status == 0, outcome.stderr
            summary = json.loads((outcome.folder / "summary.json").read_text())
        # Where the libraries lay says nothing to anyone else.
        text = FOLDERS.sub("", json.dumps(summary, ensure_ascii=False, separators=(",", ":")))
        (folder / f"simulated-{label}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    write_traces(FOLDER)
    write_summaries(FOLDER)
