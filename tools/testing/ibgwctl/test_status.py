# SPDX-License-Identifier: GPL-2.0-or-later
"""`ibgwctl status`. The tests share the README's gateway, which the last ones rebuild."""

import json
import re

import pytest

from ibgwlab.node import Node
from ibgwlab.topology import IB_NET, Routed
from ibgwlab.topology.many_peers import ManyPeers
from support import traffic
from support.doctor import Doctor
from support.status import screen, summary

NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
SENT = "grep ^Icmp: /proc/net/snmp; ibgwctl stats | grep ^cm_; cat /tmp/ran"


@pytest.fixture(scope="module")
def net(open_lab):
    with open_lab("6.12") as lab:
        guest = lab.guest("all")
        assert screen(Node(guest), status=1)[0].startswith("There is no gateway")
        guest.run("test ! -e /sys/module/ibgw")
        net = Routed.on_veth(guest).set_up()
        net.gateway.run("ibgwctl uplink add eth0")
        yield net


def test_a_healthy_gateway_and_what_it_carries(net):
    job = net.gateway.start("exec ibgwctl -j status interval 3600")
    job.expect("until Ctrl-C")
    before = net.stats()
    traffic.small_rping(net.roce, net.ib)
    assert job.stop("INT") == 0
    shown, after = json.loads(job.output.splitlines()[-1]), net.stats()
    gateway, = shown["gateways"]
    assert (shown["healthy"], shown["problems"]) == (True, [])
    for direction in "to_roce", "to_ib":
        carried = after[f"{direction}_bytes"] - before[f"{direction}_bytes"]
        assert gateway[direction]["bytes"] == after[f"{direction}_bytes"] and carried
        assert gateway[direction]["bit_s"] == pytest.approx(8000 * carried / shown["interval_ms"],
                                                            rel=0.02, abs=1)
    assert gateway["flows"] == len(net.gateway.json("ibgwctl -j flow show")) > 0
    assert gateway.items() >= {
        "name": "ibgw0", "mode": "routed", "up": True, "hosts": 1, "peers": 1, "relay": None,
        "peer_states": {"active": 1}, "silent_peers": [],
        "ports": [{"port": 1, "carrier": "eth1", "state": "active"}],
        "uplinks": [{"name": "eth0", "mode": "pfc", "paused": []}]}.items()

    lines = screen(net.gateway)
    print("\n".join(lines))
    assert lines[0] == "ibgw0: healthy" and "ibgwctl doctor" in lines[-1]
    assert {"Ports       1 of 1 active: eth1", "Peers       1 of 1 active"} < set(lines)


def test_it_sends_nothing_and_takes_a_second(net):
    net.gateway.run("""mkdir -p /tmp/spies; echo > /tmp/ran
        for name in ethtool saquery; do
            printf '#!/bin/sh\\necho $0 >> /tmp/ran\\n' > /tmp/spies/$name
            chmod +x /tmp/spies/$name
        done""")
    before = net.gateway.run(SENT)
    assert 1000 <= net.gateway.json("PATH=/tmp/spies:$PATH ibgwctl -j status")["interval_ms"]
    assert net.gateway.run(SENT) == before
    net.gateway.run("PATH=/tmp/spies:$PATH ibgwctl doctor interval 0")
    assert net.gateway.run(SENT) != before


def test_anyone_may_ask(net):
    assert net.gateway.run(f"{NOBODY} ibgwctl status interval 0").startswith("ibgw0: healthy\n")


@pytest.mark.parametrize("fault, name", [("sysctl -q net.ipv4.ip_forward=0", "forwarding_off"),
                                         ("dcb pfc set dev ibgw0 prio-pfc all:off", "pfc_off")])
def test_its_problems_are_the_doctors(net, fault, name):
    doctor = Doctor(net.gateway)
    problem = doctor(before=fault).only(name)
    assert summary(net.gateway)["problems"] == [problem]
    lines = screen(net.gateway, status=1)
    assert lines[0] == "ibgw0: 1 problem" and lines[1].startswith(f"  {name}: {problem['object']}.")
    doctor.apply(problem)
    assert summary(net.gateway)["healthy"]


def test_a_peer_that_leaves_requests_unanswered_is_named(net):
    net.roce.run("""nft -f - <<< 'table ip wall { chain input {
        type filter hook input priority 0; udp dport 4791 drop; }; }'""")
    client = net.ib.start(f"exec rping -c -a {net.roce.address}")
    net.gateway.until("ibgwctl unanswered show | grep -q true")
    client.stop("KILL")
    shown = summary(net.gateway)
    assert [problem["id"] for problem in shown["problems"]] == ["peer_no_answer"]
    assert shown["gateways"][0]["silent_peers"] == [net.roce.address]
    assert f"Silent      1 peer: {net.roce.address}" in screen(net.gateway, status=1)
    net.roce.run("nft flush ruleset")
    traffic.small_rping(net.ib, net.roce)
    assert not any(line.startswith("Silent") for line in screen(net.gateway))


def test_drops_and_pauses_have_rates(net):
    (net.roce.guest.share / "pause").write_bytes(bytes.fromhex(
        "0180c2000001 020000000001 8808 0101 0008 0000 0000 0000 0001").ljust(60, b"\0"))
    job = net.gateway.start("exec ibgwctl status interval 3600")
    job.expect("until Ctrl-C")
    net.roce.run(f"""for _ in 1 2 3; do echo runt > /dev/udp/{net.ib.address}/4791; done
                     socat -u - interface:eth0 < /share/pause""")
    assert job.stop("INT") == 1
    print(job.output)
    assert re.search(r"^Drops +\d+/s, \d+ in all: truncated \d+/s", job.output, re.M)
    assert re.search(r"^Pauses +sent 0/s, 0 in all; received [1-9]\d*/s, 1 in all", job.output,
                     re.M)
    assert "  drops_rising: ibgw0 truncated." in job.output
    gateway, = summary(net.gateway)["gateways"]
    assert gateway["drops"]["reasons"]["truncated"] == {"per_s": None, "total": 3}


@pytest.mark.parametrize("words, status, said", [
    ("ibwg0", 1, "no interface `ibwg0`"), ("eth0", 1, "not a gateway"),
    ("ibgw0 ibgw0", 2, "did not expect"), ("interval -1", 2, "from 0 to 3600"),
    ("interval 0 > /dev/full", 1, "cannot write")])
def test_a_wrong_command_line(net, words, status, said):
    job = net.gateway.start(f"ibgwctl status {words}")
    assert job.wait() == status and said in job.output


def test_several_gateways_get_a_line_each_and_one_can_be_named(net):
    net.gateway.run(r"ibgwctl gateway add $'\e\e\e\e\e\xc3\xa9' domain 1")
    lines = screen(net.gateway, status=1)
    assert lines[0].startswith("2 gateways: ") and "\x1b" not in "".join(lines)
    assert ["ibgw0", "1/1", "1", "1/1"] in [line.split()[:4] for line in lines]
    assert screen(net.gateway, "ibgw0")[0] == "ibgw0: healthy"

    net.gateway.run("for n in {2..7}; do ibgwctl gateway add gateway_numbe$n domain $n; done")
    lines = screen(net.gateway, status=1)
    print("\n".join(lines))
    assert sum(line.startswith("gateway_numbe") for line in lines) == 6
    net.gateway.run(r"""for n in {2..7}; do ibgwctl gateway del gateway_numbe$n; done
                        ibgwctl gateway del $'\e\e\e\e\e\xc3\xa9'""")


def test_a_bridge(net):
    net.roce.run("ip -4 addr flush dev eth0; ip addr add 192.0.2.130/24 dev eth0")
    net.gateway.run(f"""ibgwctl peer del {net.roce.address}; ibgwctl peer add {IB_NET}
                        ip -4 addr flush dev eth0; ip -4 addr flush dev ibgw0
                        ip link add br0 up type bridge; ip link set ibgw0 master br0""")
    assert "bridge_alone" in [problem["id"] for problem in summary(net.gateway)["problems"]]
    net.gateway.run("ip link set eth0 master br0; ibgwctl telemetry set off")
    net.gateway.until("ibgwctl status interval 0 > /dev/null")
    assert {"ibgw0: healthy", "Gateway     bridged, up, with 1 partition",
            "Flows       not counted, since telemetry is off"} < set(screen(net.gateway))


def test_a_thousand_peers_and_eight_broken_ports_fit_the_screen(net):
    net.opensm.stop("KILL")
    peers = [f"2001:db8:aaaa:bbbb:cccc:dddd:eeee:{number + 1:x}" for number in range(1000)]
    (net.gateway.guest.share / "many.yaml").write_text(json.dumps({"version": 2, "gateways": [{
        "name": "many", "peers": [{"address": address} for address in peers]}]}))
    net.gateway.run("""ibgwctl apply /share/many.yaml > /dev/null; ip link set many up
        ip addr add 2001:db8:1::1/64 dev many
        for n in {1..8}; do
            ip link add a_long_carrier$n type dummy; ibgwctl port add carrier a_long_carrier$n
            ip link add a_long_uplink_$n type dummy; ibgwctl uplink add a_long_uplink_$n
        done""")
    lines = screen(net.gateway, status=1)
    print("\n".join(lines))
    assert "Peers       0 of 1000 active, 1000 init" in lines
    assert re.fullmatch(r"  and \d+ more", lines[6])


def test_no_gateway_is_not_healthy(net):
    assert summary(net.ib) == {"healthy": False, "interval_ms": 0, "problems": [], "gateways": []}


@pytest.mark.soak
def test_a_thousand_active_peers_are_checked_quickly(open_lab):
    with open_lab("6.12") as lab:
        peers = ManyPeers.in_guest(lab.guest("all"))
        peers.learn(1000)
        lines = screen(peers.net.gateway)
        assert "Peers       1000 of 1000 active; learning in 1 prefix" in lines
        seconds = float(peers.net.gateway.run("TIMEFORMAT=%R; time ibgwctl status > /dev/null"))
        print(f"{seconds} s under emulation")
        assert seconds < 10
