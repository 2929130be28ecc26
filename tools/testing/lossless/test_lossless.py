# SPDX-License-Identifier: GPL-2.0-or-later
"""Stock rxe and perftest through a bottleneck. The guests' time is their count of instructions, so
a busy machine does not make a pause frame late."""

import contextlib
import re

import pytest
from scapy.contrib.mac_control import MACControlClassBasedFlowControl, MACControlPause
from scapy.layers.l2 import Ether

from ibgwlab.guest import wait_for
from ibgwlab.node import Node
from ibgwlab.tcpdump import Tcpdump
from ibgwlab.topology.bottleneck import Bottleneck, Flow
from support import packets
from support.doctor import Doctor
from support.observers import through_the_stack

SLOW, FAST = "50mbit", "500mbit"
SETTINGS = {"routed": "6.12", "bridged": "6.1"}
CASES = [f"{operation}-to_{side}" for operation in ("write", "read") for side in ("ib", "roce")]
PAUSE_ADDRESS = "01:80:c2:00:00:01"


@pytest.fixture(scope="module")
def nets(open_lab):
    """One guest at a time, since two would share the cores."""
    current = {}

    def close():
        for opened, _ in current.values():
            opened.__exit__(None, None, None)
        current.clear()

    def get(kind, hosts):
        if (kind, hosts) not in current:
            close()
            opened = open_lab(SETTINGS[kind])
            current[kind, hosts] = opened, None
            current[kind, hosts] = opened, Bottleneck(
                opened.__enter__().guest("all", clock="steady"), hosts, kind == "bridged")
        return current[kind, hosts][1]

    yield get
    close()


@pytest.fixture
def net(nets):
    return nets("routed", 4)


def mismatch(net, case, **options):
    """More is in flight than the gateway's buffer holds."""
    operation, side = case.split("-to_")
    if side == "ib":
        net.set_rates(ports=SLOW, uplinks=FAST, roce_hosts=FAST)
        return [Flow(net.roce[0], net.ib[0], operation, qps=4, **options)]
    net.set_rates(ports=FAST, uplinks=SLOW, roce_hosts=FAST)
    return [Flow(net.ib[0], net.roce[0], operation, qps=4, **options)]


def incast(net, case, **options):
    operation, side = case.split("-to_")
    net.set_rates(ports="100mbit", uplinks="100mbit", roce_hosts="100mbit")
    if side == "ib":
        return [Flow(*ends, operation, **options) for ends in zip(net.roce, net.first_ib)]
    return [Flow(host, net.roce[0], operation, **options) for host in net.ib]


def expect_lossless(net, flows):
    before, counted = net.losses(), net.priority()
    net.run(flows)
    assert net.lost_since(before) == {}
    moved = {name: count - counted[name] for name, count in net.priority().items()}
    to_ib = flows[0].source in net.roce
    assert moved["to_ib_bytes" if to_ib else "to_eth_bytes"] > sum(
        flow.messages * flow.qps * 65536 for flow in flows)
    pushing = ["pauses_sent", "pausing_us", "fecn_marks"] if to_ib else ["credit_holds", "ce_marks"]
    assert [name for name in pushing if not moved[name]] == []


def expect_loss_without_pfc(net, flows):
    dropped = net.net.stats()["drops"]["buffer_full"]
    net.gateway.run("dcb pfc set dev ibgw0 prio-pfc all:off")
    try:
        jobs = net.start(flows)
        wait_for("a drop", lambda: net.net.stats()["drops"]["buffer_full"] > dropped)
        net.stop(jobs)
    finally:
        net.gateway.run("dcb pfc set dev ibgw0 prio-pfc 3:on")


def cases(kind, quick):
    return [pytest.param(kind, case, marks=[] if case in quick else pytest.mark.soak)
            for case in CASES]


@pytest.mark.parametrize("kind, case", cases("routed", ["read-to_ib", "write-to_roce"]))
def test_a_tenfold_mismatch_loses_nothing(nets, kind, case):
    net = nets(kind, 4)
    expect_lossless(net, mismatch(net, case, messages=12, depth=8))


def expect_care_for_root_qdiscs(net, doctor):
    """A tbf's rate in bytes outgrows first 31 bits, and then 32."""
    def problem_with(qdisc):
        net.gateway.run(f"tc qdisc add dev eth0 root {qdisc}")
        return doctor().only("lossy_priority")

    assert "deletes the htb qdisc of eth0" in problem_with("htb")["by_hand"]
    net.gateway.run("tc qdisc del dev eth0 root")
    for gbit in 25, 100:
        problem = problem_with(f"tbf rate {gbit}gbit burst 1m limit 1m")
        assert "deletes" not in problem["by_hand"]
        doctor.apply(problem)
        assert [row["rate"] for row in net.gateway.json("ibgwctl -j uplink show ibgw0")
                if row["name"] == "eth0"] == [gbit * 10 ** 9]
        net.gateway.run("ibgwctl uplink del ibgw0 eth0; dcb pfc set dev ibgw0 prio-pfc 0:off")


@pytest.mark.parametrize("side", ["ib", pytest.param("roce", marks=pytest.mark.soak)])
def test_the_doctors_fix_ends_the_loss_on_priority_0(net, side):
    """The gateway has no uplink at first. Toward RoCE, an ordinary qdisc is the bottleneck."""
    def resent():
        rows = net.gateway.json("ibgwctl -j flow show ibgw0")
        return sum(row["retransmissions"] for row in rows if row["priority"] == 0)

    doctor, before = Doctor(net.gateway), resent()
    flows = mismatch(net, f"write-to_{side}", priority=0, messages=12, depth=8)
    net.gateway.run("ibgwctl save > /tmp/lossless.yaml\n" +
                    "\n".join(f"ibgwctl uplink del ibgw0 {name}" for name in net.uplinks))
    try:
        # The other RoCE hosts each reach only one address, which the doctor would rightly report.
        net.gateway.run("\n".join(f"ibgwctl peer del ibgw0 {host.address}"
                                  for host in net.roce[1:]))
        net.gateway.run("dcb buffer set dev ibgw0 buffer-size 0:1m" if side == "ib" else
                        f"tc qdisc add dev eth0 root tbf rate {SLOW} burst 20k limit 200k")
        jobs = net.start(flows)
        wait_for("a retransmission", lambda: resent() > before)
        net.stop(jobs)
        net.gateway.run("dcb buffer set dev ibgw0 buffer-size 0:0")
        if side == "ib":
            expect_care_for_root_qdiscs(net, doctor)
        doctor.apply(doctor().only("lossy_priority", "ibgw0 priority 0"))

        losses, counted = net.losses(), net.priority(0)
        net.run(flows)
        assert net.lost_since(losses) == {}
        pushing = "pauses_sent" if side == "ib" else "credit_holds"
        assert net.priority(0)[pushing] > counted[pushing]
        assert doctor(before="ibgwctl congestion set ibgw0 on").problems == []
    finally:
        net.gateway.run("ibgwctl apply /tmp/lossless.yaml")
        for host in net.roce:
            net.net.wait_for_peer(host.address)


@pytest.mark.soak
@pytest.mark.parametrize("side", ["ib", "roce"])
def test_the_stack_loses_nothing_either(net, side):
    before = net.net.stats()
    with through_the_stack(net.gateway):
        expect_lossless(net, mismatch(net, f"write-to_{side}", messages=12, depth=8))
        after = net.net.stats()
    assert after["no_shortcut_firewall"] > before["no_shortcut_firewall"] + 100
    assert after[f"shortcut_to_{side}"] == before[f"shortcut_to_{side}"]


@pytest.mark.parametrize("kind, case", cases("routed", ["write-to_ib"]))
def test_an_incast_of_four_loses_nothing(nets, kind, case):
    net = nets(kind, 4)
    expect_lossless(net, incast(net, case, messages=64))


@pytest.mark.parametrize("case", CASES[:2])
def test_the_mismatch_loses_packets_without_pfc(net, case):
    expect_loss_without_pfc(net, mismatch(net, case, depth=8))


@pytest.mark.soak
@pytest.mark.parametrize("case", CASES[2:])
def test_reads_lose_packets_without_pfc(net, case):
    expect_loss_without_pfc(net, mismatch(net, case, depth=8))


@pytest.mark.soak
@pytest.mark.parametrize("case", CASES)
def test_the_incast_loses_packets_without_pfc(net, case):
    expect_loss_without_pfc(net, incast(net, case))


def captured_pauses(net):
    capture = Tcpdump(Node(net.guest), "eth0", "pauses.pcap", "-s 128 ether proto 0x8808")
    expect_lossless(net, mismatch(net, "write-to_ib", messages=10, depth=8))
    capture.finish()
    assert packets.tshark(capture.path, "_ws.expert || _ws.malformed || frame.len != 60") == []
    return capture.path


def test_tshark_dissects_our_pauses(net):
    path = captured_pauses(net)
    third = "macc.opcode == 0x0101 && macc.cbfc.enbv == 8 && macc.cbfc.pause_time.c3"
    # The first frame is a resume that ends no pause.
    pauses, resumes = (len(packets.tshark(path, f"frame.number > 1 && {third} == {time}"))
                       for time in (65535, 0))
    assert pauses > resumes > 0 and 1 + pauses + resumes == len(packets.tshark(path, "eth"))
    # Without the resume that goes ahead, a host would let the first pause run out.
    assert len(packets.tshark(path, f"frame.number == 1 && {third} == 0")) == 1
    assert len(packets.tshark(path, f"frame.number == 2 && {third} == 65535")) == 1


def test_an_uplink_writes_the_priority_into_a_vlan_tag(net):
    capture = net.guest.start("exec tcpdump -Z root -i eth0 -e -n -c 1 vlan 5 and icmp")
    capture.expect("listening")
    net.gateway.run("""ip link add link eth0 name tagged up type vlan id 5
                       ip addr add 10.5.0.1/24 dev tagged
                       ! ping -b -c 1 -W 0.1 -Q 104 10.5.0.255; ip link del tagged""")
    assert "vlan 5, p 3," in capture.check()


@contextlib.contextmanager
def pausing(net, frame):
    """The frame circles in the kernel, which is more punctual than a process."""
    (net.guest.share / "pause").write_bytes(bytes(frame))
    net.guest.run("""
        ip link add out up type veth peer back; ip link set back up
        tc qdisc add dev out root netem delay 500us; tc qdisc add dev back ingress
        tc filter add dev back ingress protocol 0x8808 matchall \\
            action mirred egress mirror dev eth0 action mirred egress redirect dev out
        socat -u OPEN:/share/pause INTERFACE:out""")
    try:
        yield
    finally:
        net.guest.run("ip link del out")


def paused(net):
    return net.gateway.json("ibgwctl -j uplink show ibgw0")[0]["paused"]


@pytest.mark.soak
def test_the_pause_of_a_whole_link_is_an_option(net):
    def set_mode(mode):
        net.gateway.run(f"ibgwctl uplink del ibgw0 eth0; ibgwctl uplink add ibgw0 eth0 mode {mode}")

    with pausing(net, Ether(dst=PAUSE_ADDRESS) / MACControlPause(pause_time=65535)):
        assert paused(net) == []
        set_mode("pause")
        wait_for("the pause", lambda: paused(net) == list(range(8)))
    path = captured_pauses(net)
    set_mode("pfc")
    assert packets.tshark(path, "macc.opcode == 1 && macc.pause_time == 65535")
    assert packets.tshark(path, "macc.opcode != 1") == []


def test_a_priority_paused_for_good_stops_no_other_and_the_watchdog_ends_it(net):
    def queue_is_full():
        """A late pause lets some packets out, and nothing refills the queue until it is at xon."""
        row = net.gateway.json("ibgwctl -j priority show ibgw0")[3]
        return row["to_eth"] > row["xon"] and net.priority()["peak_to_eth"] >= row["xoff"]

    def events():
        return [(event["event"], event["uplink"], event["priority"])
                for event in monitor.json_lines()
                if event["event"].startswith(("pause_", "vl_"))]

    net.set_rates(ports=FAST, uplinks="100mbit", roce_hosts=FAST)
    monitor = net.gateway.start("exec ibgwctl -j monitor ibgw0")
    monitor.expect("monitoring")
    net.gateway.run("ibgwctl qos set ibgw0 storm-ms 0")
    counted, stalls = net.priority(), net.ib[0].counters()["link_credit_stalls"]
    # 2.1 s, as on OpenSM's paths, so that its retries outlast the pause.
    victim = net.start([Flow(net.ib[0], net.roce[0], qps=4, ack_timeout=19)])
    wait_for("traffic", lambda: net.priority()["to_eth_bytes"] > counted["to_eth_bytes"] + 10**6)
    with pausing(net, Ether(dst=PAUSE_ADDRESS) / MACControlClassBasedFlowControl(
            c3_enabled=1, c3_pause_time=65535, c0_enabled=1, c0_pause_time=65535)):
        wait_for("the pause", lambda: paused(net) == [3])
        wait_for("a full queue", queue_is_full)
        held = net.priority()

        net.run([Flow(net.ib[0], net.roce[0], priority=1, messages=10, depth=2)])
        net.gateway.run("ibgwctl peer add ibgw0 198.51.100.99")
        net.net.wait_for_peer("198.51.100.99")
        # A pause lasts 3 ms, and the one CPU is now and then too busy to bring the next in time.
        since = {name: count - held[name] for name, count in net.priority().items()}
        assert since["to_eth_bytes"] < 0.1 * since["paused_us"] * 100 / 8
        wait_for("a full queue", queue_is_full)
        assert net.ib[0].counters()["link_credit_stalls"] > stalls
        assert events() == [] and net.priority()["drops"] == counted["drops"]

        net.gateway.run("ibgwctl qos set ibgw0 storm-ms 200")
        wait_for("the storm", lambda: events() == [("pause_storm", "eth0", 3)])
        assert net.net.stats()["drops"]["pause_storm"] > 0
    net.stop(victim)
    wait_for("the calm", lambda: events()[1:] == [("pause_restored", "eth0", 3)])
    monitor.stop()
    now = net.priority()
    assert now["pause_storms"] == counted["pause_storms"] + 1
    assert now["pauses_received"] > 200 and now["paused_us"] > 200_000
    expect_lossless(net, mismatch(net, "write-to_roce", messages=8, depth=8))


@pytest.mark.parametrize("offload", ["queues 1@0 1@1 1@2 1@3 1@4 1@5 1@6 1@7 hw 0",
                                     pytest.param("", marks=pytest.mark.soak)], ids=["hw0", "hw1"])
def test_mqprio_with_red_marks_and_stays_lossless(net, offload):
    net.gateway.run(f"""
        tc qdisc add dev ibgw0 root handle 1: mqprio num_tc 8 map 0 1 2 5 4 3 6 7 {offload}
        tc qdisc add dev ibgw0 parent 1:6 handle 2: red limit 4m min 30k max 120k avpkt 4200 \\
            burst 20 bandwidth {SLOW} ecn nodrop""")
    try:
        before, counted = net.losses(), net.priority()
        net.run(mismatch(net, "write-to_ib", messages=10, depth=8))
        red, = net.gateway.json("tc -j -s qdisc show dev ibgw0 handle 2:")
    finally:
        net.gateway.run("tc qdisc del dev ibgw0 root")
    assert red["marked"] > 0 and red["bytes"] > 40 * 65536 and red["drops"] == 0
    assert net.lost_since(before) == {}
    assert net.priority()["pauses_sent"] > counted["pauses_sent"]


def test_opensm_programs_the_lanes(net):
    net.restart_opensm("qos_sl2vl 0,1,2,6,4,15,6,7,0,1,2,3,4,5,6,7\nqos_high_limit 9\n"
                       "qos_vlarb_high 6:7\nqos_vlarb_low 0:16,1:32,2:64")
    for place in "0", "0,1 1":
        shown = net.ib[0].run("for table in vlarb sl2vl portinfo; do "
                              f"smpquery -C ib_a -D $table {place}; done")
        assert "|0x10|0x20|0x40|" in shown and "| 2| 6| 4|15|" in shown, shown
        assert re.search(r"VLHighLimit:\.*9\n(.*\n)*OperVLs:\.*VL0-7", shown), shown

    capture = net.gateway.start("exec ibgwctl capture ibgw0 port 1 -w /share/lanes.pcap")
    capture.expect("capturing")
    net.run([Flow(net.roce[0], net.ib[0], messages=5, depth=1)])
    capture.stop("INT")
    lanes = {(packet[8], packet[1] >> 4, packet[0] >> 4)
             for _, packet, _ in packets.read_capture(net.guest.share / "lanes.pcap")
             if packet[8] == packets.WRITE_MIDDLE or packet[8] == packets.ACK and packet[1] >> 4}
    assert lanes == {(packets.WRITE_MIDDLE, 3, 6), (packets.ACK, 3, 6)}
    net.roce[0].run(f"ping -c 1 -W 30 {net.ib[0].address}; ! ping -c 1 -W 0.2 -Q 160 "
                    f"{net.ib[0].address}")
    assert net.net.stats()["drops"]["sl_unmapped"] == 1


@pytest.mark.parametrize("kind, case", cases("bridged", []))
def test_a_bridged_mismatch_loses_nothing(nets, kind, case):
    net = nets(kind, 1)
    expect_lossless(net, mismatch(net, case, messages=12, depth=8))


@pytest.mark.parametrize("kind, case", cases("bridged", []))
def test_a_bridged_incast_loses_nothing(nets, kind, case):
    net = nets(kind, 4)
    expect_lossless(net, incast(net, case, messages=64))
