# SPDX-License-Identifier: GPL-2.0-or-later
"""Each test causes a fault, sees `ibgwctl doctor` name it and nothing else, runs the printed fix,
and sees it clear. They share the README's gateway, which the last ones rebuild."""

import re

import pytest
from scapy.contrib.mac_control import MACControlClassBasedFlowControl
from scapy.layers.l2 import Ether

from ibgwlab.topology import IB_NET, ROCE_NET, Routed
from support import packets, traffic
from support.doctor import Doctor, Ethtool, mac_of, nft, send_frames

soak = pytest.mark.soak
HOST, PEER, PEER6 = "192.0.2.1", "198.51.100.2", "2001:db8:2::2"
PARTITIONS = "/etc/opensm/partitions.conf"


@pytest.fixture(scope="module")
def net(open_lab):
    with open_lab("6.12") as lab:
        yield Routed.on_veth(lab.guest("all")).set_up(mtu=9000)


@pytest.fixture
def gateway(net):
    return Doctor(net.gateway)


@pytest.fixture
def host(net):
    return Doctor(net.ib)


def until_shown(listing, pattern):
    return f"until ibgwctl {listing} show ibgw0 | grep -E '{pattern}'; do sleep 0.1; done"


def restart_opensm(net, settings=""):
    (net.ib.guest.share / "opensm.conf").write_text(f"transaction_timeout 1000\n{settings}\n")
    net.opensm.stop()
    net.ib.run("rm -f /var/log/opensm.log")
    net.opensm_options = "-F /share/opensm.conf"
    net.start_opensm()
    net.ib.until("grep -qs 'SUBNET UP' /var/log/opensm.log")


def test_a_healthy_fabric_has_no_problem_and_is_left_as_it_was(net, gateway, host):
    state = "ibgwctl peer show ibgw0; ip route; cut -d' ' -f1 /proc/modules"
    before = net.gateway.run(state)
    report = gateway.during(lambda: traffic.both_ways(net, traffic.small_rping))
    assert report.problems == [] and net.gateway.run(state) == before
    assert report.noted("not_checked") == []
    assert "not supported" in report.noted("no_physical_data")[0]["cause"]
    assert host().problems == []
    gateway.apply(report.noted("not_lossless")[0])
    report = gateway()
    assert report.problems == [] and report.noted("not_lossless") == []


@pytest.fixture
def uplink(net):
    net.gateway.run("ibgwctl uplink show ibgw0 | grep eth0 || ibgwctl uplink add ibgw0 eth0")


def test_one_address_is_explained(net, gateway):
    row, = net.gateway.json("ibgwctl -j peer show ibgw0")
    about, = gateway(f"{PEER} interval 0").about
    assert about.items() >= {**row, "role": "peer", "outside": "eth0", "ping": "answered"}.items()
    shown = net.gateway.run("ibgwctl doctor 198.51.100.9 interval 0 || echo status $?")
    assert re.search(r"problem not_a_peer: 198.51.100.9\n.*\n  fix: ibgwctl peer add ibgw0 "
                     r"198.51.100.9\n\n1 problem found\nstatus 1", shown), shown


@soak
def test_an_address_that_is_no_peer_and_a_peer_that_is_not_there(net, gateway, host):
    other = "198.51.100.3"
    net.roce.run(f"ip addr add {other}/24 dev eth0")
    gateway.cures("", "not_a_peer", other, f"{other} interval 0", slowly=True)
    net.gateway.run(f"ibgwctl peer del ibgw0 {other}")
    host.cures("", "not_a_peer", other, f"{other} interval 0", net.gateway, True, GATEWAY="ibgw0")
    assert host(f"{other} interval 0").about[0]["ping"] == "answered"
    assert gateway(f"{HOST} interval 0").about[0]["guid"] == net.ib.guid()
    assert gateway("192.0.2.77 interval 0").about[0]["role"] == "subnet"

    net.roce.run(f"ip addr del {other}/24 dev eth0")
    assert gateway(f"{PEER} interval 0", before="ip neigh flush dev eth0").problems == []
    gateway.cures("", "peer_unreachable", f"ibgw0 peer {other}")


@soak
def test_a_host_that_ignores_pings_is_not_learned(net, gateway):
    look = "198.51.100.65 interval 0"
    net.roce.run("ip addr add 198.51.100.65/24 dev eth0")
    about, = gateway(look, before="ibgwctl peer add ibgw0 198.51.100.64/26").about
    assert (about["role"], about["ping"]) == ("learnable", "answered")
    net.roce.run("sysctl -q net.ipv4.icmp_echo_ignore_all=1")
    gateway.cures("", "not_a_peer", "198.51.100.65", look, slowly=True)
    assert gateway(look).noted("peer_silent")
    net.roce.run("sysctl -q net.ipv4.icmp_echo_ignore_all=0")
    net.gateway.run("for peer in 65 64/26; do ibgwctl peer del ibgw0 198.51.100.$peer; done")


@pytest.mark.parametrize("fault, name, subject", [
    ("sysctl -q net.ipv4.ip_forward=0", "forwarding_off", "IPv4"),
    ("dcb pfc set dev ibgw0 prio-pfc all:off", "pfc_off", "ibgw0"),
    *(pytest.param(*case, marks=soak) for case in [
        ("ibgwctl priority set ibgw0 3 ecn-percent 0", "ecn_off", "ibgw0 priority 3"),
        ("sysctl -q net.ipv4.conf.eth0.forwarding=0", "forwarding_off", "eth0"),
        ("ibgwctl congestion set ibgw0 off", "ecn_off", "ibgw0"),
        (f"ip route add blackhole {PEER}", "no_route", f"ibgw0 peer {PEER}"),
        (f"ip route del {IB_NET}", "no_route", f"ibgw0 subnet {IB_NET}")])])
def test_a_setting_is_wrong(gateway, uplink, fault, name, subject):
    gateway.cures(fault, name, subject)


@soak
def test_a_routing_rule_refuses_rdma(net, gateway):
    gateway.cures("ip rule add priority 9 iif eth0 prohibit", "policy_drop", "eth0")
    traffic.small_rping(net.roce, net.ib)
    net.gateway.run("ip rule del priority 9; ip rule del priority 1")


def test_a_via_route_breaks_rdma_cm(net, host):
    net.ib.run(f"""ip route replace {ROCE_NET} via 192.0.2.254
                   ping -c 1 -W 30 {PEER}; if rping -c -a {PEER}; then exit 1; fi""")
    host.cures("", "via_route", f"route {ROCE_NET}")
    traffic.small_rping(net.ib, net.roce)


@soak
def test_a_hosts_other_routes(net, host):
    look = f"{PEER} interval 0"
    host.cures(f"ip route del {ROCE_NET}", "no_route", PEER, look)
    report = host(before=f"ip route del {PEER}; ip route add default via 192.0.2.254")
    assert report.only("no_route", PEER) and report.noted("via_route")
    host.cures("", "via_route", PEER, look)
    host.cures(f"""ip route del default; ip route del {PEER}; ip route add {ROCE_NET} dev ib0
                   ip route add 2001:db8:9::/64 via fe80::9 dev ib0 table 7 metric 5""",
               "via_route", "route 2001:db8:9::/64")
    host.apply(host(before="ip link set ib0 down").only("link_down", "ib0"))
    net.ib.run(f"ip route add {ROCE_NET} dev ib0")
    host.recovers()


@pytest.fixture
def firewall(net):
    yield
    net.gateway.run("nft flush ruleset")


def test_nftables_drops_rdma_though_ping_works(net, gateway, firewall):
    net.gateway.run(nft("ct state established accept\nmeta l4proto icmp accept", policy="drop"))
    traffic.ping(net.roce, net.ib)
    assert "policy of chain gate" in gateway.cures("", "firewall_drop",
                                                   "nft table inet wall")["cause"]
    traffic.small_rping(net.roce, net.ib)


def crosses(net):
    """What Linux itself does with a datagram to RoCEv2's port. A ping follows it, as the marker."""
    def seen():
        return sum(count for name, count in net.stats()["drops"].items()
                   if name in ("truncated", "bad_header", "bad_length"))

    before = seen()
    net.roce.run(f"echo > /dev/udp/{HOST}/4791; ping -c 1 -W 30 198.51.100.1")
    return seen() > before


SETS = f"set peers {{ type ipv4_addr; flags interval; elements = {{ {ROCE_NET} }}; }}\n"
INNER = "chain inner {\nudp dport 53 accept\nudp dport 4000-5000 %s\n}"
RULES = {
    "port": (nft("udp dport { 53, 4791 } reject"), True),
    "other-ports": (nft("udp dport != 4791 drop\ntcp dport 4791 drop\nudp dport < 1024 drop"),
                    False),
    "set": (nft("ip saddr @peers drop", more=SETS), True),
    "not-in-set": (nft('iifname "eth*" ip saddr != @peers drop\nip6 saddr ::/0 drop', more=SETS),
                   False),
    "jump": (nft('iif "eth0" oifname "ibgw0" jump inner', more=INNER % "drop"), True),
    "return": (nft("jump inner", more=INNER % "return\ndrop"), False),
    "goto": (nft("goto inner\naccept", policy="drop", more=INNER % "counter"), True),
    "map": (nft("ct state vmap { established : accept, new : drop }"), True),
    "pair": (nft("meta l4proto . th dport { udp . 4791 } accept", policy="drop"), False),
    "prerouting": (nft("udp dport 4791 drop", "prerouting", family="ip"), True),
    "input": (nft("udp dport 4791 drop", "input"), False),
    **{f"{program}-{name}": ("\n".join(f"{program} {rule}" for rule in rules), dropped)
       for program in ("iptables-nft", "iptables-legacy") for name, rules, dropped in [
           ("policy", ["-P FORWARD DROP",
                       "-A FORWARD -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT"], True),
           ("chain", ["-N inner", "-A inner -j LOG", f"-A FORWARD -i eth+ -s {ROCE_NET} -j inner",
                      "-A inner -p udp -m multiport --dports 9,4700:4800 -m comment --comment "
                      "'not \" -j ACCEPT' -j REJECT"], True),
           ("open", ["-A FORWARD -p udp ! --dport 4791 -j DROP", "-A FORWARD -p tcp -j DROP",
                     "-A FORWARD -i lo -j DROP"], False)]}}


@soak
@pytest.mark.parametrize("name", RULES)
def test_a_firewall_is_judged_as_linux_judges_it(net, gateway, firewall, name):
    rules, dropped = RULES[name]
    traffic.ping(net.roce, net.ib)
    try:
        report = gateway(before=rules)
        assert crosses(net) != dropped and report.noted("firewall_unsure") == []
        if dropped:
            gateway.apply(report.only("firewall_drop"))
            report = gateway()
        assert report.problems == [] and crosses(net)
    finally:
        if "legacy" in name:
            net.gateway.run("for step in -F -X '-P FORWARD ACCEPT'; do iptables-legacy $step; done")


@soak
def test_nat_and_a_rule_that_cannot_be_judged(gateway, firewall):
    gateway.cures(nft('oifname "eth0" masquerade', "postrouting", kind="nat"), "firewall_nat")
    report = gateway(before="nft flush ruleset\n" + nft("meta mark 7 accept", policy="drop"))
    assert report.only("rdma_blocked")["fix"] == report.noted("firewall_unsure")[0]["fix"]
    report = gateway(before="nft flush ruleset\n" + nft("meta mark 7 drop"))
    assert report.problems == []
    gateway.apply(report.noted("firewall_unsure")[0])
    assert gateway().noted("firewall_unsure") == []


@soak
def test_a_user_is_told_what_needs_root(net, firewall):
    user = Doctor(net.gateway, "setpriv --reuid 65534 --regid 65534 --clear-groups")
    report = user(before=nft("drop"))
    assert report.problems == []
    assert {note["object"] for note in report.noted("not_checked")} == {
        "ibgw0", "firewall", "ping", "addresses"}
    user(before="sysctl -q net.ipv4.ip_forward=0").only("forwarding_off")
    net.gateway.run("sysctl -q net.ipv4.ip_forward=1")


@soak
def test_the_reverse_path_filter(net, gateway, uplink):
    def stray():
        net.roce.run(f"ping -c 1 -W 0.1 -I 203.0.113.9 {HOST} || true")

    net.gateway.run("""ip link add other up mtu 9000 type dummy; ibgwctl uplink add ibgw0 other
                       ip route add default dev other; sysctl -q net.ipv4.conf.eth0.rp_filter=1""")
    net.roce.run("ip addr add 203.0.113.9/32 dev lo")
    assert gateway().problems == []
    gateway.apply(gateway.during(stray).only("reverse_path", "eth0"))
    assert gateway.during(stray).problems == []

    net.gateway.run(f"""ip route replace {PEER} dev other
                        sysctl -q net.ipv4.conf.all.rp_filter=1 net.ipv4.conf.eth0.rp_filter=0""")
    gateway.apply(gateway().only("reverse_path", "eth0"))
    assert "left by other" in gateway().only("peer_no_answer")["cause"]
    net.gateway.run("ip link del other; sysctl -q net.ipv4.conf.all.rp_filter=0")
    gateway.recovers()


@soak
@pytest.mark.parametrize("name", ["ibgw0", "eth0", "eth1"])
def test_an_interface_is_down(net, gateway, name):
    gateway.cures(f"ip link set {name} down", "link_down", name, slowly=True)
    net.wait_until_usable()


@soak
def test_the_far_end_of_the_cable_is_down(net, gateway, host):
    host.cures("ip link set eth1 down", "link_down", "eth1", slowly=True)
    net.ib.run("ip link set eth1 down")
    gateway.cures("", "no_carrier", "eth1", node=net.ib, slowly=True, IFACE="eth1")
    net.wait_until_usable()


@soak
def test_a_cable_has_nothing_at_one_end(net, gateway, host):
    net.gateway.run("ibgwctl port del ibgw0 1")
    host.cures("until grep DOWN /sys/class/infiniband/ib_a/ports/1/state; do sleep 0.1; done",
               "port_down", "ib_a/1", node=net.gateway, slowly=True, GATEWAY="ibgw0", IFACE="eth1")
    net.wait_until_usable()
    net.gateway.run("ip link add spare up type veth peer far netns ib; ip -n ib link set far up")
    gateway.cures("ibgwctl port add ibgw0 carrier spare", "port_down", "ibgw0 port 2", node=net.ib,
                  slowly=True, IFACE="far")
    net.gateway.run("ip link del spare; rdma link del ib_far || true")


@soak
def test_ports_are_disabled(net, gateway, host):
    gateway.cures("ibportstate -C ibgw0_ib -D 0,1 1 disable", "port_disabled", "ibgw0 port 1",
                  slowly=True)
    host.cures("ibportstate -C ib_a -D 0 1 disable", "port_disabled", "ib_a/1", slowly=True)
    net.wait_until_usable()
    lid, port = re.search(rf'^ *(\d+) +(\d+)\[.*"RoCE {PEER}"',
                          net.ib.run("iblinkinfo -C ib_a"), re.M).groups()
    gateway.cures(f"ibportstate -C ib_a {lid} {port} disable", "peer_disabled",
                  f"ibgw0 peer {PEER}", slowly=True)


@soak
def test_a_peers_mtu_is_above_the_uplinks(net, gateway):
    gateway.cures(f"""ip link set eth0 mtu 1500; ibgwctl peer del ibgw0 {PEER}
                      ibgwctl peer add ibgw0 {PEER} mtu 4096; {until_shown('peer', 'active')}""",
                  "mtu_mismatch", f"ibgw0 peer {PEER}", slowly=True)
    net.gateway.run(f"ip link set eth0 mtu 9000; {until_shown('peer', '4096 +active')}")


@soak
def test_other_mtus_disagree(net, gateway):
    gateway.cures(f"ip link set ibgw0 mtu 1500; {until_shown('peer', '1024 +active')}",
                  "mtu_mismatch", "ibgw0", slowly=True)
    net.gateway.run(until_shown("peer", "4096 +active"))
    net.roce.run("ip link set eth0 mtu 1500")
    problem = gateway.cures("", "mtu_mismatch", f"ibgw0 peer {PEER}", slowly=True)
    assert problem["fix"].endswith("mtu 1024")
    traffic.rping(net.ib, net.roce, count=1)

    def connect():
        net.roce.run(f"rping -c -a {HOST} || true")

    net.roce.run("ip link set eth0 mtu 9000")
    problem = gateway.during(connect).only("drops_rising", "ibgw0 cm_mtu")
    gateway.apply(problem, net.roce, IFACE="eth0", MTU="1500")
    assert gateway.during(lambda: traffic.small_rping(net.roce, net.ib)).problems == []
    net.roce.run("ip link set eth0 mtu 9000")
    net.gateway.run(f"ibgwctl peer del ibgw0 {PEER}")
    gateway.cures("", "no_peers", "ibgw0", slowly=True, ADDRESS=PEER)


@soak
def test_routes_and_addresses_are_missing(net, gateway):
    net.roce.run(f"ip route del {IB_NET}; ip addr add 203.0.113.2/32 dev lo")
    gateway.cures("", "no_return_route", f"ibgw0 peer {PEER}", node=net.roce)
    gateway.cures("ip -4 addr flush dev ibgw0", "no_address", "ibgw0", ADDRESS="192.0.2.254/24")
    gateway.cures("ibgwctl peer add ibgw0 203.0.113.0/28", "no_route",
                  "ibgw0 prefix 203.0.113.0/28", ROUTER=PEER)
    net.gateway.run("ibgwctl peer del ibgw0 203.0.113.0/28")


@soak
def test_ipv6(net, gateway, firewall):
    net.roce.run(f"""ip addr add {PEER6}/64 dev eth0 nodad
                     ip route add 2001:db8:1::/64 via 2001:db8:2::1""")
    gateway.cures(f"""ip addr add 2001:db8:2::1/64 dev eth0 nodad
                      ip addr add 2001:db8:1::fe/64 dev ibgw0 nodad; ibgwctl peer add ibgw0 {PEER6}
                      {until_shown('peer', f'{PEER6} .*active')}""", "forwarding_off", "IPv6")
    assert gateway(f"{PEER6} interval 0").about[0]["ping"] == "answered"
    gateway.cures("ip6tables-nft -P FORWARD DROP", "firewall_drop", "ip6tables-nft table filter")
    net.gateway.run(f"ibgwctl peer del ibgw0 {PEER6}")


@soak
def test_rdma_comes_from_an_address_that_is_no_peer(net, gateway):
    unknown = net.roce.at("198.51.100.4")

    def connect():
        before = net.stats()["drops"]["unknown_peer"]
        client = unknown.start(f"exec rping -c -I {unknown.address} -a {HOST}")
        net.gateway.until(f"ibgwctl stats ibgw0 | awk '/unknown_peer/ && $2 > {before}' | grep .")
        client.stop("KILL")

    unknown.run(f"ip addr add {unknown.address}/24 dev eth0")
    report = gateway.during(connect)
    assert "ibgw0 unknown_peer" in [note["object"] for note in report.noted("drops_rising")]
    gateway.apply(report.only("not_a_peer", unknown.address))
    net.wait_for_peer(unknown.address)
    assert gateway.during(lambda: traffic.small_rping(unknown, net.ib)).problems == []
    net.gateway.run(f"ibgwctl peer del ibgw0 {unknown.address}")


def burst(net, tos, size):
    """Datagrams that nobody answers, and then a ping behind them in the same queue."""
    net.roce.run(f"""head -c {size} /dev/zero | socat -u -b 1900 - UDP-SENDTO:{HOST}:9,tos={tos}
                     until ping -c 1 -W 1 -Q {tos} {HOST}; do :; done""")


@soak
def test_a_slow_port_causes_pauses_and_without_pfc_drops(net, gateway, uplink):
    net.roce.run("ibgwctl qdisc add eth0")
    traffic.ping(net.roce, net.ib)
    net.gateway.run("ibgwctl port set ibgw0 1 rate 1mbit")
    problem = gateway.during(lambda: burst(net, 32, 2_000_000)).only("drops_rising",
                                                                     "ibgw0 buffer_full")
    gateway.apply(problem)
    problem = gateway.during(lambda: burst(net, 32, 900_000)).only("pauses_rising",
                                                                   "ibgw0 priority 1")
    gateway.apply(problem)
    assert gateway.during(lambda: burst(net, 32, 900_000)).problems == []
    net.roce.run("ibgwctl qdisc del eth0")
    net.gateway.run("dcb pfc set dev ibgw0 prio-pfc 1:off")


@soak
def test_pauses_arrive_and_crc_errors_explain_them(net, gateway, uplink):
    """The pauses are real frames. The CRC errors are the mock's, written for the test."""
    def pause():
        net.roce.run("for each in 1 2 3; do socat -u OPEN:/share/pause INTERFACE:eth0; done")

    share = net.gateway.guest.share
    (share / "pause").write_bytes(bytes(Ether(dst="01:80:c2:00:00:01", src="02:00:00:00:00:01") /
                                        MACControlClassBasedFlowControl(c3_enabled=1,
                                                                        c3_pause_time=100)))
    problem = gateway.during(pause).only("pauses_rising", "eth0")
    assert "received 3 pauses" in problem["cause"]
    gateway.apply(problem)
    assert net.gateway.json("ibgwctl -j uplink show ibgw0")[0]["rate"] == 5 * 10 ** 9
    assert gateway.during(lambda: traffic.ping(net.roce, net.ib)).problems == []

    Ethtool(share / "nic").errors(crc=9)
    (share / "only").mkdir()
    (share / "only/ethtool").write_text(
        '#!/bin/sh\ncase "$*" in *eth0*) exec /share/nic/ethtool "$@"; esac; exit 1\n')
    (share / "only/ethtool").chmod(0o755)
    report = Doctor(net.gateway, "PATH=/share/only:$PATH").during(pause)
    assert "9 CRC errors came with 3 pauses" in report.only("crc_with_pauses", "eth0")["cause"]


@soak
def test_a_hosts_hca_loses_frames(net, host):
    def lose():
        net.gateway.run(f"""tc qdisc add dev eth1 root netem loss 100%
                            ping -c 1 -W 0.1 {HOST} || true; tc qdisc del dev eth1 root
                            until ping -c 1 -W 1 {HOST}; do :; done""")

    traffic.ping(net.gateway, net.ib)
    problem = host.during(lose).only("drops_rising", "ib_a/1 link_lost_frame")
    assert "eth1" in host.apply(problem)
    assert host.during(lambda: traffic.ping(net.gateway, net.ib)).problems == []


@soak
def test_a_nics_own_pfc_is_off(net, uplink):
    """The real dcb, turned to a second gateway's interface, stands in for a NIC that has PFC."""
    directory = net.gateway.guest.share / "dcb"
    directory.mkdir()
    (directory / "dcb").write_text('#!/bin/bash\nexec ip netns exec ib /ibgw/tools/lab/guest/dcb '
                                   '"${@/eth0/nic}"\n')
    (directory / "dcb").chmod(0o755)
    net.ib.run("ibgwctl gateway add nic; dcb pfc set dev nic prio-pfc all:off")
    Doctor(net.gateway, "PATH=/share/dcb:$PATH").cures("", "pfc_off", "eth0")
    net.ib.run("ibgwctl gateway del nic")


@soak
@pytest.mark.parametrize("octal", [r"a\047\044(b)\073\052=", r"\055\033[2J\377\042\134"])
def test_a_name_of_any_bytes_is_quoted(net, gateway, uplink, octal):
    name = f"\"$(printf '{octal}')\""
    net.roce.run("""ip link add odd mtu 9000 up type veth peer odd netns gateway mtu 9000
                    ip addr add 10.9.0.2/24 dev odd; rdma link add rxe1 type rxe netdev odd
                    ip rule add from 10.9.0.2 table 9
                    ip route add default via 10.9.0.1 table 9""")
    net.gateway.run(f"""ip link set odd name {name}; ip addr add 10.9.0.1/24 dev {name}
                        ibgwctl peer add ibgw0 10.9.0.2 mtu 1024""")
    net.wait_for_peer("10.9.0.2")
    assert "\033" not in net.gateway.run("ibgwctl doctor interval 0 || true")
    gateway.apply(gateway().only("link_down"))
    gateway.cures("", "pfc_off")
    gateway.cures(f"echo 0 > /proc/sys/net/ipv4/conf/{name}/forwarding", "forwarding_off")
    net.gateway.run(f"ibgwctl peer del ibgw0 10.9.0.2; ip link del dev {name}")
    net.roce.run("ip rule del table 9")


@soak
def test_the_subnet_manager_does_not_sweep(net, gateway):
    restart_opensm(net, "sweep_on_trap FALSE\nsweep_interval 0")
    gateway.recovers()
    gateway.cures(f"ibgwctl peer del ibgw0 {PEER}; ibgwctl peer add ibgw0 {PEER}", "peer_no_lid",
                  f"ibgw0 peer {PEER}", node=net.ib, slowly=True)
    gateway.cures(f"""ip link add spare up type veth peer far netns ib; ip -n ib link set far up
                      ibgwctl port add ibgw0 carrier spare
                      ip netns exec ib rdma link add ib_far type ibgw netdev far
                      {until_shown('port', 'spare .* init')}""",
                  "port_inactive", "ibgw0 port 2", node=net.ib, slowly=True)
    net.gateway.run("rdma link del ib_far; ip link del spare")
    restart_opensm(net)


@soak
@pytest.mark.parametrize("where", ["gateway", "host"])
def test_the_subnet_manager_has_died(net, gateway, host, where):
    net.opensm.stop()
    try:
        if where == "gateway":
            assert "does not answer" in host().only("no_subnet_manager", "ib_a/1")["cause"]
            gateway.cures("", "no_subnet_manager", "ibgw0", slowly=True)
        else:
            net.ib.run("ibportstate -C ib_a -D 0 1 reset || true")
            net.ib.until("grep -q INIT /sys/class/infiniband/ib_a/ports/1/state")
            host.cures("", "no_subnet_manager", "ib_a/1", slowly=True)
    finally:
        net.ib.run("""for pid in $(pidof opensm); do
                          kill $pid
                          while grep -qs 'State:.[^Z]' /proc/$pid/status; do sleep 0.1; done
                      done""")
        restart_opensm(net)
    gateway.recovers()


@soak
def test_a_tenant_in_a_vrf_and_its_p_key(net, gateway, host, uplink):
    net.roce.run("""ip link add link eth0 name eth0.10 up type vlan id 10
                     ip addr add 10.10.0.2/24 dev eth0.10
                     ip route add 10.11.0.0/24 via 10.10.0.1""")
    net.gateway.run("ibgwctl partition add ibgw0 pkey 0x8001 vlan 10")
    report = gateway()
    assert report.problems == [] and report.noted("pkey_mismatch")
    problem = gateway.cures(f"""ip link add red up type vrf table 10
        ip link add link ibgw0 name ibgw0.10 up master red type vlan id 10
        ip link add link eth0 name eth0.10 up master red type vlan id 10
        ip addr add 10.11.0.254/24 dev ibgw0.10; ip addr add 10.10.0.1/24 dev eth0.10
        ibgwctl peer add ibgw0 10.10.0.2 vlan 10; {until_shown('peer', 'excluded')}""",
                            "pkey_mismatch", "ibgw0 partition 0x0001", node=net.ib, slowly=True)
    assert "peer 10.10.0.2 and the gateway port" in problem["cause"]
    host.cures("""ip link add child link ib0 type ipoib pkey 0x8001; ip link set child up
                  ip addr add 10.11.0.1/24 dev child; ip route add 10.10.0.0/24 dev child""",
               "pkey_mismatch", "child", node=net.ib, slowly=True)
    assert "child" in host.cures("ip route del 10.10.0.0/24", "no_route", "10.10.0.2")["fix"]
    send_frames(net.roce, [packets.rocev1_frame(mac_of(net.gateway, "eth0"), "10.10.0.2", to)
                           for to in (HOST, "10.11.0.1")], "eth0.10")
    assert "dropped: 1" in gateway().only("rocev1", "ibgw0 sender 10.10.0.2 vlan 10")["cause"]
    traffic.small_rping(net.ib.at("10.11.0.1"), net.roce.at("10.10.0.2"))
    traffic.small_rping(net.ib, net.roce)

    about, = gateway("10.10.0.2 vlan 10 interval 0").about
    assert (about["vrf"], about["outside"], about["ping"]) == ("red", "eth0.10", "answered")
    gateway.cures("sysctl -q net/ipv4/conf/ibgw0.10/forwarding=0", "forwarding_off", "ibgw0.10")
    gateway.cures("ip route add unreachable 10.10.0.2 vrf red", "no_route")
    gateway.cures(nft('iifname "red" drop'), "firewall_drop")
    gateway.cures("nft flush ruleset; ip link set eth0 down", "link_down", "eth0", slowly=True)
    net.ib.run("ip link del child")
    net.gateway.run("""ibgwctl partition del ibgw0 vlan 10
                       for name in ibgw0.10 eth0.10 red; do ip link del $name; done""")


@soak
def test_a_partition_has_no_broadcast_group(net, gateway):
    net.ib.run(f"""mkdir -p /etc/opensm; printf '%s\\n' 'Default=0x7fff, ipoib : ALL=full;' \\
                   'bare=2 : ALL=full;' > {PARTITIONS}""")
    net.opensm.signal("HUP")
    gateway.cures(f"""ibgwctl partition add ibgw0 pkey 2 vlan 20
                      ibgwctl peer add ibgw0 10.20.0.0/24 vlan 20
                      {until_shown('partition', '0x0002 .*full')}""",
                  "no_broadcast_group", "ibgw0 partition 0x0002", node=net.ib, slowly=True)
    gateway.apply(gateway().noted("not_checked")[0])
    assert "no_address" in [problem["id"] for problem in gateway().problems]
    net.gateway.run("ibgwctl partition del ibgw0 vlan 20; ip link del vlan0")


@soak
def test_a_second_gateway_with_a_standby_share(net, gateway):
    net.gateway.run(f"""ibgwctl gateway add ibgw1 domain 1; ip link set ibgw1 up
        ip link add trunk0 up type veth peer trunk1; ip link set trunk1 up
        ibgwctl port add ibgw0 carrier trunk0
        ip addr add 10.12.0.254/24 dev ibgw1; ibgwctl peer add ibgw1 {PEER} share 1""")
    gateway.apply(gateway().noted("no_ports")[0], IFACE="trunk1")
    net.gateway.until("ip link show ibgw1 | grep -q 'state UP'")
    gateway.recovers()
    assert gateway().noted("no_ports") == []
    assert [(about["gateway"], about["state"]) for about in gateway(f"{PEER} interval 0").about
            ] == [("ibgw0", "active"), ("ibgw1", "standby")]
    gateway.cures("ip link set ibgw1 down", "link_down", "ibgw1", slowly=True)
    net.gateway.run("ibgwctl gateway del ibgw1; ip link del trunk0")


@pytest.fixture(scope="module")
def bridged(net):
    net.roce.address = "192.0.2.130"
    net.gateway.run(f"""ibgwctl peer del ibgw0 {PEER}; ibgwctl peer add ibgw0 {IB_NET}
                        ip -4 addr flush dev eth0; ip -4 addr flush dev ibgw0
                        sysctl -q net.ipv4.ip_forward=0
                        ip link add br0 up type bridge; ip link set ibgw0 master br0""")
    net.roce.run(f"ip -4 addr flush dev eth0; ip addr add {net.roce.address}/24 dev eth0")
    net.ib.run("ip neigh flush dev ib0")
    doctor = Doctor(net.gateway)
    doctor.cures("", "bridge_alone", "br0", IFACE="eth0")
    return doctor


def test_a_healthy_bridge_has_no_problem(net, bridged):
    net.roce.until(f"ping -c 1 -W 1 {HOST}")
    assert bridged.during(lambda: traffic.small_rping(net.roce, net.ib)).problems == []
    about, = bridged(f"{net.roce.address} interval 0").about
    assert (about["origin"], about["bridge"]) == ("learned", "br0")


@soak
def test_a_bridges_faults(net, bridged, firewall):
    bridged.cures("ip link set br0 down", "link_down", "br0", slowly=True)
    bridged.cures("ip link set eth0 down", "link_down", "eth0", slowly=True)
    bridged.cures(nft("udp dport 4791 drop", family="bridge"), "firewall_drop",
                  "nft table bridge wall")
    assert bridged(before="iptables-nft -P FORWARD DROP").problems == []
    bridged.cures("modprobe br_netfilter", "firewall_drop", "iptables-nft table filter")
    net.ib.run(f"""mkdir -p /etc/opensm; printf '%s\\n' 'Default=0x7fff, ipoib : ALL=full;' \\
                   'blue=3, ipoib : ALL=full;' > {PARTITIONS}""")
    net.opensm.signal("HUP")
    bridged.cures(f"""ibgwctl partition add ibgw0 pkey 3 vlan 30
                      ibgwctl peer add ibgw0 10.30.0.0/24 vlan 30
                      {until_shown('partition', '0x0003 .*true')}
                      ip link set br0 type bridge vlan_filtering 1""", "bridge_vlan", "ibgw0")
