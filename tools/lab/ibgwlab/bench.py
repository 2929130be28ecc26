# SPDX-License-Identifier: GPL-2.0-or-later
"""`make bench`. Documentation/reference/performance.md explains the methods."""

import statistics
import time
from typing import Callable, Optional, Sequence

from . import (build, figures, host, incast, kernels, load, packages, shares, sharing, speed,
               storage)
from .arena import RATE, Arena
from .bottleneck import Bottleneck
from .crowd import Crowd
from .lab import Lab
from .redundant import Redundant
from .topology import Relayed, Routed

_DIRECTIONS = {"to RoCE": True, "to InfiniBand": False}
_QUIET_SECONDS = 5


def _verdict(claim: str, ratio: float, limit: float) -> None:
    print(f"{claim}: {ratio:.3f} (goal: at most {limit}; {'met' if ratio <= limit else 'MISSED'})")


def _floor(claim: str, value: float, least: float) -> None:
    print(f"{claim}: {value:.3f} (goal: at least {least}; {'met' if value >= least else 'MISSED'})")


def _sharing() -> None:
    build.tools("test-programs")
    print("\nCache lines of ibgw's that one CPU writes and the other touches\n")
    print(f"{'direction':<15}{'two ports':>10}{'one port':>10}", flush=True)
    worst = 0
    with Lab(kernels.DEFAULT) as lab:
        tracer = sharing.Tracer(lab)
        for direction, to_roce in _DIRECTIONS.items():
            two, one = sharing.compare(tracer, to_roce)
            print(f"{direction:<15}{len(two):>10}{len(one):>10}  {' '.join(two)}", flush=True)
            worst = max(worst, len(two))
    print()
    _verdict("Lines that two ports share", worst, 0)


def _peers() -> None:
    print("\nA burst of new peers, learned on demand, in a fresh guest each\n")
    print(f"{'peers':>6}{'seconds to active':>19}{'KiB a peer':>12}", flush=True)
    seconds, memory = {}, {}
    for count in (100, 1000):
        with Lab(kernels.DEFAULT) as lab:
            crowd = Crowd.in_guest(lab.guest("bench", clock="repeatable"))
            seconds[count] = crowd.summon(count)
            memory[count] = crowd.memory_of_peers() / count / 1024
        print(f"{count:>6}{seconds[count]:>19.2f}{memory[count]:>12.1f}", flush=True)
    print()
    _verdict("KiB a peer, at worst", max(memory.values()), 16)
    _verdict("Time a peer, 1,000 against 100", seconds[1000] / seconds[100] / 10, 1)
    _verdict("Memory a peer, 1,000 against 100", memory[1000] / memory[100], 1)


def _shares() -> None:
    print(f"\nParts of a bottleneck of {shares.RATE // 10**6} Mbit/s, with weights of 1:2:4, "
          "and then with a strict priority too\n")
    print(f"{'scheduler':<28}{'1':>7}{'2':>7}{'4':>7}{'used':>7}{'strict':>8}", flush=True)
    errors, used, strict = [], [], []
    with Lab(kernels.DEFAULT) as lab:
        net = Bottleneck(lab.guest("bench", clock="steady"), opensm_settings="qos FALSE")
        for name, to_ib in {"ETS, to RoCE": False, "ETS, to InfiniBand": True,
                            "OpenSM's VL arbitration": True}.items():
            net.gateway.run(f"dcb ets set dev ibgw0 {shares.ETS}")
            if "OpenSM" in name:
                net.gateway.run("dcb ets set dev ibgw0 tc-bw all:0 0:100")
                net.restart_opensm(shares.ARBITRATION)
            parts = list(shares.measure(net, to_ib, shares.WEIGHTED).values())
            strict.append(shares.measure(net, to_ib, [3, shares.STRICT])[shares.STRICT])
            used.append(sum(parts))
            errors += [abs(part / used[-1] * 7 / weight - 1)
                       for part, weight in zip(parts, (1, 2, 4))]
            print(f"{name:<28}{''.join(f'{part:>7.3f}' for part in parts)}{used[-1]:>7.3f}"
                  f"{strict[-1]:>8.3f}", flush=True)
    print()
    _verdict("A weight's distance from its share, at worst", max(errors), 0.05)
    _floor("The bottleneck's use, at worst", min(used), 0.95)
    _floor("The strict priority's part, at worst", min(strict), 0.95)


def _incast() -> None:
    print(f"\nAn 8:1 incast on links of {RATE}, with a victim flow beside it\n")
    print(f"{'direction':<15}{'control':<8}{'drops':>7}{'resent':>8}{'pauses or stalls':>18}"
          f"{'Jain':>7}{'used':>7}{'victim':>8}{'p99 ms':>8}", flush=True)
    pairs = []
    with Lab(kernels.DEFAULT) as lab:
        arena = Arena(lab.guest("bench", clock="steady"), hosts=8)
        for direction, to_roce in _DIRECTIONS.items():
            got = {}
            for control in incast.CONTROLS:
                got[control] = one = incast.measure(arena, not to_roce, control)
                print(f"{direction:<15}{control:<8}{one.drops:>7}{one['retransmissions']:>8.0f}"
                      f"{one.pushbacks:>18}{one['fairness']:>7.3f}{one['utilization']:>7.3f}"
                      f"{one['victim_share']:>8.3f}{one['latency_p99_us'] / 1000:>8.0f}",
                      flush=True)
            pairs.append((got["dcqcn"], got["pfc"]))
    print(f"\nWith PFC and DCQCN, in the worse direction. The plots are in {incast.PAGES}.")
    _verdict("Packets lost or resent",
             max(both.drops + both["retransmissions"] for both, _ in pairs), 0)
    _verdict("Pauses or stalls, against PFC alone",
             max(both.pushbacks / alone.pushbacks for both, alone in pairs), 0.05)
    for claim, key, least in (("Jain's index", "fairness", 0.95),
                              ("The bottleneck's use", "utilization", 0.9),
                              ("The victim's rate, against alone", "victim_share", 0.8)):
        _floor(claim, min(both[key] for both, _ in pairs), least)


def _failover() -> None:
    print("\nSeconds of the slowest NVMe request under fio, with 16 peers in the share\n")
    print(f"{'client':<12}{'undisturbed':>13}{'gateway killed':>16}", flush=True)
    worst = 0.0
    with Lab(kernels.DEFAULT) as lab:
        net = Redundant(lab, tuned=True, peers=16)
        for name, client, server in ("InfiniBand", net.ib, net.roce), ("RoCE", net.roce, net.ib):
            slowest = []
            for killed in False, True:
                fio = net.start_fio(client, server)
                if killed:
                    net.kill_a()
                    # Asking the survivor would take the processors from its work.
                    time.sleep(_QUIET_SECONDS)
                net.wait_for_io(net.b if killed else net.a)
                report = net.stop_fio(fio)
                if report["error"]:
                    raise host.LabError(f"fio failed:\n{fio.output}")
                slowest.append(max(report[way]["lat_ns"]["max"] for way in ("read", "write")) / 1e9)
                storage.disconnect(client)
            print(f"{name:<12}{slowest[0]:>13.2f}{slowest[1]:>16.2f}", flush=True)
            worst = max(worst, slowest[1])
            net.replace_a()
        with net.split_brain():
            yielded = net.contest()
    print()
    _verdict("Seconds until I/O resumes, at worst", worst, 2)
    _verdict("Seconds until the second of two owners withdraws", yielded, 5)


def _mismatch() -> None:
    build.tools("test-programs")
    size, samples = 64 * load.MIB, 3
    figures.heading("64 MiB from rxe through a default gateway whose port is ten times slower")
    with Lab(kernels.DEFAULT) as lab:
        net = Routed.on_veth(lab.guest("bench", clock="steady")).set_up(mtu=9000)
        net.gateway.run("ibgwctl port set ibgw0 1 rate 50mbit")
        net.roce.run("ibgwctl qdisc add eth0 rate 500mbit")
        # With a timeout that lets rxe's window wait in the gateway, and nothing is resent.
        writes = [load.transfer("write", net.roce, net.ib, 1, size, ack_timeout=19)
                  for _ in range(samples)]
        ratios, losses = [], []
        for outstanding in 1, 16:
            before = net.stats()["drops"]["buffer_full"]
            ratios.append(figures.Ratio([load.transfer("read", net.ib, net.roce, 1, size,
                                                       outstanding) for _ in range(samples)],
                                        writes))
            losses.append((net.stats()["drops"]["buffer_full"] - before) / (samples * size / 4096))
            print(f"{f'Seconds of a READ with a depth of {outstanding}, and of a WRITE':<60}"
                  f"{ratios[-1]}", flush=True)
    print()
    _verdict("A READ's time against a WRITE's, at worst", max(one.value for one in ratios), 1.3)
    _verdict("A READ's packets that are dropped, at worst", max(losses), 0.02)


def _bandwidth(net: Routed, kind: str) -> float:
    """Not by perftest, whose server cannot share a kernel with a relay."""
    server = net.ib.serve(f"verbs-check serve {net.ib.address}", 7471)
    output = net.roce.run(f"verbs-check time {net.ib.address} {kind}")
    server.check()
    return float(output)


def _relay() -> None:
    build.tools("test-programs")
    kinds = "write", "read"
    rates = {}
    for topology in Routed, Relayed:
        with Lab(kernels.DEFAULT) as lab:
            net = topology.on_veth(lab.guest("bench", clock="steady")).set_up(mtu=9000)
            rates[topology] = [statistics.median(_bandwidth(net, kind) for _ in range(3))
                               for kind in kinds]
    print("\nMiB for each 10^9 guest instructions, at 64 KiB, with rxe as the client\n")
    print(f"{'operation':<11}{'translated':>11}{'relayed':>9}{'ratio':>8}")
    rows = list(zip(kinds, rates[Routed], rates[Relayed]))
    for kind, translated, relayed in rows:
        print(f"{kind:<11}{translated:>11.1f}{relayed:>9.1f}{relayed / translated:>8.2f}")
    print()
    _floor("The relay against translation, at worst",
           min(relayed / translated for _, translated, relayed in rows), 0.5)


PARTS: dict[str, Callable[[], Optional[list[figures.Figure]]]] = {
    "native": speed.native, "guest": speed.crossing, "transfers": speed.transfers,
    "sharing": _sharing, "relay": _relay, "peers": _peers, "shares": _shares, "incast": _incast,
    "mismatch": _mismatch, "failover": _failover}


def run(only: Sequence[str]) -> None:
    if set(only) - set(PARTS):
        raise host.LabError(f"the parts are {', '.join(PARTS)}")
    packages.install("test")
    found = [figure for name in only or PARTS for figure in PARTS[name]() or []]
    if found:
        figures.report(found)
