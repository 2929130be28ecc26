# SPDX-License-Identifier: GPL-2.0-or-later
"""The relay, on a software HCA that it knows only as an RDMA device, with rxe as the peer.

The link's MTU is 4096 and Ethernet's gives 1024, so the two sides of every connection differ.
"""

import contextlib
import json
import re
import time

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.node import Node
from ibgwlab.topology import IB_NET, Relayed
from ibgwlab.workloads import many
from support import packets, relay_fabric, traffic
from support.doctor import Doctor
from support.relay_fabric import (LARGEST, PORT, SEND, cm_count, counting, inject, relay, settings,
                                  start, take_steps)
from support.setting import setting

soak = pytest.mark.soak
GONE = "RDMA_CM_EVENT_DISCONNECTED"
fabric, net = relay_fabric.fabric, relay_fabric.net


def is_strict(net):
    return net.gateway.guest.kernel.name == "debug"


def naks(net):
    return sum(row["naks"] for row in net.gateway.json("ibgwctl -j flow show ibgw0"))


def datagram(source_qpn, address, qkey=7):
    """For a QP that does not exist."""
    deth = (qkey << 32 | source_qpn).to_bytes(8, "big")
    return packets.roce(packets.bth(packets.UD_SEND, qpn=0x7000) + deth, destination=address)


def test_it_shows_its_state_and_ip_crosses_by_ipoib(net):
    assert relay(net) == {
        "device": "hca0", "port": 1, "state": "active", "ipoib": "ib0", "connections": 0,
        "services": [4420, 7174, 7471, 7475, 18515, 20049], "max_connections": 8192, "stand_ins": 0,
        "groups": 0, "message": LARGEST, "buffers": 512 << 20, "used": 0, "staging": 0,
        "atomics": not is_strict(net), "missing_helpers": [],
        "partitions": [{"vlan": 0, "state": "active", "ipoib": "ib0", "connections": 0}]}
    traffic.ping(net.ib, net.roce)
    traffic.tcp(net.roce, net.ib)
    stats = net.stats()
    assert stats["arp_proxied"] > 0 and stats["to_ib_packets"] == 0
    assert "FAILED" in net.ib.run("""ping -c 1 -W 5 198.51.100.77 > /dev/null || true
                                     ip neigh show 198.51.100.77""")
    doctor = Doctor(net.gateway)
    doctor.apply(doctor().only("not_a_peer", "198.51.100.77"))
    net.gateway.run("ibgwctl peer del ibgw0 198.51.100.77")
    assert doctor().problems == []


@pytest.mark.parametrize("program, client, server", [
    ("rping", "ib", "roce"), ("udaddy", "ib", "roce"), ("ucmatose", "ib", "roce"),
    ("ucmatose", "roce", "ib")])
def test_stock_programs(net, program, client, server):
    traffic.cross(net, program, getattr(net, client), getattr(net, server))


@traffic.BOTH_WAYS
def test_datagrams_are_echoed_to_their_senders_qpn(net, client, server):
    client, server = getattr(net, client), getattr(net, server)
    echo = server.serve(f"verbs-steps echo {server.address}", PORT)
    assert client.run(f"verbs-steps call {server.address}") == "20 echoes\n"
    echo.check()


@traffic.BOTH_WAYS
def test_private_data_and_rejections_pass(net, client, server):
    client, server = getattr(net, client), getattr(net, server)
    connect = f"verbs-steps connect {server.address} send:1 || true"
    assert "REJECTED, status 8" in client.run(connect)
    for greeting, answer in ("yes-" + "x" * 52, "accepted"), ("no-thanks", "status 28"):
        serving = server.serve(f"verbs-steps serve {server.address}", PORT)
        assert f"{answer}: {greeting.upper()}\n" in client.run(f"GREETING={greeting} {connect}")
        serving.check()


@pytest.mark.parametrize("actor_serves", [False, True], ids=["client", "server"])
def test_every_operation_of_a_peer_with_its_data_checked(net, actor_serves):
    steps = (f"send:0 send:1025 send-imm:{LARGEST} write-imm:{LARGEST} write:1048576 read:1048576 "
             f"write:0 read:0 write:{LARGEST + 1} read:{LARGEST + 1} pipeline:1 write-window "
             "send-inv:3000 write-window")
    with counting(net, connections=1, failures=1):
        outcomes, sent, received, output = take_steps(net.roce, net.ib, steps,
                                                      actor_serves=actor_serves)
    assert outcomes == ["success"] * 13 + ["remote access error"]
    extras = ["", "", *[f", immediate {LARGEST + 1}"] * 2, ", window invalidated"]
    assert re.findall(r"^received (.*)", received, re.M) == [a + b for a, b in zip(sent, extras)]
    assert GONE in output and GONE in received


def test_atomics_are_carried_out_once_or_else_refused_by_name(net):
    """The strict device refuses them, as mlx5 does. What came before is done, and nothing after."""
    with counting(net, atomics_refused=is_strict(net), ib_rdma=0):
        outcomes, sent, received, _ = take_steps(net.roce, net.ib,
                                                 "send:9 pipeline-atomics:1 send:9")
    assert outcomes == (["success", "remote invalid request error"] if is_strict(net) else
                        ["success"] * 3)
    assert re.findall(r"^received (.*)", received, re.M) == sent


@traffic.BOTH_WAYS
def test_a_command_with_a_page_of_64_kib_inline_passes_by_default(net, client, server):
    outcomes, sent, received, _ = take_steps(getattr(net, client), getattr(net, server),
                                             "send:65600")
    assert outcomes == ["success"] and re.findall(r"^received (.*)", received, re.M) == sent


@pytest.mark.parametrize("count", [2, pytest.param(20, marks=soak)])
def test_a_hosts_messages_all_arrive_though_it_hangs_up_at_once(net, count):
    """The device acknowledges them long before the peer, with its one receive, has had them."""
    with counting(net, connections=1, failures=0):
        outcomes, sent, received, _ = take_steps(
            net.ib, net.roce, f"send:0 send-imm:{LARGEST} " + "send:2000 " * count)
    assert outcomes == ["success"] * (2 + count)
    assert re.findall(r"^received (.*?)(?:, immediate 131073)?$", received, re.M) == sent
    assert received.count("immediate") == 1 and received.endswith(f"{GONE}\n")


def test_a_peer_reaches_neither_ipoibs_service_nor_its_q_key(net):
    """A host may have more IPoIB QPs than the one that answers for the address."""
    qpn = int(net.ib.run("ip -br link show ib0").split()[2].replace(":", "")[2:8], 16)
    request = bytearray(packets.mad(7, 0x10))
    request[52:60] = (1 << 60 | qpn).to_bytes(8, "big")
    net.gateway.until(f"ping -c 1 -W 1 {net.ib.address}")
    for reason, packet in (("no_service", packets.roce(bytes(request))),
                           ("forbidden", datagram(2, net.ib.address, qkey=0x0b1b))):
        before = net.stats()["drops"][reason]
        inject(net, [(net.ib.address, packet)])
        wait_for(reason, lambda: net.stats()["drops"][reason] == before + 1)
    assert relay(net)["connections"] == 0


@soak
def test_a_host_is_followed_to_a_new_lid(net):
    def lid():
        return int(net.ib.run("cat /sys/class/infiniband/ib_a/ports/1/lid"), 16)

    assert take_steps(net.roce, net.ib, "send:1")[0] == ["success"]
    new = lid() + 8
    net.opensm.stop()
    net.ib.run(f"""mkdir -p /tmp/lids
                   echo {net.ib.guid()} {new:#06x} {new:#06x} > /tmp/lids/guid2lid""")
    net.opensm = net.ib.start(f"OSM_CACHE_DIR=/tmp/lids exec opensm -g {net.ib.guid()} -d2")
    wait_for("the new LID", lambda: lid() == new)
    net.gateway.until(f"ping -c 1 -W 1 {net.ib.address}")
    with counting(net, connections=1, refusals=0):
        assert take_steps(net.roce, net.ib, "send:1")[0] == ["success"]


def link_address(node):
    return node.run("ip -br link show ib0").split()[2]


def departed(node):
    """A link address with a GUID that is not in the subnet."""
    return link_address(node)[:-8] + "de:ad:00"


@contextlib.contextmanager
def misdirected(net, address, owner):
    """As if `address` had just left the port with that link address, and told nobody."""
    net.gateway.run(f"""sysctl -q net.ipv{{4,6}}.neigh.ib0.base_reachable_time_ms=3600000
                        ip neigh replace {address} dev ib0 lladdr {owner} nud reachable""")
    try:
        yield
    finally:
        net.gateway.run(f"""sysctl -q net.ipv{{4,6}}.neigh.ib0.base_reachable_time_ms=30000
                            ip neigh del {address} dev ib0""")


def test_an_address_is_followed_from_a_port_that_has_gone(net):
    with misdirected(net, net.ib.address, departed(net.ib)), counting(net, refusals=0):
        assert take_steps(net.roce, net.ib, "send:1")[0] == ["success"]


@pytest.mark.parametrize("client", ["ib", pytest.param("roce", marks=soak)])
def test_an_address_is_followed_from_a_port_that_is_still_there(net, client):
    """That is the gateway's own. It rejects a peer's request, and only that shows the move."""
    net.ib.run(f"ping -c 1 {net.roce.address}")     # so that its own ARP tells nothing later
    with misdirected(net, net.ib.address, link_address(net.gateway)):
        if client == "ib":
            assert take_steps(net.ib, net.roce, "send:1")[0] == ["success"]
        else:
            net.roce.run(f"sleep 1; ! verbs-steps connect {net.ib.address}")
            assert take_steps(net.roce, net.ib, "send:1")[0] == ["success"]


def test_refused_requests_cause_few_broadcasts(net):
    def requests():
        return net.ib.json("ip -j -s link show ib0")[0]["stats64"]["rx"]["packets"]

    traffic.ping(net.roce, net.ib)
    before, start = requests(), time.monotonic()
    net.roce.run(f"for n in $(seq 30); do ! verbs-steps connect {net.ib.address} & done; wait")
    assert 0 < requests() - before <= 2 * (time.monotonic() - start) + 3


def test_requests_for_a_dead_server_delay_no_other_servers(net):
    """They are more than a work queue runs at once, and each would hold a worker for seconds."""
    dead, count = "192.0.2.77", 600
    with settings(net, ""):
        inject(net, ((dead, packets.roce(packets.rdma_cm_request(n, PORT, net.roce.address, dead),
                                         destination=dead)) for n in range(1, count)))
        with many.connections(net.roce, net.ib, 1):
            assert relay(net)["connections"] > count / 2


@soak
def test_clients_that_never_confirm_a_reply_delay_no_other_client_of_their_server(net):
    """As many as may open at once. The relay waits 30 s for the RTU of each."""
    dead, count, refusals = "198.51.100.77", 32, net.stats()["relay_refusals"]
    with settings(net, ""), setting(net.gateway, f"ibgwctl peer add ibgw0 {dead}",
                                    f"ibgwctl peer del ibgw0 {dead}"):
        server = net.ib.serve(f"verbs-many serve {net.ib.address} 7471 {count}", 7471)
        inject(net, ((net.ib.address, packets.roce(
            packets.rdma_cm_request(n, 7471, dead, net.ib.address), source=dead))
            for n in range(1, count + 1)))
        wait_for("the requests", lambda: relay(net)["connections"] == count)
        # Workers are few, and all relays share them.
        net.gateway.until("! grep -qs +ibgw_relay_open /proc/[0-9]*/comm")
        with many.connections(net.roce, net.ib, 1):
            assert relay(net)["connections"] == count + 1
        # At its first rejection the server would exit, and end the others before the relay did.
        server.signal("STOP")
        wait_for("the refusals", lambda: net.stats()["relay_refusals"] == refusals + count)
        server.signal("CONT")
        assert server.wait() and "RDMA_CM_EVENT_REJECTED" in server.output


def test_services_share_receives_when_the_buffers_allow_no_more_queues(net):
    """With these buffers a queue has 12 receives, and two queues are the most."""
    ports = [4420, 7174, PORT]
    with settings(net, "buffers 8m"), contextlib.ExitStack() as stack:
        for port, queues in zip(ports, [1, 2, 2]):
            stack.enter_context(many.connections(net.roce, net.ib, 1, port))
            wait_for("its receives", lambda: relay(net)["used"] == queues * 12 * LARGEST)


def test_a_machine_without_ipv6_takes_ipv6_peers_and_goes_on(open_lab):
    with open_lab("6.12") as lab:
        gateway = Node(lab.guest("gateway", arguments="ipv6.disable=1"), "", "192.0.2.254", "hca0")
        gateway.run("ip link add eth1 up type veth peer other; ip link set other up")
        Relayed.give_hca(gateway)
        gateway.run(f"""ibgwctl gateway add ibgw0; {Relayed.RELAY}
                        modprobe ib_umad; rdma link add other type ibgw netdev other
                        ibgwctl peer add ibgw0 2001:db8::/64; ibgwctl peer add ibgw0 2001:db9::1""")
        gateway.start(f"exec opensm -g {gateway.guid()}")
        gateway.until("ibgwctl relay show ibgw0 | grep -q active")
        # The relay looks for IPv6 neighbours twice a second.
        assert gateway.run("sleep 1.5; ibgwctl gateway del ibgw0; echo removed") == "removed\n"


def replace_hosts_hca(net):
    """The gateway's port bounces too, but keeps its neighbours as it would behind a switch."""
    old = net.ib.guid()
    net.gateway.run("sysctl -q net.ipv4.conf.ib0.arp_evict_nocarrier=0")
    net.opensm.stop()
    net.ib.run(f"""rdma link delete ib_a
                   ip link set eth1 address 02:00:00:00:00:{(int(old, 16) + 1) % 256:02x}""")
    net.add_host()
    net.wait_until_usable()
    net.wait_for_ipoib(net.gateway)
    net.gateway.run("sysctl -q net.ipv4.conf.ib0.arp_evict_nocarrier=1")
    assert net.ib.guid() != old


@soak
@traffic.BOTH_WAYS
def test_a_host_is_followed_to_a_new_guid(net, client, server):
    client, server = getattr(net, client), getattr(net, server)
    assert take_steps(client, server, "send:1")[0] == ["success"]
    old = link_address(net.ib)
    with misdirected(net, net.ib.address, old):
        replace_hosts_hca(net)
        assert old in net.gateway.run(f"ip neigh show {net.ib.address}")
        with counting(net, connections=1, refusals=0):
            assert take_steps(client, server, "send:1")[0] == ["success"]
        echo = server.serve(f"verbs-steps echo {server.address}", PORT)
        assert client.run(f"verbs-steps call {server.address}") == "20 echoes\n"
        echo.check()


@soak
def test_a_path_that_the_sa_denies_is_not_used(net):
    """Its LID may be another's by now. The neighbour is pinned, so that nothing replaces it."""
    def sent():
        """A request is counted only when ib_cm has stopped repeating it."""
        return [cm_count(net.gateway, f"tx_msgs/{kind}") for kind in ("req", "rej")]

    assert take_steps(net.roce, net.ib, "send:1")[0] == ["success"]
    net.gateway.run(f"ip neigh replace {net.ib.address} dev ib0 lladdr {link_address(net.ib)}")
    try:
        replace_hosts_hca(net)
        before = sent()
        with counting(net, refusals=1):
            assert "status 12" in net.roce.run(f"! verbs-steps connect {net.ib.address}")
        assert sent() == before
    finally:
        net.gateway.run(f"ip neigh del {net.ib.address} dev ib0")


@pytest.mark.parametrize("step", ["write:100", "read:100", pytest.param("atomic", marks=soak),
                                  pytest.param("write-imm:0", marks=soak), "send-inv:1"])
def test_a_hosts_use_of_a_key_fails_at_once_and_closes_both_sides(net, step):
    monitor = net.gateway.start("exec ibgwctl -j monitor")
    monitor.expect("monitoring")
    timeouts = net.ib.counters()["ack_timeouts"]
    with counting(net, ib_rdma=1, failures=1):
        outcomes, _, received, output = take_steps(net.ib, net.roce, f"send:1 {step}")
    assert outcomes == ["success", "remote access error"]
    assert GONE in output and GONE in received and received.count("received") == 1
    assert net.ib.counters()["ack_timeouts"] == timeouts
    monitor.expect("relay_ib_rdma")
    monitor.stop()
    event = json.loads(monitor.output.splitlines()[-1])
    assert (event["source"], event["destination"]) == (net.ib.address, net.roce.address)


def test_doctor_explains_a_hosts_use_of_a_key(net):
    doctor = Doctor(net.gateway)
    problem = doctor.during(lambda: take_steps(net.ib, net.roce, "write:100")).only("relay_ib_rdma")
    assert "no helper had staged" in problem["cause"] and "Lustre" in problem["cause"]
    report = doctor.during(lambda: take_steps(net.roce, net.ib, "write:100"))
    assert report.problems == [] and report.noted("relay_ib_rdma")


@soak
def test_doctor_mends_a_relay(net):
    doctor = Doctor(net.gateway)
    doctor.cures("ip rule del priority 4791 ipproto udp dport 4791", "relay_unsteered", "ibgw0")
    doctor.apply(doctor(before="ip link set ib0 down; until ibgwctl relay show ibgw0 | grep -q "
                               "no_ipoib; do sleep 0.1; done").only("link_down", "ib0"))
    doctor.recovers()
    assert doctor(f"{net.roce.address} interval 0").about[0]["ping"] == "answered"
    assert doctor(f"{net.ib.address} interval 0").about[0]["role"] == "subnet"
    net.wait_until_usable()

    with settings(net, ""):
        def send():
            return take_steps(net.roce, net.ib, f"send:{LARGEST + 1}")[0]

        doctor.apply(doctor.during(send).only("relay_too_large"))
        net.wait_until_usable()
        assert send() == ["success"]
        unlisted = doctor.during(lambda: net.roce.run(f"! rping -c -a {net.ib.address} -p 99"))
        doctor.apply(unlisted.only("drops_rising", "ibgw0 no_service"), PORT="99")
        assert 99 in relay(net)["services"] and relay(net)["message"] == 256 << 10


def test_a_relay_is_saved_and_applied_with_its_steering(net):
    def apply(script):
        return [(change["action"], change["object"])
                for change in net.gateway.json(f"{script} | ibgwctl -j apply -")]

    saved = net.gateway.run("ibgwctl save | tee /tmp/relay.yaml")
    assert "  relay:\n    device: hca0\n    port: 1\n    services: [4420, 7174, " in saved
    assert apply("sed s/7471/7472/ /tmp/relay.yaml") == [("replace", "relay")]
    refusal = net.gateway.run("! sed s/hca0/mlx5_9/ /tmp/relay.yaml | ibgwctl apply - 2>&1")
    assert "no such RDMA device; the former configuration is restored" in refusal
    assert 7472 in relay(net)["services"]
    assert apply("sed '/relay:/,$d' /tmp/relay.yaml") == [("remove", "relay")]
    assert "4791" not in net.gateway.run("ip rule")
    assert apply("cat /tmp/relay.yaml") == [("add", "relay")]
    assert apply("ip rule del priority 4791 ipproto udp dport 4791; cat /tmp/relay.yaml") == []
    net.wait_until_usable()
    traffic.small_rping(net.ib, net.roce)


def test_the_relay_has_no_key_that_a_host_could_use(net):
    acting, offering = start(net.ib, net.roce, "send:1 wait:/tmp/looked")
    acting.expect("send: success")
    owned = net.gateway.json("rdma -j resource show pd dev hca0")
    regions = net.gateway.json("rdma -j resource show mr dev hca0")
    net.gateway.run("touch /tmp/looked")
    pd, = [pd for pd in owned if pd.get("comm") == "ibgw"]
    assert "unsafe_global_rkey" not in pd and not [mr for mr in regions if mr.get("rkey")]
    acting.check(), offering.check()


@pytest.mark.parametrize("actor, target, step", [
    ("ib", "roce", "send"), ("roce", "ib", "send"),
    pytest.param("roce", "ib", "write-imm", marks=soak)])
def test_a_message_beyond_the_largest_closes_both_sides(net, actor, target, step):
    with counting(net, too_large=1, ib_rdma=0):
        outcomes, _, received, output = take_steps(getattr(net, actor), getattr(net, target),
                                                   f"{step}:{LARGEST + 1}")
    assert outcomes == ["remote invalid request error"]
    assert GONE in output and received == f"{GONE}\n"


def test_a_write_is_acknowledged_only_when_the_device_has_completed_it(net):
    acting, offering = start(net.roce, net.ib, "send:1 wait:/tmp/cut write:100 read:100")
    acting.expect("send: success")
    before = naks(net)
    net.gateway.run("""echo 600000 > /sys/module/ibgw/parameters/link_timeout_ms
                       tc qdisc add dev eth1 root pfifo limit 0; touch /tmp/cut""")
    # The peer has timed out and asked again, and was told to wait.
    wait_for("the relay to stall the peer", lambda: naks(net) > before or acting.ended.is_set())
    during = acting.output
    net.gateway.run("tc qdisc del dev eth1 root")
    assert "write:" not in during and acting.check().endswith("write: success\nread: success\n")
    offering.check()
    net.gateway.run("echo 3000 > /sys/module/ibgw/parameters/link_timeout_ms")


@soak
def test_loss_on_ethernet_changes_no_result(net):
    for node in net.roce, net.gateway:
        node.run("tc qdisc add dev eth0 root netem loss 1% limit 100000")
    try:
        outcomes, sent, received, _ = take_steps(
            net.roce, net.ib, "pipeline:2 write:1048576 read:1048576 " + "send:60000 " * 5)
        assert outcomes == ["success"] * 8 and re.findall("received (.*)", received) == sent
        outcomes, sent, received, _ = take_steps(net.ib, net.roce, "send:60000 " * 10)
        assert outcomes == ["success"] * 10 and re.findall("received (.*)", received) == sent
    finally:
        for node in net.roce, net.gateway:
            node.run("tc qdisc del dev eth0 root")
    assert net.stats()["drops"]["duplicate"] > 0


def test_scarce_buffers_slow_connections_and_fail_none(net):
    with settings(net, "message 8k buffers 256k"), counting(net, refusals=0, failures=0):
        waits = net.stats()["relay_buffer_waits"]
        jobs = [*start(net.roce, net.ib, "write:1048576 read:1048576 pipeline:1"),
                *start(net.ib, net.roce, "send:8192 " * 20)]
        assert [job.check().count(": success") for job in jobs] == [3, 0, 20, 0]
        assert net.stats()["relay_buffer_waits"] > waits
        wait_for("the buffers", lambda: relay(net)["used"] == 0)


def test_the_data_path_makes_no_large_atomic_allocation(net):
    if not is_strict(net):
        pytest.skip("only the debug kernel can fail allocations")
    faults = "cd /sys/kernel/debug/fail_page_alloc"
    net.roce.run(f"{faults}; echo 4 > min-order; echo 1000 > times; echo 100 > probability")
    try:
        assert take_steps(net.roce, net.ib, f"send:{LARGEST} write:1048576 read:1048576")[0] == [
            "success"] * 3
        assert take_steps(net.ib, net.roce, f"send:{LARGEST} " * 3)[0] == ["success"] * 3
    finally:
        left = net.roce.run(f"{faults}; echo 0 > probability; cat times")
    assert int(left) == 1000


def test_a_range_of_services_crosses_to_its_ends_and_no_further(net):
    local = net.gateway.serve(f"rping -s -a {net.gateway.address} -p 40100", 40100)
    assert "40000-40999: a local program already listens" in net.gateway.run(
        f"ibgwctl relay del ibgw0; ! {net.RELAY} service 40000-40999 2>&1; {net.RELAY}")
    local.stop("KILL")
    with settings(net, "service 40000-40999"), counting(net, connections=2):
        for client, server, port in (net.ib, net.roce, 40000), (net.roce, net.ib, 40999):
            with many.connections(client, server, 1, port):
                assert "status 8" in client.run(
                    f"! verbs-many connect {server.address} {port + 1000} 1 2>&1")


def test_a_relay_follows_its_devices_new_name(net):
    acting, offering = start(net.roce, net.ib, "send:1 wait:/tmp/renamed write:100 read:100")
    acting.expect("send: success")
    net.gateway.run("rdma dev set hca0 name ibp1s0")
    try:
        assert (relay(net)["device"], relay(net)["state"]) == ("ibp1s0", "active")
        net.roce.run("touch /tmp/renamed")
        assert acting.check().endswith("read: success\n") and offering.check()
    finally:
        net.gateway.run("rdma dev set ibp1s0 name hca0")


@soak
def test_the_cap_on_connections_and_the_largest_messages(net):
    with settings(net, "max-connections 1 message 256k"), counting(net, refusals=2):
        with many.connections(net.roce, net.ib, 1, 7471):
            for client, server in (net.ib, net.roce), (net.roce, net.ib):
                assert "REJECTED, status 3" in client.run(
                    f"verbs-steps connect {server.address} || true")
        wait_for("room", lambda: relay(net)["connections"] == 0)
        outcomes, sent, received, _ = take_steps(net.roce, net.ib, f"send:{2 * LARGEST}")
        assert outcomes == ["success"] and re.findall(r"^received (.*)", received, re.M) == sent


@soak
def test_services_groups_proxy_qps_and_hosts_at_their_limits(net):
    more = "".join(f" service {port}" for port in range(1, 59))
    assert "at most 64" in net.gateway.run(f"! {net.RELAY} {more} service 59 2>&1")
    with settings(net, more):
        assert len(relay(net)["services"]) == 64

        net.gateway.run("""sysctl -q net.ipv4.igmp_max_memberships=1000
            printf 'addr add 239.2.%s/32 dev ibgw0 autojoin\\n' {0,1}.{1..130} | ip -batch -""")
        wait_for("the groups", lambda: relay(net)["groups"] >= 256)
        assert relay(net)["groups"] == 256
        # Linux removes an interface's routes with its last address.
        net.gateway.run("ip -4 addr flush dev ibgw0; ibgwctl relay steer ibgw0")
        # A path query would wait behind the leaves, for longer than a datagram is kept.
        wait_for("the groups to go", lambda: relay(net)["groups"] < 8)
        net.gateway.until(f"ping -c 1 -W 1 {net.ib.address}")

        def send(cases):
            """From a QP, to an address."""
            inject(net, ((address, datagram(qpn, address)) for qpn, address in cases))

        full = net.stats()["drops"]["relay_full"]
        send((qpn, net.ib.address) for qpn in range(2, 130))
        wait_for("the proxy QPs", lambda: relay(net)["stand_ins"] == 128)
        # All send again, since one that has been idle for a minute would be evicted.
        send((qpn, net.ib.address) for qpn in range(2, 133))
        wait_for("the refusals", lambda: net.stats()["drops"]["relay_full"] == full + 3)
        assert relay(net)["stand_ins"] == 128

        # The host's first address has one of the paths, and those in use keep theirs.
        many = [f"10.4.{number // 250}.{number % 250 + 1}" for number in range(1100)]
        net.ib.run("ip route add local 10.4.0.0/17 dev lo; ip route add 10.4.255.254 dev ib0")
        net.roce.run("ip route add 10.4.0.0/16 via 198.51.100.1")
        net.gateway.run("""ip addr add 10.4.255.254/16 dev ib0; ibgwctl relay steer ibgw0
            nsenter --net=/proc/1/ns/net sysctl -q net.ipv4.neigh.default.gc_thresh{2,3}=8192""")
        arrived = net.ib.counters()["drop_unknown_qp"]
        full = net.stats()["drops"]["relay_full"]
        send([(2, net.ib.address)])
        arrived += 1
        for first in [*range(0, len(many), 100), 0]:
            send((2, address) for address in many[first:first + 100])
            arrived += 100
            wait_for("the datagrams", lambda: net.ib.counters()["drop_unknown_qp"]
                     + net.stats()["drops"]["relay_full"] - full == arrived)
        assert net.stats()["drops"]["relay_full"] - full == len(many) + 1 - 1024
        net.gateway.run("ip addr del 10.4.255.254/16 dev ib0")


def test_refusals_give_their_reason_and_leave_nothing(net):
    def refusal(command):
        return net.gateway.run(f"! ibgwctl {command} 2>&1")

    net.gateway.run("ibgwctl gateway add other; ip link add spare type dummy")
    assert "has a relay" in refusal("relay add ibgw0 device hca0 port 1")
    assert "has a relay" in refusal("port add ibgw0 carrier spare")
    for words, reason in {"hca0 port 1": "another gateway has a relay",
                          "hca0 port 2": "no such port",
                          "mlx5_9 port 1": "no such RDMA device", "other_ib port 1": "own HCA",
                          "rxe0 port 1": "not an InfiniBand port",
                          "ib_a port 1 message 5000": "power of two",
                          "ib_a port 1 service 5 service 5": "given twice"}.items():
        assert reason in refusal(f"relay add other device {words}")

    net.gateway.run("ibgwctl gateway del other; ip link del spare; ibgwctl relay del ibgw0")
    steering = "ip rule; ip -6 rule; ip route show table all dev ibgw0 type unicast | grep -v fe80:"
    assert "4791" not in net.gateway.run(f"{steering} || true")
    local = net.gateway.serve(f"rping -s -a {net.gateway.address} -p 7471", 7471)
    assert "service 7471: a local program already listens on that port" in refusal(
        net.RELAY.removeprefix("ibgwctl"))
    assert net.gateway.json("ibgwctl -j relay show ibgw0") == []
    local.stop("KILL")
    net.gateway.run(net.RELAY)
    assert re.search(rf"dport 4791 lookup (\d+)\n(.|\n)*{IB_NET} table \1",
                     net.gateway.run(steering))
    net.wait_until_usable()


@pytest.mark.parametrize("victim", ["ib", "roce", "device", pytest.param("relay", marks=soak)])
def test_an_end_in_mid_transfer_closes_the_rest(net, victim):
    acting, offering = start(net.roce, net.ib, "send:1 pipeline:1000000")
    acting.expect("send: success")
    moved = net.stats()["to_roce_bytes"]
    wait_for("traffic", lambda: net.stats()["to_roce_bytes"] > moved + 100000)
    if victim == "device":
        net.gateway.run("rdma link delete hca0")
        assert relay(net)["state"] == "absent"
        Doctor(net.gateway)().only("relay_absent", "ibgw0")
    elif victim == "relay":
        net.gateway.run(f"ibgwctl relay del ibgw0; {net.RELAY}")
    else:
        (offering if victim == "ib" else acting).stop("KILL")

    # rxe's program waits for a completion, and the host's hears nothing over a cable that is gone.
    if victim != "roce":
        net.roce.until("! rdma resource show cm_id link rxe0 | grep -q 'state CONNECT '")
    if victim in ("roce", "relay"):
        assert offering.check().endswith(f"{GONE}\n")
    acting.stop("KILL"), offering.stop("KILL")
    if victim == "device":
        net.add_hca()
        net.ib.run("ip neigh flush dev ib0")
    net.wait_until_usable()
    net.wait_for_ipoib(net.gateway)
    traffic.rping(net.ib, net.roce)


def test_after_an_outage_a_connection_whose_ends_have_left_closes_and_another_goes_on(net):
    """Neither end's DREQ can reach the relay meanwhile."""
    with counting(net, hang_ups=1, failures=1):
        leaving = start(net.roce, net.ib, "send:1 wait:/tmp/never")
        leaving[0].expect("send: success")
        # serve() would take the first server's listener for this one's.
        server = net.roce.start(f"exec verbs-steps serve {net.roce.address}")
        net.roce.until(f"rdma resource show cm_id link rxe0 | grep -q 'LISTEN.*:{PORT} '")
        client = net.ib.start(f"exec verbs-steps connect {net.roce.address} "
                              "send:1 wait:/tmp/returned send:2")
        client.expect("send: success")
        with setting(net.gateway, "ip link set eth1 down", "ip link set eth1 up"):
            net.gateway.until("ip link show ibgw0 | grep -q NO-CARRIER")
            for job in leaving:
                job.stop("KILL")
        net.wait_until_usable()
        wait_for("the connection to close", lambda: relay(net)["connections"] < 2)
        net.ib.run("touch /tmp/returned")
        assert client.check().count("send: success") == 2
        server.check()


@soak
def test_a_relay_whose_device_returns_waits_for_the_ports_that_local_programs_have(net):
    """It says so once for each port, however long it waits."""
    def complaints():
        return re.findall(r"ibgw0: cannot relay on hca0.* port (\d+)", net.gateway.run("dmesg"))

    net.gateway.run("rdma link delete hca0")
    net.give_hca(Node(net.gateway.guest, "gateway", net.gateway.address, "unnamed"))
    programs = {port: net.gateway.serve(f"rping -s -a {net.gateway.address} -p {port}", port)
                for port in (7174, 7471)}
    net.gateway.run("rdma dev set unnamed name hca0; sleep 2.5")
    for count, program in enumerate(programs.values(), 1):
        wait_for("the reason", lambda: len(complaints()) >= count)
        assert relay(net)["state"] == "absent"
        program.stop("KILL")
    wait_for("the relay", lambda: relay(net)["state"] == "active")
    assert complaints() == ["7174", "7471"]
    net.ib.run("ip neigh flush dev ib0")
    net.gateway.run("ibgwctl relay steer ibgw0")
    net.wait_until_usable()
    traffic.small_rping(net.ib, net.roce)


def test_a_relay_starts_though_linux_has_cached_an_older_state_of_its_port(net):
    """ib_core updates its cache for each event, and an update that takes long overwrites a later
    one. No further event corrects that."""
    if not is_strict(net):
        pytest.skip("only the strict device can answer late")
    late = "/sys/module/ibgw/parameters/late_gids"
    net.gateway.run("rdma link delete hca0")
    with setting(net.gateway, f"echo 1 > {late}", f"echo 0 > {late}"):
        net.add_hca()
        net.wait_for_ipoib(net.gateway)
    net.ib.run("ip neigh flush dev ib0")
    net.wait_until_usable()
    traffic.small_rping(net.ib, net.roce)


def test_multicast_crosses_both_ways_once(net):
    group = "239.1.1.1"
    router = net.gateway.start(f"""printf '%s\\n' 'mgroup from ibgw0 group {group}' \\
            'mroute from ibgw0 source {net.ib.address} group {group} to eth0' \\
            'mroute from eth0 source {net.roce.address} group {group} to ibgw0' > /tmp/smcroute.conf
        ip neigh flush dev ib0
        exec smcrouted -n -f /tmp/smcroute.conf""")
    mgid = "ff12:4001:ffff::f01:101"
    traffic.wait_for_members(net, mgid, 1)
    for sender, receiver, forth, back in ((net.ib, net.roce, "to_roce", "to_ib"),
                                          (net.roce, net.ib, "to_ib", "to_roce")):
        before = net.stats()
        traffic.multicast(sender, receiver, group)
        after = net.stats()
        assert 10 <= after[f"{forth}_packets"] - before[f"{forth}_packets"] <= 4000
        assert after[f"{back}_packets"] == before[f"{back}_packets"]

    # Ten, with a listener on each side: each hears ten, and the relay passes on ten.
    before = net.stats()["to_roce_packets"]
    listener = net.roce.start(f"exec stdbuf -oL mckey -m {group} -b {net.roce.address}")
    listener.expect("joined dgid")
    net.ib.run(f"chrt --idle 0 mckey -m {group} -b {net.ib.address} -s -C 10")
    listener.check()
    assert net.stats()["to_roce_packets"] == before + 10
    router.stop()
    wait_for("the group to be left", lambda: relay(net)["groups"] == 0)


@soak
def test_datagrams_that_wait_in_one_direction_leave_room_for_the_other(net):
    """Those for a host that does not exist fill their queue, and a new relay knows no sender."""
    group, nobody = "239.1.1.2", "192.0.2.77"
    with settings(net, ""):
        net.gateway.run(f"ip addr add {group}/32 dev ibgw0 autojoin")
        traffic.wait_for_members(net, "ff12:4001:ffff::f01:102", 1)
        before = net.stats()
        (net.roce.guest.share / "packets").write_text(
            f"{nobody} {datagram(2, nobody).hex()}\n" * 300)
        flood = net.roce.start("while cat /share/packets; do sleep 0.5; done | "
                               f"python3 -Sc '{SEND}'")
        try:
            wait_for("a full queue", lambda: net.stats()["drops"]["unknown_host"]
                     > before["drops"]["unknown_host"])
            net.ib.run(f"mckey -m {group} -b {net.ib.address} -s -C 10")
            wait_for("the host's datagrams", lambda: net.stats()["to_roce_packets"]
                     == before["to_roce_packets"] + 10, timeout=20)
        finally:
            flood.stop("KILL")
            net.gateway.run(f"ip addr del {group}/32 dev ibgw0")


@soak
def test_doctor_misses_ipoib_and_a_device_that_is_gone_for_good(net):
    doctor = Doctor(net.gateway)
    net.gateway.run("rdma link delete hca0")
    doctor.apply(doctor().only("relay_absent"))
    assert "relay_absent" not in doctor().text
    net.gateway.run(f"""rdma link add hca0 type ibgw netdev eth1
                        {net.RELAY}""")
    net.gateway.until("ibgwctl relay show ibgw0 | grep -q no_ipoib")
    doctor.apply(doctor().only("relay_no_ipoib"))
    net.gateway.run("rdma link delete hca0")
    net.add_hca()
    net.ib.run("ip neigh flush dev ib0")
    net.gateway.until("ibgwctl relay show ibgw0 | grep -q active")
    doctor.cures("", "relay_unsteered", slowly=True)
    net.wait_until_usable()


def test_ipv6_needs_no_proxy_entries(net):
    ib, roce = net.ib.at("2001:db8:1::1"), net.roce.at("2001:db8:2::2")
    net.gateway.run(f"""sysctl -qw net.ipv6.conf.all.forwarding=1
        ip addr add 2001:db8:1::fe/64 dev ib0 nodad; ip addr add 2001:db8:2::1/64 dev eth0 nodad
        ibgwctl peer add ibgw0 {roce.address}; ibgwctl relay steer ibgw0""")
    ib.run(f"ip addr add {ib.address}/64 dev ib0 nodad; ip route add 2001:db8:2::/64 dev ib0")
    roce.run(f"""ip addr add {roce.address}/64 dev eth0 nodad
                 ip route add 2001:db8:1::/64 via 2001:db8:2::1""")
    ib.until(f"ping -c 1 -W 1 {roce.address}")
    traffic.small_rping(ib, roce)
    assert take_steps(roce, ib, "write:70000 read:70000")[0] == ["success"] * 2
    with misdirected(net, ib.address, departed(ib)):
        assert take_steps(roce, ib, "send:1")[0] == ["success"]


@pytest.mark.parametrize("prefix, address", [("2001:db8:2::100/120", "2001:db8:2::1fe"),
                                             ("2001:db8:2::1:0:0/96", "2001:db8:2::1:2:3")])
def test_ipv6_peers_of_a_prefix_are_answered_for_until_it_goes(net, prefix, address):
    """It follows the test above. In a large prefix, a peer must first be a neighbour."""
    group = f"ff02::1:ff{'02:3' if '/96' in prefix else '00:1fe'}"
    net.roce.run(f"ip addr add {address}/64 dev eth0 nodad")
    net.gateway.run(f"ibgwctl peer add ibgw0 {prefix}")
    if "/96" in prefix:
        net.roce.run(f"ping -c 1 -I {address} 2001:db8:2::1")
    net.ib.until(f"ping -c 1 -W 1 {address}")
    assert group in net.gateway.run("ip -6 maddr show dev ib0")
    net.gateway.run(f"ibgwctl peer del ibgw0 {prefix}")
    net.gateway.until(f"! ip -6 maddr show dev ib0 | grep -q {group}")
    net.ib.run(f"ip neigh flush dev ib0; ! ping -c 1 -W 2 {address}")


@pytest.mark.parametrize("off, on", [
    ("ip link set ib0 mtu 1200", "ip link set ib0 mtu 2044"),
    ("sysctl -q net.ipv6.conf.ib0.disable_ipv6=1", "sysctl -q net.ipv6.conf.ib0.disable_ipv6=0")],
    ids=["mtu", "sysctl"])
def test_ipv6_peers_are_answered_for_after_the_interface_was_without_ipv6(net, off, on):
    """It follows the tests above. Of the two, only a small MTU makes Linux forget the groups."""
    net.gateway.run(f"{off}; {on}; ip addr add 2001:db8:1::fe/64 dev ib0 nodad")
    net.ib.until("ip neigh flush dev ib0; ping -c 1 -W 1 2001:db8:2::2")
    assert "ff02::1:ff00:2\n" in net.gateway.run("ip -6 maddr show dev ib0")
