# SPDX-License-Identifier: GPL-2.0-or-later
"""ibgw-validate against stock rxe and through the gateway, and the CNPs that it provokes."""

import contextlib
import json
import re
import subprocess

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.host import CHECKOUT
from ibgwlab.node import Node
from ibgwlab.tcpdump import Tcpdump
from ibgwlab.topology.bottleneck import Flow
from ibgwlab.topology.validation import RATE, ROUTER, ValidationNet
from support import packets

CAPTURED_CNP = CHECKOUT.parent / "shared/captures/hex_roce4_cx4_cnp.pcap"
MODES = {"write": "", "send": "--operation send", "read": "--operation read",
         "far_write": "--reverse", "far_send": "--reverse --operation send"}
IB_CNP, ROCE_CNP, NAK = 0x80, 0x81, 0x60


@pytest.fixture(scope="module")
def fabric(open_lab):
    with open_lab("6.12") as lab:
        fabric = ValidationNet(lab.guest("all", clock="steady"))
        fabric.roce[0].serve("ibgw-validate serve", 18910)
        fabric.gateway.run("ip route add blackhole 198.51.100.200")
        yield fabric


def run(fabric, far, scenario, options):
    """To rxe, the tester is at the gateway's end of the uplink, and the gateway has no part."""
    if far == "gateway":
        return json.loads(fabric.launch(scenario, f"--json {options}", senders=1).check())
    return fabric.gateway.json(
        f"ibgw-validate run {scenario} --interface eth0 --rate {RATE} --json "
        f"--from 198.51.100.200 --to {fabric.roce[0].address} {options}")


@contextlib.contextmanager
def capturing(fabric, expression="udp port 4791"):
    """Afterwards, the list holds the RoCEv2 packets that crossed eth0."""
    seen = []
    capture = Tcpdump(Node(fabric.guest), "eth0", "eth0.pcap", f"-s 9216 '{expression}'")
    yield seen
    capture.finish()
    seen += [packet for _, packet, _ in packets.read_capture(capture.path)]


@pytest.mark.parametrize("far", ["rxe", "gateway"])
@pytest.mark.parametrize("mode", MODES)
def test_each_operation_is_verified_and_recovers_from_a_loss(fabric, far, mode):
    options = f"{MODES[mode]} --size 50001 --bytes 200000 --drop 9,30"
    flow, = run(fabric, far, "loss", options)["flows"]
    assert (flow["bytes"], flow["verified"], flow["corrupt"]) == (4 * 50001, True, 0)
    assert flow["resent_from"] == [9, 30] and flow["timeouts"] == 0


@pytest.mark.parametrize("far", ["rxe", "gateway"])
def test_dropping_packet_9_causes_one_nak_and_a_resend_from_9(fabric, far):
    with capturing(fabric) as seen:
        flow, = run(fabric, far, "loss", "--bytes 64k --drop 9")["flows"]
    assert (flow["naks"], flow["resent_from"]) == (1, [9])
    assert all(map(packets.roce_valid, seen))

    data = [packet for packet in seen if len(packet) > 4096]
    nak, = [packet for packet in seen if packet[28] == packets.ACK and packet[40] == NAK]
    first, asked, *sent = (int.from_bytes(packet[37:40], "big") for packet in (data[0], nak, *data))
    numbers = [(psn - first) % 2**24 + 1 for psn in sent]
    again = numbers.index(9)
    assert (asked - first) % 2**24 + 1 == 9 and seen.index(nak) < seen.index(data[again])
    assert numbers[:9] == [1, 2, 3, 4, 5, 6, 7, 8, 10] and numbers[again:] == list(range(9, 17))


@pytest.fixture(scope="module")
def beside_an_incast(fabric):
    """The victim's own way out has no limit, so only a CNP meant for another could reach it."""
    fabric.gateway.run("ibgwctl port set ibgw0 2 rate none")
    with capturing(fabric, f"udp port 4791 and udp[8] = {ROCE_CNP}") as cnps:
        report = fabric.report("victim", "--bytes 1m", senders=3)
    fabric.gateway.run(f"ibgwctl port set ibgw0 2 rate {RATE}")
    return report, cnps


def test_only_congested_roce_senders_get_cnps_and_one_an_interval(fabric, beside_an_incast):
    report, cnps = beside_an_incast
    *bulk, victim = report["flows"]
    assert victim["bytes"] > 0 and victim["cnps_received"] == 0
    assert min(flow["cnps_received"] for flow in bulk) > 0
    assert report["summary"]["cnps_received"] == len(cnps)
    assert report["summary"]["bad_packets"] == report["summary"]["retransmissions"] == 0
    shown, = fabric.gateway.json("ibgwctl -j congestion show ibgw0")
    assert shown["interval_us"] == 50 * 400
    # As the tester saw them arrive, a little after the gateway spaced them.
    assert min(flow["closest_cnps_us"] or 1e9 for flow in bulk) > 0.95 * shown["interval_us"]


@pytest.mark.skipif(not CAPTURED_CNP.exists(), reason="../shared/captures is not there")
def test_our_cnp_is_a_connectx4s(beside_an_incast):
    def fixed(packet):
        """All but the ID, TTL, checksum, addresses, source port, QPN and ICRC."""
        return packet[:4], packet[6:8], packet[9], packet[22:33], packet[36:-4]

    (_, theirs, _), = packets.read_capture(CAPTURED_CNP)
    assert {fixed(ours) for ours in beside_an_incast[1]} == {fixed(theirs)}
    assert all(map(packets.roce_valid, beside_an_incast[1]))


def counted_by_hcas(fabric, *names):
    return sum(counters[name] for counters in map(Node.counters, fabric.ib) for name in names)


def cnps_at_hcas(fabric):
    return counted_by_hcas(fabric, "cnps_obeyed", "cnps_ignored")


def test_a_roce_receivers_cnp_slows_only_that_flow_of_an_hca(fabric):
    """The second host sends one of the three flows, and on the same VL the victim."""
    fabric.gateway.run("ibgwctl uplink set ibgw0 eth2 rate none")
    before, counted = cnps_at_hcas(fabric), fabric.net.stats()
    *bulk, victim = fabric.report("victim", "--reverse --bytes 2m", senders=3)["flows"]
    assert (victim["source"], victim["marks"], victim["cnps_sent"]) == (bulk[1]["source"], 0, 0)
    assert min(flow["cnps_sent"] for flow in bulk) > 0
    assert victim["bytes"] > 1.5 * bulk[1]["bytes"]
    moved = {name: fabric.net.stats()[name] - counted[name]
             for name in ("cnps_to_ib", "cnps_for_uplink")}
    assert moved["cnps_to_ib"] == sum(flow["cnps_sent"] for flow in bulk)
    assert cnps_at_hcas(fabric) - before == sum(moved.values())


def test_an_hca_slows_down_once_an_interval_however_many_cnps_come(fabric):
    """The tester keeps its own, shorter interval."""
    fabric.gateway.run("""ibgwctl congestion set ibgw0 interval-us 9000000
                         ibgwctl uplink set ibgw0 eth0 rate 25mbit""")
    before = counted_by_hcas(fabric, "cnps_obeyed")
    flow, = fabric.report("incast", "--reverse --bytes 1m", senders=1)["flows"]
    fabric.gateway.run(f"""ibgwctl congestion set ibgw0 interval-us auto
                          ibgwctl uplink set ibgw0 eth0 rate {RATE}""")
    assert flow["cnps_sent"] > 3 and counted_by_hcas(fabric, "cnps_obeyed") - before == 1


@pytest.mark.parametrize("operation", ["write", pytest.param("read", marks=pytest.mark.soak)])
def test_the_gateway_sends_cnps_for_rxe_which_sends_none(fabric, operation):
    """Whichever side connects. An HCA takes a CNP only from its QP's own far end."""
    fabric.gateway.run("""ibgwctl uplink set ibgw0 eth0 rate 25mbit
                         ibgwctl congestion set ibgw0 rate 100mbit""")
    before, counted = cnps_at_hcas(fabric), fabric.net.stats()["cnps_for_uplink"]
    fabric.run([Flow(fabric.ib[0], fabric.roce[0], operation, messages=16)])
    assert cnps_at_hcas(fabric) - before == fabric.net.stats()["cnps_for_uplink"] - counted > 0
    fabric.gateway.run(f"""ibgwctl uplink set ibgw0 eth0 rate {RATE}
                          ibgwctl congestion set ibgw0 rate auto""")


def test_between_two_hcas_fecn_slows_the_sender_and_nothing_is_lost(fabric):
    fabric.gateway.run("""ibgwctl port set ibgw0 1 rate 25mbit
                         ibgwctl congestion set ibgw0 rate 100mbit""")
    losses, sent = fabric.losses(), fabric.ib[0].counters()["cnps_sent"]
    before = cnps_at_hcas(fabric)
    fabric.run([Flow(fabric.ib[1], fabric.ib[0], qps=2, messages=10)])
    assert cnps_at_hcas(fabric) - before == fabric.ib[0].counters()["cnps_sent"] - sent > 0
    assert fabric.lost_since(losses) == {}
    fabric.gateway.run(f"""ibgwctl port set ibgw0 1 rate {RATE}
                          ibgwctl congestion set ibgw0 rate auto""")


def test_a_lossy_priority_drops_and_holds_up_no_other(fabric):
    flood = fabric.guest.start(f"""exec ibgw-validate run incast --interface eth0 --via {ROUTER} \\
        --from 198.51.100.106-108 --to {fabric.ib[0].address} --rate {RATE} --dscp 8 --stateless \\
        --bytes 1g""")
    fabric.gateway.until("ethtool -S ibgw0 | grep -q 'prio1_drops: [1-9]'")
    summary = fabric.report("incast", "--bytes 512k", senders=2)["summary"]
    assert flood.stop() == 1 and "Terminated" in flood.output
    assert (summary["bytes"], summary["retransmissions"]) == (1 << 20, 0)
    lossy = fabric.priority(1)
    assert lossy["drops"] == fabric.net.stats()["drops"]["buffer_full"] and not lossy["pauses_sent"]
    fabric.gateway.until("ibgwctl -j priority show ibgw0 | grep -vq '\"to_ib\": *[1-9]'")


def test_a_full_qp_pair_table_only_counts_and_closing_frees_it(fabric):
    def table():
        return fabric.gateway.json("ibgwctl -j congestion show ibgw0")[0]["flows"]

    fabric.gateway.run("ibgwctl congestion set ibgw0 max-flows 0")
    fabric.gateway.until("ibgwctl -j congestion show ibgw0 | grep -q '\"flows\": *0'")
    full = fabric.net.stats()["flow_table_full"]
    summary = fabric.report("incast", "--bytes 512k", senders=3)["summary"]
    assert summary["bytes"] == 3 << 19 and summary["cnps_received"] > 0
    assert fabric.net.stats()["flow_table_full"] > full and table() == 0
    fabric.gateway.run("ibgwctl congestion set ibgw0 max-flows 262144")
    fabric.report("incast", "--bytes 64k", senders=3)
    assert table() == 0


def test_the_tester_honours_pauses_and_a_stateless_one_misses_what_follows_a_loss(fabric):
    fabric.set_control(pfc=True, dcqcn=False)
    summary = fabric.report("incast", "--bytes 1m --depth 16", senders=4)["summary"]
    fabric.set_control(pfc=True, dcqcn=True)
    assert summary["pauses"] > 0 and summary["retransmissions"] == summary["cnps_received"] == 0
    assert 300_000 < summary["peak_queue_bytes"] < 600_000

    stateless = fabric.report("loss", "--stateless --timeout-ms 200")["summary"]
    assert (stateless["naks"], stateless["retransmissions"]) == (1, 0)
    assert stateless["undelivered_bytes"] == (256 << 10) - 8 * 4096


def test_only_a_windowless_sender_fills_the_queue_and_it_obeys_pauses_and_cnps(fabric):
    """The deepest window of these messages is 256 KiB, which is below xoff."""
    def summary(options):
        return fabric.report("incast", f"--size 4k --depth 64 --bytes 4m {options}", 1)["summary"]

    fabric.gateway.run("""ibgwctl port set ibgw0 1 rate 25mbit
                         ibgwctl congestion set ibgw0 rate 100mbit""")
    windowed, windowless = summary("--no-dcqcn"), summary("--no-dcqcn --windowless")
    slowed = summary("--windowless")
    fabric.gateway.run(f"""ibgwctl port set ibgw0 1 rate {RATE}
                          ibgwctl congestion set ibgw0 rate auto""")
    assert windowed["pauses"] == 0 < windowless["pauses"]
    assert slowed["cnps_received"] > 0 and slowed["pauses"] < windowless["pauses"] / 2
    for each in windowed, windowless, slowed:
        assert (each["bytes"], each["retransmissions"], each["corrupt"]) == (4 << 20, 0, 0)


@pytest.mark.parametrize("mode", MODES)
def test_a_windowless_flow_recovers_from_a_loss(fabric, mode):
    options = f"{MODES[mode]} --windowless --size 1k --bytes 300k --drop 9,290"
    flow, = run(fabric, "gateway", "loss", options)["flows"]
    assert (flow["bytes"], flow["verified"], flow["corrupt"]) == (300 << 10, True, 0)
    assert flow["resent_from"] == [9, 290] and flow["timeouts"] == 0


def test_a_windowless_sender_counts_rnr_naks_and_outlasts_them(fabric):
    def refused():
        return fabric.ib[0].counters()["drop_no_receive"]

    server, crossed = fabric.ib[0].serve("ibgw-validate serve --port 6", 6), fabric.priority()
    before = refused()
    job = fabric.launch("incast", "--port 6 --windowless --size 1k --bytes 2m --rate 4mbit --json",
                        senders=1)
    wait_for("traffic", lambda: fabric.priority()["to_ib_bytes"] > crossed["to_ib_bytes"] + 10**4)
    server.signal("STOP")
    wait_for("more RNR NAKs than there are retries", lambda: refused() > before + 8)
    server.signal("CONT")
    flow, = json.loads(job.check())["flows"]
    server.stop()
    assert (flow["bytes"], flow["verified"], flow["corrupt"]) == (2 << 20, True, 0)
    assert flow["rnr_naks"] == refused() - before


@pytest.mark.parametrize("stateless", ["", "--stateless"], ids=["stateful", "stateless"])
@pytest.mark.parametrize("scenario, options, messages", [
    ("microburst", "--rounds 3 --bytes 64k", 3), ("mice", "--bytes 256k", 4),
    ("ring", "--bytes 64k", 6), ("victim", "--bytes 128k", 2)])
def test_scenario(fabric, scenario, options, messages, stateless):
    report = json.loads(fabric.launch(scenario, f"--json {options} {stateless}", senders=2).check())
    bulk = [flow for flow in report["flows"] if flow["role"] == "bulk"]
    assert len(bulk) == (4 if scenario == "ring" and not stateless else 2)
    assert all(flow["verified"] for flow in report["flows"])
    assert report["summary"]["undelivered_bytes"] == 0
    assert stateless or {flow["bytes"] for flow in bulk} == {messages << 16}
    assert (report["summary"]["mice_p99_us"] is not None) == (scenario == "mice")
    assert (report["summary"]["victim_share"] is not None) == (scenario == "victim")


def test_thresholds_set_the_status_and_the_page_stands_alone(fabric):
    options = "--bytes 256k --html /share/page.html --expect 'corrupt<=0' --expect"
    assert "bytes>=524288: met" in fabric.launch("incast", f"{options} 'bytes>=524288'", 2).check()
    job = fabric.launch("incast", f"{options} 'bytes<=1'", 2)
    assert job.wait() == 3 and "bytes<=1: MISSED" in job.output
    page = (fabric.guest.share / "page.html").read_text()
    assert page.count("<polyline") == 4 and "bytes&#60;=1</code>: missed" in page
    assert not re.search(r"<script|<link|src=|href=|url\(", page)


def test_the_tester_answers_nobody_that_it_was_not_told_of(fabric):
    job = fabric.launch("microburst", "--bytes 1k --rounds 10000 --period-us 100000", senders=1)
    fabric.gateway.run(f"""ip addr add 198.51.100.77/24 dev eth0
                          until ping -c 1 -W 0.2 -I {ROUTER} 198.51.100.101; do :; done
                          ! ping -c 2 -i 0.1 -W 0.2 -I 198.51.100.77 198.51.100.101""")
    job.stop()


def test_a_job_that_loses_a_connection_is_reported_and_fails(fabric):
    server, crossed = fabric.ib[0].serve("ibgw-validate serve --port 5", 5), fabric.priority()
    job = fabric.launch("incast", "--port 5 --bytes 1g --json", senders=1)
    wait_for("traffic", lambda: fabric.priority()["to_ib_bytes"] > crossed["to_ib_bytes"] + 10**6)
    server.stop()
    assert job.wait() == 1 and f"ibgw-validate: {fabric.ib[0].address} " in job.output
    summary = json.loads(job.output.splitlines()[0])["summary"]
    assert summary["bytes"] > 0 and summary["completion_ms"] is None


def test_a_missing_server_and_a_taken_address_are_named(fabric):
    job = fabric.launch("loss", f"--from {fabric.roce[0].address}")
    assert job.wait() == 1 and "is this machine's own" in job.output
    job = fabric.launch("loss", "--port 1")
    assert job.wait() == 1 and "is `ibgw-validate serve` running there?" in job.output


PLACES = "--interface none0 --from 192.0.2.1 --to 192.0.2.2"


@pytest.mark.parametrize("words, said", [
    ("", "must be run, serve"), ("run", "name is missing"), ("run flood", "no scenario `flood`"),
    ("run incast", "needs --interface"), ("run incast --from 192.0.2.1", "follow their"),
    ("serve --to 192.0.2.1", "did not expect `--to`"), (f"run incast {PLACES} --size", "needs a"),
    ("serve --address host", "not an IPv4 address"),
    (f"run incast {PLACES} --address 192.0.2.1", "did not expect `--address`"),
    (f"run incast {PLACES} --to 224.0.0.1", "not a unicast"),
    (f"run incast {PLACES} --from 192.0.2.9-3", "ends before"),
    (f"run incast {PLACES} --from 192.0.2.1", "twice"),
    (f"run incast {PLACES} --size 2m", "from 1 to 1048576"),
    (f"run incast {PLACES} --mtu 1500", "must be 256, 512"),
    (f"run incast {PLACES} --expect speed>=1", "has no `speed`"),
    (f"run incast {PLACES} --reverse --stateless", "not blind"),
    (f"run victim {PLACES}", "of its own")])
def test_a_wrong_command_line_names_its_cause(programs, words, said):
    result = subprocess.run([CHECKOUT / "tools/validate/ibgw-validate", *words.split()], text=True,
                            capture_output=True)
    assert result.returncode == 2 and said in result.stderr, result.stderr
