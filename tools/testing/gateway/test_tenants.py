# SPDX-License-Identifier: GPL-2.0-or-later
"""Two tenants with the same addresses, stock OpenSM's partitions, and rxe in each VLAN.

    red:  P_Key 1, VLAN 10. Its hosts are `red`, and `guest`, a limited member that runs OpenSM.
    blue: P_Key 2, VLAN 20. Its RoCE host needs a guest of its own, as rxe has no namespaces.

What is refused is then allowed, and passes.
"""

import contextlib
import re
import socket
import time

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.node import Node
from ibgwlab.tcpdump import Tcpdump
from ibgwlab.topology import ROCE_NET, Routed
from support import packets, traffic
from support.filters import filtering, ib_in_frame, with_ib
from support.observers import nft
from support.setting import setting

HOST, PEER, LIMITED_PEER = "192.0.2.1", "198.51.100.2", "198.51.100.3"
SECOND = "192.0.2.11"
MAX_CONNECTIONS = 32768
VERDICTS = ["wrong_vlan", "unknown_vlan", "unknown_peer", "bad_pkey", "forbidden", "to_ib_packets",
            "cm_to_ib", "unsupported"]


class Tenants:
    def __init__(self, lab):
        self.link, cable = lab.tapped_cable(), lab.cable()
        guest = lab.guest("all", [cable.plug(0), self.link.plug(0), self.link.plug(1)])
        self.blue_roce = Node(lab.guest("blue", [cable.plug(1)]), "", PEER, "rxe0")
        self.net = net = Routed.in_namespaces(guest)
        self.gateway, self.red_roce = net.gateway, net.roce
        self.guest = net.ib.at("192.0.2.9")
        self.red, self.blue = (Node(guest, name, HOST, f"ib_{name}") for name in ("red", "blue"))
        self.hosts = {self.red.device: (self.red, 1), self.blue.device: (self.blue, 2),
                      self.guest.device: (self.guest, 1)}
        guest.run("""modprobe -a ibgw ib_ipoib ib_umad rdma_ucm
            ip link set eth0 netns gateway name eth2; ip link set eth1 netns ib up
            ip link set eth2 netns gateway name eth1
            ip link add eth0 index 100 type veth peer eth0 netns gateway
            for name in red blue; do
                ip netns add $name; ip -n $name link set lo up
                ip link add eth1 netns $name type veth peer to_$name netns gateway
                ip -n $name link set eth1 up
            done""")
        roce_host = f"""modprobe rdma_ucm; sysctl -q net.ipv6.conf.eth0.disable_ipv6=1
            ip link set eth0 up
            rdma link add rxe0 type rxe netdev eth0
            ip link add link eth0 name vlan index 101 up type vlan id $vlan
            ip addr add {PEER}/24 dev vlan; ip route add default via 198.51.100.1"""
        jobs = [self.red_roce.start(f"vlan=10; {roce_host}"),
                self.blue_roce.start(f"vlan=20; {roce_host}")]
        self.gateway.run(f"""
            sysctl -q net.ipv4.ip_forward=1; ibgwctl gateway add ibgw0 id 1
            for dev in eth0 eth1 eth2 to_red to_blue ibgw0; do ip link set $dev up; done
            for dev in eth1 to_red to_blue; do ibgwctl port add ibgw0 carrier $dev; done
            ibgwctl partition del ibgw0 vlan 0
            tenant() {{
                ibgwctl partition add ibgw0 pkey $2 vlan $3; ip link add $1 up type vrf table $3
                ip link add link ibgw0 name ibgw0.$3 up master $1 type vlan id $3
                ip link add link $4 name $4.$3 up master $1 type vlan id $3
                ip addr add 192.0.2.254/24 dev ibgw0.$3; ip addr add 198.51.100.1/24 dev $4.$3
            }}
            tenant red 1 10 eth0; tenant blue 0x8002 20 eth2
            ibgwctl peer add ibgw0 {PEER} vlan 10; ibgwctl peer add ibgw0 {LIMITED_PEER} vlan 10
            ibgwctl peer add ibgw0 198.51.100.0/30 vlan 20""")
        for node, _ in self.hosts.values():
            node.run(f"rdma link add {node.device} type ibgw netdev eth1")
        self.guids = {device: node.guid() for device, (node, _) in self.hosts.items()}
        self.write_partitions("limited")
        self.start_opensm()
        for node, pkey in self.hosts.values():
            node.adopt_ipoib()
            node.run(f"""ip link set ib0 up; ip link add child link ib0 type ipoib pkey 0x800{pkey}
                         ip addr add {node.address}/24 dev child; ip link set child up
                         ip route add {ROCE_NET} dev child""")
        for job in jobs:
            job.check()
        self.red_roce.run(f"ip addr add {LIMITED_PEER}/24 dev vlan")
        self.wait_until_usable()

    def wait_until_usable(self):
        for node, _ in self.hosts.values():
            node.until("ip link show child | grep -q 'state UP'")
        self.net.wait_for_peer(LIMITED_PEER)

    def write_partitions(self, guests_membership, more=""):
        ours = re.sub(f"=full;  # {LIMITED_PEER}", "=limited;",
                      self.gateway.run("ibgwctl partition conf ibgw0"))
        (self.gateway.guest.share / "partitions").write_text(f"""{ours}
            red=1 : {self.guids['ib_red']}=full, {self.guids['ib_a']}={guests_membership};
            blue=2 : {self.guids['ib_blue']}=full; {more}\n""")

    def start_opensm(self, settings=""):
        (self.gateway.guest.share / "opensm.conf").write_text(
            f"transaction_timeout 1000\n{settings}")
        self.net.opensm_options = "-P /share/partitions -F /share/opensm.conf"
        self.net.start_opensm()

    def make_guest(self, membership):
        self.write_partitions(membership)
        self.net.opensm.signal("HUP")
        key = "0x8001" if membership == "full" else "0x0001"
        self.guest.until(f"smpquery -C ib_a -D pkeys 0,1 1 | grep -q {key} && "
                         f"grep -q {key} /sys/class/infiniband/ib_a/ports/1/pkeys/*")
        self.guest.until(f"ping -c 1 -W 1 {PEER}")

    def drops(self, reason):
        return self.net.stats()["drops"][reason]

    def traps(self, number):
        return self.guest.run("cat /var/log/opensm.log").count(f"Notice type:2 num:{number} ")

    def constraint_errors(self, port):
        lid = self.gateway.json("ibgwctl -j gateway show")[0]["lid"]
        found = re.findall(r"ConstraintErrors:\.+(\d+)",
                           self.guest.run(f"perfquery -C ib_a {lid} {port}"))
        return dict(zip(("out", "in"), map(int, found)))

    def peer(self, address, vlan):
        return next(row for row in self.gateway.json("ibgwctl -j peer show ibgw0")
                    if (row["address"], row["vlan"]) == (address, vlan))


@pytest.fixture(scope="module")
def site(open_lab):
    with open_lab("6.12") as lab:
        yield Tenants(lab)


def rping_in_both(site):
    """Each server is its own tenant's, so a connection that strayed would find no listener."""
    for host, roce in (site.red, site.red_roce), (site.blue, site.blue_roce):
        traffic.rping(host, roce, size=4000, count=1)
        traffic.rping(roce, host, size=4000, count=1)


def mac_of(node, interface):
    return node.json(f"ip -j link show {interface}")[0]["address"]


def frame(destination, source, packet, *vlans):
    tags = "".join(f"8100{vlan:04x}" for vlan in vlans)
    return bytes.fromhex(f"{destination}{source}{tags}0800".replace(":", "")) + packet


def send(node, interface, *frames):
    """They all have one length."""
    (node.guest.share / "frames").write_bytes(b"".join(frames))
    node.run(f"""cat /share/frames > /tmp/frames
                 socat -u -b {len(frames[0])} OPEN:/tmp/frames INTERFACE:{interface}""")


def send_routed(site, *ip_packets):
    """From red's RoCE host."""
    addresses = mac_of(site.gateway, "eth0.10"), mac_of(site.red_roce, "vlan")
    send(site.red_roce, "vlan", *(frame(*addresses, packet) for packet in ip_packets))


def inject(site, vlans, to, transport, source=PEER, at=None):
    """Returns the names of the verdicts that were counted."""
    def counters():
        stats = site.net.stats()
        return {**stats, **stats["drops"]}

    def moved():
        return {name for name, count in counters().items()
                if name in VERDICTS and count != before[name]}

    host = next(row for row in site.gateway.json("ibgwctl -j host show ibgw0")
                if row["guid"] == site.guids[to])
    at = at or (site.red_roce, "eth0")
    tagged = frame(host["mac"], mac_of(*at), packets.roce(transport, source, HOST), *vlans)
    before = counters()
    send(*at, tagged)
    return wait_for("the frame", moved)


@contextlib.contextmanager
def first_frame(node, interface, wanted):
    """Afterwards, what it gives holds the first frame that matched."""
    found = bytearray()
    capture = node.start(f"exec tcpdump -Z root -i {interface} -c 1 --immediate-mode "
                         f"-w /share/first.pcap '{wanted}'")
    capture.expect("listening")
    yield found
    capture.check()
    found += (node.guest.share / "first.pcap").read_bytes()[40:]


def rewriting(change):
    """A filter for what `guest` sends. `change` gets a local packet without its ICRC."""
    def rewrite(end, link_frame):
        packet = ib_in_frame(link_frame)
        changed = not end and packet and packet[1] & 3 == 2 and change(packet[:-4])
        return with_ib(link_frame, changed + packets.ib_icrc(changed)) if changed else link_frame
    return rewrite


def with_pkey(packet, pkey):
    return packet[:10] + pkey.to_bytes(2, "big") + packet[12:]


def in_red(packet):
    return packet[10:12] in (b"\0\1", b"\x80\1")


def test_two_tenants_have_the_same_addresses_in_their_vrfs(site):
    traffic.ping(site.blue, site.blue_roce)
    rping_in_both(site)
    red, blue = site.peer(PEER, 10), site.peer(PEER, 20)
    assert (red["guid"], red["origin"]) == ("0x0200000ac6336402", "added")
    assert (blue["guid"], blue["origin"]) == ("0x02000014c6336402", "learned")
    assert {(row["pkey"], row["vlan"], row["guid"])
            for row in site.gateway.json("ibgwctl -j host show ibgw0") if HOST in row["addresses"]
            } == {("0x0001", 10, site.guids["ib_red"]), ("0x0002", 20, site.guids["ib_blue"])}
    assert [(row["membership"], row["joined"])
            for row in site.gateway.json("ibgwctl -j partition show ibgw0")] == [("full", True)] * 2


def test_keys_are_rewritten_in_packets_and_in_requests(site):
    keys = "-T fields -e infiniband.bth.p_key -e infiniband.cm.req.pkey"
    ib = site.gateway.start("exec ibgwctl capture ibgw0 port 2 -w /share/ib.pcap")
    roce = Tcpdump(site.gateway, "eth0", "roce.pcap", "-s 2048")
    ib.expect("capturing")
    traffic.small_rping(site.red, site.red_roce)
    traffic.small_rping(site.red_roce, site.red)
    ib.stop("INT")
    roce.finish()
    share = site.gateway.guest.share
    for name, wanted, key in (("ib", "infiniband.bth.opcode < 32 || infiniband.cm.req", 0x8001),
                              ("roce", "vlan.id == 10 && infiniband", 0xffff)):
        rows = [line.split() for line in packets.tshark(share / f"{name}.pcap", wanted, keys)]
        assert {int(field, 0) for row in rows for field in row} == {key}
        assert sum(len(row) == 2 for row in rows) == 2


def test_two_limited_members_reach_only_full_ones(site):
    limited = site.red_roce.at(LIMITED_PEER)
    assert site.peer(LIMITED_PEER, 10)["membership"] == "limited"
    traffic.small_rping(limited, site.red)
    traffic.small_rping(site.guest, site.red_roce)

    dropped, counted, traps = site.drops("partition"), site.constraint_errors(1), site.traps(259)
    began = time.monotonic()
    limited.run(f"! ping -q -I {LIMITED_PEER} -c 100 -i 0.01 -W 0.5 {site.guest.address}")
    assert site.drops("partition") >= dropped + 100
    assert site.constraint_errors(1)["out"] >= counted["out"] + 100
    assert wait_for("a trap", lambda: site.traps(259) - traps) <= time.monotonic() - began + 2

    dropped = site.drops("partition")
    listener = site.guest.serve(f"rping -s -a {site.guest.address}", 7174)
    client = limited.start(f"exec rping -c -I {LIMITED_PEER} -a {site.guest.address}")
    wait_for("the request", lambda: site.drops("partition") > dropped)
    assert site.guest.run("rdma resource show cm_id link ib_a | grep -c CONNECT || true") == "0\n"
    client.stop("KILL")
    listener.stop("KILL")

    refused = site.drops("bad_pkey")
    site.guest.run(f"""! ping -c 1 -W 0.3 {LIMITED_PEER}
                       ip route add {LIMITED_PEER} via 192.0.2.254; ping -c 1 -W 30 192.0.2.254
                       ! ping -c 1 -W 0.3 {LIMITED_PEER}; ip route del {LIMITED_PEER}""")
    assert site.drops("bad_pkey") >= refused + 2

    site.make_guest("full")
    traffic.ping(site.guest, limited)
    traffic.small_rping(limited, site.guest)
    site.make_guest("limited")


def test_a_limited_peer_with_the_gateways_own_address_does_not_limit_the_gateway(site):
    site.gateway.run(f"ip addr add {LIMITED_PEER}/32 dev ibgw0.10")
    try:
        site.guest.run(f"ip neigh flush dev child; ping -c 1 -W 10 {LIMITED_PEER}")
    finally:
        site.gateway.run(f"ip addr del {LIMITED_PEER}/32 dev ibgw0.10")
        site.guest.run("ip neigh flush dev child")


def test_a_roce_host_reaches_no_address_of_another_partition(site):
    only_blue = site.blue.at("192.0.2.77")
    only_blue.run(f"ip addr add {only_blue.address}/24 dev child")
    traffic.ping(site.blue_roce, only_blue)
    site.red_roce.run(f"! ping -c 2 -i 0.2 -W 0.3 {only_blue.address}")
    only_blue.run(f"ip addr del {only_blue.address}/24 dev child")


@pytest.mark.parametrize("pkey", [0x8001, 0x0002], ids=["full", "blue"])
def test_a_host_cannot_send_with_a_key_that_its_port_lacks(site, pkey):
    traffic.ping(site.guest, site.red_roce)
    before = site.constraint_errors(1)["in"]
    with filtering(site.link, rewriting(lambda packet: in_red(packet) and with_pkey(packet, pkey))):
        site.guest.run(f"! ping -c 3 -i 0.1 -W 0.3 {PEER}")
    assert site.constraint_errors(1)["in"] >= before + 3


@pytest.mark.soak
def test_a_host_can_send_as_a_full_member_once_it_is_one(site):
    with filtering(site.link, rewriting(lambda sent: in_red(sent) and with_pkey(sent, 0x8001))):
        site.make_guest("full")
        traffic.small_rping(site.guest, site.red_roce)
    site.make_guest("limited")


def ipoib_qpn(node):
    return int(mac_of(node, "child").replace(":", "")[2:8], 16)


@pytest.mark.parametrize("prefix", [0x10, 0x01], ids=["linux", "rfc4755"])
def test_a_peer_cannot_connect_to_ipoib(site, prefix):
    traffic.ping(site.red_roce, site.red)
    request = packets.cm_request(0x1200 + prefix, 0x4300 + prefix,
                                 service_id=prefix << 56 | ipoib_qpn(site.red))
    before = site.net.stats()
    with first_frame(site.red_roce, "vlan", f"udp dst port 4791 and src {HOST}") as answer:
        send_routed(site, packets.roce(request))
    mad = packets.roce_in_frame(answer)[48:]
    assert (mad[17], mad[28:32]) == (packets.CM_REJ, bytes([0, 0, 0x12, prefix]))
    after = site.net.stats()
    assert after["drops"]["forbidden"] == before["drops"]["forbidden"] + 1
    assert after["cm_to_ib"] == before["cm_to_ib"]


def test_a_peer_cannot_send_a_datagram_to_ipoib(site):
    """The second belongs to a flow that the first has put in the cache."""
    before = site.net.stats()
    send_routed(site, *(packets.roce(packets.datagram(ipoib_qpn(site.red), qkey, bytes(32)))
                        for qkey in (packets.RDMA_UDP_QKEY, packets.IPOIB_QKEY)))
    wait_for("the refusal", lambda: site.drops("forbidden") == before["drops"]["forbidden"] + 1)
    assert site.net.stats()["to_ib_packets"] == before["to_ib_packets"] + 1


@pytest.fixture
def second(site):
    """Each tenant's host has a second address."""
    for host, roce in (site.red, site.red_roce), (site.blue, site.blue_roce):
        host.run(f"ip addr add {SECOND}/24 dev child")
        traffic.ping(roce, host.at(SECOND))
    yield site.red.at(SECOND)
    for host in site.red, site.blue:
        host.run(f"ip addr del {SECOND}/24 dev child")


def goes_on(site, writer):
    before = site.net.stats()["to_roce_packets"]
    wait_for("traffic", lambda: writer.ended.is_set() or
             site.net.stats()["to_roce_packets"] > before + 200)
    assert not writer.ended.is_set(), writer.output


def test_a_host_cannot_borrow_the_address_of_anothers_connection(site, second):
    traffic.ping(site.guest, site.red_roce)
    lid = site.peer(PEER, 10)["lid"]
    with traffic.flood(site.red_roce, second) as writer:
        qpn = next(qp["lqpn"] for qp in site.red_roce.json("rdma -j resource show qp link rxe0/1")
                   if qp["type"] == "RC")

        def to_that_qp(packet):
            if in_red(packet) and int.from_bytes(packet[2:4], "big") == lid:
                header = packets.bth(packets.SEND_ONLY, qpn, pkey=1)
                return packet[:8] + header + b"mine" + packet[24:]

        with first_frame(site.red_roce, "vlan", f"udp[20:4] = 0x{b'mine'.hex()}") as seen, \
                filtering(site.link, rewriting(to_that_qp)):
            site.guest.run(f"! ping -c 1 -W 0.1 {PEER}")
        assert socket.inet_ntoa(packets.roce_in_frame(seen)[12:16]) == site.guest.address
        goes_on(site, writer)


def test_a_full_table_of_connections_rejects_a_new_one_and_only_in_its_partition(site, second):
    def from_another_peer(messages):
        send_routed(site, *(packets.roce(message, LIMITED_PEER, SECOND) for message in messages))

    numbers = range(0x10000, 0x10000 + MAX_CONNECTIONS)
    with traffic.flood(site.red_roce, second) as writer:
        writer.signal("STOP")
        from_another_peer(packets.cm_reply(number, 1, qpn=number) for number in numbers)
        writer.signal("CONT")
        goes_on(site, writer)
        refused = site.drops("cm_table_full")
        assert refused > 0

        for client, server in (site.red_roce, second), (second, site.red_roce):
            listener = server.serve(f"rping -s -a {server.address}", 7174)
            assert "REJECTED" in client.run(
                f"rping -c -C 1 -I {client.address} -a {server.address} 2>&1 || true")
            listener.stop("KILL")
        assert site.drops("cm_table_full") == refused + 2
        traffic.small_rping(site.red_roce, site.red)
        traffic.small_rping(site.blue_roce, site.blue.at(SECOND))

        from_another_peer(packets.cm_message(packets.CM_DREQ, number, 1) for number in numbers[:8])
        traffic.small_rping(second, site.red_roce)
        goes_on(site, writer)


def test_no_tenant_answers_for_the_subnet_administrator(site):
    """The answers have the SA's LID and the right IDs, but red's key. They are about blue."""
    def blue_joined():
        return next(row["joined"] for row in site.gateway.json("ibgwctl -j partition show ibgw0")
                    if row["vlan"] == 20)

    def in_reds_name(packet):
        if packet[13:16] == b"\0\0\1" and packet[29] == 0x03 and packet[31] & 0x80:
            ids.add(int.from_bytes(packet[36:44], "big"))
            return with_pkey(packet, 0x0001)

    ids = set()
    site.gateway.run("ibgwctl partition del ibgw0 pkey 2")
    with filtering(site.link, rewriting(in_reds_name)):
        refused = site.drops("bad_pkey")
        site.gateway.run("""ibgwctl partition add ibgw0 pkey 2 vlan 20
                            ibgwctl peer add ibgw0 198.51.100.0/30 vlan 20""")
        wait_for("answers", lambda: blue_joined() or
                 (len(ids) > 2 and site.drops("bad_pkey") > refused + 3))
        believed = blue_joined()
    wait_for("the true answer", blue_joined)
    site.blue.until(f"ip neigh flush dev child; ping -c 1 -W 1 {PEER}")
    assert not believed
    assert all(abs(one - other) > 1 << 16 for one in ids for other in ids - {one})


@pytest.fixture
def tenant(site):
    """A namespace whose root is a tenant's."""
    site.gateway.guest.run("ip netns add tenant")
    yield Node(site.gateway.guest, "tenant")
    site.gateway.guest.run("ip netns del tenant")


def test_a_tenants_namespace_cannot_take_the_interface_of_another_vlan(site, tenant):
    index = site.gateway.json("ip -j link show ibgw0")[0]["ifindex"]
    site.gateway.run("ip link add link ibgw0 name own index 200 netns tenant type vlan id 30")
    tenant.run(f"""ip link add link own name middle index {index} type vlan id 5
                   ip link add link middle name top address 02:00:00:00:00:20 type vlan id 20""")
    try:
        site.blue.run(f"ping -c 1 -W 5 {PEER}")
        traffic.small_rping(site.blue, site.blue_roce)
    finally:
        tenant.run("ip link del own")
    traffic.small_rping(site.blue, site.blue_roce)


def test_the_root_of_a_user_namespace_cannot_send_in_another_vlan(site):
    """With a VLAN interface of the gateway's it could, so it gets a veth into its VRF."""
    def arrivals():
        return [host.counters()["drop_unknown_qp"] for host in (site.red, site.blue)]

    container = site.gateway.start("exec unshare -Urn sh -c 'echo $$ ready; exec sleep inf'")
    container.expect("ready")
    pid = container.output.split()[0]
    inside = f"nsenter -t {pid} -U -n"
    site.gateway.run(f"""ip link add link ibgw0 name own netns {pid} type vlan id 30
        ip link add near up master red type veth peer far netns {pid}; {inside} ip link set far up
        {inside} ip link set own type vlan reorder_hdr off""")
    assert "give it a veth" in site.gateway.run(f"! {inside} ip link set own up 2>&1")

    for host, roce in (site.red, site.red_roce), (site.blue, site.blue_roce):
        traffic.ping(roce, host)
    packet = packets.roce(packets.bth(packets.SEND_ONLY, qpn=0x7654))
    red, blue = arrivals()
    for vlans in [20], [0, 20], []:
        (site.gateway.guest.share / "frame").write_bytes(
            frame(mac_of(site.gateway, "near"), "02:00:00:00:00:01", packet, *vlans))
        site.gateway.run(f"{inside} socat -u - INTERFACE:far < /share/frame")
    wait_for("the untagged frame", lambda: arrivals()[0] > red)
    assert arrivals() == [red + 1, blue]
    site.gateway.run(f"{inside} ip link del own; ip link del near")
    container.stop("KILL")


def test_the_shortcut_gives_a_packet_the_priority_that_the_stack_does(site):
    """The uplink's VLAN shows it in the tag. A QP's first packets go through the stack."""
    def change(update, priority, pcp, verb):
        return f"""sysctl -q net.ipv4.ip_forward_update_priority={update}
                   ip link set ibgw0.10 type vlan ingress-qos-map 0:{priority}
                   ip link set eth0.10 type vlan egress-qos-map 5:{pcp}
                   ibgwctl shortcut {verb} ibgw0 eth0.10"""

    def received():
        link, = site.gateway.json("ip -s -j link show ibgw0.10")
        return link["stats64"]["rx"]["packets"]

    before, at_vlan = site.net.stats()["shortcut_to_roce"], received()
    with setting(site.gateway, change(0, 5, 6, "add"), change(1, 0, 0, "del")):
        capture = Tcpdump(site.red_roce, "eth0", "priorities.pcap", "-s 128 -Q in")
        traffic.rping(site.red, site.red_roce, size=4000, count=3)
        capture.finish()
    assert received() - at_vlan > site.net.stats()["shortcut_to_roce"] - before > 10
    text = site.red_roce.run("tcpdump -e -n -r /share/priorities.pcap 2> /dev/null")
    assert set(re.findall(r"vlan 10, p (\d),.*\.4791: ", text)) == {"6"}


def test_a_tenants_namespace_cannot_teach_the_shortcut_of_an_uplink(site, tenant):
    """Red forwards a flow from an interface with the index of blue's uplink. Then blue sends it."""
    def arrivals():
        return [host.counters()["drop_unknown_qp"] for host in (site.red, site.blue)]

    packet = packets.roce(packets.bth(packets.SEND_ONLY, qpn=0x7654))
    uplink, = site.gateway.json("ip -j link show eth2.20")
    blues = frame(uplink["address"], mac_of(site.blue_roce, "vlan"), packet)
    traffic.ping(site.blue_roce, site.blue)
    site.gateway.run("ibgwctl shortcut add ibgw0 eth2.20; ip link set ibgw0.10 netns tenant")
    try:
        tenant.run(f"""ip link add near index {uplink['ifindex']} up type veth peer far index 300
                       ip link set far up; ip addr add 198.51.100.1/24 dev near
                       ip link set ibgw0.10 up; ip addr add 192.0.2.254/24 dev ibgw0.10
                       sysctl -q net.ipv4.ip_forward=1; ping -c 1 -W 30 {HOST}""")
        red, blue = arrivals()
        send(tenant, "far", *[frame(mac_of(tenant, "near"), mac_of(tenant, "far"), packet)] * 3)
        send(site.blue_roce, "vlan", blues)
        wait_for("the packets", lambda: sum(arrivals()) == red + blue + 4)
        assert arrivals() == [red + 3, blue + 1]
    finally:
        tenant.run("ip link set ibgw0.10 netns gateway")
        site.gateway.run("""ibgwctl shortcut del ibgw0 eth2.20; ip link set ibgw0.10 up master red
                            ip addr add 192.0.2.254/24 dev ibgw0.10""")


def test_the_firewall_of_a_tenants_namespace_sees_every_packet(site, tenant):
    def move(source, namespace, master):
        source.run(f"""for name in ibgw0.10 eth0.10; do
                           ip link set $name netns {namespace.namespace}; done""")
        namespace.run(f"""sysctl -q net.ipv4.ip_forward=1
            for name in ibgw0.10 eth0.10; do ip link set $name up {master}; done
            ip addr add 192.0.2.254/24 dev ibgw0.10; ip addr add 198.51.100.1/24 dev eth0.10""")
        site.red.until(f"ping -c 1 -W 1 {PEER}")

    move(site.gateway, tenant, "")
    try:
        tenant.run(nft("forward", "udp dport 4791 counter")[0])
        before = site.net.stats()
        traffic.rping(site.red, site.red_roce)
        after = site.net.stats()
        seen = int(re.search(r"packets (\d+)", tenant.run("nft list ruleset"))[1])
    finally:
        move(tenant, site.gateway, "master red")
    rose = {name: after[name] - before[name] for name in (
        "to_roce_packets", "to_ib_packets", "shortcut_to_roce", "shortcut_to_ib")}
    assert rose["shortcut_to_roce"] == rose["shortcut_to_ib"] == 0
    assert seen >= rose["to_roce_packets"] + rose["to_ib_packets"] > 100


def test_a_tap_under_macsec_can_neither_change_a_packet_nor_add_one(site, tenant):
    """The namespace is the uplink's far end, and what it sends on `wire` is the tap's."""
    def crossed():
        return site.net.stats()["to_ib_packets"] - before

    key = "0123456789abcdef" * 2
    site.gateway.run("""modprobe macsec
                        ip link add wire up master red type veth peer wire netns tenant""")
    near, far = mac_of(site.gateway, "wire"), mac_of(tenant, "wire")
    for node, other in (site.gateway, far), (tenant, near):
        node.run(f"""ip link set wire up; ip link add link wire macsec0 up type macsec encrypt on
                     sysctl -q net.ipv4.conf.wire.forwarding=0 net.ipv6.conf.wire.disable_ipv6=1
                     ip macsec add macsec0 tx sa 0 pn 1 on key 01 {key}
                     ip macsec add macsec0 rx port 1 address {other}
                     ip macsec add macsec0 rx port 1 address {other} sa 0 pn 1 on key 01 {key}""")
    site.gateway.run("ip link set macsec0 master red")
    traffic.ping(site.red_roce, site.red)
    plain = frame(near, far, packets.roce(packets.bth(packets.SEND_ONLY) + b"a secret" * 8))
    before = site.net.stats()["to_ib_packets"]
    with first_frame(tenant, "wire", f"ether dst {near}") as sealed:
        send(tenant, "macsec0", plain)
    wait_for("the true packet", crossed)
    assert b"a secret" not in sealed

    sealed[-24] ^= 1
    send(tenant, "wire", sealed)
    send(tenant, "wire", plain)
    send(tenant, "macsec0", plain)
    wait_for("the next true packet", lambda: crossed() > 1)
    assert crossed() == 2
    site.gateway.run("ip link del wire")


def test_a_peer_that_opensm_does_not_list_is_excluded_until_it_does(site):
    unlisted = site.red_roce.at("198.51.100.4")
    unlisted.run(f"ip addr add {unlisted.address}/24 dev vlan")
    site.gateway.run(f"ibgwctl peer add ibgw0 {unlisted.address} vlan 10")
    wait_for("its port", lambda: site.peer(unlisted.address, 10)["state"] == "excluded")
    refused = site.drops("bad_pkey")
    unlisted.run(f"! ping -c 1 -W 0.3 -I {unlisted.address} {HOST}")
    client = unlisted.start(f"exec rping -c -I {unlisted.address} -a {HOST}")
    wait_for("the request", lambda: site.drops("bad_pkey") > refused + 1)
    client.stop("KILL")
    site.make_guest("limited")
    site.net.wait_for_peer(unlisted.address)
    traffic.small_rping(unlisted, site.red)


def test_the_agents_honour_the_mkey(site):
    site.net.opensm.stop()
    site.guest.run("rm /var/log/opensm.log")
    site.start_opensm("m_key 0x1234\nm_key_protection_level 2\n")
    site.guest.until("grep -qs 'SUBNET UP' /var/log/opensm.log")
    for path in "0,1", "0,1,2", "0,1,11":
        query = f"smpquery -C ib_a -D portinfo {path} 0"
        site.guest.run(f"! {query} -t 100 && ! {query} -t 100 -y 0x1235")
        assert re.search(r"MkeyViolations:\.+[1-9]", site.guest.run(f"{query} -y 0x1234"))
    assert site.drops("bad_mkey") > 0 and site.red.counters()["drop_bad_mkey"] > 0
    wait_for("each node's trap", lambda: site.traps(256) >= 3)

    disable = "ibportstate -C ib_a -D 0,1 4 disable"
    site.gateway.run("ip link add spare up type dummy; ibgwctl port add ibgw0 carrier spare")
    site.guest.run(f"! {disable} -t 100")
    assert site.gateway.json("ibgwctl -j port show ibgw0")[3]["state"] == "down"
    site.guest.run(f"{disable} -y 0x1234")
    assert site.gateway.json("ibgwctl -j port show ibgw0")[3]["state"] == "disabled"
    site.wait_until_usable()


@pytest.fixture(scope="module")
def bridged(site):
    """The same tenants, in one bridge that filters VLANs. Red's uplink lets both VLANs in.

    Every port keeps VLAN 1. The gateway's host is kept silent, so that only a test's frames count.
    """
    site.gateway.run("""
        for name in ibgw0.10 ibgw0.20 eth0.10 eth2.20; do ip link del $name; done
        sysctl -q net.ipv6.conf.{all,default}.disable_ipv6=1 \\
            net.ipv4.igmp_link_local_mcast_reports=0
        ip link add br0 up type bridge vlan_filtering 1
        for dev in ibgw0 eth0 eth2; do ip link set $dev master br0; done
        for vlan in 10 20 30; do
            bridge vlan add dev ibgw0 vid $vlan; bridge vlan add dev eth0 vid $vlan
        done
        bridge vlan add dev eth2 vid 20""")
    for roce in site.red_roce, site.blue_roce:
        roce.run("ip route replace default dev vlan")
    return site


def test_two_tenants_have_the_same_addresses_in_one_bridge(bridged):
    rping_in_both(bridged)


def test_no_frame_poses_as_a_peer_of_another_vlan(bridged):
    data = packets.bth(packets.SEND_ONLY)
    assert inject(bridged, [20], "ib_red", data) == {"wrong_vlan"}
    assert inject(bridged, [30], "ib_red", data) == {"unknown_vlan"}
    assert inject(bridged, [20], "ib_blue", data, "198.51.100.4") == {"unknown_peer"}
    assert inject(bridged, [10], "ib_red", data[:2] + b"\x80\2" + data[4:]) == {"bad_pkey"}
    assert inject(bridged, [10], "ib_red", data) == {"to_ib_packets"}
    assert inject(bridged, [10], "ib_red", data, "198.51.100.4") == {"to_ib_packets"}


def test_a_second_tag_leads_into_no_partition(bridged):
    """The bridge takes VLAN 1's tag off. Blue's port lacks VLAN 10."""
    data = packets.bth(packets.SEND_ONLY)
    blues_port = bridged.blue_roce, "eth0"
    assert inject(bridged, [1, 10], "ib_red", data, at=blues_port) == {"unknown_vlan"}
    assert inject(bridged, [20, 10], "ib_blue", data, at=blues_port) == {"unsupported"}
    assert inject(bridged, [20], "ib_blue", data, at=blues_port) == {"to_ib_packets"}


def test_ethernet_cannot_manage_the_subnet(bridged):
    """`guest` runs the SA. Of all that is for QP0 and QP1, only connection management crosses."""
    traffic.ping(bridged.red_roce, bridged.guest)
    subnet, administration, performance, connection = 0x01, 0x03, 0x04, 0x07
    for_qp0 = packets.bth(packets.UD_SEND, qpn=0) + packets.mad(subnet, 0x15)[12:]
    for transport in (for_qp0, packets.mad(subnet, 0x15), packets.mad(administration, 0x35),
                      packets.mad(performance, 0x12)):
        assert inject(bridged, [10], "ib_a", transport) == {"forbidden"}
    assert inject(bridged, [10], "ib_a", packets.mad(connection, 0x14)) == {"cm_to_ib"}


@pytest.mark.soak
def test_removing_a_partition_under_traffic_leaves_the_other(bridged):
    with traffic.flood(bridged.red, bridged.red_roce) as background:
        pings = bridged.blue.start(f"exec ping -q -i 0.05 {PEER}")
        bridged.gateway.run("ibgwctl partition del ibgw0 pkey 2")
        assert {row["vlan"] for part in ("peer", "host", "partition")
                for row in bridged.gateway.json(f"ibgwctl -j {part} show ibgw0")} == {10}
        bridged.gateway.run(f"""ibgwctl partition add ibgw0 pkey 2 vlan 20
                                ibgwctl peer add ibgw0 {PEER} vlan 20""")
        wait_for("the peer", lambda: bridged.peer(PEER, 20)["state"] == "active")
        pings.stop()
        bridged.blue.until(f"ping -c 1 -W 1 {PEER}")
        assert not background.ended.is_set(), background.output
