# SPDX-License-Identifier: GPL-2.0-or-later
"""InfiniBand with no gateway: two HCAs on one cable."""

import re

import pytest

from ibgwlab.node import Node
from support import traffic
from support.verbs import PAGING_CASES


class Pair:
    def __init__(self, guest):
        self.a = Node(guest, "a", "192.0.2.1", "ib_a")
        self.b = Node(guest, "b", "192.0.2.2", "ib_b")
        guest.run("""modprobe -a ib_ipoib ib_umad rdma_ucm
                     ip netns add a; ip netns add b
                     ip link add cable_a up type veth peer cable_b; ip link set cable_b up
                     test ! -e /sys/module/ibgw
                     rdma link add ib_a type ibgw netdev cable_a
                     rdma link add ib_b type ibgw netdev cable_b""")
        self.a.until("ibstat ib_a | grep -q 'State: Initializing'")
        guest.run("echo 'Default=0x7fff,ipoib:ALL=full; five=5,ipoib:ALL=full;' > /tmp/partitions")
        guest.start(f"exec opensm -g {self.a.guid()} -d2 -P /tmp/partitions")
        for node in self.a, self.b:
            node.adopt_ipoib()
            node.run(f"ip addr add {node.address}/24 dev ib0; ip link set ib0 up")
        for node in self.a, self.b:
            node.until("ip link show ib0 | grep -q 'state UP'")


@pytest.fixture(scope="module", params=[
    "6.12", *(pytest.param(name, marks=pytest.mark.soak) for name in ("6.1", "latest"))])
def pair(request, open_lab):
    with open_lab(request.param) as lab:
        yield Pair(lab.guest("pair"))


def test_rdma_link_add_loads_the_module_and_opensm_says_subnet_up(pair):
    assert "SUBNET UP" in pair.a.run("cat /var/log/opensm.log")
    assert "netdev cable_a" in pair.a.guest.run("rdma link show ib_a/1")


@pytest.mark.parametrize("program", ["ping", "tcp", "rping", "udaddy"])
def test_program(pair, program):
    {**traffic.IP, **traffic.RDMA}[program](pair.a, pair.b)


def test_every_rc_operation_in_pieces_and_with_a_late_receiver(pair):
    before = pair.a.counters()
    traffic.verbs_check(pair.a, pair.b)
    after = pair.a.counters()
    for counter in "link_split", "link_rejoined", "rnr_naks_received":
        assert after[counter] > before[counter], counter


@pytest.mark.parametrize("case", [
    "a_refused_write_raises_an_event",
    "a_drained_queue_holds_inline_data_until_it_resumes",
    "a_message_that_overruns_its_cq_is_not_acknowledged",
    "a_sender_that_overruns_its_cq_fails",
    "a_refused_request_is_never_sent",
    "only_its_own_connection_invalidates_a_window",
    "a_receive_with_no_place_for_the_grh_fails_its_qp",
    "a_resized_srq_keeps_its_requests",
    "a_datagram_for_unmapped_memory_fails_its_qp",
    "a_qp_leaves_a_group_as_often_as_it_joined"])
def test_verbs(pair, case):
    pair.a.run(f"verbs-features ib_a {case}")


@pytest.mark.parametrize("case", PAGING_CASES)
def test_on_demand_paging(pair, case):
    pair.a.run(f"verbs-paging ib_a {case}")


@pytest.mark.parametrize("case, key", [("send_in_partition_five", "P_Key:0x8005"),
                                       ("send_with_qkey_nine", "Q_Key:0x9")])
def test_a_wrong_key_is_trapped(pair, case, key):
    lid, sender, receiver = map(int, pair.b.run(f"verbs-features ib_b {case}").split())
    pair.a.until(f"grep -q 'Bad {key} on SL:0 from LID1:{lid} QP1:{sender:#x} "
                 f"to LID2:{lid} QP2:{receiver:#x}' /var/log/opensm.log")


def test_opensm_hears_of_a_new_node_description(pair):
    pair.b.run("printf renamed > /sys/class/infiniband/ib_b/node_desc")
    pair.a.until("saquery -C ib_a NodeRecord | grep -q 'NodeDescription.*renamed'")


def test_the_tools_see_the_type_the_firmware_and_the_counters(pair):
    assert "CA type: ibgw\n" in (status := pair.a.run("ibstat ib_a"))
    firmware = re.search(r"Firmware version: (\d+\.\d+\.\d+)\n", status)[1]
    assert re.search(r"fw_ver:\s+(\S+)", pair.a.run("ibv_devinfo -d ib_a"))[1] == firmware

    pair.a.run("ip link set lo up")
    exporter = pair.a.start("exec prometheus-node-exporter --web.listen-address=127.0.0.1:9100 "
                            "--collector.disable-defaults --collector.infiniband")
    pair.a.until("ss -ltn | grep -q :9100")
    metrics = pair.a.run("curl -s --noproxy '*' http://127.0.0.1:9100/metrics")
    exporter.stop("KILL")
    assert 'node_scrape_collector_success{collector="infiniband"} 1' in metrics, exporter.output
    assert f'device="ib_b",firmware_version="{firmware}",hca_type="ibgw"' in metrics
    assert re.search(r'port_packets_received_total{device="ib_a",port="1"} [1-9]', metrics)


def test_a_programs_rings_are_charged_to_its_cgroup(pair):
    """A receive queue and a CQ, each of 16,384 slots of 64 bytes."""
    group = "/tmp/cgroups/rings"
    pair.a.run(f"""mkdir /tmp/cgroups; mount -t cgroup2 cgroups /tmp/cgroups
                   echo +memory > /tmp/cgroups/cgroup.subtree_control; mkdir {group}""")
    server = pair.a.start(f"echo 0 > {group}/cgroup.procs; exec ibv_rc_pingpong -d ib_a -r 16000")
    pair.a.until("ss -ltn | grep -q :18515")
    charged = int(pair.a.run(f"grep ^vmalloc {group}/memory.stat").split()[1])
    server.stop("KILL")
    assert charged > 3 << 19


def test_datagram_multicast(pair):
    traffic.multicast(pair.a, pair.b, "239.1.1.1")


def test_ipoib_child_interface_stays_in_its_partition(pair):
    for node, last in (pair.a, 1), (pair.b, 2):
        node.run(f"""ip link add ib0.8005 link ib0 type ipoib pkey 0x8005
                     ip addr add 10.5.0.{last}/24 dev ib0.8005; ip link set ib0.8005 up""")
    for node in pair.a, pair.b:
        node.until("ip link show ib0.8005 | grep -q 'state UP'")
    traffic.rping(pair.a.at("10.5.0.1"), pair.b.at("10.5.0.2"))
    assert pair.b.json("ip -j -s link show ib0.8005")[0]["stats64"]["rx"]["packets"] > 0


def test_ipoib_connected_mode_carries_its_largest_packet_whole(pair):
    for node in pair.a, pair.b:
        node.run("ip link set ib0 type ipoib mode connected; ip link set ib0 mtu 65520")
    try:
        traffic.tcp(pair.a, pair.b)
        pair.a.run(f"ping -c 1 -W 30 -M do -s {65520 - 28} {pair.b.address}")
        pair.a.run("rdma resource show qp link ib_a/1 | grep 'type RC state RTS.*ib_ipoib'")
    finally:
        for node in pair.a, pair.b:
            node.run("ip link set ib0 type ipoib mode datagram")


def test_a_sender_waits_for_credits_and_loses_nothing(pair):
    """A slow cable holds the credits back, as a slow receiver would. A sender on a busy machine is
    slower still, so no credit update gets back to it until it has had to wait once."""
    guest, before = pair.a.guest, pair.a.counters()
    guest.run("""tc qdisc add dev cable_a root tbf rate 40mbit burst 16k limit 8m
        tc qdisc add dev cable_b clsact
        tc filter add dev cable_b egress protocol 0x88b5 u32 match u8 4 0xff at 1 action drop""")
    release = guest.start(f"""cd /sys/class/infiniband/ib_a/ports/1/hw_counters
        until (($(<link_credit_stalls) > {before["link_credit_stalls"]})); do sleep 0.05; done
        tc filter del dev cable_b egress""")
    try:
        traffic.perftest("ib_write_bw", pair.a, pair.b, "-R -q 4")
    finally:
        release.stop()
        guest.run("tc qdisc del dev cable_a root; tc qdisc del dev cable_b clsact")
    assert pair.a.counters()["link_credit_stalls"] > before["link_credit_stalls"]
    assert pair.a.counters()["drop_queue_full"] == pair.b.counters()["drop_link_no_credit"] == 0


def test_a_carrier_takes_one_link_and_must_be_ethernet(pair):
    for carrier, cause in ("cable_a", "already carries"), ("lo", "not an Ethernet"):
        assert pair.a.guest.start(f"rdma link add ib_c type ibgw netdev {carrier}").wait() != 0
        assert cause in pair.a.guest.run("dmesg | tail -3")
    assert pair.a.run("ls /sys/class/infiniband").split() == ["ib_a", "ib_b"]
