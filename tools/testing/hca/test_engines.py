# SPDX-License-Identifier: GPL-2.0-or-later
"""HCAs with two engines on two CPUs, on the debug kernel. Any report from it fails a test."""

import pytest

from ibgwlab.node import Node
from support.stress import FIND_LEAKS

# On the cable, a packet comes on its sender's channel. Crossed, that is another engine's.
ROUTES = {"straight": "ib_a ib_b straight", "crossed": "ib_a ib_b crossed",
          "loopback": "ib_a ib_a crossed", "one_channel": "ib_c ib_d straight"}
DISORDER = "retransmissions", "drop_out_of_sequence", "drop_duplicate", "drop_bad_icrc"


@pytest.fixture(scope="module")
def hosts(open_lab):
    """The cables are small, so packets arrive in pieces. ib_d alone has one engine."""
    with open_lab("debug") as lab:
        guest = lab.guest("engines", cpus=2, current_cpu=True)
        guest.run("""modprobe -a ib_umad ib_uverbs ibgw
            ip link add cable_a up type veth peer cable_b; ip link set cable_b up
            ip link add cable_c up type veth peer cable_d; ip link set cable_d up
            for end in a b c; do rdma link add ib_$end type ibgw netdev cable_$end; done
            echo 1 > /sys/module/ibgw/parameters/link_channels
            rdma link add ib_d type ibgw netdev cable_d""")
        nodes = {name: Node(guest, device=name) for name in ("ib_a", "ib_b", "ib_c", "ib_d")}
        for node in nodes["ib_a"], nodes["ib_c"]:
            node.until(f"grep -q INIT /sys/class/infiniband/{node.device}/ports/1/state")
            guest.start(f"exec opensm -g {node.guid()} -t 5000 --once")
        nodes["ib_a"].until("! grep -qv ACTIVE /sys/class/infiniband/*/ports/1/state")
        yield nodes


def disorder(hosts):
    return hosts["ib_a"].run("cd /sys/class/infiniband; grep . " + " ".join(
        f"*/ports/1/hw_counters/{name}" for name in DISORDER))


def test_two_qps_run_on_two_cpus(hosts):
    host = hosts["ib_a"]
    transfers = host.start(f"exec verbs-engines {ROUTES['straight']} transfer_until_killed")
    host.until("[[ $(rdma -dd resource show qp link ib_a/1 type RC | grep -o 'drv_engine.*') =~ "
               "^drv_engine.0.drv_cpu.(0.*engine.1.drv_cpu.1|1.*engine.1.drv_cpu.0) ]]")
    assert not transfers.ended.is_set(), transfers.output
    transfers.stop("KILL")


@pytest.mark.parametrize("route", ROUTES)
def test_transfers_keep_their_data_and_order(hosts, route):
    before = disorder(hosts)
    hosts["ib_a"].run(f"verbs-engines {ROUTES[route]} transfers_keep_their_data_and_order")
    assert disorder(hosts) == before


@pytest.mark.parametrize("case, route", [
    pytest.param(case, route, marks=[pytest.mark.soak] * (route not in usual))
    for case, *usual in [
        ("a_long_unreliable_message_loses_nothing", "crossed", "loopback"),
        ("a_shared_srq_and_cq_take_each_message_once", "straight"),
        ("multicast_reaches_every_engine_in_order", "straight"),
        ("atomics_on_one_word_each_see_another_value", "straight"),
        ("a_window_that_another_engine_unbinds_is_closed", "loopback"),
        ("a_region_that_is_deregistered_is_closed", "loopback")]
    for route in ROUTES])
def test_sharing(hosts, case, route):
    hosts["ib_a"].run(f"verbs-engines {ROUTES[route]} {case}")


def test_pages_may_go_while_two_engines_use_them(hosts):
    hosts["ib_a"].run("verbs-paging ib_a pages_may_go_at_any_moment")


@pytest.mark.soak
def test_hcas_go_under_traffic(hosts):
    host = hosts["ib_a"]
    transfers = host.start(f"exec verbs-engines {ROUTES['crossed']} transfer_until_killed")
    host.until("(($(rdma resource show qp | grep -c 'type RC state RTS') == 4))")
    host.run("ip link del cable_a; ip link del cable_c")
    host.until("! ls /sys/class/infiniband/*")
    transfers.stop("KILL")


@pytest.mark.soak
def test_nothing_is_left(hosts):
    assert hosts["ib_a"].run(f"rmmod ibgw; {FIND_LEAKS}") == ""
