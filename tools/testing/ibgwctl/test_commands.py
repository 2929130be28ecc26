# SPDX-License-Identifier: GPL-2.0-or-later
"""ibgwctl and the netlink family."""

import json
import re
import subprocess
import sys

import jsonschema
import pytest
import yaml

from ibgwlab import kernels
from ibgwlab.host import CHECKOUT
from ibgwlab.node import Node
from support import packets

SPEC = CHECKOUT / "Documentation/netlink/ibgw.yaml"
NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
EVERYTHING = """ibgwctl gateway show; ibgwctl port show ibgw0 | cut -c -15
    ibgwctl peer show ibgw0; ibgwctl prefix show ibgw0; ls /sys/class/net /sys/class/infiniband
    ibgwctl partition show ibgw0; ibgwctl share show ibgw0; ibgwctl qdisc show; tc qdisc
    for part in qos priority congestion; do ibgwctl $part show ibgw0; done
    for part in ets pfc app buffer; do dcb $part show dev ibgw0; done"""


@pytest.fixture(scope="module", params=["6.12", pytest.param("6.1", marks=pytest.mark.soak)])
def host(request, open_lab):
    with open_lab(request.param) as lab:
        host = Node(lab.guest("gateway"))
        host.run("""test ! -e /sys/module/ibgw
                    ibgwctl gateway add ibgw0
                    for n in $(seq 9); do ip link add cable$n type dummy; done
                    ip link add small mtu 500 type dummy
                    ip link add br0 type bridge; ip link add bridged master br0 type dummy
                    ibgwctl port add ibgw0 carrier cable1
                    ibgwctl peer add ibgw0 198.51.100.2
                    ibgwctl peer add ibgw0 10.0.0.0/8 max 5
                    ip link add up0 mtu 9000 up type veth peer far0
                    ibgwctl uplink add ibgw0 up0
                    tc qdisc add dev far0 root pfifo
                    install -m 755 $(which ibgwctl) /tmp/ibgwctl""")
        yield host


def test_ibgwctl_loads_the_module_and_shows_what_was_added(host):
    gateway, = host.json("ibgwctl -j gateway show ibgw0")
    assert re.fullmatch("0x0a[0-9a-f]{14}", gateway["guid"])
    assert gateway == {"name": "ibgw0", "hca": "ibgw0_ib", "guid": gateway["guid"], "lid": 0,
                       "sm_lid": 0, "domain": 0, "peers": 1, "hosts": 0, "groups": 0,
                       "speed": "any", "id": None}
    assert host.json("ibgwctl port show ibgw0 --json") == [
        {"port": 1, "carrier": "cable1", "hca": None, "state": "down", "speed": "edr",
         "rate": None, "channels": 1},
        {"port": 9, "carrier": None, "hca": "ibgw0_ib", "state": "init", "speed": "edr",
         "rate": None, "channels": int(host.run("nproc"))}]
    assert host.run("ibgwctl peer show ibgw0").split() == [
        "ADDRESS", "GUID", "LID", "MTU", "STATE", "ORIGIN", "VLAN", "MEMBERSHIP", "SHARE",
        "UNANSWERED",
        "198.51.100.2", "0x02000000c6336402", "0", "1024", "init", "added", "0", "-", "-", "0"]
    assert host.json("ibgwctl -j prefix show ibgw0") == [
        {"address": "10.0.0.0", "length": 8, "peers": 0, "max": 5, "age": 300, "mtu": None,
         "vlan": 0, "share": None}]
    assert host.json("ibgwctl -j host show ibgw0") == []
    link, = host.json("ip -j -d link show ibgw0")
    assert (link["mtu"], link["num_tx_queues"]) == (4200, 8)


def test_counters_agree_with_ethtool_and_are_all_documented(host):
    stats = host.json("ibgwctl -j stats ibgw0")
    drops = stats.pop("drops")
    shown = re.findall(r"^ +(\w+): \d+$", host.run("ethtool -S ibgw0"), re.M)
    priorities = host.json("ibgwctl -j priority stats ibgw0")
    assert shown == [*stats, *(f"drop_{name}" for name in drops),
                     *(f"prio{row['priority']}_{name}" for row in priorities
                       for name in list(row)[1:])]
    of_hca = {name.removeprefix("drop_") for name in Node(host.guest, device="ibgw0_ib").counters()}
    manual = (CHECKOUT / "Documentation/reference/counters.md").read_text()
    names = {*stats, *drops, *of_hca, *priorities[7]} - {"ifindex", "port", "priority"}
    assert [name for name in names if f"`{name}`" not in manual] == []


WRONG = {
    "": "a command is missing",
    "-x": "no option `-x`",
    "pear show": "no command `pear`",
    "peer eat ibgw0": "no command `peer eat`",
    "gateway add": "name is missing",
    "gateway add ibgw0": "an interface with that name exists",
    "gateway add a/b": "not a valid name",
    "gateway add gw%d": "not a valid name",
    "gateway add sixteen_bytes_ab": "longer than 15",
    "gateway add ibgw1 domain 4096": "at most 4095",
    "gateway add ibgw1 domain -1": "must be a number",
    "gateway add ibgw1 domain 1 domain 2": "given twice",
    "gateway add ibgw1 extra": "did not expect `extra`",
    "gateway del ibgw7": "no interface `ibgw7`",
    "gateway del cable2": "not a gateway",
    "gateway del ibgw0 now": "did not expect `now`",
    "port add ibgw0": "carrier is missing",
    "port add ibgw0 carrier eth7": "no interface `eth7`",
    "port add ibgw0 carrier cable1": "already carries",
    "port add ibgw0 carrier lo": "not an Ethernet",
    "port add ibgw0 carrier ibgw0": "cannot be a carrier",
    "port add ibgw0 carrier small": "MTU is below 576",
    "port add ibgw0 carrier bridged": "belongs to a bridge",
    "port del ibgw0 2": "no such port",
    "port del ibgw0 0": "no such port",
    "port del ibgw0 9": "local HCA",
    "port del ibgw0 carrier cable2": "none of the gateway's ports",
    "port show cable1": "not a gateway",
    "peer add ibgw0 198.51.100.2": "the peer exists",
    "peer add ibgw0 198.51.100": "not an IP address",
    "peer add ibgw0 224.0.0.1": "not the unicast address",
    "peer add ibgw0 0.0.0.0": "not the unicast address",
    "peer add ibgw0 198.51.100.3 mtu 1500": "MTU must be 256",
    "peer add ibgw0 198.51.100.3 vlan 7": "that VLAN has no partition",
    "peer add ibgw0 198.51.100.3 share 17": "at most 16",
    "partition add ibgw0 pkey 5": "vlan is missing",
    "partition add ibgw0 pkey 0x8000 vlan 7": "names no partition",
    "partition add ibgw0 pkey 0xffff vlan 7": "has a VLAN already",
    "partition add ibgw0 pkey 5 vlan 0": "has a partition already",
    "partition add ibgw0 pkey 5 vlan 4095": "at most 4094",
    "partition del ibgw0 pkey 0x7fff vlan 7": "no such partition",
    "share set ibgw0 0 owner": "at least 1",
    "share set ibgw0 1 master": "cannot be `master`",
    "share follow ibgw0 /no/fifo": "cannot read /no/fifo",
    "peer del ibgw0 198.51.100.3": "no such peer",
    "peer add ibgw0 ff02::1": "not the unicast address",
    "peer add ibgw0 198.51.100.3 age 5": "only for a prefix",
    "peer add ibgw0 10.1.0.0/16": "overlaps",
    "peer add ibgw0 11.0.0.1/8": "bits set beyond",
    "peer add ibgw0 11.0.0.0/33": "at most 32",
    "peer add ibgw0 11.0.0.0/8 max 0": "at least 1",
    "peer add ibgw0 239.0.0.0/8": "multicast prefix",
    "peer del ibgw0 10.0.0.0/9": "no such prefix",
    "port add ibgw0 carrier cable2 speed sdr": "cannot be `sdr`",
    "port add ibgw0 carrier cable2 rate 999kbit": "from 1 Mbit/s",
    "port set ibgw0 1": "rate is missing",
    "port set ibgw0 1 rate fast": "must be like 100mbit",
    "port set ibgw0 carrier cable1 rate 2tbit": "to 1600 Gbit/s",
    "uplink add ibgw0 up0": "an uplink already",
    "uplink add ibgw0 far0": "has another root qdisc",
    "uplink add ibgw0 lo": "not an Ethernet",
    "uplink add ibgw0 ibgw0": "cannot be an uplink",
    "uplink add cable1 cable2": "not a gateway",
    "uplink add ibgw0 cable2 rate 1": "from 1 Mbit/s",
    "uplink del ibgw0 far0": "not an uplink",
    "qdisc del up0": "is a gateway's uplink",
    "qdisc add cable2 limit 1k": "from 128 KiB",
    "qos set ibgw0 trust pcp stall-ms 100": "at least 600",
    "priority set ibgw0 8 sl 1": "at most 7",
    "priority set ibgw0 3 sl 16": "at most 15",
    "priority set ibgw0 3 sl 1 headroom 8k": "cannot hold what is in flight",
    "priority set ibgw0 3 xoff 100k ecn-max 100k": "ECN acts before PFC",
    "priority set ibgw0 3 ecn-min 300k": "below ecn-max",
    "priority set ibgw0 3 xon 400000": "two packets below xoff",
    "priority set ibgw0 3 xoff 64m": "larger than 64 MiB",
    "congestion set ibgw0 off interval-us 100 alpha-us 99": "alpha would decay",
    "congestion set ibgw0 rate 1gbit least-rate 2gbit": "up to the rate",
    "congestion set ibgw0 gain 1": "gain must be from 2",
    "congestion set ibgw0 max-flows 262145": "at most 262144",
    "monitor cable1": "not a gateway",
    "gateway del": "name is missing",
    "capture ibgw0 port 1": "file is missing",
    "capture ibgw0 port 2 -w /tmp/never": "no such port",
    "capture ibgw0 port 1 -w /no/such/file": "No such file",
    "stats ibgw0 > /dev/full": "cannot write",
}


def refusals(host, commands, prefix="ibgwctl"):
    """What each command printed as an error. All must fail, and none may change anything."""
    before = host.run(EVERYTHING)
    output = host.run("\n".join(f"if {prefix} 2>&1 >/dev/null {command}; then exit 1; fi; echo @"
                                for command in commands))
    assert host.run(EVERYTHING) == before
    return dict(zip(commands, output.split("@\n")))


def test_a_wrong_command_names_its_cause_and_changes_nothing(host):
    assert {command: said for command, said in refusals(host, WRONG).items()
            if WRONG[command] not in said} == {}
    host.run("test ! -e /tmp/never")


def test_partition_conf_lists_every_guid_that_a_numbered_gateway_may_have(host):
    host.run("""ibgwctl gateway add ibgw1 domain 3 id 258
                ibgwctl partition del ibgw1 vlan 0; ibgwctl partition add ibgw1 pkey 0x8005 vlan 7
                ibgwctl peer add ibgw1 10.0.0.9 vlan 7
                ibgwctl peer add ibgw1 10.0.0.8/31 vlan 7""")
    assert host.run("ibgwctl partition conf ibgw1 limited").splitlines() == [
        "vlan7=0x0005, ipoib : 0x0e00300000010202=full;  # the gateway port",
        "vlan7=0x0005 : 0x020030070a000009=limited;  # 10.0.0.9",
        "vlan7=0x0005 : 0x020030070a000008=limited;  # 10.0.0.8"]
    assert host.json("ibgwctl -j partition conf ibgw1")[1] == {
        "pkey": "0x0005", "vlan": 7, "guid": "0x020030070a000009", "membership": "full",
        "address": "10.0.0.9"}
    warnings = host.run("ibgwctl partition conf ibgw0 > /dev/null")
    assert "without an id" in warnings and "of 10.0.0.0/8, only the present peers" in warnings

    host.run("for n in $(seq 101 131); do ibgwctl partition add ibgw1 pkey $n vlan $n; done")
    said = refusals(host, ["partition add ibgw1 pkey 9 vlan 9",
                           "gateway add ibgw2 domain 3 id 258"])
    assert ["limit of 32" in text or "has that id" in text for text in said.values()] == [True] * 2
    host.run("ibgwctl gateway del ibgw1")


def test_share_follow_tracks_its_own_instances_and_gives_up_at_the_end(host):
    def roles():
        return {row["share"]: row["role"] for row in host.json("ibgwctl -j share show ibgw0")}

    host.run("mkfifo /tmp/states")
    follower = host.start("exec 3<> /tmp/states; exec ibgwctl share follow ibgw0 /tmp/states")
    host.run("""printf 'INSTANCE "%s" %s 100\\n' share1 MASTER share1 FAULT other3 MASTER \\
                    share4x MASTER share17 MASTER share2 MASTER share2 MASTER_PRIORITY \\
                    share16 MASTER > /tmp/states""")
    host.until("ibgwctl share show ibgw0 | grep -q ^16")
    assert roles() == {2: "owner", 16: "owner"}
    assert follower.stop() == 0 and roles() == {}


WRONG_DCB = {
    "buffer set dev ibgw0 buffer-size 3:64k": "the buffer cannot hold both",
    "buffer set dev ibgw0 buffer-size 1:100m": "the buffer would be larger than 64 MiB",
    "ets set dev ibgw0 tc-tsa 6:cbs": "a traffic class must be strict or ets",
    "pfc set dev ibgw0 macsec-bypass on": "there is no MACsec bypass",
    "app add dev ibgw0 port-prio 4791:3": "only dscp-prio",
}


def dcb_refuses(host, command, why):
    """The dcb of iproute2 6.1 takes an earlier request's acknowledgment for the answer, so its
    status says nothing."""
    before, logged = host.run(EVERYTHING), len(host.guest.console)
    host.run(f"dcb {command} || true")
    assert f"ibgw0: DCB setting refused: {why}" in host.guest.console[logged:]
    assert host.run(EVERYTHING) == before


@pytest.mark.parametrize("command", WRONG_DCB)
def test_a_wrong_dcb_setting_is_refused_with_its_reason_in_the_log(host, command):
    dcb_refuses(host, command, WRONG_DCB[command])


def test_a_lossy_buffer_or_a_larger_mtu_cannot_leave_a_priority_without_headroom(host):
    host.run("dcb buffer set dev ibgw0 buffer-size 2:100k")
    dcb_refuses(host, "pfc set dev ibgw0 prio-pfc 2:on", "the buffer cannot hold both")
    host.run("""dcb buffer set dev ibgw0 buffer-size 2:0
                ibgwctl priority set ibgw0 3 headroom 34000""")
    refusals(host, ["link set ibgw0 mtu 9000"], "ip")
    host.run("ibgwctl priority set ibgw0 3 headroom auto")


def test_dcb_sets_and_shows_it_all(host):
    def row(priority):
        return host.json("ibgwctl -j priority show ibgw0")[priority]

    headroom = 2130 * 4200 + 10**10 // 8 // 2000
    assert row(3) == {"priority": 3, "sl": 3, "dscp": 26, "pfc": True, "ecn_min": 21000,
                      "ecn_max": 200000, "ecn_percent": 20, "xon": 350000, "xoff": 400000,
                      "headroom": headroom, "size": 400000 + headroom, "to_ib": 0, "to_eth": 0}
    host.run("""ibgwctl gateway add ibgw1; ip link add up1 type veth; ibgwctl uplink add ibgw1 up1
        dcb pfc set dev ibgw1 prio-pfc all:off 5:on delay 8000
        dcb ets set dev ibgw1 prio-tc all:0 5:1 tc-tsa all:strict 0:ets 1:ets tc-bw all:0 0:30 1:70
        dcb app add dev ibgw1 dscp-prio 46:5; dcb app del dev ibgw1 dscp-prio 26:3
        dcb buffer set dev ibgw1 prio-buffer 5:0 buffer-size 0:2m""")
    pfc, ets, app, buffer = (host.json(f"dcb -j {part} show dev ibgw1")
                             for part in ("pfc", "ets", "app", "buffer"))
    assert (pfc["prio_pfc"], pfc["delay"]) == ([n == 5 for n in range(8)], 8000)
    assert (ets["prio_tc"][5], ets["tc_bw"][:3], ets["tc_tsa"][1:3]) == (
        1, [30, 70, 0], ["ets", "strict"])
    # iproute2 6.15 ends each pair with a stray space.
    assert [[n for n in pair if n != " "] for pair in app["dscp_prio"]] == [[46, 5], [48, 6]]
    assert (buffer["prio_buffer"][5], buffer["buffer_size"][0]) == (0, 2 << 20)
    rows = host.json("ibgwctl -j priority show ibgw1")
    assert [(row["dscp"], row["pfc"], row["size"]) for row in (rows[3], rows[5])] == [
        (24, False, 400000), (46, True, 2 << 20)]
    assert rows[5]["headroom"] == 130 * 1500 + 625000 + 1000
    host.run("ibgwctl gateway del ibgw1")
    assert [qdisc["name"] for qdisc in host.json("ibgwctl -j qdisc show")] == ["up0"]
    host.run("ip link del up1")


def test_dcqcn_has_the_papers_times_at_its_rate_and_follows_the_slowest_link(host):
    def shown():
        return host.json("ibgwctl -j congestion show ibgw0")[0]

    host.run("ibgwctl congestion set ibgw0 rate 40gbit")
    assert shown() == {
        "enabled": True, "rate": 40 * 10**9, "interval_us": 50, "alpha_us": 55, "increase_us": 55,
        "increase_bytes": 10**6, "additive_step": 160 * 10**6, "hyper_step": 400 * 10**6,
        "least_rate": 10**8, "gain": 256, "stages": 1, "flows": 0, "max_flows": 262144, "age": 60}
    host.run("""ibgwctl congestion set ibgw0 rate auto
                ibgwctl port add ibgw0 carrier cable2 rate 400mbit""")
    assert (shown()["alpha_us"], shown()["additive_step"]) == (5500, 1_600_000)
    host.run("ibgwctl port del ibgw0 2")
    assert shown()["rate"] == 10**10


def test_a_nic_with_its_own_pfc_is_set_through_dcbnl_and_gets_its_setting_back(host):
    """A bench netdev stores the setting, and accepts at most two priorities."""
    def of_nic():
        return [n for n, on in enumerate(host.json("dcb -j pfc show dev bench0")["prio_pfc"]) if on]

    host.run("""modprobe ibgw_bench; dcb pfc set dev bench0 prio-pfc 1:on
                ibgwctl uplink add ibgw0 bench0""")
    assert [uplink["offloaded"] for uplink in host.json("ibgwctl -j uplink show ibgw0")] == [
        False, True]
    assert of_nic() == [3]
    host.run("dcb pfc set dev ibgw0 prio-pfc 4:on")
    dcb_refuses(host, "pfc set dev ibgw0 prio-pfc 5:on", "an uplink's NIC refuses")
    assert of_nic() == [3, 4]
    host.run("ibgwctl uplink del ibgw0 bench0; dcb pfc set dev ibgw0 prio-pfc 4:off")
    assert of_nic() == [1]


def test_stock_tc_installs_the_qdisc_and_it_outlives_its_gateway(host):
    host.run("""ibgwctl gateway add ibgw1; tc qdisc add dev cable9 root ibgw
                ibgwctl uplink add ibgw1 cable9 rate 2.5gbit; ip link del ibgw1""")
    assert {"name": "cable9", "gateway": None, "mode": None, "offloaded": False,
            "line_rate": 10**9, "rate": 25 * 10**8, "limit": 64 << 20, "paused": [],
            "storming": [], "pauses_received": 0} in host.json("ibgwctl -j qdisc show")
    host.run("ibgwctl qdisc del cable9")
    host.until("test ! -e /sys/class/infiniband/ibgw1_ib")


@pytest.mark.parametrize("prefix", [NOBODY, "setpriv --bounding-set -net_admin",
                                    f"{NOBODY} unshare --map-root-user --net"],
                         ids=["nobody", "root_without_it", "user_namespace"])
def test_only_cap_net_admin_changes_configuration(host, prefix):
    commands = ["gateway add ibgw1"]
    if "unshare" not in prefix:
        commands += ["gateway del ibgw0", "port add ibgw0 carrier cable2", "port del ibgw0 1",
                     "peer add ibgw0 198.51.100.3", "peer del ibgw0 198.51.100.2",
                     "peer add ibgw0 11.0.0.0/8", "peer del ibgw0 10.0.0.0/8",
                     "capture ibgw0 port 1 -w /tmp/never", "port set ibgw0 1 rate 1gbit",
                     "uplink add ibgw0 cable2", "uplink del ibgw0 up0", "qdisc add cable2",
                     "qos set ibgw0 trust pcp", "priority set ibgw0 3 sl 4",
                     "congestion set ibgw0 off"]
    # A copy, since other users may have no way into the checkout.
    said = refusals(host, commands, f"{prefix} /tmp/ibgwctl")
    assert all("needs CAP_NET_ADMIN" in text for text in said.values()), said


def test_anyone_may_look_and_the_capability_alone_suffices(host):
    assert "198.51.100.2" in host.run(f"{NOBODY} /tmp/ibgwctl peer show ibgw0")
    capable = f"{NOBODY} --inh-caps +net_admin --ambient-caps +net_admin /tmp/ibgwctl"
    host.run(f"{capable} peer add ibgw0 198.51.100.3; {capable} peer del ibgw0 198.51.100.3")


def test_eight_ports_and_the_lowest_free_number(host):
    for number in range(2, 9):
        assert host.json(f"ibgwctl -j port add ibgw0 carrier cable{number}")["port"] == number
    assert "all 8 ports" in "".join(refusals(host, ["port add ibgw0 carrier cable9"]).values())
    host.run("ibgwctl port del ibgw0 carrier cable5")
    assert host.json("ibgwctl -j port add ibgw0 carrier cable9")["port"] == 5
    host.run("for n in $(seq 2 8); do ibgwctl port del ibgw0 $n; done")
    assert [port["port"] for port in host.json("ibgwctl -j port show ibgw0")] == [1, 9]


@pytest.mark.parametrize("limit, add, refusal", [
    (64, "ibgwctl peer add full 10.0.$n.0/24", "limit of 64 prefixes"),
    (8, "ip link add up$n type dummy; ibgwctl uplink add full up$n", "limit of 8 uplinks")],
    ids=["prefixes", "uplinks"])
def test_a_table_takes_its_limit_and_refuses_the_next(host, limit, add, refusal):
    said = host.run(f"""unshare --net bash -ec 'ibgwctl gateway add full
        for n in {{1..{limit}}}; do {add}; done
        before=$(ibgwctl save); n=0; if {add}; then exit 1; fi
        [ "$before" = "$(ibgwctl save)" ]'""")
    assert refusal in said
    host.until("test ! -e /sys/class/infiniband/full_ib")


def test_a_namespace_has_its_own_gateways_and_takes_them_along(host):
    host.run("ip netns add other")
    other = Node(host.guest, "other")
    assert other.json("ibgwctl -j gateway show") == []
    clash = other.start("ibgwctl gateway add ibgw0")
    assert clash.wait() == 1 and "RDMA device" in clash.output
    other.run("""ibgwctl gateway add ibgw1 domain 0x123
                 ibgwctl peer add ibgw1 198.51.100.2 mtu 2048""")
    peer, = other.json("ibgwctl -j peer show ibgw1")
    assert (peer["guid"], peer["mtu"]) == ("0x02123000c6336402", 2048)
    assert len(host.json("ibgwctl -j gateway show")) == 1
    host.run("ip netns del other")
    host.until("test ! -e /sys/class/infiniband/ibgw1_ib")


def test_xdr_only_where_the_kernel_knows_it(host):
    job = host.start("ibgwctl gateway add fast speed XDR")
    if host.guest.kernel.name == "6.1":
        assert job.wait() == 1 and "does not know XDR" in job.output
        return
    job.check()
    host.until("grep -qF '800 Gb/sec (4X XDR)' /sys/class/infiniband/fast_ib/ports/1/rate")
    host.run("ibgwctl gateway del fast")


def test_odd_names_stay_text(host):
    name = r"""$'g"\\\e\xff\xc3\xa9'"""
    host.run(f"ibgwctl gateway add {name}")
    assert host.json(f"ibgwctl -j gateway show {name}")[0]["name"] == 'g"\\\x1b\\xff\u00e9'
    assert "\x1b" not in host.run("ibgwctl gateway show")
    host.run(f"ibgwctl gateway del {name}")
    assert host.run("ls /sys/class/infiniband").split() == ["ibgw0_ib"]


def test_a_capture_is_exclusive_and_ends_with_its_reader_or_its_port(host):
    def capture(port):
        job = host.start(f"exec ibgwctl -j capture ibgw0 port {port} -w /share/port.pcap")
        job.expect("capturing")
        return job

    job = capture(9)
    assert "already being" in "".join(refusals(host, ["capture ibgw0 port 9 -w -"]).values())
    job.stop("KILL")
    job = capture(9)
    host.run("modprobe ib_umad; smpquery -D nodeinfo 0,1")
    assert job.stop("INT") == 0
    assert json.loads(job.output.splitlines()[-1]) == {"packets": 2, "lost": 0}
    assert len(packets.tshark(host.guest.share / "port.pcap", "infiniband.nodeinfo.nodeguid")) == 2

    host.run("ibgwctl port add ibgw0 carrier cable2")
    job = capture(2)
    host.run("ip link del cable2")
    assert "the port was removed" in job.check()


def test_the_kernels_own_client_works_from_the_specification(host):
    source = f"/host{kernels.source()}"
    index = host.run("cat /sys/class/net/ibgw0/ifindex").strip()
    peer, = host.json(f"""python3 -B {source}/tools/net/ynl/cli.py --no-schema --output-json \\
        --spec /ibgw/{SPEC.relative_to(CHECKOUT)} --dump peer-get \\
        --json '{{"ifindex": {index}}}'""")
    assert (peer["mtu"], peer["peer-state"]) == (1024, "init")


def test_specification_fits_the_kernels_schema_and_gives_the_headers_numbers():
    documentation = kernels.source() / "Documentation/netlink"
    schema = documentation / "genetlink-legacy.yaml"
    jsonschema.validate(yaml.safe_load(SPEC.read_text()), yaml.safe_load(schema.read_text()))

    def names(header):
        return re.findall(r"^\t(\w*IBGW_\w+(?: = \d+)?)", header, re.M)

    # The generator looks upward for a kernel tree, so it gets the specification inside one.
    link = documentation / "specs/ibgw.yaml"
    link.write_text(SPEC.read_text().replace("GPL-2.0-or-later WITH Linux-syscall-note",
                                             "((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)"))
    generator = kernels.source() / "tools/net/ynl/ynl-gen-c.py"
    generated = subprocess.run([sys.executable, "-B", generator,
                                "--mode", "uapi", "--header", "--spec", link],
                               check=True, text=True, stdout=subprocess.PIPE).stdout
    assert names(generated) == names((CHECKOUT / "include/uapi/linux/ibgw.h").read_text()) != []


@pytest.mark.parametrize("words, shown, hidden", [
    ("help", "capture [GATEWAY]", None), ("--help", "gateway add", None),
    ("peer help", "peer del", "port add"), ("help port", "port del", "peer add"),
    ("peer add help", "peer add", "peer del"), ("stats help", "stats [GATEWAY]", "peer")])
def test_help_at_each_level_needs_no_module(programs, words, shown, hidden):
    output = subprocess.run([CHECKOUT / "tools/ibgwctl/ibgwctl", *words.split()], check=True,
                            text=True, stdout=subprocess.PIPE).stdout
    assert shown in output and (not hidden or hidden not in output)


def test_a_flood_of_refusals_logs_no_more_than_the_kernels_burst(open_lab):
    """In a guest of its own, since it uses up the allowance of messages for an hour."""
    with open_lab("6.12") as lab:
        host = Node(lab.guest("gateway"))
        host.run("""modprobe ibgw; ibgwctl gateway add ibgw0
            echo 3600 > /proc/sys/net/core/message_cost
            for _ in $(seq 30); do dcb pfc set dev ibgw0 macsec-bypass on || true; done""")
        burst = int(host.run("cat /proc/sys/net/core/message_burst"))
        assert 0 < host.run("dmesg").count("DCB setting refused") <= burst < 30
