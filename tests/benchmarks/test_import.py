"""Target: a 1 GB cuDNN API log is imported in under a minute, in under 100 MB of memory.

The log has that size only with --benchmark-enable.
"""

from bench.importers.source import read_inventory
from tests.importers.logs import legacy, legacy_fields, record


def test_importing_a_long_log(benchmark, tmp_path):
    query = record("cudnnGetConvolutionForwardWorkspaceSize", legacy_fields())
    one_pass = "".join(query + legacy(w=(filters, 8, 3, 3)) for filters in range(1, 51))
    passes = (10**9 if benchmark.enabled else 3 * 10**6) // len(one_pass)
    path = tmp_path / "cudnn.log"
    with path.open("w") as file:
        for number in range(passes):
            file.write(one_pass.replace("0x1f", hex(number + 16)))
    inventory = benchmark.pedantic(read_inventory, (path,), rounds=1)
    path.unlink()
    assert list(inventory.counts.values()) == [passes] * 50
