# SPDX-License-Identifier: GPL-2.0-or-later
"""How many cache lines two CPUs share while they forward."""

from ibgwlab import build, cache_lines, kernels
from ibgwlab.lab import Lab

from .figures import DIRECTIONS, at_most


def run() -> None:
    build.tools("test-programs")
    print("\nCache lines of ibgw's that one CPU writes and the other touches\n")
    print(f"{'direction':<15}{'two ports':>10}{'two channels':>14}{'one channel':>13}", flush=True)
    worst = 0
    with Lab(kernels.DEFAULT) as lab:
        tracer = cache_lines.Tracer(lab)
        for direction, to_roce in DIRECTIONS.items():
            ports, channels, one = cache_lines.compare(tracer, to_roce)
            print(f"{direction:<15}{len(ports):>10}{len(channels):>14}{len(one):>13}  "
                  f"{' '.join(ports + channels)}", flush=True)
            worst = max(worst, len(ports), len(channels))
    print()
    at_most("Lines that two ports or two channels share", worst, 0)
