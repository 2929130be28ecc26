# SPDX-License-Identifier: GPL-2.0-or-later
"""The doctor's findings about a relay. Each fault is caused, named, and mended as it advises."""

import pytest

from ibgwlab.node import Node
from ibgwlab.topology import ROCE_NET, Relayed
from support import packets, relay_fabric, traffic
from support.bond import bonded
from support.doctor import Doctor, fail_to_connect, mac_of, nft, send_frames
from support.relay_fabric import PORT, relay, take_steps
from support.setting import setting
from support.status import screen, summary

net = relay_fabric.net
ADD = "ibgwctl relay add ibgw0 device hca0 port 1"


@pytest.fixture(scope="module", params=["6.12", pytest.param("6.1", marks=pytest.mark.soak)])
def fabric(request, open_lab):
    with open_lab(request.param) as lab:
        net = Relayed.behind_a_switch(lab.guest("all"))
        net.gateway.run("echo 1 > /proc/sys/net/ipv4/conf/all/rp_filter")
        yield net.set_up()


@pytest.fixture
def doctor(net):
    net.gateway.run("ibgwctl save > /tmp/healthy.yaml")
    yield Doctor(net.gateway)
    net.gateway.run("ibgwctl apply /tmp/healthy.yaml")
    net.wait_until_usable()


def renew(net, words):
    net.gateway.run(f"ibgwctl relay del ibgw0; {ADD} {words}")
    net.wait_until_usable()


def take_step(actor, target, step):
    """Its outcome."""
    return take_steps(actor, target, step)[0][0]


def fail_for_want_of_a_helper(net):
    server = net.ib.serve(f"rping -s -C 1 -a {net.ib.address}", 7174)
    client = net.roce.start(f"exec rping -c -C 1 -a {net.ib.address}")
    net.gateway.until("ibgwctl relay show ibgw0 | grep -q /rping")
    client.stop("KILL"), server.stop("KILL")


def test_it_proves_both_sides_and_names_a_silent_address_of_a_prefix(net, doctor):
    traffic.ping(net.gateway, net.ib)
    report = doctor()
    assert report.problems == [] and sorted(
        (row["address"], row["priority"], row["answer"]) for row in report.probes) == [
        (net.ib.address, 0, "received"), (net.roce.address, 0, "received"),
        (net.roce.address, 3, "received")]
    assert {row["source"] for row in report.probes if row["side"] == "roce"} == {net.ib.address}

    net.gateway.run(f"ibgwctl peer del {net.roce.address}; ibgwctl peer add {ROCE_NET}")
    with setting(net.roce, nft("udp dport 4791 drop", "input"), "nft flush ruleset"):
        client = net.ib.start(f"exec rping -c -a {net.roce.address}")
        net.gateway.until("ibgwctl -j unanswered show | grep -q '\"silent\": *true'")
        client.stop("KILL")
        doctor.cures("", "peer_no_answer", f"ibgw0 peer {net.roce.address}", node=net.roce)
    assert not net.gateway.json("ibgwctl -j unanswered show")[0]["silent"]


def test_status_shows_a_relay_and_its_connections(net):
    server = net.roce.serve(f"rping -s -a {net.roce.address}", 7174)
    client = net.ib.start(f"exec rping -c -v -a {net.roce.address}")
    client.expect("ping data")
    lines = screen(net.gateway)
    gateway, = summary(net.gateway)["gateways"]
    client.stop("KILL"), server.stop("KILL")
    print("\n".join(lines))
    assert {"ibgw0: healthy", "Relay       active, on hca0 port 1"} < set(lines)
    assert "; 1 connection; " in "".join(lines)
    assert (gateway["mode"], gateway["relay"]["connections"]) == ("relay", 1)
    assert gateway["to_roce"]["bytes"] and gateway["to_ib"]["bytes"]


def test_it_names_the_helper_that_a_service_lacks(net, doctor):
    renew(net, "service 4420/nvme service 7170-7179 service 7471 service 32768-60999")
    fail_for_want_of_a_helper(net)
    assert relay(net)["missing_helpers"] == ["7170-7179/rping"]

    report = doctor()
    problem = report.only("relay_needs_helper", "ibgw0")
    assert "`service 7170-7179/rping`" in problem["cause"] and not report.noted("relay_ib_rdma")
    doctor.apply(problem)
    net.wait_until_usable()
    assert relay(net)["services"] == ["4420/nvme", "7170-7179/rping", 7471, "32768-60999"]
    assert doctor.during(lambda: traffic.rping(net.roce, net.ib)).problems == []


def test_the_fix_for_a_helper_makes_room_for_its_staging(net, doctor):
    renew(net, "service 7174 message 8k buffers 2m")
    fail_for_want_of_a_helper(net)
    doctor.apply(doctor().only("relay_needs_helper"))
    net.wait_until_usable()
    assert (relay(net)["message"], relay(net)["buffers"]) == (8 << 10, 8 << 20)
    traffic.small_rping(net.roce, net.ib)


def test_a_write_that_no_helper_would_carry(net, doctor):
    problem = doctor.during(lambda: take_step(net.ib, net.roce, "write:8")).only("relay_ib_rdma")
    assert "Lustre" in problem["cause"] and relay(net)["missing_helpers"] == []
    later = doctor.during(lambda: take_step(net.roce, net.ib, "write:8"))
    assert later.problems == [] and later.noted("relay_ib_rdma")


def test_a_service_with_the_wrong_helper(net, doctor):
    renew(net, f"service {PORT}/nvme")
    monitor = net.gateway.start("exec ibgwctl -j monitor")
    monitor.expect("monitoring")
    doctor.during(lambda: take_step(net.roce, net.ib, "send:1")).only("relay_malformed", "ibgw0")
    monitor.expect("relay_malformed")
    monitor.stop("INT")
    event, = [event for event in monitor.json_lines() if event["event"] == "relay_malformed"]
    assert {event["source"], event["destination"]} == {net.roce.address, net.ib.address}
    renew(net, f"service {PORT}")
    later = doctor.during(lambda: take_step(net.roce, net.ib, "send:1"))
    assert later.problems == [] and later.noted("relay_malformed")


def test_a_fix_that_adds_the_relay_again_keeps_ranges_and_helpers(net, doctor):
    renew(net, f"service 4420-4430/nvme service {PORT} service 32768-60999 message 8k")
    doctor.apply(doctor.during(lambda: take_step(net.roce, net.ib, "send:8193"))
                 .only("relay_too_large"))
    net.wait_until_usable()
    assert take_step(net.roce, net.ib, "send:8193") == "success"
    assert relay(net)["services"] == ["4420-4430/nvme", PORT, "32768-60999"]


def test_a_loan_that_is_too_large_is_not_blamed_on_the_largest_message(net, doctor):
    def lend():
        server = net.ib.serve(f"verbs-lend serve {net.ib.address} 1 wait:/tmp/never", PORT)
        client = net.roce.start(f"exec verbs-lend connect {net.ib.address} 1 lend:{2 << 20}")
        client.expect("lend: remote invalid request error")
        client.stop("KILL"), server.stop("KILL")
        net.gateway.until("ibgwctl stats ibgw0 | grep -q 'relay_too_large *[1-9]'")

    renew(net, f"service {PORT}/rping")
    problem = doctor.during(lend).only("relay_too_large")
    assert "lent more" in problem["cause"] and "lend less" in problem["by_hand"]


def test_a_route_through_a_tunnel_does_not_stop_it(net, doctor):
    net.gateway.run("ip route add 10.8.0.0/16 encap ip id 1 dst 10.9.0.1 dev eth0")
    try:
        doctor.cures(forget_rule("ibgw0"), "relay_unsteered", "ibgw0")
    finally:
        net.gateway.run("ip route del 10.8.0.0/16")


def test_it_leads_through_the_making_of_a_tenant(net, doctor):
    def mend(name, subject, fault=""):
        problems = [problem for problem in doctor(before=fault).problems
                    if problem["id"].startswith("relay_")]
        assert [(problem["id"], problem["object"]) for problem in problems] == [(name, subject)]
        doctor.apply(problems[0])

    net.gateway.run("""ip link add red up type vrf table 10
        ip link add link eth0 name eth0.10 up master red type vlan id 10
        ip addr add 198.51.100.1/24 dev eth0.10
        ibgwctl partition add ibgw0 pkey 0x8001 vlan 10
        ibgwctl peer add ibgw0 198.51.100.0/24 vlan 10""")
    try:
        mend("relay_no_ipoib", "ibgw0 vlan 10")
        mend("relay_no_vlan", "ibgw0 vlan 10",
             "ip link set ib0.8001 master red; ip addr add 192.0.2.254/24 dev ib0.8001")
        mend("relay_wrong_vrf", "ibgw0.10", "ip link set ibgw0.10 nomaster")
        mend("relay_unsteered", "ibgw0", "ip rule del iif eth0.10 ipproto udp dport 4791")
        # All that is left is for the subnet manager to admit the port.
        doctor().only("pkey_mismatch", "ib0.8001")
    finally:
        net.gateway.run("for name in ibgw0.10 eth0.10 ib0.8001 red; do ip link del $name; done")


@pytest.fixture
def second(net, doctor):
    """A second port in the subnet, and a gateway for it."""
    net.cable(net.gateway, "eth2")
    net.give_hca(Node(net.gateway.guest, "gateway", "192.0.2.253", "hca1"), "eth2", "ib1")
    net.gateway.run(f"ibgwctl gateway add ibgw1; ibgwctl peer add ibgw1 {net.roce.address}")
    net.gateway.until("ip link show ib1 | grep -q 'state UP'")
    yield net
    net.gateway.run("ibgwctl gateway del ibgw1; rdma link delete hca1; ip link del eth2")


def forget_rule(gateway):
    index = f"$(ip -o link show {gateway} | cut -d : -f 1)"
    return f"ip rule del dport 4791 lookup $((4791000 + {index}))"


def test_a_second_relay_for_the_same_prefix(second, doctor):
    second.gateway.run("ibgwctl relay add ibgw1 device hca1 port 1")
    second.gateway.until("ip link show ibgw1 | grep -q 'state UP'")
    assert doctor().problems == []
    doctor.cures(forget_rule("ibgw1"), "relay_unsteered", "ibgw1")
    doctor.cures("sysctl -qw net.ipv4.conf.ibgw1.rp_filter=1", "reverse_path", "ibgw1")
    # The loose filter passes nothing more on an interface that has no address.
    doctor.cures("""routes=$(ip route show table all dev ibgw1 type unicast | grep ^192)
                    ip addr flush dev ibgw1 scope host; ip route add $routes dev ibgw1""",
                 "reverse_path", "ibgw1")


def test_the_relay_of_a_backup_slave_is_healthy_if_it_is_steered(second, doctor):
    with bonded(second, f"{second.gateway.address}/24"):
        second.gateway.run("ibgwctl relay steer ibgw0; ibgwctl relay add ibgw1 device hca1 port 1")
        second.gateway.until("ibgwctl -j relay show ibgw0 | grep -q '\"active\",\"ipoib\":\"bond0'")
        backup, = second.gateway.json("ibgwctl -j relay show ibgw1")
        assert (backup["state"], backup["ipoib"]) == ("no_ipoib", None)
        doctor.recovers()
        doctor.cures(forget_rule("ibgw1"), "relay_unsteered", "ibgw1")
        doctor.cures("ip link set ib1 down", "link_down", "ib1", slowly=True)


def test_atomics_on_a_device_that_refuses_them(open_lab):
    with open_lab("debug") as lab:
        net = Relayed.on_veth(Relayed.gateway_guest(lab, "all")).set_up()
        doctor = Doctor(net.gateway)

        def refuse():
            take_step(net.roce, net.ib, "atomic:8")
            net.gateway.until("ibgwctl stats ibgw0 | grep -q 'relay_atomics_refused *1'")

        assert relay(net)["atomics"] is False
        assert "hca0" in doctor.during(refuse).only("relay_atomics_refused", "ibgw0")["cause"]
        later = doctor.during(lambda: take_step(net.roce, net.ib, "write:8"))
        assert later.problems == [] and later.noted("relay_atomics_refused")


def test_it_names_a_sender_of_rocev1(net, doctor):
    send_frames(net.roce, [packets.rocev1_frame(mac_of(net.gateway, "eth0"), net.roce.address,
                                                net.ib.address)])
    doctor.apply(doctor().only("rocev1", f"ibgw0 sender {net.roce.address}"), net.roce)
    assert net.stats()["drops"]["rocev1"] == 1
    assert take_step(net.roce, net.ib, "send:64") == "success"
    assert doctor().problems == []


@pytest.mark.soak
@pytest.mark.parametrize("kind", ["unknown_source", "unresolved"])
def test_it_names_an_address_that_is_no_peer(net, doctor, kind):
    other = net.roce.at("198.51.100.7")
    other.run(f"ip addr replace {other.address}/24 dev eth0")
    ends = (other, net.ib) if kind == "unknown_source" else (net.ib, other)
    fail_to_connect(net, *ends, kind)
    doctor.cures("", "not_a_peer", other.address, slowly=True)
    net.ib.run("ip neigh flush dev ib0")
    assert take_step(*ends, "send:64") == "success"


@pytest.mark.soak
def test_the_relays_machine_has_a_hosts_address(net, doctor):
    doctor.cures(f"ip addr add {net.ib.address}/24 dev ib0",
                 "duplicate_address", f"ib0 address {net.ib.address}", "interval 1",
                 ADDRESS="192.0.2.253/24")
    assert take_step(net.roce, net.ib, "send:64") == "success"
    net.gateway.run("ip addr del 192.0.2.253/24 dev ib0")
