# SPDX-License-Identifier: GPL-2.0-or-later
"""A routed gateway with over a hundred InfiniBand hosts, each with an HCA of its own.

A machine has at most eight switches, so the hosts are in further guests, one for each rack. A rack
has a switch that is cabled to the gateway, and six more below that. All of its HCAs and IPoIB
interfaces are in its initial namespace, and its switches in the namespace `switches`.
"""

from ..guest import Guest
from ..lab import Lab
from ..node import Node
from .routed import ROCE_NET, Routed

RACKS, LEAVES, LEAF_HOSTS = 3, 6, 7
RACK_HOSTS = LEAVES * LEAF_HOSTS + 1
_FIRST_ADDRESS = 10


def _cable(near: str, far: str, namespace: str) -> str:
    return f"link add {near} mtu 4204 up type veth peer {far} mtu 4204 netns {namespace}\n"


class ManyHosts:
    def __init__(self, lab: Lab) -> None:
        cables = [lab.cable() for _ in range(RACKS)]
        guest = lab.guest("gateway", [cable.plug(0) for cable in cables], cpus=1)
        racks = [lab.guest(f"rack{number}", [cable.plug(1)], cpus=1, megabytes=2048)
                 for number, cable in enumerate(cables)]
        guest.run("; ".join(f"ip link set eth{n} name rack{n}" for n in range(RACKS)))
        self.racks = [Node(rack) for rack in racks]
        self.net = Routed.on_veth(guest)
        self.net.opensm_options = "-t 5000"
        jobs = [rack.start(self._rack_script(rack)) for rack in racks]
        self.net.set_up(mtu=9000)
        for job in jobs:
            job.check(600)
        for number in range(RACKS):
            guest.run(f"ip link set rack{number} netns gateway mtu 9000 up")
            self.net.gateway.run(f"ibgwctl port add ibgw0 carrier rack{number}")
        for job in [rack.start(self._address_script(number))
                    for number, rack in enumerate(racks)]:
            job.check(600)
        self.net.ib.until(f"ping -c 1 {self.net.gateway.address}")
        assert len(self.net.gateway.json("ibgwctl -j host show ibgw0")) == self.count

    @property
    def count(self) -> int:
        return RACKS * RACK_HOSTS + 1

    @staticmethod
    def _rack_script(rack: Guest) -> str:
        hosts = [(f"sw{1 + host // LEAF_HOSTS}" if host < RACK_HOSTS - 1 else "sw0", f"h{host}")
                 for host in range(RACK_HOSTS)]
        leaves = range(1, LEAVES + 1)
        ports = [("sw0", "eth0"), *(("sw0", f"down{leaf}") for leaf in leaves),
                 *((f"sw{leaf}", f"up{leaf}") for leaf in leaves),
                 *((switch, f"to_{host}") for switch, host in hosts)]
        files = {
            "cables": "".join(_cable(host, f"to_{host}", "switches") for _, host in hosts),
            "trunks": "".join(_cable(f"up{leaf}", f"down{leaf}", "switches") for leaf in leaves) +
            "".join(f"link set {carrier} up\n" for _, carrier in ports),
            "ports": "".join(f"ibgwctl gateway add sw{number}\n" for number in range(LEAVES + 1)) +
            "".join(f"ibgwctl port add {switch} carrier {carrier}\n" for switch, carrier in ports),
            "hcas": "".join(f"link add ib_{host} type ibgw netdev {host}\n" for _, host in hosts)}
        for name, text in files.items():
            (rack.share / name).write_text(text)
        return """modprobe -a ibgw ib_umad rdma_ucm; ip netns add switches
                  ip link set eth0 netns switches mtu 9000; ip -b /share/cables
                  ip -n switches -b /share/trunks; ip netns exec switches sh -e /share/ports
                  rdma -b /share/hcas
                  sysctl -q net.ipv6.conf.default.disable_ipv6=1 net.ipv4.conf.all.arp_ignore=1
                  modprobe ib_ipoib send_queue_size=16 recv_queue_size=64"""

    def _address_script(self, rack: int) -> str:
        """A host's own interface has an EUI-64 as its GUID, and a switch's HCA has not."""
        return f"""number={_FIRST_ADDRESS + rack * RACK_HOSTS}; names=
            for path in /sys/class/net/ib*; do
                read -r address < $path/address
                [[ $address == *:ff:fe:??:??:?? ]] || continue
                names+=" ${{path##*/}}"
                echo "addr add 192.0.2.$((number++))/24 dev ${{path##*/}}"
                echo "link set ${{path##*/}} up"
            done > /tmp/addresses
            ip -b /tmp/addresses
            for name in $names; do
                until ping -c 1 -I $name {self.net.gateway.address}; do :; done
            done
            ip route add {ROCE_NET} dev $name"""
