# SPDX-License-Identifier: GPL-2.0-or-later
"""Senders without a window, like NICs, against the relay's pauses, CNPs and buffers."""

from collections import Counter

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.topology.relay_bottleneck import RelayBottleneck
from support.relay_fabric import PORT, relay, settings
from support.setting import setting

# On the debug kernel, the one CPU carries about 50 Mbit/s.
RATE = "40mbit"
TO_ROCE = {"read": "--operation read", "far_send": "--reverse --operation send"}
MODES = {"write": "", "send": "--operation send", **TO_ROCE}
SETBACKS = ["retransmissions", "naks", "rnr_naks", "timeouts", "corrupt", "undelivered_bytes",
            "bad_packets", "socket_drops"]


@pytest.fixture(scope="module")
def fabric(open_lab):
    with open_lab("debug") as lab:
        yield RelayBottleneck(lab, RATE)


def counters(fabric):
    wait_for("the connections to close", lambda: relay(fabric.net)["connections"] == 0)
    lossless = fabric.gateway.json("ibgwctl -j priority stats ibgw0")[3]
    return Counter({name: count for name, count in fabric.net.stats().items()
                    if isinstance(count, int)}, pauses_sent=lossless["pauses_sent"])


def without_loss(fabric, scenario, options, hosts=1):
    """Returns the tester's summary, and what the run added to the relay's counters."""
    before, losses = counters(fabric), Counter(fabric.losses())
    report = fabric.report(scenario, f"--windowless {options}", hosts)
    summary, counted = report["summary"], counters(fabric) - before
    print(options, summary, counted)
    assert Counter(fabric.losses()) - losses == {}
    assert {name: summary[name] for name in SETBACKS if summary[name]} == {}
    assert all(flow["verified"] for flow in report["flows"])
    assert counted["to_ib_bytes"] + counted["to_roce_bytes"] >= summary["bytes"] > 0
    return summary, counted


@pytest.mark.parametrize("scenario, options", [
    ("mice", "--bytes 128k"), ("ring", "--bytes 64k --operation send"),
    ("victim", "--bytes 128k --to 192.0.2.1")])
def test_scenario(fabric, scenario, options):
    without_loss(fabric, scenario, options, hosts=2)


@pytest.mark.parametrize("mode", MODES)
def test_each_operation_is_verified_and_recovers_from_a_loss(fabric, mode):
    options = f"{MODES[mode]} --windowless --size 50001 --bytes 200000 --drop 9"
    flow, = fabric.report("loss", options)["flows"]
    assert (flow["bytes"], flow["verified"], flow["corrupt"]) == (4 * 50001, True, 0)
    assert flow["resent_from"] == [9] and flow["timeouts"] == 0


def test_the_tester_says_that_a_host_behind_a_relay_cannot_write(fabric):
    before = counters(fabric)
    job = fabric.launch("incast", "--reverse --bytes 64k")
    assert job.wait() == 1 and "behind a relay, use --operation send" in job.output, job.output
    assert (counters(fabric) - before)["relay_ib_rdma"] == 1


def test_a_host_that_is_only_slow_draws_no_rnr_naks(fabric):
    """Each flow's share of the link carries one message in a little more than 100 ms."""
    with setting(fabric.gateway, "ibgwctl congestion set ibgw0 off",
                 "ibgwctl congestion set ibgw0 on"):
        without_loss(fabric, "incast", "--bytes 3m --size 128k", hosts=4)


class TestIncast:
    @pytest.fixture(scope="class", params=["debug", "6.12"])
    def target(self, request, open_lab):
        """Only without the sanitizers can four senders offer four times the link's rate."""
        if request.param == "debug":
            yield request.getfixturevalue("fabric")
        else:
            with open_lab(request.param) as lab:
                yield RelayBottleneck(lab, "100mbit")

    @staticmethod
    def incast(target):
        """Each flow is several times what its connection buffers."""
        summary, counted = without_loss(target, "incast", "--bytes 4m", hosts=4)
        assert summary["bytes"] == 16 << 20 and summary["utilization"] > 0.7
        return summary, counted

    @pytest.fixture(scope="class")
    def pauses_alone(self, target):
        with setting(target.gateway, "ibgwctl congestion set ibgw0 off",
                     "ibgwctl congestion set ibgw0 on"):
            return self.incast(target)

    def test_pauses_alone_keep_it_lossless(self, target, pauses_alone):
        summary, counted = pauses_alone
        assert summary["pauses"] > 0 and counted["pauses_sent"] > 0
        assert summary["cnps_received"] == counted["cnps_to_roce"] == 0
        if target.guest.kernel.name != "debug":
            assert summary["paused_ms"] > summary["completion_ms"] / 3

    def test_cnps_keep_it_lossless_with_far_fewer_pauses(self, target, pauses_alone):
        summary, counted = self.incast(target)
        assert summary["cnps_received"] == counted["cnps_to_roce"] > 0
        assert counted["pauses_sent"] < pauses_alone[1]["pauses_sent"] / 4


@pytest.mark.parametrize("mode", TO_ROCE)
def test_cnps_slow_what_the_relay_sends(fabric, mode):
    """The path only marks, so nothing but the CNPs can hold the relay back."""
    options = f"{TO_ROCE[mode]} --bytes 1m"
    with setting(fabric.gateway,
                 "ibgwctl uplink del ibgw0 eth0; ibgwctl congestion set ibgw0 least-rate 5mbit",
                 "ibgwctl uplink add ibgw0 eth0; ibgwctl congestion set ibgw0 least-rate auto"):
        with fabric.marking(fabric.gateway):
            free, uncut = without_loss(fabric, "incast", f"{options} --no-dcqcn")
            slowed, cut = without_loss(fabric, "incast", options)
    assert free["marks"] > 0 and uncut["relay_rate_cuts"] == 0
    assert 0 < cut["relay_rate_cuts"] <= slowed["cnps_sent"]
    assert 4 < slowed["throughput_mbit"] < free["throughput_mbit"] / 3


@pytest.mark.parametrize("mode", TO_ROCE)
def test_a_congested_uplink_cuts_the_relays_rate_and_loses_nothing(fabric, mode):
    with setting(fabric.gateway, "ibgwctl uplink set ibgw0 eth0 rate 10mbit",
                 "ibgwctl uplink set ibgw0 eth0 rate none"):
        summary, counted = without_loss(fabric, "incast", f"{TO_ROCE[mode]} --bytes 2m")
    assert summary["marks"] > 0 and counted["relay_rate_cuts"] > 0


def test_marks_on_the_way_to_the_relay_draw_one_cnp_an_interval(fabric):
    """The sender is slower than the InfiniBand link, so no packet waits in the relay. netem
    cannot mark a raw socket's frame that is larger than a page."""
    options = "--bytes 512k --rate 10mbit --no-dcqcn --mtu 2048"
    assert without_loss(fabric, "incast", options)[0]["cnps_received"] == 0
    with fabric.marking(fabric.net.roce):
        summary, counted = without_loss(fabric, "incast", options)
    shown, = fabric.gateway.json("ibgwctl -j congestion show ibgw0")
    intervals = summary["completion_ms"] * 1000 / shown["interval_us"]
    assert intervals / 2 < summary["cnps_received"] <= intervals + 2
    assert counted["cnps_to_roce"] >= summary["cnps_received"]


def bursts(size):
    """Of 128 messages, far enough apart for each to end before the next."""
    return f"--size {size} --bytes {128 * size} --rounds 2 --period-us 600000 --rate 200mbit"


@pytest.mark.parametrize("operation, size", [("send", 256), ("send", 4096), ("write", 4096)])
def test_a_burst_from_roce_draws_no_rnr_nak(fabric, operation, size):
    """The tester shares a CPU with the relay, so netem gathers each burst and sends it at once."""
    with setting(fabric.net.roce, "tc qdisc add dev eth0 root netem slot 100ms",
                 "tc qdisc del dev eth0 root"):
        summary, _ = without_loss(fabric, "microburst", f"--operation {operation} {bursts(size)}")
    assert summary["bytes"] == 2 * 128 * size


@pytest.mark.parametrize("size", [256, 4096])
def test_a_burst_from_infiniband_draws_no_rnr_nak(fabric, size):
    """Here Ethernet is the slower side, so the relay has to hold most of the burst."""
    before = fabric.net.ib.counters()["rnr_naks_received"]
    with setting(fabric.switch, "ibgwctl port set sw0 1 rate none",
                 f"ibgwctl port set sw0 1 rate {RATE}"):
        with setting(fabric.gateway, "ibgwctl uplink set ibgw0 eth0 rate 10mbit",
                     "ibgwctl uplink set ibgw0 eth0 rate none"):
            summary, _ = without_loss(fabric, "microburst",
                                      f"{TO_ROCE['far_send']} {bursts(size)}")
    assert summary["bytes"] == 2 * 128 * size
    assert fabric.net.ib.counters()["rnr_naks_received"] == before


@pytest.mark.soak
def test_a_request_that_waits_for_staging_draws_rnr_naks_and_no_pause(fabric):
    """A pause would stop the READ responses and acknowledgments that free staging. Each connection
    stalls at its second loan. The first one's later loans take most of the buffers, so over 100
    of the second's find none. They come 1 ms apart, and 72 would be enough for a pause."""
    def pauses():
        return fabric.gateway.json("ibgwctl -j priority stats ibgw0")[0]["pauses_sent"]

    net, loan = fabric.net, f"lend:{1 << 20}"
    with (settings(net, "buffers 8m", services=f"service {PORT}/rping"),
          setting(net.gateway, """dcb pfc set dev ibgw0 prio-pfc 0:on
                                  ibgwctl priority set ibgw0 0 xon 5k xoff 18k""",
                  """ibgwctl priority set ibgw0 0 xon auto xoff auto
                     dcb pfc set dev ibgw0 prio-pfc 0:off""")):
        server = net.ib.serve(f"verbs-lend serve {net.ib.address} 2 wait:/tmp/end", PORT)
        client = net.roce.start(f"exec verbs-lend connect {net.ib.address} 2 {loan} on:1 {loan} "
                                "wait:/tmp/go on:0 post:127 on:1 post:127 wait:/tmp/end")
        client.expect("lend: success\n" * 2)
        before, refused = pauses(), net.stats()["drops"]["no_receive"]
        with setting(net.roce, "tc qdisc add dev eth0 root netem rate 600kbit; touch /tmp/go",
                     "tc qdisc del dev eth0 root"):
            wait_for("an RNR NAK", lambda: net.stats()["drops"]["no_receive"] > refused)
        after = pauses()
        client.stop("KILL"), server.stop("KILL")
    assert after == before
