# SPDX-License-Identifier: GPL-2.0-or-later
"""Damage, loss and bad packets, on cables that pass through the test."""

import pytest
from scapy.layers.inet import IP

from ibgwlab.guest import wait_for
from ibgwlab.topology import Routed
from support import packets, traffic
from support.filters import (Loss, Once, RoceWatch, filtering, ib_in_frame, is_flow_control,
                             with_ib, without_body)
from support.packets import ACK, SEND_ONLY, UD_SEND, WRITE_MIDDLE, bth, ib, mad, roce

IPOIB_QKEY = (0x0b1b).to_bytes(4, "big")
READ_RESPONSE_ONLY = 0x10


@pytest.fixture(scope="module")
def net(open_lab):
    with open_lab("6.12") as lab:
        link, uplink = lab.tapped_cable(), lab.tapped_cable()
        net = Routed.on_looped_cables(lab, link, uplink)
        # IPv6's own chatter would move counters that the tests watch.
        for node in net.ib, net.gateway:
            node.run("sysctl net.ipv6.conf.default.disable_ipv6=1")
        net.set_up()
        net.link, net.uplink = link, uplink
        traffic.both_ways(net, traffic.ping)
        yield net


def flip(frame):
    return frame[:-100] + bytes([frame[-100] ^ 0x10]) + frame[-99:]


def test_bit_flipped_on_infiniband_is_rejected_by_rxe_and_sent_again(net):
    def damage(frame):
        packet = ib_in_frame(frame)
        return packet and packet[8] == WRITE_MIDDLE and flip(frame)

    before = net.ib.counters()["retransmissions"]
    with filtering(net.link, Once(0, damage)), filtering(net.uplink, RoceWatch(0)) as watch:
        traffic.verbs_check(net.ib, net.roce)
    damaged, = [packet for packet in watch.seen
                if packet[28] == WRITE_MIDDLE and not packets.roce_valid(packet)]
    assert flip(damaged) in watch.seen[watch.seen.index(damaged):]
    assert net.ib.counters()["retransmissions"] > before


def test_bit_flipped_on_roce_is_rejected_by_the_hca_and_sent_again(net):
    def damage(frame):
        packet = packets.roce_in_frame(frame)
        return packet and packet[28] == WRITE_MIDDLE and flip(frame)

    before = net.ib.counters()["drop_bad_icrc"]
    with filtering(net.uplink, Once(1, damage)):
        traffic.verbs_check(net.roce, net.ib)
    assert net.ib.counters()["drop_bad_icrc"] == before + 1


@pytest.mark.parametrize("cable", ["link", "uplink"])
@traffic.BOTH_WAYS
def test_one_percent_loss(net, cable, client, server):
    with filtering(getattr(net, cable), Loss(0.01)) as loss:
        traffic.verbs_check(getattr(net, client), getattr(net, server))
    assert min(loss.lost) > 0


def test_an_empty_read_is_answered_again(net):
    def lose(end, frame):
        packet = packets.roce_in_frame(frame)
        if not lost and packet and packet[28] == READ_RESPONSE_ONLY and len(packet) == 48:
            lost.append(packet)
            return None
        return frame

    lost = []
    with filtering(net.uplink, lose):
        traffic.verbs_check(net.ib, net.roce)
    assert lost


def test_fecn_becomes_ce(net):
    def mark(frame):
        packet = ib_in_frame(frame)
        return packet and packet[8] == WRITE_MIDDLE and with_ib(
            frame, packet[:12] + b"\x80" + packet[13:])

    with filtering(net.link, Once(0, mark)), filtering(net.uplink, RoceWatch(0)) as watch:
        traffic.rping(net.roce, net.ib, count=1)
        traffic.rping(net.ib, net.roce, count=1)
    marked, = [packet for packet in watch.seen if packet[1] & 3 == 3]
    assert marked[28] == WRITE_MIDDLE and marked[32] == 0 and packets.roce_valid(marked)


def test_ce_becomes_fecn(net):
    def mark(frame):
        packet = packets.roce_in_frame(frame)
        if not packet or packet[28] != WRITE_MIDDLE:
            return None
        ip = IP(packet[:20])
        ip.tos, ip.chksum = ip.tos | 3, None
        return frame[:14] + bytes(ip) + packet[20:]

    def watch(end, frame):
        seen.append(end == 1 and ib_in_frame(frame))
        return frame

    seen = []
    # The port's own queue would mark others.
    net.gateway.run("ibgwctl priority set ibgw0 0 ecn-percent 0")
    with filtering(net.uplink, Once(1, mark)), filtering(net.link, watch):
        traffic.rping(net.ib, net.roce, count=1)
    net.gateway.run("ibgwctl priority set ibgw0 0 ecn-percent 20")
    marked, = [packet for packet in seen if packet and packet[1] & 3 == 2 and packet[12] & 0x80]
    assert marked[8] == WRITE_MIDDLE and packets.ib_valid(marked)


@pytest.mark.parametrize("toward", ["roce", "ib"])
def test_becn_slows_the_sender(net, toward):
    """On every acknowledgment. The gateway makes CNPs of it, and an HCA reacts to it directly."""
    def mark(end, frame):
        packet = ib_in_frame(frame)
        if packet and packet[8] == ACK and end == (toward == "ib"):
            return with_ib(frame, packet[:12] + b"\x40" + packet[13:])
        return frame

    net.gateway.run("ibgwctl congestion set ibgw0 interval-us 5000000")
    before = net.ib.counters()["cnps_obeyed"]
    with filtering(net.link, mark), filtering(net.uplink, RoceWatch(0)) as watch:
        traffic.rping(net.roce, net.ib, size=64)
    net.gateway.run("ibgwctl congestion set ibgw0 interval-us auto")
    acks, cnps = ([packet[32:36] for packet in watch.seen if packet[28] == opcode]
                  for opcode in (ACK, 0x81))
    assert len(acks) > 1 and set(acks) == {b"\0" + acks[0][1:]}
    assert cnps == ([b"\x40" + acks[0][1:]] if toward == "roce" else [])
    assert net.ib.counters()["cnps_obeyed"] - before == (toward == "ib")


@pytest.mark.parametrize("options, end", [("", 1), ("--operation read", 0), ("--reverse", 0)])
def test_the_tester_finds_damage_that_the_icrc_cannot(net, options, end):
    def damage(frame):
        """Adding the CRC's own polynomial leaves it as it was."""
        bits = int.from_bytes(frame, "little") ^ 0x1db710641 << 8 * 500
        return len(frame) > 1000 and bits.to_bytes(len(frame), "little")

    server = net.ib.serve("ibgw-validate serve", 18910)
    net.gateway.run("ibgwctl peer show ibgw0 | grep -q 100.50 || "
                    "ibgwctl peer add ibgw0 198.51.100.50")
    net.wait_for_peer("198.51.100.50")
    with filtering(net.uplink, Once(end, damage)):
        job = net.roce.start("ibgw-validate run incast --interface eth0 --from 198.51.100.50 "
                             f"--via 198.51.100.1 --to {net.ib.address} --bytes 64k {options}")
        assert job.wait() == 1 and "data arrived corrupt" in job.output, job.output
    server.stop()


def test_a_vl_without_credits_is_dropped_reported_and_restored(net):
    monitor = net.gateway.start("exec ibgwctl monitor")
    monitor.expect("monitoring")
    with filtering(net.link, lambda end, frame: without_body(frame)
                   if is_flow_control(frame) and not end else frame):
        pings = net.roce.start(f"exec ping -q -i 0.005 -l 500 -s 1400 -Q 32 {net.ib.address}")
        monitor.expect("gateway ibgw0 event vl_stalled port 1 vl 1")
        pings.stop("KILL")
        traffic.ping(net.roce, net.ib)
    monitor.expect("gateway ibgw0 event vl_restored port 1 vl 1")
    monitor.stop()
    net.roce.run(f"ping -c 1 -W 30 -Q 32 {net.ib.address}")
    stats = net.stats()
    assert stats["stalled_vls"] > 0 and stats["drops"]["vl_stalled"] > 0
    assert net.gateway.json("ibgwctl -j priority stats ibgw0")[1]["credit_stalls"] > 0


def expect_drop(net, reason, send):
    """Only that counter moves, and nothing crosses."""
    def counts():
        stats = net.stats()
        return {**stats["drops"], "crossed": stats["to_roce_packets"] + stats["to_ib_packets"]}

    def change():
        now = counts()
        return now[reason] != before[reason] and {
            name: now[name] - before[name] for name in now if now[name] != before[name]}

    before = counts()
    send()
    assert wait_for(f"a drop for {reason}", change) == {reason: 1}


BAD_ON_BOTH_SIDES = [
    ("truncated", bth(ACK)),
    ("bad_length", bth(ACK) + bytes(8)),
    ("bad_header", bth(SEND_ONLY, version=1)),
    ("unknown_opcode", bth(0x1f)),
    ("oversize", bth(SEND_ONLY) + bytes(1028)),
    ("bad_qkey", mad(7, 0x10, qkey=1)),
]


def reason_of(value):
    return value if isinstance(value, str) else ""


@pytest.mark.parametrize("reason, packet", [
    *((reason, roce(transport)) for reason, transport in BAD_ON_BOTH_SIDES),
    ("truncated", roce(bth(SEND_ONLY)[:6])),
    ("truncated", roce(bth(SEND_ONLY), extra_udp=4)),
    ("bad_length", roce(bth(SEND_ONLY) + bytes(8), extra_udp=-4)),
    ("bad_pkey", roce(bth(SEND_ONLY, pkey=0x8001))),
    ("unknown_peer", roce(bth(SEND_ONLY), source="198.51.100.77")),
    ("bad_icrc", flip(roce(mad(7, 0x10)))),
    ("forbidden", roce(bth(UD_SEND, qpn=0) + bytes(264))),
    ("bad_mad", roce(mad(7, 0x10, version=2))),
    ("forbidden", roce(mad(3, 0x35))),
    ("forbidden", roce(bth(UD_SEND) + IPOIB_QKEY + bytes(24))),
], ids=reason_of)
def test_bad_roce_packet_is_dropped_by_name(net, reason, packet):
    macs = "".join(net.uplink.plug(end).mac.replace(":", "") for end in (0, 1))
    expect_drop(net, reason, lambda: net.uplink.deliver(0, bytes.fromhex(macs + "0800") + packet))


@pytest.mark.parametrize("reason, transport, header", [
    *((reason, transport, {}) for reason, transport in BAD_ON_BOTH_SIDES),
    ("truncated", bth(SEND_ONLY)[:4], {}),
    ("truncated", bth(SEND_ONLY), {"extra_words": 1}),
    ("bad_length", bth(SEND_ONLY) + bytes(8), {"extra_words": -1}),
    ("bad_header", bth(SEND_ONLY), {"vl": 15}),
    ("partition", bth(SEND_ONLY, pkey=0x8001), {}),
    ("no_route", bth(SEND_ONLY), {"dlid": 0x777}),
    ("unknown_host", bth(SEND_ONLY), {"slid": 0x777}),
], ids=reason_of)
def test_bad_infiniband_packet_is_dropped_by_name(net, reason, transport, header):
    """It takes the place of an echo request, and so has a valid place in the link's sequence."""
    peer = net.gateway.json("ibgwctl -j peer show ibgw0")[0]
    host, = net.gateway.json("ibgwctl -j host show ibgw0")
    packet = ib(transport, **{"dlid": peer["lid"], "slid": host["lid"], **header})

    def replace(frame):
        return b"marked" in (ib_in_frame(frame) or b"") and with_ib(frame, packet)

    with filtering(net.link, Once(0, replace)):
        expect_drop(net, reason, lambda: net.ib.run(
            f"! ping -c 1 -W 0.1 -p {b'marked'.hex()} {net.roce.address}"))


def test_infiniband_request_with_too_large_an_mtu_is_rejected(net):
    """The SA would never offer that MTU, so the request is changed on its way."""
    def enlarge(frame):
        packet = bytearray(ib_in_frame(frame) or b"")
        if packet[8:9] != bytes([UD_SEND]) or packet[29] != 7 or packet[44:46] != b"\0\x10":
            return None
        packet[52 + 50] = 5 << 4 | packet[52 + 50] & 0x0f
        return with_ib(frame, bytes(packet[:-4]) + packets.ib_icrc(packet[:-4]))

    with filtering(net.link, Once(0, enlarge)):
        expect_drop(net, "cm_mtu", lambda: expect_mtu_rejection(net.ib, net.roce))


def expect_mtu_rejection(client, server):
    job = client.start(f"rping -c -C 1 -a {server.address}")
    assert job.wait() != 0
    assert "RDMA_CM_EVENT_REJECTED, error 26" in job.output


def test_roce_request_with_too_large_an_mtu_is_rejected(net):
    net.roce.run("ip link set eth0 mtu 9000")
    try:
        expect_drop(net, "cm_mtu", lambda: expect_mtu_rejection(net.roce, net.ib))
    finally:
        net.roce.run("ip link set eth0 mtu 1500")


def test_a_silent_cable_takes_the_link_down_and_it_comes_back(net):
    with filtering(net.link, Loss(1)):
        net.ib.until("ibstat ib_a | grep -q 'State: Down'")
        net.gateway.until("ibgwctl port show ibgw0 | grep -q 'eth1.*down'")
    net.gateway.until("ibgwctl port show ibgw0 | grep -q 'eth1.*active'")
    net.wait_until_usable()
    net.ib.until(f"ping -c 1 -W 1 {net.roce.address}")
    traffic.both_ways(net)


def test_peer_mtu_follows_the_route_and_paged_buffers_cross_uncopied(net):
    """virtio delivers a jumbo frame in several pages."""
    for node, interface in (net.ib, "eth1"), (net.gateway, "eth1"), (net.roce, "eth0"), \
                           (net.gateway, "eth0"):
        node.run(f"ip link set {interface} mtu 9000")
    net.gateway.until("ibgwctl peer show ibgw0 | grep -q '4096 *active'")
    with filtering(net.uplink, RoceWatch(0)) as watch:
        traffic.both_ways(net, traffic.verbs_check)
    assert max(map(len, watch.seen)) > 4096
    assert all(map(packets.roce_valid, watch.seen))
    assert net.stats()["payload_copies"] == 0
