# SPDX-License-Identifier: GPL-2.0-or-later
"""Peers that are learned on demand: who becomes one, how many, and for how long."""

import pytest

from ibgwlab import kernels
from ibgwlab.guest import PATIENCE, wait_for
from ibgwlab.topology import many_peers
from ibgwlab.topology.many_peers import ManyPeers
from support import traffic


@pytest.fixture(scope="module")
def many(open_lab):
    with open_lab("6.12") as lab:
        yield ManyPeers.in_guest(lab.guest("all"))


@pytest.fixture
def net(many):
    """With the uplink's subnet as a prefix, for the length of one test."""
    def with_prefix(options=""):
        many.net.gateway.run(f"ibgwctl peer add ibgw0 198.51.100.0/24 {options}")
        return many.net

    yield with_prefix
    many.net.gateway.run("ibgwctl peer del ibgw0 198.51.100.0/24")


def new_host(net, last):
    host = net.roce.at(f"198.51.100.{last}")
    host.run(f"ip addr add {host.address}/24 dev eth0")
    return host


def learn(net, host):
    """By now these tests have made so many changes that a trap may have to wait its turn."""
    net.ib.until(f"ping -c 1 -W 1 {host.address}")


def peers(net):
    return [peer["address"] for peer in net.gateway.json("ibgwctl -j peer show ibgw0")]


def test_first_rping_of_a_new_peer_from_either_side(net):
    net = net()
    traffic.cross(net, "rping", net.ib, new_host(net, 10))
    traffic.cross(net, "rping", new_host(net, 11), net.ib)
    assert peers(net) == ["198.51.100.10", "198.51.100.11"]


def test_addresses_that_never_answer_create_none(net):
    """The last is the gateway's own, which answers but is no peer."""
    net = net()
    net.ib.run("""for n in $(seq 100 199); do echo neigh replace 198.51.100.$n dev ib0 use; done |
                      ip -batch -
                  ping -c 1 -W 30 198.51.100.1""")
    net.ib.until("ip neigh show 198.51.100.199 | grep -q FAILED")
    assert "198.51.100.150" in net.gateway.run("ip neigh show dev eth0")
    assert peers(net) == []


def test_the_cap_holds(net):
    net = net("max 2")
    for last in 20, 21:
        learn(net, new_host(net, last))
    refused = net.stats()["peers_refused"]
    net.ib.run(f"! ping -c 1 -W 30 {new_host(net, 22).address}")
    assert net.stats()["peers_refused"] > refused
    assert peers(net) == ["198.51.100.20", "198.51.100.21"]


def test_a_silent_peer_ages_out_and_a_live_or_added_one_stays(net):
    net = net("age 1")
    live, leaving, added = (new_host(net, last) for last in (30, 31, 32))
    for host in live, leaving, added:
        learn(net, host)
    net.gateway.run(f"ibgwctl peer add ibgw0 {added.address}")
    for host in added, leaving:
        host.run(f"ip addr del {host.address}/24 dev eth0")
    net.gateway.until(f"! ibgwctl peer show ibgw0 | grep -q {leaving.address}")
    assert peers(net) == [live.address, added.address]
    net.gateway.run(f"ibgwctl peer del ibgw0 {added.address}")

    # The InfiniBand host now takes the gateway for it, which costs one attempt.
    leaving = new_host(net, 31)
    assert "REJECTED" in net.ib.run(f"! rping -c -C 1 -a {leaving.address}")
    net.wait_for_peer(leaving.address)
    traffic.rping(net.ib, leaving)


def test_at_the_cap_an_idle_peer_is_evicted(net):
    net = net("max 1 age 1")
    for last in 40, 41:
        learn(net, new_host(net, last))
    assert peers(net) == ["198.51.100.41"]


def test_a_peer_that_only_receives_datagrams_is_in_use(net):
    net = net("max 1 age 2 mtu 4096")  # The size of the datagrams.
    learn(net, new_host(net, 50))
    lid = net.gateway.json("ibgwctl -j peer show ibgw0")[0]["lid"]
    before = net.stats()
    sender = net.ib.start(f"exec nice flows ib ib_a 1 <<< {lid}")
    wait_for("the datagrams", lambda: net.stats()["to_roce_packets"] > before["to_roce_packets"])
    # Each attempt lasts for three ARP requests, which is longer than the age.
    net.ib.run(f"for attempt in 1 2; do ping -c 1 -W 30 {new_host(net, 51).address} || true; done")
    sender.stop("KILL")
    assert peers(net) == ["198.51.100.50"]
    assert net.stats()["peers_refused"] > before["peers_refused"]


def test_a_burst_of_100_becomes_active_with_no_help_from_periodic_sweeps(many):
    many.net.opensm.stop()
    many.net.opensm_options = "--sweep 0"
    many.net.start_opensm()
    many.net.ib.until("saquery -C ib_a -g | grep -q ff12:401b:ffff::1$")
    many.learn(100)
    assert many.active() == 100


@pytest.mark.soak
def test_more_changes_than_opensm_takes_traps_for(many):
    many.net.gateway.run("for n in $(seq 15); do ibgwctl peer add ibgw0 10.2.0.$n; sleep 0.3; done")
    many.net.wait_for_peer("10.2.0.15")
    many.net.gateway.run("for n in $(seq 15); do ibgwctl peer del ibgw0 10.2.0.$n; done")
    assert "times consecutively" not in many.net.ib.run("cat /var/log/opensm.log")


def cross_from(net, number):
    peer = net.roce.at(many_peers.address(number))
    peer.run(f"ip addr add {peer.address}/32 dev eth0")
    traffic.cross(net, "rping", peer, net.ib)


def lids(net):
    listed = net.gateway.json("ibgwctl -j peer show ibgw0")
    return {peer["address"]: peer["lid"] for peer in listed}


def test_rdma_crosses_at_the_fifth_leaf(many):
    many.learn(1100)
    many.learn(1101)
    cross_from(many.net, 1100)
    assert len(set(lids(many.net).values())) == 1101


@pytest.mark.soak
def test_a_full_gateway(open_lab):
    """On the native kernel, since OpenSM needs a quarter of a million MADs."""
    most, slowly = many_peers.MOST, 5 * PATIENCE
    with open_lab(kernels.NATIVE) as lab:
        many = ManyPeers.in_guest(lab.guest("all"))
        net = many.net
        many.learn(most)
        before = lids(net)
        assert len(set(before.values())) == most
        cross_from(net, most - 1)
        refused = net.gateway.start("ibgwctl peer add ibgw0 10.2.0.1")
        assert refused.wait() == 1 and "limit of 16000 peers" in refused.output
        assert net.ib.run("ibnetdiscover -C ib_a -l", slowly).count('"RoCE 10.1.') == most

        listed = "".join(f"\n  - {address}" for address in reversed(before))
        (net.gateway.guest.share / "full.yaml").write_text(
            f"version: 2\ngateways:\n- name: ibgw0\n  ports: [{{carrier: eth1}}]\n  peers:{listed}")
        net.gateway.run(f"""ibgwctl gateway del ibgw0; ibgwctl apply /share/full.yaml >/dev/null
                            ip addr add {net.gateway.address}/24 dev ibgw0
                            ip link set ibgw0 up""", slowly)
        net.gateway.run(f"""until [ $(ibgwctl peer show ibgw0 | grep -c active) = {most} ]
                            do sleep 5; done""", slowly)
        assert lids(net) == before
