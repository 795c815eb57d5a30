"""Made-up rankings and previews, for tests that need no cuDNN."""

from dataclasses import replace

from bench.analysis.preview import Pick, Preview, previewed_cases
from bench.config.expand import plan_from_yaml
from bench.model.candidate import Engine
from bench.model.devices import shipped_device
from bench.model.ranking import Ranking, RankingPlace

FAST = RankingPlace(Engine(47, ((2, 1),)), ("TENSOR_CORE",), 1024)
RETUNED = replace(FAST, engine=Engine(47, ((2, 3),)))
ALSO_FAST = RankingPlace(Engine(23), ("TENSOR_CORE",), 0)
HUNGRY = RankingPlace(Engine(36), ("TENSOR_CORE",), 1 << 30)
PLAIN = RankingPlace(Engine(28), (), 0)
DIRECT = RankingPlace(Engine(0), (), 0)
FALLBACK = RankingPlace(Engine(1), (), 0, fallback=True)
UNCHECKED = RankingPlace(Engine(58))


def cases_of(text):
    return previewed_cases(plan_from_yaml(text, "config", "net").cases)


def layer(name="conv", channels=8, **changes):
    [case] = cases_of(f"layers: [{{input: 1x{channels}x8x8, filters: 8, kernel: 3}}]")
    return replace(case, layer=name, **changes)


def pick(*places, case=None):
    return Pick(case or layer(), Ranking(places))


def upgrade(*rows, device="agx-orin"):
    """Returns a preview of two cuDNNs. A row is a case, its old ranking and its new one."""
    old = tuple(pick(*places, case=case) for case, places, _ in rows)
    new = tuple(pick(*places, case=case) for case, _, places in rows)
    return Preview("net", shipped_device(device), {"9.20.0": old, "9.24.0": new})
