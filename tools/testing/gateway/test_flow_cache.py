# SPDX-License-Identifier: GPL-2.0-or-later
"""The flow cache in a busy subnet. kunit/flow.c has what each kind of change does to it."""

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.node import Node
from ibgwlab.topology import Routed
from support import traffic

FLOWS = 200


@pytest.fixture(scope="module", params=["6.12", pytest.param("debug", marks=pytest.mark.soak)])
def net(request, open_lab):
    with open_lab(request.param) as lab:
        yield Routed.on_veth(lab.guest("all")).set_up(mtu=9000)


def add_host_and_connect(net, number):
    """Connections from a host's second address are those that the gateway has to track."""
    host = Node(net.gateway.guest, f"new{number}", f"192.0.2.{10 + number}", f"ib_new{number}")
    second = host.at(f"192.0.2.{110 + number}")
    net.add_cabled_host(host)
    host.run(f"ip addr add {second.address}/24 dev ib0")
    for end in net.ib, host, second:
        net.opensm.signal("HUP")
        traffic.small_rping(net.roce, end)
        traffic.small_rping(end, net.roce)


def test_cached_flows_outlast_new_hosts_connections_and_sweeps(net):
    def since(before):
        return {name: count - before[name] for name, count in net.stats().items()
                if name != "drops"}

    def sweeps():
        return int(net.ib.run("grep -c 'SUBNET UP' /var/log/opensm.log"))

    lid = net.gateway.json("ibgwctl -j peer show ibgw0")[0]["lid"]
    traffic.ping(net.gateway.at("192.0.2.254"), net.ib)
    start = net.stats()
    jobs = [net.ib.start(f"exec nice flows ib ib_a {FLOWS} <<< {lid}"),
            net.roce.start(f"exec nice flows roce {net.ib.address} {FLOWS} <<< {net.roce.address}")]
    wait_for("every flow to be cached", lambda: since(start)["flow_cache_misses"] >= 2 * FLOWS)

    with traffic.flood(net.roce, net.ib) as transfer:
        before, sweeps_before = net.stats(), sweeps()
        for number in range(2):
            add_host_and_connect(net, number)
        wait_for("more packets of every flow", lambda: min(
            since(before)[f"to_{side}_packets"] for side in ("roce", "ib")) > 50 * FLOWS)
        assert not any(job.ended.is_set() for job in [*jobs, transfer])
        counted = since(before)
    for job in jobs:
        job.stop("KILL")

    hits, misses = counted["flow_cache_hits"], counted["flow_cache_misses"]
    print(f"{hits} hits, {misses} misses")
    assert counted["cm_to_ib"] >= 12 and sweeps() - sweeps_before >= 6
    assert len(net.gateway.json("ibgwctl -j host show ibgw0")) == 3
    # The misses include the first packets of the new connections.
    assert hits / (hits + misses) >= 0.99
    assert 0 < misses < FLOWS / 4
