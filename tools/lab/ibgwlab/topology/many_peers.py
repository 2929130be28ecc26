# SPDX-License-Identifier: GPL-2.0-or-later
"""A routed gateway that learns its peers, and a RoCE host that answers for all that it can have."""

from typing import Self

from ..guest import Guest
from .routed import Routed

PREFIX = "10.1.0.0/18"
MOST = 16000


def address(number: int) -> str:
    return f"10.1.{number // 250}.{number % 250 + 1}"


class ManyPeers:
    def __init__(self, net: Routed) -> None:
        """`net` is up, and learns peers in the prefix."""
        self.net = net
        net.roce.run(f"""ip route add local {PREFIX} dev lo
                         sysctl -q net.ipv4.neigh.default.gc_thresh{{1,2,3}}=65536""")
        net.gateway.run(f"ip route add {PREFIX} via {net.roce.address}")
        net.ib.run(f"ip route add {PREFIX} dev ib0")

    @classmethod
    def in_guest(cls, guest: Guest) -> Self:
        net = Routed.on_veth(guest)
        net.peers = PREFIX
        return cls(net.set_up())

    @classmethod
    def beside(cls, net: Routed) -> Self:
        """Replaces the one peer of `net` with the prefix."""
        peers = cls(net)
        net.gateway.run(f"ibgwctl peer del ibgw0 {net.peers}; ibgwctl peer add ibgw0 {PREFIX}")
        return peers

    def active(self) -> int:
        peers = self.net.gateway.json("ibgwctl -j peer show ibgw0")
        return sum(peer["state"] == "active" for peer in peers)

    def learn(self, count: int) -> float:
        """Have the InfiniBand host ask for the first `count` at once. Returns the guest's seconds
        until all are active. Each is announced then, and counting those packets is cheaper than
        listing the peers."""
        requests = "".join(f"neigh replace {address(n)} dev ib0 use\n" for n in range(count))
        (self.net.ib.guest.share / "requests").write_text(requests)
        start, end = self.net.gateway.run(f"""
            announced() {{ ibgwctl stats ibgw0 | sed -n 's/^ipoib_tx_packets *//p'; }}
            cp /share/requests /tmp; announced >/dev/null
            read -r start _ </proc/uptime
            ip -n ib -batch /tmp/requests
            until [ $(announced) -ge {count} ]; do sleep {max(count / 20000, 0.1)}; done
            until [ $(ibgwctl peer show ibgw0 | grep -c active) = {count} ]; do sleep 0.1; done
            read -r end _ </proc/uptime
            echo $start $end""", timeout=max(600, count / 4)).split()
        return float(end) - float(start)

    def manager_load(self) -> tuple[int, float]:
        """How many packets OpenSM's port has sent, and the seconds of CPU that OpenSM has used."""
        packets, user, system, per_second = self.net.ib.run("""
            cat /sys/class/infiniband/ib_a/ports/1/counters/unicast_xmit_packets
            cut -d' ' -f14,15 /proc/$(pidof opensm)/stat; getconf CLK_TCK""").split()
        return int(packets), (int(user) + int(system)) / int(per_second)

    def memory_of_peers(self) -> int:
        """Bytes that deleting the gateway frees, less what deleting an empty one does."""
        def in_use() -> int:
            lines = self.net.gateway.run("""
                sleep 10; for cache in /sys/kernel/slab/*/shrink; do echo 1 > $cache; done
                [ $(nproc --all) = 1 ] || echo 1 > /proc/sys/vm/stat_refresh
                grep -E '^(Slab|VmallocUsed|Percpu):' /proc/meminfo""").splitlines()
            return sum(int(line.split()[1]) * 1024 for line in lines)

        def freed_by_deleting() -> int:
            before = in_use()
            self.net.gateway.run("ibgwctl gateway del ibgw0")
            return before - in_use()

        assert self.net.opensm
        self.net.opensm.stop("KILL")
        with_peers = freed_by_deleting()
        self.net.add_gateway()
        return with_peers - freed_by_deleting()
