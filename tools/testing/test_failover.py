# SPDX-License-Identifier: GPL-2.0-or-later
"""Two gateways on one subnet, with stock keepalived and OpenSM."""

import contextlib

import pytest

import traffic
from doctoring import Doctor
from ibgwlab import storage
from ibgwlab.guest import wait_for
from ibgwlab.redundant import Redundant

soak = pytest.mark.soak


@pytest.fixture(scope="module")
def net(open_lab):
    with open_lab("6.12") as lab:
        yield Redundant(lab)


@contextlib.contextmanager
def connection(client, server):
    """Gives a function that waits for more of its verified transfers to cross a gateway."""
    with traffic.flood(client, server, ack_timeout="path") as writer:
        def goes_on(member):
            before = member.stats()["to_roce_packets"]
            wait_for("traffic", lambda: writer.ended.is_set() or
                     member.stats()["to_roce_packets"] > before + 500)
            assert not writer.ended.is_set(), writer.output
        yield goes_on


def moved(member, before):
    return {name for name, count in member.stats().items() if count != before[name]}


def test_each_owns_a_share_and_either_carries_any_peer_toward_infiniband(net):
    assert [(row["role"], row["attached"]) for member in (net.a, net.b)
            for row in member.shares().values()] == [
        ("owner", 1), ("standby", 0), ("standby", 0), ("owner", 1)]
    assert net.a.peer(net.second.address)["state"] == "standby"
    before = net.a.stats(), net.b.stats()
    traffic.small_rping(net.second, net.ib)
    traffic.small_rping(net.ib, net.second)
    traffic.ping(net.second, net.ib)
    crossing = {"to_ib_packets", "cm_to_ib", "to_roce_packets", "cm_to_roce"}
    assert moved(net.a, before[0]) & crossing == {"to_ib_packets", "cm_to_ib"}
    assert moved(net.b, before[1]) & crossing == {"to_roce_packets", "cm_to_roce"}


def test_two_masters_leave_listed_guids_alone_and_the_higher_switch_yields_a_new_one(net):
    before = net.a.stats(), net.b.stats()
    net.deafen(True)
    net.b.wait_for_peer(net.roce.address, "state", "waiting")
    net.a.wait_for_peer(net.second.address, "state", "waiting")
    note, = Doctor(net.b.node)().noted("peer_waiting")
    assert note["object"] == f"ibgw0 peer {net.roce.address}"
    net.contest()
    net.deafen(False)
    net.b.wait_for_peer(net.roce.address, "state", "standby")
    net.a.wait_for_peer(net.second.address, "state", "standby")
    net.wait_for_both()
    assert Doctor(net.b.node)().noted("peer_waiting") == []
    now = net.a.stats(), net.b.stats()
    assert now[0]["peers_taken"] - before[0]["peers_taken"] == 1
    assert [new["peer_conflicts"] - old["peer_conflicts"] > 0 for old, new in zip(before, now)] == [
        False, True]
    assert net.b.stats()["peers_taken"] - before[1]["peers_taken"] == \
        now[1]["peer_conflicts"] - before[1]["peer_conflicts"]


@soak
def test_stopping_keepalived_drains_a_gateway_for_an_upgrade(net):
    lid = net.a.peer(net.roce.address)["lid"]
    with connection(net.roce, net.ib) as goes_on:
        net.a.stop_keepalived()
        net.a.wait_to_serve()
        net.b.wait_to_serve(1, 2)
        net.a.node.run("ibgwctl gateway del ibgw0; rmmod ibgw")
        goes_on(net.b)
        assert net.b.peer(net.roce.address)["lid"] == lid
        net.add(net.a)
        net.wait_for_both()
        goes_on(net.a)


@soak
@pytest.mark.parametrize("wire", ["eth0", "eth1"], ids=["ethernet", "infiniband"])
def test_a_gateway_that_loses_either_side_withdraws_by_itself(net, wire):
    """Its keepalived is frozen, and so says nothing either way."""
    with connection(net.ib, net.roce) as goes_on:
        net.a.node.run(f"pkill -STOP keepalived; ip link set {wire} down")
        net.a.wait_to_serve()
        assert net.a.shares()[1]["role"] == "owner"
        goes_on(net.b)
        net.a.node.run(f"pkill -CONT keepalived; ip link set {wire} up")
        net.wait_for_both()
        goes_on(net.a)


@soak
def test_ports_peers_and_gateways_come_and_go_and_disturb_no_other(net):
    def repeats():
        return [net.roce.counters()[name] for name in ("out_of_seq_request", "rcvd_seq_err")], \
            net.ib.counters()["drop_out_of_sequence"], net.a.stats()["peers_withdrawn"]

    before = repeats()
    with connection(net.ib, net.roce) as goes_on:
        net.a.node.run("""ip link add near up type veth peer far; ip link set far up
                          ibgwctl port add ibgw0 carrier near; ibgwctl peer add ibgw0 198.51.100.50
                          ibgwctl gateway add third domain 1; ibgwctl port add third carrier far
                          ip link set third up""")
        net.a.node.until("ip link show third | grep -q 'state UP'")
        net.a.wait_for_peer("198.51.100.50", "state", "active")
        net.remove(net.b)
        net.a.wait_to_serve(1, 2)
        net.a.node.run("""ibgwctl peer del ibgw0 198.51.100.50; ibgwctl gateway del third
                          ip link del near""")
        goes_on(net.a)
        assert repeats() == before
    net.add(net.b)
    net.wait_for_both()


@soak
def test_traffic_outlives_opensm_stopped_restarted_and_replaced(net):
    with connection(net.ib, net.second) as goes_on:
        net.opensm.stop("KILL")
        goes_on(net.b)
        net.opensm = net.start_opensm("-p 2")
        goes_on(net.b)
        standby = net.ib.start(f"""mkdir -p /tmp/standby; echo 'sminfo_polling_timeout 500' > conf
            OSM_CACHE_DIR=/tmp/standby exec opensm -g {net.switch.guid()} -d2 -p 1 -F conf \\
                -f /var/log/standby.log""")
        standby.expect("STANDBY")
        net.opensm.stop("KILL")
        net.wait_for_sweeps(1, "standby")
        goes_on(net.b)
    traffic.both_ways(net, traffic.small_rping)
    standby.stop()
    net.opensm = net.start_opensm()


@soak
def test_new_connections_work_once_every_lid_has_changed(net):
    def lids():
        return (int(net.ib.run("cat /sys/class/infiniband/ib_a/ports/1/lid"), 16),
                net.a.peer(net.roce.address)["lid"], net.b.peer(net.second.address)["lid"])

    traffic.both_ways(net, traffic.small_rping)
    before = lids()
    net.opensm.stop()
    net.ib.run("""cd /var/cache/opensm; lid=$((0x40))
                  for guid in $(cut -d ' ' -f 1 guid2lid); do
                      printf '%s 0x%04x 0x%04x\\n\\n' $guid $((++lid)) $lid
                  done > new; mv new guid2lid""")
    net.opensm = net.start_opensm("--honor_guid2lid")
    net.wait_for_both()
    assert not set(before) & set(lids())
    for peer in net.roce, net.second:
        traffic.small_rping(peer, net.ib)
        traffic.small_rping(net.ib, peer)


@soak
def test_a_standby_learns_the_peers_that_the_owner_has_learned(net):
    learned = net.roce.at("198.51.100.65")
    learned.run(f"ip addr add {learned.address}/24 dev br0")
    net.remove(net.b)
    net.a.node.run("ibgwctl peer add ibgw0 198.51.100.64/28 share 1")
    traffic.ping(net.ib, learned)
    net.add(net.b)
    net.b.node.run("ibgwctl peer add ibgw0 198.51.100.64/28 share 1")
    wait_for("the learned peer", lambda: net.b.shares()[1]["peers"] == 2)
    with connection(net.ib, learned) as goes_on:
        net.a.stop_keepalived()
        goes_on(net.b)
    for member in net.a, net.b:
        member.node.run("ibgwctl peer del ibgw0 198.51.100.64/28")
    net.start_keepalived(net.a)
    net.wait_for_both()


@pytest.mark.parametrize("client, server", [pytest.param("ib", "roce", marks=soak), ("roce", "ib")])
def test_nvme_under_fio_outlives_its_gateway(net, client, server):
    """With OpenSM's default timeouts, and a survivor that starts after the connection is made."""
    client, server = getattr(net, client), getattr(net, server)
    if net.a.node.guest.closed:
        net.replace_a()
    net.remove(net.b)
    fio = net.start_fio(client, server)
    net.add(net.b)
    net.b.wait_to_serve(2)
    net.kill_a()
    net.wait_for_io(net.b)

    report = net.stop_fio(fio)
    assert report["error"] == 0 and report["read"]["io_bytes"] > 1 << 20
    assert storage.same_on_both(client, server, 4)
    assert client.run("dmesg | grep -iE 'nvme.*(error|reconnect|timeout)' || true") == ""
    assert net.b.stats()["cm_to_ib"] == net.b.stats()["cm_to_roce"] == 0
    storage.disconnect(client)
