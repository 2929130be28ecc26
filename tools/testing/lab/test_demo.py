# SPDX-License-Identifier: GPL-2.0-or-later
"""`make demo` as a newcomer runs it, and what others make of the captures that it leaves."""

import re
import subprocess

import pytest

from ibgwlab.host import BUILD, CHECKOUT
from support import packets

IB, ROCE = BUILD / "demo/infiniband.pcap", BUILD / "demo/roce.pcap"
# Twice ten round trips of 65,000 bytes, in packets of 1024.
DATA_PACKETS = 2 * 10 * 2 * 64


@pytest.fixture(scope="module")
def output():
    for capture in IB, ROCE:
        capture.unlink(missing_ok=True)
    return subprocess.run(["make", "demo"], cwd=CHECKOUT, check=True, text=True,
                          stdout=subprocess.PIPE).stdout


def test_it_prints_the_topology_the_transfers_and_the_counters(output):
    assert re.search(r'^ +Switch.*"gateway ibgw0"', output, re.M)
    assert re.search(r'^ +Ca.*"RoCE 198.51.100.2"', output, re.M)
    assert re.search(r"^ +ibgw is not loaded", output, re.M)
    assert output.count("verified:") == 2
    assert int(re.search(r"to_roce_packets +(\d+)", output)[1]) > DATA_PACKETS / 2


@pytest.mark.parametrize("capture", [IB, ROCE], ids=["infiniband", "roce"])
def test_tshark_dissects_the_capture(output, capture):
    assert packets.tshark(capture, "_ws.malformed || _ws.expert.severity == error") == []
    assert len(packets.tshark(capture, "infiniband.bth")) > DATA_PACKETS
    assert len(packets.tshark(capture, "infiniband.cm.req")) == 2


def test_scapy_computes_the_same_roce_icrcs(output):
    found = [packet for _, packet, _ in packets.read_capture(ROCE)]
    ours = [packet for packet in found if packet[12:16] == bytes([192, 0, 2, 1])]
    assert len(ours) > DATA_PACKETS / 2
    assert all(map(packets.roce_valid, found))


def test_infiniband_capture_has_both_crcs_right(output, programs):
    found = list(packets.read_capture(IB))
    assert len(found) > DATA_PACKETS
    assert all(packets.ib_valid(packet) for _, packet, _ in found)
    results = packets.through_wire([(kind, packet) for kind, packet, _ in found])
    assert [result["vcrc"] for result in results] == [vcrc for _, _, vcrc in found]
