# SPDX-License-Identifier: GPL-2.0-or-later
"""What the gateway does to each packet, counted by the benchmark's valves. Nothing is timed."""

import pytest

from ibgwlab import sharing
from ibgwlab.valves import Valves


@pytest.fixture(scope="module")
def valves(open_lab):
    with open_lab("6.12") as lab:
        yield Valves(lab.guest("valves", clock="repeatable"))


@pytest.mark.parametrize("to_roce", [True, False], ids=["to_roce", "to_infiniband"])
def test_packets_leave_in_their_own_buffers_with_nothing_allocated(valves, to_roce):
    with valves.writes(4096, to_roce) as valve:
        cost = valves.measure(valve, batches=30)
    # What remains is the link's own frames, one for each quarter of its credit window.
    assert cost.same_buffer > 0.95
    assert cost.allocations < 0.15
    assert valves.net.stats()["payload_copies"] == 0


@pytest.mark.soak
def test_two_ports_on_two_cpus_share_no_lock_and_no_written_line(open_lab):
    with open_lab("6.12") as lab:
        tracer = sharing.Tracer(lab)
        for to_roce in True, False:
            two_ports, one_port = sharing.compare(tracer, to_roce)
            assert two_ports == [] and len(one_port) > 2
