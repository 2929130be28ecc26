# SPDX-License-Identifier: GPL-2.0-or-later
"""The README's routed gateway, set up with the README's commands.

    ib: ib0 192.0.2.1            gateway: ibgw0 192.0.2.254           roce
        eth1 ================ eth1                 eth0 198.51.100.1 --- eth0 198.51.100.2
                                  |
    local: ib0 192.0.2.2, on the gateway's own HCA
"""

from typing import Any, Optional, Self, Sequence

from ..cable import Cable, Plug
from ..guest import Guest, Job
from ..host import LabError
from ..lab import Lab
from ..node import Node

IB_NET = "192.0.2.0/24"
ROCE_NET = "198.51.100.0/24"
_STATE = """set +e; rdma link; ip -br link; rdma statistic show link
            tail -n 20 /var/log/opensm.log; dmesg | tail -n 20; ibgwctl relay show ibgw0"""


class Routed:
    def __init__(self, ib: Node, gateway: Node, roce: Node) -> None:
        self.ib, self.gateway, self.roce = ib, gateway, roce
        self.local = Node(gateway.guest, "local", "192.0.2.2", "ibgw0_ib")
        ib.address, ib.device = "192.0.2.1", "ib_a"
        gateway.address, gateway.device = "192.0.2.254", "ibgw0_ib"
        roce.address, roce.device = "198.51.100.2", "rxe0"
        self.peers = roce.address
        self.rxe_netdev = "eth0"
        self.opensm_options = ""
        self.opensm: Optional[Job] = None

    @classmethod
    def gateway_guest(cls, lab: Lab, name: str, plugs: Sequence[Plug] = (), kernel: str = "",
                      **options: Any) -> Guest:
        """Starts a guest that this topology's gateway can run in."""
        return lab.guest(name, plugs, kernel=kernel, **options)

    @classmethod
    def in_three_guests(cls, lab: Lab, link: Cable, uplink: Cable,
                        kernels: Sequence[str] = ("", "", "")) -> Self:
        """Each has the lab's kernel, unless `kernels` names another."""
        ib = lab.guest("ib-host", [link.plug(0)], kernel=kernels[0])
        gateway = cls.gateway_guest(lab, "gateway", [uplink.plug(0), link.plug(1)], kernels[1])
        roce = lab.guest("roce-host", [uplink.plug(1)], kernel=kernels[2])
        return cls.of_guests(ib, gateway, roce)

    @classmethod
    def of_guests(cls, ib: Guest, gateway: Guest, roce: Guest) -> Self:
        """The gateway's first plug is its uplink, and its second the link."""
        ib.run("ip link set eth0 name eth1")
        return cls(Node(ib), Node(gateway), Node(roce))

    @classmethod
    def in_namespaces(cls, guest: Guest) -> Self:
        """The RoCE host is the initial namespace, since rxe works nowhere else."""
        guest.run("ip netns add ib; ip netns add gateway; ip -n ib link set lo up")
        return cls(Node(guest, "ib"), Node(guest, "gateway"), Node(guest))

    @classmethod
    def on_veth(cls, guest: Guest) -> Self:
        net = cls.in_namespaces(guest)
        guest.run("""ip link add eth1 netns ib type veth peer eth1 netns gateway
                     ip link add eth0 type veth peer eth0 netns gateway""")
        return net

    @classmethod
    def on_looped_cables(cls, lab: Lab, link: Cable, uplink: Cable) -> Self:
        """One guest, with both ends of each cable. End 0 is toward the InfiniBand host."""
        guest = cls.gateway_guest(lab, "all",
                                  [uplink.plug(1), link.plug(0), link.plug(1), uplink.plug(0)])
        net = cls.in_namespaces(guest)
        # rdma_cm matches a neighbour by its interface's index, whatever the namespace. If ibgw0 got
        # that of the RoCE host's eth0, its neighbours would end that host's connections.
        guest.run("""ip -n gateway link add spare index $(</sys/class/net/eth0/ifindex) type dummy
                     ip link set eth1 netns ib
                     ip link set eth2 netns gateway name eth1
                     ip link set eth3 netns gateway name eth0""")
        return net

    def set_up_ethernet(self, mtu: int) -> None:
        ethernet = [
            self.ib.start(f"ip link set eth1 mtu {mtu} up"),
            self.gateway.start(f"""ip link set eth1 mtu {mtu} up; ip link set eth0 mtu {mtu} up
                                   ip addr add 198.51.100.1/24 dev eth0
                                   echo 1 > /proc/sys/net/ipv4/ip_forward"""),
            self.roce.start(f"""ip link set eth0 mtu {mtu} up
                                ip addr add {self.roce.address}/24 dev eth0
                                ip route add {IB_NET} via 198.51.100.1""")]
        for job in ethernet:
            job.check()

    def set_up(self, mtu: int = 1500) -> Self:
        self.set_up_ethernet(mtu)
        rxe = self.roce.start(f"""modprobe rdma_ucm
                                  rdma link add rxe0 type rxe netdev {self.rxe_netdev}""")
        self.add_gateway()
        self.add_host()
        rxe.check()
        try:
            self.wait_until_usable()
        except LabError as error:
            # The guests end with the error, and nobody could ask them later.
            raise LabError(f"{error}\n--- gateway ---\n{self.gateway.run(f'{_STATE}; true')}"
                           f"--- ib ---\n{self.ib.run(f'{_STATE}; true')}") from None
        return self

    def add_gateway(self) -> None:
        self.gateway.run(f"""
            ibgwctl gateway add ibgw0
            ibgwctl port add ibgw0 carrier eth1
            ibgwctl peer add ibgw0 {self.peers}
            ip addr add {self.gateway.address}/24 dev ibgw0
            ip link set ibgw0 up""")

    def add_host(self) -> None:
        self.ib.run("""modprobe -a ibgw ib_ipoib ib_umad rdma_ucm
                       rdma link add ib_a type ibgw netdev eth1""")
        self.start_opensm()
        self.address_host(self.ib)

    def start_opensm(self) -> None:
        self.opensm = self.ib.start(f"exec opensm -g {self.ib.guid()} -d2 {self.opensm_options}")

    def add_cabled_host(self, host: Node, gateway: str = "ibgw0", options: str = "") -> None:
        """`host` is a new namespace in the gateway's guest."""
        name = host.namespace
        host.guest.run(f"""ip netns add {name}
            ip link add eth1 netns {name} mtu 9000 type veth peer to_{name} netns gateway mtu 9000
            ip -n {name} link set eth1 up; ip -n {name} link set lo up""")
        self.gateway.run(f"""ip link set to_{name} up
                             ibgwctl port add {gateway} carrier to_{name} {options}""")
        host.run(f"rdma link add {host.device} type ibgw netdev eth1")
        self.address_host(host)
        self.wait_for_ipoib(host)

    def add_local_host(self) -> None:
        self.gateway.guest.run("""modprobe -a ib_ipoib rdma_ucm
                                  [ -e /run/netns/local ] || ip netns add local""")
        self.address_host(self.local)
        self.wait_for_ipoib(self.local)

    def address_host(self, host: Node) -> None:
        host.adopt_ipoib()
        host.run(f"""ip addr add {host.address}/24 dev ib0
                     ip link set ib0 up
                     ip route add {ROCE_NET} dev ib0""")

    @staticmethod
    def wait_for_ipoib(host: Node) -> None:
        host.until("ip link show ib0 | grep -q 'state UP'")

    @staticmethod
    def wait_for_rejoin(host: Node) -> None:
        """With a new subnet manager. Each request that the old one left unanswered keeps the
        host's IPoIB out of its groups for 3 s."""
        host.until(f"""saquery -C {host.device} MCMR --mgid ff12:401b:ffff::ffff:ffff --smkey 1 \\
                           --gid $(< /sys/class/infiniband/{host.device}/ports/1/gids/0) |
                       grep -q PortGid""")
        Routed.wait_for_ipoib(host)

    def wait_until_usable(self) -> None:
        if self.peers == self.roce.address:
            self.wait_for_peer(self.roce.address)
        else:
            self.gateway.until("ip link show ibgw0 | grep -q 'state UP'")
        self.wait_for_ipoib(self.ib)

    def wait_for_peer(self, address: str) -> None:
        self.gateway.until(f"ibgwctl peer show ibgw0 | grep -q '^{address} .*active'")

    def stats(self) -> Any:
        return self.gateway.json("ibgwctl -j stats ibgw0")


class Bridged(Routed):
    """One flat subnet, no routes, and no address on the gateway. Peers are learned."""

    def __init__(self, ib: Node, gateway: Node, roce: Node) -> None:
        super().__init__(ib, gateway, roce)
        roce.address = "192.0.2.130"
        self.peers = IB_NET

    def set_up_ethernet(self, mtu: int) -> None:
        self.ib.run(f"ip link set eth1 mtu {mtu} up")
        self.gateway.run(f"ip link set eth1 mtu {mtu} up; ip link set eth0 mtu {mtu} up")
        self.roce.run(f"ip link set eth0 mtu {mtu} up; ip addr add {self.roce.address}/24 dev eth0")

    def add_gateway(self) -> None:
        self.gateway.run(f"""
            ibgwctl gateway add ibgw0
            ibgwctl port add ibgw0 carrier eth1
            ibgwctl peer add ibgw0 {self.peers}
            ip link add br0 up type bridge
            ip link set eth0 master br0
            ip link set ibgw0 master br0 up""")

    def address_host(self, host: Node) -> None:
        host.adopt_ipoib()
        host.run(f"ip addr add {host.address}/24 dev ib0; ip link set ib0 up")
