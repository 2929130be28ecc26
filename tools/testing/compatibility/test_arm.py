# SPDX-License-Identifier: GPL-2.0-or-later
"""Arm and x86 machines in one fabric, with pages of different sizes."""

import pytest

from ibgwlab.topology import Routed
from support import traffic, ulp

pytestmark = pytest.mark.soak
PAGE_SIZES = {"6.12": 4096, "arm64": 4096, "arm64-16k": 16384}


@pytest.fixture(scope="module", ids="-".join, params=[
    ("arm64", "6.12", "6.12"), ("arm64-16k", "arm64", "6.12"), ("6.12", "arm64-16k", "arm64-16k")])
def net(request, open_lab):
    with open_lab("6.12") as lab:
        net = Routed.in_three_guests(lab, lab.cable(), lab.cable(), request.param)
        for node, name in zip((net.ib, net.gateway, net.roce), request.param):
            machine, size = node.run("uname -m; grep -m 1 KernelPage /proc/self/smaps").split()[::2]
            assert (machine == "aarch64", int(size) << 10) == ("arm" in name, PAGE_SIZES[name])
        yield net.set_up(mtu=9000 if "16k" in request.param[0] else 1500)


@traffic.BOTH_WAYS
@pytest.mark.parametrize("program", [*traffic.IP, *traffic.RDMA])
def test_main_job(net, program, client, server):
    traffic.cross(net, program, getattr(net, client), getattr(net, server))


@traffic.BOTH_WAYS
def test_nvme_over_fabrics_under_fio(net, client, server):
    ulp.nvme_over_fabrics_under_fio(net, client, server)
