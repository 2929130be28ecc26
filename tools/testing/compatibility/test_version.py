# SPDX-License-Identifier: GPL-2.0-or-later
"""The version, and a module of another. That module is this one with its version changed;
test_upgrade.py has the real release."""

import re
import subprocess

import pytest

from ibgwlab import build
from ibgwlab.host import CHECKOUT, run
from ibgwlab.node import Node
from support.doctor import Doctor

VERSION, = re.findall(r'#define IBGW_VERSION "(.*)"',
                      (CHECKOUT / "include/ibgw_version.h").read_text())
LATER = re.sub(r"\d", "9", VERSION)
PROGRAMS = ["ibgwctl/ibgwctl", "ibgwd/ibgwd", "validate/ibgw-validate"]


def warning(program, version):
    return (f"{program}: the loaded module has version {version}, and this program has {VERSION}; "
            "see `ibgwctl doctor`\n")


@pytest.fixture(scope="module")
def guest(open_lab):
    with open_lab("6.12") as lab:
        guest = lab.guest("gateway")
        module = (build.modules(lab.kernel) / lab.kernel.release / "updates/ibgw.ko").read_bytes()
        stated = f"\0version={VERSION}\0".encode()
        assert module.count(stated) == 1
        for name, text in {LATER: f"version={LATER}", "0.1": f"nothing={VERSION}"}.items():
            (guest.share / f"{name}.ko").write_bytes(module.replace(stated, f"\0{text}\0".encode()))
        guest.run("modprobe ibgw; rmmod ibgw")
        yield guest


@pytest.fixture
def host(guest):
    yield Node(guest)
    guest.run("[ ! -e /sys/module/ibgw ] || rmmod ibgw")


@pytest.mark.parametrize("program", PROGRAMS)
def test_each_program_prints_it(programs, program):
    result = subprocess.run([CHECKOUT / "tools" / program, "--version"], capture_output=True,
                            text=True, check=True)
    assert result.stdout == f"{program.split('/')[1]} {VERSION}\n"


def test_a_packages_sources_have_the_packages_version(tmp_path):
    version = run("bash", "-ec", f"out={tmp_path}/out; . tools/packaging/sources.sh; echo $version",
                  cwd=CHECKOUT).strip()
    assert version.split("+")[0] == VERSION.split("+")[0]
    assert f'#define IBGW_VERSION "{version}"\n' in (
        tmp_path / f"out/ibgw-{version}/include/ibgw_version.h").read_text()


def test_asking_loads_no_module_and_the_right_one_draws_no_warning(host):
    assert host.json("ibgwctl -j --version") == {"version": VERSION, "module": None}
    assert host.run("test ! -e /sys/module/ibgw; ibgwctl gateway show") == ""
    assert host.json("ibgwctl --version -j") == {"version": VERSION, "module": VERSION}


@pytest.mark.parametrize("version", [LATER, "0.1"])
def test_another_draws_one_line_and_changes_no_output(host, version):
    host.run(f"insmod /share/{version}.ko")
    for command, printed in {"ibgwctl -j gateway show": "[]\n",
                             "ibgwctl save": "version: 2\ngateways: []\n",
                             "ibgwctl --version": f"ibgwctl {VERSION}\n",
                             "ibgw-validate --version": f"ibgw-validate {VERSION}\n"}.items():
        assert host.run(f"{command} > /tmp/out") == warning(command.split()[0], version)
        assert host.run("cat /tmp/out") == printed


def test_so_does_one_that_the_command_itself_loads(host):
    host.run(f"""printf '#!/bin/sh\\nexec /sbin/insmod /share/{LATER}.ko\\n' > /tmp/loader
                 chmod +x /tmp/loader""")
    assert host.run("""read -r usual < /proc/sys/kernel/modprobe
        echo /tmp/loader > /proc/sys/kernel/modprobe; ibgwctl gateway show || true
        echo $usual > /proc/sys/kernel/modprobe""") == warning("ibgwctl", LATER)


def test_the_daemon_logs_each_that_is_loaded(host):
    daemon = host.start(f"insmod /share/{LATER}.ko; exec ibgwd --grpc off")
    daemon.expect("ready")
    host.run("rmmod ibgw; modprobe ibgw; sleep 0.6; rmmod ibgw; insmod /share/0.1.ko")
    daemon.expect("version 0.1")
    assert daemon.stop() == 0
    assert re.findall(".*version.*\n", daemon.output) == [warning("ibgwd", LATER),
                                                          warning("ibgwd", "0.1")]


def test_the_doctors_fix_reloads_it_and_restores_what_it_had(host):
    state = """ibgwctl save 2> /dev/null; rdma link | grep -o 'netdev.*'
        for name in ibgw0 tenant; do
            ip -o link show $name | grep -oE '[<,]UP|mtu [0-9]+|master [^ ]*'
            ip -o address show $name scope global | grep -oE 'inet6? [^ ]*'
        done"""
    doctor = Doctor(host)
    host.run(f"insmod /share/{LATER}.ko")
    doctor().only("module_version")
    host.run("""ibgwctl gateway add ibgw0 id 1; ibgwctl peer add 198.51.100.2
        ip link add up0 type dummy; ibgwctl uplink add up0
        ip link add cable type dummy; rdma link add ib_a type ibgw netdev cable
        ip link set ibgw0 mtu 3000 up; ip address add 192.0.2.254/24 dev ibgw0
        ip address add 2001:db8::1/64 dev ibgw0; ip link add br0 type bridge
        ip link add link ibgw0 name tenant master br0 type vlan id 7
        ip address add 10.7.0.254/24 dev tenant""")
    before = host.run(state)

    def named(doctor):
        return [each for each in doctor().problems if each["id"] == "module_version"]

    (host.guest.share / "modinfo").write_text(f"#!/bin/sh\necho {LATER}\n")
    (host.guest.share / "modinfo").chmod(0o755)
    problem, = named(Doctor(host, "PATH=/share:$PATH"))
    assert problem["by_hand"].startswith("First install")
    assert host.start(f"PATH=/share:$PATH; {problem['fix']}").wait() == 1
    assert host.run("cat /sys/module/ibgw/version") == f"{LATER}\n"

    problem, = named(doctor)
    assert "install" not in problem["by_hand"]
    doctor.apply(problem)
    assert named(doctor) == [] and host.run(state) == before
    host.run("ibgwctl gateway del ibgw0")
