# SPDX-License-Identifier: GPL-2.0-or-later
"""The routed gateway in one guest, with emulated NICs and their real drivers behind an IOMMU.

    ib                  gateway                      roce
    eth1                eth1       eth0              eth0     a VLAN, a bond, or the NIC itself
    link0, ... ======== link0, ... uplink0, ... ---- uplink0, ...
"""

from typing import Any, Self, Sequence

from ..lab import Lab
from ..node import Node
from ..vm.nic import MODELS
from .routed import Routed

VLAN = 7
CPUS = 2
# The receive rings of eight NICs take up to a third of it.
_MEGABYTES = 1536
_ROLES = {"eth0": "uplink", "eth1": "link"}
# These are for debugging, or need filters that nothing here sets.
_NO_OFFLOADS = "rx-all|rx-fcs|loopback|tx-nocache-copy|rx-gro-list|rx-ntuple-filter"


class OnNics(Routed):
    model: str
    bond: bool
    vlan: bool
    cpus: int

    @classmethod
    def start(cls, lab: Lab, model: str, bond: bool = False, vlan: bool = False,
              cpus: int = CPUS, **options: Any) -> Self:
        """With a `bond`, the link and the uplink have two cables each."""
        cables = [lab.cable(model) for _ in range(4 if bond else 2)]
        guest = lab.guest("all", [cable.plug(end) for cable in cables for end in (0, 1)],
                          cpus=cpus, megabytes=_MEGABYTES, iommu=True, **options)
        net = cls.in_namespaces(guest)
        net.model, net.bond, net.vlan, net.cpus = model, bond, vlan, cpus
        # rxe refuses a VLAN, and serves those of the interface that it is on.
        net.rxe_netdev = net.untagged("eth0")
        places = [(node, f"{role}{number}") for number in range(1 + bond) for node, role in [
            (net.ib, "link"), (net.gateway, "link"), (net.gateway, "uplink"), (net.roce, "uplink")]]
        guest.run("modprobe bonding max_bonds=0\n" * bond + "ip -batch - <<EOF\n" + "".join(
            f"link set eth{index} {f'netns {node.namespace}' * bool(node.namespace)} name {name}\n"
            for index, (node, name) in enumerate(places)) + "EOF")
        return net

    def nics(self, name: str) -> list[str]:
        """What lies at the bottom of eth0 or eth1."""
        stacked = self.bond or self.vlan
        return [f"{_ROLES[name]}{n}" for n in range(1 + self.bond)] if stacked else [name]

    def untagged(self, name: str) -> str:
        """The interface below eth0's or eth1's VLAN, or itself if it has none."""
        return name if not self.vlan else f"{name}_bond" if self.bond else self.nics(name)[0]

    @property
    def ends(self) -> list[tuple[Node, str]]:
        return [(self.ib, "eth1"), (self.gateway, "eth1"), (self.gateway, "eth0"),
                (self.roce, "eth0")]

    @property
    def queues(self) -> int:
        return MODELS[self.model].queues

    @staticmethod
    def with_own_sysfs(node: Node, script: str) -> str:
        """/sys/class/net shows the namespace that mounted it, so the node's is in $net."""
        root = f"/run/sys-{node.namespace}"
        return node.run(f"""[ -e {root} ] || {{ mkdir {root}; mount -t sysfs sys {root}; }}
                            net={root}/class/net\n{script}""")

    def set_xps(self, node: Node, name: str, masks: Sequence[int] = ()) -> None:
        """The CPUs of each queue. By default, the queues are dealt out to the CPUs in turn."""
        masks = masks or [1 << queue % self.cpus for queue in range(self.queues)]
        self.with_own_sysfs(node, "".join(
            f"echo {mask:x} > $net/{nic}/queues/tx-{queue}/xps_cpus\n"
            for nic in self.nics(name) for queue, mask in enumerate(masks)))

    def _prepare(self, name: str, mtu: int) -> str:
        """Every offload and queue comes first, since some drivers reset a NIC that is up."""
        nics, untagged = self.nics(name), self.untagged(name)
        ring = MODELS[self.model].ring
        script = [f"ip link set {_ROLES[name]}0 name {name}"] * (nics == [name])
        script.append(f"""offloads=$(ethtool -k {nics[0]} |
            sed -En '/{_NO_OFFLOADS}/d; s/^\\s*([a-z0-9]+-[a-z0-9_-]+): off$/\\1 on/p')""")
        for nic in nics:
            script += [f"ethtool -K {nic} $offloads",
                       *[f"ethtool -L {nic} combined {self.queues}"] * (self.queues > 1),
                       *[f"ethtool -G {nic} rx {ring}"] * bool(ring)]
        script += ["ip -batch - <<EOF", *(f"link set {nic} mtu {mtu}" for nic in nics)]
        if self.bond:
            script += [f"link add {untagged} mtu {mtu} type bond mode balance-xor miimon 100 "
                       "xmit_hash_policy layer3+4",
                       *(f"link set {nic} master {untagged}" for nic in nics)]
        script.append(f"link set {untagged} up")
        if self.vlan:
            script.append(f"link add {name} link {untagged} up type vlan id {VLAN}")
        return "\n".join([*script, "EOF"])

    def set_up_ethernet(self, mtu: int) -> None:
        for job in [node.start(self._prepare(name, mtu)) for node, name in self.ends]:
            job.check()
        super().set_up_ethernet(mtu)
        # As in on_looped_cables(), ibgw0 must not get the index of the RoCE host's eth0.
        self.roce.run("""index=$(< /sys/class/net/eth0/ifindex)
            [[ $'\\n'$(ip -n gateway link) = *$'\\n'$index:* ]] ||
                ip -n gateway link add spare index $index type dummy""")
        for node, name in self.ends:
            if self.queues > 1:
                self.set_xps(node, name)
            self.with_own_sysfs(node, "".join(
                f"until [ $(< $net/{dev}/operstate) = up ]; do sleep 0.1; done\n"
                for dev in [*self.nics(name), name]))
