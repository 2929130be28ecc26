# SPDX-License-Identifier: GPL-2.0-or-later
"""What only the newest kernel and rdma-core have."""

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.topology import Routed
from support import traffic


@pytest.fixture(scope="module")
def net(open_lab):
    with open_lab("latest", "trixie") as lab:
        yield Routed.on_veth(lab.guest("all")).set_up()


def test_flush(net):
    """A range, the whole region, a range beyond it, and a placement that it does not allow."""
    net.add_local_host()
    listener = net.local.serve(f"verbs-flush serve {net.local.address}", 7476)
    assert net.ib.run(f"verbs-flush run {net.local.address}").splitlines() == [
        "success", "success", "remote access error", "remote access error"]
    listener.stop("KILL")


@pytest.mark.soak
def test_rxes_flush_has_a_wrong_icrc_as_the_manual_says(net):
    listener = net.ib.serve(f"verbs-flush serve {net.ib.address}", 7476)
    client = net.roce.start(f"exec verbs-flush run {net.ib.address}")
    wait_for("a bad ICRC", lambda: net.ib.counters()["drop_bad_icrc"])
    for job in client, listener:
        job.stop("KILL")


@traffic.BOTH_WAYS
@pytest.mark.parametrize("kind", ["write", "read"])
def test_on_demand_paging(net, client, server, kind):
    traffic.perftest(f"ib_{kind}_bw", getattr(net, client), getattr(net, server), "-R --odp")


def test_doctor_knows_that_an_interface_can_forward_ipv6_by_itself(net):
    def finds_forwarding_off():
        return "forwarding_off" in net.gateway.run("ibgwctl -j doctor 2001:db8:2::2 || [ $? = 1 ]")

    net.gateway.run("""ip addr add 2001:db8:1::fe/64 dev ibgw0 nodad
        ip addr add 2001:db8:2::1/64 dev eth0 nodad; ibgwctl peer add ibgw0 2001:db8:2::2
        sysctl -q net.ipv6.conf.ibgw0.force_forwarding=1""")
    assert finds_forwarding_off()
    net.gateway.run("sysctl -q net.ipv6.conf.eth0.force_forwarding=1")
    assert not finds_forwarding_off()
