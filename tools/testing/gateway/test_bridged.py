# SPDX-License-Identifier: GPL-2.0-or-later
"""The gateway's interface and its uplink in one bridge: one subnet, and no routes."""

import pytest

from ibgwlab.topology import Bridged
from support import traffic

DIRECTIONS = pytest.mark.parametrize("pair", ["ib-roce", "roce-ib"])
CYCLES = """
import socket, time
for number in range(1100):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        request = bytes([239, 9, number >> 8, number & 255]) + socket.inet_aton("192.0.2.130")
        listener.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, request)
        time.sleep(0.02)
"""


@pytest.fixture(scope="module")
def net(open_lab):
    with open_lab("6.1") as lab:
        net = Bridged.on_veth(lab.guest("all")).set_up()
        net.ib6, net.roce6 = net.ib.at("2001:db8::1"), net.roce.at("2001:db8::82")
        net.gateway.run("ibgwctl peer add ibgw0 2001:db8::/64")
        for node, interface in (net.ib6, "ib0"), (net.roce6, "eth0"):
            node.run(f"ip addr add {node.address}/64 dev {interface}")
        for node in net.ib, net.roce:
            node.until("! ip addr | grep -q tentative")
        yield net


def ends(net, pair, suffix=""):
    return [getattr(net, name + suffix) for name in pair.split("-")]


def test_a_multicast_sender_that_never_used_arp_is_found(net):
    assert not any("192.0.2.1" in host["addresses"]
                   for host in net.gateway.json("ibgwctl -j host show ibgw0"))
    traffic.multicast(net.ib, net.roce, "239.1.1.1",
                      lambda: traffic.wait_for_members(net, "ff12:4001:ffff::f01:101", 1))


@DIRECTIONS
def test_first_rping_of_a_new_peer(net, pair):
    new = net.roce.at("192.0.2.140" if pair == "ib-roce" else "192.0.2.141")
    new.run(f"ip addr add {new.address}/24 dev eth0")
    traffic.cross(net, "rping", *((net.ib, new) if pair == "ib-roce" else (new, net.ib)))
    peers = {peer["address"]: peer for peer in net.gateway.json("ibgwctl -j peer show ibgw0")}
    assert (peers[new.address]["origin"], peers[new.address]["mtu"]) == ("learned", 1024)
    assert net.ib.address not in peers


@DIRECTIONS
@pytest.mark.parametrize("family", ["", "6"], ids=["ipv4", "ipv6"])
@pytest.mark.parametrize("program", ["rping", "tcp", "udaddy"])
def test_program(net, program, family, pair):
    traffic.cross(net, program, *ends(net, pair, family))


def test_ip_reaches_a_host_that_is_no_peer(net):
    for node, address, interface in (net.ib, "10.7.0.1", "ib0"), (net.roce, "10.7.0.2", "eth0"):
        node.run(f"ip addr add {address}/24 dev {interface}")
    traffic.cross(net, "tcp", net.ib, net.roce.at("10.7.0.2"))
    assert "10.7.0.2" not in net.gateway.run("ibgwctl peer show ibgw0")


def test_a_peer_is_followed_to_a_new_mac_address(net):
    traffic.small_rping(net.ib, net.roce)
    net.roce.run("ip link set eth0 address 2:0:0:0:0:82")
    traffic.ping(net.roce, net.ib)
    traffic.cross(net, "small_rping", net.ib, net.roce)


def test_an_address_moves_from_ethernet_to_infiniband_and_back(net):
    def listed(what):
        return f"ibgwctl {what} show ibgw0 | grep -qw {address}"

    address = "192.0.2.150"
    net.roce.run(f"ip addr add {address}/24 dev eth0")
    net.ib.until(f"ping -c 1 -W 1 {address}")
    net.gateway.run(listed("peer"))
    net.roce.run(f"ip addr del {address}/24 dev eth0")
    net.ib.run(f"ip addr add {address}/24 dev ib0")
    traffic.ping(net.roce, net.ib.at(address))
    net.gateway.until(f"! {listed('peer')}")
    assert "an InfiniBand host has" in net.gateway.run(f"! ibgwctl peer add ibgw0 {address} 2>&1")
    net.ib.run(f"ip addr del {address}/24 dev ib0; ip neigh flush dev ib0")
    net.roce.run(f"ip addr add {address}/24 dev eth0")
    net.ib.until(f"ping -c 1 -W 1 {address}")
    net.gateway.until(f"{listed('peer')} && ! {listed('host')}")


def test_a_router_advertisement_crosses(net):
    source = net.roce.json("ip -j link show eth0")[0]["address"].replace(":", "")
    message = (f"8600000040000000{0:016x}" f"0101{source}"
               f"030440c0{600:08x}{600:08x}{0:08x}20010db80005{0:020x}")
    net.roce.run(f"""python3 -c '
import socket
icmp = socket.socket(socket.AF_INET6, socket.SOCK_RAW, socket.IPPROTO_ICMPV6)
icmp.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_HOPS, 255)
icmp.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_MULTICAST_LOOP, 0)
icmp.sendto(bytes.fromhex("{message}"), ("ff02::1", 0, 0, socket.if_nametoindex("eth0")))'""")
    net.ib.until("ip addr show ib0 | grep -q 2001:db8:5:")


def test_rdma_multicast_toward_infiniband(net):
    traffic.multicast(net.roce, net.ib, "239.1.1.2")


@DIRECTIONS
@pytest.mark.parametrize("group, mgid", [("239.2.0.", "ff12:401b:ffff::f02:"),
                                         ("ff05::7:", "ff12:601b:ffff::7:")], ids=["ipv4", "ipv6"])
def test_ip_multicast(net, group, mgid, pair):
    last = "1" if pair == "ib-roce" else "2"
    traffic.ip_multicast(*ends(net, pair), group + last,
                         lambda: traffic.wait_for_members(net, mgid + last, 1))


@pytest.mark.soak
def test_groups_are_left_and_1100_cycles_leak_none(net):
    (net.roce.guest.share / "cycles.py").write_text(CYCLES)
    watch = net.ib.start("until saquery -C ib_a -g | grep -q ffff::f09:4; do sleep 0.3; done")
    net.roce.run("python3 /share/cycles.py")
    watch.check()
    net.ib.until("! saquery -C ib_a -g | grep -q ffff::f09:")
    net.gateway.until("[ $(ibgwctl -j gateway show | sed 's/.*\"groups\": *//; s/,.*//') -lt 20 ]")
    traffic.multicast(net.ib, net.roce, "239.1.1.3",
                      lambda: traffic.wait_for_members(net, "ff12:4001:ffff::f01:103", 1))


@pytest.mark.parametrize("mtu", [1500, 9000])
def test_large_packets_cross_without_lowering_any_path_mtu(net, mtu):
    for node in net.gateway, net.roce:
        node.run(f"ip link set eth0 mtu {mtu}")
    net.gateway.until(f"ibgwctl peer show ibgw0 | grep -q '^{net.roce.address} .* "
                      f"{1024 if mtu == 1500 else 4096} *active'")
    net.gateway.until("! ibgwctl peer show ibgw0 | grep -qE 'init|armed'")
    for family in "", "6":
        for pair in "ib-roce", "roce-ib":
            client, server = ends(net, pair, family)
            traffic.ping(client, server, size=8000)
            assert "mtu" not in client.run(f"ip route get {server.address}")
    traffic.both_ways(net)
