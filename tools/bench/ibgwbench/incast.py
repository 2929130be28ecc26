# SPDX-License-Identifier: GPL-2.0-or-later
"""An 8:1 incast, with a victim beside it, under each kind of control."""

from dataclasses import dataclass
from typing import Any, Optional, Sequence

from ibgwlab import kernels
from ibgwlab.host import BUILD
from ibgwlab.lab import Lab
from ibgwlab.topology.validation import RATE, ValidationNet

from .figures import DIRECTIONS, Figure, Ratio

CONTROLS = {"none": (False, False), "pfc": (True, False), "dcqcn": (True, True)}
PAGES = BUILD / "bench"
RUNS = 5
_OPTIONS = "--bytes 32m --time-limit 30"


@dataclass(frozen=True)
class Outcome:
    summary: dict[str, Optional[float]]
    drops: int
    pauses_or_stalls: int

    def __getitem__(self, key: str) -> float:
        value = self.summary[key]
        return float("nan") if value is None else value


@dataclass(frozen=True)
class Worst(Ratio):
    """Our figure is that of the worst run, against the peer's only one."""
    worst: float

    @property
    def centres(self) -> tuple[float, float]:
        return self.worst, self.peer[0]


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


def _print_row(direction: str, control: str, one: Outcome, verdict: str = "") -> None:
    print(f"{direction:<15}{control:<8}{one.drops:>7}{one['retransmissions']:>8.0f}"
          f"{one.pauses_or_stalls:>18}{one['fairness']:>7.3f}{one['utilization']:>7.3f}"
          f"{one['victim_share']:>8.3f}{one['latency_p99_us'] / 1000:>8.0f}  {verdict}".rstrip(),
          flush=True)


def _judge(direction: str, runs: Sequence[Outcome], pfc: Outcome) -> list[Figure]:
    """The worst of DCQCN's `runs` against each target."""
    def figure(name: str, unit: str, values: list[float], peer: float, target: float,
               at_least: bool = False) -> Figure:
        worst = min(values) if at_least else max(values)
        return Figure(f"Incast {direction}: {name}", unit, Worst(values, [peer], worst), target,
                      at_least)

    def share(name: str, key: str, least: float) -> Figure:
        # What a run could not measure misses its target.
        return figure(name, "%", [100 * (one.summary[key] or 0) for one in runs], 100, least, True)

    return [figure("lost or resent", "packets",
                   [one.drops + one["retransmissions"] for one in runs], 1, 0),
            figure("pauses or stalls", "count", [one.pauses_or_stalls for one in runs],
                   pfc.pauses_or_stalls, 0.05),
            share("Jain's index", "fairness", 0.95), share("link utilization", "utilization", 0.9),
            share("victim's share", "victim_share", 0.8)]


def _run_direction(net: ValidationNet, direction: str, to_ib: bool) -> list[Figure]:
    _print_row(direction, "none", measure(net, to_ib, "none"))
    pfc = measure(net, to_ib, "pfc")
    _print_row(direction, "pfc", pfc)
    runs = []
    for _ in range(RUNS):
        runs.append(measure(net, to_ib, "dcqcn"))
        missed = [figure.name.partition(": ")[2]
                  for figure in _judge(direction, runs[-1:], pfc) if not figure.met]
        _print_row(direction, "dcqcn", runs[-1],
                   f"MISSED: {', '.join(missed)}" if missed else "met")
    return _judge(direction, runs, pfc)


def run() -> list[Figure]:
    print(f"\nAn 8:1 incast on links of {RATE}, with a victim flow beside it\n")
    print(f"{'direction':<15}{'control':<8}{'drops':>7}{'resent':>8}{'pauses or stalls':>18}"
          f"{'Jain':>7}{'used':>7}{'victim':>8}{'p99 ms':>8}  targets", flush=True)
    with Lab(kernels.DEFAULT) as lab:
        net = ValidationNet(lab.guest("bench", clock="steady"), hosts=8)
        found = [figure for direction, to_roce in DIRECTIONS.items()
                 for figure in _run_direction(net, direction, not to_roce)]
    print(f"\nThe worst of DCQCN's {RUNS} runs counts, with its pauses or stalls against those of "
          f"PFC alone.\nThe plots of the last run are in {PAGES}.")
    return found
