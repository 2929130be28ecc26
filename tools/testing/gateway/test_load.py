# SPDX-License-Identifier: GPL-2.0-or-later
"""RC under load, on the README's gateway with its default settings and an ACK timeout of 67 ms."""

import contextlib
import re

import pytest
from scapy.contrib.mac_control import MACControlClassBasedFlowControl
from scapy.layers.l2 import Ether

from ibgwlab.guest import wait_for
from ibgwlab.topology import Routed
from ibgwlab.workloads.verbs_load import KIB, MIB, transfer
from support.setting import setting

MTU = 4096


@pytest.fixture(scope="module", params=["6.12", pytest.param("6.1", marks=pytest.mark.soak)])
def net(request, open_lab):
    with open_lab(request.param) as lab:
        net = Routed.on_veth(lab.guest("all", cpus=2)).set_up(mtu=9000)
        net.add_local_host()
        yield net


def port_rate(net, rate):
    return setting(net.gateway, f"ibgwctl port set ibgw0 1 rate {rate}",
                   "ibgwctl port set ibgw0 1 rate none")


@contextlib.contextmanager
def counting(read):
    """Gives a dictionary that holds, after the block, how much each counter has grown."""
    before, grown = read(), {}
    yield grown
    grown.update({name: count - before[name] for name, count in read().items()})


@pytest.mark.parametrize("operation, qps, size, rate", [
    ("write", 32, 128 * KIB, "20mbit"), ("read", 1024, 16 * KIB, "100mbit"),
    ("write", 1024, 72 * KIB, "none"),
    pytest.param("write", 2, 160 * KIB, "1mbit", marks=pytest.mark.soak),
    pytest.param("write", 256, MIB, "none", marks=pytest.mark.soak),
    pytest.param("read", 32, 256 * KIB, "20mbit", marks=pytest.mark.soak),
    pytest.param("read", 1024, 8 * KIB, "1mbit", marks=pytest.mark.soak)])
def test_no_connection_fails_while_its_packets_wait(net, operation, qps, size, rate):
    with (port_rate(net, rate), counting(net.ib.counters) as counted,
          counting(net.local.counters) as responder):
        transfer(operation, net.ib, net.local, qps, size)
    assert counted["retransmissions"] < qps * size / MTU / 4
    assert counted["stalled_vls"] == responder["stalled_vls"] == 0


@pytest.mark.parametrize("rate, gap", [("1mbit", 12500), ("5mbit", 62500), ("20mbit", 125000)])
def test_a_slow_port_holds_its_senders_for_at_most_100_ms(net, rate, gap):
    with port_rate(net, rate):
        shown = net.gateway.json("ibgwctl -j priority show ibgw0")[0]
    assert shown["xoff"] - shown["xon"] == gap


def test_no_connection_fails_at_dcqcns_least_rate(net):
    """A first window goes at once, and its marks bring the rate down for the rest."""
    rest = 80 * KIB
    with port_rate(net, "8mbit"), counting(net.local.counters) as counted, setting(
            net.gateway, "ibgwctl congestion set ibgw0 interval-us 2000 increase-us 10000000 "
                         "increase-bytes 10000000",
            "ibgwctl congestion set ibgw0 interval-us auto increase-us auto increase-bytes auto"):
        seconds = transfer("write", net.local, net.ib, 1, 128 * MTU + rest)
    assert counted["cnps_obeyed"] >= 5 and seconds > rest * 8 / 250e3


@pytest.mark.parametrize("reads", [1, pytest.param(16, marks=pytest.mark.soak)])
def test_a_long_read_from_a_faster_side_hardly_loses_a_packet(net, reads):
    with port_rate(net, "50mbit"), counting(lambda: net.stats()["drops"]) as dropped:
        transfer("read", net.ib, net.roce, 1, 8 * MIB, reads)
    assert dropped["buffer_full"] < 0.02 * 8 * MIB / MTU


@pytest.mark.parametrize("qps", [64, pytest.param(1024, marks=pytest.mark.soak)])
def test_many_reads_recover_from_a_buffer_that_they_overflow(net, qps):
    with port_rate(net, "50mbit"), counting(lambda: net.stats()["drops"]) as dropped:
        transfer("read", net.ib, net.roce, qps, 64 * KIB)
    assert dropped["buffer_full"] > 0


def test_the_manuals_lossless_set_up_drops_nothing_at_a_veths_speed(net):
    """The sender's qdisc has no rate, so it would overflow the headroom within a few ms."""
    with port_rate(net, "100mbit"), counting(lambda: net.stats()["drops"]) as dropped, setting(
            net.gateway, "ibgwctl uplink add ibgw0 eth0; dcb pfc set dev ibgw0 prio-pfc 0:on",
            "ibgwctl uplink del ibgw0 eth0; dcb pfc set dev ibgw0 prio-pfc 0:off"), setting(
            net.roce, "ibgwctl qdisc add eth0", "ibgwctl qdisc del eth0"):
        transfer("write", net.roce, net.ib, 16, MIB, ack_timeout=21)
        assert net.gateway.json("ibgwctl -j priority stats ibgw0")[0]["pauses_sent"] > 0
    assert dropped["headroom_full"] == 0


def test_a_pause_lasts_until_it_is_ended_if_the_far_end_ends_its_pauses(net):
    def send(quanta):
        frame = Ether(dst="01:80:c2:00:00:01") / MACControlClassBasedFlowControl(
            c3_enabled=1, c3_pause_time=quanta)
        (net.roce.guest.share / "pause").write_bytes(bytes(frame))
        net.roce.run("socat -u OPEN:/share/pause INTERFACE:eth0")

    def microseconds_of_one_pause():
        with counting(lambda: net.gateway.json("ibgwctl -j priority stats ibgw0")[3]) as counted:
            send(65535)
            wait_for("its end", lambda: not net.gateway.json("ibgwctl -j uplink show ibgw0")[0][
                "paused"])
        return counted["paused_us"]

    with setting(net.gateway, "ibgwctl uplink add ibgw0 eth0", "ibgwctl uplink del ibgw0 eth0"):
        assert microseconds_of_one_pause() == 65535 * 512 // 10000
        send(0)
        assert microseconds_of_one_pause() == 100000


def test_the_subnet_managers_answer_does_not_need_the_cpu_that_forwards(net):
    """A flood keeps tasks off the CPU that receives it, and OpenSM takes a link down when its
    requests time out. Here CPU 1 receives, and only work that is bound to it may run there."""
    steer = "ip netns exec gateway tee /sys/class/net/eth1/queues/rx-0/rps_cpus <<<"
    unbound = "/sys/devices/virtual/workqueue/cpumask"
    with setting(net.roce, f"{steer} 2; echo 1 > {unbound}", f"{steer} 0; echo 3 > {unbound}"):
        trace = net.ib.run("""cd /sys/kernel/debug/tracing; echo 1 > events/workqueue/enable
                              smpquery -C ib_a -D nodeinfo 0,1
                              echo 0 > events/workqueue/enable; grep fabric_work trace""")
    queued, ran = (set(re.findall(rf"\[00(\d)\].* workqueue_{event}:", trace))
                   for event in ("queue_work", "execute_start"))
    assert "1" in queued and ran == {"0"}


@pytest.mark.soak
def test_the_link_stays_up_while_rxe_reads_more_than_it_can_take(net):
    with counting(net.ib.counters) as counted:
        transfer("read", net.roce, net.ib, 1, 128 * MIB)
    assert counted["drop_link_down"] == counted["drop_port_inactive"] == 0
