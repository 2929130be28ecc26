# SPDX-License-Identifier: GPL-2.0-or-later
"""The lab as another project, or a person at a terminal, uses it."""

import os
import pty
import subprocess

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.host import CHECKOUT


def test_a_command_runs_in_the_fabric_with_the_users_files_and_gives_its_status(tmp_path):
    directory = tmp_path / "my project, v2"
    directory.mkdir()
    script = directory / "check"
    script.write_text("""#!/bin/sh -e
        ibstat $IBGW_DEVICE > "$1"
        for host in ib2 roce; do on $host ping -c 1 -W 30 192.0.2.1; done
        exit 42""")
    script.chmod(0o755)
    result = subprocess.run([CHECKOUT / "tools/lab/lab", "run", "--", "./check", "it's $here"],
                            cwd=directory, text=True, stdout=subprocess.PIPE)
    assert result.returncode == 42 and result.stdout.count("1 received") == 2
    assert "State: Active" in (directory / "it's $here").read_text()


@pytest.mark.soak
def test_a_guest_survives_patches_to_code_that_its_other_cpu_runs(open_lab):
    """Without ibgw_stale_int3, QEMU 7.2 kills it within the first hundred."""
    with open_lab("6.12") as lab:
        guest = lab.guest("patched", cpus=2)
        guest.start("exec taskset 2 ping -f -q 127.0.0.1")
        assert guest.run("""mount -t tracefs tracefs /sys/kernel/tracing
            taskset -p 1 $BASHPID >/dev/null
            for i in {1..200}; do echo $((i % 2)) > /sys/kernel/tracing/events/net/enable; done
            cat /sys/devices/system/cpu/online""") == "0-1\n"


@pytest.mark.soak
def test_make_lab_opens_a_shell(tmp_path):
    ours, theirs = pty.openpty()
    os.set_blocking(ours, False)
    screen = bytearray()

    def shows(text):
        try:
            screen.extend(os.read(ours, 65536))
        except BlockingIOError:
            pass
        return text.encode() in screen

    with subprocess.Popen(["make", "lab", f"DIR={tmp_path}"], cwd=CHECKOUT, stdin=theirs,
                          stdout=theirs) as lab:
        try:
            wait_for("a prompt", lambda: shows(f"ib:{tmp_path}# "))
            os.write(ours, b"on gateway ibgwctl peer show ibgw0\n")
            wait_for("the peer", lambda: shows("0x02000000c6336402"))
            os.write(ours, b"(echo started-$((6 * 7)); exec sleep 1000)\n")
            wait_for("the sleep", lambda: shows("started-42"))
            screen.clear()
            os.write(ours, b"\x03")
            wait_for("an interrupt", lambda: shows(f"ib:{tmp_path}# "))
            os.write(ours, b"exit 0\n")
            wait_for("the end", lambda: shows("") and lab.poll() is not None)
        finally:
            os.close(ours)
    assert lab.returncode == 0
