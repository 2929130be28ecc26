# SPDX-License-Identifier: GPL-2.0-or-later
"""`ibgwctl save` and `apply` against the kernel. test_config_text.py has the file's syntax."""

import json
import random
import re

import pytest
import yaml

from ibgwlab.guest import wait_for
from ibgwlab.host import CHECKOUT
from ibgwlab.node import Node
from ibgwlab.topology import Routed
from support import traffic

VERSION_1 = (CHECKOUT / "tools/testing/released/config-v1.yaml").read_text()
# The versions differ only in their defaults.
RELEASED = VERSION_1.replace("version: 1", "version: 2")
# The first release took any unicast address for a peer.
RELEASED_PEERS = (CHECKOUT / "tools/testing/released/config-v1-peers.yaml").read_text()
NOTHING = "version: 2\ngateways: []\n"
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"

COMMANDS = """
    ibgwctl gateway add gw_b
    ibgwctl gateway add gw_a domain 7 id 3 speed hdr
    ibgwctl port add gw_a carrier cable3; ibgwctl port add gw_a carrier cable1 rate 2.5gbit
    ibgwctl port add gw_a carrier cable2 speed edr; ibgwctl port del gw_a 1
    ibgwctl uplink add gw_a up2 mode pause; ibgwctl uplink add gw_a up1 rate 900mbit
    ibgwctl qdisc add up3 rate 1gbit limit 256k
    ibgwctl qos set gw_a trust pcp storm-ms 0 stall-ms 700
    dcb pfc set dev gw_a prio-pfc 5:on delay 4000
    dcb ets set dev gw_a prio-tc 1:0 2:1 3:2 4:2 5:3 tc-tsa 4:strict 5:strict willing on \\
        tc-bw all:0 0:10 1:20 2:30 3:40 pg-bw 0:100 \\
        reco-prio-tc 1:1 reco-tc-tsa 0:ets reco-tc-bw 0:100
    dcb app add dev gw_a dscp-prio 46:5 default-prio 1; dcb app del dev gw_a dscp-prio 48:6
    dcb buffer set dev gw_a prio-buffer 1:0 buffer-size 0:1m 3:2m
    ibgwctl priority set gw_a 0 sl 8
    ibgwctl priority set gw_a 3 sl path ecn-min 20k ecn-max 100000 ecn-percent 5 xon 256k \\
        xoff 512k headroom 1m
    ibgwctl congestion set gw_a off rate 500mbit least-rate 2mbit interval-us 400 alpha-us 500 \\
        increase-us 600 increase-bytes 64k additive-step 750kbit hyper-step 10mbit gain 16 \\
        stages 3 max-flows 100 age 30
    ibgwctl telemetry set gw_a off sample 8 max-flows 200 age 40
    ibgwctl partition add gw_a pkey 0x8001 vlan 10
    ibgwctl peer add gw_a 2001:db8::2 mtu 1024; ibgwctl peer add gw_a 2001:db8:1::/64
    ibgwctl peer add gw_a 10.0.0.0/8 vlan 10 share 2 mtu 2048 max 50 age 60
    ibgwctl peer add gw_a 198.51.100.2 vlan 10 share 1; ibgwctl peer add gw_a 198.51.100.2"""

LINKS = "ip -o link | cut -d ' ' -f 1,2"


class Host(Node):
    def file(self, text):
        """The path in the guest of a new file with `text`, or with a tree as JSON."""
        path = self.guest.share / f"{len(list(self.guest.share.glob('*.yaml')))}.yaml"
        path.write_text(text if isinstance(text, str) else json.dumps(text))
        return f"/share/{path.name}"

    def apply(self, text, options=""):
        return self.run(f"ibgwctl apply {self.file(text)} {options}")

    def refusal(self, text, options=""):
        return self.run(f"! ibgwctl apply - {options} < {self.file(text)}")

    def saved(self):
        return self.run("ibgwctl save")

    def shown(self):
        """What the other commands see, so that save is not its own witness. A new gateway's states
        and groups settle by themselves, and are left out."""
        ours, dcb = self.run("""
            for part in gateway port partition peer prefix qos priority congestion telemetry; do
                ibgwctl -j $part show gw_a
            done
            ibgwctl -j qdisc show; echo
            for part in pfc ets app buffer; do dcb $part show dev gw_a; done""").split("\n\n")
        rows = [row | {"state": None, "groups": None}
                for line in ours.splitlines() for row in json.loads(line)]
        return sorted(map(str, rows)) + dcb.splitlines()

    def reach(self, tree):
        """Apply, and see that the system then means the same as the file."""
        path = self.file(tree)
        changes, saved, meant = map(json.loads, self.run(
            f"ibgwctl -j apply {path}; ibgwctl -j save; ibgwctl -j apply {path} --check"
        ).splitlines())
        assert saved == meant
        return [" ".join(filter(None, (each["action"], each["object"], each["name"])))
                for each in changes]


def gateways(*trees, **others):
    return {"version": 2, "gateways": list(trees), **others}


def gw_a(**parts):
    return gateways({"name": "gw_a", **parts})


def ports(*carriers):
    return [{"port": number, "carrier": name} for number, name in enumerate(carriers, 1)]


@pytest.fixture(scope="module", params=["6.12", pytest.param("6.1", marks=pytest.mark.soak)])
def host(request, open_lab):
    with open_lab(request.param) as lab:
        guest = lab.guest("all")
        guest.run("ip netns add config")
        host = Host(guest, "config")
        host.run("""{ printf 'link add cable%s type dummy\\n' 1 2 3 4
                      printf 'link add up%s mtu 1500 type dummy\\n' 1 2 3
                      echo 'link add jumbo mtu 9000 type dummy'; } | ip -b -""")
        yield host


def test_what_the_commands_made_is_saved_and_made_again(host):
    host.run(COMMANDS)
    shown = host.shown()
    assert host.saved() == RELEASED
    assert host.apply(RELEASED) == "nothing to change\n"
    assert host.run(f"ibgwctl apply {host.file(NOTHING)} > /dev/null; ibgwctl save; "
                    "ibgwctl gateway show; ibgwctl qdisc show") == NOTHING
    foretold = host.apply(RELEASED, "--dry-run")
    assert host.saved() == NOTHING
    assert host.apply(RELEASED) == foretold.replace("would ", "")
    assert "would add port 2 of gw_a: carrier cable1, rate 2500mbit\n" in foretold
    assert host.shown() == shown
    assert host.run("ibgwctl -j save | ibgwctl -j apply -; ibgwctl save") == "[]\n" + RELEASED


def test_a_file_of_version_1_gets_the_limits_of_its_release(host):
    host.apply(VERSION_1)
    assert host.saved() == host.run(f"ibgwctl apply --check {host.file(VERSION_1)}")
    assert [prefix["max"] for prefix in host.json("ibgwctl -j prefix show gw_a")] == [50, 1024]
    assert host.apply(VERSION_1) == "nothing to change\n"


def test_a_late_refusal_restores_everything(host):
    """An HCA's carrier looks free until the kernel is asked."""
    host.apply(RELEASED)
    host.run("rdma link add taken type ibgw netdev cable4")
    before = host.shown(), host.run(LINKS)
    wanted = RELEASED
    for old, new in {"carrier: cable2": "carrier: cable4", "gain: 16": "gain: 32",
                     "2m, auto": "3m, auto", "[3, 5]": "[3]", "dscp: 46": "dscp: 40",
                     "198.51.100.2\n  -": "198.51.100.9\n  -", "gw_b": "gw_c",
                     "rate: 900mbit": "rate: 800mbit", "up3": "jumbo"}.items():
        assert old in wanted
        wanted = wanted.replace(old, new)
    assert host.refusal(wanted) == (
        "ibgwctl: standard input:11: cannot replace port 3 of gw_a: the carrier already carries an "
        "InfiniBand link; the former configuration is restored\n")
    assert (host.shown(), host.run(LINKS)) == before
    assert host.run("rdma link del taken; ibgwctl save") == RELEASED


def test_a_gateway_is_made_anew_only_once_the_kernel_has_taken_the_rest(host):
    host.apply(RELEASED)
    links = host.run(LINKS)
    wanted = RELEASED.replace("id: 3", "id: 4")
    assert "cannot change priority 3 of gw_a: that headroom cannot hold" in host.refusal(
        wanted.replace("headroom: 1m", "headroom: 1k"))
    assert host.run(f"ibgwctl save; {LINKS}") == RELEASED + links
    change, = json.loads(host.apply(wanted, "-j"))
    assert change.pop("warning").startswith("the gateway is made anew")
    assert change == {"action": "replace", "object": "gateway", "name": "gw_a", "gateway": None,
                      "from": {"id": 3}, "to": {"id": 4}}
    assert host.saved() == wanted


@pytest.fixture
def router(host):
    host.apply(NOTHING)
    host.run("ip link add uplink up type dummy; ip addr add 198.51.100.1/24 dev uplink")
    yield host
    host.run("ip link del uplink")


SUBNET = """ip link set gw_a up; ip addr add 192.0.2.254/24 dev gw_a
            ip addr add 2001:db8:1::fe/64 dev gw_a nodad"""
HOST_ROUTES = "ip route add 192.0.2.77 dev uplink; ip route add 2001:db8:1::77 dev uplink"
OWN = "that address is the gateway's own"
BROADCAST = "that is not the unicast address of another host"
ON_LINK = "that address is in the InfiniBand subnet, and has no route by Ethernet"


def objections(changes):
    return {int(line): why for line, why in re.findall(r"line (\d+): added, but (.*)", changes)}


@pytest.mark.parametrize("before, expected", [
    ("true", {7: OWN}),
    (f"ibgwctl gateway add gw_a; {SUBNET}", {5: ON_LINK, 6: OWN, 7: OWN, 8: BROADCAST, 9: ON_LINK}),
    (f"ibgwctl gateway add gw_a; {SUBNET}; {HOST_ROUTES}", {6: OWN, 7: OWN, 8: BROADCAST}),
], ids=["at boot", "before the routes", "after the routes"])
def test_released_peers_apply_whatever_the_addresses_and_routes(router, before, expected):
    router.run(before)
    assert objections(router.apply(RELEASED_PEERS)) == expected
    assert router.run(f"ibgwctl apply {router.file(RELEASED_PEERS)}; ibgwctl save") == (
        "nothing to change\n" + RELEASED_PEERS.replace("version: 1", "version: 2").replace(
            "  peers:", "  congestion:\n    max-flows: 16384\n"
            "  telemetry:\n    max-flows: 16384\n  peers:"))


def test_released_peers_are_put_back_after_a_refusal(router):
    router.run(f"ibgwctl apply {router.file(RELEASED_PEERS)}; {SUBNET}")
    remade = re.sub(r"(address: .*\n)", r"\1    mtu: 512\n", RELEASED_PEERS)
    # The relay is made after the peers, since it has to wait for the port to go.
    router.run("ibgwctl port add gw_a carrier cable1")
    before = router.saved()
    refusal = router.refusal(remade + "  relay: {device: absent, port: 1}\n")
    assert "cannot add relay" in refusal and refusal.endswith("configuration is restored\n")
    assert router.saved() == before
    assert f"for a moment; line 5: added, but {ON_LINK}\n" in router.apply(remade)


@pytest.fixture(scope="module")
def net(host):
    return Routed.on_veth(host.guest).set_up(mtu=9000)


def test_a_peer_in_the_subnet_takes_no_address_and_works_once_its_route_comes(net):
    gateway, inside = Host(net.gateway.guest, "gateway"), net.roce.at("192.0.2.77")
    before = gateway.saved()
    traffic.ping(gateway, net.ib)
    heard = net.ib.start("exec tcpdump -Z root -lnQ in -i ib0 arp")
    heard.expect("listening")
    changes = gateway.apply(f"{before}  - {inside.address}\n  - {net.ib.address}\n")
    assert sorted(objections(changes).values()) == ["an InfiniBand host has that address", ON_LINK]
    for address in inside.address, net.ib.address:
        net.wait_for_peer(address)
    net.ib.run(f"! ping -c 1 -W 2 {inside.address}; ip neigh flush {inside.address}")
    assert f"{inside.address} is-at" not in heard.output
    gateway.run(f"ip route add {inside.address} dev eth0")
    inside.run(f"ip addr add {inside.address}/32 dev eth0")
    net.wait_for_peer(inside.address)
    traffic.cross(net, "small_rping", net.ib, inside)
    heard.expect(f"{inside.address} is-at")
    gateway.apply(before)
    heard.expect(f"tell {inside.address}")
    heard.stop("INT")
    assert f"tell {net.ib.address}," not in heard.output


def test_the_gateways_own_address_stays_at_its_port_though_a_peer_has_it(net):
    def place(address):
        net.ib.run(f"ping -c 1 -W 30 {address}")
        return net.ib.json(f"ip -j neigh show {address}")[0]["lladdr"]

    gateway, own = Host(net.gateway.guest, "gateway"), net.gateway.address
    before, port = gateway.saved(), place(own)
    assert list(objections(gateway.apply(f"{before}  - {own}\n")).values()) == [OWN]
    net.wait_for_peer(own)
    net.ib.run("ip neigh flush dev ib0")
    assert place(own) == port
    gateway.apply(before)

    # A host that knew the peer before the gateway took its address is told when it goes.
    late = "192.0.2.78"
    gateway.run(f"ip route add {late} dev eth0; ibgwctl peer add ibgw0 {late}")
    net.roce.run(f"ip addr add {late}/32 dev eth0")
    net.wait_for_peer(late)
    assert place(late) != port
    net.ib.run(f"ip neigh change {late} dev ib0 nud stale")
    gateway.run(f"ip addr add {late}/32 dev ibgw0; ibgwctl peer del ibgw0 {late}")
    wait_for("the news", lambda: port in net.ib.run(f"ip neigh show {late}"), timeout=20)
    gateway.run(f"ip addr del {late}/32 dev ibgw0; ip route del {late} dev eth0")


def test_traffic_and_unchanged_parts_are_left_alone(host, net):
    gateway = Host(host.guest, "gateway")
    gateway.run("ip link add spare up type dummy; ibgwctl peer add ibgw0 198.51.100.77")
    before = yaml.safe_load(gateway.saved())
    wanted = json.loads(json.dumps(before))
    wanted["gateways"][0].update(
        ports=["spare", "eth1"], peers=[net.roce.address, "198.51.100.78"], qos={"storm-ms": 300},
        partitions=[{"pkey": "0xffff", "vlan": 0}, {"pkey": 5, "vlan": 5}],
        priorities=[{"priority": 5, "xoff": "1m"}], pfc={"prio-pfc": [3, 5]})
    refused = json.loads(json.dumps(wanted))
    refused["gateways"][0].update(ports=[], peers=[], priorities=[{"priority": 5, "xoff": 1}])
    identity = f"""ip -o link show ibgw0 | cut -d : -f 1; ibgwctl -j gateway show | cut -d , -f -5
                   ibgwctl peer show ibgw0 | grep '^{net.roce.address} ' | tr -s ' '"""
    first = gateway.run(identity)
    events = gateway.start("exec ibgwctl -j monitor ibgw0")
    events.expect("monitoring")

    with traffic.flood(net.roce, net.ib, ack_timeout="path") as writer:
        changes = gateway.apply(wanted)
        assert "xoff is less than four packets" in gateway.refusal(refused)
        gateway.apply(before)
        packets = net.stats()["to_ib_packets"]
        wait_for("more verified traffic", lambda: net.stats()["to_ib_packets"] > packets + 300)
        assert not writer.ended.is_set(), writer.output
    assert "add port 2 of ibgw0: carrier spare\n" in changes
    assert changes.endswith("remove peer 198.51.100.77 of ibgw0\n")
    assert gateway.run(identity) == first and " active " in first
    events.expect("198.51.100.78")
    events.stop()
    assert [event for event in map(json.loads, events.output.splitlines()[1:])
            if event["port"] == 1 or event["address"] == net.roce.address] == []
    gateway.apply(NOTHING)


@pytest.mark.soak
def test_what_is_wrong_with_the_system_is_found_before_any_change(host):
    host.apply(NOTHING)
    host.run("""ip link add small mtu 500 type dummy; ip link add br0 type bridge
                ip link add bridged master br0 type dummy; tc qdisc add dev small root pfifo
                ip link property add dev cable1 altname other""")
    for part, cause in {
            "ports: [absent]": "there is no interface `absent`",
            "ports: [lo]": "`lo` is not an Ethernet interface",
            "ports: [small]": "the MTU of `small` is below 576",
            "ports: [bridged]": "`bridged` belongs to a bridge",
            "ports: [cable1, other]": "port 2 of gw_a has the same carrier as port 1",
            "uplinks: [small]": "`small` has another root qdisc; `tc qdisc del dev small root`",
            "\n- name: br0": "an interface `br0` exists"}.items():
        text = f"version: 2\ngateways:\n- name: gw_a\n  {part}\n"
        line = text.count("\n")
        assert f"standard input:{line}: {cause}" in host.refusal(text, "--dry-run")
    assert "carrier cable1" in host.apply(gw_a(ports=["other"]))
    assert host.apply(gw_a(ports=["other"])) == "nothing to change\n"
    host.run("ip link del small; ip link del bridged; ip link del br0")


@pytest.mark.soak
def test_a_speed_that_the_kernel_lacks_costs_no_gateway(host):
    host.reach(gw_a())
    if host.guest.kernel.name == "6.1":
        assert host.refusal(gw_a(speed="xdr")).endswith(":1: this kernel does not know XDR\n")
    else:
        assert host.reach(gw_a(speed="xdr")) == ["replace gateway gw_a"]


@pytest.mark.soak
def test_parts_trade_places(host):
    def two(first, second, **others):
        return gateways({"name": "gw_a", **first}, {"name": "gw_b", **second}, **others)

    def tenants(*pairs):
        return gw_a(partitions=[{"pkey": pkey, "vlan": vlan} for pkey, vlan in pairs],
                    peers=[{"address": "10.0.0.1", "vlan": vlan} for _, vlan in pairs])

    host.reach(gw_a(ports=ports("cable1", "cable2")))
    assert host.reach(gw_a(ports=ports("cable2", "cable1"))) == ["replace port 1", "replace port 2"]
    host.reach(two({"ports": ports("cable1"), "uplinks": ["up1"]}, {}, qdiscs=["up2"]))
    host.reach(two({}, {"ports": ports("cable1"), "uplinks": ["up1", "up2"]}))
    host.reach(two({"id": 1, "uplinks": [{"interface": "up1", "mode": "pause"}]}, {"id": 2},
                   qdiscs=["up2"]))
    host.reach(two({"id": 2, "uplinks": ["up1"]}, {"id": 1}))
    assert host.reach(gateways({"name": "gw_c", "id": 2, "uplinks": ["up1"]}))[-2:] == [
        "add gateway gw_c", "add uplink up1"]
    host.reach(tenants((1, 10), (2, 20), (3, 30)))
    assert "replace peer 10.0.0.1 vlan 10" in host.reach(tenants((2, 10), (1, 20), (3, 40)))
    host.reach(gw_a(prefixes=["10.0.0.0/24", "10.0.1.0/24"]))
    host.reach(gw_a(prefixes=["10.0.0.0/16"]))


@pytest.mark.soak
def test_full_tables_are_exchanged(host):
    def full(n):
        return gateways(
            {"name": "gw_a", "peers": [f"10.{n}.{i // 256}.{i % 256}" for i in range(1024)],
             "prefixes": [f"11.{n}.{i}.0/24" for i in range(64)],
             "partitions": [{"pkey": 1 + n * i, "vlan": n * i} for i in range(32)]},
            *({"name": f"gw{n}_{i}"} for i in range(7)))

    host.reach(full(1))
    assert sum(change.startswith("remove peer") for change in host.reach(full(41))) == 1024
    host.reach(gateways())


@pytest.mark.soak
def test_settings_that_block_each_other_find_an_order(host):
    def thresholds(size="auto", **values):
        return {"priorities": [{"priority": 3, **values}],
                "buffer": {"buffer-size": ["auto"] * 3 + [size] + ["auto"] * 4}}

    def pace(rate, least):
        return gw_a(ports=[{"port": 1, "carrier": "cable1", "rate": rate}],
                    congestion={"least-rate": least})

    states = [gw_a(**thresholds("1m", xon="800k")), gw_a(**thresholds(xoff="4m")),
              gw_a(**thresholds("1m", xon="800k")), gw_a(**thresholds(headroom=1)),
              gw_a(**thresholds(xoff=8000), uplinks=["up1"]), gw_a(**thresholds(headroom=1)),
              gw_a(**thresholds(xoff=8000), uplinks=["up1"]),
              gw_a(**thresholds(xoff="1m"), uplinks=["jumbo"]),
              pace("10gbit", "1gbit"), pace("10mbit", "1mbit"), pace("10gbit", "1gbit"), gw_a()]
    host.reach(gw_a())
    links = host.run(LINKS)
    for state in states:
        host.reach(state)
    # dcbnl takes the size that it shows as no change.
    derived = host.json("ibgwctl -j priority show gw_a")[3]["size"]
    assert host.reach(gw_a(**thresholds(derived))) == ["change buffer"]
    assert host.run(LINKS) == links


def random_gateway(draw):
    def some(choices):
        return draw.sample(choices, draw.randrange(len(choices)))

    def depths():
        return {key: draw.choice(values) for key, values in {
            "xoff": [8000, "300k", "4m"], "xon": ["5k", "200k"], "headroom": ["8k", "40k", "2m"],
        }.items() if draw.random() < 0.4}

    return gw_a(
        ports=[{"port": number, "carrier": carrier, "rate": draw.choice(["none", "5mbit", "1gbit"])}
               for number, carrier in zip(draw.sample(range(1, 4), 3),
                                          some(["cable1", "cable2", "cable3"]))],
        uplinks=some(["up1", "up2", "jumbo"]), pfc={"prio-pfc": some([2, 3, 4])},
        priorities=[{"priority": priority, **depths()} for priority in some([2, 3, 4])],
        buffer={"prio-buffer": [0, 1, 2, draw.choice([2, 3]), 4, 5, 6, 7],
                "buffer-size": [draw.choice(["auto", "auto", "400k", "8m"]) for _ in range(8)]},
        congestion={"least-rate": draw.choice(["auto", "auto", "100mbit"])},
        peers=some(["10.0.0.1", "10.0.0.2", "10.0.0.3"]))


@pytest.mark.soak
def test_a_file_that_suits_a_new_gateway_suits_any_and_others_change_nothing(host):
    draw = random.Random(1)
    paths = [host.file(random_gateway(draw)) for _ in range(60)]
    blank = host.file(gw_a())
    good = host.run(f"""for path in {' '.join(paths)}; do
                            ibgwctl apply {blank} > /dev/null
                            if ibgwctl apply $path > /dev/null 2>&1; then echo $path; fi
                        done""", timeout=900).split()
    assert 15 <= len(good) <= len(paths) - 10
    host.run(f"""for path in {' '.join(paths + good[::-1])}; do
                     echo $path; expected=$(ibgwctl save)
                     if ibgwctl apply $path > /dev/null; then
                         expected=$(ibgwctl apply $path --check)
                     else
                         [[ ' {' '.join(good)} ' != *" $path "* ]]
                     fi
                     [ "$(ibgwctl save)" = "$expected" ]
                 done""", timeout=900)


@pytest.mark.soak
def test_odd_names_survive(host):
    names = [b"\xff\xfe", b"a\\x41", b"\x1b[31m", b"no", b"0x10", b"#'\"{&*", b"null",
             "é\u2028😀".encode()]
    words = " ".join("$'" + "".join(f"\\x{byte:02x}" for byte in name) + "'" for name in names)
    host.apply(NOTHING)
    host.run(f"""ibgwctl gateway add $'-\\x01\\x80'
                 for name in {words}; do
                     ip link add name "$name" type dummy
                     ibgwctl port add $'-\\x01\\x80' carrier "$name"
                 done""")
    shown = "ibgwctl -j port show $'-\\x01\\x80'"
    before, saved = host.run(shown), host.saved()
    assert [port["carrier"] for port in yaml.safe_load(saved)["gateways"][0]["ports"]] == [
        "\\xff\\xfe", "a\\x5cx41", "\\x1b[31m", "no", "0x10", "#'\"{&*", "null", "é\u2028😀"]
    assert "\x1b" not in host.apply(NOTHING) + host.apply(saved)
    assert (host.run(shown), host.saved()) == (before, saved)
    host.apply(NOTHING)
    host.run(f'for name in {words}; do ip link del dev "$name"; done')


def traced(event, request):
    """Runs a program, in its own process, with an event at one of its netlink requests."""
    return f"strace -D -o /tmp/trace -e sendmsg -e inject=sendmsg:{event}:when={request}"


@pytest.mark.soak
def test_a_failure_at_any_request_leaves_the_old_or_the_new(host):
    old = host.file(gw_a(ports=ports("cable1"), uplinks=["up1"], peers=["10.0.0.1"]))
    new = host.file(gw_a(ports=ports("cable2"), peers=["10.0.0.2"], pfc={"prio-pfc": [4]}, app=[],
                         partitions=[{"pkey": 1, "vlan": 0}]) | {"qdiscs": ["up1"]})
    requests = int(host.run(f"""ibgwctl apply {old} > /dev/null
        strace -o /tmp/trace -e sendmsg ibgwctl apply {new} > /dev/null
        ibgwctl apply {old} > /dev/null; grep -c sendmsg /tmp/trace"""))
    errors = host.run(f"""expected=$(ibgwctl save)
        for n in $(seq {requests}); do
            if {traced("error=EIO", "$n")} ibgwctl apply {new} > /dev/null; then
                [ "$(ibgwctl apply {new})" = "nothing to change" ]
                ibgwctl apply {old} > /dev/null
            fi
            [ "$(ibgwctl save)" = "$expected" ]
        done""", timeout=900)
    assert errors.count("the former configuration is restored\n") >= 10
    assert "cannot remove peer 10.0.0.1 of gw_a" in errors


@pytest.mark.soak
def test_a_signal_or_a_second_apply_does_not_split_an_apply(host):
    first, second = (host.file(gw_a(peers=[f"10.0.{n}.{i}" for i in range(100)])) for n in (1, 2))
    host.reach(gateways())
    changes = host.run(f"""rm -f /tmp/trace
        {traced("signal=STOP", 50)} ibgwctl apply {first} > /dev/null & one=$!
        until grep -qs 'stopped by SIGSTOP' /tmp/trace; do sleep 0.1; done
        lines=$(ibgwctl peer show gw_a | wc -l); (( lines > 1 && lines < 100 ))
        ibgwctl apply {second} & two=$!
        until ls -l /proc/$two/fd | grep 'net:' > /dev/null; do sleep 0.1; done
        kill -TERM $one; kill -CONT $one
        wait $one || echo "ended by $(kill -l $?)"
        wait $two; ibgwctl apply {second}""")
    assert changes.count("remove peer 10.0.1.") == 100
    assert "ended by TERM\n" in changes and changes.endswith("nothing to change\n")


@pytest.mark.soak
def test_run_time_state_is_neither_saved_nor_touched(host):
    tree = gw_a(peers=[{"address": "10.0.0.1", "share": 1}])
    host.reach(tree)
    saved = host.saved()
    host.run("""ibgwctl share set gw_a 1 owner; ip addr add 192.0.2.9/24 dev gw_a
                ip link set gw_a mtu 2000 up; rdma link add own type ibgw netdev cable4
                # This empties dcbnl's table for every interface with the index.
                ip netns add twin; index=$(ip -o link show gw_a | cut -d : -f 1)
                ip -n twin link add same index $index type dummy; ip -n twin link del same""")
    assert host.saved() == saved
    tree["gateways"][0]["qos"] = {"trust": "pcp"}
    assert host.reach(tree) == ["change qos"]
    assert host.json("ibgwctl -j share show gw_a")[0]["role"] == "owner"
    link, = host.json("rdma link del own; ip -j -4 addr show gw_a")
    assert (link["mtu"], link["addr_info"][0]["local"]) == (2000, "192.0.2.9")


@pytest.mark.soak
def test_a_lost_gateway_is_rebuilt_and_reported(host):
    host.apply(RELEASED)
    host.guest.run("ibgwctl gateway add elsewhere domain 7 id 4")
    refusal = host.refusal(RELEASED.replace("id: 3", "id: 4"))
    assert "another gateway on this machine has that id" in refusal
    assert "restored, but a gateway had to be made anew" in refusal
    assert host.saved() == RELEASED
    host.guest.run("ibgwctl gateway del elsewhere")


@pytest.mark.soak
def test_anyone_may_look_and_the_example_applies(host):
    host.apply(RELEASED)
    host.run(f"install -m 755 $(which ibgwctl) /tmp; install -m 644 {host.file(NOTHING)} /tmp/none")
    assert host.run(f"{NOBODY} /tmp/ibgwctl save") == RELEASED
    assert "would remove gateway gw_a" in host.run(
        f"{NOBODY} /tmp/ibgwctl apply --dry-run /tmp/none")
    assert host.run(f"! {NOBODY} /tmp/ibgwctl apply /tmp/none").endswith(
        "needs CAP_NET_ADMIN; nothing was changed\n")
    host.run("ip link add eth0 type veth peer eth1")
    example = (CHECKOUT / "Documentation/examples/ibgw.yaml").read_text()
    assert "add port 1 of ibgw0: carrier eth1\n" in host.apply(example)
    assert host.apply(example) == "nothing to change\n"
    host.apply(NOTHING)
