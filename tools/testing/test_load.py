# SPDX-License-Identifier: GPL-2.0-or-later
"""RC under load, on the README's gateway with its default settings and an ACK timeout of 67 ms."""

import contextlib

import pytest

from ibgwlab.load import KIB, MIB, transfer
from ibgwlab.topology import Routed

MTU = 4096


@pytest.fixture(scope="module", params=["6.12", pytest.param("6.1", marks=pytest.mark.soak)])
def net(request, open_lab):
    with open_lab(request.param) as lab:
        net = Routed.on_veth(lab.guest("all", one_cpu=False)).set_up(mtu=9000)
        net.add_local_host()
        yield net


@contextlib.contextmanager
def setting(node, change, undo):
    node.run(change)
    try:
        yield
    finally:
        node.run(undo)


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
    ("write", 1024, 72 * KIB, "none"), ("write", 2, 160 * KIB, "1mbit"),
    pytest.param("write", 256, MIB, "none", marks=pytest.mark.soak),
    pytest.param("read", 32, 256 * KIB, "20mbit", marks=pytest.mark.soak),
    pytest.param("read", 1024, 8 * KIB, "1mbit", marks=pytest.mark.soak)])
def test_no_connection_fails_while_its_packets_wait(net, operation, qps, size, rate):
    with port_rate(net, rate), counting(net.ib.counters) as counted:
        transfer(operation, net.ib, net.local, qps, size)
    assert counted["retransmissions"] < qps * size / MTU / 4


def test_no_connection_fails_at_dcqcns_least_rate(net):
    """A first window goes at once, and its marks bring the rate down for the rest."""
    rest = 80 * KIB
    with port_rate(net, "8mbit"), counting(net.local.counters) as counted, setting(
            net.gateway, "ibgwctl congestion set ibgw0 interval-us 2000 increase-us 10000000",
            "ibgwctl congestion set ibgw0 interval-us auto increase-us auto"):
        seconds = transfer("write", net.local, net.ib, 1, 256 * MTU + rest)
    assert counted["cnps_obeyed"] >= 5 and seconds > rest * 8 / 250e3


@pytest.mark.parametrize("reads", [1, 16])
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


def test_the_subnet_manager_is_answered_while_the_cpu_that_receives_is_taken(net):
    """OpenSM takes a link down when its requests time out. A flood can keep every task off the CPU
    that forwards it, and here a real-time loop does."""
    share = "/sys/kernel/debug/sched/fair_server/cpu1/runtime"
    steering = "/sys/class/net/eth1/queues/rx-0/rps_cpus"
    limit = "/proc/sys/kernel/sched_rt_runtime_us"
    with setting(net.gateway, f"echo 2 > {steering}", f"echo 0 > {steering}"), setting(
            net.roce, f"echo -1 > {limit}; [ ! -e {share} ] || echo 0 > {share}",
            f"echo 950000 > {limit}; [ ! -e {share} ] || echo 50000000 > {share}"):
        net.ib.run("""taskset -p 1 $$; smpquery -C ib_a -D nodeinfo 0,1
            chrt --fifo 1 taskset 2 bash -c 'while :; do :; done' &
            trap "kill $!" EXIT
            until [ $(ps -o psr= -p $!) = 1 ]; do :; done
            for n in 1 2 3 4 5; do smpquery -C ib_a -t 2000 -D nodeinfo 0,1; done""")


@pytest.mark.soak
def test_the_link_stays_up_while_rxe_reads_more_than_it_can_take(net):
    with counting(net.ib.counters) as counted:
        transfer("read", net.roce, net.ib, 1, 128 * MIB)
    assert counted["drop_link_down"] == counted["drop_port_inactive"] == 0
