# SPDX-License-Identifier: GPL-2.0-or-later
"""The real-time benchmark sends real packets and notices what goes wrong. No time is judged."""

import dataclasses
import re
import subprocess

import pytest

from ibgwlab import kernels
from ibgwlab.host import CHECKOUT, LabError
from ibgwlab.topology.bench_netdev import BenchNet
from ibgwlab.topology.replay import SLICE_SECONDS, Replay, Stream

FLOWS = 5


@pytest.fixture(scope="module",
                params=["6.12", pytest.param(kernels.NATIVE, marks=pytest.mark.soak)])
def replay(open_lab, request):
    with open_lab(request.param) as lab:
        yield Replay(BenchNet(lab.guest("bench", cpus=1)))


@pytest.fixture(scope="module")
def narrow_host(replay):
    return replay.bench.add_second_host(mtu=1500)


def forwarding(replay):
    return replay.forwarding(["203.0.113.2"], ["10.1.0.1", "10.1.0.2"], 4096, FLOWS)


@pytest.mark.parametrize("to_roce", [True, False], ids=["to_roce", "to_infiniband"])
def test_streams_cross_whole_and_in_pieces_and_the_real_ends_stay_up(replay, narrow_host, to_roce):
    net = replay.net
    replay.load([replay.crossing(net.ib, [net.roce.address], to_roce, 64, FLOWS),
                 replay.crossing(narrow_host, [net.roce.address], to_roce, 4096, FLOWS),
                 forwarding(replay)])
    slices = replay.run(3 * SLICE_SECONDS)
    small, split, forwarded = (sum(each.packets for each in own) for own in slices)
    counted = replay.counted()
    assert small and split and forwarded
    assert counted["to_roce_bytes" if to_roce else "to_ib_bytes"] == 64 * small + 4096 * split
    assert counted["link_rejoined" if to_roce else "link_split"] == split
    for host in net.ib, narrow_host:
        net.roce.run(f"ping -c 1 {host.address}")
        assert not any(count for name, count in host.counters().items()
                       if name.startswith("drop_link_") and name != "drop_link_down")


def test_a_wrong_icrc_fails_the_run(replay):
    class Damaged(Stream):
        def file(self):
            header, packet, flow = super().file()
            return header, packet, flow[:64] + bytes([flow[64] ^ 1]) + flow[65:]

    net = replay.net
    replay.load([Damaged(*dataclasses.astuple(
        replay.crossing(net.ib, [net.roce.address], to_roce=True, size=4096)))])
    with pytest.raises(LabError, match="wrong payload or ICRC"):
        replay.run(SLICE_SECONDS)


def test_a_wrong_address_fails_the_run(replay):
    stream = forwarding(replay)
    replay.load([dataclasses.replace(stream, addresses=[bytes(8)] * FLOWS)])
    with pytest.raises(LabError, match="wrong addresses"):
        replay.run(SLICE_SECONDS)


def test_a_lost_packet_fails_the_run(replay):
    replay.router.run("ip route add blackhole 10.1.0.2")
    replay.load([forwarding(replay)])
    with pytest.raises(LabError, match=r"\d+ of \d+ packets crossed"):
        replay.run(SLICE_SECONDS)
    replay.router.run("ip route del blackhole 10.1.0.2")


@pytest.mark.soak
def test_every_row_runs_on_the_native_kernel_and_has_a_profile():
    output = subprocess.run(
        [CHECKOUT / "tools/lab/lab", "bench", "realtime", "--seconds=0.5", "--peers=100",
         "--flows=1000"], check=True, stdout=subprocess.PIPE, text=True).stdout
    targets = output.partition("Against the targets")[2]
    assert targets.count("Real time, ") == 13
    # The router's profile has Linux's forwarding, and nothing of the gateway's.
    router = output.partition("default settings, to RoCE, forwarding: ")[2].partition("\n\n")[0]
    assert " ip_forward\n" in router and "[ibgw]" not in router
    # Which of the fast CRCs rxe gets depends on the CPU's vectors.
    rxe = output.partition("WRITE, rxe to rxe: ")[2].partition("\n\n")[0]
    assert re.search(r" (ibgw_fold|crc32_pclmul_le_16) \[ibgw_crc32\]", rxe)
