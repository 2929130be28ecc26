# SPDX-License-Identifier: GPL-2.0-or-later
"""The benchmarks that have a peer and a target. See Documentation/reference/performance.md."""

import contextlib
import itertools
import re
import statistics
from pathlib import Path
from typing import Callable, ContextManager, Iterator, Sequence

from . import build, host, kernels, pairs, perftest
from .crowd import Crowd, address
from .figures import Figure, Ratio, detail, heading
from .lab import Lab
from .node import Node
from .topology import Routed
from .valves import Valves

_WAYS = {"to RoCE": True, "to InfiniBand": False}
_MODES = "stack", "shortcut"
_PAYLOAD = 4096
_PEERS, _QPS = 1000, 10
_RUNS = 3
_PAUSE_US = 1000
_VERBS_CHECK_PORT, _ECHO_PORT = 7471, 7476
_PROFILE_LINES = 16

Traffic = Callable[[bool], ContextManager[int]]


def native() -> list[Figure]:
    build.tools("build/tools/wire-bench")
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"\nThe native figures are from {model[1] if model else 'an unknown processor'}.")
    ns = {tuple(words[:5]): list(map(float, words[5:])) for words in
          map(str.split, host.run(host.BUILD / "tools/wire-bench").splitlines())}
    figures = []
    for peer, size, who, target in ("ISA-L", "4096", "peer", 0.3), ("64 bytes", "64", "ours", 1.1):
        for family, side in itertools.product(("IPv4", "IPv6"), ("RoCE", "InfiniBand")):
            warm, cold = (Ratio(ns[family, "4096", side, cache, "ours"],
                                ns[family, size, side, cache, who]) for cache in ("warm", "cold"))
            figures.append(Figure(f"Native, {family} to {side}, against {peer}", "ns", warm, target,
                                  cold=cold))
    return figures


def _mean(ways: Sequence[Sequence[float]]) -> list[float]:
    """Percentile by percentile: one direction's slow batches are not the other's."""
    percentiles = [statistics.quantiles(way, n=100, method="inclusive") for way in ways]
    return [statistics.mean(pair) for pair in zip(*percentiles)]


@contextlib.contextmanager
def _setting(node: Node, change: str, undo: str) -> Iterator[None]:
    node.run(change)
    yield
    node.run(undo)


def _variants(valves: Valves) -> dict[str, Callable[[], ContextManager[None]]]:
    shortcut = "ibgwctl shortcut add ibgw0 eth0", "ibgwctl shortcut del ibgw0 eth0"
    control = "ibgwctl telemetry set ibgw0 {0}; ibgwctl congestion set ibgw0 {0}"
    gateway = valves.net.gateway
    return {"stack": contextlib.nullcontext,
            "shortcut": lambda: _setting(gateway, *shortcut),
            "bare": lambda: _setting(gateway, control.format("off"), control.format("on"))}


def _survey(valves: Valves, traffic: Traffic, names: Sequence[str]) -> dict[str, list[list[float]]]:
    """For each variant and direction, the cost in each batch."""
    costs: dict[str, list[list[float]]] = {name: [] for name in names}
    for to_roce in _WAYS.values():
        with traffic(to_roce) as valve:
            for name in names:
                with _variants(valves)[name.removesuffix(" in lists")]():
                    valves.set("as_list", name.endswith("lists"))
                    before = valves.net.stats()
                    costs[name].append(valves.steady_cost(valve))
                    _check_crossing(valves, before, name.startswith("shortcut"))
    valves.set("as_list", False)
    return costs


def _check_crossing(valves: Valves, before: dict[str, int], by_shortcut: bool) -> None:
    after = valves.net.stats()
    crossed, short = (sum(after[name.format(side)] - before[name.format(side)]
                          for side in ("roce", "ib"))
                      for name in ("to_{}_packets", "shortcut_to_{}"))
    if not crossed or (short > crossed / 4) != by_shortcut:
        raise host.LabError(f"{short} of {crossed} packets took the shortcut")
    if valves.net.ib.counters()["drop_bad_icrc"]:
        raise host.LabError("the InfiniBand host got a wrong ICRC")


def _profile(valves: Valves, traffic: ContextManager[int], cost: list[float]) -> dict[str, float]:
    """Each function's instructions for a packet that goes through the stack."""
    with traffic as valve:
        valves.wait_until_established()
        return {name: part * statistics.median(cost)
                for name, part in valves.profile(valve).items()}


def _print_profile(title: str, parts: dict[str, float]) -> None:
    ours = sum(part for name, part in parts.items() if name.endswith("[ibgw]"))
    print(f"\n{title}: {sum(parts.values()):.0f} instructions, {ours:.0f} of them in ibgw\n")
    for name in sorted(parts, key=lambda name: -abs(parts[name]))[:_PROFILE_LINES]:
        print(f"{parts[name]:>6.0f} {name}")


def _flows(valves: Valves, crowd: Crowd, peers: int,
           qps: int) -> tuple[dict[str, list[list[float]]], dict[str, float]]:
    """The survey of so many flows, and their profile toward RoCE."""
    def traffic(to_roce: bool) -> ContextManager[int]:
        return valves.datagrams(valves.net.ib, [address(n) for n in range(peers)], to_roce, qps)

    crowd.summon(peers)
    costs = _survey(valves, traffic, _MODES)
    return costs, _profile(valves, traffic(True), costs["stack"][0])


def crossing() -> list[Figure]:
    build.tools("test-programs")
    with Lab(kernels.DEFAULT) as lab:
        valves = Valves(lab.guest("bench", clock="repeatable"))
        net, routing = valves.net, {}
        with valves.routed() as valve:
            for in_lists in True, False:
                valves.set("as_list", in_lists)
                routing[in_lists] = valves.measure(valve).batches
        writes = _survey(valves, lambda to_roce: valves.writes(_PAYLOAD, to_roce),
                         ["stack", "bare", "shortcut", "stack in lists", "shortcut in lists"])
        heading(f"Guest instructions per packet on Linux {lab.kernel.release}, against forwarding")
        for name, costs in writes.items():
            for way, cost in zip(_WAYS, costs):
                detail(f"{name}, {way}", Ratio(cost, routing[name.endswith("lists")]))
        for (way, to_roce), cost in zip(_WAYS.items(), writes["stack"]):
            _print_profile(f"Through the stack {way}",
                           _profile(valves, valves.writes(_PAYLOAD, to_roce), cost))

        crowd = Crowd.beside(net)
        one, before = _flows(valves, crowd, 1, 1)
        many, after = _flows(valves, crowd, _PEERS, _QPS)
    heading(f"The same with {_PEERS} peers and {_PEERS * _QPS} flows, against one")
    for name in _MODES:
        for way, ours, peer in zip(_WAYS, many[name], one[name]):
            detail(f"{name}, {way}", Ratio(ours, peer))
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


def _round_trip(client: Node, server: Node, loaded: bool) -> tuple[float, float]:
    """The median and the 99th percentile. With a pause before each, bulk traffic is under way."""
    words = f"{server.address} {perftest.type_of_service(3 * loaded)} {_PAUSE_US * loaded}"
    listener = server.serve(f"echo-bench serve {words}", _ECHO_PORT)
    trips = sorted(map(float, client.run(f"echo-bench call {words}").split()))
    listener.check()
    return trips[len(trips) // 2], trips[len(trips) * 99 // 100]


@contextlib.contextmanager
def _bulk(client: Node, server: Node) -> Iterator[None]:
    """Its sender sleeps, where perftest's would take the CPU or be starved of it."""
    listener = server.serve(f"verbs-check serve {server.address}", _VERBS_CHECK_PORT)
    writer = client.start(f"exec verbs-check flood {server.address} {perftest.MESSAGE}")
    client.until("rdma resource show cm_id | grep -q 'state CONNECT .*verbs-check'")
    yield
    if writer.ended.is_set():
        raise host.LabError(f"the bulk traffic ended early:\n{writer.output}")
    for job in writer, listener:
        job.stop("KILL")


def _transfers(client: Node, server: Node, loaded: bool) -> dict[str, list[float]]:
    got = {kind: [perftest.bandwidth(kind, client, server) for _ in range(_RUNS)]
           for kind in ("write", "read")}
    # The RoCE host connects, so that its priority needs no policy in OpenSM.
    with _bulk(client, server) if loaded else contextlib.nullcontext():
        trips = [_round_trip(server, client, loaded) for _ in range(_RUNS)]
    return {**got, "median": [trip[0] for trip in trips], "tail": [trip[1] for trip in trips]}


def transfers() -> list[Figure]:
    build.tools("test-programs", "build/tools/echo-bench")
    with Lab(kernels.DEFAULT) as lab:
        guest = lab.guest("rxe", clock="repeatable")
        near = _transfers(*pairs.two_rxes(guest, routed=False), loaded=False)
        far = _transfers(*pairs.two_rxes(guest, routed=True), loaded=True)
    with Lab(kernels.DEFAULT) as lab:
        hcas = _transfers(*pairs.two_hcas(lab.guest("hcas", clock="repeatable")), loaded=False)
    with Lab(kernels.DEFAULT) as lab:
        net = Routed.on_veth(lab.guest("gateway", clock="repeatable")).set_up(mtu=9000)
        gateway = _transfers(net.ib, net.roce, loaded=True)
    return [*(Figure(f"ib_{kind}_bw, {name}", "MiB/s", Ratio(ours[kind], peer[kind]), target, True)
              for name, ours, peer, target in (("through the gateway", gateway, far, 1.0),
                                               ("HCA to HCA", hcas, near, 1.5))
              for kind in ("write", "read")),
            Figure("Round trip, HCA to HCA", "instructions", Ratio(hcas["median"], near["median"]),
                   0.7),
            *(Figure(f"Round trip beside bulk traffic, {name}", "ns",
                     Ratio(gateway[key], far[key]), 1.0)
              for name, key in (("median", "median"), ("99th percentile", "tail")))]
