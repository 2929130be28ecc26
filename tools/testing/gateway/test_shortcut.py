# SPDX-License-Identifier: GPL-2.0-or-later
"""The shortcut must follow every change to Linux's forwarding, and to the gateway. Outside
TestByDefault, an operator has named the uplink."""

import contextlib
import json
import re

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.topology import Routed
from support import observers, traffic
from support.observers import nft
from support.setting import setting

soak = pytest.mark.soak
HOST, PEER = "192.0.2.1", "198.51.100.2"
SHORTCUT, STACK, NOWHERE = "the shortcut", "the stack", "nowhere"
BOTH = {"roce", "ib"}
DROP, MARK, LAST = "udp dport 4791 drop", "skbedit mark 7", 2 ** 31 - 1
XTABLES = "export XTABLES_LIBDIR=$(echo /programs/usr/lib/*/xtables)"
WITH_SYSFS = "ip netns exec gateway"
RPS = f"{WITH_SYSFS} tee /sys/class/net/ibgw0/queues/rx-0/rps_cpus"


@pytest.fixture(scope="module", params=["6.12", pytest.param("6.1", marks=soak),
                                        pytest.param("latest", marks=soak),
                                        pytest.param("debug", marks=soak)])
def net(request, open_lab):
    with open_lab(request.param) as lab:
        net = Routed.on_veth(lab.guest("all")).set_up(mtu=9000)
        net.gateway.run("ibgwctl shortcut add ibgw0 eth0")
        yield net


@contextlib.contextmanager
def flowing(net, to_roce):
    """Datagrams of one flow, which nothing stops."""
    lid = net.gateway.json("ibgwctl -j peer show ibgw0")[0]["lid"]
    traffic.ping(net.gateway.at("192.0.2.254"), net.ib)
    job = (net.ib.start(f"exec nice flows ib ib_a 1 <<< {lid}") if to_roce else
           net.roce.start(f"exec nice flows roce {HOST} 1 <<< {PEER}"))
    yield
    assert not job.ended.is_set(), job.output
    job.stop("KILL")


def path_taken(net, to_roce):
    """By the next few hundred packets that arrive."""
    side, devs = ("roce", "eth1 eth0") if to_roce else ("ib", "eth0 eth1")
    # Straight from /proc, `read` seeks after each line, and loses its place if a number has grown.
    lines = net.gateway.run(f"""set -- {devs}
        bytes() {{ while read -r -a row; do [ ${{row[0]}} != $1: ] || echo ${{row[$2]}}
                   done <<< "$(< /proc/net/dev)"; }}
        look() {{ ibgwctl -j stats ibgw0; bytes $2 9; }}
        sleep 0.2; look $@; start=$(bytes $1 1)
        until (($(bytes $1 1) > start + 1000000)); do sleep 0.05; done; look $@""").splitlines()
    before, sent_before, after, sent_after = map(json.loads, lines)
    crossed, short = (after[name] - before[name] for name in (f"to_{side}_packets",
                                                              f"shortcut_to_{side}"))
    if not short and (not crossed or sent_after - sent_before < 100000):
        return NOWHERE
    return SHORTCUT if short > crossed / 2 else STACK if not short else "both"


def wait_for_path(net, to_roce, path):
    wait_for(f"packets to take {path}", lambda: path_taken(net, to_roce) == path)


def unnamed(net):
    return setting(net.gateway, "ibgwctl shortcut del ibgw0 eth0",
                   "ibgwctl shortcut add ibgw0 eth0")


def needs_netfilter(net):
    if net.gateway.guest.kernel.name == "debug":
        pytest.skip("the debug kernel has no netfilter")


def test_verified_traffic_passes_a_firewall_by(net):
    needs_netfilter(net)
    with setting(net.gateway, *nft("forward", "udp dport 4791 counter")):
        before = net.stats()
        traffic.verbs_check(net.roce, net.ib)
        after = net.stats()
        seen = int(re.search(r"packets (\d+)", net.gateway.run("nft list table inet seer"))[1])
    for side in "roce", "ib":
        crossed = after[f"to_{side}_packets"] - before[f"to_{side}_packets"]
        assert after[f"shortcut_to_{side}"] - before[f"shortcut_to_{side}"] > crossed * 0.8 > 100
    assert 0 < seen < crossed * 0.4
    traffic.both_ways(net, traffic.ping)


@pytest.mark.parametrize("to_roce, change, undo, path", [
    (True, f"ip route add blackhole {PEER}", f"ip route del {PEER}", NOWHERE),
    (False, "tc qdisc add dev ibgw0 root pfifo", "tc qdisc del dev ibgw0 root", STACK),
    (False, f"ip neigh replace {HOST} dev ibgw0 lladdr 2:0:0:0:0:9",
     f"ip neigh del {HOST} dev ibgw0", NOWHERE),
    *(pytest.param(*case, marks=soak) for case in [
        (False, f"ip route add blackhole {HOST}", f"ip route del {HOST}", NOWHERE),
        (False, "ip rule add iif eth0 prohibit", "ip rule del iif eth0", NOWHERE),
        (True, "ip link set eth0 mtu 1500", "ip link set eth0 mtu 9000", NOWHERE),
        (True, "ip link set ibgw0 down", "ip link set ibgw0 up", NOWHERE),
        *((to_roce, *rest) for to_roce in (True, False) for rest in [
            ("sysctl -q net.ipv4.ip_forward=0", "sysctl -q net.ipv4.ip_forward=1", NOWHERE),
            (f"ibgwctl peer del ibgw0 {PEER}", f"ibgwctl peer add ibgw0 {PEER}", NOWHERE)])])])
def test_a_change_takes_effect_at_once(net, to_roce, change, undo, path):
    with flowing(net, to_roce):
        wait_for_path(net, to_roce, SHORTCUT)
        net.gateway.run(change)
        taken = path_taken(net, to_roce)
        net.gateway.run(undo)
        assert taken == path
        wait_for_path(net, to_roce, SHORTCUT)


@soak
@pytest.mark.parametrize("to_roce", [True, False])
def test_the_firewall_applies_again_once_the_name_is_deleted(net, to_roce):
    needs_netfilter(net)
    with flowing(net, to_roce):
        wait_for_path(net, to_roce, SHORTCUT)
        with setting(net.gateway, *nft("forward", "udp dport 4791 drop")), unnamed(net):
            assert path_taken(net, to_roce) == NOWHERE


@soak
@pytest.mark.parametrize("to_roce", [True, False])
def test_ipsec_is_not_passed_by(net, to_roce):
    if net.gateway.guest.kernel.name == "debug":
        pytest.skip("the debug kernel has no IPsec")
    with flowing(net, to_roce):
        wait_for_path(net, to_roce, SHORTCUT)
        net.gateway.run("ip xfrm policy add proto udp dport 4791 dir out action block")
        taken = path_taken(net, to_roce)
        net.gateway.run("ip xfrm policy flush")
        assert taken == NOWHERE


@soak
@pytest.mark.parametrize("to_roce", [True, False])
def test_the_subnet_manager_can_take_a_partition_away(net, to_roce):
    def partitions(line):
        net.ib.run(f"mkdir -p /etc/opensm; echo '{line}' > /etc/opensm/partitions.conf")
        net.opensm.signal("HUP")

    with flowing(net, to_roce):
        wait_for_path(net, to_roce, SHORTCUT)
        partitions("Default=0x7fff, ipoib : ALL=limited;")
        net.gateway.until("ibgwctl peer show ibgw0 | grep -q limited")
        net.ib.until("grep -q 0x7fff /sys/class/infiniband/ib_a/ports/1/pkeys/0")
        delivered = net.ib.counters()["drop_unknown_qp"]
        taken = path_taken(net, to_roce)
        partitions("Default=0x7fff, ipoib : ALL=full;")
        assert taken == NOWHERE or not to_roce and delivered == net.ib.counters()["drop_unknown_qp"]
        wait_for_path(net, to_roce, SHORTCUT)


def test_frames_leave_as_linux_would_send_them_and_follow_the_neighbour(net):
    def frame():
        text = net.roce.run("tcpdump -t -e -v -n -c 1 -i eth0 udp port 4791 2> /dev/null")
        assert "bad cksum" not in text
        return text

    with flowing(net, True):
        wait_for_path(net, True, SHORTCUT)
        by_shortcut = frame()
        net.gateway.run(f"ip neigh replace {PEER} dev eth0 lladdr 2:0:0:0:0:7")
        assert path_taken(net, True) == SHORTCUT and "> 02:00:00:00:00:07" in frame()
        net.gateway.run(f"ip neigh del {PEER} dev eth0")
        with unnamed(net), observers.capture(net.gateway, "ibgw0"):
            wait_for_path(net, True, STACK)
            assert frame() == by_shortcut and "ttl 63" in by_shortcut


def test_a_copy_for_an_uplinks_headroom_is_counted(net):
    """Tunnels within tunnels want more of it than a link's frames have."""
    def rises():
        after = net.stats()
        return [after[name] - before[name] for name in ("shortcut_to_roce", "payload_copies")]

    if net.gateway.guest.kernel.name == "debug":
        pytest.skip("the debug kernel has no VXLAN")
    with setting(net.gateway, f"""ip link add vx0 up mtu 9000 type dummy
            for n in 1 2 3 4; do
                ip link add vx$n up type vxlan id $n dstport 4789 dev vx$((n - 1)) remote 10.0.0.$n
            done
            ip neigh add {PEER} dev vx4 lladdr 2:0:0:0:0:7; ip route add {PEER} dev vx4
            ibgwctl shortcut add ibgw0 vx4""", "ip link del vx0"):
        before = net.stats()
        with flowing(net, True):
            wait_for("the shortcut", lambda: rises()[0] > 100)
        short, copies = rises()
    assert copies == pytest.approx(short, rel=0.2)


def test_a_peers_port_counts_them_and_can_be_reset(net):
    def packets():
        text = net.ib.run(f"perfquery -x {lid} 1")
        return [int(re.search(rf"Port{path}Pkts:\.*(\d+)", text)[1]) for path in ("Rcv", "Xmit")]

    lid = net.gateway.json("ibgwctl -j peer show ibgw0")[0]["lid"]
    net.ib.run(f"perfquery -x -R {lid} 1")
    before = net.stats()
    traffic.rping(net.roce, net.ib)
    counted, after = packets(), net.stats()
    # The rest are connection management, and the questions themselves.
    for count, side in zip(counted, ("roce", "ib")):
        assert 0 < count - (after[f"to_{side}_packets"] - before[f"to_{side}_packets"]) < 30
    assert min(counted) > 45


def rises(net, change=":"):
    """Of the gateway's counters and of the bytes that it sends, from just after a change until a
    few hundred packets have arrived on each side."""
    lines = net.gateway.run(f"""
        bytes() {{ while read -r -a row; do [ ${{row[0]}} != $1: ] || echo ${{row[$2]}}
                   done <<< "$(< /proc/net/dev)"; }}
        look() {{ ibgwctl -j stats ibgw0; bytes eth0 9; bytes eth1 9; }}
        {change}
        look
        for dev in eth0 eth1; do
            start=$(bytes $dev 1); until (($(bytes $dev 1) > start + 500000)); do sleep 0.02; done
        done
        look""").splitlines()[-6:]
    before, after = ({**json.loads(stats), "sent_to_roce": int(roce), "sent_to_ib": int(ib)}
                     for stats, roce, ib in (lines[:3], lines[3:]))
    return {name: after[name] - before[name] for name in after if isinstance(after[name], int)}


def sides_by_shortcut(rose):
    """Each side's packets must take it nearly all, or not at all."""
    for side in BOTH:
        assert not 0 < rose[f"shortcut_to_{side}"] < rose[f"to_{side}_packets"] * 0.7, rose
    return {side for side in BOTH if rose[f"shortcut_to_{side}"]}


def wait_for_both(net):
    def ready():
        rose = rises(net)
        return all(rose[f"shortcut_to_{side}"] > rose[f"to_{side}_packets"] * 0.9 > 0
                   for side in BOTH)

    wait_for("both directions to take the shortcut", ready)


def tc(dev, direction, action="drop"):
    return (f"tc qdisc add dev {dev} clsact; tc filter add dev {dev} {direction} protocol ip "
            f"u32 match ip dport 4791 0xffff action {action}", f"tc qdisc del dev {dev} clsact")


def sysctl(name, value):
    return f"sysctl -q {name}={value}", f"sysctl -q {name}=0"


def soaked(*cases):
    return [pytest.param(*case, marks=soak) for case in cases]


class TestByDefault:
    """Nobody has named the uplink, and packets flow both ways."""

    @pytest.fixture(scope="class", autouse=True)
    def both_ways(self, net):
        needs_netfilter(net)
        with unnamed(net), flowing(net, True), flowing(net, False):
            yield

    @pytest.fixture(autouse=True)
    def on_the_shortcut(self, net, both_ways):
        wait_for_both(net)

    @pytest.mark.parametrize("reason, sides, commands", [
        ("firewall", BOTH, nft("forward", DROP)),
        ("firewall", {"roce"}, nft("ingress device ibgw0", DROP, "netdev")),
        ("filter", {"ib"}, tc("ibgw0", "egress")),
        ("ipsec", BOTH, ("ip xfrm policy setdefault fwd block",
                         "ip xfrm policy setdefault fwd accept")),
        ("ipsec", BOTH, ("ip xfrm policy add proto udp dir fwd action block",
                         "ip xfrm policy flush")),
        (None, {"ib"}, nft("ingress device eth0", DROP, "netdev", LAST)),
        (None, {"ib"}, (f"ip rule add fwmark 7 prohibit; {tc('eth0', 'ingress', MARK)[0]}",
                        f"ip rule del fwmark 7; {tc('eth0', 'ingress')[1]}")),
        *soaked(
            ("firewall", BOTH, nft("prerouting", DROP)),
            ("firewall", BOTH, nft("postrouting", DROP)),
            ("firewall", {"ib"}, nft("egress device ibgw0", DROP, "netdev")),
            ("firewall", BOTH, (f"{XTABLES}; iptables-nft -A FORWARD -p udp -j DROP",
                                "nft flush ruleset")),
            ("filter", {"roce"}, tc("ibgw0", "ingress")),
            ("ipsec", BOTH, ("ip xfrm policy setdefault out block",
                             "ip xfrm policy setdefault out accept")),
            (None, {"ib"}, tc("eth0", "ingress")),
            (None, {"roce"}, tc("eth0", "egress")),
            (None, {"roce"}, nft("egress device eth0", DROP, "netdev")),
            (None, BOTH, ("ip rule add ipproto udp dport 4791 prohibit", "ip rule del dport 4791")),
            (None, BOTH, ("sysctl -q net.ipv4.ip_forward=0", "sysctl -q net.ipv4.ip_forward=1")))])
    def test_no_packet_gets_past_a_new_rule(self, net, reason, sides, commands):
        with setting(net.gateway, ":", commands[1]):
            rose = rises(net, commands[0])
        assert {side for side in BOTH if rose[f"sent_to_{side}"] < 20000} == sides
        assert rose["to_ib_packets"] == 0 or "ib" not in sides
        # On some kernels, clsact alone counts as a filter in both directions.
        assert reason in (None, "filter") or sides_by_shortcut(rose) == BOTH - sides
        assert not reason or "roce" not in sides or rose[f"no_shortcut_{reason}"] > 100

    @pytest.mark.parametrize("reason, sides, observer", [
        ("capture", BOTH, lambda node: observers.capture(node, "ibgw0")),
        ("rps", {"roce"}, lambda node: setting(node, f"{RPS} <<< 1", f"{RPS} <<< 0")),
        *soaked(
            ("capture", BOTH, lambda node: observers.capture(node, "any")),
            ("firewall", BOTH, lambda node: setting(node, *nft("input", "ct state new accept"))),
            ("firewall", BOTH, lambda node: setting(
                node, "nft 'table ip seer { chain c { type nat hook postrouting priority 0; }; }'",
                "nft delete table ip seer")),
            ("firewall", {"roce"}, lambda node: setting(
                node, "nft 'table inet seer { flowtable f { hook ingress priority 0; "
                "devices = { ibgw0 }; }; }'", "nft delete table inet seer")),
            ("filter", {"roce"}, lambda node: observers.bpf(node, "ibgw0", observers.XDP)),
            ("filter", {"roce"}, lambda node: observers.bpf(node, "ibgw0", observers.TCX_INGRESS)),
            ("filter", {"ib"}, lambda node: observers.bpf(node, "ibgw0", observers.TCX_EGRESS)),
            ("uplink", {"ib"}, lambda node: observers.bpf(node, "eth0", observers.XDP)),
            ("qdisc", {"ib"}, lambda node: setting(node, "tc qdisc add dev ibgw0 root pfifo",
                                                   "tc qdisc del dev ibgw0 root")),
            (None, set(), lambda node: observers.capture(node, "eth0")),
            (None, set(), lambda node: setting(node, *nft("input", "udp dport 4791 drop"))))])
    def test_an_observer_gets_its_packets_and_is_named(self, net, reason, sides, observer):
        with observer(net.gateway):
            rose = rises(net)
        assert sides_by_shortcut(rose) == BOTH - sides
        assert all(rose[f"sent_to_{side}"] > 100000 for side in BOTH)
        assert not reason or rose[f"no_shortcut_{reason}"] == pytest.approx(
            sum(rose[f"to_{side}_packets"] for side in sides), rel=0.2)

    @soak
    def test_the_uplinks_own_chain_sees_each_packet_once(self, net):
        """Without a route, the shortcut gives every packet back to Linux."""
        with setting(net.gateway, *nft("ingress device eth0", "counter", "netdev")), \
                setting(net.gateway, f"ip route add blackhole {HOST}", f"ip route del {HOST}"):
            counts = [int(word) for word in net.gateway.run("""for look in 1 2; do sleep 0.5
                nft list table netdev seer | grep -Eo 'packets [0-9]+' | cut -d' ' -f2
                grep eth0: /proc/net/dev | awk '{ print $3 }'; done""").split()]
        assert counts[2] - counts[0] == pytest.approx(counts[3] - counts[1], rel=0.4)

    @soak
    def test_an_older_chain_of_the_last_priority_keeps_its_packets(self, net):
        """The gateway's hook goes with its last use, and then comes back in front of the chain."""
        if net.gateway.guest.kernel.name == "6.1":
            pytest.skip("Debian's Linux 6.1 cannot list its hooks")
        hooks = "nft list hooks netdev device eth0"
        with observers.through_the_stack(net.gateway):
            wait_for("the hook to go", lambda: "ibgw" not in net.gateway.run(hooks))
            net.gateway.run(nft("ingress device eth0", "counter", "netdev", LAST)[0])
        with setting(net.gateway, ":", "nft delete table netdev seer"):
            wait_for("the hook", lambda: "ibgw_inlet_hook" in net.gateway.run(hooks))
            rose = rises(net, f"nft add rule netdev seer c {DROP}")
        assert rose["to_ib_packets"] == 0

    def test_a_new_reverse_path_filter_applies_at_once(self, net):
        """Linux's routes stay valid when it is turned on."""
        with setting(net.gateway, f"ip route add {PEER} dev eth1", f"ip route del {PEER}"):
            wait_for("the shortcut", lambda: rises(net)["shortcut_to_ib"] > 100)
            on, off = sysctl("net.ipv4.conf.eth0.rp_filter", 1)
            with setting(net.gateway, ":", off):
                assert rises(net, on)["to_ib_packets"] == 0

    @pytest.mark.parametrize("add", [
        "type bridge; ip link set eth0 master upper", "link eth0 type macvlan",
        "type bond; ip link set eth0 down; ip link set eth0 master upper",
        *soaked(["link eth0 type macsec"])])
    def test_the_uplink_can_still_be_given_to_another_interface(self, net, add):
        with setting(net.gateway, ":", "ip link del upper; ip link set eth0 up mtu 9000"):
            net.gateway.run(f"ip link add upper {add}")
            assert "upper_upper" in net.gateway.run(f"{WITH_SYSFS} ls /sys/class/net/eth0")
            assert "bond" in add or rises(net)["shortcut_to_ib"] == 0


def test_linux_counts_what_it_has_not_seen(net):
    def counters():
        lines = [line.split() for line in net.gateway.run(
            "cat /proc/net/snmp /proc/net/netstat | grep -E '^Ip(Ext)?:'").splitlines()]
        return {name: int(value) for names, values in zip(lines[::2], lines[1::2])
                for name, value in zip(names[1:], values[1:])} | net.stats()

    before = counters()
    traffic.verbs_check(net.roce, net.ib)
    rose = {name: value - before[name] for name, value in counters().items()
            if isinstance(value, int)}
    crossed = rose["to_roce_packets"] + rose["to_ib_packets"]
    assert rose["shortcut_to_roce"] + rose["shortcut_to_ib"] > crossed * 0.8
    assert rose["flow_cache_hits"] == sum(rose[name] for name in rose if "shortcut_" in name)
    # The rest are connection management and the test's own TCP.
    for name in "InReceives", "ForwDatagrams":
        assert 0 <= rose[name] - crossed < 100
    assert rose["InECT0Pkts"] >= rose["to_roce_packets"]
    payload = rose["to_roce_bytes"] + rose["to_ib_bytes"]
    for name in "InOctets", "OutOctets":
        assert 44 * crossed <= rose[name] - payload < 80 * crossed + 30000


def test_shortcuts_are_refused_saved_and_go_with_their_interfaces(net):
    def names():
        return [row["name"] for row in net.gateway.json("ibgwctl -j shortcut show ibgw0")]

    net.gateway.run("""ip -batch <(printf 'link add d%s type dummy\\n' {0..8})
                       ip link add br9 type bridge; ip link set d0 master br9""")
    for words, reason in {"add ibgw0 eth0": "has a shortcut already", "add ibgw0 d0": "a bridge",
                          "add ibgw0 lo": "not an Ethernet", "add ibgw0 ibgw0": "not an Ethernet",
                          "del ibgw0 d1": "has no shortcut"}.items():
        assert reason in net.gateway.run(f"! ibgwctl shortcut {words} 2>&1")
    saved = net.gateway.run("ibgwctl save | tee /tmp/saved")
    assert saved.endswith("  shortcuts:\n  - interface: eth0\n")
    net.gateway.run("(cat /tmp/saved; printf '  - d%s\\n' {1..7}) | ibgwctl apply -")
    assert "limit of 8" in net.gateway.run("! ibgwctl shortcut add ibgw0 d8 2>&1")
    net.gateway.run("ip link del d1; ip link set d2 netns ib")
    assert names() == ["eth0", "d3", "d4", "d5", "d6", "d7"]
    net.gateway.run("""ibgwctl apply /tmp/saved; ibgwctl gateway add other
                       ibgwctl shortcut add other d3; ibgwctl gateway del other
                       ip link set d3 master br9""")
    assert names() == ["eth0"]


@soak
def test_ipv6_behind_a_router_and_on_a_vlan(net):
    ib, roce = net.ib.at("2001:db8:1::1"), net.roce.at("2001:db8:3::2")
    net.gateway.run(f"""sysctl -q net.ipv6.conf.all.forwarding=1
        ip link add link eth0 name eth0.5 up type vlan id 5; ibgwctl shortcut add ibgw0 eth0.5
        ip addr add 2001:db8:1::fe/64 dev ibgw0 nodad; ip addr add 2001:db8:2::1/64 dev eth0.5 nodad
        ip route add {roce.address} via 2001:db8:2::2; ibgwctl peer add ibgw0 {roce.address}""")
    ib.run(f"ip addr add {ib.address}/64 dev ib0 nodad; ip route add {roce.address} dev ib0")
    roce.run(f"""ip link add link eth0 name eth0.5 index 500 up type vlan id 5
                 ip addr add 2001:db8:2::2/64 dev eth0.5 nodad
                 ip addr add {roce.address}/128 dev eth0.5 nodad
                 ip route add 2001:db8:1::/64 via 2001:db8:2::1 src {roce.address}""")
    net.wait_for_peer(roce.address)
    roce.until(f"ping -c 1 -W 1 {ib.address}")
    before = net.stats()
    traffic.verbs_check(ib, roce)
    after = net.stats()
    assert all(after[name] > before[name] + 100 for name in ("shortcut_to_roce", "shortcut_to_ib"))
    if net.gateway.guest.kernel.name == "debug":
        return

    def forwarded():
        return int(net.gateway.run("grep Ip6OutForwDatagrams /proc/net/snmp6").split()[1])

    net.gateway.run("ibgwctl shortcut del ibgw0 eth0.5")
    for family, taken in ("ip", True), ("ip6", False):
        with setting(net.gateway, *nft("forward", family=family)):
            before, start = net.stats(), forwarded()
            traffic.verbs_check(ib, roce)
            rose = {name: net.stats()[name] - before[name] for name in (
                "shortcut_to_roce", "shortcut_to_ib", "to_roce_packets", "to_ib_packets")}
        assert all(rose[f"shortcut_to_{side}"] > 100 if taken else not rose[f"shortcut_to_{side}"]
                   for side in BOTH)
        assert 0 <= forwarded() - start - rose["to_roce_packets"] - rose["to_ib_packets"] < 100

    net.gateway.run("ip -6 rule add pref 100 lookup 100")
    with traffic.flood(ib, roce) as writer:
        traffic.see_move(writer, lambda: net.stats()["shortcut_to_roce"], 100)
        net.gateway.run(f"ip route add prohibit {roce.address} table 100")
        before = net.stats()
        wait_for("more packets", lambda: net.stats()["to_roce_packets"] > before["to_roce_packets"])
        assert net.stats()["shortcut_to_roce"] == before["shortcut_to_roce"]
