# SPDX-License-Identifier: GPL-2.0-or-later
"""Leaving the gateway's name out. In each command line, @ stands where the name would."""

import re

import pytest

from ibgwlab import host as machine
from ibgwlab.node import Node

CHANGES = """port add @ carrier cable1
    port add @ carrier cable2 port 5
    port set @ 1 rate 1gbit
    port set @ carrier cable2 rate 2gbit
    port del @ 5
    partition add @ pkey 5 vlan 7
    partition add @ vlan 8 pkey 6
    partition del @ vlan 8
    peer add @ 198.51.100.2 share 3
    peer add @ fd00::1
    peer add @ 10.0.0.0/24 vlan 7
    peer del @ fd00::1
    share set @ 3 owner
    share follow @ /dev/null
    uplink add @ up0 mode pause
    uplink add @ up1
    uplink set @ up0 rate 1gbit
    uplink del @ up1
    shortcut add @ up0
    shortcut add @ up1
    shortcut del @ up1
    qos set @ trust pcp
    priority set @ 3 sl 4
    congestion set @ gain 128
    congestion set @ increase-bytes 1m
    congestion set @ off
    telemetry set @ sample 7""".split("\n    ")
RELAY = ["relay add @ device ib_a port 1 service 9", "relay steer @"]
SHOWN = [*(f"{part} show @" for part in """port peer prefix partition share host uplink shortcut qos
           priority congestion telemetry latency relay unanswered incident""".split()),
         "flow show @ qpn 5", "partition conf @ limited", "port stats @", "priority stats @",
         "stats @"]
OTHERS = ["capture @ port 2 -w /tmp/never", "top @ count 1 interval 0.1"]


@pytest.fixture(scope="module")
def machine_with_nics(open_lab):
    with open_lab("6.12") as lab:
        host = Node(lab.guest("gateway"))
        host.run("""modprobe ibgw
                    for name in cable1 cable2 cable3 up0 up1; do ip link add $name type dummy; done
                    printf 'version: 1\\ngateways: []\\n' > /tmp/nothing.yaml""")
        yield host


@pytest.fixture
def host(machine_with_nics):
    yield machine_with_nics
    machine_with_nics.run("ibgwctl apply /tmp/nothing.yaml")


def script(lines, name=""):
    return "\n".join(f"ibgwctl {line.replace('@', name)}" for line in lines)


def failures(host, lines, name=""):
    """The status and the first line of the error of each. None may change anything."""
    before = host.run("ibgwctl save")
    said = host.run("\n".join(f'said=$({script([line], name)} 2>&1) || echo "$? ${{said%%\n*}}"'
                              for line in lines)).splitlines()
    assert host.run("ibgwctl save") == before and len(said) == len(lines), said
    return said


def test_these_tests_have_every_command_that_takes_a_gateway(programs):
    usages = machine.run(machine.CHECKOUT / "tools/ibgwctl/ibgwctl", "help")
    tested = {line.split(" @")[0] for line in CHANGES + RELAY + SHOWN + OTHERS}
    assert set(re.findall(r"^  ([a-z ]+) \[?GATEWAY", usages, re.M)) - tested <= {
        "monitor", "status"}


def test_each_command_does_the_same_without_the_name(host):
    named, implied = (host.run(f"""ibgwctl gateway add ibgw0 id 1
        {script(CHANGES + SHOWN, name)}
        ibgwctl save; ibgwctl gateway del ibgw0""") for name in ("ibgw0", ""))
    assert implied == named and "gain: 128" in named


def test_so_do_those_of_a_relay_and_those_that_watch(host):
    host.run(f"""ibgwctl gateway add ibgw0; rdma link add ib_a type ibgw netdev cable3
                 {script(RELAY)}""")
    assert failures(host, ["relay del $UNSET", "relay del $UNSET force"]) == [
        "2 ibgwctl: the gateway's name is missing",
        "1 ibgwctl: there is no interface `force` in this network namespace"]
    assert host.json("ibgwctl -j relay show ibgw0")[0]["services"] == [9]
    host.run("ibgwctl relay del ibgw0 force; rdma link del ib_a")
    assert host.json("ibgwctl -j relay show ibgw0") == []
    assert "no such port" in failures(host, OTHERS[:1])[0]
    assert host.run(script(OTHERS[1:])).startswith("gateway ibgw0")


def test_a_mistyped_name_is_refused_and_never_means_the_only_gateway(host):
    host.run("ibgwctl gateway add ibgw0")
    lines = CHANGES + RELAY + ["stats @", "gateway del @", "relay del @ force"]
    assert set(failures(host, lines, "ibwg0")) == {
        "1 ibgwctl: there is no interface `ibwg0` in this network namespace"}
    assert failures(host, ["relay del ''", "uplink add up0 up1", "uplink add ibgw0", "gateway del",
                           "peer add 198.51.100", "port del 0 1"]) == [
        "1 ibgwctl: there is no interface `` in this network namespace",
        "1 ibgwctl: that interface is not a gateway",
        "2 ibgwctl: the interface's name is missing",
        "2 ibgwctl: the gateway's name is missing",
        "2 ibgwctl: `198.51.100` is not an IP address or prefix", "2 ibgwctl: did not expect `1`"]


def test_with_none_or_several_the_error_says_so(host):
    lines = ["stats", "peer add 198.51.100.2", "uplink add up0", "relay steer", "top"]
    assert set(failures(host, lines)) == {
        "1 ibgwctl: there is no gateway in this network namespace"}
    host.run(r"ibgwctl gateway add ibgw0; ibgwctl gateway add $'g\e' domain 1")
    assert set(failures(host, lines)) == {
        r"2 ibgwctl: the gateway's name is missing, and there are several gateways: ibgw0, g\x1b"}
    assert len(host.json("ibgwctl -j gateway show")) == 2


def test_a_gateway_that_is_named_like_an_argument_is_still_meant(host):
    host.run("""ibgwctl gateway add off; ibgwctl gateway add 3 domain 1
                ibgwctl gateway add 10.0.0.1 domain 2
                ibgwctl telemetry set off sample 7; ibgwctl priority set 3 2 sl 5
                ibgwctl peer add 10.0.0.1 10.0.0.2""")
    telemetry, = host.json("ibgwctl -j telemetry show off")
    assert (telemetry["enabled"], telemetry["sample"]) == (True, 7)
    assert host.json("ibgwctl -j priority show 3")[2]["sl"] == 5
    assert host.json("ibgwctl -j peer show 10.0.0.1")[0]["address"] == "10.0.0.2"


def test_the_only_gateway_may_have_any_name(host):
    host.run(r"""ibgwctl gateway add fd00; ibgwctl peer add fd00::1; ibgwctl gateway del fd00
                 ibgwctl gateway add $'g\xff'; ibgwctl peer add 198.51.100.2""")
    assert host.json("ibgwctl -j gateway show")[0]["peers"] == 1
    host.run(r"ibgwctl gateway del $'g\xff'")
