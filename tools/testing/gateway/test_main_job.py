# SPDX-License-Identifier: GPL-2.0-or-later
"""Stock programs across the gateway, on every stock kernel, with small and with jumbo frames."""

import re

import pytest

from ibgwlab.topology import Routed
from support import traffic

PROGRAMS = [*traffic.IP, *traffic.STOCK_RDMA]
PAIRS = ["roce-ib", "ib-roce", "roce-local", "local-roce"]
SETTINGS = [("6.12", 9000), ("6.1", 1500), ("latest", 9000),
            *(pytest.param(setting, marks=pytest.mark.soak) for setting in [
                ("6.12", 1500), ("6.1", 9000), ("latest", 1500), ("arm64", 1500),
                ("arm64-16k", 9000)])]


@pytest.fixture(scope="module", params=SETTINGS, ids=lambda param: f"{param[0]}-{param[1]}")
def net(request, open_lab):
    kernel, mtu = request.param
    with open_lab(kernel, "trixie" if kernel == "latest" else "host") as lab:
        net = Routed.on_veth(lab.guest("all")).set_up(mtu)
        net.add_local_host()
        net.mtu = mtu
        yield net


def ends(net, pair):
    return [getattr(net, name) for name in pair.split("-")]


def test_ibstat_shows_an_active_infiniband_port(net):
    for device in ("ib_a", "ibgw0_ib"):
        output = net.ib.run(f"ibstat {device}")
        assert "Link layer: InfiniBand" in output and "State: Active" in output


def test_subnet_sees_a_switch_and_the_peer_as_a_ca(net):
    gateway, = net.gateway.json("ibgwctl -j gateway show")
    peer, = net.gateway.json("ibgwctl -j peer show ibgw0")
    assert peer == {"address": "198.51.100.2", "guid": "0x02000000c6336402", "lid": peer["lid"],
                    "mtu": 1024 if net.mtu == 1500 else 4096, "state": "active",
                    "origin": "added", "vlan": 0, "membership": "full", "share": None,
                    "unanswered": 0}
    topology = net.ib.run("ibnetdiscover -C ib_a")
    assert re.search(rf'^Switch\s+\d+ "S-{gateway["guid"][2:]}"', topology, re.M)
    lid = re.search(r'^Ca\s+1 "H-02000000c6336402".*\n.*# lid (\d+)', topology, re.M)
    assert int(lid[1]) == peer["lid"] > 0


def hosts_in_turn(net):
    """Each kernel takes one host before the large pings, and the other after them."""
    return ["local", "ib"] if net.ib.guest.kernel.name == "6.12" else ["ib", "local"]


@pytest.mark.parametrize("turn", [0, pytest.param(1, marks=pytest.mark.soak)])
@pytest.mark.parametrize("pair", ["roce-host", "host-roce"])
@pytest.mark.parametrize("program", PROGRAMS)
def test_program(net, program, pair, turn):
    traffic.cross(net, program, *ends(net, pair.replace("host", hosts_in_turn(net)[turn])))


@pytest.mark.parametrize("pair", PAIRS[:2])
def test_every_operation_with_its_data_checked(net, pair):
    traffic.cross(net, "verbs_check", *ends(net, pair))
    traffic.cross(net, "small_rping", *ends(net, pair))


@pytest.fixture(scope="module")
def pinged(net):
    for pair in PAIRS:
        traffic.large_ping(*ends(net, pair))
    assert net.stats()["ipoib_fragmented"] or net.mtu == 1500
    return net


@pytest.mark.parametrize("pair", ["roce-host", "host-roce"])
@pytest.mark.parametrize("program", [
    pytest.param(name, marks=[pytest.mark.soak] * name.endswith("_bw")) for name in PROGRAMS])
def test_program_after_large_pings(pinged, program, pair):
    traffic.cross(pinged, program, *ends(pinged, pair.replace("host", hosts_in_turn(pinged)[1])))


def test_hosts_are_listed_and_no_payload_was_copied(net):
    traffic.rping(net.ib, net.roce)
    traffic.rping(net.local, net.roce)
    hosts = {host["guid"]: host["addresses"]
             for host in net.gateway.json("ibgwctl -j host show ibgw0")}
    for host in (net.ib, net.local):
        assert host.address in hosts[host.guid()]
    stats = net.stats()
    assert stats["payload_copies"] == 0
    if net.mtu == 9000:
        assert stats["link_split"] == stats["link_rejoined"] == 0
