# SPDX-License-Identifier: GPL-2.0-or-later
"""What the gateway does to each packet, counted by the bench netdevs. Nothing is timed."""

import pytest

from ibgwlab import cache_lines
from ibgwlab.topology.bench_netdev import BenchNet


@pytest.fixture(scope="module")
def bench(open_lab):
    with open_lab("6.12") as lab:
        yield BenchNet(lab.guest("bench", clock="repeatable"))


@pytest.mark.parametrize("to_roce", [True, False], ids=["to_roce", "to_infiniband"])
def test_packets_leave_in_their_own_buffers_with_nothing_allocated(bench, to_roce):
    with bench.writes(4096, to_roce) as ingress:
        cost = bench.measure(ingress, batches=30)
    # What remains is the link's own frames, one for each quarter of its credit window.
    assert cost.same_buffer > 0.95
    assert cost.allocations < 0.15
    assert bench.net.stats()["payload_copies"] == 0


def test_two_ports_or_channels_on_two_cpus_share_no_written_line_per_packet(open_lab):
    with open_lab("6.12") as lab:
        tracer = cache_lines.Tracer(lab)
        for to_roce in True, False:
            two_ports, two_channels, one_channel = cache_lines.compare(tracer, to_roce)
            print(two_ports, two_channels, one_channel)
            assert two_ports.per_packet == two_channels.per_packet == [] != one_channel.per_packet
