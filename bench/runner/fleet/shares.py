"""Shares a plan's layers among boards, for `--split`."""

from collections.abc import Sequence
from dataclasses import replace

from bench.config.estimate import estimate
from bench.config.plan import Plan
from bench.model.case import Case


def layer_names(plan: Plan) -> list[str]:
    """Returns the name of each layer once, in the config's order."""
    return list(dict.fromkeys(case.layer for case in plan.cases))


def share_out(plan: Plan, hosts: Sequence[str]) -> dict[str, list[str]]:
    """Returns each host's layers, so that all take about as long. A host may get none.

    A layer is never divided, since its cases are ranked against each other.
    """
    cases: dict[str, list[Case]] = {}
    for case in plan.cases:
        cases.setdefault(case.layer, []).append(case)
    # Every layer's estimate includes the start of the workers, which a board pays only once.
    costs_ns = {
        layer: estimate(own * 2).likely_ns - estimate(own).likely_ns for layer, own in cases.items()
    }
    loads_ns = dict.fromkeys(hosts, 0)
    owners = {}
    for layer in sorted(costs_ns, key=lambda name: -costs_ns[name]):
        owners[layer] = min(hosts, key=loads_ns.__getitem__)
        loads_ns[owners[layer]] += costs_ns[layer]
    return {host: [layer for layer in cases if owners[layer] == host] for host in hosts}


def share_of(plan: Plan, layers: Sequence[str] | None) -> Plan:
    """Returns the plan of those layers alone. None stands for all."""
    if layers is None:
        return plan
    wanted = set(layers)
    return replace(plan, cases=tuple(case for case in plan.cases if case.layer in wanted))
