# SPDX-License-Identifier: GPL-2.0-or-later
"""The shortcut must follow every change to Linux's forwarding, and to the gateway."""

import contextlib
import json
import re

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.topology import Routed
from support import traffic
from support.setting import setting

soak = pytest.mark.soak
HOST, PEER = "192.0.2.1", "198.51.100.2"
SHORTCUT, STACK, NOWHERE = "the shortcut", "the stack", "nowhere"


@pytest.fixture(scope="module", params=["6.12", pytest.param("6.1", marks=soak),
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


def test_verified_traffic_skips_the_ip_layer(net):
    def forwarded():
        return int(net.gateway.run("grep ^Ip: /proc/net/snmp").splitlines()[1].split()[6])

    before, forwarded_before = net.stats(), forwarded()
    traffic.verbs_check(net.roce, net.ib)
    after = net.stats()
    for side in "roce", "ib":
        crossed = after[f"to_{side}_packets"] - before[f"to_{side}_packets"]
        assert after[f"shortcut_to_{side}"] - before[f"shortcut_to_{side}"] > crossed * 0.8 > 100
    assert forwarded() - forwarded_before < crossed * 0.4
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
            ("ibgwctl shortcut del ibgw0 eth0", "ibgwctl shortcut add ibgw0 eth0", STACK),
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
        net.gateway.run(f"ip neigh del {PEER} dev eth0; ibgwctl shortcut del ibgw0 eth0")
        wait_for_path(net, True, STACK)
        assert frame() == by_shortcut and "ttl 63" in by_shortcut
    net.gateway.run("ibgwctl shortcut add ibgw0 eth0")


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
