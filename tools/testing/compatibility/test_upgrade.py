# SPDX-License-Identifier: GPL-2.0-or-later
"""A link between this build and the last release, which is built from git."""

import pytest

from ibgwlab import build, host
from ibgwlab.topology import Routed
from ibgwlab.vm import image
from support import traffic
from support.doctor import Doctor

pytestmark = pytest.mark.soak
RELEASE = "7dd2a02"


def released(kernel):
    def fill(tree):
        host.run("git", "archive", "-o", tree / "tar", RELEASE, cwd=host.CHECKOUT)
        host.run("tar", "-xf", "tar", cwd=tree)
        build.kbuild(kernel, tree)
        host.run("make", "-s", host.JOBS, "tools/ibgwctl/ibgwctl", cwd=tree)

    return image.seen_by_guest(host.cached(f"release-{RELEASE}-{kernel.release}", fill))


@pytest.fixture(scope="module", params=[("ib", 1500), ("gateway", 9000)],
                ids=lambda param: f"old-{param[0]}-{param[1]}")
def net(request, open_lab):
    name, mtu = request.param
    with open_lab("6.12") as lab:
        tree = released(lab.kernel)
        net = Routed.in_three_guests(lab, lab.cable(), lab.cable())
        old, new = (net.ib, net.gateway) if name == "ib" else (net.gateway, net.ib)
        old.run(f"""modprobe -a $(modinfo -F depends {tree}/ibgw.ko | tr , ' ')
                    insmod {tree}/ibgw.ko; cp {tree}/tools/ibgwctl/ibgwctl /resident/bin""")
        net.set_up(mtu)
        assert [node.run("grep -c ' ibgw_odp_create' /proc/kallsyms || true") != "0\n"
                for node in (old, new)] == [False, True]
        yield net


@traffic.BOTH_WAYS
@pytest.mark.parametrize("program", [*traffic.IP, *traffic.RDMA])
def test_main_job(net, program, client, server):
    traffic.cross(net, program, getattr(net, client), getattr(net, server))


def test_the_link_has_one_channel(net):
    carrier = net.gateway.json("ibgwctl -j port show ibgw0")[0]
    assert carrier["state"] == "active" and carrier.get("channels", 1) == 1
    traffic.perftest("ib_write_bw", net.ib, net.roce, "-R -q 4")


def test_the_doctor_replaces_the_released_module_under_a_working_gateway(open_lab):
    with open_lab("6.12") as lab:
        tree = released(lab.kernel)
        net = Routed.in_three_guests(lab, lab.cable(), lab.cable())
        net.gateway.run(f"""modprobe -a $(modinfo -F depends {tree}/ibgw.ko | tr , ' ')
            insmod {tree}/ibgw.ko; cp /resident/bin/ibgwctl /tmp/new
            cp {tree}/tools/ibgwctl/ibgwctl /resident/bin""")
        net.set_up()
        shown = net.gateway.run("""ibgwctl uplink add ibgw0 eth0; ibgwctl peer show ibgw0
                                   cp /tmp/new /resident/bin/ibgwctl""")
        warning, _, peer = net.gateway.run("ibgwctl peer show ibgw0").splitlines()
        assert "the loaded module has version 0.1," in warning
        assert peer.startswith(shown.splitlines()[1])

        assert "\n  module_version: " in net.gateway.run("ibgwctl status || true")
        assert "problem module_version" in net.gateway.run("ibgwctl doctor report -")

        doctor = Doctor(net.gateway)
        doctor.apply(doctor().only("module_version"))
        net.wait_until_usable()
        doctor.recovers()
        assert net.gateway.json("ibgwctl -j uplink show ibgw0")[0]["name"] == "eth0"
        net.roce.until(f"ping -c 1 -W 1 {net.ib.address}")
        traffic.both_ways(net, traffic.small_rping)
