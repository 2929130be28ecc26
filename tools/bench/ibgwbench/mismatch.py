# SPDX-License-Identifier: GPL-2.0-or-later
"""READs against WRITEs, where the InfiniBand port is much slower than Ethernet."""

from ibgwlab import build, kernels
from ibgwlab.lab import Lab
from ibgwlab.topology import Routed
from ibgwlab.workloads.verbs_load import MIB, transfer

from .figures import Ratio, at_most, heading


def run() -> None:
    build.tools("test-programs")
    size, samples = 64 * MIB, 3
    heading("64 MiB from rxe through a default gateway whose port is ten times slower")
    with Lab(kernels.DEFAULT) as lab:
        net = Routed.on_veth(lab.guest("bench", clock="steady")).set_up(mtu=9000)
        net.gateway.run("ibgwctl port set ibgw0 1 rate 50mbit")
        net.roce.run("ibgwctl qdisc add eth0 rate 500mbit")
        # With a timeout that lets rxe's window wait in the gateway, and nothing is resent.
        writes = [transfer("write", net.roce, net.ib, 1, size, ack_timeout=19)
                  for _ in range(samples)]
        ratios, losses = [], []
        for outstanding in 1, 16:
            before = net.stats()["drops"]["buffer_full"]
            ratios.append(Ratio([transfer("read", net.ib, net.roce, 1, size, outstanding)
                                 for _ in range(samples)], writes))
            losses.append((net.stats()["drops"]["buffer_full"] - before) / (samples * size / 4096))
            print(f"{f'Seconds of a READ with a depth of {outstanding}, and of a WRITE':<60}"
                  f"{ratios[-1]}", flush=True)
    print()
    at_most("A READ's time against a WRITE's, at worst", max(one.value for one in ratios), 1.3)
    at_most("A READ's packets that are dropped, at worst", max(losses), 0.02)
