# SPDX-License-Identifier: GPL-2.0-or-later
"""The part `realtime`: nanoseconds on the native kernel, against a peer that gets lists."""

import argparse
import math
from dataclasses import dataclass, replace
from typing import Callable, Sequence

from ibgwlab import kernels
from ibgwlab.host import LabError
from ibgwlab.lab import Lab
from ibgwlab.topology.many_peers import ManyPeers, address
from ibgwlab.topology.replay import Replay, Slice, Stream

from . import bandwidth, profiles
from .figures import DIRECTIONS, Figure, Means, detail, heading

SECONDS = 30
_PAYLOAD, _SMALL_PAYLOAD = 4096, 64
_PEERS, _FLOWS = 16000, 100000
_PROFILE_SECONDS = 1.5
# With InfiniBand's or RoCE's headers and Ethernet's own, a packet takes this much of a line.
_BITS_ON_LINE = 8 * (_PAYLOAD + 82)
_LINE_RATES = 100, 400
_SOURCE, _DESTINATION = "203.0.113.2", "198.51.100.2"
_RULE = """nft 'add table inet bench
    add chain inet bench pass { type filter hook forward priority 0; }
    add rule inet bench pass udp dport 4791 counter accept'"""


@dataclass(frozen=True)
class _Case:
    replay: Replay
    to_roce: bool
    options: argparse.Namespace

    def crossing(self, size: int = _PAYLOAD) -> Stream:
        net = self.replay.net
        return self.replay.crossing(net.ib, [net.roce.address], self.to_roce, size)

    def forwarding(self, size: int = _PAYLOAD) -> Stream:
        return self.replay.forwarding([_SOURCE], [_DESTINATION], size)


def _default(case: _Case) -> dict[str, Stream]:
    return {"ibgw": case.crossing(), "forwarding": case.forwarding()}


def _firewall(case: _Case) -> dict[str, Stream]:
    for node in case.replay.net.gateway, case.replay.router:
        node.run(_RULE)
    return _default(case)


def _check_firewall(replay: Replay, packets: Sequence[int]) -> None:
    for node, count in zip((replay.net.gateway, replay.router), packets):
        rule = node.json("nft -j list chain inet bench pass")["nftables"][-1]["rule"]
        seen, = (step["counter"]["packets"] for step in rule["expr"] if "counter" in step)
        if seen != count:
            raise LabError(f"the {node.namespace}'s rule saw {seen} of {count} packets")


def _small(case: _Case) -> dict[str, Stream]:
    return {"ibgw": case.crossing(_SMALL_PAYLOAD), "forwarding": case.forwarding(_SMALL_PAYLOAD)}


def _many(case: _Case) -> dict[str, Stream]:
    replay, flows = case.replay, case.options.flows
    peers = [address(number) for number in range(case.options.peers)]
    ManyPeers.beside(replay.net).learn(len(peers))
    streams = {"ibgw": replay.crossing(replay.net.ib, peers, case.to_roce, _PAYLOAD, flows),
               "forwarding": replay.forwarding([_SOURCE], peers, _PAYLOAD, flows)}
    if not case.to_roce:
        # Like the gateway's packets, these have one destination, and so one route for each list.
        streams["forwarding from as many"] = replay.forwarding(peers, [_DESTINATION], _PAYLOAD,
                                                               flows)
    return streams


def _split(case: _Case) -> dict[str, Stream]:
    replay = case.replay
    host = replay.bench.add_second_host(mtu=1500)
    return {"ibgw": replay.crossing(host, [replay.net.roce.address], case.to_roce, _PAYLOAD),
            "a jumbo carrier": case.crossing()}


@dataclass(frozen=True)
class _Row:
    """`streams` gives ours, then the peer's, and then any that explain them. `check` gets the
    number of packets of each."""
    name: str
    target: float
    streams: Callable[[_Case], dict[str, Stream]]
    check: Callable[[Replay, Sequence[int]], None] = lambda replay, packets: None


_ROWS = {"default": _Row("default settings", 0.9, _default),
         "firewall": _Row("with a firewall rule", 1.5, _firewall, _check_firewall),
         "small": _Row("64-byte packets", 1.0, _small),
         "many": _Row("{peers:,} peers and {flows:,} flows", 1.0, _many),
         "split": _Row("1500-byte carrier", 2.5, _split)}
_SIDES = {"roce": True, "ib": False}


def _charged(streams: Sequence[Stream],
             slices: Sequence[Sequence[Slice]]) -> list[list[tuple[float, float]]]:
    """The nanoseconds and packets of each slice. A router has no timers and no worker to speak of,
    so the gateway's streams pay for all the background, in whichever slice it ran."""
    payers = sum(stream.crosses for stream in streams)
    background = [sum(each.background_ns for each in turn) / payers for turn in zip(*slices)]
    return [[(each.ns + stream.crosses * ns, each.packets) for each, ns in zip(own, background)]
            for stream, own in zip(streams, slices)]


def _measure(row: _Row, direction: str, options: argparse.Namespace) -> Figure:
    name = f"{row.name.format(**vars(options))}, {direction}"
    with Lab(kernels.NATIVE) as lab:
        replay = Replay(lab.guest("bench"))
        named = row.streams(_Case(replay, DIRECTIONS[direction], options))
        streams = list(named.values())
        replay.load(streams)
        slices = replay.run(options.seconds)
        packets = [sum(each.packets for each in own) for own in slices]
        row.check(replay, packets)
        counted = replay.counted()
        *hits, background_hits = replay.profile(_PROFILE_SECONDS)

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
    return Figure(f"Real time, {name}", "ns", ratios[0], row.target)


def _print_cores(figures: Sequence[Figure]) -> None:
    print(f"\nCores for one direction of a line, with {_PAYLOAD}-byte packets and no NIC's driver\n")
    print(f"{'':<60}" + "".join(f"{rate:>5} Gb/s" for rate in _LINE_RATES))
    for figure in figures:
        print(f"{figure.name:<60}" + "".join(
            f"{figure.ratio.centres[0] * rate / _BITS_ON_LINE:>10.2f}" for rate in _LINE_RATES))


def _positive(kind: Callable[[str], float], most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if math.isnan(value := kind(text)) or not 0 < value <= most:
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
    directions = [name for name, to_roce in DIRECTIONS.items()
                  if not options.to or _SIDES[options.to] == to_roce]
    measured = {key: [_measure(row, direction, options) for direction in directions]
                for key, row in _ROWS.items() if key in rows}
    figures = [figure for found in measured.values() for figure in found]
    if len(measured.get("default", [])) == len(DIRECTIONS):
        figures.insert(0, replace(max(measured["default"], key=lambda each: each.ratio.value),
                                  name="Real time, default settings, the worse direction"))
    figures += bandwidth.run([kind for kind in bandwidth.KINDS if kind in rows], options.seconds)
    if full := [figure for key, found in measured.items() if key != "small" for figure in found]:
        _print_cores(full)
    return [replace(figure, recorded=options.seconds >= SECONDS) for figure in figures]
