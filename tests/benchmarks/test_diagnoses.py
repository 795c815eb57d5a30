"""Target: of 100 simulated diagnoses, at least 95 are right and none is wrong.

With benchmarks disabled, as in an ordinary test run, one of them shows that it still runs.
"""

from collections import Counter

from tests.runner.diagnose.drawn import draw

SEEDS = range(100)
FEW_SEEDS = (9,)  # two causes at once


def test_diagnoses_of_worlds_drawn_from_a_seed(benchmark):
    scores = Counter()

    def diagnose_all():
        for seed in FEW_SEEDS if benchmark.disabled else SEEDS:
            drawn = draw(seed)
            causes = drawn.world.diagnose().causes
            scores[drawn.score(causes)] += 1
            print(seed, drawn.score(causes), [cause.value for cause in causes], drawn.world)

    benchmark.pedantic(diagnose_all, rounds=1)
    benchmark.extra_info.update(scores, simulated=True)
    print("simulated:", dict(scores))
    assert scores["wrong"] == 0
    assert benchmark.disabled or scores["right"] >= 95
