# SPDX-License-Identifier: GPL-2.0-or-later
"""Two gateways with keepalived, set up as Documentation/guides/failover.md says.

                 +==== a ----+
    ib ==== switch           +---- roce: 198.51.100.2 in share 1, and .3 in share 2
                 +==== b ----+

`a` has a guest of its own, to be killed. `b` and the switch are namespaces beside the InfiniBand
host. The RoCE host sends everything to the owner of share 1.
"""

import contextlib
import json
from dataclasses import dataclass
from typing import Any, Iterator, Optional

from ..guest import Job, wait_for
from ..host import CHECKOUT
from ..lab import Lab
from ..node import Node
from ..workloads import storage
from .routed import IB_NET, ROCE_NET, Routed

EXAMPLES = CHECKOUT / "Documentation/examples"
CONTESTED = "198.51.100.99"


@dataclass
class Member:
    """One of the gateways."""
    name: str
    number: int
    node: Node
    keepalived: Optional[Job] = None

    def shares(self) -> Any:
        return {row["share"]: row for row in self.node.json("ibgwctl -j share show ibgw0")}

    def peer(self, address: str) -> Any:
        return next(row for row in self.node.json("ibgwctl -j peer show ibgw0")
                    if row["address"] == address)

    def stats(self) -> Any:
        return self.node.json("ibgwctl -j stats ibgw0")

    def wait_for_peer(self, address: str, key: str, value: object) -> None:
        wait_for(f"{address} to have {key} {value} at {self.name}",
                 lambda: bool(self.peer(address)[key] == value))

    def wait_to_serve(self, *shares: int) -> None:
        """These whole, and nothing of the others."""
        wait_for(f"{self.name} to serve {shares}", lambda: all(
            row["active"] == row["peers"] if share in shares else not row["attached"]
            for share, row in self.shares().items()))

    def stop_keepalived(self) -> None:
        if self.keepalived:
            self.keepalived.stop()
        self.keepalived = None


class Redundant:
    """Only if it is `tuned` do the examples' short times hold. A busy machine would miss them."""

    def __init__(self, lab: Lab, tuned: bool = False, peers: int = 1) -> None:
        self.lab, self._tuned, self._peers, self._boots = lab, tuned, peers, 0
        self._link, self._uplink, other_uplink = lab.cable(), lab.cable(), lab.cable()
        guest = lab.guest("ib-host", [self._link.plug(0), other_uplink.plug(0)])
        self.ib = Node(guest, "", "192.0.2.1", "ib_a")
        self.roce = Node(lab.guest("roce-host", [self._uplink.plug(1), other_uplink.plug(1)]), "",
                         "198.51.100.2", "rxe0")
        self.second = self.roce.at("198.51.100.3")
        self.switch = Node(guest, "switch", device="switch_ib")
        self.a, self.b = self._boot_a(), Member("b", 2, Node(guest, "b"))

        roce = self.roce.start(f"""
            modprobe -a rdma_ucm rdma_rxe; ip link add br0 mtu 9000 up type bridge
            for dev in eth0 eth1; do ip link set $dev mtu 9000 up master br0; done
            for last in 2 3; do ip addr add 198.51.100.$last/24 dev br0; done
            ip route add {IB_NET} via 198.51.100.1; rdma link add rxe0 type rxe netdev br0""")
        self._load(self.ib)
        self.ib.run("""
            modprobe -a ib_ipoib ib_umad rdma_ucm; ip netns add switch; ip netns add b
            ip link set eth0 netns switch name to_a; ip link set eth1 netns b name eth0
            ip link add eth1 netns b type veth peer to_b netns switch
            ip link add eth1 mtu 9000 up type veth peer to_ib netns switch
            rdma link add ib_a type ibgw netdev eth1""")
        self.switch.run("""ibgwctl gateway add switch
                           for dev in to_a to_b to_ib; do
                               ip link set $dev mtu 9000 up
                               ibgwctl port add switch carrier $dev
                           done""")
        self.ib.adopt_ipoib()
        self.ib.run(f"""ip addr add {self.ib.address}/24 dev ib0; ip link set ib0 up
                        ip route add {ROCE_NET} dev ib0""")
        self._connect(self.b)
        self._connect(self.a)
        self.add(self.a)
        self.add(self.b)
        self.opensm = self.start_opensm()
        roce.check()
        self.wait_for_both()

    def _load(self, node: Node) -> None:
        options = f"-C /ibgw/{EXAMPLES.relative_to(CHECKOUT)}/modprobe.conf" if self._tuned else ""
        node.run(f"modprobe {options} ibgw")

    def _boot_a(self) -> Member:
        self._boots += 1
        plugs = [self._uplink.replug(0), self._link.replug(1)]
        return Member("a", 1, Node(self.lab.guest(f"a{self._boots}", plugs)))

    def _connect(self, member: Member) -> None:
        self._load(member.node)
        member.node.run(f"""ip link set eth0 mtu 9000 up; ip link set eth1 mtu 9000 up
                            ip addr add 198.51.100.{250 + member.number}/24 dev eth0
                            echo 1 > /proc/sys/net/ipv4/ip_forward
                            install -D $(which ibgwctl) /run/bin/ibgwctl""")

    def add(self, member: Member) -> None:
        member.node.run(f"""
            ibgwctl gateway add ibgw0 id {member.number}; ibgwctl port add ibgw0 carrier eth1
            for last in 2 $(seq 11 {9 + self._peers}); do
                ibgwctl peer add ibgw0 198.51.100.$last share 1
            done
            ibgwctl peer add ibgw0 {self.second.address} share 2
            ip addr add 192.0.2.{250 + member.number}/24 dev ibgw0; ip link set ibgw0 up""")
        self.start_keepalived(member)

    def remove(self, member: Member) -> None:
        member.stop_keepalived()
        member.node.run("ibgwctl gateway del ibgw0")

    def start_keepalived(self, member: Member) -> None:
        slower = "" if self._tuned else "s/advert_int .*/advert_int 1/"
        member.keepalived = member.node.start(f"""
            ln -sfn /programs/etc/keepalived /etc/keepalived
            sed '{slower}' /ibgw/{EXAMPLES.relative_to(CHECKOUT)}/keepalived.conf > /run/vrrp.conf
            PATH=/run/bin:$PATH exec keepalived -n -l -P -i {member.name} -f /run/vrrp.conf""")

    def start_opensm(self, options: str = "", settings: str = "") -> Job:
        tuning = (EXAMPLES / "opensm.conf").read_text() if self._tuned else ""
        (self.ib.guest.share / "opensm.conf").write_text(f"{tuning}{settings}\n")
        self.ib.run("rm -f /var/log/opensm.log")
        job = self.ib.start(f"exec opensm -g {self.ib.guid()} -d2 -F /share/opensm.conf {options}")
        self.wait_for_sweeps(1)
        Routed.wait_for_rejoin(self.ib)
        return job

    def wait_for_sweeps(self, count: int, log: str = "opensm") -> None:
        self.ib.until(f"[ 0$(grep -cs 'SUBNET UP' /var/log/{log}.log) -ge {count} ]")

    def restart_opensm(self, settings: str = "") -> None:
        self.opensm.stop()
        self.opensm = self.start_opensm(settings=settings)

    def wait_for_both(self) -> None:
        """Until each has its own share, and can carry the other's."""
        self.a.wait_to_serve(1)
        self.b.wait_to_serve(2)
        for owner, other, peer in (self.a, self.b, self.roce), (self.b, self.a, self.second):
            other.wait_for_peer(peer.address, "lid", owner.peer(peer.address)["lid"])

    def kill_a(self) -> None:
        self.a.node.guest.close()

    def replace_a(self) -> None:
        self.a = self._boot_a()
        self._connect(self.a)
        self.add(self.a)
        self.wait_for_both()

    @contextlib.contextmanager
    def split_brain(self) -> Iterator[None]:
        """The gateways lose each other on Ethernet, and keep the RoCE host."""
        isolate = "for dev in eth0 eth1; do bridge link set dev $dev isolated {}; done"
        self.roce.run(isolate.format("on"))
        try:
            yield
        finally:
            self.roce.run(isolate.format("off"))

    def wait_for_split_to_end(self) -> None:
        self.b.wait_for_peer(self.roce.address, "state", "standby")
        self.a.wait_for_peer(self.second.address, "state", "standby")
        self.wait_for_both()

    @contextlib.contextmanager
    def no_advertisements(self) -> Iterator[None]:
        """The switch drops them, by the start of their MGID."""
        self.switch.run("""for dev in to_a to_b; do
            tc qdisc add dev $dev clsact
            tc filter add dev $dev egress protocol 0x88b5 \\
                u32 match u32 0xff1288b5 0xffffffff at 52 action drop
            done""")
        try:
            yield
        finally:
            self.switch.run("for dev in to_a to_b; do tc qdisc del dev $dev clsact; done")

    @contextlib.contextmanager
    def no_sweeps(self) -> Iterator[None]:
        """An OpenSM that only read these settings again would leave its sweep timer running."""
        self.restart_opensm("sweep_on_trap FALSE\nsweep_interval 0")
        try:
            yield
        finally:
            self.restart_opensm()

    def race_for_peer(self) -> float:
        """Both bring up a new peer before the SA lists it. Returns the seconds until b yields."""
        with self.no_sweeps():
            conflicts = self.b.stats()["peer_conflicts"]
            self.a.node.run(f"ibgwctl peer add ibgw0 {CONTESTED} share 1")
            self.a.wait_for_peer(CONTESTED, "state", "init")
            seconds = float(self.b.node.run(f"""
                began=$EPOCHREALTIME; ibgwctl peer add ibgw0 {CONTESTED} share 1
                until [[ $(ibgwctl stats ibgw0) =~ peer_conflicts\\ +([0-9]+) ]] &&
                      ((BASH_REMATCH[1] > {conflicts})); do :; done
                awk "BEGIN {{ print $EPOCHREALTIME - $began }}" """))
        self.a.wait_for_peer(CONTESTED, "state", "active")
        for member in self.b, self.a:
            member.node.run(f"ibgwctl peer del ibgw0 {CONTESTED}")
        return seconds

    def wait_for_io(self, member: Member, size: int = 1 << 20) -> None:
        """Until the gateway has carried so much each way."""
        before = member.stats()
        wait_for(f"traffic through {member.name}", lambda: all(
            count >= before[name] + size for name, count in member.stats().items()
            if name in ("to_ib_bytes", "to_roce_bytes")))

    def start_fio(self, client: Node, server: Node) -> Job:
        """To resend, rxe repeats any registration behind an unacknowledged send, and fails."""
        depth = 1 if client is self.roce else 4
        storage.export_disk(server)
        storage.connect(client, server, "" if self._tuned else ",keep_alive_tmo=60")
        fio = client.start(f"""exec nice fio --name=check --filename={storage.DISK} --direct=1 \\
            --ioengine=libaio --iodepth={depth} --rw=randwrite --bs=64k --size=4m \\
            --verify=crc32c --verify_backlog=8 --verify_fatal=1 --rate_iops=20 --time_based \\
            --runtime=1h --output-format=json""")
        self.wait_for_io(self.a)
        return fio

    @staticmethod
    def stop_fio(fio: Job) -> Any:
        fio.stop("INT")
        return json.loads(fio.output[fio.output.index("{"):])["jobs"][0]
