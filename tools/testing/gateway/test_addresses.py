# SPDX-License-Identifier: GPL-2.0-or-later
"""Routed, beyond one IPv4 address: IPv6, several addresses, GIDs as addresses, multicast, and
addresses that move."""

import ipaddress
import re

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.node import Node
from ibgwlab.topology import ROCE_NET, Routed
from support import traffic

GID_PREFIX = "2001:db8:9::/64"
DIRECTIONS = pytest.mark.parametrize("from_ib", [True, False], ids=["ib-roce", "roce-ib"])


@pytest.fixture(scope="module")
def net(open_lab):
    with open_lab("6.12") as lab:
        net = Routed.on_veth(lab.guest("all"))
        net.ib.run("echo subnet_prefix 0x20010db800090000 > /tmp/opensm.conf")
        net.opensm_options = "-F /tmp/opensm.conf"
        net.set_up(mtu=9000)
        net.ib6, net.roce6 = net.ib.at("2001:db8:1::1"), net.roce.at("2001:db8:2::2")
        net.gateway.run(f"""
            ip addr add 2001:db8:1::fe/64 dev ibgw0; ip addr add 2001:db8:2::1/64 dev eth0 nodad
            ip route add {GID_PREFIX} dev ibgw0
            sysctl -q net.ipv6.conf.all.forwarding=1
            ibgwctl peer add ibgw0 {net.roce6.address}""")
        net.ib.run(f"""ip addr add {net.ib6.address}/64 dev ib0
                       ip route add 2001:db8:2::/64 dev ib0""")
        net.roce.run(f"""ip addr add {net.roce6.address}/64 dev eth0 nodad
                         ip route add 2001:db8::/32 via 2001:db8:2::1""")
        net.wait_for_peer(net.roce6.address)
        for node in net.ib, net.gateway:
            node.until("! ip addr | grep -q tentative")
        yield net


def ends(from_ib, ib, roce):
    return (ib, roce) if from_ib else (roce, ib)


@DIRECTIONS
@pytest.mark.parametrize("program", ["rping", "ping", "tcp", "udaddy", "verbs_check"])
def test_ipv6(net, program, from_ib):
    traffic.cross(net, program, *ends(from_ib, net.ib6, net.roce6))


@DIRECTIONS
def test_ipv6_after_large_pings(net, from_ib):
    traffic.large_ping(*ends(from_ib, net.ib6, net.roce6))
    traffic.cross(net, "rping", *ends(from_ib, net.ib6, net.roce6))


def test_an_ipv6_peer_is_learned_from_a_solicitation(net):
    net.gateway.run("ibgwctl peer add ibgw0 2001:db8:2::/64")
    net.roce.run("ip addr add 2001:db8:2::77/64 dev eth0 nodad preferred_lft 0")
    traffic.cross(net, "rping", net.ib6, net.roce.at("2001:db8:2::77"))


@DIRECTIONS
@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
def test_connections_from_two_addresses_of_one_host_at_once(net, family, from_ib):
    first, roce = (net.ib, net.roce) if family == "ipv4" else (net.ib6, net.roce6)
    second = first.at(first.address + "1")
    flags = "/24" if family == "ipv4" else "/64 nodad preferred_lft 0"
    net.ib.run(f"ip addr replace {second.address}{flags} dev ib0")
    for older, newer in (first, second), (second, first):
        with traffic.flood(roce, older) as transfer:
            traffic.rping(*ends(from_ib, newer, roce))
            crossed = net.stats()["to_roce_packets"]
            net.gateway.until("[ $(ethtool -S ibgw0 | sed -n 's/.*to_roce_packets://p') "
                              f"-gt {crossed + 500} ]")
            assert not transfer.ended.is_set(), transfer.output


def gid_index(node):
    if node.device != "rxe0":
        return 0
    wanted = ipaddress.ip_address("2001:db8:2::2").exploded
    path = node.run(f"grep -ls {wanted} /sys/class/infiniband/rxe0/ports/1/gids/* || true")
    return int(path.rsplit("/")[-1])


def swap_addresses(net, from_ib, command):
    """`command` gives each node's own; the addresses travel by TCP."""
    client, server = ends(from_ib, net.ib, net.roce)
    before = net.stats()
    listener = server.start(f"exec {command(server)}")
    server.until("ss -Hltn | grep -q :18515")
    output = client.run(f"{command(client)} {server.address}") + listener.check()
    after = net.stats()
    assert after["cm_to_ib"] == before["cm_to_ib"]
    assert all(after[name] > before[name] for name in ("to_ib_packets", "to_roce_packets"))
    return output


@DIRECTIONS
@pytest.mark.parametrize("program", ["ib_write_bw", "ib_send_bw", "ib_read_bw"])
def test_perftest_without_rdma_cm(net, program, from_ib):
    lid, = (peer["lid"] for peer in net.gateway.json("ibgwctl -j peer show ibgw0")
            if peer["address"] == net.roce6.address)
    output = swap_addresses(net, from_ib, lambda node: (
        f"{program} -F -n 20 -t 16 -d {node.device} -x {gid_index(node)} "
        f"{f'--dlid {lid}' if node is net.ib else ''}"))
    assert re.search(r"^ 65536 +20 ", output, re.M), output


@DIRECTIONS
@pytest.mark.parametrize("service", ["rc", "uc", "ud"])
def test_pingpong(net, service, from_ib):
    """Nothing repeats a lost first packet but for RC, so the neighbours are resolved before."""
    gid = net.ib.run("cat /sys/class/infiniband/ib_a/ports/1/gids/0").strip()
    net.gateway.until(f"ip neigh replace {gid} dev ibgw0 use; ip neigh show {gid} | grep -q lladdr")
    output = swap_addresses(net, from_ib, lambda node: (
        f"ibv_{service}_pingpong -d {node.device} -g {gid_index(node)} -n 20 -e -c "
        f"-s {1024 if service == 'ud' else 5000}"))
    assert output.count("20 iters in") == 2 and "invalid data" not in output, output


@pytest.fixture(scope="module")
def multicast_router(net):
    traffic.rping(net.roce, net.ib)  # Datagrams come from the address that RDMA used last.
    net.gateway.run("""cat > /tmp/smcroute.conf <<END
        mgroup from ibgw0 group 239.1.1.1
        mroute from ibgw0 source 192.0.2.1 group 239.1.1.1 to eth0
        mroute from eth0 source 198.51.100.2 group 239.1.1.2 to ibgw0\nEND""")
    router = net.gateway.start("exec smcrouted -n -l notice -f /tmp/smcroute.conf -P /tmp/smc.pid")
    for signature in "4001", "401b":
        traffic.wait_for_members(net, f"ff12:{signature}:ffff::f01:101", 1)
    yield
    router.stop()


@DIRECTIONS
def test_routed_multicast(net, multicast_router, from_ib):
    group = "239.1.1.1" if from_ib else "239.1.1.2"
    traffic.multicast(*ends(from_ib, net.ib, net.roce), group)
    traffic.ip_multicast(*ends(from_ib, net.ib, net.roce), group, lambda: from_ib or
                         traffic.wait_for_members(net, "ff12:401b:ffff::f01:102", 1))


def hosts(net):
    return {host["guid"]: host for host in net.gateway.json("ibgwctl -j host show ibgw0")}


def owners(net, address):
    return [guid for guid, host in hosts(net).items() if address in host["addresses"]]


def add_pod(net, name, address):
    """A child interface with its parent's P_Key and GID, and a QPN of its own."""
    pod = Node(net.ib.guest, name, address, net.ib.device)
    net.ib.run(f"ip link add {name} link ib0 type ipoib")
    pod.guest.run(f"ip netns add {name}; ip -n ib link set {name} netns {name} name ib0")
    pod.run(f"""ip addr add {address}/24 dev ib0; ip link set ib0 up; ip link set lo up
                ip route add {ROCE_NET} dev ib0""")
    net.wait_for_ipoib(pod)
    return pod


def test_each_ipoib_interface_of_a_port_gets_its_own_packets(net):
    first, second = add_pod(net, "pod1", "192.0.2.21"), add_pod(net, "pod2", "192.0.2.22")
    more = [f"192.0.2.{last}" for last in range(40, 50)]
    second.run(f"for address in {' '.join(more)}; do ip addr add $address/24 dev ib0; done")
    first.run("ip addr add 10.8.0.1/32 dev lo")
    net.gateway.run(f"ip route add 10.8.0.1 via {first.address}")
    net.roce.run("ip route add 10.8.0.1 via 198.51.100.1")
    addresses = [net.ib.address, first.address, second.address, *more, "10.8.0.1"]
    # The second round finds every neighbour known, so no ARP precedes its packets.
    net.roce.run(f"for address in {' '.join(addresses * 2)}; do ping -c 1 -W 30 $address; done")
    assert set(addresses[:-1]) <= set(hosts(net)[net.ib.guid()]["addresses"])
    traffic.cross(net, "small_rping", net.roce, first)
    for pod in first, second:
        pod.run("ip link del ib0")


@pytest.fixture(scope="module")
def other(net):
    """A second host. Linux on the gateway no longer marks a neighbour stale of its own accord."""
    other = Node(net.ib.guest, "other", "192.0.2.31", "ib_b")
    net.gateway.run("sysctl -q net.ipv{4,6}.neigh.ibgw0.base_reachable_time_ms=3600000")
    net.add_cabled_host(other)
    other.run("ip route add 2001:db8:2::/64 dev ib0")
    return other


@pytest.mark.parametrize("family", ["ipv4", "ipv6"])
def test_an_address_follows_its_new_owner_at_once(net, other, family):
    address, flags, roce = (("192.0.2.32", "/24", net.roce) if family == "ipv4" else
                            ("2001:db8:1::32", "/64 nodad preferred_lft 0", net.roce6))
    for host in other, net.ib:
        host.run(f"""ip addr add {address}{flags} dev ib0; ip neigh flush dev ib0
                     ping -c 1 -W 30 -I {address} {roce.address}""")
        assert owners(net, address) == [host.guid()]
        host.run(f"ip addr del {address}{flags.split()[0]} dev ib0")


def test_a_host_that_returns_with_a_new_guid_is_usable_at_once(net, other):
    traffic.ping(other, net.roce)
    old = other.guid()
    other.run(f"""rdma link del {other.device}; ip link set eth1 address 2:0:0:0:0:31
                  rdma link add {other.device} type ibgw netdev eth1""")
    net.address_host(other)
    net.wait_for_ipoib(other)
    traffic.ping(other, net.roce)
    assert owners(net, other.address) == [other.guid()] != [old]
    traffic.cross(net, "small_rping", net.roce, other)


def test_a_connection_follows_its_host_to_another_port(net, other):
    def received():
        return net.gateway.json("ibgwctl -j port stats ibgw0")[2]["rx_bytes"]

    with traffic.flood(net.roce, other, ack_timeout="path") as writer:
        net.gateway.run("""ip link add spare up type dummy; ibgwctl port del ibgw0 2
                           ibgwctl port add ibgw0 carrier spare
                           ibgwctl port add ibgw0 carrier to_other""")
        traffic.see_move(writer, received, 1000000)
    wait_for("the SA to know it again", lambda: owners(net, other.address) == [other.guid()])


def test_hosts_keep_their_addresses_when_their_lids_are_swapped(net, other):
    def places():
        return [(host["lid"], host["addresses"]) if host else (None, None)
                for host in map(hosts(net).get, guids)]

    guids = [net.ib.guid(), other.guid()]
    for host in net.ib, other:
        traffic.ping(host, net.roce)
    (first_lid, first), (second_lid, second) = places()
    net.opensm.stop()
    net.ib.run(f"sed -i 's/{guids[0]}/X/; s/{guids[1]}/{guids[0]}/; s/X/{guids[1]}/' "
               "/var/cache/opensm/guid2lid")
    net.opensm_options += " --honor_guid2lid"
    net.start_opensm()
    wait_for("the new LIDs", lambda: [lid for lid, _ in places()] == [second_lid, first_lid])
    (_, first_now), (_, second_now) = places()
    assert set(first) <= set(first_now) and set(second) <= set(second_now)
    for host in net.ib, other:
        host.until(f"ping -c 1 -W 1 {net.roce.address}")
    traffic.cross(net, "small_rping", net.roce, other)


@pytest.mark.parametrize("address, reason", [
    ("192.0.2.254", "gateway's own"), ("198.51.100.1", "gateway's own"),
    ("2001:db8:1::fe", "gateway's own"), ("198.51.100.255", "not the unicast address"),
    ("192.0.2.1", "an InfiniBand host has"), ("2001:db8:1::1", "an InfiniBand host has"),
    ("192.0.2.77", "in the InfiniBand subnet")])
def test_a_peer_is_refused_an_address_that_is_not_on_ethernet(net, address, reason):
    if "host has" in reason:
        traffic.ping(net.gateway, net.ib.at(address))
    refused = net.gateway.start(f"ibgwctl peer add ibgw0 {address}")
    assert refused.wait() == 1 and reason in refused.output


def test_a_host_that_has_left_the_subnet_is_given_up(net, other):
    traffic.ping(other, net.roce)
    guid = other.guid()
    assert guid in hosts(net)
    other.run(f"rdma link del {other.device}")
    wait_for("the host to go", lambda: guid not in hosts(net))
    assert net.gateway.json("ibgwctl -j gateway show ibgw0")[0]["hosts"] == len(hosts(net))
