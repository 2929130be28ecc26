# SPDX-License-Identifier: GPL-2.0-or-later
"""Two taps that are wired to each other, in a user and network namespace of their own.

Nothing else is in that namespace, which ends when the last of the taps' descriptors is closed.
This file is also the program that runs there, so it imports nothing of the lab's.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from pathlib import Path

# From linux/if_tun.h
_TUNSETIFF = 0x400454CA
_IFF_TAP, _IFF_MULTI_QUEUE, _IFF_NO_PI, _IFF_VNET_HDR = 0x2, 0x100, 0x1000, 0x4000
_IFREQ = struct.Struct("16sH22x")
_NAMES = ("end0", "end1")
# A tap drops what does not fit, and a cable must not.
_QUEUE_LENGTH = 16384


def _open_queue(name: str) -> int:
    queue = os.open("/dev/net/tun", os.O_RDWR)
    fcntl.ioctl(queue, _TUNSETIFF, _IFREQ.pack(
        name.encode(), _IFF_TAP | _IFF_MULTI_QUEUE | _IFF_NO_PI | _IFF_VNET_HDR))
    return queue


def _wire(near: str, far: str) -> None:
    """Not with a bridge, which would keep pause frames and LACP to itself."""
    subprocess.run(["sh", "-ec", f"""PATH=$PATH:/usr/sbin:/sbin
        tc qdisc add dev {near} root noqueue
        tc qdisc add dev {near} ingress
        tc filter add dev {near} ingress u32 match u32 0 0 action mirred egress redirect dev {far}
        ip link set {near} txqueuelen {_QUEUE_LENGTH} up"""], check=True)


def _make(channel: socket.socket, queues: int) -> None:
    ipv6 = Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")
    if ipv6.exists():
        ipv6.write_text("1")
    descriptors = [_open_queue(name) for name in _NAMES for _ in range(queues)]
    _wire(*_NAMES)
    _wire(*reversed(_NAMES))
    socket.send_fds(channel, [b"taps"], descriptors)


def open_pair(queues: int) -> tuple[list[int], list[int]]:
    """The descriptors of each tap's queues. An OSError says why this machine cannot have them."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        done = subprocess.run(["unshare", "--map-root-user", "--net", sys.executable, "-I",
                               __file__, str(queues)],
                              stdin=theirs.fileno(), capture_output=True, text=True)
        if done.returncode:
            raise OSError(done.stderr.strip())
        descriptors = socket.recv_fds(ours, len(b"taps"), 2 * queues)[1]
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    return descriptors[:queues], descriptors[queues:]


if __name__ == "__main__":
    _make(socket.socket(fileno=sys.stdin.fileno()), int(sys.argv[1]))
