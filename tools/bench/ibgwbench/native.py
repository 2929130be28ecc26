# SPDX-License-Identifier: GPL-2.0-or-later
"""The time that this machine's processor takes to translate a packet, with no guest."""

import itertools
import re
from pathlib import Path

from ibgwlab import build, host

from .figures import Figure, Ratio


def run() -> list[Figure]:
    build.tools("build/tools/wire-bench")
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"\nThe native figures are from {model[1] if model else 'an unknown processor'}.")
    ns = {tuple(words[:5]): list(map(float, words[5:])) for words in
          map(str.split, host.run(host.BUILD / "tools/wire-bench").splitlines())}
    figures = []
    for peer, size, who, target in ("ISA-L", "4096", "peer", 0.3), ("64 bytes", "64", "ours", 1.1):
        for family, side in itertools.product(("IPv4", "IPv6"), ("RoCE", "InfiniBand")):
            warm, cold = (Ratio(ns[family, "4096", side, cache, "ours"],
                                ns[family, size, side, cache, who]) for cache in ("warm", "cold"))
            figures.append(Figure(f"Native, {family} to {side}, against {peer}", "ns", warm, target,
                                  cold=cold))
    return figures
