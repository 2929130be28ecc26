# SPDX-License-Identifier: GPL-2.0-or-later
"""Things that must see a gateway's packets, and so keep them off the default shortcut."""

import contextlib
import re

import pytest

from support.setting import setting

# Attaches a program that only returns a constant, for as long as the script runs.
_BPF = """
import ctypes, signal, socket, struct, sys
def bpf(command, *fields):
    attributes = ctypes.create_string_buffer(struct.pack(*fields), 128)
    result = ctypes.CDLL(None).syscall(321, command, attributes, 128)
    assert result >= 0, command
    return result
kind, verdict, place, flags = map(int, sys.argv[2:])
code = ctypes.create_string_buffer(struct.pack("<IiQ", 0xb7, verdict, 0x95))
licence = ctypes.create_string_buffer(b"GPL")
program = bpf(5, "<IIQQ", kind, 2, ctypes.addressof(code), ctypes.addressof(licence))
bpf(28, "<IIII", program, socket.if_nametoindex(sys.argv[1]), place, flags)
open("/tmp/attached", "w").close()
signal.pause()
"""
# The program's type and verdict, and the link's type and flags.
XDP, TCX_INGRESS, TCX_EGRESS = "6 2 37 2", "3 -1 46 0", "3 -1 47 0"


def nft(hook, rule="", family="inet", priority=0):
    """The commands that add a chain, and that delete it."""
    return (f"nft 'table {family} seer {{ chain c {{ type filter hook {hook} priority {priority}; "
            f"{rule}; }}; }}'".replace("; ;", ";"), f"nft delete table {family} seer")


def through_the_stack(gateway):
    """A firewall that accepts everything."""
    return setting(gateway, *nft("forward"))


@contextlib.contextmanager
def running(node, command, ready):
    job = node.start(f"exec {command}")
    try:
        node.until(ready)
        yield job
    finally:
        job.stop("KILL")


@contextlib.contextmanager
def capture(node, dev):
    """It must get a hundred packets."""
    node.run("rm -f /tmp/seen")
    with running(node, f"tcpdump -n -i {dev} -s 64 -w /dev/null udp 2> /tmp/seen",
                 "grep -q listening /tmp/seen") as job:
        yield
        job.stop("INT")
    assert int(re.search(r"(\d+) packets received", node.run("cat /tmp/seen"))[1]) >= 100


def bpf(node, dev, kind):
    if kind != XDP and node.guest.kernel.name == "6.1":
        pytest.skip("Linux 6.1 has no tcx")
    (node.guest.share / "attach.py").write_text(_BPF)
    node.run("rm -f /tmp/attached")
    return running(node, f"/usr/bin/python3 -S /share/attach.py {dev} {kind}",
                   "test -e /tmp/attached")
