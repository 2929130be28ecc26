# SPDX-License-Identifier: GPL-2.0-or-later
"""How long I/O stops when a gateway dies, and how soon a split brain ends."""

import time

from ibgwlab import host, kernels
from ibgwlab.lab import Lab
from ibgwlab.topology.redundant import Redundant
from ibgwlab.workloads import storage

from .figures import at_most

_QUIET_SECONDS = 5


def run() -> None:
    print("\nSeconds of the slowest NVMe request under fio, with 16 peers in the share\n")
    print(f"{'client':<12}{'undisturbed':>13}{'gateway killed':>16}", flush=True)
    worst = 0.0
    with Lab(kernels.DEFAULT) as lab:
        net = Redundant(lab, tuned=True, peers=16)
        for name, client, server in ("InfiniBand", net.ib, net.roce), ("RoCE", net.roce, net.ib):
            slowest = []
            for killed in False, True:
                fio = net.start_fio(client, server)
                if killed:
                    net.kill_a()
                    # Asking the survivor would take the processors from its work.
                    time.sleep(_QUIET_SECONDS)
                net.wait_for_io(net.b if killed else net.a)
                report = net.stop_fio(fio)
                if report["error"]:
                    raise host.LabError(f"fio failed:\n{fio.output}")
                slowest.append(max(report[op]["lat_ns"]["max"] for op in ("read", "write")) / 1e9)
                storage.disconnect(client)
            print(f"{name:<12}{slowest[0]:>13.2f}{slowest[1]:>16.2f}", flush=True)
            worst = max(worst, slowest[1])
            net.replace_a()
        with net.split_brain():
            yielded = net.race_for_peer()
    print()
    at_most("Seconds until I/O resumes, at worst", worst, 2)
    at_most("Seconds until the second of two owners withdraws", yielded, 5)
