# SPDX-License-Identifier: GPL-2.0-or-later
"""An 8:1 incast, with a victim beside it, under each kind of control."""

from dataclasses import dataclass
from typing import Any, Optional

from ibgwlab import kernels
from ibgwlab.host import BUILD
from ibgwlab.lab import Lab
from ibgwlab.topology.validation import RATE, ValidationNet

from .figures import DIRECTIONS, at_least, at_most

CONTROLS = {"none": (False, False), "pfc": (True, False), "dcqcn": (True, True)}
PAGES = BUILD / "bench"
_OPTIONS = "--bytes 32m --time-limit 30"


@dataclass(frozen=True)
class Outcome:
    summary: dict[str, Optional[float]]
    drops: int
    pauses_or_stalls: int

    def __getitem__(self, key: str) -> float:
        value = self.summary[key]
        return float("nan") if value is None else value


def _counts(net: ValidationNet, to_ib: bool) -> tuple[int, int]:
    """Drops, and the pause frames or the HCAs' credit stalls."""
    priority = net.priority()
    stalls = sum(node.counters()["link_credit_stalls"] for node in net.ib)
    return priority["drops"], priority["pauses_sent"] if to_ib else stalls


def measure(net: ValidationNet, to_ib: bool, control: str) -> Outcome:
    page = f"incast-to-{'ib' if to_ib else 'roce'}-{control}.html"
    net.set_control(*CONTROLS[control])
    before = _counts(net, to_ib)
    report: Any = net.report("victim",
                             f"{_OPTIONS} --html /share/{page} {'' if to_ib else '--reverse'}")
    after = _counts(net, to_ib)
    net.keep_page(page, PAGES)
    return Outcome(report["summary"], after[0] - before[0], after[1] - before[1])


def run() -> None:
    print(f"\nAn 8:1 incast on links of {RATE}, with a victim flow beside it\n")
    print(f"{'direction':<15}{'control':<8}{'drops':>7}{'resent':>8}{'pauses or stalls':>18}"
          f"{'Jain':>7}{'used':>7}{'victim':>8}{'p99 ms':>8}", flush=True)
    pairs = []
    with Lab(kernels.DEFAULT) as lab:
        net = ValidationNet(lab.guest("bench", clock="steady"), hosts=8)
        for direction, to_roce in DIRECTIONS.items():
            got = {}
            for control in CONTROLS:
                got[control] = one = measure(net, not to_roce, control)
                print(f"{direction:<15}{control:<8}{one.drops:>7}{one['retransmissions']:>8.0f}"
                      f"{one.pauses_or_stalls:>18}{one['fairness']:>7.3f}{one['utilization']:>7.3f}"
                      f"{one['victim_share']:>8.3f}{one['latency_p99_us'] / 1000:>8.0f}",
                      flush=True)
            pairs.append((got["dcqcn"], got["pfc"]))
    print(f"\nWith PFC and DCQCN, in the worse direction. The plots are in {PAGES}.")
    at_most("Packets lost or resent",
            max(both.drops + both["retransmissions"] for both, _ in pairs), 0)
    at_most("Pauses or stalls, against PFC alone",
            max(both.pauses_or_stalls / alone.pauses_or_stalls for both, alone in pairs), 0.05)
    for name, key, least in (("Jain's index", "fairness", 0.95),
                             ("The bottleneck's use", "utilization", 0.9),
                             ("The victim's rate, against alone", "victim_share", 0.8)):
        at_least(name, min(both[key] for both, _ in pairs), least)
