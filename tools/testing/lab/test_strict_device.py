# SPDX-License-Identifier: GPL-2.0-or-later
"""The strict device finds the mistakes of tools/lab/kernel/misuse, and bears stock consumers."""

import re
from errno import EFAULT, EINVAL, ENOMEM, EOPNOTSUPP

import pytest

from ibgwlab.lab import Lab
from ibgwlab.topology import Relayed
from support import traffic

TRIAL = "/sys/module/ibgw_misuse/parameters/trial"
POISON = 0x6b6b6b6b
IB_WC_RECV = 1 << 7


@pytest.fixture(scope="module")
def net(programs):
    """Not from open_lab, which would take each warning for a failure."""
    with Lab("debug") as lab:
        net = Relayed.on_veth(Relayed.gateway_guest(lab, "all"))
        net.set_up_ethernet(9000)
        # Busy channels are pinned, and an engine would then not run on the CPU that posts.
        net.gateway.run("modprobe ibgw; echo 1 > /sys/module/ibgw/parameters/link_channels")
        net.add_hca()
        net.add_host()
        for host in net.ib, net.gateway:
            net.wait_for_ipoib(host)
        net.gateway.run("modprobe ibgw_misuse")
        yield net


def complaints(log):
    """The strict device's own warnings by their text, and any other by its first line."""
    return re.findall(r"(?<=strict device: ).*|BUG: .*|WARNING: (?!.*lab/kernel/strict/).*", log)


def trial(net, name, *expected):
    """What the trial saw. The kernel must complain of exactly what is expected."""
    log = net.gateway.run(f"dmesg --clear; echo {name} > {TRIAL}; dmesg --notime")
    found = complaints(log)
    assert len(found) == len(expected) and all(map(re.search, expected, found)), log
    lines = (line.split(": ") for line in net.gateway.run(f"cat {TRIAL}").splitlines())
    return {name: int(value) if value[-1].isdigit() else value for name, value in lines}


def test_ipoib_and_the_management_stack_run_on_it_under_the_dma_debugger(net):
    net.gateway.run("ip link set ib0 type ipoib mode connected; ip link set ib0 mtu 65520")
    net.ib.run("ip link set ib0 type ipoib mode connected; ip link set ib0 mtu 65520")
    traffic.tcp(net.ib, net.gateway)
    traffic.tcp(net.gateway, net.ib)
    net.gateway.run("""rdma resource show qp link hca0/1 | grep 'type RC state RTS.*ib_ipoib'
                       saquery -C hca0 NR | grep strict0""")
    state = net.gateway.guest.run("""cd /sys/kernel/debug/dma-api
        grep -H . disabled all_errors error_count; grep -c ibgw_strict dump""").split()
    assert state[:3] == ["disabled:N", "all_errors:1", "error_count:0"] and int(state[3]) > 500
    assert net.gateway.guest.trouble() == ""


def test_data_is_wrong_without_a_sync_at_each_end(net):
    assert trial(net, "syncs") == {
        "first": "success", "with neither sync": "nothing", "with the receiver's sync": "old",
        "second": "success", "with both": "new"}


def test_an_address_that_is_not_mapped_is_refused(net):
    assert trial(net, "bad_addresses", *["an SGE of 16 bytes .* is not mapped"] * 4) == (
        dict.fromkeys(["virtual", "physical", "beyond its end", "unmapped"], -EFAULT))


@pytest.mark.parametrize("name, seen", [
    ("unmapped_receive", {"post": "success", "receive": "local protection error"}),
    # The QP is its own responder, whose failure flushes the WRITE.
    ("unmapped_region", {"register": "success", "write": "WR flushed"})],
    ids=["receive", "region"])
def test_memory_that_is_unmapped_in_use_faults(net, name, seen):
    assert trial(net, name, "was unmapped while it was in use") == seen


def test_a_receive_may_not_have_an_empty_sge(net):
    assert trial(net, "empty_sge", "empty SGE") == {"post": -EINVAL}


def test_a_region_is_registered_again_only_after_it_is_invalidated(net):
    assert trial(net, "regions") == {
        "write": "success", "written": "old", "after LOCAL_INV": "success",
        "after SEND_WITH_INV": "success", "key reported": 1,
        "while valid": "memory bind operation error"}


def test_an_iova_keeps_the_offset_in_its_page(net):
    assert trial(net, "iova", "the iova .*008 is for memory at offset 0") == {"register": -EINVAL}


def test_queues_hold_what_was_asked_for_until_they_are_polled(net):
    assert trial(net, "full_queues") == {
        "receives": 4, "sends": 4, "completed": 1, "flushed": 1,
        "receive before polling": -ENOMEM, "send before polling": -ENOMEM,
        "slots that polling freed": 4}


def test_a_cq_overrun_is_loud(net):
    assert trial(net, "overrun", "a CQ of 4 entries has overrun") == {"receives": 5, "flushed": 1}


def test_atomics_are_offered_and_refused(net):
    assert trial(net, "atomic") == {
        "offered": 1, "post": -EOPNOTSUPP, "flushed": 1, "post in error": -EOPNOTSUPP}


def test_the_limits_are_those_of_mlx5(net):
    assert trial(net, "limits") == {
        "30 send SGEs": "success", "31 send SGEs": -EINVAL, "31 SRQ SGEs": "success",
        "32 SRQ SGEs": -EINVAL, "RNR timer": "success", "16 READs": "success",
        "17 READs": -EINVAL}


def test_undefined_fields_of_a_completion_are_poisoned(net):
    assert trial(net, "undefined_fields") == {
        "message": "success", "receive's length": 16, "send's length": POISON,
        "failure": "WR flushed", "failure's opcode": POISON | IB_WC_RECV,
        "failure's length": POISON, "failure's flags": -1}


def test_handlers_run_in_a_hard_interrupt_on_the_other_cpu(net):
    seen = trial(net, "interrupts")
    # The trial takes the CPU that posts for the engine's, which an arriving packet can upset.
    assert seen.pop("on another CPU") > 16
    assert seen == {"completions": 32, "hard": 32, "flushed": 1, "hard event": 1, "vectors": 2}


def test_a_firmware_command_may_sleep(net):
    assert trial(net, "atomic_context", "sleeping function called .*strict/qp.c") == {
        "modify": "success"}


def test_a_process_cannot_register_memory(net):
    assert "Couldn't register MR" in net.gateway.run("! ibv_rc_pingpong -d hca0 2>&1")


def test_it_has_room_for_thousands_of_connections(net):
    assert trial(net, "many") == {"working": 4096}


def test_a_mapping_that_outlives_the_device_is_reported(net):
    assert complaints(net.gateway.run("dmesg --clear; rdma link delete hca0; dmesg -t")) == []
    net.add_hca()
    net.wait_for_ipoib(net.gateway)
    trial(net, "leak")
    assert complaints(net.gateway.run("rdma link delete hca0; dmesg -t")) == [
        "4 KiB are still mapped at its removal"]


@pytest.mark.soak
def test_it_does_not_register_without_bounce_buffers(open_lab):
    with open_lab("debug") as lab:
        said = lab.guest("plain").run("""modprobe ibgw; ip link add wire up type dummy
            ! rdma link add strict0 type ibgw netdev wire; ls /sys/class/infiniband; dmesg""")
    assert "not supported" in said and "booted with swiotlb=force" in said
    assert not re.search("^strict0$", said, re.M)
