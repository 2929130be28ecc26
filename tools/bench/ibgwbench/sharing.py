# SPDX-License-Identifier: GPL-2.0-or-later
"""How many cache lines two CPUs share while they forward."""

from ibgwlab import build, cache_lines, kernels
from ibgwlab.lab import Lab

from .figures import DIRECTIONS, at_most


def run() -> None:
    build.tools("test-programs")
    print("\nCache lines of ibgw's that one CPU writes and the other touches\n")
    print(f"{'':<30}{'per packet':>11}{'per list':>10}", flush=True)
    worst = 0
    with Lab(kernels.DEFAULT) as lab:
        tracer = cache_lines.Tracer(lab)
        for direction, to_roce in DIRECTIONS.items():
            ports, channels, one = cache_lines.compare(tracer, to_roce)
            for name, lines in [("two ports", ports), ("two channels", channels),
                                ("one channel", one)]:
                print(f"{f'{direction}, {name}':<30}{len(lines.per_packet):>11}"
                      f"{len(lines.per_list):>10}  {' '.join(lines.per_packet + lines.per_list)}",
                      flush=True)
            worst = max(worst, len(ports.per_packet), len(channels.per_packet))
    print()
    at_most("Lines that two ports or two channels share per packet", worst, 0)
