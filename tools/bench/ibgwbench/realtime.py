# SPDX-License-Identifier: GPL-2.0-or-later
"""The part `realtime`: nanoseconds on the native kernel, against a peer that gets lists."""

import argparse
from dataclasses import dataclass, replace
from typing import Callable, Optional, Sequence

from ibgwlab import kernels
from ibgwlab.host import LabError
from ibgwlab.lab import Lab
from ibgwlab.topology.bench_netdev import BenchNet
from ibgwlab.topology.many_peers import ManyPeers, address
from ibgwlab.topology.replay import QUIET_OPENSM, Replay, Slice, Stream

from . import bandwidth, profiles
from .figures import DIRECTIONS, Figure, Means, detail, heading

SECONDS = 30
_PAYLOAD, _SMALL_PAYLOAD = 4096, 64
_PEERS, _FLOWS = 16000, 100000
_PROFILE_SECONDS = 2
# With its headers, and Ethernet's preamble, FCS and gap, a packet takes this much of a line.
_BITS_ON_LINE = 8 * (_PAYLOAD + 82)
_LINE_RATES = 100, 400
_SOURCE, _DESTINATION = "203.0.113.2", "198.51.100.2"
_RULE = """nft 'flush ruleset; add table inet bench
    add chain inet bench pass { type filter hook forward priority 0; }
    add rule inet bench pass udp dport 4791 counter accept'"""

# For a direction: our stream, then the peer's, and then any that explain them.
Streams = Callable[[bool], dict[str, Stream]]


def _one_flow(replay: Replay, size: int = _PAYLOAD, cold: bool = False) -> Streams:
    net = replay.net
    return lambda to_roce: {
        "ibgw": replace(replay.crossing(net.ib, [net.roce.address], to_roce, size), cold=cold),
        "forwarding": replace(replay.forwarding([_SOURCE], [_DESTINATION], size), cold=cold)}


def _firewall(replay: Replay, _: argparse.Namespace) -> Streams:
    def streams(to_roce: bool) -> dict[str, Stream]:
        for node in replay.net.gateway, replay.router:
            node.run(_RULE)
        return _one_flow(replay)(to_roce)

    return streams


def _check_firewall(replay: Replay, packets: Sequence[int]) -> None:
    for node, count in zip((replay.net.gateway, replay.router), packets):
        rule = node.json("nft -j list chain inet bench pass")["nftables"][-1]["rule"]
        seen, = (step["counter"]["packets"] for step in rule["expr"] if "counter" in step)
        if seen != count:
            raise LabError(f"the {node.namespace}'s rule saw {seen} of {count} packets")


def _many(replay: Replay, options: argparse.Namespace) -> Streams:
    peers, sizes = [address(number) for number in range(options.peers)], (_PAYLOAD, options.flows)
    ManyPeers.beside(replay.net).learn(len(peers))

    def streams(to_roce: bool) -> dict[str, Stream]:
        found = {"ibgw": replay.crossing(replay.net.ib, peers, to_roce, *sizes),
                 "forwarding": replay.forwarding([_SOURCE], peers, *sizes)}
        if not to_roce:
            # Like the gateway's, these packets have one destination, and so one route for a list.
            found["forwarding from as many"] = replay.forwarding(peers, [_DESTINATION], *sizes)
        return found

    return streams


def _split(replay: Replay, _: argparse.Namespace) -> Streams:
    hosts = {"ibgw": replay.bench.add_second_host(mtu=1500), "a jumbo carrier": replay.net.ib}
    return lambda to_roce: {
        name: replay.crossing(host, [replay.net.roce.address], to_roce, _PAYLOAD)
        for name, host in hosts.items()}


def _qdisc(replay: Replay, _: argparse.Namespace) -> Streams:
    for node in replay.net.gateway, replay.router:
        node.run("for dev in eth0 eth1; do tc qdisc add dev $dev root fq_codel; done")
    return _one_flow(replay)


@dataclass(frozen=True)
class _Row:
    """Without a target, it shows how much the others depend on what they leave out. `check` gets
    the number of packets of each stream."""
    name: str
    target: Optional[float]
    set_up: Callable[[Replay, argparse.Namespace], Streams]
    check: Callable[[Replay, Sequence[int]], None] = lambda replay, packets: None


_ROWS = {"default": _Row("default settings", 0.9, lambda replay, _: _one_flow(replay)),
         "firewall": _Row("with a firewall rule", 1.5, _firewall, _check_firewall),
         "small": _Row("64-byte packets", 1.0, lambda replay, _: _one_flow(replay, _SMALL_PAYLOAD)),
         "many": _Row("{peers:,} peers and {flows:,} flows", 1.0, _many),
         "split": _Row("1500-byte carrier", 2.5, _split),
         "cold": _Row("payloads in memory", None, lambda replay, _: _one_flow(replay, cold=True)),
         "qdisc": _Row("with fq_codel", None, _qdisc)}
_SIDES = {"roce": True, "ib": False}


def _charged(streams: Sequence[Stream],
             slices: Sequence[Sequence[Slice]]) -> list[list[tuple[float, float]]]:
    """The nanoseconds and packets of each slice. A router has no timers and no worker to speak of,
    so the gateway's streams pay for all the background, in whichever slice it ran."""
    payers = sum(stream.crosses for stream in streams)
    background = [sum(each.background_ns for each in turn) / payers for turn in zip(*slices)]
    return [[(each.ns + stream.crosses * ns, each.packets) for each, ns in zip(own, background)]
            for stream, own in zip(streams, slices)]


def _measure(name: str, row: _Row, replay: Replay, named: dict[str, Stream],
             seconds: float) -> Means:
    streams = list(named.values())
    replay.load(streams)
    slices = replay.run(seconds)
    packets = [sum(each.packets for each in own) for own in slices]
    row.check(replay, packets)
    counted = replay.counted()
    *hits, background_hits = replay.profile(min(seconds, _PROFILE_SECONDS))

    ours, *others = _charged(streams, slices)
    ratios = [Means.of(ours, other) for other in others]
    heading(f"Nanoseconds for each packet on the native kernel: {name}")
    for peer, ratio in zip(list(named)[1:], ratios):
        detail(f"against {peer}", ratio)
        detail("  the median slice", ratio.of_medians())
    print("\nThe gateway counted", ", ".join(f"{count:,} {key}" for key, count in counted.items()))
    own_ns = [sum(each.ns for each in own) / count for own, count in zip(slices, packets)]
    for who, found, ns in zip(named, hits, own_ns):
        profiles.show(f"{name}, {who}", found, ns)
    profiles.show(f"{name}, background", background_hits, ratios[0].centres[0] - own_ns[0])
    return ratios[0]


def _run_row(row: _Row, options: argparse.Namespace) -> dict[str, Means]:
    """By the name of the row with each direction. Each gets a gateway that has no flows yet."""
    found = {}
    for direction, to_roce in DIRECTIONS.items():
        if options.to and _SIDES[options.to] != to_roce:
            continue
        with Lab(kernels.NATIVE) as lab:
            replay = Replay(BenchNet(lab.guest("bench"), opensm_options=QUIET_OPENSM))
            streams = row.set_up(replay, options)(to_roce)
            name = f"{row.name.format(**vars(options))}, {direction}"
            replay.settle()
            found[name] = _measure(name, row, replay, streams, options.seconds)
    return found


def _print_cores(ratios: dict[str, Means]) -> None:
    print(f"\nCores for one direction of a line, with {_PAYLOAD}-byte packets and no driver\n")
    print(f"{'':<60}" + "".join(f"{rate:>5} Gb/s" for rate in _LINE_RATES))
    for name, ratio in ratios.items():
        print(f"{name:<60}" + "".join(f"{ratio.centres[0] * rate / _BITS_ON_LINE:>10.2f}"
                                      for rate in _LINE_RATES))


def _positive(kind: Callable[[str], float], most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) <= most:
            raise argparse.ArgumentTypeError(f"give more than 0 and at most {most}, not {text}")
        return value
    return number


def add_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for the part `realtime`")
    group.add_argument("--row", action="append", choices=[*_ROWS, *bandwidth.KINDS],
                       help="run only this row; may be repeated")
    group.add_argument("--to", choices=_SIDES, help="run only this direction")
    group.add_argument("--seconds", type=_positive(float, 100), default=SECONDS,
                       help=f"for each side of a row; less than {SECONDS} is not recorded")
    group.add_argument("--peers", type=_positive(int, _PEERS), default=_PEERS,
                       help="in the row `many`")
    group.add_argument("--flows", type=_positive(int, 10 * _FLOWS), default=_FLOWS, help="likewise")


def run(options: argparse.Namespace) -> list[Figure]:
    rows = options.row or [*_ROWS, *bandwidth.KINDS]
    measured = {key: _run_row(row, options) for key, row in _ROWS.items() if key in rows}
    if full := {name: ratio for key, found in measured.items() if key != "small"
                for name, ratio in found.items()}:
        _print_cores(full)
    if len(both := measured.get("default", {})) == len(DIRECTIONS):
        both[f"{_ROWS['default'].name}, the worse direction"] = max(both.values(),
                                                                    key=lambda ratio: ratio.value)
    figures = [Figure(f"Real time, {name}", "ns", ratio, target)
               for key, found in measured.items() if (target := _ROWS[key].target)
               for name, ratio in found.items()]
    figures += bandwidth.run([kind for kind in bandwidth.KINDS if kind in rows], options.seconds)
    return [replace(figure, recorded=options.seconds >= SECONDS) for figure in figures]
