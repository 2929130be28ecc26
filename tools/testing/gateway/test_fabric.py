# SPDX-License-Identifier: GPL-2.0-or-later
"""The stock diagnostics, on two gateways that are cabled to each other.

    ib ==1== ibgw0 ==2/1== ibgw1 ==2== far
"""

import re

import pytest

from ibgwlab.node import Node
from ibgwlab.topology import Routed
from support import traffic


@pytest.fixture(scope="module")
def net(open_lab):
    with open_lab("6.12") as lab:
        net = Routed.on_veth(lab.guest("all")).set_up(mtu=9000)
        net.gateway.run("""ip link add trunk0 up type veth peer trunk1; ip link set trunk1 up
                           ibgwctl gateway add ibgw1 domain 1 speed ndr
                           ibgwctl port add ibgw0 carrier trunk0 speed hdr
                           ibgwctl port add ibgw1 carrier trunk1""")
        net.far = Node(net.ib.guest, "far", "192.0.2.3", "ib_b")
        net.add_cabled_host(net.far, "ibgw1")
        net.lid = {item["name"]: item["lid"]
                   for item in net.gateway.json("ibgwctl -j gateway show")}
        net.lid["peer"] = net.gateway.json("ibgwctl -j peer show ibgw0")[0]["lid"]
        for name in "ib_a", "ib_b":
            net.lid[name] = int(net.ib.run(f"cat /sys/class/infiniband/{name}/ports/1/lid"), 16)
        net.diag = lambda command: net.ib.run(re.sub(r"^\w+", r"\g<0> -C ib_a -t 5000", command))
        yield net


def field(output, name):
    return re.search(rf"^\s*{name}:?\.+(.*)$", output, re.M)[1]


def test_rdma_crosses_both_switches(net):
    traffic.cross(net, "rping", net.far, net.roce)
    traffic.rping(net.ib, net.far)


def test_ibnetdiscover(net):
    output = net.diag("ibnetdiscover --list")
    assert sorted(re.findall(r'^(Switch|Ca).*"(.*)"', output, re.M)) == [
        ("Ca", "RoCE 198.51.100.2"), ("Ca", "all ib_a"), ("Ca", "all ib_b"),
        ("Ca", "all ibgw0 IPoIB"), ("Ca", "all ibgw0_ib"), ("Ca", "all ibgw1 IPoIB"),
        ("Ca", "all ibgw1_ib"), ("Switch", "all ibgw0"), ("Switch", "all ibgw1")]


def test_iblinkinfo_and_ibstat_show_the_chosen_speeds(net):
    lines = re.findall(r'"\s*([^"]*?)"\s+\d+\s+(\d+)\[.*4X\s+([\d.]+) Gbps Active/.*"(.*)"',
                       net.diag("iblinkinfo --line"))
    assert ("all ibgw0", "1", "25.78125", "all ib_a") in lines
    assert ("all ibgw0", "2", "53.125", "all ibgw1") in lines
    assert ("all ibgw1", "2", "106.25", "all ib_b") in lines
    assert "Rate: 400" in net.ib.run("ibstat ib_b")


def test_ibtracert_and_ibroute(net):
    trace = net.diag(f"ibtracert {net.lid['ib_b']} {net.lid['peer']}")
    assert re.findall(r'^\[(\d+)\] -> .*"(.*)"', trace, re.M) == [
        ("1", "all ibgw1"), ("1", "all ibgw0"), ("11", "RoCE 198.51.100.2")]
    routes = {int(lid, 16): int(port) for lid, port in
              re.findall(r"^(0x\w+) (\d+) :", net.diag(f"ibroute {net.lid['ibgw0']}"), re.M)}
    assert [routes[net.lid[name]] for name in ("ibgw0", "ib_a", "ib_b", "peer")] == [0, 1, 2, 11]


def test_ibping(net):
    server = net.far.start("exec ibping -S -C ib_b")
    net.ib.until(f"ibping -C ib_a -c 1 {net.lid['ib_b']} | grep -q Pong")
    assert "3 received" in net.diag(f"ibping -f -c 3 {net.lid['ib_b']}")
    server.stop("KILL")


def test_smpquery_and_saquery(net):
    peer = net.lid["peer"]
    assert field(net.diag(f"smpquery nodeinfo {peer}"), "Guid") == "0x02000000c6336402"
    port = net.diag(f"smpquery portinfo {peer}")
    assert [field(port, name) for name in ("LinkState", "MtuCap", "SMLid")] == [
        "Active", "4096", str(net.lid["ib_a"])]
    assert field(net.diag(f"smpquery switchinfo {net.lid['ibgw1']}"), "LinearFdbCap") == "49152"
    assert "0xffff" in net.diag(f"smpquery pkeys {peer}")
    assert field(net.diag(f"saquery {peer}"), "NodeDescription") == "RoCE 198.51.100.2"
    path = net.diag(f"saquery --src-to-dst {net.lid['ib_b']}:{peer}")
    assert (field(path, "dlid"), field(path, "mtu")) == (str(peer), "0x85")


def test_perfquery_counts_what_crossed(net):
    peer = net.lid["peer"]
    traffic.rping(net.ib, net.roce)
    net.diag(f"perfquery -x -R {peer} 1")
    before = net.stats()
    traffic.rping(net.ib, net.roce)
    after, counters = net.stats(), net.diag(f"perfquery -x {peer} 1")
    crossed = after["to_roce_packets"] - before["to_roce_packets"]
    payload = after["to_roce_bytes"] - before["to_roce_bytes"]
    # Beside those: connection management, and perfquery's own requests.
    assert crossed < int(field(counters, "PortRcvPkts")) < crossed + 20
    assert payload < 4 * int(field(counters, "PortRcvData")) < payload * 1.1
    assert int(field(net.diag(f"perfquery {peer} 1"), "PortRcvPkts")) > crossed


def test_ibportstate_disables_a_port_and_ibqueryerrors_tells(net):
    net.diag("ibqueryerrors --clear-errors >/dev/null || true")
    assert "0 ports have errors" in net.diag("ibqueryerrors")
    net.diag(f"ibportstate {net.lid['ibgw1']} 2 disable")
    net.far.until("ibstat ib_b | grep -q 'State: Down'")
    assert net.gateway.json("ibgwctl -j port show ibgw1")[1]["state"] == "disabled"
    net.ib.run(f"! ping -c 1 -W 1 {net.far.address}")
    assert "port 2: [LinkDownedCounter == 1]" in net.diag("ibqueryerrors || true")
    net.diag(f"ibportstate {net.lid['ibgw1']} 2 enable")
    net.ib.until(f"ping -c 1 -W 1 {net.far.address}")


def test_a_host_in_connected_mode_reaches_the_roce_side(net):
    net.ib.run("ip link set ib0 type ipoib mode connected; ip link set ib0 mtu 65520")
    traffic.both_ways(net, traffic.tcp)


def test_another_opensm_on_the_gateways_own_hca_gives_out_new_lids(net):
    net.opensm.stop()
    net.gateway.start(f"exec opensm -g {net.gateway.guid()} --reassign_lids")
    net.ib.until(f"[ $(($(cat /sys/class/infiniband/ib_a/ports/1/lid))) != {net.lid['ib_a']} ]")
    net.ib.until(f"ping -c 1 -W 1 {net.roce.address}")
    traffic.both_ways(net)


@pytest.mark.soak
def test_eight_gateways_of_eight_ports_in_one_subnet(net):
    """The six new ones join in a chain, and their other ports are cabled among themselves."""
    cables = [(1, 2), *((n, n + 1) for n in range(2, 7)), *[(2, 3), (4, 5), (6, 7)] * 6]
    script = [f"ibgwctl gateway add ibgw{n}" for n in range(2, 8)]
    for index, pair in enumerate(cables):
        script.append(f"ip link add a{index} up type veth peer b{index}; ip link set b{index} up")
        script += [f"ibgwctl port add ibgw{n} carrier {end}{index}" for n, end in zip(pair, "ab")]
    net.gateway.run("\n".join(script), timeout=600)
    for number in range(2, 8):
        net.gateway.until(f"[ $(ibgwctl port show ibgw{number} | grep -c active) = "
                          f"{9 if number < 7 else 8} ]")
    assert net.diag("ibnetdiscover --Switch_list").count("Switch") == 8
    ninth = net.gateway.start("ibgwctl gateway add ibgw8")
    assert ninth.wait() == 1 and "limit of 8 gateways" in ninth.output
    net.gateway.run("test ! -e /sys/class/infiniband/ibgw8_ib")
    traffic.rping(net.far, net.roce)
