# SPDX-License-Identifier: GPL-2.0-or-later
"""A RoCE client of servers on InfiniBand, through the relay's protocol helpers.

All three guests have the debug kernel, and the relay has the strict device.
"""

import contextlib
import re

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.topology.two_relays import TwoRelays
from ibgwlab.workloads import storage
from support import stress, traffic, ulp
from support.relay_fabric import counting, relay
from support.setting import setting

soak = pytest.mark.soak
MTU = 9000
SERVICES = "service 4420/nvme service 20049/nfs service 7174/rping"
WITH_HELPER, WITHOUT = ("roce", "ib"), ("ib", "roce")
# The admin queues of discovery and of the disk, which end with a shutdown's response.
NVME_HANG_UPS = 2
# The client mounts twice, and each mount's connection ends with a reply.
NFS_HANG_UPS = 2
# fio verifies as it goes, and runs until it is stopped.
ENDLESS = "--time_based --runtime=1h"


class Helped(TwoRelays):
    RELAY = f"ibgwctl relay add ibgw0 device hca0 port 1 {SERVICES}"


@pytest.fixture(scope="module")
def fabric(open_lab):
    with open_lab("debug") as lab:
        yield Helped.cabled(lab).set_up(MTU)


def wait_until_empty(net):
    def empty():
        shown = relay(net)
        return shown["connections"] == shown["used"] == shown["staging"] == 0

    wait_for("the relay to hold nothing", empty)


@pytest.fixture
def net(fabric):
    yield fabric
    wait_until_empty(fabric)


@contextlib.contextmanager
def staging(net, least, hang_ups):
    """So many bytes must be staged in the block, and no connection may fail."""
    before = net.stats()["relay_staged_bytes"]
    with counting(net, hang_ups, failures=0, ib_rdma=0, malformed=0, too_large=0):
        yield
    assert net.stats()["relay_staged_bytes"] - before >= least


def wait_for_staging(job, relay_node, name="ibgw0", size=2 << 20):
    def staged():
        return relay_node.json(f"ibgwctl -j stats {name}")["relay_staged_bytes"]

    traffic.see_move(job, staged, size, rest=0.5)


def assert_no_wrong_byte(fio):
    assert not re.search("verify: |verify failed", fio.output), fio.output[:2000]


def stop_fio(fio):
    """It finishes what is in flight, so a wrong byte or a lost command shows."""
    fio.stop("INT")
    report = ulp.fio_report(fio)
    assert report["error"] == 0, fio.output[:2000]
    assert_no_wrong_byte(fio)
    assert report["read"]["io_bytes"] and report["write"]["io_bytes"]


@pytest.mark.parametrize("size", [65000, pytest.param(64, marks=soak),
                                  pytest.param(4097, marks=soak)])
def test_rping(net, size):
    """The last piece counts only if the client acknowledges it."""
    with staging(net, (2 * 3 - 1) * size, hang_ups=1):
        traffic.rping(net.roce, net.ib, size, count=3)


def test_nvme_under_fio_in_both_directions_at_once(net):
    with staging(net, 2 * ulp.MEGABYTES << 20, NVME_HANG_UPS):
        ulp.nvme_under_deep_fio(net, WITH_HELPER, WITHOUT)


@pytest.mark.parametrize("version", [pytest.param("3", marks=soak), "4.2"])
@pytest.mark.parametrize("directions", [
    [WITH_HELPER], pytest.param([WITH_HELPER, WITHOUT], marks=soak)], ids=["alone", "both-ways"])
def test_nfs_with_checksummed_files(net, version, directions):
    with staging(net, 2 * ulp.MEGABYTES << 20, NFS_HANG_UPS):
        ulp.nfs_over_rdma_with_checksummed_files(net, *directions, version=version)


def test_a_small_pool_slows_nvme_and_fails_nothing(net):
    net.gateway.run(f"ibgwctl relay del ibgw0; {net.RELAY} buffers 8m")
    try:
        net.wait_until_usable()
        waits = net.stats()["relay_staging_waits"]
        # Twice what the pool can hold is in flight at once.
        with (staging(net, 16 << 20, NVME_HANG_UPS), ulp.nvme_disk(net.roce, net.ib) as disk,
              ulp.never_logged("nvme.*(?:error|fail|timeout|reset)", net.roce)):
            assert "err= 0" in net.roce.run(f"""fio --name=check --filename={disk} --direct=1 \\
                --ioengine=libaio --iodepth=16 --rw=randwrite --bs=1m --verify=crc32c""")
        assert net.stats()["relay_staging_waits"] > waits
        wait_until_empty(net)
    finally:
        net.gateway.run(f"ibgwctl relay del ibgw0; {net.RELAY}")
        net.wait_until_usable()


def test_a_slow_server_makes_rxe_repeat_nothing(net):
    """Each command waits for longer than rxe's timeout of 1.07 s. A second try would repeat the
    registration behind it, and that fails rxe's QP. OpenSM would reset so slow a link."""
    retries = "cat /sys/class/infiniband/rxe0/ports/1/hw_counters/completer_retry_err"
    with staging(net, 4 << 16, NVME_HANG_UPS), ulp.nvme_disk(net.roce, net.ib) as disk:
        before = net.roce.run(retries)
        with (ulp.never_logged("nvme.*(?:error|fail|timeout|reset)", net.roce),
              net.opensm.suspended(),
              setting(net.ib, "tc qdisc add dev eth1 root netem delay 1500ms",
                      "tc qdisc del dev eth1 root")):
            assert "err= 0" in net.roce.run(f"""fio --name=check --filename={disk} --direct=1 \\
                --ioengine=libaio --iodepth=4 --rw=randwrite --bs=64k --number_ios=4""")
        assert net.roce.run(retries) == before


@pytest.mark.parametrize("victim", ["client", "server"])
def test_killing_rping_leaves_nothing(net, victim):
    options = f"-S 65000 -a {net.ib.address}"
    jobs = {"server": net.ib.serve(f"rping -s {options}", 7174),
            "client": net.roce.start(f"exec rping -c -V {options}")}
    wait_for_staging(jobs["client"], net.gateway, size=300000)
    jobs[victim].stop("KILL")
    wait_until_empty(net)
    for job in jobs.values():
        job.stop("KILL")
    assert "mismatch" not in jobs["client"].output


@contextlib.contextmanager
def without_server(net):
    storage.withdraw_disk(net.ib)
    try:
        yield
    finally:
        storage.export_disk(net.ib)


@contextlib.contextmanager
def without_device(net):
    net.gateway.run("rdma link delete hca0")
    try:
        yield
    finally:
        net.add_hca()
        net.wait_until_usable()
        net.wait_for_ipoib(net.gateway)
        net.ib.run("ip neigh flush dev ib0")


def assert_nvme_resumes(net, absence):
    with ulp.nvme_disk(net.roce, net.ib) as disk:
        fio = ulp.start_deep_fio(net.roce, disk, ENDLESS)
        wait_for_staging(fio, net.gateway)
        with absence(net):
            wait_until_empty(net)
        wait_for_staging(fio, net.gateway, size=8 << 20)
        stop_fio(fio)


def test_nvme_resumes_with_no_wrong_byte_after_losing_the_device(net):
    assert_nvme_resumes(net, without_device)


@soak
def test_an_nvme_client_that_leaves_in_mid_transfer_gets_errors_and_no_wrong_byte(net):
    with ulp.nvme_disk(net.roce, net.ib) as disk:
        fio = ulp.start_deep_fio(net.roce, disk, ENDLESS)
        wait_for_staging(fio, net.gateway, size=12 << 20)
    assert fio.wait() and "io_u error" in fio.output
    assert_no_wrong_byte(fio)


@soak
@pytest.mark.parametrize("version", ["3", "4.2"])
def test_nfs_resumes_with_no_wrong_byte_after_losing_the_device(net, version):
    storage.export_files_over_rdma(net.ib, net.roce)
    storage.mount_files(net.roce, net.ib, version)
    fio = ulp.start_deep_fio(net.roce, f"/mnt/fio{version}", f"--size=16m {ENDLESS}")
    wait_for_staging(fio, net.gateway, size=24 << 20)
    with without_device(net):
        wait_until_empty(net)
    wait_for_staging(fio, net.gateway, size=8 << 20)
    stop_fio(fio)
    net.roce.run("umount /mnt")


@soak
def test_nvme_multipath_survives_the_death_of_one_of_two_relays(net):
    """The second relay carries the I/O when its cables are pulled, so it tells nobody."""
    net.add_second_path(SERVICES, MTU)
    storage.export_disk(net.second_ib, port=2)
    storage.erase_disk(net.ib)
    try:
        # The kernel's default policy keeps to the path that came first.
        disk = storage.connect_with_cli(net.roce, net.second_ib, keep_alive_seconds=15)
        storage.export_disk(net.ib)
        assert storage.connect_with_cli(net.roce, net.ib) == disk
        assert storage.paths(net.roce) == {net.ib.address: "live", net.second_ib.address: "live"}
        fio = ulp.start_deep_fio(net.roce, disk, ENDLESS)
        wait_for_staging(fio, net.second, "ibgw1")
        net.second.run("ip link set eth0 down; ip link set eth1 down")
        wait_for_staging(fio, net.gateway, size=8 << 20)
        stop_fio(fio)
        states = storage.paths(net.roce)
        assert states[net.ib.address] == "live" != states[net.second_ib.address]
    finally:
        storage.disconnect(net.roce)


def assert_nothing_leaked(gateway):
    """The strict device itself warns of a mapping that is left when it goes."""
    gateway.until("rmmod ibgw")
    assert gateway.run("""cd /sys/kernel/debug/dma-api; cat disabled error_count dump
                          grep -o 'debug_locks: *1' /proc/lockdep_stats""").split() == [
        "N", "0", "debug_locks:", "1"]
    assert gateway.run(stress.FIND_LEAKS) == ""


def test_nothing_has_leaked(fabric):
    assert_nothing_leaked(fabric.gateway)


@soak
def test_nvme_resumes_with_no_wrong_byte_after_losing_the_server(open_lab):
    """The server has a stock kernel. Behind the relay, lockdep reports nvmet-rdma's own locks
    if a port is removed after a Connect command has overtaken its RTU."""
    with open_lab("debug") as lab:
        net = Helped.cabled(lab, ib_kernel="6.12").set_up(MTU)
        assert_nvme_resumes(net, without_server)
        wait_until_empty(net)
        assert_nothing_leaked(net.gateway)
        assert [guest.trouble() for guest in lab.guests] == [""] * 3


@soak
@pytest.mark.parametrize("victim", ["roce", "ib"], ids=["client", "server"])
def test_a_machine_that_dies_in_mid_transfer_leaves_nothing(open_lab, victim):
    with open_lab("debug") as lab:
        net = Helped.cabled(lab).set_up(MTU)
        storage.export_disk(net.ib)
        disk = storage.connect_with_cli(net.roce, net.ib, keep_alive_seconds=15)
        fio = ulp.start_deep_fio(net.roce, disk, ENDLESS)
        wait_for_staging(fio, net.gateway, size=12 << 20)
        getattr(net, victim).guest.close()
        wait_until_empty(net)
        assert_no_wrong_byte(fio)
        assert_nothing_leaked(net.gateway)
        for guest in lab.guests:
            assert not guest.trouble(), f"the kernel of {guest.name} complained:\n{guest.trouble()}"
