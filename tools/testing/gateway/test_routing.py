# SPDX-License-Identifier: GPL-2.0-or-later
"""Two uplinks to a router: stock FRR, ECMP and MACsec.

    ib ==== gateway  eth2 203.0.113.1 ---- .2  router  eth0 198.51.100.1 ---- roce
                     eth3 203.0.113.5 ---- .6
"""

import contextlib

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.node import Node
from ibgwlab.tcpdump import Tcpdump
from ibgwlab.topology import IB_NET, ROCE_NET, Routed
from support import packets, traffic
from support.observers import through_the_stack
from support.setting import setting

KEY = "0123456789abcdef" * 2


class BehindRouter(Routed):
    def set_up_ethernet(self, mtu):
        self.router = Node(self.roce.guest, "router")
        self.roce.run(f"""ip netns add router; ip -n gateway link set eth0 netns router
            ip link set eth0 up; ip addr add {self.roce.address}/24 dev eth0
            ip route add default via 198.51.100.1; ip -n ib link set eth1 up
            ip -n gateway link set eth1 up; ip -n router link set eth0 up
            ip -n router addr add 198.51.100.1/24 dev eth0
            for dev in eth2 eth3; do
                ip link add $dev netns gateway type veth peer $dev netns router
            done""")
        for node, last in (self.gateway, 1), (self.router, 2):
            node.run(f"""ip link set lo up; ip link set eth2 up; ip link set eth3 up
                ip addr add 203.0.113.{last}/30 dev eth2
                ip addr add 203.0.113.{last + 4}/30 dev eth3
                sysctl -q net.ipv4.ip_forward=1 net.ipv4.fib_multipath_hash_policy=1 \\
                    net.ipv4.conf.all.ignore_routes_with_linkdown=1""")

    @contextlib.contextmanager
    def routes(self, to_roce, to_ib):
        self.gateway.run(f"ip route add {ROCE_NET} {to_roce}")
        self.router.run(f"ip route add {IB_NET} {to_ib}")
        try:
            yield
        finally:
            self.gateway.run(f"ip route flush {ROCE_NET}")
            self.router.run(f"ip route flush {IB_NET}")


@pytest.fixture(scope="module")
def net(open_lab):
    with open_lab("6.12") as lab:
        yield BehindRouter.on_veth(lab.guest("all")).set_up()


@contextlib.contextmanager
def capturing(net, *devs):
    """Afterwards, each interface has the path of what the gateway sent on it."""
    captures = [Tcpdump(net.router, dev, f"{dev}.pcap", "-s 9216 -Q in") for dev in devs]
    yield [capture.path for capture in captures]
    for capture in captures:
        capture.finish()


def ecmp(net):
    return net.routes("nexthop via 203.0.113.2 nexthop via 203.0.113.6",
                      "nexthop via 203.0.113.1 nexthop via 203.0.113.5")


def wait_for_traffic(net, writer):
    before = net.stats()["to_ib_packets"]
    wait_for("traffic", lambda: writer.ended.is_set() or
             net.stats()["to_ib_packets"] > before + 1000)
    assert not writer.ended.is_set(), writer.output


@contextlib.contextmanager
def shortcuts(net, devs):
    """On these interfaces and no others."""
    commands = ("".join(f"ibgwctl shortcut {verb} ibgw0 {dev}\n" for dev in devs)
                for verb in ("add", "del"))
    with through_the_stack(net.gateway), setting(net.gateway, *commands):
        yield


@pytest.mark.parametrize("short", [(), ("eth2", "eth3")], ids=["stack", "shortcut"])
def test_qps_spread_over_two_uplinks_and_each_keeps_to_one(net, short):
    """All of 32 QPs take one path once in two thousand million runs. A QP's first packets go
    through the stack in either case."""
    before = net.stats()["shortcut_to_roce"]
    with ecmp(net), shortcuts(net, short), capturing(net, "eth2", "eth3") as paths:
        listener = net.roce.serve(f"ucmatose -b {net.roce.address} -c 32 -C 3", 7471)
        assert "return status 0" in net.ib.run(f"ucmatose -s {net.roce.address} -c 32 -C 3")
        listener.check()
    first, second = ({packet[33:36] for _, packet, _ in packets.read_capture(path)} - {b"\0\0\1"}
                     for path in paths)
    assert first and second and not first & second and len(first | second) == 32
    assert (net.stats()["shortcut_to_roce"] >= before + 32) == bool(short)


def test_losing_either_uplink_loses_no_connection(net):
    with ecmp(net), traffic.flood(net.ib, net.roce, ack_timeout="path") as writer:
        for lost, other in ("eth2", "eth3"), ("eth3", "eth2"):
            net.router.run(f"ip link set {other} up; ip link set {lost} down")
            wait_for_traffic(net, writer)
        net.router.run("ip link set eth3 up")


def test_macsec_hides_the_payload(net):
    def capture_during_rping():
        with capturing(net, "eth2") as (path,):
            traffic.rping(net.ib, net.roce, size=4000, count=1)
            traffic.rping(net.roce, net.ib, size=4000, count=1)
        return path.read_bytes()

    with net.routes("via 203.0.113.2", "via 203.0.113.1"):
        assert b"rdma-ping-" in capture_during_rping()
    for node, far, last in (net.gateway, net.router, 9), (net.router, net.gateway, 10):
        address = far.json("ip -j link show eth2")[0]["address"]
        node.run(f"""ip link add link eth2 macsec0 up type macsec encrypt on
                     ip macsec add macsec0 tx sa 0 pn 1 on key 01 {KEY}
                     ip macsec add macsec0 rx port 1 address {address}
                     ip macsec add macsec0 rx port 1 address {address} sa 0 pn 1 on key 01 {KEY}
                     ip addr add 203.0.113.{last}/30 dev macsec0""")
    with net.routes("via 203.0.113.10", "via 203.0.113.9"):
        seen = capture_during_rping()
    assert len(seen) > 8000 and b"rdma-ping-" not in seen and b"BCDEFGH" not in seen
    for node in net.gateway, net.router:
        node.run("ip link del macsec0")


def start_frr(node, daemon, file):
    run = f"-u root -g root -N {node.namespace} -P 0 --log stdout -f"
    node.run(f"""mkdir -p /run/frr/{node.namespace}
                 rm /etc/group; printf 'root:x:0:\\nfrrvty:x:9:root\\n' > /etc/group""")
    start = "LD_LIBRARY_PATH=/programs/usr/lib/x86_64-linux-gnu/frr exec /programs/usr/lib/frr"
    zebra = node.start(f"{start}/zebra {run} /dev/null")
    node.until(f"test -S /run/frr/{node.namespace}/zserv.api")
    return [node.start(f"{start}/{daemon} {run} /ibgw/Documentation/examples/{file}"), zebra]


@pytest.mark.parametrize("protocol", ["bgp", pytest.param("ospf", marks=pytest.mark.soak)])
def test_a_router_has_the_prefix_only_while_infiniband_is_up(net, protocol):
    learned = f"ip route show {IB_NET} | grep -q 'via 203.0.113.1 .*proto {protocol}'"
    jobs = [job for node in (net.gateway, net.router)
            for job in start_frr(node, f"{protocol}d", f"{node.namespace}-{protocol}.conf")]
    try:
        net.router.until(learned)
        net.gateway.until(f"ip route show {ROCE_NET} | grep -q 'proto {protocol}'")
        traffic.small_rping(net.roce, net.ib)
        # Silently, as most carriers fail.
        net.ib.run("tc qdisc add dev eth1 root netem loss 100%")
        net.router.until(f"! {learned}")
        assert "NO-CARRIER" in net.gateway.run("ip link show ibgw0")
        net.ib.run("tc qdisc del dev eth1 root")
        net.router.until(learned)
        net.wait_until_usable()
        net.roce.until(f"ping -c 1 -W 1 {net.ib.address}")
        traffic.small_rping(net.roce, net.ib)
    finally:
        for job in jobs:
            job.stop()
        net.router.run("rm -r /run/frr")


@pytest.mark.parametrize("far, near", [
    pytest.param("192.0.2.1", "198.51.100.2", marks=pytest.mark.soak),
    pytest.param("2001:db8:1::1", "2001:db8:2::2", marks=pytest.mark.soak)], ids=["ipv4", "ipv6"])
def test_a_connection_outlives_its_gateway_and_all_that_it_knew(net, far, near):
    """The new gateway meets the host's LID first: nothing from Ethernet is let through before."""
    def add_gateway():
        net.gateway.run(f"""ibgwctl gateway add ibgw0; ibgwctl port add ibgw0 carrier eth1
            ibgwctl peer add ibgw0 {near}; ip link set ibgw0 up
            ip addr add 192.0.2.254/24 dev ibgw0; ip addr add 2001:db8:1::fe/64 dev ibgw0 nodad""")
        net.wait_for_peer(near)

    if ":" in far:
        net.ib.run(f"ip addr add {far}/64 dev ib0 nodad; ip route add 2001:db8:2::/64 dev ib0")
        net.roce.run(f"""ip addr add {near}/64 dev eth0 nodad
                         ip route add default via 2001:db8:2::1""")
        for node, last, prefix in (net.gateway, 1, 2), (net.router, 2, 1):
            node.run(f"""sysctl -q net.ipv6.conf.all.forwarding=1
                         ip addr add 2001:db8:3::{last}/64 dev eth2 nodad
                         ip route add 2001:db8:{prefix}::/64 via 2001:db8:3::{3 - last}""")
        net.router.run("ip addr add 2001:db8:2::1/64 dev eth0 nodad")
    net.gateway.run("ibgwctl gateway del ibgw0")
    add_gateway()
    net.wait_for_ipoib(net.ib)
    net.ib.run("ip neigh flush dev ib0")
    with net.routes("via 203.0.113.2", "via 203.0.113.1"):
        listener = net.roce.serve(f"nice verbs-check serve {near}", traffic.VERBS_CHECK_PORT)
        writer = net.ib.start(f"ACK_TIMEOUT=path exec nice verbs-check flood {near} 64")
        wait_for_traffic(net, writer)
        net.router.run("tc qdisc add dev eth2 root netem loss 100%")
        net.gateway.run("ibgwctl gateway del ibgw0")
        add_gateway()
        net.gateway.until(f"ibgwctl host show ibgw0 | grep -q {far}")
        net.router.run("tc qdisc del dev eth2 root")
        wait_for_traffic(net, writer)
        writer.stop("KILL")
        listener.stop("KILL")
