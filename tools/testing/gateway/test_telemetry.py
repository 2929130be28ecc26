# SPDX-License-Identifier: GPL-2.0-or-later
"""Flows, ports, times, events and tracepoints, against traffic that is known or captured."""

import collections
import re
import struct

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.tcpdump import Tcpdump
from ibgwlab.topology import Routed
from support import packets, traffic

TRACING = "/sys/kernel/tracing"
COUNTED = ("packets", "bytes", "naks", "retransmissions", "congestion_events")
CE = 3


@pytest.fixture(scope="module", params=["6.12", pytest.param("6.1", marks=pytest.mark.soak),
                                        pytest.param("debug", marks=pytest.mark.soak)])
def fabric(request, open_lab):
    with open_lab(request.param) as lab:
        net = Routed.on_veth(lab.guest("all")).set_up()
        traffic.ping(net.roce, net.ib)
        yield net


@pytest.fixture
def net(fabric):
    fabric.gateway.run("""ibgwctl telemetry set ibgw0 off
                          ibgwctl telemetry set ibgw0 on sample 64 max-flows 16384 age 300""")
    return fabric


def packet(qpn, psn=0, opcode=packets.SEND_ONLY, body=bytes(4)):
    """From the BTH on. The host has no such QP, so its ICRC does not matter."""
    return struct.pack(">BBHII", opcode, 0, 0xffff, qpn, psn) + body + bytes(4)


def sender(net, datagrams, tos=0):
    """A command that sends them, all of one length, from the RoCE host."""
    guest = net.roce.guest
    name = f"datagrams{guest.job_count}"
    (guest.share / name).write_bytes(b"".join(datagrams))
    return f"""cp /share/{name} /tmp
        socat -b {len(datagrams[0])} -u /tmp/{name} UDP4:{net.ib.address}:4791,tos={tos}"""


def send(net, datagrams, tos=0):
    net.roce.run(sender(net, datagrams, tos))


def flows(net, words=""):
    return net.gateway.json(f"ibgwctl -j flow show ibgw0 {words}")


def port(net):
    return collections.Counter(net.gateway.json("ibgwctl -j port stats ibgw0")[0])


def times(net):
    return {row["direction"]: row for row in net.gateway.json("ibgwctl -j latency show ibgw0")}


def errors(net, options=""):
    return net.ib.run(f"ibqueryerrors -C ib_a -t 5000 {options} && echo healthy || true")


def test_no_error_counter_moves_on_a_healthy_fabric_and_a_lost_packet_counts(net):
    lid = net.gateway.json("ibgwctl -j gateway show")[0]["lid"]
    assert errors(net).endswith("healthy\n")
    assert re.search(r"SwitchRelayErrors:\.+0\n", net.ib.run(f"perfquery -C ib_a {lid} 0"))
    # A peer comes and goes, and another's link is trained anew for a larger MTU.
    net.gateway.run("ibgwctl peer add ibgw0 198.51.100.9")
    net.wait_for_peer("198.51.100.9")
    net.gateway.run("ibgwctl peer del ibgw0 198.51.100.9")
    for mtu, path_mtu in (9000, 4096), (1500, 1024):
        net.gateway.run(f"ip link set eth0 mtu {mtu}")
        wait_for("the MTU", lambda: [
            (peer["mtu"], peer["state"]) for peer in net.gateway.json("ibgwctl -j peer show ibgw0")
        ] == [(path_mtu, "active")])
    # The next peer gets the port, and shows its counters.
    net.gateway.run("ibgwctl peer add ibgw0 198.51.100.9")
    net.wait_for_peer("198.51.100.9")
    assert errors(net).endswith("healthy\n")
    net.gateway.run("ibgwctl peer del ibgw0 198.51.100.9")
    net.ib.run("! smpquery -C ib_a -t 100 nodeinfo 0x777")
    assert re.findall(r"port (\d+): \[(\w+)", errors(net)) == [("1", "PortRcvSwitchRelayErrors")]
    net.ib.until(f"ping -c 1 -W 1 {net.roce.address}")


def test_a_flow_and_its_port_count_known_packets(net):
    before = port(net)
    psns = [0xfffffe, 0xffffff, 0, 1, 0xffffff, 0, 1, 2]
    answers = [packet(0x7001, 9, packets.ACK, bytes([syndrome, 0, 0, 0]))
               for syndrome in (0x1f, 0x60, 0x20, 0x62)]
    send(net, [packet(0x7000, psn) for psn in psns] + answers)
    # Far behind: the next connection that has the QPN.
    send(net, [packet(0x7000, 0xf00000), packet(0x7000, 0xf00001)], tos=26 << 2 | CE)

    data, acks = flows(net, "address 192.0.2.1")
    assert data == {"direction": "to_ib", "source": "198.51.100.2", "destination": "192.0.2.1",
                    "vlan": 0, "qpn": 0x7000, "priority": 3, "packets": 10, "bytes": 40, "naks": 0,
                    "retransmissions": 3, "congestion_events": 2, "idle_ms": data["idle_ms"]}
    assert [acks[key] for key in COUNTED] == [4, 0, 3, 0, 0]
    assert [row["qpn"] for row in flows(net, "qpn 0x7001")] == [0x7001]
    assert flows(net, "address 192.0.2.77") == []
    gained = port(net) - before
    assert [gained[f"tx_{key}"] for key in COUNTED[2:]] == [3, 3, 2]
    assert gained["tx_packets"] >= 14 and gained["tx_bytes"] >= 14 * 28


def count_capture(path):
    """What each flow should show, by Wireshark's reading of the packets."""
    fields = ["ip.src", "infiniband.bth.destqp", "infiniband.bth.opcode", "infiniband.bth.psn",
              "infiniband.aeth.syndrome"]
    counts, highest = collections.defaultdict(collections.Counter), {}
    for line in packets.tshark(path, "infiniband.bth.destqp > 1",
                               "-T fields " + " ".join(f"-e {field}" for field in fields)):
        source, *numbers = line.split("\t")
        qpn, opcode, psn, syndrome = (int(number or "0", 0) for number in numbers)
        flow = counts[source, qpn]
        flow["packets"] += 1
        if opcode == packets.ACK:
            flow["naks"] += syndrome >= 0x20
            continue
        stream = source, qpn, 0x0d <= opcode <= 0x12
        if stream in highest and (highest[stream] - psn) % 2**24 < 2**23:
            flow["retransmissions"] += 1
        else:
            highest[stream] = psn
    return counts


def test_flows_agree_with_a_capture_of_a_lossy_transfer(net):
    if net.gateway.guest.kernel.name == "debug":
        pytest.skip("the debug kernel has no tc filters")
    before, total = port(net), net.stats()
    capture = Tcpdump(net.gateway, "ibgw0", "lossy.pcap", "-s 96 udp port 4791")
    # One in 300 of the packets in the middle of a write.
    net.gateway.run("""tc qdisc add dev eth0 clsact
        tc filter add dev eth0 egress protocol ip u32 match u8 0x07 0xff at 28 \\
            action pass random determ drop 300""")
    traffic.perftest("ib_write_bw", net.ib, net.roce)
    net.gateway.run("tc qdisc del dev eth0 clsact")
    rows = flows(net)
    capture.finish()

    keys = "packets", "naks", "retransmissions"
    assert {(row["source"], row["qpn"]): [row[key] for key in keys] for row in rows} == {
        flow: [counts[key] for key in keys]
        for flow, counts in count_capture(capture.path).items()}
    sums = {(direction, key): sum(row[key] for row in rows if row["direction"] == direction)
            for direction in ("to_roce", "to_ib") for key in COUNTED}
    gained, after = port(net) - before, net.stats()
    assert gained["tx_naks"] == sums["to_ib", "naks"] > 0
    assert gained["rx_retransmissions"] == sums["to_roce", "retransmissions"] > 0
    assert sums["to_roce", "bytes"] == after["to_roce_bytes"] - total["to_roce_bytes"] > 20 * 65536


def test_a_dump_has_each_of_10000_flows_once_while_others_come(net):
    qpns, before = range(0x10000, 0x10000 + 10000), times(net)["to_ib"]["count"]
    send(net, [packet(qpn) for qpn in qpns] + [packet(qpn, 1) for qpn in qpns[::7]])
    # One in 64, within six standard deviations.
    assert 130 < times(net)["to_ib"]["count"] - before < 230

    churn = net.roce.start(sender(net, [packet(qpn) for qpn in range(0x20000, 0x20000 + 7000)]))
    rows = flows(net)
    churn.check()
    assert len({row["qpn"] for row in rows}) == len(rows)
    assert [(row["qpn"], row["packets"]) for row in rows if row["qpn"] in qpns] == [
        (qpn, 1 + (qpn in qpns[::7])) for qpn in qpns]
    assert net.gateway.json("ibgwctl -j telemetry show ibgw0") == [
        {"enabled": True, "sample": 64, "flows": 16384, "max_flows": 16384, "age": 300}]


def test_a_full_table_forwards_and_counts_and_then_ages(net):
    net.gateway.run("ibgwctl telemetry set ibgw0 max-flows 3")
    before = net.stats()
    send(net, [packet(qpn) for qpn in range(0x7000, 0x7005)])
    after = net.stats()
    assert [row["qpn"] for row in flows(net)] == [0x7000, 0x7001, 0x7002]
    assert [after[key] - before[key] for key in ("to_ib_packets", "unmetered_packets")] == [5, 2]
    net.gateway.run("ibgwctl telemetry set ibgw0 age 1")
    wait_for("the flows to age", lambda: not flows(net))

    net.gateway.run("ibgwctl telemetry set ibgw0 off sample 1 age 300")
    timed = times(net)
    send(net, [packet(0x7000)])
    assert flows(net) == [] and times(net) == timed
    assert net.stats()["to_ib_packets"] == after["to_ib_packets"] + 1


@pytest.mark.parametrize("direction, slow, restore", [
    ("to_ib", "port set ibgw0 1 rate 1mbit", "port set ibgw0 1 rate none"),
    ("to_roce", "uplink add ibgw0 eth0 rate 1mbit", "uplink del ibgw0 eth0")],
    ids=["to_ib", "to_roce"])
def test_the_time_in_a_slow_queue_is_in_the_histogram(net, direction, slow, restore):
    """Of 100 KB sent at once into 1 Mbit/s, the last cannot leave within a quarter of a second.
    They are fragments, since the debug kernel makes system calls slower than that rate."""
    def slower_than(row, ns):
        return sum(row["buckets"][row["bounds_ns"].index(ns) + 1:])

    client, server = (net.roce, net.ib) if direction == "to_ib" else (net.ib, net.roce)
    net.gateway.run(f"ibgwctl telemetry set ibgw0 sample 1; ibgwctl {slow}")
    before = times(net)[direction]
    # Packets that Linux splits again are timed only until it has them.
    mtu = int(net.ib.run("ip link show ib0 | grep -oP 'mtu \\K\\d+'; ip link set ib0 mtu 1500"))
    client.run(f"ping -q -c 2 -l 2 -s 50000 -W 30 {server.address}")
    net.ib.run(f"ip link set ib0 mtu {mtu}")
    net.gateway.run(f"ibgwctl {restore}")
    after = times(net)[direction]
    assert after["count"] == sum(after["buckets"]) >= before["count"] + 68
    assert slower_than(after, 2**28) > slower_than(before, 2**28)
    assert after["sum_ns"] - before["sum_ns"] > 2**28
    assert re.search(rf"{direction}: \d+ packets sampled, mean .*\n  <= .*#",
                     net.gateway.run("ibgwctl latency show ibgw0"))


def test_top_shows_the_busiest_flows_first(net):
    top = net.gateway.start("exec ibgwctl -j top interval 0.2 flows 2")
    top.expect("moving_flows")
    sizes = {0x7000: 1, 0x7001: 9, 0x7002: 3}
    round_ = sender(net, [packet(qpn) for qpn, count in sizes.items() for _ in range(count)])
    load = net.roce.start(f"while :; do {round_}; done")

    def frame():
        return next((frame for frame in top.json_lines() if frame["moving_flows"] == 3
                     and frame["flows"][0]["qpn"] == 0x7001
                     and frame["flows"][0]["packets_s"] > 2.5 * frame["flows"][1]["packets_s"]),
                    None)

    def total(section, rate):
        return sum(row[rate] * frame["interval_ms"]
                   for frame in top.json_lines() for row in frame[section])

    busy = wait_for("a frame with whole rounds", frame)
    screen = net.gateway.run(""": > /tmp/screen
        (until grep -q 28673 /tmp/screen; do sleep 0.1; done; echo q) |
        socat -t 60 - EXEC:'ibgwctl top ibgw0 interval 0.3',pty,setsid,ctty > /tmp/screen || true
        cat /tmp/screen""")
    load.stop()
    # Ports are read before flows, so a port may show a round one frame later.
    wait_for("the port to have sent what the two flows did",
             lambda: total("ports", "tx_packets_s") >= total("flows", "packets_s"))
    assert top.stop("INT") == 0
    assert len(top.json_lines()) == top.output.count("\n"), "a line is not JSON"
    assert [row["qpn"] for row in busy["flows"]] == [0x7001, 0x7002]
    assert busy["flows"][0]["bit_s"] == pytest.approx(32 * busy["flows"][0]["packets_s"], abs=32)
    assert "\033[2J" in screen and re.search(r"198.51.100.2 +192.0.2.1 +0 +28673 ", screen)


def test_monitor_and_tracepoints_tell_of_changes_and_drops(net):
    guest = net.gateway.guest
    traced = guest.kernel.name != "debug"
    if traced:
        guest.run(f"mount -t tracefs tracefs {TRACING}; echo 1 > {TRACING}/events/ibgw/enable")
    monitor = net.gateway.start("exec ibgwctl -j monitor ibgw0")
    monitor.expect("monitoring")

    def events(*keys):
        return [tuple(event[key] for key in keys) for event in monitor.json_lines()]

    send(net, [packet(0x7000, opcode=0x55)])
    traffic.small_rping(net.roce, net.ib)
    net.gateway.run("ibgwctl peer add ibgw0 198.51.100.9")
    wait_for("the peer", lambda: ("peer_changed", "198.51.100.9", "active") in
             events("event", "address", "peer_state"))
    net.gateway.run("ibgwctl peer del ibgw0 198.51.100.9; ip link set eth1 down")
    monitor.expect("subnet_down")
    net.gateway.run("ip link set eth1 up")
    monitor.expect("subnet_up")
    net.wait_until_usable()
    monitor.stop()

    of_peer = [event for event, address in events("event", "address") if address == "198.51.100.9"]
    assert (of_peer[0], of_peer[-1]) == ("peer_added", "peer_removed")
    states = [state for number, state in events("port", "port_state") if number == 1]
    assert states[:2] == ["down", "init"] and states[-1] == "active"
    if traced:
        trace = guest.run(f"echo 0 > {TRACING}/events/ibgw/enable; cat {TRACING}/trace")
        for line in (r"ibgw_drop: device=ibgw0 reason=unknown_opcode count=1 location=ibgw_\w+\+",
                     r"ibgw_link_state: device=ib_a number=\d+ from=up to=polling",
                     r"ibgw_port_state: device=RoCE 198.51.100.9 number=1 from=armed to=active",
                     r"ibgw_qp_state: device=ib_a number=\d+ from=rtr to=rts"):
            assert re.search(line, trace), line


def test_the_kernels_drop_tracepoint_has_the_reason_and_the_place(net):
    """dropwatch and perf read this one."""
    guest = net.gateway.guest
    if guest.kernel.name == "debug":
        pytest.skip("the debug kernel has no tracing")
    guest.run(f"""mountpoint -q {TRACING} || mount -t tracefs tracefs {TRACING}
                  cd {TRACING}; echo > trace
                  echo 1 | tee events/skb/kfree_skb/enable events/ibgw/ibgw_drop/enable""")
    # A link's frame of version 0, which does not exist.
    (guest.share / "frame").write_bytes(b"\xff" * 6 + b"\2" * 6 + b"\x88\xb5" + bytes(46))
    net.ib.run("socat -u OPEN:/share/frame INTERFACE:eth1")
    wait_for("the drop", lambda: "reason: DEV_HDR" in guest.run(f"cat {TRACING}/trace"))
    trace = guest.run(f"echo 0 > {TRACING}/events/enable; cat {TRACING}/trace")
    assert re.search(r"reason=link_bad_frame count=1 location=ibgw_receive_frame\b", trace)
    # Linux 6.1 prints this location as a hashed pointer.
    place = r"\w+" if guest.kernel.name == "6.1" else r"ibgw_receive_frame\b.*"
    assert re.search(rf"kfree_skb: .* location={place} reason: DEV_HDR", trace)


def test_a_subnet_manager_on_a_new_port_moves_no_error_counter_of_the_gateways_own(net):
    """It tells the nodes its LID before the switch has a route to that."""
    def gateway():
        return net.gateway.json("ibgwctl -j gateway show")[0]

    before = gateway()
    errors(net, "--clear-errors")
    net.opensm.stop()
    net.gateway.run("""ip link add new0 up type veth peer new1; ip link set new1 up
                       ibgwctl port add ibgw0 carrier new0
                       rdma link add ib_new type ibgw netdev new1""")
    net.gateway.until("ibstat ib_new | grep -q Initializing")
    net.gateway.start("exec opensm -d2 -g $(ibstat -p ib_new)")
    wait_for("the new manager", lambda: gateway()["sm_lid"] != before["sm_lid"])
    net.gateway.until("ibstat ib_new | grep -q Active")
    # A host that is told before the switch may lose a packet, at its own port.
    assert not re.search(r"port [1-9]\d: ", errors(net))
