# SPDX-License-Identifier: GPL-2.0-or-later
"""Prints the results, and whether they meet their targets."""

import json
import statistics
from dataclasses import dataclass
from typing import Optional, Sequence

from ibgwlab.host import BUILD

RESULTS = BUILD / "bench.json"
# Each direction's name, and whether it is toward RoCE.
DIRECTIONS = {"to RoCE": True, "to InfiniBand": False}


def _ends(samples: Sequence[float]) -> tuple[float, float]:
    """The tenth and the ninetieth percentile, or of a few samples the least and the most."""
    ordered, tenth = sorted(samples), len(samples) // 10
    return ordered[tenth], ordered[-1 - tenth]


@dataclass(frozen=True)
class Ratio:
    ours: Sequence[float]
    peer: Sequence[float]

    @property
    def value(self) -> float:
        return statistics.median(self.ours) / statistics.median(self.peer)

    @property
    def spread(self) -> tuple[float, float]:
        ours, peer = _ends(self.ours), _ends(self.peer)
        return ours[0] / peer[1], ours[1] / peer[0]

    def fields(self) -> dict[str, object]:
        return {"ours": statistics.median(self.ours), "peer": statistics.median(self.peer),
                "ratio": self.value, "spread": self.spread}

    def __str__(self) -> str:
        return (f"{statistics.median(self.ours):>10.1f}{statistics.median(self.peer):>10.1f}"
                f"{self.value:>7.3f}  {self.spread[0]:.2f}-{self.spread[1]:.2f}")


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    ratio: Ratio
    target: float
    at_least: bool = False
    cold: Optional[Ratio] = None

    @property
    def met(self) -> bool:
        return self.ratio.value >= self.target if self.at_least else self.ratio.value <= self.target


def heading(title: str) -> None:
    print(f"\n{title}\n\n{'':<60}{'ours':>10}{'peer':>10}{'ratio':>7}  spread", flush=True)


def detail(name: str, ratio: Ratio) -> None:
    """A figure that explains others, and has no target."""
    print(f"{name:<60}{ratio}", flush=True)


def at_most(name: str, ratio: float, limit: float) -> None:
    print(f"{name}: {ratio:.3f} (goal: at most {limit}; {'met' if ratio <= limit else 'MISSED'})")


def at_least(name: str, value: float, least: float) -> None:
    print(f"{name}: {value:.3f} (goal: at least {least}; {'met' if value >= least else 'MISSED'})")


def report(figures: Sequence[Figure]) -> None:
    heading("Against the targets")
    for figure in figures:
        print(f"{f'{figure.name} ({figure.unit})':<60}{figure.ratio}  "
              f"{'>=' if figure.at_least else '<='} {figure.target} "
              f"{'met' if figure.met else 'MISSED'}")
        if figure.cold:
            detail("  with cold caches", figure.cold)
    RESULTS.write_text(json.dumps([
        {"name": figure.name, **figure.ratio.fields(), "target": figure.target, "met": figure.met,
         "bound": "at least" if figure.at_least else "at most", "unit": figure.unit,
         "cold": figure.cold and figure.cold.fields()} for figure in figures], indent=1) + "\n")
    print(f"\nThese are in {RESULTS} too.")
