# SPDX-License-Identifier: GPL-2.0-or-later
"""Two gateways on one subnet, with stock keepalived and OpenSM."""

import contextlib

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.topology.redundant import CONTESTED, Redundant
from ibgwlab.workloads import storage
from support import packets, traffic
from support.doctor import Doctor

soak = pytest.mark.soak


@pytest.fixture(scope="module")
def net(open_lab):
    with open_lab("6.12") as lab:
        yield Redundant(lab)


@contextlib.contextmanager
def connection(client, server):
    """Gives a function that waits for more of its verified transfers to cross a gateway."""
    with traffic.flood(client, server, ack_timeout="path") as writer:
        yield lambda member: traffic.see_move(writer, lambda: member.stats()["to_roce_packets"],
                                              500)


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


@pytest.fixture
def multicast_routers(net):
    """Both have the routes of Documentation/guides/programs.md."""
    routers = [member.node.start("""cat > /tmp/smcroute.conf <<END
        mgroup from ibgw0 group 239.1.1.1
        mroute from ibgw0 source 192.0.2.1 group 239.1.1.1 to eth0
        mroute from eth0 source 198.51.100.2 group 239.1.1.2 to ibgw0
        mroute from eth0 source 198.51.100.3 group 239.1.1.2 to ibgw0
        mroute from eth0 source 198.51.100.4 group 239.1.1.2 to ibgw0\nEND
        exec smcrouted -n -f /tmp/smcroute.conf -P /tmp/smc.pid""") for member in (net.a, net.b)]
    for signature in "4001", "401b":
        traffic.wait_for_members(net, f"ff12:{signature}:ffff::f01:101", 2)
    yield
    for router in routers:
        router.stop()


def crossings(net, counter, count, send):
    """How many of `count` datagrams each gateway passes on, once both have dealt with all."""
    def counted(name):
        return [member.stats()[name] - old[name] for member, old in zip((net.a, net.b), before)]

    before = net.a.stats(), net.b.stats()
    send()
    wait_for("the datagrams",
             lambda: sum(counted(counter) + counted("standby_multicast")) >= 2 * count)
    return counted(counter)


def test_an_rdma_multicast_datagram_crosses_one_gateway(net, multicast_routers):
    def from_ib():
        net.ib.run(f"chrt --idle 0 mckey -m 239.1.1.1 -b {net.ib.address} -s -C 10")

    def from_peer(peer):
        packet = packets.roce(packets.datagram(0xffffff, packets.RDMA_UDP_QKEY, bytes(16)),
                              peer.address, "239.1.1.2")
        (peer.guest.share / "frame").write_bytes(
            bytes.fromhex("01005e010102 020000000001 0800") + packet)
        return lambda: peer.run("socat -u OPEN:/share/frame INTERFACE:br0")

    assert crossings(net, "to_roce_packets", 10, from_ib) == [10, 0]
    assert crossings(net, "to_ib_packets", 1, from_peer(net.roce)) == [1, 0]
    assert crossings(net, "to_ib_packets", 1, from_peer(net.second)) == [0, 1]


def test_an_ip_multicast_datagram_arrives_once_and_a_standby_hears_it_too(net, multicast_routers):
    def listen(node, group, interface):
        job = node.start(
            f"exec socat -u UDP4-RECV:5002,reuseaddr,ip-add-membership={group}:{interface} -")
        node.until("ss -Hlun | grep -q :5002")
        return job

    def say(node, group, word, listeners):
        node.run(f"echo {word} | socat -u - UDP4-SENDTO:{group}:5002,bind={node.address},"
                 f"ip-multicast-ttl=8,ip-multicast-if={node.address}")
        for listener in listeners:
            listener.expect(word)

    no_peer = net.roce.at("198.51.100.4")
    no_peer.run(f"ip addr add {no_peer.address}/24 dev br0")
    words = ["one", "two", "three", "last"]
    listeners = [listen(net.roce, "239.1.1.1", "br0"), listen(net.b.node, "239.1.1.1", "ibgw0")]
    for word in words:
        say(net.ib, "239.1.1.1", word, listeners)
    for listener in listeners:
        listener.stop("KILL")
        assert listener.output.split() == words

    listener = listen(net.ib, "239.1.1.2", "ib0")
    traffic.wait_for_members(net, "ff12:401b:ffff::f01:102", 1)
    for sender, word in zip((net.roce, net.second, no_peer, net.roce), words):
        say(sender, "239.1.1.2", word, [listener])
    listener.stop("KILL")
    no_peer.run(f"ip addr del {no_peer.address}/24 dev br0")
    assert listener.output.split() == words


def test_two_masters_leave_listed_guids_alone_and_the_higher_switch_yields_a_new_one(net):
    before = net.a.stats(), net.b.stats()
    with net.split_brain():
        net.b.wait_for_peer(net.roce.address, "state", "waiting")
        net.a.wait_for_peer(net.second.address, "state", "waiting")
        note, = Doctor(net.b.node)().noted("peer_waiting")
        assert note["object"] == f"ibgw0 peer {net.roce.address}"
        net.race_for_peer()
    net.wait_for_split_to_end()
    report = Doctor(net.b.node)("interval 1")
    assert report.noted("peer_waiting") == [] and '"duplicate_' not in report.text
    assert net.b.node.json("ibgwctl -j incident show ibgw0") == []
    now = net.a.stats(), net.b.stats()
    assert now[0]["peers_taken"] - before[0]["peers_taken"] == 1
    assert [new["peer_conflicts"] - old["peer_conflicts"] > 0 for old, new in zip(before, now)] == [
        False, True]
    assert net.b.stats()["peers_taken"] - before[1]["peers_taken"] == \
        now[1]["peer_conflicts"] - before[1]["peer_conflicts"]


def test_a_gateway_joins_groups_while_it_asks_the_sa_about_many_waiting_peers(net):
    peers = [f"198.51.100.{last}" for last in range(32, 48)]
    with contextlib.ExitStack() as undo:
        for member in net.a, net.b:
            member.node.run("\n".join(f"ibgwctl peer add ibgw0 {peer} share 1" for peer in peers))
            undo.callback(member.node.run,
                          "\n".join(f"ibgwctl peer del ibgw0 {peer}" for peer in peers))
        net.wait_for_both()
        with net.split_brain():
            net.b.wait_for_peer(peers[-1], "state", "waiting")
            net.b.node.run("ip addr add 239.1.1.3/32 dev ibgw0 autojoin")
            undo.callback(net.b.node.run, "ip addr del 239.1.1.3/32 dev ibgw0")
            traffic.wait_for_members(net, "ff12:401b:ffff::f01:103", 1)
        net.wait_for_split_to_end()


def test_a_peer_attached_twice_does_not_stop_opensm_when_no_advertisement_arrives(net):
    """OpenSM ends no sweep while a GUID is duplicated, so it routes no new multicast group."""
    members = net.a, net.b
    conflicts = sum(member.stats()["peer_conflicts"] for member in members)
    with net.split_brain(), net.no_advertisements(), contextlib.ExitStack() as added:
        with net.no_sweeps():
            for member in members:
                member.node.run(f"ibgwctl peer add ibgw0 {CONTESTED} share 1")
                added.callback(member.node.run, f"ibgwctl peer del ibgw0 {CONTESTED}")
            for member in members:
                member.wait_for_peer(CONTESTED, "state", "init")
        assert "Found duplicated node GUID" in net.ib.run("cat /var/log/opensm.log")
        wait_for("one owner", lambda: {member.peer(CONTESTED)["state"] for member in members}
                 == {"active", "waiting"})
        assert sum(member.stats()["peer_conflicts"] for member in members) > conflicts
        assert any("seems to find its GUID twice" in member.node.run("dmesg") for member in members)
    net.wait_for_split_to_end()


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
@pytest.mark.parametrize("dev", ["eth0", "eth1"], ids=["ethernet", "infiniband"])
def test_a_gateway_that_loses_either_side_withdraws_by_itself(net, dev):
    """Its keepalived is frozen, and so says nothing either way."""
    with connection(net.ib, net.roce) as goes_on:
        net.a.node.run(f"pkill -STOP keepalived; ip link set {dev} down")
        net.a.wait_to_serve()
        assert net.a.shares()[1]["role"] == "owner"
        goes_on(net.b)
        net.a.node.run(f"pkill -CONT keepalived; ip link set {dev} up")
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
