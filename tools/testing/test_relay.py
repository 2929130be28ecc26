# SPDX-License-Identifier: GPL-2.0-or-later
"""The relay, on a software HCA that it knows only as an RDMA device, with rxe as the peer.

The link's MTU is 4096 and Ethernet's gives 1024, so the two legs of every connection differ.
"""

import contextlib
import json
import re

import pytest

import packets
import traffic
from doctoring import Doctor
from ibgwlab.guest import wait_for
from ibgwlab.topology import IB_NET, Relayed

soak = pytest.mark.soak
WAYS = pytest.mark.parametrize("client, server", [("ib", "roce"), ("roce", "ib")])
PORT = 7475
GONE = "RDMA_CM_EVENT_DISCONNECTED"
SEND = """import socket, sys
raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW)
for address, packet in map(str.split, sys.stdin):
    raw.sendto(bytes.fromhex(packet), (address, 0))"""


@pytest.fixture(scope="module", params=["6.12", pytest.param("6.1", marks=soak),
                                        pytest.param("debug", marks=soak)])
def fabric(request, open_lab):
    with open_lab(request.param) as lab:
        net = Relayed.on_veth(lab.guest("all"))
        net.gateway.run("echo 1 > /proc/sys/net/ipv4/conf/all/rp_filter")
        yield net.set_up()


@pytest.fixture
def net(fabric):
    yield fabric
    wait_for("every connection to close", lambda: relay(fabric)["connections"] == 0)


def relay(net):
    return net.gateway.json("ibgwctl -j relay show ibgw0")[0]


def datagram(source_qpn, address, qkey=7):
    """For a QP that does not exist."""
    deth = (qkey << 32 | source_qpn).to_bytes(8, "big")
    return packets.roce(packets.bth(packets.UD_SEND, qpn=0x7000) + deth, destination=address)


def inject(net, cases):
    """To an address, a packet."""
    (net.roce.guest.share / "packets").write_text("".join(
        f"{address} {packet.hex()}\n" for address, packet in cases))
    net.roce.run(f"python3 -Sc '{SEND}' < /share/packets")


@contextlib.contextmanager
def settings(net, words):
    net.gateway.run(f"ibgwctl relay del ibgw0; {net.RELAY} {words}")
    net.wait_until_usable()
    try:
        yield
    finally:
        net.gateway.run(f"ibgwctl relay del ibgw0; {net.RELAY}")
        net.wait_until_usable()


@contextlib.contextmanager
def counting(net, **expected):
    before = net.stats()
    yield
    wait_for("the connections to close", lambda: relay(net)["connections"] == 0)
    after = net.stats()
    assert {name: after[f"relay_{name}"] - before[f"relay_{name}"] for name in expected} == expected


def start(actor, target, steps, actor_serves=False):
    """Both jobs, the actor's first."""
    server, client = (actor, target) if actor_serves else (target, actor)
    serving = server.serve(f"verbs-steps serve {server.address} {steps * actor_serves}", PORT)
    calling = client.start(f"exec verbs-steps connect {server.address} "
                           f"{steps * (not actor_serves)}")
    return (serving, calling) if actor_serves else (calling, serving)


def take_steps(actor, target, steps, **how):
    """The outcome of each step, what was sent, and the target's lines."""
    acting, offering = start(actor, target, steps, **how)
    output = acting.check()
    return (re.findall(r"^[a-z-]+: (.+)", output.replace("accepted: \n", ""), re.M),
            re.findall(r"^sending (.*)", output, re.M), offering.check(), output)


def test_it_shows_its_state_and_ip_crosses_by_ipoib(net):
    assert relay(net) == {
        "device": "hca0", "port": 1, "state": "active", "ipoib": "ib0", "connections": 0,
        "services": [4420, 7174, 7471, 7475, 18515, 20049], "max_connections": 128, "stand_ins": 0,
        "groups": 0, "message": 65536, "buffers": 256 << 20, "used": 0}
    traffic.ping(net.ib, net.roce)
    traffic.tcp(net.roce, net.ib)
    stats = net.stats()
    assert stats["arp_proxied"] > 0 and stats["to_ib_packets"] == 0
    assert "FAILED" in net.ib.run("""ping -c 1 -W 5 198.51.100.77 > /dev/null || true
                                     ip neigh show 198.51.100.77""")


@pytest.mark.parametrize("program, client, server", [
    ("rping", "ib", "roce"), ("udaddy", "ib", "roce"), ("ucmatose", "ib", "roce"),
    ("ucmatose", "roce", "ib")])
def test_stock_programs(net, program, client, server):
    traffic.cross(net, program, getattr(net, client), getattr(net, server))


@WAYS
def test_datagrams_are_echoed_to_their_senders_qpn(net, client, server):
    client, server = getattr(net, client), getattr(net, server)
    echo = server.serve(f"verbs-steps echo {server.address}", PORT)
    assert client.run(f"verbs-steps call {server.address}") == "20 echoes\n"
    echo.check()


@WAYS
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
    steps = ("send:0 send:1025 send-imm:65536 write-imm:65536 write:1048576 read:1048576 write:0 "
             "read:0 write:65537 read:65537 pipeline:1 write-window send-inv:3000 write-window")
    with counting(net, connections=1, failures=1):
        outcomes, sent, received, output = take_steps(net.roce, net.ib, steps,
                                                      actor_serves=actor_serves)
    assert outcomes == ["success"] * 13 + ["remote access error"]
    extras = ["", "", ", immediate 65537", ", immediate 65537", ", window invalidated"]
    assert re.findall(r"^received (.*)", received, re.M) == [a + b for a, b in zip(sent, extras)]
    assert GONE in output and GONE in received


@pytest.mark.parametrize("count", [2, pytest.param(20, marks=soak)])
def test_a_hosts_messages_all_arrive_though_it_hangs_up_at_once(net, count):
    """The device acknowledges them long before the peer, with its one receive, has had them."""
    with counting(net, connections=1, failures=0):
        outcomes, sent, received, _ = take_steps(
            net.ib, net.roce, "send:0 send-imm:65536 " + "send:2000 " * count)
    assert outcomes == ["success"] * (2 + count)
    assert re.findall(r"^received (.*?)(?:, immediate 65537)?$", received, re.M) == sent
    assert received.count("immediate") == 1 and received.endswith(f"{GONE}\n")


class Late:
    """A host whose two messages the relay has acknowledged, and a peer that has posted no receive.
    Each takes its further steps when it is let go."""

    TAKE = "receive:9000 receive:9000"
    TAKEN = ["message 1 of 100 bytes", "message 2 of 9000 bytes"]

    def __init__(self, net, host_steps, peer_steps, peer_serves=True, rnr_retries=7):
        self.net = net
        net.roce.run("rm -f /tmp/{host,peer,late}")
        address = (net.roce if peer_serves else net.ib).address
        host = f"verbs-late {{}} {address} send:100 send:9000 wait:/tmp/host {host_steps}"
        peer = (f"env RNR_RETRIES={rnr_retries} verbs-late {{}} {address} "
                f"wait:/tmp/peer {peer_steps}")
        if peer_serves:
            self.peer = net.roce.serve(peer.format("serve"), PORT)
            self.host = net.ib.start("exec " + host.format("connect"))
        else:
            self.host = net.ib.serve(host.format("serve"), PORT)
            self.peer = net.roce.start("exec " + peer.format("connect"))
        self.host.expect("send: success\nsend: success\n")

    def let_go(self, *ends):
        self.net.roce.run("cd /tmp; touch " + " ".join(ends))

    def see_it_retry(self):
        """More often than a finite count allows, unless the relay has given up."""
        goal = self.net.roce.counters()["send_rnr_err"] + 8
        wait_for("the relay to try again", lambda: relay(self.net)["connections"] == 0
                 or self.net.roce.counters()["send_rnr_err"] >= goal)
        assert relay(self.net)["connections"] == 1

    @staticmethod
    def outcomes(job):
        return re.findall(r"^(?!wait|post)\w+: (.*)", job.check(), re.M)

    def host_saw(self):
        return self.outcomes(self.host)[2:]

    def peer_saw(self):
        return self.outcomes(self.peer)


@pytest.mark.parametrize("peer_serves", [True, pytest.param(False, marks=soak)],
                         ids=["server", "client"])
def test_a_receiver_that_allows_no_retries_gets_what_was_acknowledged(net, peer_serves):
    with counting(net, failures=0, discards=0):
        late = Late(net, "end", Late.TAKE, peer_serves, rnr_retries=0)
        late.see_it_retry()
        late.let_go("peer", "host")
        assert late.peer_saw() == Late.TAKEN and late.host_saw() == ["orderly"]


def test_a_peer_hears_of_a_host_that_allows_no_retries(net):
    with counting(net, failures=1, discards=0):
        host = net.ib.serve(f"env RNR_RETRIES=0 verbs-late serve {net.ib.address} end", PORT)
        peer = net.roce.start(f"exec verbs-late connect {net.ib.address} send:1 end")
        assert Late.outcomes(peer) == ["remote operation error", "error"]
        host.check()


def test_a_receiver_may_take_long_after_its_sender_has_hung_up(net):
    """Meanwhile it sends a message of its own, which can go nowhere and must not fail its QP."""
    with counting(net, failures=0, discards=0):
        late = Late(net, "disconnect", f"post:1 wait:/tmp/late {Late.TAKE} end")
        late.let_go("host")
        net.ib.until("rdma resource show qp link ib_a | grep -q 'type RC state ERR'")
        late.let_go("peer")
        net.roce.run("sleep 14")
        late.see_it_retry()
        assert "disconnect" not in late.host.output
        late.let_go("late")
        assert late.peer_saw() == Late.TAKEN + ["orderly"] and late.host_saw() == ["orderly"]


def test_relay_del_waits_for_a_receiver(net):
    late = Late(net, "end", f"{Late.TAKE} end")
    before = net.stats()["relay_discards"]
    deleting = net.gateway.start("exec ibgwctl relay del ibgw0")
    try:
        wait_for("new connections to be refused", lambda: deleting.ended.is_set() or "error 3"
                 in net.ib.run(f"! rping -c -a {net.roce.address} 2>&1"))
        # Longer than one call of the kernel waits, and than it takes by force.
        assert not deleting.ended.wait(5)
        late.let_go("peer", "host")
        assert late.peer_saw() == Late.TAKEN + ["orderly"] and late.host_saw() == ["orderly"]
        assert net.stats()["relay_discards"] == before
    finally:
        deleting.check()
        net.gateway.run(net.RELAY)
        net.wait_until_usable()


@soak
def test_relay_del_says_so_when_a_receiver_is_later_still(net):
    with counting(net, failures=0, discards=0):
        late = Late(net, "end", f"{Late.TAKE} end")
        assert "have not yet taken" in net.gateway.run("! ibgwctl gateway del ibgw0 2>&1")
        traffic.small_rping(net.ib, net.roce)
        late.let_go("peer", "host")
        assert late.peer_saw() == Late.TAKEN + ["orderly"] and late.host_saw() == ["orderly"]


def test_a_peer_gets_what_came_before_its_hosts_failure_and_then_an_error(net):
    with counting(net, failures=1, ib_rdma=1, discards=0):
        late = Late(net, "write", f"{Late.TAKE} end")
        late.let_go("host")
        late.host.expect("write: remote access error")
        late.see_it_retry()
        late.let_go("peer")
        assert late.peer_saw() == Late.TAKEN + ["error"]
        late.host.check()


def test_a_peers_refused_request_waits_for_what_it_is_owed(net):
    with counting(net, failures=1, too_large=1, discards=0):
        late = Late(net, "end", f"post:65537 wait:/tmp/late {Late.TAKE} finish")
        late.let_go("peer", "host")
        late.peer.expect("post: done")
        late.see_it_retry()
        late.let_go("late")
        assert late.peer_saw() == Late.TAKEN + ["remote invalid request error"]
        assert late.host_saw() == ["error"]


@soak
def test_a_peer_that_waits_for_its_refusal_gets_it(net):
    with counting(net, failures=1, too_large=1, discards=2):
        late = Late(net, "end", "send:65537")
        late.let_go("peer", "host")
        assert late.peer_saw() == ["remote invalid request error"] and late.host_saw() == ["error"]


@soak
def test_a_receiver_gets_its_messages_though_the_port_has_gone_down(net):
    with counting(net, discards=0):
        late = Late(net, "", Late.TAKE)
        net.gateway.run("ip link set eth1 down")
        try:
            wait_for("the port", lambda: relay(net)["state"] == "down")
            net.roce.run("sleep 12")    # a leg that hears nothing has failed by then
            late.see_it_retry()
            late.let_go("peer", "host")
            assert late.peer_saw() == Late.TAKEN
            net.gateway.until("ip link show ibgw0 | grep -q NO-CARRIER")
        finally:
            net.gateway.run("ip link set eth1 up")
            net.wait_until_usable()


@contextlib.contextmanager
def discarding(net, messages):
    monitor = net.gateway.start("exec ibgwctl -j monitor")
    monitor.expect("monitoring")
    yield
    monitor.expect("relay_discards")
    monitor.stop()
    event, = [json.loads(line) for line in monitor.output.splitlines() if "relay_discards" in line]
    assert (event["source"], event["destination"], event["messages"]) == (
        net.ib.address, net.roce.address, messages)


@pytest.mark.parametrize("peer_steps, lost", [("receive:100", 1), ("receive:99 end", 2)],
                         ids=["exits", "refuses"])
def test_what_a_peer_never_takes_is_counted_and_fails_its_sender(net, peer_steps, lost):
    with counting(net, failures=1, discards=lost), discarding(net, lost):
        late = Late(net, "end", peer_steps)
        late.let_go("peer", "host")
        assert late.host_saw() == ["error"]
        late.peer.check()
    assert Doctor(net.gateway)().noted("relay_discards")


@soak
def test_what_ethernet_loses_for_good_is_counted_and_fails_its_sender(net):
    with counting(net, failures=1, discards=2), discarding(net, 2):
        late = Late(net, "end", "")
        net.gateway.run("tc qdisc add dev eth0 root pfifo limit 0")
        try:
            late.let_go("host")
            assert late.host_saw() == ["error"]
        finally:
            net.gateway.run("tc qdisc del dev eth0 root")
            late.peer.stop("KILL")


@soak
def test_a_host_that_has_hung_up_gets_no_confirmation_of_a_loss(net):
    with counting(net, failures=1, discards=2), discarding(net, 2):
        late = Late(net, "disconnect", "")
        late.let_go("host")
        net.ib.until("rdma resource show qp link ib_a | grep -q 'type RC state ERR'")
        late.let_go("peer")
        assert late.host_saw() == ["Connection timed out"]
        late.peer.check()


@pytest.mark.parametrize("removal", ["ibgwctl relay del ibgw0 force",
                                     pytest.param("ip link del ibgw0", marks=soak),
                                     pytest.param("rdma link delete hca0", marks=soak)])
def test_a_removal_that_cannot_wait_reports_its_discards_and_fails_both_ends(net, removal):
    report = "discarded 2 messages"
    logged = net.gateway.guest.console.count(report)
    with discarding(net, 2):
        late = Late(net, "end", "end")
        late.let_go("peer", "host")
        net.gateway.run(removal)
    try:
        assert late.peer_saw() == ["error"] and late.host_saw() == ["error"]
        assert net.gateway.guest.console.count(report) == logged + 1
    finally:
        if "hca0" in removal:
            net.add_hca()
            net.ib.run("ip neigh flush dev ib0")
        elif "force" in removal:
            net.gateway.run(net.RELAY)
        else:
            net.gateway.run(f"""while ip rule del priority 4791 2> /dev/null; do :; done
                until ibgwctl gateway add ibgw0; do sleep 0.1; done
                ibgwctl peer add ibgw0 {net.peers}; {net.RELAY}""")
        net.wait_until_usable()
        net.wait_for_ipoib(net.gateway)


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


@pytest.mark.parametrize("step", ["write:100", "read:100", pytest.param("atomic", marks=soak),
                                  pytest.param("write-imm:0", marks=soak), "send-inv:1"])
def test_a_hosts_use_of_a_key_fails_at_once_and_closes_both_legs(net, step):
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
    assert "checks the key itself" in problem["cause"] and "RoCE side" in problem["by_hand"]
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
            return take_steps(net.roce, net.ib, "send:65537")[0]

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
def test_a_message_beyond_the_largest_closes_both_legs(net, actor, target, step):
    with counting(net, too_large=1, ib_rdma=0):
        outcomes, _, received, output = take_steps(getattr(net, actor), getattr(net, target),
                                                   f"{step}:65537")
    assert outcomes == ["remote invalid request error"]
    assert GONE in output and received == f"{GONE}\n"


def test_a_write_is_acknowledged_only_when_the_device_has_completed_it(net):
    def naks():
        return sum(row["naks"] for row in net.gateway.json("ibgwctl -j flow show ibgw0"))

    acting, offering = start(net.roce, net.ib, "send:1 wait:/tmp/cut write:100 read:100")
    acting.expect("send: success")
    before = naks()
    net.gateway.run("""echo 600000 > /sys/module/ibgw/parameters/link_timeout_ms
                       tc qdisc add dev eth1 root pfifo limit 0; touch /tmp/cut""")
    # The peer has timed out and asked again, and was told to wait.
    wait_for("the relay to stall the peer", lambda: naks() > before or acting.ended.is_set())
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


def test_scarce_buffers_slow_a_connection_and_refuse_the_next(net):
    with settings(net, "message 8k buffers 256k"), counting(net, refusals=1, failures=0):
        waits = net.stats()["relay_buffer_waits"]
        acting, offering = start(net.roce, net.ib,
                                 "write:1048576 read:1048576 wait:/tmp/refused")
        acting.expect("read: success")
        assert "REJECTED, status 3" in net.roce.run(f"verbs-steps connect {net.ib.address} || true")
        net.roce.run("touch /tmp/refused")
        acting.check(), offering.check()
        assert net.stats()["relay_buffer_waits"] > waits
        wait_for("the buffers", lambda: relay(net)["used"] == 0)


@soak
def test_the_cap_on_connections_and_the_largest_messages(net):
    with settings(net, "max-connections 1 message 256k"), counting(net, refusals=2):
        with traffic.flood(net.roce, net.ib):
            for client, server in (net.ib, net.roce), (net.roce, net.ib):
                assert "REJECTED, status 3" in client.run(
                    f"verbs-steps connect {server.address} || true")
        wait_for("room", lambda: relay(net)["connections"] == 0)
        traffic.verbs_check(net.roce, net.ib)


@soak
def test_services_groups_stand_ins_and_hosts_at_their_limits(net):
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
        wait_for("the stand-ins", lambda: relay(net)["stand_ins"] == 128)
        # All speak again, since one that has been silent for a minute would give way.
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
        for start in [*range(0, len(many), 100), 0]:
            send((2, address) for address in many[start:start + 100])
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


def test_multicast_crosses_both_ways_once(net):
    if net.gateway.guest.kernel.name == "debug":
        pytest.skip("the debug kernel does not route multicast")
    group = "239.1.1.1"
    router = net.gateway.start(f"""printf '%s\\n' 'mgroup from ibgw0 group {group}' \\
            'mroute from ibgw0 source {net.ib.address} group {group} to eth0' \\
            'mroute from eth0 source {net.roce.address} group {group} to ibgw0' > /tmp/smcroute.conf
        ip neigh flush dev ib0
        exec smcrouted -n -f /tmp/smcroute.conf""")
    mgid = "ff12:4001:ffff::f01:101"
    traffic.wait_for_members(net, mgid, 1)
    for sender, receiver, way, back in ((net.ib, net.roce, "to_roce", "to_ib"),
                                        (net.roce, net.ib, "to_ib", "to_roce")):
        before = net.stats()
        traffic.multicast(sender, receiver, group)
        after = net.stats()
        assert 10 <= after[f"{way}_packets"] - before[f"{way}_packets"] <= 4000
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


@soak
def test_ipv6(net):
    ib, roce = net.ib.at("2001:db8:1::1"), net.roce.at("2001:db8:2::2")
    net.gateway.run(f"""sysctl -qw net.ipv6.conf.all.forwarding=1 net.ipv6.conf.ib0.proxy_ndp=1 \\
            net.ipv6.neigh.ib0.proxy_delay=0
        ip addr add 2001:db8:1::fe/64 dev ib0 nodad; ip addr add 2001:db8:2::1/64 dev eth0 nodad
        ip neigh add proxy {roce.address} dev ib0
        ibgwctl peer add ibgw0 {roce.address}; ibgwctl relay steer ibgw0""")
    ib.run(f"ip addr add {ib.address}/64 dev ib0 nodad; ip route add 2001:db8:2::/64 dev ib0")
    roce.run(f"""ip addr add {roce.address}/64 dev eth0 nodad
                 ip route add 2001:db8:1::/64 via 2001:db8:2::1""")
    traffic.ping(ib, roce)
    traffic.rping(ib, roce)
    assert take_steps(roce, ib, "write:70000 read:70000")[0] == ["success"] * 2


@soak
def test_unloading_the_module_logs_its_discards_and_fails_the_peer(open_lab):
    with open_lab("6.12") as lab:
        net = Relayed.on_veth(lab.guest("all")).set_up()
        late = Late(net, "", "end")
        late.let_go("peer")
        net.gateway.run("rmmod ibgw")
        assert late.peer_saw() == ["error"]
        assert "discarded 2 messages" in net.gateway.guest.console
