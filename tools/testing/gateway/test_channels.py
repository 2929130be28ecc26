# SPDX-License-Identifier: GPL-2.0-or-later
"""One port's channels on two CPUs, and its window on a long cable."""

import re
from collections import Counter

import pytest
from scapy.utils import RawPcapReader

from ibgwlab.guest import wait_for
from ibgwlab.tcpdump import Tcpdump
from ibgwlab.topology import Routed
from support import traffic
from support.setting import setting

TRACING = "/sys/kernel/debug/tracing"
QPS, BYTES = 4, 8 << 20
VERBS_LOAD_PORT = 7476
BASE_WINDOW = 512 << 10
VXLAN_PORT = 4789


@pytest.fixture(scope="module")
def net(open_lab):
    """As from a NIC that cannot hash a link's frames, all arrive on the first CPU."""
    with open_lab("6.12") as lab:
        net = Routed.on_veth(lab.guest("all", cpus=2)).set_up(9000)
        for namespace in "ib", "gateway":
            net.roce.run(f"ip netns exec {namespace} "
                         "sh -c 'echo 1 > /sys/class/net/eth1/queues/rx-0/rps_cpus'")
        # Otherwise a veth delivers on the CPU that sends, which can itself reorder.
        net.roce.run("echo 2 > /sys/class/net/eth0/queues/rx-0/rps_cpus")
        yield net


def write(client, server, size=BYTES):
    """With verified data, and a timeout of 4 s, so that a busy machine causes no resending."""
    listener = server.serve(f"verbs-load serve {server.address}", VERBS_LOAD_PORT)
    client.run(f"ACK_TIMEOUT=20 verbs-load write {server.address} {QPS} {size}")
    listener.stop("KILL")


def disorder(net):
    rxe = net.roce.counters()
    return (rxe["out_of_seq_request"], rxe["duplicate_request"],
            net.ib.counters()["retransmissions"])


def test_the_ends_agree_on_a_channel_for_each_cpu(net):
    assert [port["channels"] for port in net.gateway.json("ibgwctl -j port show ibgw0")] == [2, 2]


def test_a_ports_traffic_divides_between_the_cpus_and_stays_in_order(net):
    event = f"{TRACING}/events/ibgw/ibgw_channel_poll"
    before = disorder(net)
    with setting(net.roce, f"""echo 'device == "ibgw0" && frames > 0' > {event}/filter
                               echo > {TRACING}/trace; echo 1 > {event}/enable""",
                 f"echo 0 > {event}/enable"):
        write(net.ib, net.roce)
    frames = Counter()
    for cpu, count in re.findall(r"\[(\d+)\].* frames=(\d+)", net.roce.run(f"cat {TRACING}/trace")):
        frames[int(cpu)] += int(count)
    print(frames)
    assert frames.total() >= QPS * BYTES // 4096
    assert min(frames[0], frames[1]) >= 0.4 * frames.total()
    assert disorder(net) == before


def test_the_window_grows_on_a_long_cable(net):
    """The cable holds all that is under way, which one base window would bound."""
    def under_way():
        return net.ib.json("tc -j -s qdisc show dev eth1")[0]["backlog"]

    before, peer = net.stats(), net.gateway.json("ibgwctl -j peer show ibgw0")[0]
    with setting(net.ib, "tc qdisc add dev eth1 root netem delay 400ms limit 100000",
                 "tc qdisc del dev eth1 root"):
        # The link measures its round trip while it is quiet.
        net.ib.run(f"ping -c 3 -i 0.4 -W 30 {net.gateway.address}")
        sender = net.ib.start(f"exec nice flows ib {net.ib.device} 1 <<< {peer['lid']}")
        wait_for("a wider window", lambda: under_way() > 3 * BASE_WINDOW)
        sender.stop("KILL")
        wait_for("an empty cable", lambda: under_way() < 4096)
    assert "link_no_credit" not in Counter(net.stats()["drops"]) - Counter(before["drops"])


def test_each_channel_has_its_own_source_port_in_a_tunnel(net):
    """That is what lets a NIC hash them to different queues."""
    for node, near, far in (net.ib, 1, 2), (net.gateway, 2, 1):
        node.run(f"""ip addr add 203.0.113.{near}/24 dev eth1
            ip link add vx up type vxlan id 1 remote 203.0.113.{far} dstport {VXLAN_PORT} dev eth1""")
    capture = Tcpdump(net.gateway, "eth1", "vxlan.pcap", f"-s 128 -Q out udp port {VXLAN_PORT}")
    net.ib.run("rdma link add ib_vx type ibgw netdev vx")
    net.gateway.run("ibgwctl port add ibgw0 carrier vx")
    net.gateway.until("ibgwctl port show ibgw0 | grep -Eq ' vx .* (init|active)'")
    net.gateway.run("sleep 0.5")
    capture.finish()
    ports = {(frame[82], frame[34:36]) for frame, _ in RawPcapReader(str(capture.path))
             if frame[62:64] == b"\x88\xb5"}
    assert sorted(channel for channel, _ in ports) == [0, 1]
    assert len({port for _, port in ports}) == 2
    traffic.ping(net.ib, net.roce)
