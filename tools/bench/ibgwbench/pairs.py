# SPDX-License-Identifier: GPL-2.0-or-later
"""Two RDMA hosts without a gateway, to compare the gateway with."""

from ibgwlab.guest import Guest
from ibgwlab.node import Node
from ibgwlab.topology import Routed


def two_hcas(guest: Guest) -> tuple[Node, Node]:
    a, b = Node(guest, "a", "192.0.2.1", "ib_a"), Node(guest, "b", "192.0.2.2", "ib_b")
    guest.run("""modprobe -a ib_ipoib ib_umad rdma_ucm; ip netns add a; ip netns add b
                 ip link add cable_a mtu 9000 up type veth peer cable_b mtu 9000
                 ip link set cable_b up
                 rdma link add ib_a type ibgw netdev cable_a
                 rdma link add ib_b type ibgw netdev cable_b""")
    guest.start(f"exec opensm -g {a.guid()} -d2")
    for node in a, b:
        node.adopt_ipoib()
        node.run(f"ip addr add {node.address}/24 dev ib0; ip link set ib0 up")
    for node in a, b:
        Routed.wait_for_ipoib(node)
    return a, b


def two_rxes(guest: Guest, routed: bool) -> tuple[Node, Node]:
    """rxe lives in one namespace, so rules keep Linux from seeing that both addresses are local."""
    name, net = ("far", "10.2") if routed else ("near", "10.3")
    nodes = [Node(guest, "", f"{net}.{side * routed}.{side + 1}", f"rxe_{name}{side}")
             for side in (0, 1)]
    guest.run("""modprobe -a rdma_rxe rdma_ucm; sysctl -q net.ipv4.conf.all.accept_local=1
                 if ip rule del priority 0; then ip rule add priority 100 lookup local; fi
                 ip rule add priority 20 lookup 20 || true""")
    if routed:
        guest.run("ip netns add router; ip netns exec router sysctl -q net.ipv4.ip_forward=1")
    else:
        guest.run(f"ip link add {name}0 mtu 9000 type veth peer {name}1 mtu 9000")
    for side, node in enumerate(nodes):
        veth = f"{name}{side}"
        if routed:
            guest.run(f"""ip link add {veth} mtu 9000 type veth peer {veth} mtu 9000 netns router
                ip -n router link set {veth} up
                ip -n router addr add {net}.{side}.254/24 dev {veth}""")
        guest.run(f"""ip link set {veth} up; ip addr add {node.address}/32 dev {veth}
            ip rule add priority 10 iif {veth} to {node.address} lookup local
            ip route add {nodes[1 - side].address} dev {veth} src {node.address} table 20 \\
                {f'via {net}.{side}.254 onlink' if routed else ''}
            rdma link add {node.device} type rxe netdev {veth}""")
    return nodes[0], nodes[1]
