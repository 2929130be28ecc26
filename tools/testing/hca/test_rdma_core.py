# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's own test suite, on our HCA and on rxe in the same guest."""

import gzip
import re
import shutil

import pytest

from ibgwlab.guest import PATIENCE
from ibgwlab.host import CHECKOUT
from ibgwlab.node import Node

pytestmark = pytest.mark.soak
MANUAL = CHECKOUT / "Documentation/guides/software-infiniband.md"


def unpack_suite(guest):
    target = guest.share / "suite/tests"
    shutil.copytree(next(guest.userland.programs.glob("usr/share/doc/*/tests")), target)
    for packed in list(target.glob("*.gz")):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
        packed.unlink()
    guest.run("cp -r /share/suite /tmp")


def run_suite(guest, device):
    output = guest.run(f"""cd /tmp/suite
        export PYTHONPATH=.:tests:/programs/usr/lib/python3/dist-packages
        python3 /ibgw/tools/testing/programs/rdma_core_suite.py --dev {device}""", 5 * PATIENCE)
    return dict(re.findall(r"^RESULT (\S+) (\w+)$", output, re.M)), output


@pytest.fixture(scope="module", ids="-".join, params=[
    ("6.1", "host"), ("6.12", "host"), ("latest", "host"), ("6.12", "trixie"),
    ("latest", "trixie")])
def guest(request, open_lab):
    with open_lab(*request.param) as lab:
        guest = lab.guest("suite")
        unpack_suite(guest)
        # The suite takes an interface that `rdma link` names for the one with the port's address.
        guest.run("""modprobe -a ib_ipoib ib_umad rdma_ucm; ip netns add cables
                     ip link add c0 up type veth peer c1; ip link set c1 up
                     ip addr add 198.51.100.2/24 dev c0; rdma link add rxe0 type rxe netdev c0""")
        Node(guest, "cables").run("""ip link add a0 up type veth peer a1; ip link set a1 up
            rdma link add ib_a type ibgw netdev a0; rdma link add ib_b type ibgw netdev a1""")
        guest.run("ip addr add 192.0.2.1/24 dev ib0; ip link set ib0 up")
        host = Node(guest, device="ib_a")
        guest.start(f"exec opensm -g {host.guid()}")
        host.until("ip link show ib0 | grep -q 'state UP'")
        yield guest


def test_ours_passes_all_that_rxe_passes_but_what_the_manual_lists(guest):
    ours, output = run_suite(guest, "ib_a")
    theirs, _ = run_suite(guest, "rxe0")
    passed = {name for name, result in theirs.items() if result == "ok"}
    print(output, f"rxe passes {len(passed)}, and ours {list(ours.values()).count('ok')}")
    assert len(passed) > 80
    assert [name for name, result in ours.items() if result == "failed"] == []
    listed = set(re.findall(r"^\| `(test_[\w.]+)`", MANUAL.read_text(), re.M))
    assert {name for name in passed if ours[name] != "ok"} == listed
