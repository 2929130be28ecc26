# SPDX-License-Identifier: GPL-2.0-or-later
"""The relay in a subnet with a switch, OpenSM's QoS policy and partitions, and second ports.

    ib: ib_a, ib_b ==== switch ==== gateway: hca0, hca1 ---- roce
"""

import contextlib

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.node import Node
from ibgwlab.topology import IB_NET, ROCE_NET, Relayed
from ibgwlab.workloads import many
from support import packets, traffic
from support.doctor import Doctor
from support.relay_fabric import PORT, counting, inject, relay, settings, take_steps
from support.setting import setting

soak = pytest.mark.soak
SERVICE_SL, CLASS_SL, TOS = 5, 3, 104
POLICY = f"""qos-levels
    qos-level
        name: default
        sl: 0
    end-qos-level
    qos-level
        name: service
        sl: {SERVICE_SL}
    end-qos-level
    qos-level
        name: class
        sl: {CLASS_SL}
    end-qos-level
end-qos-levels
qos-match-rules
    qos-match-rule
        service-id: {0x0106 << 16 | 4420:#x}
        qos-level-name: service
    end-qos-match-rule
    qos-match-rule
        qos-class: {TOS}
        qos-level-name: class
    end-qos-match-rule
end-qos-match-rules
"""
PARTITIONS = "Default=0x7fff, ipoib : ALL=full;\nred=0x0001, ipoib : ALL=full;\n"


@pytest.fixture(scope="module", params=[
    "debug", *(pytest.param(name, marks=soak) for name in ("6.1", "latest"))])
def net(request, open_lab):
    with open_lab(request.param) as lab:
        net = Relayed.behind_a_switch(Relayed.gateway_guest(lab, "all"))
        share = net.gateway.guest.share
        (share / "policy").write_text(POLICY)
        (share / "partitions").write_text(PARTITIONS)
        net.opensm_options = "-Q -Y /share/policy -P /share/partitions -t 1000"
        net.RELAY = net.RELAY.replace("7174", "7174/rping")
        net.cable(net.ib, "eth2")
        net.cable(net.gateway, "eth2")
        net.gateway.run("echo 1 > /proc/sys/net/ipv4/conf/all/rp_filter")
        yield net.set_up()


@pytest.mark.parametrize("port, tos, sl", [(PORT, 0, 0), (4420, 0, SERVICE_SL),
                                           (PORT, TOS, CLASS_SL)], ids=["none", "service", "class"])
def test_the_qos_policy_gives_a_peers_connection_its_sl(net, port, tos, sl):
    with many.connections(net.roce, net.ib, 1, port, tos) as given:
        assert given == sl


@soak
def test_the_qos_policy_applies_again_to_a_host_that_was_idle_while_the_sa_returned(net):
    """While the SA is silent, the host's last path serves. The relay's last query then fails
    within 2 s, and it takes that failure to hold for 5 s."""
    def sl():
        with many.connections(net.roce, net.ib, 1, 4420) as given:
            return given

    assert sl() == SERVICE_SL
    with net.opensm.suspended():
        assert sl() == 0
        net.roce.run("sleep 9")
    net.wait_for_rejoin(net.ib)
    assert sl() == SERVICE_SL


def test_a_hosts_connection_has_the_priority_of_its_own_sl(net):
    def sent():
        return net.gateway.json("ibgwctl -j priority stats ibgw0")[SERVICE_SL]["to_eth_packets"]

    before = sent()
    with many.connections(net.ib, net.roce, 1, 4420):
        assert sent() > before


def test_a_host_may_connect_though_its_other_port_answers_for_its_address(net):
    """Linux keeps the first of two answers for a while. An operator's own entry is binding."""
    other = Node(net.ib.guest, "ib", "192.0.2.21", "ib_b")
    other.run("rdma link add ib_b type ibgw netdev eth2")
    other.adopt_ipoib("ib1")
    other.run(f"ip addr add {other.address}/24 dev ib1 metric 9; ip link set ib1 up")
    other.until("ip link show ib1 | grep -q 'state UP'")
    traffic.ping(net.ib, net.roce)
    entry = f"{net.ib.address} dev ib0 lladdr {other.run('ip -br link show ib1').split()[2]}"
    try:
        net.gateway.run(f"""sysctl -q net.ipv4.neigh.ib0.locktime=100000
                            ip neigh replace {entry} nud reachable""")
        assert take_steps(net.ib, net.roce, "send:1")[0] == ["success"]
        assert entry in net.gateway.run("ip neigh")
        net.gateway.run(f"ip neigh replace {entry} nud permanent")
        assert "status 12" in net.ib.run(f"! verbs-steps connect {net.roce.address}")
    finally:
        other.run("rdma link delete ib_b")
        net.gateway.run(f"sysctl -q net.ipv4.neigh.ib0.locktime=100; ip neigh del {entry}")


def test_a_partition_crosses_to_its_vlan_alone(net):
    """Its host has the same address as the default partition's."""
    host, peer = Node(net.ib.guest, "red", net.ib.address), net.roce.at("203.0.113.2")
    net.ib.run("""ip netns add red; ip link add child link ib0 type ipoib pkey 0x8001
                  ip link set child netns red""")
    host.run(f"""ip addr add {host.address}/24 dev child; ip link set child up
                 ip route add 203.0.113.0/24 dev child""")
    peer.run(f"""ip link add link eth0 name vlan index 101 up type vlan id 10
        ip addr add {peer.address}/24 dev vlan; ip rule add from {peer.address} table 10
        ip route add {IB_NET} via 203.0.113.1 dev vlan table 10""")
    net.gateway.run(f"""ibgwctl partition add ibgw0 pkey 0x8001 vlan 10
        ip link add red up type vrf table 10
        ip link add child link ib0 type ipoib pkey 0x8001; ip link set child master red up
        ip link add link ibgw0 name ibgw0.10 up master red type vlan id 10
        ip link add link eth0 name eth0.10 up master red type vlan id 10
        ip addr add 192.0.2.254/24 dev child; ip addr add 203.0.113.1/24 dev eth0.10
        ibgwctl peer add ibgw0 {peer.address} vlan 10; ibgwctl relay steer ibgw0""")
    wait_for("the partition", lambda: relay(net)["partitions"][1:] == [
        {"vlan": 10, "state": "active", "ipoib": "child", "connections": 0}])
    host.until(f"ping -c 1 -W 1 {peer.address}")
    assert {row["state"] for row in net.gateway.json("ibgwctl -j peer show ibgw0")} == {"active"}
    probes = Doctor(net.gateway)().probes
    assert {(row["address"], row["answer"]) for row in probes if row["vlan"] == 10} == {
        (host.address, "received"), (peer.address, "received")}

    with counting(net, hang_ups=1, connections=2, failures=0):
        for client, server in (peer, host), (host, peer):
            serving = server.serve(f"rping -s -a {server.address} -C 3", 7174)
            client.run(f"rping -c -I {client.address} -a {server.address} -C 3 -V")
            serving.wait()
    echo = peer.serve(f"verbs-steps echo {peer.address}", PORT)
    assert host.run(f"verbs-steps call {peer.address}") == "20 echoes\n"
    echo.check()

    # Neither end reaches the other partition.
    serving = host.serve(f"verbs-steps serve {host.address}", PORT)
    assert "REJECTED" in net.roce.run(f"! verbs-steps connect {host.address}")
    serving.stop("KILL")
    strangers = net.stats()["drops"]["unknown_peer"]
    net.gateway.run(f"ip route add {peer.address} dev eth0")
    inject(net, [(host.address, packets.roce(packets.mad(7, 0x10), source=peer.address))])
    wait_for("the drop", lambda: net.stats()["drops"]["unknown_peer"] == strangers + 1)

    with many.connections(host, peer, 1):
        assert [part["connections"] for part in relay(net)["partitions"]] == [0, 1]
        net.gateway.run("ibgwctl partition del ibgw0 vlan 10")
        assert relay(net)["connections"] == 0 and len(relay(net)["partitions"]) == 1
    assert take_steps(net.roce, net.ib, "send:1")[0] == ["success"]


@contextlib.contextmanager
def second_relay(net, words=""):
    net.give_hca(Node(net.gateway.guest, "gateway", "192.0.2.253", "hca1"), "eth2", "ib1")
    net.gateway.run(f"""ibgwctl gateway add ibgw1; ibgwctl peer add ibgw1 {ROCE_NET}
                        {net.RELAY.replace('ibgw0 device hca0', 'ibgw1 device hca1')} {words}""")
    net.gateway.until("ip link show ibgw1 | grep -q 'state UP'")
    try:
        yield
    finally:
        net.gateway.run("ibgwctl gateway del ibgw1; rdma link delete hca1")
        net.ib.run("ip neigh flush dev ib0")


def connections(net):
    return [net.gateway.json(f"ibgwctl -j relay show {name}")[0]["connections"]
            for name in ("ibgw0", "ibgw1")]


def test_two_relays_share_a_peers_connections_and_either_serves_alone(net):
    with second_relay(net):
        with many.connections(net.roce, net.ib, 10):
            assert connections(net) == [5, 5]
        wait_for("them to close", lambda: connections(net) == [0, 0])
        assert net.gateway.json("ibgwctl -j stats ibgw1")["to_ib_bytes"] >= 5 * 4

        # Linux prefers the first one's netdev, so that is the one to lose.
        net.switch.run("ip link set gateway_eth1 down")
        try:
            net.gateway.until("ip link show ibgw0 | grep -q NO-CARRIER")
            net.ib.run("ip neigh flush dev ib0")
            for actor, target in (net.roce, net.ib), (net.ib, net.roce):
                assert take_steps(actor, target, "send:70000")[0] == ["success"]
        finally:
            net.switch.run("ip link set gateway_eth1 up")
            net.wait_until_usable()


def test_a_relay_that_is_full_leaves_connections_to_the_other(net):
    with second_relay(net, "max-connections 2"), many.connections(net.roce, net.ib, 10):
        assert connections(net) == [8, 2]


@soak
def test_a_relay_without_uplinks_counts_its_backlog_toward_the_others(net):
    """The host posts no receive, and the first relay has buffers for fewer than 20 messages."""
    with (settings(net, "message 8k buffers 256k", f"service {PORT}"), second_relay(net),
          setting(net.gateway, "ibgwctl uplink add ibgw1 eth0", "ibgwctl uplink del ibgw1 eth0")):
        host = net.ib.serve(f"verbs-late serve {net.ib.address} end", PORT)
        peer = net.roce.start(f"exec verbs-late connect {net.ib.address} {'post:1 ' * 20} end")
        wait_for("the backlog",
                 lambda: net.gateway.json("ibgwctl -j priority stats ibgw1")[0]["peak_to_ib"])
        assert connections(net) == [1, 0]
        peer.stop("KILL"), host.stop("KILL")


def test_two_relays_each_answer_hosts_for_some_peers(net):
    """With 40 peers, one relay gets them all once in 2^39 runs."""
    peers = [f"198.51.100.{number}" for number in range(100, 140)]
    net.gateway.run("\n".join(f"ibgwctl peer add ibgw0 {peer}" for peer in peers))
    with second_relay(net):
        def answers():
            return [net.gateway.json(f"ibgwctl -j stats {name}")["arp_proxied"]
                    for name in ("ibgw0", "ibgw1")]

        before = answers()
        net.ib.run("\n".join(f"echo > /dev/udp/{peer}/9" for peer in peers))
        net.ib.until(f"[ $(ip neigh | grep -c '^198.51.100.1[0-3].* lladdr') = {len(peers)} ]")
        shares = [now - then for now, then in zip(answers(), before)]
        assert all(shares) and sum(shares) < 2 * len(peers)


def test_a_bond_is_served_by_the_relay_of_its_active_slave(net):
    """It comes last, since it leaves the gateway without its plain interface."""
    with second_relay(net):
        net.gateway.run(f"""modprobe bonding max_bonds=0
            ip link add bond type bond mode active-backup miimon 100
            for dev in ib0 ib1; do
                ip addr flush dev $dev; ip link set $dev down; ip link set $dev master bond
            done
            ip addr add {net.gateway.address}/24 dev bond; ip link set bond up
            ibgwctl relay steer ibgw0; ibgwctl relay steer ibgw1""")
        for slave in 0, 1:
            net.gateway.until(f"ip link set bond type bond active_slave ib{slave}")
            net.gateway.until(f"""ip link show ibgw{slave} | grep -q 'state UP' &&
                                  ip link show ibgw{1 - slave} | grep -q NO-CARRIER""")
            assert net.gateway.json(f"ibgwctl -j relay show ibgw{slave}")[0]["ipoib"] == "bond"
            net.ib.run("ip neigh flush dev ib0")
            for client, server in (net.roce, net.ib), (net.ib, net.roce):
                with many.connections(client, server, 1):
                    assert connections(net)[slave] >= 1 and not connections(net)[1 - slave]
            wait_for("them to close", lambda: connections(net) == [0, 0])
