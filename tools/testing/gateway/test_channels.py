# SPDX-License-Identifier: GPL-2.0-or-later
"""One port's channels on two CPUs, and its window on a long cable."""

import contextlib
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
FRAMES = 20000
VERBS_LOAD_PORT = 7476
BASE_WINDOW = 512 << 10
VXLAN_PORT = 4789


@pytest.fixture(scope="module")
def net(open_lab):
    """As from a NIC that cannot hash a link's frames, all arrive on the first CPU."""
    with open_lab("6.12") as lab:
        net = Routed.on_veth(lab.guest("all", cpus=2)).set_up(9000)
        # The uplink hashes. Without RPS a veth delivers on the CPU that sends, which can reorder.
        for prefix, name, cpus in [("ip netns exec ib", "eth1", 1), ("", "eth0", 3),
                                   ("ip netns exec gateway", "eth1", 1),
                                   ("ip netns exec gateway", "eth0", 3)]:
            net.roce.run(
                f"{prefix} sh -c 'echo {cpus} > /sys/class/net/{name}/queues/rx-0/rps_cpus'")
        # Room for all that rxe has under way, since a drop would look like disorder.
        net.gateway.run("dcb buffer set dev ibgw0 buffer-size 0:16m")
        yield net


def write(client, server):
    """With verified data, and a timeout of 4 s, so that a busy machine causes no resending."""
    listener = server.serve(f"verbs-load serve {server.address}", VERBS_LOAD_PORT)
    client.run(f"ACK_TIMEOUT=20 verbs-load write {server.address} {QPS} {BYTES}")
    listener.stop("KILL")


def drops(net):
    return Counter({**net.stats()["drops"], **{name: count for name, count in
                                               net.ib.counters().items() if "drop" in name}})


def disorder(net):
    rxe = net.roce.counters()
    return (rxe["out_of_seq_request"], rxe["duplicate_request"], rxe["rcvd_seq_err"],
            net.ib.counters()["retransmissions"])


def test_the_ends_agree_on_a_channel_for_each_cpu(net):
    assert [port["channels"] for port in net.gateway.json("ibgwctl -j port show ibgw0")] == [2, 2]


def datagrams(net, to_roce, qps):
    """Round that many QPs, so that each gets as many whatever its speed."""
    if not to_roce:
        return net.roce.start(f"exec nice flows roce {net.ib.address} {qps} <<< {net.roce.address}")
    lid = net.gateway.json("ibgwctl -j peer show ibgw0")[0]["lid"]
    return net.ib.start(f"exec nice flows ib {net.ib.device} {qps} <<< {lid}")


@contextlib.contextmanager
def frames_by_cpu(net, receiver):
    """Gives a function that tells how many frames each CPU has polled for that device."""
    event = f"{TRACING}/events/ibgw/ibgw_channel_poll"
    trigger = f'hist:keys=common_cpu:vals=frames if device ~ "{receiver}"'
    with setting(net.roce, f"echo '{trigger}' > {event}/trigger",
                 f"echo '!{trigger}' > {event}/trigger"):
        yield lambda: Counter({int(cpu): int(frames) for cpu, frames in re.findall(
            r"common_cpu: +(\d+) }.* frames: +(\d+)", net.roce.run(f"cat {event}/hist"))})


@pytest.mark.parametrize("to_roce, receiver", [(True, "ibgw0"), (False, "*ib_a*")],
                         ids=["port", "hca"])
def test_what_a_link_receives_divides_between_the_cpus(net, to_roce, receiver):
    with frames_by_cpu(net, receiver) as polled:
        sender = datagrams(net, to_roce, QPS)
        wait_for("enough frames", lambda: sender.ended.wait(0.5) or polled().total() > FRAMES)
        sender.stop("KILL")
        frames = polled()
    print(frames)
    assert min(frames[0], frames[1]) >= 0.4 * frames.total() > 0.4 * FRAMES, sender.output


@traffic.BOTH_WAYS
def test_no_qp_is_reordered(net, client, server):
    before, dropped = disorder(net), drops(net)
    with frames_by_cpu(net, "ibgw0" if client == "ib" else "*ib_a*") as polled:
        write(getattr(net, client), getattr(net, server))
        frames = polled()
    assert disorder(net) == before, f"with these drops: {drops(net) - dropped}"
    assert min(frames[0], frames[1]) > 100, "one CPU has had all the data"


def test_the_window_grows_on_a_long_cable(net):
    """The cable holds all that is under way, which one base window would bound."""
    def under_way():
        return net.ib.json("tc -j -s qdisc show dev eth1")[0]["backlog"]

    before = drops(net)
    with setting(net.ib, "tc qdisc add dev eth1 root netem delay 400ms limit 100000",
                 "tc qdisc del dev eth1 root"):
        # The link measures its round trip while it is quiet.
        net.ib.run(f"ping -c 3 -i 0.4 -W 30 {net.gateway.address}")
        sender = datagrams(net, True, 1)
        wait_for("a wider window", lambda: under_way() > 3 * BASE_WINDOW)
        sender.stop("KILL")
        wait_for("an empty cable", lambda: under_way() < 4096)
    assert "link_no_credit" not in drops(net) - before


def test_each_channel_has_its_own_source_port_in_a_tunnel(net):
    """That is what lets a NIC hash them to different queues."""
    for node, near, far in (net.ib, 1, 2), (net.gateway, 2, 1):
        node.run(f"""ip addr add 203.0.113.{near}/24 dev eth1
            ip link add vx up type vxlan id 1 remote 203.0.113.{far} \\
                dstport {VXLAN_PORT} dev eth1""")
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
