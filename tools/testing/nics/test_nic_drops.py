# SPDX-License-Identifier: GPL-2.0-or-later
"""The doctor's finding for frames that a NIC drops.

QEMU's e1000 really drops them, under its real driver. The statistics of the other drivers are
written for the test, with the names in those drivers' source. None was recorded from hardware."""

import os
import subprocess

import pytest

from ibgwlab.host import CHECKOUT
from ibgwlab.topology.nics import OnNics
from support import traffic
from support.doctor import Doctor, Report

soak = pytest.mark.soak
MTU = 9000

# Rewrites the mock's file, as the real program would change the NIC.
ETHTOOL = """#!/bin/sh
read -r driver ring largest queues most < "$MOCK_NIC"
case "$1 $2 $3" in
"-G lo rx") ring=$4 ;;
"-L lo combined") queues=$4 ;;
*) echo "Operation not supported" >&2; exit 1 ;;
esac
sed -i "1s/.*/$driver $ring $largest $queues $most/" "$MOCK_NIC"
"""


class WrittenNic:
    def __init__(self, directory):
        self.file = directory / "nic"
        (directory / "ethtool").write_text(ETHTOOL)
        (directory / "ethtool").chmod(0o755)
        self.environment = {"PATH": f"{directory}:{CHECKOUT}/tools/ibgwctl:{os.environ['PATH']}",
                            "SYSFS_PATH": str(directory), "MOCK_NIC": str(self.file)}

    def shell(self, command):
        return subprocess.run(command, shell=True, env=self.environment, capture_output=True,
                              text=True)

    def doctor(self, driver, rises, ring="512 8192", queues="1 1", interval=0.01):
        self.file.write_text(f"{driver} {ring} {queues}\nrx_packets 9000\n{rises}\n")
        done = self.shell(f"LD_PRELOAD={CHECKOUT}/build/tools/mock-nic.so "
                          f"ibgwctl -j doctor device lo interval {interval}")
        return Report(done.stdout, done.returncode)

    def after(self, problem):
        """The ring and the queues, once the fix has run."""
        assert self.shell(problem["fix"]).returncode == 0
        return [int(word) for word in self.file.read_text().split()[1:5]]


@pytest.fixture
def written(programs, tmp_path):
    return WrittenNic(tmp_path)


@pytest.mark.parametrize("driver, name", [
    ("mlx5_core", "rx_out_of_buffer"), ("mlx4_en", "rx_dropped"), ("ice", "rx_dropped"),
    ("bnxt_en", "rx_total_ring_discards"), ("i40e", "rx_missed_errors"),
    ("ixgbe", "rx_no_dma_resources"), ("igb", "rx_fifo_errors"), ("e1000e", "rx_missed_errors")])
def test_a_full_ring_by_each_drivers_name_for_it(written, driver, name):
    assert written.doctor(driver, f"{name} 0").problems == []
    assert written.doctor(driver, f"{name} 7", interval=0).problems == []
    problem = written.doctor(driver, f"{name} 7").only("nic_drops", "lo")
    assert f"{name} by 7. The ring has 512 entries, and can have 8192." in problem["cause"]
    assert written.after(problem) == [8192, 8192, 1, 1]


@pytest.mark.parametrize("driver, name", [("igb", "rx_no_buffer_count"), ("ixgbe", "rx_dropped"),
                                          ("mlx5_core", "rx_out_of_buffer_not")])
def test_what_is_no_loss_in_the_nic_is_no_finding(written, driver, name):
    assert written.doctor(driver, f"{name} 7").problems == []


@pytest.mark.skipif(os.cpu_count() < 2, reason="more queues help only with more CPUs")
def test_a_ring_at_its_largest_needs_more_queues_and_then_a_slower_sender(written):
    def problem(ring, queues):
        return written.doctor("mlx5_core", "rx_out_of_buffer 7", ring, queues).only("nic_drops")

    assert written.after(problem("8192 8192", "1 2")) == [8192, 8192, 2, 2]
    assert written.after(problem("8192 8192", "1 9999"))[2] == os.cpu_count()
    for ring, said in ("8192 8192", "already has its most, 8192"), ("0 0", "cannot enlarge"):
        last = problem(ring, "2 2")
        assert said in last["cause"] and " tbf " in last["fix"] and last["where"]


@pytest.mark.parametrize("driver, name", [
    ("mlx5_core", "rx_discards_phy"), ("ice", "rx_dropped.nic"), ("i40e", "port.rx_discards")])
def test_a_full_port_buffer_is_not_blamed_on_a_ring_that_has_room(written, driver, name):
    problem = written.doctor(driver, f"{name} 7").only("nic_drops", "lo")
    assert "port's buffer" in problem["cause"] and "PCIe" in problem["by_hand"]
    both = written.doctor(driver, f"{name} 7\nrx_missed_errors 2").only("nic_drops")
    assert f"rx_missed_errors by 2, {name} by 7" in both["cause"] and "-G" in both["fix"]


class TestEmulatedNic:
    @pytest.fixture(scope="class", params=["plain", pytest.param("bond+vlan", marks=soak)])
    def net(self, request, open_lab):
        with open_lab("6.12") as lab:
            yield OnNics.start(lab, "e1000", "bond" in request.param, "vlan" in request.param,
                               cpus=1).set_up(MTU)

    @staticmethod
    def during_a_burst(net, name, frames, seconds):
        """From the far end of the first NIC, whose ring is served only once in so many seconds,
        as by a busy CPU. The frames are for no protocol, and take three entries each."""
        nic, far = net.nics(name)[0], net.roce if name == "eth0" else net.ib
        frame = bytes.fromhex("ff" * 6 + "020000000001" "88b6").ljust(MTU, b"\0")
        (far.guest.share / "burst").write_bytes(frame * frames)

        def defer(nanoseconds):
            net.with_own_sysfs(net.gateway, f"""echo 1 > $net/{nic}/napi_defer_hard_irqs
                echo {nanoseconds} > $net/{nic}/gro_flush_timeout""")

        def send():
            defer(seconds * 10 ** 9)
            far.run(f"""socat -u -b {MTU} /tmp/burst INTERFACE:{nic}
                        while tc -s qdisc | grep -q 'backlog [1-9]'; do sleep 0.05; done""")
            defer(0)
            traffic.ping(net.roce, net.ib)

        far.run("cp /share/burst /tmp")
        return Doctor(net.gateway).during(send)

    @staticmethod
    def reset(net, name):
        """QEMU's e1000 does not clear its count when that is read, so the driver would add the
        same drops again and again. A reset keeps the driver's settings."""
        nic = net.nics(name)[0]
        net.with_own_sysfs(net.gateway, f"""ip link set {nic} down
            echo 1 > $net/{nic}/device/reset; ip link set {nic} up""")
        Doctor(net.gateway).recovers("interval 0.1")

    @pytest.mark.parametrize("name", ["eth0", pytest.param("eth1", marks=soak)],
                             ids=["uplink", "carrier"])
    def test_a_burst_overflows_the_ring_until_that_is_enlarged(self, net, name):
        problem = self.during_a_burst(net, name, 1000, 1).only("nic_drops", net.nics(name)[0])
        assert "rx_missed_errors by" in problem["cause"] and "256 entries" in problem["cause"]
        Doctor(net.gateway).apply(problem)
        self.reset(net, name)
        assert self.during_a_burst(net, name, 1000, 1).problems == []

    @soak
    def test_a_burst_overflows_the_largest_ring_until_its_sender_is_slowed(self, net):
        nic = net.nics("eth0")[0]
        net.gateway.run(f"ethtool -G {nic} rx 4096")
        self.reset(net, "eth0")
        problem = self.during_a_burst(net, "eth0", 3000, 4).only("nic_drops", nic)
        assert "already has its most, 4096 entries" in problem["cause"]
        Doctor(net.gateway).apply(problem, net.roce, IFACE=nic, RATE="20mbit")
        self.reset(net, "eth0")
        assert self.during_a_burst(net, "eth0", 3000, 4).problems == []
