# SPDX-License-Identifier: GPL-2.0-or-later
"""On the kernel with KASAN, UBSAN, lockdep and kmemleak. Any report from them fails a test."""

import re

import pytest

from ibgwlab.topology import Routed
from support import traffic
from support.stress import FIND_LEAKS
from support.verbs import PAGING_CASES


@pytest.fixture(scope="module")
def net(open_lab):
    with open_lab("debug") as lab:
        net = Routed.on_veth(lab.guest("all")).set_up()
        net.add_local_host()
        # Small buffers and slow links, so that all that follows happens under backpressure.
        net.gateway.run("""ibgwctl uplink add ibgw0 eth0 rate 4mbit
                           ibgwctl port set ibgw0 1 rate 4mbit
                           ibgwctl congestion set ibgw0 rate 1gbit
                           dcb pfc set dev ibgw0 prio-pfc 0:on
                           ibgwctl priority set ibgw0 0 xoff 8k""")
        net.roce.run("ibgwctl qdisc add eth0")
        yield net


@pytest.mark.parametrize("program, client, server", [
    ("rping", "local", "roce"), pytest.param("verbs_check", "roce", "ib", marks=pytest.mark.soak),
    pytest.param("tcp", "roce", "ib", marks=pytest.mark.soak),
    pytest.param("udaddy", "ib", "roce", marks=pytest.mark.soak)])
def test_program(net, program, client, server):
    traffic.cross(net, program, getattr(net, client), getattr(net, server))


@pytest.mark.soak
def test_large_pings(net):
    traffic.both_ways(net, traffic.large_ping)


@pytest.mark.parametrize("case", [
    pytest.param(case, marks=[pytest.mark.soak] * (case != "pages_may_go_at_any_moment"))
    for case in PAGING_CASES])
def test_on_demand_paging(net, case):
    net.ib.run(f"verbs-paging ib_a {case}")


def test_a_hostile_process_gets_errors_and_harms_no_one(net):
    with traffic.flood(net.local, net.roce) as background:
        net.ib.run("verbs-abuse ibgw0_ib")
        traffic.see_move(background, lambda: net.stats()["to_roce_bytes"], 100000, rest=1)


def recover(net):
    net.wait_until_usable()
    net.ib.until(f"ping -c 1 -W 1 {net.roce.address}")
    traffic.rping(net.roce, net.ib, size=4000, count=1)


@pytest.mark.soak
def test_deleting_an_uplink_that_sends_pauses(net):
    with traffic.flood(net.roce, net.ib):
        net.gateway.until("ethtool -S ibgw0 | grep -cE 'prio0_(pauses_sent|credit_holds): [1-9]' |"
                          "grep -q 2")
        net.gateway.run("ibgwctl uplink del ibgw0 eth0; ibgwctl uplink add ibgw0 eth0 rate 4mbit")


@pytest.mark.soak
def test_a_shared_peer_and_a_partition_come_and_go_under_traffic(net):
    with traffic.flood(net.roce, net.ib):
        net.gateway.run("""
            ibgwctl partition add ibgw0 pkey 5 vlan 7; ip link add red up type vrf table 7
            ip link add link ibgw0 name tenant up master red type vlan id 7
            ip addr add 10.7.0.1/24 dev tenant; ibgwctl peer add ibgw0 10.8.0.9 vlan 7
            ibgwctl peer add ibgw0 198.51.100.9 share 1; ibgwctl share set ibgw0 1 owner
            ! ping -c 1 -W 0.1 -I red 10.7.0.2""")
        net.wait_for_peer("198.51.100.9")
        net.gateway.run("""ibgwctl share set ibgw0 1 standby; ip link del tenant
                           ibgwctl partition del ibgw0 vlan 7""")
    assert net.stats()["peers_withdrawn"] == 1


@pytest.mark.soak
def test_deleting_a_port_under_traffic(net):
    with traffic.flood(net.roce, net.ib):
        net.gateway.run("ibgwctl port del ibgw0 1")
    net.gateway.run("ibgwctl port add ibgw0 carrier eth1")
    recover(net)


@pytest.mark.soak
def test_deleting_a_peer_under_traffic(net):
    with traffic.flood(net.ib, net.roce):
        net.gateway.run(f"ibgwctl peer del ibgw0 {net.roce.address}")
    net.gateway.run(f"ibgwctl peer add ibgw0 {net.roce.address}")
    recover(net)


@pytest.mark.soak
def test_deleting_the_gateways_own_hca_under_traffic(net):
    with traffic.flood(net.local, net.roce):
        net.gateway.run("rdma link delete ibgw0_ib")
    assert net.gateway.json("ibgwctl -j gateway show")[0]["hca"] is None
    recover(net)


def test_deleting_the_gateway_under_traffic_and_capture(net):
    capture = net.gateway.start("exec ibgwctl capture ibgw0 port 1 -w /dev/null")
    capture.expect("capturing")
    with traffic.flood(net.ib, net.roce):
        net.gateway.run("ibgwctl gateway del ibgw0")
    capture.check()
    net.add_gateway()
    recover(net)


@pytest.mark.soak
def test_deleting_an_hca_under_traffic(net):
    with traffic.flood(net.ib, net.roce):
        net.ib.run("rdma link delete ib_a")
    net.opensm.stop("KILL")
    net.add_host()
    recover(net)


@pytest.mark.soak
def test_deleting_the_carrier_under_traffic(net):
    with traffic.flood(net.roce, net.ib):
        net.gateway.run("ip link del eth1")
        net.ib.until("test ! -e /sys/class/infiniband/ib_a")
    net.opensm.stop("KILL")
    net.roce.run("""ip link add eth1 netns ib type veth peer eth1 netns gateway
                    ip -n ib link set eth1 up; ip -n gateway link set eth1 up""")
    net.gateway.run("ibgwctl port add ibgw0 carrier eth1")
    net.add_host()
    recover(net)


@pytest.mark.soak
def test_unloading_rxe_takes_the_hcas_and_leaves_the_gateway(net):
    """The HCA borrows rxe's driver ID, by which rxe unregisters its devices."""
    pings = net.roce.start(f"exec ping -q -i 0.01 {net.ib.address}")
    net.roce.run("rmmod rdma_rxe")
    pings.stop("KILL")
    assert net.roce.run("ls /sys/class/infiniband") == ""
    net.opensm.stop("KILL")
    net.roce.run("rdma link add rxe0 type rxe netdev eth0")
    net.add_host()
    recover(net)


@pytest.mark.soak
def test_bridging_learning_and_multicast(net):
    """Its tables are full of what it learned when the next test unloads the module."""
    far = net.roce.at("192.0.2.130")
    far.run(f"ip route del 192.0.2.0/24; ip addr add {far.address}/24 dev eth0")
    net.ib.run("ip addr add 192.0.2.9/24 dev ib0")
    net.gateway.run("""ibgwctl peer add ibgw0 198.51.100.0/24; ip addr add 10.9.0.1/24 dev eth0
                       ibgwctl peer add ibgw0 10.9.0.0/24""")
    net.ib.run("ip route add 10.9.0.0/24 dev ib0; ! ping -c 1 -W 1 10.9.0.7")
    net.gateway.run("""ip addr flush dev ibgw0; ibgwctl peer add ibgw0 192.0.2.128/25
                       ip link add br0 up type bridge
                       ip link set eth0 master br0; ip link set ibgw0 master br0""")
    traffic.rping(far, net.ib.at("192.0.2.9"), size=4000, count=1)
    traffic.large_ping(net.ib, far)
    traffic.multicast(net.ib, far, "239.1.1.1",
                      lambda: traffic.wait_for_members(net, "ff12:4001:ffff::f01:101", 1))


def test_unloading_ibgw_once_users_have_closed_leaks_nothing(net):
    net.opensm.stop()
    pings = net.roce.start(f"exec ping -q -i 0.01 {net.ib.address}")
    net.roce.run("ibgwctl qdisc del eth0; tc -n gateway qdisc replace dev eth0 root noqueue")
    net.roce.run("rmmod ibgw")
    pings.stop("KILL")
    assert net.roce.run("ls /sys/class/infiniband").split() == ["rxe0"]
    assert net.roce.run(FIND_LEAKS) == ""
    assert re.search(r"debug_locks: +1", net.roce.run("cat /proc/lockdep_stats"))
