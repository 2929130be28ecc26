# SPDX-License-Identifier: GPL-2.0-or-later
"""Which transmit queues a gateway's packets take, while the CPU that sends them changes."""

import contextlib
from collections import defaultdict

from ibgwlab.guest import wait_for
from ibgwlab.topology.nics import CPUS

# A QP is an address and a number.
PAUSE, GSI = ("0.0.0.0", 0), 1
# Of each QP, from each CPU.
ENOUGH = 8


def steer(net, cpus):
    """RPS moves the gateway's receiving to those CPUs, and its polls follow."""
    nics = ",".join(net.nics("eth0") + net.nics("eth1"))
    net.with_own_sysfs(net.gateway, f"""for queue in $net/{{{nics}}}/queues/rx-*; do
                                            echo {sum(1 << cpu for cpu in cpus):x} > $queue/rps_cpus
                                        done""")


class Watch:
    """On the NICs below one of the gateway's interfaces."""

    def __init__(self, net, name):
        self.net = net
        self.job = net.gateway.start(f"exec tx-queues {net.queues} {' '.join(net.nics(name))}")
        self.job.expect("watching")

    def sent_by(self, cpu, least=ENOUGH):
        assert not self.job.ended.is_set(), self.job.output
        return {(row["to"], row["qpn"]) for row in self.job.json_lines()
                if row["cpu"] == cpu and row["packets"] >= least}

    def move_until(self, seen, least=ENOUGH):
        """To each CPU in turn, until the QPs that it has sent satisfy `seen`."""
        for cpu in range(CPUS):
            steer(self.net, [cpu])
            wait_for(f"packets from CPU {cpu}", lambda: seen(self.sent_by(cpu, least)))

    @property
    def queues(self):
        """For each QP."""
        queues = defaultdict(set)
        for row in self.job.json_lines():
            queues[row["to"], row["qpn"]].add((row["nic"], row["queue"]))
        return dict(queues)


@contextlib.contextmanager
def watching(net, name="eth0"):
    watch = Watch(net, name)
    try:
        yield watch
    finally:
        print(watch.queues)
        watch.job.stop("KILL")
        steer(net, [])
