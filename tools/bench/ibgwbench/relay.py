# SPDX-License-Identifier: GPL-2.0-or-later
"""The relay's bandwidth, against that of translation."""

import statistics

from ibgwlab import build, kernels
from ibgwlab.lab import Lab
from ibgwlab.topology import Relayed, Routed

from .figures import at_least


def _bandwidth(net: Routed, kind: str) -> float:
    """Not by perftest, whose server cannot share a kernel with a relay."""
    server = net.ib.serve(f"verbs-check serve {net.ib.address}", 7471)
    output = net.roce.run(f"verbs-check time {net.ib.address} {kind}")
    server.check()
    return float(output)


def run() -> None:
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
    at_least("The relay against translation, at worst",
             min(relayed / translated for _, translated, relayed in rows), 0.5)
