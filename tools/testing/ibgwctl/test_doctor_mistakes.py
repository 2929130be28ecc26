# SPDX-License-Identifier: GPL-2.0-or-later
"""The mistakes of a first day, which a plain `ibgwctl doctor` must name after a connection has
failed. Each test makes one, runs the printed fix, and sees it clear. They share a routed gateway
with two hosts, which the last ones turn into a bridge."""

import itertools
import re

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.node import Node
from ibgwlab.topology import ROCE_NET, Routed
from support import packets, traffic
from support.doctor import Doctor, Report, fail_to_connect, incidents, mac_of, send_frames
from support.setting import setting

soak = pytest.mark.soak
HOST, SECOND, PEER = "192.0.2.1", "192.0.2.3", "198.51.100.2"
HOST6, GATEWAY6, PEER6 = "2001:db8:1::1", "2001:db8:1::fe", "2001:db8:2::2"
# The doctor does not wait for the answers to its questions about addresses.
WATCH = "interval 1"
FREE = itertools.count(30)
AS_NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
MOCK_SUBNET = "LD_PRELOAD=/ibgw/build/tools/mock-subnet.so"


@pytest.fixture(scope="module", params=["6.12", *(pytest.param(kernel, marks=soak)
                                                  for kernel in ("6.1", "debug"))])
def net(request, open_lab):
    with open_lab(request.param) as lab:
        net = Routed.on_veth(lab.guest("all")).set_up(mtu=9000)
        net.second = Node(net.ib.guest, "second", SECOND, "ib_b")
        net.add_cabled_host(net.second)
        yield net


@pytest.fixture
def gateway(net):
    return Doctor(net.gateway)


def host_at(net, problem):
    """The one that the finding says to run its fix on."""
    found, = (host for host in (net.ib, net.second) if host.guid() in problem["where"])
    return found


def resolve_anew(node, address):
    node.until(f"ip neigh flush to {address}; ping -c 1 -W 1 {address}")


def free_address():
    """Its host keeps it, since the gateway would go on listing one that was given up."""
    return f"192.0.2.{next(FREE)}/24"


def restore(net):
    """The first host has its own address again, and no cache says otherwise."""
    net.second.run(f"ip addr flush dev ib0 to {HOST}")
    net.ib.run(f"ip addr replace {HOST}/24 dev ib0")
    net.gateway.run("ip neigh flush dev ibgw0")


def modes_after(net, problem):
    """SoftRoCE has only RoCEv2, so the fix runs on files that stand for NICs in RoCEv1 mode."""
    gids = {"ib/ports/1": ["IB/RoCE v1"], "old/ports/1": ["IB/RoCE v1"],
            "vpi/ports/1": ["IB/RoCE v1"], "vpi/ports/2": ["IB/RoCE v1", "RoCE v2"],
            "eth/ports/1": ["IB/RoCE v1", "RoCE v2"]}
    root = net.roce.guest.share / "nics"
    for port, types in gids.items():
        for name, text in [(f"config/rdma_cm/{port}/default_roce_mode", "IB/RoCE v1"),
                           *((f"class/{port}/gid_attrs/types/{index}", text)
                             for index, text in enumerate(types))]:
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{text}\n")
    mocked = """unshare -m sh -c 'mount --bind /share/nics/class /sys/class/infiniband &&
                    mount --bind /share/nics/config /sys/kernel/config && exec "$@"' -"""
    Doctor(net.roce, mocked).apply(problem, net.roce)
    return {port: (root / f"config/rdma_cm/{port}/default_roce_mode").read_text() for port in gids}


def test_a_sender_of_rocev1_is_named(net, gateway):
    uplink = mac_of(net.gateway, "eth0")
    send_frames(net.roce, [packets.rocev1_frame("02:00:00:00:00:09", "198.51.100.8", HOST),
                           packets.rocev1_frame(uplink, "198.51.100.8", "198.51.100.1"),
                           packets.rocev1_frame(uplink, "198.51.100.8", "203.0.113.1"),
                           packets.rocev1_frame(uplink, "198.51.100.8", HOST, next_header=17),
                           packets.rocev1_frame(uplink, "224.0.0.1", HOST),
                           *[packets.rocev1_frame(uplink, PEER, HOST)] * 3])
    send_frames(net.roce, [packets.rocev1_frame(uplink, "198.51.100.8", HOST)[:53]])
    problem = gateway().only("rocev1", f"ibgw0 sender {PEER}")
    assert f"to {HOST}" in problem["cause"] and "dropped: 3" in problem["cause"]
    assert net.stats()["drops"]["rocev1"] == 3

    assert modes_after(net, problem) == {
        **dict.fromkeys(["ib/ports/1", "old/ports/1", "vpi/ports/1"], "IB/RoCE v1\n"),
        **dict.fromkeys(["vpi/ports/2", "eth/ports/1"], "RoCE v2\n")}
    assert gateway.apply(problem, net.roce) == ""
    assert net.roce.run("cat /sys/kernel/config/rdma_cm/*/ports/1/default_roce_mode") == "RoCE v2\n"
    traffic.small_rping(net.roce, net.ib)
    assert gateway().problems == []


def test_a_rocev1_frame_costs_one_route_lookup_however_many_partitions(net):
    def lookups():
        return int(re.search(r"gets = (\d+)", net.gateway.run("cat /proc/net/fib_triestat"))[1])

    def cost():
        before = lookups()
        send_frames(net.roce, [frame] * 200)
        return lookups() - before

    def partitions(verb):
        return f"for n in {{1..4}}; do ibgwctl partition {verb} vlan $n; done"

    if net.gateway.guest.kernel.name == "debug":
        pytest.skip("the debug kernel counts no route lookups")
    frame = packets.rocev1_frame(mac_of(net.gateway, "eth0"), PEER, "198.51.100.9")
    alone = cost()
    with setting(net.gateway, partitions("add ibgw0 pkey $n"), partitions("del ibgw0")):
        assert 200 <= cost() < 2 * alone


def test_addresses_that_are_no_peers_are_named(net, gateway):
    sender, wanted = net.roce.at("198.51.100.4"), net.roce.at("198.51.100.5")
    net.roce.run(f"ip addr add {sender.address}/24 dev eth0; ip addr add {wanted.address} dev eth0")
    fail_to_connect(net, sender, net.ib, "unknown_source")
    fail_to_connect(net, net.ib, wanted, "unresolved")
    problems = gateway().problems
    assert [(problem["id"], problem["object"]) for problem in problems] == [
        ("not_a_peer", sender.address), ("not_a_peer", wanted.address)]
    for problem in problems:
        gateway.apply(problem)
    gateway.recovers()
    traffic.small_rping(net.ib, wanted)
    net.gateway.run(f"for each in {sender.address} {wanted.address}; do "
                    "ibgwctl peer del ibgw0 $each; done")


@soak
def test_a_request_for_an_address_that_is_no_peer(net, gateway):
    """With proxy ARP the host gets an answer, and its request goes to the gateway port."""
    wanted = net.roce.at("198.51.100.6")
    net.roce.run(f"ip addr add {wanted.address}/24 dev eth0")
    net.gateway.run("sysctl -q net.ipv4.conf.ibgw0.proxy_arp=1 net.ipv4.neigh.ibgw0.proxy_delay=0")
    assert "REJECTED" in net.ib.run(f"rping -c -a {net.gateway.address} || true")
    fail_to_connect(net, net.ib, wanted, "unknown_destination")
    problem = gateway.cures("", "not_a_peer", wanted.address, slowly=True)
    assert f"{HOST} asked for a connection" in problem["cause"]
    traffic.small_rping(net.ib, wanted)
    net.gateway.run(f"""ibgwctl peer del ibgw0 {wanted.address}
                        sysctl -q net.ipv4.conf.ibgw0.proxy_arp=0""")


@soak
def test_an_address_that_another_host_answers_for_needs_no_peer(net, gateway):
    net.second.run("ip addr add 198.51.100.77/32 dev ib0")
    traffic.ping(net.ib, net.second.at("198.51.100.77"))
    assert incidents(net, "unresolved") == [] and gateway().problems == []
    net.second.run("ip addr del 198.51.100.77/32 dev ib0")


def test_a_host_has_no_route(net):
    host = Doctor(net.ib)
    net.ib.until("[ $(saquery -C ib_a NR | grep -c 'RoCE 198') = 1 ]")
    host.cures(f"ip route del {ROCE_NET}", "no_route", PEER)
    traffic.small_rping(net.ib, net.roce)
    net.ib.run(f"ip route del {PEER}; ip route add {ROCE_NET} dev ib0")


def test_a_gateways_own_ipoib_interface_needs_no_route_to_its_peers(net, gateway):
    net.gateway.adopt_ipoib()
    with setting(net.gateway, "ip addr add 203.0.113.9/24 dev ib0; ip link set ib0 up",
                 "ip link set ib0 netns 1 name own"):
        net.wait_for_ipoib(net.gateway)
        report = gateway()
    assert report.problems == [] and report.noted("no_route") == [], report.text


@soak
def test_a_host_lacks_routes_to_some_peers_or_sees_none(net):
    host, far = Doctor(net.ib), ["203.0.113.1", "203.0.113.2"]
    net.gateway.run("\n".join(f"ibgwctl peer add ibgw0 {peer}" for peer in [*far, PEER6]))
    net.ib.until("[ $(saquery -C ib_a NR | grep -c 'RoCE ') = 4 ]")
    for peer in far:
        net.wait_for_peer(peer)
    report = host()
    note, = report.noted("no_route")
    assert report.problems == [] and sorted([note["object"], *note["others"]]) == far
    host.apply(note)
    assert host().noted("no_route") == []

    net.gateway.run("\n".join(f"ibgwctl peer del ibgw0 {peer}" for peer in [*far, PEER6, PEER]))
    net.ib.until("! saquery -C ib_a NR | grep 'RoCE '")
    note, = host(before="ip route flush dev ib0 proto boot").noted("no_route")
    host.apply(note, ADDRESS=ROCE_NET)
    assert host().noted("no_route") == []
    net.gateway.run(f"ibgwctl peer add ibgw0 {PEER}")
    net.wait_until_usable()


@pytest.fixture
def limits(net):
    """A copy of PAM's settings, which the fix may change."""
    net.ib.run("mv /etc/security /etc/security.lab; cp -rL /etc/security.lab /etc/security")
    yield
    net.ib.run("rm -r /etc/security; mv /etc/security.lab /etc/security")


def test_a_users_limit_on_locked_memory_is_named_through_sudo(net, limits):
    """The user's shell may change its user ID. The doctor then runs as sudo would run it: as root,
    and with root's limit."""
    login = "runuser -s /bin/sh nobody -c 'ulimit -l'"
    assert net.ib.run(f"echo '* - memlock 64' >> /etc/security/limits.conf; {login}") == "64\n"
    shell = net.ib.start(f"""mkfifo -m 666 /tmp/fixed
        exec prlimit --memlock=65536 {AS_NOBODY} --inh-caps +setuid --ambient-caps +setuid sh -c '
            doctor="setpriv --reuid 0 prlimit --memlock=unlimited ibgwctl -j doctor interval 0"
            $doctor; echo waiting; read line < /tmp/fixed; $doctor; ulimit -l'""")
    shell.expect("waiting")
    problem = Report(shell.output.splitlines()[0], 1).only("memlock_low", "user nobody")
    assert "64 KiB" in problem["cause"] and "LimitMEMLOCK" in problem["by_hand"]
    Doctor(net.ib).apply(problem)
    net.ib.run("echo > /tmp/fixed; rm /tmp/fixed")
    *_, again, limit = shell.check().splitlines()
    assert Report(again, 0).noted("memlock_low") == [] and limit == "unlimited"
    assert net.ib.run(login) == "unlimited\n"


@soak
def test_other_limits_on_locked_memory(net):
    assert Doctor(net.ib, AS_NOBODY)(before="ulimit -l 64").only("memlock_low", "user nobody")
    for report in (Doctor(net.ib, AS_NOBODY)(before="ulimit -l 8192"), Doctor(net.ib)()):
        assert report.problems == [] and report.noted("memlock_low") == []
    for report in (Doctor(net.ib)(before="ulimit -l 64"),
                   Doctor(net.gateway, AS_NOBODY)(before="ulimit -l 64")):
        assert report.problems == [] and report.noted("memlock_low")


def test_the_gateway_has_a_hosts_address(net, gateway):
    problem = gateway.cures(f"ip -4 addr flush dev ibgw0; ip addr add {SECOND}/24 dev ibgw0",
                            "duplicate_address", f"ibgw0 address {SECOND}", WATCH,
                            ADDRESS=f"{net.gateway.address}/24")
    assert net.second.guid() in problem["cause"]
    traffic.small_rping(net.roce, net.second)


def share_an_address(net, asker, address, length=24):
    """The second host takes the first one's, and the gateway hears both."""
    net.second.run(f"ip addr add {address}/{length} dev ib0 {'nodad' * (length > 32)}")
    wait_for("a contest", lambda: resolve_anew(asker, address) or [
        row for row in incidents(net, "contested")
        if row["address"] == address and row["idle_ms"] < 5000])


def test_two_hosts_have_one_address(net, gateway):
    share_an_address(net, net.gateway, HOST)
    problem = gateway(WATCH).only("duplicate_address", f"ibgw0 host {HOST}")
    assert net.ib.guid() in problem["cause"] and net.second.guid() in problem["cause"]
    changed, address = host_at(net, problem), free_address()
    gateway.apply(problem, changed, IFACE="ib0", ADDRESS=address)
    assert gateway(WATCH).problems == []
    traffic.small_rping(changed.at(address.split("/")[0]), net.roce)
    restore(net)


def test_a_host_sees_that_another_has_its_address(net):
    problem = Doctor(net.second).cures(f"ip addr add {HOST}/24 dev ib0", "duplicate_address",
                                       f"ib0 address {HOST}", WATCH, ADDRESS=free_address())
    assert net.ib.guid() in problem["cause"]
    restore(net)


@soak
def test_an_address_that_has_moved_is_no_duplicate(net, gateway):
    moved = "192.0.2.20"
    for host in (net.ib, net.second, net.gateway):
        interface = "ibgw0" if host is net.gateway else "ib0"
        host.run(f"ip link set lo up; ip addr add {moved}/24 dev {interface}")
        resolve_anew(net.gateway, moved)
        report = gateway(WATCH)
        assert report.problems == [] and report.noted("duplicate_address") == [], report.text
        host.run(f"ip addr del {moved}/24 dev {interface}")
    assert moved in [row["address"] for row in incidents(net, "contested")]


@soak
def test_an_address_that_was_given_up_is_no_fault_of_a_peer(net, gateway):
    net.ib.run("ip -4 addr save dev ib0 > /tmp/addresses; ip -4 addr flush dev ib0")
    report = gateway(before="ip neigh flush dev ibgw0")
    net.ib.run(f"ip addr restore < /tmp/addresses; ip route add {ROCE_NET} dev ib0")
    assert report.problems == [] and "any more" in report.noted("not_checked")[0]["cause"]
    restore(net)


@soak
def test_a_host_with_two_ports_is_no_duplicate(net, gateway):
    port = Node(net.ib.guest, "second", device="ib_c")
    net.gateway.run("""ip link add to_c up mtu 9000 type veth peer eth2 mtu 9000 netns second
                       ibgwctl port add ibgw0 carrier to_c""")
    port.run("ip link set eth2 up; rdma link add ib_c type ibgw netdev eth2")
    port.adopt_ipoib("ib1")
    port.run("ip addr add 192.0.2.4/24 dev ib1; ip link set ib1 up")
    wait_for("both ports' answers", lambda: resolve_anew(net.gateway, SECOND) or [
        row for row in incidents(net, "contested")
        if row["address"] == SECOND and row["packets"] > 1])
    for doctor in (gateway, Doctor(port)):
        report = doctor(WATCH)
        assert report.problems == [] and report.noted("duplicate_address") == []
    report = gateway(WATCH, before="ip netns exec second sysctl -q net.ipv4.icmp_echo_ignore_all=1")
    assert report.problems == [] and report.noted("duplicate_address")
    port.run("sysctl -q net.ipv4.icmp_echo_ignore_all=0; rdma link del ib_c; ip link del eth2")
    restore(net)


@soak
def test_a_peer_has_a_hosts_address(net, gateway):
    net.second.run(f"ip addr add {PEER}/32 dev ib0; ping -c 1 -W 1 -I {PEER} 192.0.2.99 || true")
    problem = gateway(WATCH).only("duplicate_address", f"ibgw0 peer {PEER}")
    gateway.apply(problem, host_at(net, problem), IFACE="ib0", ADDRESS=free_address())
    assert gateway(WATCH).problems == []
    resolve_anew(net.ib, PEER)
    traffic.small_rping(net.ib, net.roce)
    restore(net)


@soak
def test_a_roce_host_has_the_gateways_address(net, gateway):
    net.roce.run("ip addr add 198.51.100.1/24 dev eth0")
    problem, = [problem for problem in gateway(WATCH).problems
                if problem["id"] == "duplicate_address"]
    assert problem["object"] == "eth0 address 198.51.100.1"
    assert mac_of(net.roce, "eth0") in problem["where"]
    gateway.apply(problem, net.roce, IFACE="eth0", ADDRESS="198.51.100.11/24")
    gateway.recovers(WATCH)


@soak
def test_a_missing_peer_and_duplicates_in_ipv6(net, gateway):
    net.roce.run(f"""ip addr add {PEER6}/64 dev eth0 nodad
                     ip route add 2001:db8:1::/64 via 2001:db8:2::1""")
    net.ib.run(f"ip addr add {HOST6}/64 dev ib0 nodad; ip route add 2001:db8:2::/64 dev ib0")
    net.gateway.run(f"""sysctl -q net.ipv6.conf.all.forwarding=1
        ip addr add 2001:db8:2::1/64 dev eth0 nodad; ip addr add {GATEWAY6}/64 dev ibgw0 nodad""")
    resolve_anew(net.gateway, HOST6)
    fail_to_connect(net, net.ib.at(HOST6), net.roce.at(PEER6), "unresolved")
    gateway.cures("", "not_a_peer", PEER6, slowly=True)
    report = gateway(WATCH)
    assert report.problems == [] and report.noted("drops_rising") == []
    gateway.cures(f"ip addr add {HOST6}/64 dev ibgw0 nodad", "duplicate_address",
                  f"ibgw0 address {HOST6}", WATCH, ADDRESS="2001:db8:1::fd/64")
    Doctor(net.second).cures(f"""ip addr add {HOST6}/64 dev ib0
                                 until ip addr show ib0 | grep -q dadfailed; do sleep 0.1; done
                                 ip route add 2001:db8:2::/64 dev ib0""",
                             "duplicate_address", f"ib0 address {HOST6}", WATCH,
                             ADDRESS="2001:db8:1::3/64")
    share_an_address(net, net.gateway, HOST6, 64)
    assert net.ib.guid() in Doctor(net.second)(WATCH).only("duplicate_address")["cause"]
    problem = gateway(WATCH).only("duplicate_address", f"ibgw0 host {HOST6}")
    gateway.apply(problem, host_at(net, problem), IFACE="ib0", ADDRESS="2001:db8:1::9/64")
    assert gateway(WATCH).problems == []

    net.second.run(f"""ip addr add {PEER6}/128 dev ib0 nodad
                       ping -c 1 -W 1 -I {PEER6} {GATEWAY6} || true""")
    problem = gateway(WATCH).only("duplicate_address", f"ibgw0 peer {PEER6}")
    gateway.apply(problem, host_at(net, problem), IFACE="ib0", ADDRESS="2001:db8:1::a/64")
    assert gateway(WATCH).problems == []
    net.gateway.run(f"ibgwctl peer del ibgw0 {PEER6}")


def test_two_hcas_have_one_guid(net, gateway):
    net.second.run(f"""rdma link del ib_b; ip link set eth1 address {mac_of(net.ib, "eth1")}
                       rdma link add ib_b type ibgw netdev eth1""")
    net.second.until("grep -q INIT /sys/class/infiniband/ib_b/ports/1/state")
    problem = gateway().only("duplicate_guid", f"GUID {net.ib.guid()}")
    assert "port 1 (eth1)" in problem["cause"] and "port 2 (to_second)" in problem["where"]
    assert "this machine's ib_b/1" in Doctor(net.second)().only("duplicate_guid")["cause"]
    gateway.apply(problem, net.second, DEVICE="ib_b", IFACE="eth1")
    net.address_host(net.second)
    net.wait_for_ipoib(net.second)
    gateway.recovers()
    traffic.small_rping(net.second, net.roce)


@pytest.mark.parametrize("last", [2, pytest.param(1, marks=soak)], ids=["two_ports", "twins"])
def test_all_searches_for_a_duplicate_guid_share_one_deadline(net, last):
    """Two HCAs on one cable have no subnet manager. A search asks three questions, which here take
    all of its 3 s. So none is left for the other port, nor to confirm a duplicate."""
    node = Node(net.ib.guest, "pair")
    with setting(node.guest, "ip netns add pair", "ip netns del pair"), setting(node, f"""
            ip link add x address 2:0:0:0:7:1 type veth peer y address 2:0:0:0:7:{last}
            for end in x y; do
                ip link set $end up; rdma link add ib_pair_$end type ibgw netdev $end
            done""", "rdma link del ib_pair_x; rdma link del ib_pair_y"):
        node.until("[ $(cat /sys/class/infiniband/ib_pair_?/ports/1/state | grep -c INIT) = 2 ]")
        said = node.run(f"! {MOCK_SUBNET} MOCK_DELAY_MS=1050 ibgwctl doctor interval 0 2>&1")
    assert 0 < said.count("asking\n") <= 3, said


@soak
def test_two_gateways_have_one_peer(net):
    other = Node(net.ib.guest, "other")
    net.ib.guest.run("ip netns add other")
    net.gateway.run("""ip link add trunk up mtu 9000 type veth peer trunk mtu 9000 netns other
                       ibgwctl port add ibgw0 carrier trunk""")
    other.run(f"""ip link set trunk up; ibgwctl gateway add ibgw1; ip link set ibgw1 up
                  ibgwctl port add ibgw1 carrier trunk
                  until ip link show ibgw1 | grep -q 'state UP'; do sleep 0.1; done
                  ibgwctl peer add ibgw1 {PEER}""")
    doctor = Doctor(other)
    problem = doctor().problems[0]
    assert (problem["id"], problem["object"]) == ("duplicate_guid", "GUID 0x02000000c6336402")
    doctor.apply(problem)
    assert [problem["id"] for problem in doctor().problems] == ["no_peers"]
    other.run("ibgwctl gateway del ibgw1; ip link del trunk")
    net.ib.until("! saquery -C ib_a NR | grep -q ibgw1")
    Doctor(net.gateway).recovers()
    resolve_anew(net.ib, PEER)
    traffic.small_rping(net.ib, net.roce)


@pytest.fixture(scope="module")
def bridged(net):
    """It has no address, and no prefix."""
    net.roce.address = "192.0.2.130"
    net.gateway.run(f"""ibgwctl peer del ibgw0 {PEER}
                        ip addr flush dev eth0; ip addr flush dev ibgw0
                        ip link add br0 up type bridge
                        ip link set ibgw0 master br0; ip link set eth0 master br0
                        ibgwctl peer add ibgw0 {net.roce.address}""")
    net.roce.run(f"ip addr flush dev eth0; ip addr add {net.roce.address}/24 dev eth0")
    net.wait_for_peer(net.roce.address)
    resolve_anew(net.roce, HOST)
    return Doctor(net.gateway)


def test_rocev1_crosses_no_bridge(net, bridged):
    mac = net.roce.json(f"ip -j neigh show {HOST}")[0]["lladdr"]
    before = net.stats()["drops"]["rocev1"]
    send_frames(net.roce, [packets.rocev1_frame(to, "192.0.2.131", "192.0.2.132") for to in (
        "02:00:00:00:00:09", "33:33:00:00:00:01", mac_of(net.gateway, "br0"))] +
                [packets.rocev1_frame(mac, net.roce.address, HOST)])
    bridged.apply(bridged().only("rocev1", f"ibgw0 sender {net.roce.address}"), net.roce)
    assert net.stats()["drops"]["rocev1"] == before + 1
    traffic.small_rping(net.roce, net.ib)
    assert incidents(net, "rocev1") == []


@soak
def test_duplicates_beyond_a_bridge(net, bridged):
    share_an_address(net, net.roce, HOST)
    problem = bridged(WATCH).only("duplicate_address", f"ibgw0 host {HOST}")
    bridged.apply(problem, host_at(net, problem), IFACE="ib0", ADDRESS=free_address())
    assert bridged(WATCH).problems == []
    restore(net)

    net.second.run(f"ip addr add {net.roce.address}/24 dev ib0")
    net.second.run(f"ping -c 1 -W 1 -I {net.roce.address} 192.0.2.99 || true")
    problem = bridged(WATCH).only("duplicate_address", f"ibgw0 peer {net.roce.address}")
    bridged.apply(problem, host_at(net, problem), IFACE="ib0", ADDRESS=free_address())
    assert bridged(WATCH).problems == []


@soak
def test_a_station_beyond_a_bridge_is_no_peer(net, bridged):
    station = net.roce.at("192.0.2.140")
    station.run(f"ip addr add {station.address}/24 dev eth0")
    fail_to_connect(net, net.ib, station, "unknown_destination")
    bridged.cures("", "not_a_peer", station.address, slowly=True)
    traffic.small_rping(net.ib, station)


@soak
def test_a_flood_of_senders_fills_no_more_than_the_table(net, bridged):
    resolve_anew(net.roce, HOST)
    mac = net.roce.json(f"ip -j neigh show {HOST}")[0]["lladdr"]
    before = net.stats()["drops"]["rocev1"]
    send_frames(net.roce, [packets.rocev1_frame(mac, f"2001:db8::{number:x}", HOST)
                           for number in range(1, 2001)])
    assert net.stats()["drops"]["rocev1"] == before + 2000
    assert len(net.gateway.json("ibgwctl -j incident show ibgw0")) == 256


@soak
def test_two_gateways_have_one_id(open_lab):
    """One machine refuses a second, so this takes two. OpenSM takes the cable for a loopback plug,
    and so only the second gateway fails."""
    with open_lab("6.12") as lab:
        cable = lab.cable()
        first, second = (Node(lab.guest(name, [cable.plug(end)]), device="ibgw0_ib")
                         for end, name in enumerate(["first", "second"]))
        add = "modprobe -a ibgw ib_umad; ibgwctl gateway add ibgw0 id 7; ip link set ibgw0 up"
        first.run(add)
        first.start(f"exec opensm -g {first.guid()} -d2")
        first.until("ip link show ibgw0 | grep -q 'state UP'")
        second.run(f"{add}; ip addr add 192.0.2.253/24 dev ibgw0")
        for node in (first, second):
            node.run("ip link set eth0 up; ibgwctl port add ibgw0 carrier eth0")
        second.until("ibgwctl port show ibgw0 | grep -q 'eth0 .* init'")
        problem = Doctor(second)().problems[0]
        assert (problem["id"], problem["object"]) == ("duplicate_guid", "GUID 0x0e00000000000700")
        Doctor(second).apply(problem, ID="8")
        second.until("ip addr show ibgw0 | tr -d '\\n' | grep -q 'state UP.*192.0.2.253/24'")
        assert [problem["id"] for problem in Doctor(second)().problems] == ["no_peers"]


@soak
def test_of_two_hardware_hcas_with_one_guid_the_idle_one_is_cut_off(open_lab):
    """The search meets the idle one first, since it is at the lower port."""
    with open_lab("6.12") as lab:
        net = Routed.on_veth(lab.guest("all")).set_up(mtu=9000)
        idle = Node(net.ib.guest, "idle", SECOND, "ib_b")
        working = Node(net.ib.guest, "working", "192.0.2.4", "ib_c")
        for host in idle, working:
            net.add_cabled_host(host)
        idle.run(f"""rdma link del ib_b; ip link set eth1 address {mac_of(working, "eth1")}
                     rdma link add ib_b type ibgw netdev eth1""")
        for node, name in (net.gateway, "port 2 (to_idle)"), (idle, "this machine's ib_b/1"):
            idle.until("grep -q INIT /sys/class/infiniband/ib_b/ports/1/state")
            doctor = Doctor(node, f"{MOCK_SUBNET} MOCK_HARDWARE=1")
            problem = doctor().only("duplicate_guid")
            doctor.apply(problem)
            idle.until("grep -q DOWN /sys/class/infiniband/ib_b/ports/1/state")
            assert f"{name} another GUID" in problem["by_hand"]
            traffic.small_rping(working, net.roce)
            doctor.apply(doctor().only("port_disabled"))
