# SPDX-License-Identifier: GPL-2.0-or-later
"""The part `guest`: instructions for each packet, against Linux's own forwarding."""

import contextlib
import statistics
from typing import Callable, ContextManager, Iterator, Sequence

from ibgwlab import build, host, kernels
from ibgwlab.lab import Lab
from ibgwlab.node import Node
from ibgwlab.topology.bench_netdev import BenchNet
from ibgwlab.topology.many_peers import ManyPeers, address

from .figures import DIRECTIONS, Figure, Ratio, detail, heading

_MODES = "stack", "shortcut"
_PAYLOAD = 4096
_PEERS, _QPS = 1000, 10
_PROFILE_LINES = 16
_HOOK_SECONDS = 21

Traffic = Callable[[bool], ContextManager[int]]


def _mean(directions: Sequence[Sequence[float]]) -> list[float]:
    """Averages each percentile, because the two directions' batches do not pair up."""
    percentiles = [statistics.quantiles(costs, n=100, method="inclusive") for costs in directions]
    return [statistics.mean(pair) for pair in zip(*percentiles)]


@contextlib.contextmanager
def _setting(node: Node, change: str, undo: str) -> Iterator[None]:
    node.run(change)
    yield
    node.run(undo)


def _through_the_stack(bench: BenchNet) -> ContextManager[None]:
    """An empty chain keeps packets off the shortcut. The target's peer does not have one. Enter it
    before any traffic starts, since the shortcut's hook on the uplink outlasts its last packet."""
    return _setting(bench.net.gateway, f"""sleep {_HOOK_SECONDS}
        nft 'table inet bench {{ chain pass {{ type filter hook forward priority 0; }}; }}'""",
                    "nft delete table inet bench")


def _measure(bench: BenchNet, ingress: int, name: str) -> list[float]:
    control = "ibgwctl telemetry set ibgw0 {0}; ibgwctl congestion set ibgw0 {0}"
    with (_setting(bench.net.gateway, control.format("off"), control.format("on"))
          if name == "bare" else contextlib.nullcontext()):
        bench.set("as_list", name.endswith("lists"))
        before = bench.net.stats()
        cost = bench.steady_cost(ingress)
        _check_crossing(bench, before, name.startswith("shortcut"))
    bench.set("as_list", False)
    return cost


def _costs(bench: BenchNet, traffic: Traffic, names: Sequence[str]) -> dict[str, list[list[float]]]:
    """For each variant and direction, the cost in each batch. The shortcut's must come last."""
    costs: dict[str, list[list[float]]] = {name: [] for name in names}
    for to_roce in DIRECTIONS.values():
        with contextlib.ExitStack() as firewall:
            firewall.enter_context(_through_the_stack(bench))
            with traffic(to_roce) as ingress:
                for name in names:
                    if name.startswith("shortcut"):
                        firewall.close()
                    costs[name].append(_measure(bench, ingress, name))
    return costs


def _check_crossing(bench: BenchNet, before: dict[str, int], by_shortcut: bool) -> None:
    after = bench.net.stats()
    crossed, short = (sum(after[name.format(side)] - before[name.format(side)]
                          for side in ("roce", "ib"))
                      for name in ("to_{}_packets", "shortcut_to_{}"))
    if not crossed or (short > crossed / 4) != by_shortcut:
        raise host.LabError(f"{short} of {crossed} packets took the shortcut")
    if bench.net.ib.counters()["drop_bad_icrc"]:
        raise host.LabError("the InfiniBand host got a wrong ICRC")


def _profile(bench: BenchNet, traffic: ContextManager[int], cost: list[float]) -> dict[str, float]:
    """Each function's instructions for a packet that goes through the stack."""
    with _through_the_stack(bench), traffic as ingress:
        bench.wait_until_cached()
        return {name: part * statistics.median(cost)
                for name, part in bench.profile(ingress).items()}


def _print_profile(title: str, parts: dict[str, float]) -> None:
    ours = sum(part for name, part in parts.items() if name.endswith("[ibgw]"))
    print(f"\n{title}: {sum(parts.values()):.0f} instructions, {ours:.0f} of them in ibgw\n")
    for name in sorted(parts, key=lambda name: -abs(parts[name]))[:_PROFILE_LINES]:
        print(f"{parts[name]:>6.0f} {name}")


def _flows(bench: BenchNet, many_peers: ManyPeers, peers: int,
           qps: int) -> tuple[dict[str, list[list[float]]], dict[str, float]]:
    """The costs with so many flows, and their profile toward RoCE."""
    def traffic(to_roce: bool) -> ContextManager[int]:
        return bench.datagrams(bench.net.ib, [address(n) for n in range(peers)], to_roce, qps)

    many_peers.learn(peers)
    costs = _costs(bench, traffic, _MODES)
    return costs, _profile(bench, traffic(True), costs["stack"][0])


def run() -> list[Figure]:
    build.tools("test-programs")
    with Lab(kernels.DEFAULT) as lab:
        bench = BenchNet(lab.guest("bench", clock="repeatable"))
        net, routing = bench.net, {}
        with bench.routed() as ingress:
            for in_lists in True, False:
                bench.set("as_list", in_lists)
                routing[in_lists] = bench.measure(ingress).batches
        with _through_the_stack(bench), bench.routed() as ingress:
            with_chain = bench.measure(ingress).batches
        writes = _costs(bench, lambda to_roce: bench.writes(_PAYLOAD, to_roce),
                        ["stack", "bare", "stack in lists", "shortcut", "shortcut in lists"])
        heading(f"Guest instructions per packet on Linux {lab.kernel.release}, against forwarding")
        for name, costs in writes.items():
            for direction, cost in zip(DIRECTIONS, costs):
                detail(f"{name}, {direction}", Ratio(cost, routing[name.endswith("lists")]))
        detail("stack, against forwarding with the same chain",
               Ratio(_mean(writes["stack"]), with_chain))
        for (direction, to_roce), cost in zip(DIRECTIONS.items(), writes["stack"]):
            _print_profile(f"Through the stack {direction}",
                           _profile(bench, bench.writes(_PAYLOAD, to_roce), cost))

        many_peers = ManyPeers.beside(net)
        one, before = _flows(bench, many_peers, 1, 1)
        many, after = _flows(bench, many_peers, _PEERS, _QPS)
    heading(f"The same with {_PEERS} peers and {_PEERS * _QPS} flows, against one")
    for name in _MODES:
        for direction, ours, peer in zip(DIRECTIONS, many[name], one[name]):
            detail(f"{name}, {direction}", Ratio(ours, peer))
    _print_profile("What many flows add through the stack to RoCE",
                   {name: after.get(name, 0) - before.get(name, 0) for name in {*before, *after}})
    unit, stack = "instructions", _mean(writes["stack"])
    return [Figure("There and back, through the stack", unit, Ratio(stack, routing[False]), 1.5),
            Figure("There and back, by the shortcut", unit,
                   Ratio(_mean(writes["shortcut"]), routing[False]), 0.8),
            *(Figure(f"10,000 flows against one, {name}", unit,
                     Ratio(_mean(many[name]), _mean(one[name])), 1.1) for name in _MODES),
            Figure("Telemetry and congestion control, against off", unit,
                   Ratio(stack, _mean(writes["bare"])), 1.1)]
