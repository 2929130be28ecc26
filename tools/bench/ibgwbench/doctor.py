# SPDX-License-Identifier: GPL-2.0-or-later
"""How long the doctor takes on a large fabric, by this machine's clock."""

import json
import time

from ibgwlab import kernels
from ibgwlab.lab import Lab
from ibgwlab.node import Node
from ibgwlab.topology.many_hosts import RACK_HOSTS, ManyHosts

from .figures import at_most

_LIMIT_SECONDS = 10
_RUNS = 3


def _measure(name: str, node: Node) -> None:
    seconds = []
    for _ in range(_RUNS):
        start = time.monotonic()
        shown = json.loads(node.run("ibgwctl -j doctor || true"))
        seconds.append(time.monotonic() - start)
    answered = sum(row["answer"] == "received" for row in shown["probes"])
    at_most(f"Seconds {name} ({answered} of {len(shown['probes'])} requests answered, problems: "
            f"{sorted({problem['id'] for problem in shown['problems']})})", max(seconds),
            _LIMIT_SECONDS)


def run() -> None:
    print(f"\nThe doctor's longest of {_RUNS} runs, under emulation\n", flush=True)
    with Lab(kernels.DEFAULT) as lab:
        fabric = ManyHosts(lab)
        net, rack = fabric.net, fabric.racks[0]
        _measure(f"on the gateway of {fabric.count} hosts", net.gateway)
        _measure(f"on a machine with {RACK_HOSTS} HCAs", rack)
        net.roce.run("ip link set eth0 mtu 1500; rdma link del rxe0")
        net.gateway.run("ibgwctl peer add ibgw0 198.51.100.3")
        net.wait_for_peer("198.51.100.3")
        assert net.opensm
        net.opensm.signal("STOP")
        _measure("on the gateway, with a hung subnet manager and two faulty peers", net.gateway)
        _measure("on the machine with many HCAs, with a hung subnet manager", rack)
