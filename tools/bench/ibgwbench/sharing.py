# SPDX-License-Identifier: GPL-2.0-or-later
"""How many cache lines two CPUs share while they forward."""

from ibgwlab import build, cache_lines, kernels
from ibgwlab.lab import Lab

from .figures import DIRECTIONS, at_most


def run() -> None:
    build.tools("test-programs")
    print("\nCache lines of ibgw's that one CPU writes and the other touches\n")
    print(f"{'direction':<15}{'two ports':>10}{'one port':>10}", flush=True)
    worst = 0
    with Lab(kernels.DEFAULT) as lab:
        tracer = cache_lines.Tracer(lab)
        for direction, to_roce in DIRECTIONS.items():
            two, one = cache_lines.compare(tracer, to_roce)
            print(f"{direction:<15}{len(two):>10}{len(one):>10}  {' '.join(two)}", flush=True)
            worst = max(worst, len(two))
    print()
    at_most("Lines that two ports share", worst, 0)
