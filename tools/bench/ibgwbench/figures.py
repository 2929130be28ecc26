# SPDX-License-Identifier: GPL-2.0-or-later
"""Prints the results, and whether they meet their targets."""

import json
import statistics
from dataclasses import dataclass
from typing import Any, Optional, Self, Sequence

from ibgwlab.host import BUILD, say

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
    def centres(self) -> tuple[float, float]:
        """Our figure, and the peer's."""
        return statistics.median(self.ours), statistics.median(self.peer)

    @property
    def value(self) -> float:
        ours, peer = self.centres
        return ours / peer

    @property
    def spread(self) -> tuple[float, float]:
        ours, peer = _ends(self.ours), _ends(self.peer)
        return ours[0] / peer[1], ours[1] / peer[0]

    def fields(self) -> dict[str, object]:
        ours, peer = self.centres
        return {"ours": ours, "peer": peer, "ratio": self.value, "spread": self.spread}

    def __str__(self) -> str:
        return (f"{self.centres[0]:>10.1f}{self.centres[1]:>10.1f}"
                f"{self.value:>7.3f}  {self.spread[0]:.2f}-{self.spread[1]:.2f}")


@dataclass(frozen=True)
class Means(Ratio):
    """Its figures are totals over totals, so the rare slow sample counts in full."""
    means: tuple[float, float]

    @classmethod
    def of(cls, ours: Sequence[tuple[float, float]], peer: Sequence[tuple[float, float]]) -> Self:
        """Each sample is a numerator and a denominator."""
        def mean(samples: Sequence[tuple[float, float]]) -> float:
            return sum(above for above, _ in samples) / sum(below for _, below in samples)

        def quotients(samples: Sequence[tuple[float, float]]) -> list[float]:
            return [above / below for above, below in samples if below]

        return cls(quotients(ours), quotients(peer), (mean(ours), mean(peer)))

    @property
    def centres(self) -> tuple[float, float]:
        return self.means

    def of_medians(self) -> Ratio:
        return Ratio(self.ours, self.peer)


@dataclass(frozen=True)
class Figure:
    name: str
    unit: str
    ratio: Ratio
    target: float
    at_least: bool = False
    cold: Optional[Ratio] = None
    recorded: bool = True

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


def _earlier_rows() -> dict[str, Any]:
    try:
        return {row["name"]: row for row in json.loads(RESULTS.read_text())}
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError):
        say(f"{RESULTS} has no rows that can be read, and is replaced")
        return {}


def report(figures: Sequence[Figure], complete: bool) -> None:
    """Unless the figures are `complete`, the file keeps its other rows."""
    heading("Against the targets")
    for figure in figures:
        print(f"{f'{figure.name} ({figure.unit})':<60}{figure.ratio}  "
              f"{'>=' if figure.at_least else '<='} {figure.target} "
              f"{'met' if figure.met else 'MISSED'}")
        if figure.cold:
            detail("  with cold caches", figure.cold)
    rows = {figure.name: {
        "name": figure.name, **figure.ratio.fields(), "target": figure.target, "met": figure.met,
        "bound": "at least" if figure.at_least else "at most", "unit": figure.unit,
        "cold": figure.cold and figure.cold.fields()} for figure in figures if figure.recorded}
    if rows:
        rows = {**({} if complete else _earlier_rows()), **rows}
        RESULTS.write_text(json.dumps(list(rows.values()), indent=1) + "\n")
        print(f"\nThese are in {RESULTS} too.")
