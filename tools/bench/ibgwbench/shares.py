# SPDX-License-Identifier: GPL-2.0-or-later
"""How a bottleneck is shared between priorities that all want the whole of it."""

import json
from typing import Sequence

from ibgwlab import kernels
from ibgwlab.lab import Lab
from ibgwlab.topology.bottleneck import Bottleneck, Flow

from .figures import at_least, at_most

RATE = 100_000_000
WEIGHTED = (1, 2, 3)
STRICT = 6
ETS = "tc-bw all:0 1:14 2:29 3:57"
ARBITRATION = "qos_high_limit 255\nqos_vlarb_high 6:64\nqos_vlarb_low 0:1,1:16,2:32,3:64"
_SECONDS = 2


def _delivered(lines: Sequence[str], side: str) -> tuple[float, list[int]]:
    """The time, and each priority's bytes that have left its queue."""
    counters, rows = json.loads(lines[1]), json.loads(lines[2])
    return float(lines[0]), [counted[f"to_{side}_bytes"] - row[f"to_{side}"]
                             for counted, row in zip(counters, rows)]


def measure(net: Bottleneck, to_ib: bool, priorities: Sequence[int]) -> dict[int, float]:
    """The part of the bottleneck's rate that each priority gets."""
    net.gateway.run("dcb pfc set dev ibgw0 prio-pfc all:on; ibgwctl qos set ibgw0 storm-ms 0")
    net.set_rates(ports=str(RATE) if to_ib else "none", uplinks="none" if to_ib else str(RATE),
                  roce_hosts="none")
    ends = (net.roce[0], net.ib[0]) if to_ib else (net.ib[0], net.roce[0])
    # The RoCE host connects either direction, so that the priority needs no policy in OpenSM.
    jobs = net.start([Flow(*ends, "write" if to_ib else "read", priority)
                      for priority in priorities])
    sample = """echo $EPOCHREALTIME
                ibgwctl -j priority stats ibgw0; ibgwctl -j priority show ibgw0"""
    lines = net.gateway.run(f"({sample}) > /dev/null; sleep 0.3; {sample}; "
                            f"sleep {_SECONDS}; {sample}").splitlines()
    net.stop(jobs)
    (start, before), (end, after) = (_delivered(part, "ib" if to_ib else "eth")
                                     for part in (lines[:3], lines[3:]))
    return {priority: (after[priority] - before[priority]) * 8 / (end - start) / RATE
            for priority in priorities}


def run() -> None:
    print(f"\nParts of a bottleneck of {RATE // 10**6} Mbit/s, with weights of 1:2:4, "
          "and then with a strict priority too\n")
    print(f"{'scheduler':<28}{'1':>7}{'2':>7}{'4':>7}{'used':>7}{'strict':>8}", flush=True)
    errors, used, strict = [], [], []
    with Lab(kernels.DEFAULT) as lab:
        net = Bottleneck(lab.guest("bench", clock="steady"), opensm_settings="qos FALSE")
        for name, to_ib in {"ETS, to RoCE": False, "ETS, to InfiniBand": True,
                            "OpenSM's VL arbitration": True}.items():
            net.gateway.run(f"dcb ets set dev ibgw0 {ETS}")
            if "OpenSM" in name:
                net.gateway.run("dcb ets set dev ibgw0 tc-bw all:0 0:100")
                net.restart_opensm(ARBITRATION)
            parts = list(measure(net, to_ib, WEIGHTED).values())
            strict.append(measure(net, to_ib, [3, STRICT])[STRICT])
            used.append(sum(parts))
            errors += [abs(part / used[-1] * 7 / weight - 1)
                       for part, weight in zip(parts, (1, 2, 4))]
            print(f"{name:<28}{''.join(f'{part:>7.3f}' for part in parts)}{used[-1]:>7.3f}"
                  f"{strict[-1]:>8.3f}", flush=True)
    print()
    at_most("A weight's distance from its share, at worst", max(errors), 0.05)
    at_least("The bottleneck's use, at worst", min(used), 0.95)
    at_least("The strict priority's part, at worst", min(strict), 0.95)
