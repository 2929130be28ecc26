# SPDX-License-Identifier: GPL-2.0-or-later
"""The doctor's connection requests, and the gateway's count of those that peers leave unanswered.
Ping works throughout, so only RDMA itself can show these faults."""

import re

import pytest

from ibgwlab.topology import IB_NET, ROCE_NET, Routed, many_peers
from ibgwlab.topology.many_hosts import ManyHosts
from ibgwlab.topology.many_peers import ManyPeers
from ibgwlab.workloads import perftest
from support import traffic
from support.doctor import Doctor, nft
from support.setting import setting

soak = pytest.mark.soak
HOST, PEER = "192.0.2.1", "198.51.100.2"
HOST6, PEER6 = "2001:db8:1::1", "2001:db8:2::2"
DROP = nft("udp dport 4791 drop", "input")


@pytest.fixture(scope="module")
def net(open_lab):
    with open_lab("6.12") as lab:
        yield Routed.on_veth(lab.guest("all")).set_up(mtu=9000)


@pytest.fixture
def doctor(net):
    yield Doctor(net.gateway)
    net.roce.run("""nft flush ruleset; ip netns exec gateway nft flush ruleset
                    [ -e /sys/class/infiniband/rxe0 ] || rdma dev set rxe_eth0 name rxe0""")


def outcomes(report):
    return {(row["address"], row["priority"]): (row["request"], row["answer"])
            for row in report.probes}


def all_answered(*addresses):
    return {(address, priority): ("received", "received")
            for address in addresses for priority in (0, 3)}


def cm_counts(node):
    """The requests that the node's own CM has had, and the rejections that it has had."""
    return [int(count) for count in node.run(
        f"cat /sys/class/infiniband/{node.device}/ports/1/cm_rx_msgs/{{req,rej}}").split()]


def unanswered(net):
    return net.gateway.json("ibgwctl -j unanswered show")


def test_a_gateway_that_knows_no_host_asks_in_its_own_name(net, doctor):
    report = doctor()
    assert report.problems == [] and outcomes(report) == all_answered(PEER)
    assert {row["source"] for row in report.probes} == {net.gateway.address}
    assert outcomes(doctor(f"{HOST} interval 0")) == all_answered(HOST)


def test_both_sides_answer_and_no_program_notices(net, doctor):
    traffic.ping(net.ib, net.roce)
    server = net.ib.serve(f"rping -s -a {HOST}", 7174)
    client = net.roce.start(f"exec nice rping -c -V -a {HOST}")
    net.gateway.until("ibgwctl -j stats | grep -q '\"to_ib_packets\": *[1-9]'")
    before, counts = net.stats(), [cm_counts(net.ib), cm_counts(net.roce)]

    report = doctor("")
    assert report.problems == [] and report.noted("not_checked") == []
    assert outcomes(report) == all_answered(HOST, PEER)
    for row in report.probes:
        toward_roce = row["side"] == "roce"
        assert (row["source"], row["left_by"], row["port"], row["mtu"]) == (
            (HOST, "eth0", None, 4096) if toward_roce else (PEER, None, 1, None))
        assert row["round_trip_us"] > 0 and row["bytes"] == 256
        assert toward_roce or row["answer_priority"] == row["priority"]
    for node, (requests, rejections) in zip([net.ib, net.roce], counts):
        now = cm_counts(node)
        assert now[0] >= requests + 2 and now[1] == rejections
    after = net.stats()
    assert after["to_ib_packets"] > before["to_ib_packets"]
    assert [after[key] - before[key] for key in ("cm_to_ib", "cm_to_roce")] == [0, 0]
    assert {client, server} <= set(net.ib.guest.running_jobs)
    client.stop("KILL"), server.stop("KILL")
    assert re.search(rf"^RDMA to ibgw0 peer {PEER}, priority 3, 256 bytes: answered in [\d.]+ ms; "
                     "pings show MTU 4096$", net.gateway.run("ibgwctl doctor interval 0"), re.M)


def test_a_fabric_under_load_is_healthy(net, doctor):
    streams = [perftest.connect("ib_write_bw -N -s 65536 -n 10000000", client, server)
               for client, server in [(net.ib, net.roce), (net.roce, net.ib)]]
    jobs = [job for stream in streams for job in stream]
    perftest.release(jobs, servers=False)
    before = net.stats()
    report = doctor("")
    after = net.stats()
    for job in jobs:
        job.stop("KILL")
    assert report.problems == [] and outcomes(report) == all_answered(HOST, PEER)
    assert all(after[key] - before[key] > 65536 for key in ("to_ib_bytes", "to_roce_bytes"))
    assert after["cm_unanswered"] == 0


def test_a_host_proves_the_whole_path(net, doctor):
    before = net.stats()["cm_to_ib"]
    report = Doctor(net.ib)(f"{PEER} interval 0")
    assert report.problems == [] and outcomes(report) == {(PEER, 0): ("received", "received")}
    assert net.stats()["cm_to_ib"] > before


def test_a_peer_that_drops_the_port_is_counted_announced_and_named(net, doctor):
    monitor = net.gateway.start("exec ibgwctl -j monitor")
    daemon = net.gateway.start("ip link set lo up; exec ibgwd --grpc off --http 127.0.0.1:9001")
    monitor.expect("monitoring")
    assert unanswered(net) == []
    net.roce.run(DROP)
    client = net.ib.start(f"exec rping -c -a {PEER}")
    monitor.expect("peer_no_answer")
    client.stop("KILL")
    row, = unanswered(net)
    assert row.items() >= {"address": PEER, "host": HOST, "requests": 1, "silent": True}.items()
    assert net.gateway.json("ibgwctl -j peer show")[0]["unanswered"] == 1
    assert net.stats()["cm_unanswered"] == 1
    labels = f'{{gateway="ibgw0",address="{PEER}",vlan="0"}}'
    assert {f"ibgw_peer_silent{labels} 1", f"ibgw_peer_unanswered_requests_total{labels} 1"} <= set(
        net.gateway.run("curl -s http://127.0.0.1:9001/metrics").splitlines())
    user = Doctor(net.gateway, "setpriv --reuid 65534 --regid 65534 --clear-groups")
    assert f"the last from {HOST}" in user().only("peer_no_answer", f"ibgw0 peer {PEER}")["cause"]

    report = doctor()
    problem = report.only("peer_no_answer", f"ibgw0 peer {PEER}")
    assert f"priorities 0 and 3 from {HOST} left by eth0, and nothing came" in problem["cause"]
    assert outcomes(report) == {**all_answered(HOST), (PEER, 0): ("sent", "none"),
                                (PEER, 3): ("sent", "none")}
    doctor.apply(problem, net.roce)
    assert doctor().problems == []
    monitor.expect("peer_silence_ended")
    assert [(event["event"], event["address"]) for event in monitor.json_lines()] == [
        ("peer_no_answer", PEER), ("peer_silence_ended", PEER)]
    assert unanswered(net)[0].items() >= {"requests": 1, "silent": False}.items()
    traffic.small_rping(net.ib, net.roce)
    monitor.stop(), daemon.stop()


def test_a_peer_has_no_rdma_device(net, doctor):
    net.roce.run("rdma link del rxe0")
    doctor.cures("", "peer_no_answer", f"ibgw0 peer {PEER}", node=net.roce)
    traffic.small_rping(net.roce, net.ib)


@soak
def test_a_peer_has_no_rdma_driver(open_lab):
    with open_lab("6.12") as lab:
        net = Routed.on_veth(lab.guest("all"))
        net.set_up_ethernet(1500), net.add_gateway(), net.add_host(), net.wait_until_usable()
        host, look = Doctor(net.ib), f"{PEER} interval 0"
        assert host(look).only("peer_no_answer", PEER)["where"] == "the gateway"
        problem = Doctor(net.gateway).cures("", "peer_no_answer", node=net.roce)
        assert 'the peer answered with ICMP "port unreachable"' in problem["cause"]
        assert host(look).problems == []
        traffic.small_rping(net.ib, net.roce)


@soak
def test_a_client_that_hears_nothing_is_silent_too(net, doctor):
    count = net.stats()["cm_unanswered"]
    net.roce.run(DROP)
    server = net.ib.serve(f"rping -s -a {HOST}", 7174)
    client = net.roce.start(f"exec rping -c -a {HOST}")
    net.gateway.until("ibgwctl -j unanswered show | grep -q '\"silent\": *true'")
    client.stop("KILL"), server.stop("KILL")
    assert net.stats()["cm_unanswered"] > count
    net.roce.run("nft flush ruleset")
    report = doctor()
    assert report.problems == [] and "answers now" in report.noted("peer_no_answer")[0]["cause"]
    assert doctor().noted("peer_no_answer") == []


@soak
@pytest.mark.parametrize("rule, text", [
    (nft("ip dscp 26 udp dport 4791 drop", "prerouting", family="ip"), "Priority 0 works."),
    (nft("udp dport 4791 reject with icmpx admin-prohibited", "input"), 'ICMP "prohibited"'),
    (nft("udp dport 4791 drop", "output"), "nothing came back"),
    (nft(f"ip saddr {HOST} udp dport 4791 drop", "input"), f"but not those from {HOST}"),
    ("iptables-nft -A INPUT -p udp -j DROP", "nothing came back")],
    ids=["priority", "reject", "output", "source", "iptables"])
def test_other_firewalls_at_the_peer(net, doctor, rule, text):
    traffic.ping(net.ib, net.roce)
    net.roce.run(f"{Doctor.ENVIRONMENT}\n{rule}")
    assert text in doctor.cures("", "peer_no_answer", node=net.roce)["cause"]


@pytest.mark.parametrize("interface, reach, text", [
    ("ibgw0", ("stopped", "none"), "never left this machine"),
    pytest.param("eth0", ("received", "stopped"), "no further than eth0", marks=soak)])
def test_a_rule_of_the_gateway_that_only_a_packet_shows(net, doctor, interface, reach, text):
    traffic.ping(net.ib, net.roce)
    report = doctor(before=nft(f'iifname "{interface}" udp dport 4791 meta mark 0 drop'))
    problem = report.only("rdma_blocked", f"ibgw0 peer {PEER}")
    assert text in problem["cause"] and outcomes(report)[PEER, 3] == reach
    doctor.apply(problem)
    assert doctor().problems == []


@soak
def test_a_tc_filter_drops_the_port(net, doctor):
    traffic.ping(net.ib, net.roce)
    with setting(net.gateway, """tc qdisc add dev eth0 clsact
            tc filter add dev eth0 egress prio 7 protocol ip u32 match ip protocol 17 0xff \\
                match ip dport 4791 0xffff action drop""", "tc qdisc del dev eth0 clsact"):
        doctor.cures("", "rdma_blocked")
        traffic.small_rping(net.ib, net.roce)


@soak
def test_one_priority_has_a_lower_mtu(net, doctor):
    net.roce.run(nft("ip dscp 26 meta length > 1500 drop", "input"))
    report = doctor()
    assert {row["priority"]: row["mtu"] for row in report.probes if row["side"] == "roce"} == {
        0: 4096, 3: 1024}
    problem = report.only("mtu_mismatch")
    assert "at priority 3" in problem["cause"]
    doctor.apply(problem)
    doctor.recovers()
    net.gateway.run(f"ibgwctl peer del {PEER}; ibgwctl peer add {PEER}")
    net.wait_until_usable()


def test_only_the_gateways_own_peers_and_hosts_can_be_probed(net, doctor):
    other = "198.51.100.77"
    with setting(net.roce, f"ip addr add {other}/24 dev eth0", f"ip addr del {other}/24 dev eth0"):
        requests = cm_counts(net.roce)[0]
        assert doctor(f"{other} interval 0").probes == []
        assert cm_counts(net.roce)[0] == requests


@soak
def test_no_host_has_the_address_that_was_given(net, doctor):
    look = "192.0.2.77 interval 0"
    assert "knows no host" in doctor(look).only("host_no_answer", "ibgw0 host 192.0.2.77")["cause"]
    with setting(net.ib, "ip addr add 192.0.2.77/24 dev ib0", "ip addr del 192.0.2.77/24 dev ib0"):
        doctor.recovers(look)


@soak
def test_a_shared_peer_is_asked_from_the_uplink_if_its_answers_go_elsewhere(net, doctor):
    net.gateway.run(f"""ibgwctl peer del {PEER}; ibgwctl peer add {PEER} share 1
                        ibgwctl share set 1 owner""")
    net.wait_until_usable()
    traffic.ping(net.ib, net.roce)
    assert {row["source"] for row in doctor().probes if row["side"] == "roce"} == {HOST}
    with setting(net.roce, f"ip neigh add 198.51.100.9 lladdr 02:00:00:00:00:09 dev eth0; "
                           f"ip route replace {IB_NET} via 198.51.100.9",
                 f"ip route replace {IB_NET} via 198.51.100.1"):
        report = doctor()
        assert report.problems == [] and outcomes(report) == all_answered(HOST, PEER)
        assert {row["source"] for row in report.probes if row["side"] == "roce"} == {"198.51.100.1"}
        net.roce.run(DROP)
        doctor.cures("", "peer_no_answer", f"ibgw0 peer {PEER}", node=net.roce)
    traffic.small_rping(net.ib, net.roce)
    net.gateway.run(f"ibgwctl peer del {PEER}; ibgwctl peer add {PEER}")
    net.wait_until_usable()


@soak
def test_ipv6(net, doctor):
    net.roce.run(f"""ip addr add {PEER6}/64 dev eth0 nodad
                     ip route add 2001:db8:1::/64 via 2001:db8:2::1""")
    net.gateway.run(f"""sysctl -q net.ipv6.conf.all.forwarding=1
        ip addr add 2001:db8:2::1/64 dev eth0 nodad; ip addr add 2001:db8:1::fe/64 dev ibgw0 nodad
        ibgwctl peer add {PEER6}""")
    net.wait_for_peer(PEER6)
    assert outcomes(doctor(f"{PEER6} interval 0")) == all_answered(PEER6)
    net.ib.run(f"""ip addr add {HOST6}/64 dev ib0 nodad; ip route add 2001:db8:2::/64 dev ib0
                   ping -c 1 -W 30 {PEER6}; ping -c 1 -W 30 {PEER}""")
    assert outcomes(doctor()) == all_answered(HOST, PEER, HOST6, PEER6)
    assert Doctor(net.ib)(f"{PEER6} interval 0").probes[0]["answer"] == "received"
    net.roce.run(nft("meta nfproto ipv6 udp dport 4791 reject", "input"))
    assert "port unreachable" in doctor.cures("", "peer_no_answer", f"ibgw0 peer {PEER6}",
                                              node=net.roce)["cause"]
    net.gateway.run(f"ibgwctl peer del {PEER6}")


@soak
def test_a_learned_peer_need_not_have_rdma_until_a_host_tries_it(net, doctor):
    net.gateway.run(f"ibgwctl peer del {PEER}; ibgwctl peer add {ROCE_NET}")
    assert outcomes(doctor(f"{PEER} interval 0")) == all_answered(PEER)
    assert net.gateway.json("ibgwctl -j peer show") == []
    net.ib.run(f"ip neigh flush dev ib0; until ping -c 1 {PEER}; do :; done")
    net.wait_for_peer(PEER)
    net.roce.run(DROP)
    report = doctor()
    assert report.problems == [] and report.noted("peer_no_answer")
    client = net.ib.start(f"exec rping -c -a {PEER}")
    net.gateway.until("ibgwctl -j unanswered show | grep -q '\"silent\": *true'")
    client.stop("KILL")
    doctor.cures("", "peer_no_answer", node=net.roce)
    net.gateway.run(f"ibgwctl peer del {ROCE_NET}")
    net.gateway.until("[ $(ibgwctl -j unanswered show) = '[]' ]")
    net.gateway.run(f"ibgwctl peer add {PEER}")
    net.wait_until_usable()


@soak
def test_every_host_of_a_large_fabric_answers(open_lab):
    with open_lab("6.12") as lab:
        fabric = ManyHosts(lab)
        report = Doctor(fabric.net.gateway)("")
        hosts = fabric.net.gateway.json("ibgwctl -j host show")
        assert report.problems == [] and len(hosts) >= 128
        assert outcomes(report) == all_answered(PEER, *(host["addresses"][0] for host in hosts))
        assert Doctor(fabric.racks[0])("").problems == []


@soak
def test_many_peers_on_one_machine_answer(open_lab):
    """Linux answers only from a device's first 256 GIDs."""
    with open_lab("6.12") as lab:
        peers = ManyPeers.in_guest(lab.guest("all"))
        addresses = [many_peers.address(number) for number in range(250)]
        (peers.net.roce.guest.share / "addresses").write_text(
            "".join(f"addr add {address}/32 dev eth0\n" for address in addresses))
        peers.net.roce.run("ip -b /share/addresses")
        peers.learn(len(addresses))
        report = Doctor(peers.net.gateway)("")
        assert report.problems == [] and report.noted("peer_no_answer") == []
        assert outcomes(report) == all_answered(HOST, *addresses)


@soak
def test_a_host_still_takes_the_gateway_port_for_a_peer_that_is_gone(net, doctor):
    host, look = Doctor(net.ib), f"{PEER} interval 0"
    traffic.ping(net.ib, net.roce)
    net.gateway.run(f"ibgwctl peer del {PEER}")
    net.ib.until(f"ping -c 1 -W 1 {PEER}")
    problem = host(look).only("not_a_peer", PEER)
    assert "rejects" in problem["cause"]
    host.apply(problem, net.gateway, GATEWAY="ibgw0")
    host.recovers(look)


def restart_opensm(net, settings):
    (net.ib.guest.share / "opensm.conf").write_text(settings)
    net.opensm.stop()
    net.ib.run("rm -f /var/log/opensm.log")
    net.opensm_options = "-F /share/opensm.conf"
    net.start_opensm()
    net.ib.until("grep -qs 'SUBNET UP' /var/log/opensm.log")
    net.wait_for_rejoin(net.ib)


@soak
def test_the_subnet_drops_the_lossless_sl(net, doctor):
    lanes = "qos TRUE\nqos_sl2vl 0,1,2,{},4,5,6,7,0,1,2,3,4,5,6,7\n"
    restart_opensm(net, lanes.format(15))
    traffic.ping(net.ib, net.roce)
    problem = doctor().only("host_no_answer", f"ibgw0 host {HOST}")
    assert "priority 3 was sent toward port 1" in problem["cause"] and "sl2vl" in problem["by_hand"]
    (net.ib.guest.share / "opensm.conf").write_text(lanes.format(3))
    doctor.apply(problem, net.ib)
    doctor.recovers()


@soak
def test_the_sa_gives_a_host_no_path(net, doctor):
    host, look = Doctor(net.ib), f"{PEER} interval 0"
    traffic.ping(net.ib, net.roce)
    policy = net.ib.guest.share / "policy"
    rule = "qos-ulps\ndefault : 0\nany, service-id 0x1060000-0x106ffff : {}\nend-qos-ulps\n"
    policy.write_text(rule.format(5))
    restart_opensm(net, "qos TRUE\nqos_policy_file /share/policy\n"
                        "qos_sl2vl 0,1,2,3,4,15,6,7,0,1,2,3,4,5,6,7\n")
    problem = host(look).only("no_path", PEER)
    policy.write_text(rule.format(0))
    host.apply(problem, net.ib)
    host.recovers(look)


@soak
def test_a_bridge_without_an_address_asks_in_a_hosts_name(net, doctor):
    far = "192.0.2.130"
    net.gateway.run(f"""ip addr flush dev ibgw0; ip addr flush dev eth0; ibgwctl peer del {PEER}
        ip link add br0 up type bridge; ip link set eth0 master br0; ip link set ibgw0 master br0
        ibgwctl peer add {far}""")
    net.roce.run(f"ip route del {IB_NET}; ip addr flush dev eth0; ip addr add {far}/24 dev eth0")
    net.wait_for_peer(far)
    report = doctor()
    assert report.problems == [] and outcomes(report) == all_answered(HOST, far)
    net.roce.run(DROP)
    doctor.cures("", "peer_no_answer", f"ibgw0 peer {far}", node=net.roce)
