# SPDX-License-Identifier: GPL-2.0-or-later
"""What of `ibgwctl doctor` needs no guest. The optics, and the hardware HCA's files in /sys, are
written for the test. So is a repair by hand, which changes what the mock ethtool prints."""

import json
import os
import re
import subprocess

import pytest

from ibgwlab.host import CHECKOUT
from support.doctor import DARK, LIMITS, Ethtool, Report, module_dump

LOOK = "device lo interval 0.01"


class Bench:
    def __init__(self, directory):
        self.directory, self.ethtool = directory, Ethtool(directory / "bin")
        self.environment = {
            "PATH": f"{directory}/bin:{CHECKOUT}/tools/ibgwctl:{os.environ['PATH']}",
            "SYSFS_PATH": str(directory / "sys")}

    def shell(self, command):
        return subprocess.run(command, shell=True, cwd=self.directory, env=self.environment,
                              capture_output=True, text=True)

    def doctor(self, options=LOOK):
        done = self.shell(f"ibgwctl -j doctor {options}")
        assert done.stderr == ""
        return Report(done.stdout, done.returncode)

    def repair(self, problem):
        assert problem["by_hand"] and self.shell(problem["fix"]).returncode == 0
        assert (self.ethtool.directory / "identified").read_text() == "--identify lo 15\n"
        self.ethtool.make_healthy()
        assert self.doctor().problems == []

    def add_port(self, number, state="4: ACTIVE", physical="5: LinkUp"):
        port = self.directory / f"sys/class/infiniband/mlx5_0/ports/{number}"
        for name, text in {"state": state, "phys_state": physical, "link_layer": "InfiniBand",
                           "sm_lid": "0x1", "counters/symbol_error": "3",
                           "gids/0": f"fe80:0000:0000:0000:0200:0000:0000:00a{number}"}.items():
            (port / name).parent.mkdir(parents=True, exist_ok=True)
            (port / name).write_text(f"{text}\n")
        return port


@pytest.fixture
def bench(programs, tmp_path):
    return Bench(tmp_path)


@pytest.mark.parametrize("oma", [False, True])
@pytest.mark.parametrize("standard, lanes", [("SFF-8472", 1), ("SFF-8636", 4), ("CMIS", 8),
                                             ("CMIS", 4)])
def test_light_is_judged_by_the_modules_own_limits(bench, standard, lanes, oma):
    def report(dbm, limits=LIMITS):
        bench.ethtool.answer("module", module_dump(standard, [dbm] * lanes, limits, oma=oma))
        return bench.doctor()

    for dbm in -10.3, 2.4:
        assert (found := report(dbm)).problems == [] and found.notes == []
    assert report(-11, {**LIMITS, "low warning": -12}).problems == []
    assert "warning limit of 2.40" in report(2.41).only("rx_power_high", "lo")["cause"]
    assert "alarm limit of -13.30" in report(-14).only("rx_power_low")["cause"]
    low = report(-10.31).only("rx_power_low", "lo")
    assert f"-10.31 dBm on channel {lanes}, below the module's warning" in low["cause"]
    bench.repair(low)
    bench.repair(report(6).only("rx_power_high"))


@pytest.mark.parametrize("limits", [{}, dict.fromkeys(LIMITS, DARK)], ids=["absent", "zero"])
def test_a_module_without_limits_says_so_but_darkness_is_still_a_fault(bench, limits):
    bench.ethtool.answer("module", module_dump("SFF-8636", [-2] * 4, limits))
    report = bench.doctor()
    assert report.problems == [] and "no limits" in report.noted("no_physical_data")[0]["cause"]
    bench.ethtool.answer("module", module_dump("SFF-8636", [-2, -2, DARK, -2], limits))
    assert "no light on channel 3" in bench.doctor().only("rx_power_low")["cause"]


def test_lanes_two_db_apart(bench):
    bench.ethtool.answer("module", module_dump("CMIS", [-2.1] * 6 + [-4.09, -3]))
    assert bench.doctor().problems == []
    bench.ethtool.answer("module", module_dump("CMIS", [-2.1] * 6 + [-4.1, -3]))
    problem = bench.doctor().only("lane_spread", "lo")
    assert problem["cause"].startswith("Channel 7 receives 2.00 dB less than channel 1")
    bench.repair(problem)


@pytest.mark.parametrize("unit", ["blocks", "bits"])
def test_fec_errors_by_lane(bench, unit):
    for even in (90000, 50000, 70000, 20000), (0, 0, 99, 0):
        bench.ethtool.fec(corrected=even, unit=unit)
        assert bench.doctor().problems == []
    bench.ethtool.fec(corrected=(40, 9000, 35, 7000), unit=unit)
    problem = bench.doctor().only("fec_lane", "lo")
    assert "corrected 9000 on lane 1, 7000 on lane 3:" in problem["cause"]
    bench.repair(problem)
    bench.ethtool.fec(uncorrectable=(0, 0, 3, 0), unit=unit)
    problem = bench.doctor().only("fec_uncorrectable", "lo")
    assert "(3 on lane 2)" in problem["cause"]
    bench.repair(problem)


@pytest.mark.parametrize("pauses, name", [({}, "crc_errors"), ({"pauses": 80}, "crc_with_pauses"),
                                          ({"pfc": 80}, "crc_with_pauses")])
def test_crc_errors_with_and_without_pauses(bench, pauses, name):
    bench.ethtool.errors(crc=-60, **pauses)
    assert bench.doctor().problems == []
    bench.ethtool.errors(crc=12, **pauses)
    problem = bench.doctor().only(name, "lo")
    assert problem["cause"].startswith("12 ") and ("80 pauses" in problem["cause"]) == bool(pauses)
    bench.repair(problem)


def test_dim_light_is_the_problem_and_its_errors_are_notes(bench):
    bench.ethtool.answer("module", module_dump("SFF-8636", [-2, -12, -2, -2]))
    bench.ethtool.fec(corrected=(0, 5000, 0, 0))
    bench.ethtool.errors(crc=5)
    report = bench.doctor()
    report.only("rx_power_low")
    assert [note["id"] for note in report.notes] == ["lane_spread", "fec_lane", "crc_errors"]


@pytest.mark.parametrize("output", ["", module_dump("SFF-8636", []), "Offset\t\tValues\n0x0000: 0d",
                                    "Rcvr signal avg optical power(Channel 99) : 1 mW / 0 dBm\n"
                                    "Receiver signal OMA : nan mW / nan dBm\n[[["],
                         ids=["nothing", "copper", "hex", "nonsense"])
def test_output_without_readings_is_a_note(bench, output):
    for query in "module", "fec", "pause", "mac":
        bench.ethtool.answer(query, output)
    report = bench.doctor()
    assert report.problems == []
    assert re.search("no optics data .* no FEC counters, no MAC counters, no pause counters",
                     report.noted("no_physical_data")[0]["cause"])


def test_the_real_ethtool_on_an_interface_without_such_data(bench):
    (bench.ethtool.directory / "ethtool").unlink()
    done = bench.shell(f"ibgwctl doctor {LOOK}")
    assert done.returncode == 0 and done.stdout.endswith("\nno problems found\n")
    assert re.match(r"note no_physical_data: lo\n  ethtool gives no optics data "
                    r"\(.*(not supported|needs root)", done.stdout)


def light(*received, **options):
    return lambda tool: tool.answer("module", module_dump("SFF-8636", received, **options))


@pytest.mark.parametrize("change, name, cause", [
    (light(-2.0, -3.5, -1.8, -3.1), "power_drift", "channel 2 by -1.00 dB to -3.50 dBm."),
    (lambda tool: tool.answer("module"), "power_drift", "channel 4 has no reading"),
    (lambda tool: tool.speed(25000), "link_drift", "was 100000 Mb/s, and is now 25000"),
    (lambda tool: tool.fec(mode="Off"), "link_drift", "FEC was RS, and is now Off")])
def test_drift_from_a_baseline(bench, change, name, cause):
    compare = f"{LOOK} baseline \"it's saved\""
    assert bench.doctor(f"{LOOK} save \"it's saved\"").problems == []
    assert bench.doctor(compare).problems == []
    change(bench.ethtool)
    assert bench.doctor().problems == []
    problem = bench.doctor(compare).only(name, "lo")
    assert cause in problem["cause"]
    assert bench.shell(problem["fix"]).returncode == 0
    assert bench.doctor(compare).problems == []


def test_fec_corrects_far_more_than_in_the_baseline(bench):
    """The rates depend on how long each run takes, so the counts differ a thousandfold."""
    bench.doctor(f"{LOOK} save base")
    bench.ethtool.fec(corrected=[10 ** 9] * 4)
    problem = bench.doctor(f"{LOOK} baseline base").only("fec_drift", "lo")
    assert bench.shell(problem["fix"]).returncode == 0
    bench.ethtool.fec(corrected=[10 ** 6] * 4)
    assert bench.doctor(f"{LOOK} baseline base").problems == []


def test_small_drift_and_a_new_module_are_no_problem(bench):
    bench.doctor(f"{LOOK} save base")
    light(-2.99, -2.5, -1.8, -3.1, serial="TEST0002")(bench.ethtool)
    report = bench.doctor(f"{LOOK} baseline base")
    assert report.problems == [] and "TEST0002" in report.noted("module_changed")[0]["cause"]
    bench.doctor(f"{LOOK} baseline base drift 0.5").only("power_drift")
    saved = bench.directory / "base"
    saved.write_text(saved.read_text().replace('"lo"', '"gone"'))
    report = bench.doctor(f"{LOOK} baseline base")
    assert report.only("link_drift", "gone") and report.noted("not_checked")[0]["object"] == "lo"


@pytest.mark.parametrize("damage, message", [
    (lambda text: text[:90], "damaged at byte"), (lambda text: "", "damaged at byte 0"),
    (lambda text: text + "x", "damaged at byte"), (lambda text: "[" * 999, "damaged at byte"),
    (lambda text: text + " " * 2 ** 20, "larger than 1 MiB"), (lambda text: "[]", "not a baseline"),
    (lambda text: text.replace('baseline":1', 'baseline":2'), "has version 2"),
    (lambda text: text.replace("-2.50", '"dim"'), "`rx_dbm` of lo is missing or wrong"),
    (lambda text: text.replace("interfaces", "other"), "no `interfaces`")])
def test_a_damaged_baseline_is_refused_and_left_alone(bench, damage, message):
    bench.doctor(f"{LOOK} save base")
    saved = bench.directory / "base"
    assert json.loads(saved.read_text())["interfaces"]["lo"]["rx_dbm"] == [-2, -2.5, -1.8, -3.1]
    saved.write_text(damaged := damage(saved.read_text()))
    done = bench.shell(f"ibgwctl -j doctor {LOOK} baseline base save base")
    assert (done.returncode, done.stdout) == (1, "") and message in done.stderr
    assert saved.read_text() == damaged


@pytest.mark.parametrize("options, status, message", [
    ("", 1, "no gateway and no RDMA port"), ("device nowhere", 1, "no interface `nowhere`"),
    (f"{LOOK} baseline absent", 1, "No such file"), (f"{LOOK} save bin", 1, "not a regular file"),
    (f"{LOOK} save absent/base", 1, "cannot save"), ("interval soon", 2, "must be a number"),
    ("interval 86401", 2, "from 0 to 86400"), ("192.0.2.0/24", 2, "nor an IP address"),
    ("192.0.2.1 192.0.2.2", 2, "did not expect"), ("vlan 3", 2, "needs an address"),
    ("drift 1", 2, "needs a baseline"), ("192.0.2.1 save base", 2, "takes no address"),
    ("device lo " * 65, 2, "at most 64")], ids=lambda value: str(value)[:24])
def test_bad_options(bench, options, status, message):
    done = bench.shell(f"ibgwctl doctor {options}")
    assert (done.returncode, done.stdout) == (status, "") and message in done.stderr


def test_a_hardware_hca_needs_no_module(bench):
    bench.add_port(2, "1: DOWN", "2: Polling")
    bench.doctor("interval 0").only("port_down", "mlx5_0/2")
    bench.add_port(1)
    report = bench.doctor("interval 0")
    assert report.problems == [] and report.noted("not_checked") and report.noted("no_ipoib")
    bench.add_port(1, "2: INIT")
    problem = bench.doctor("interval 0").only("no_subnet_manager", "mlx5_0/1")
    assert problem["fix"].endswith("opensm -B -g 0x02000000000000a1")


def test_a_hardware_hcas_errors_rise(bench):
    counter = bench.add_port(1) / "counters/symbol_error"
    assert bench.doctor("interval 0.01").problems == []
    with subprocess.Popen(["ibgwctl", "-j", "doctor", "interval", "3600"], env=bench.environment,
                          stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as doctor:
        assert "Ctrl-C" in doctor.stderr.readline()
        counter.write_text("45\n")
        doctor.send_signal(2)
        report = Report(doctor.stdout.read(), doctor.wait())
    assert "symbol_error by 42" in report.only("link_errors", "mlx5_0/1")["cause"]
    assert bench.doctor("interval 0.01").problems == []


def test_every_finding_is_in_the_manual_and_every_drop_reason_is_explained():
    def read(path):
        return (CHECKOUT / path).read_text()

    source = "".join(path.read_text() for path in CHECKOUT.glob("tools/ibgwctl/doctor/**/*.c"))
    ids = set(re.findall(r'(?:PROBLEM\(|NOTE\(|\.id = |blame\(verdict, |report_drift\(|'
                         r'finding = \{)\s*"(\w+)"', source))
    assert len(ids) > 30
    page = read("Documentation/operating/doctor.md")
    assert [name for name in ids if f"`{name}`" not in page] == []
    reasons = set(re.findall(r'= "(\w+)"', read("drivers/ibgw/wire/drop.c"))) - {"pass"}
    assert len(reasons) > 40
    assert reasons <= set(re.findall(r'\{ "(\w+)",', read("tools/ibgwctl/doctor/checks/drops.c")))
