# SPDX-License-Identifier: GPL-2.0-or-later
"""`make lab`: a shell, or the user's own command, in a working fabric."""

import os
import select
import shlex
import socket
import sys
import termios
import tty
from pathlib import Path

from .guest import Guest, Job
from .host import LabError, say
from .lab import Lab
from .node import Node
from .topology import Routed
from .vm import qemu

HOSTS = ["ib", "ib2", "gateway", "roce", "bare"]

_WELCOME = """
    ib   ib_a 192.0.2.1, OpenSM ==\\\\
                                   gateway ibgw0 --- roce  rxe0 198.51.100.2
    ib2  ib_b 192.0.2.3 ==========//

`on HOST COMMAND` runs a command on another host, and `on HOST` a shell. `exit` ends the lab.
"""


def _start_fabric(guest: Guest) -> None:
    say("starting the fabric")
    net = Routed.on_veth(guest).set_up(mtu=9000)
    net.add_cabled_host(Node(guest, "ib2", "192.0.2.3", "ib_b"))
    guest.run("ip netns attach roce 1")


def _copy_terminal(terminal: socket.socket, shell: Job) -> None:
    """Between the user's terminal and the guest's, until the shell ends."""
    keyboard = sys.stdin.fileno()
    saved = termios.tcgetattr(keyboard)
    tty.setraw(keyboard)
    try:
        while True:
            ready = select.select([keyboard, terminal.fileno()], [], [], 0.2)[0]
            if not ready and shell.ended.is_set():
                return
            for source in ready:
                data = os.read(source, 4096)
                if not data:
                    return
                if source == keyboard:
                    terminal.sendall(data)
                else:
                    sys.stdout.buffer.write(data)
                    sys.stdout.flush()
    finally:
        termios.tcsetattr(keyboard, termios.TCSADRAIN, saved)


def _shell(guest: Guest, terminal: socket.socket, enter: str) -> int:
    columns, lines = os.get_terminal_size(sys.stdin.fileno())
    shell = guest.start(f"""
        export TERM={shlex.quote(os.environ.get("TERM", "vt100"))}
        exec <>/dev/hvc0 >&0 2>&0
        stty columns {columns} rows {lines}
        {enter} setsid --ctty --wait bash --rcfile /ibgw/tools/lab/guest/bashrc""")
    _copy_terminal(terminal, shell)
    return shell.wait()


def run(lab: Lab, directory: Path, host: str, command: list[str], cpus: int, megabytes: int) -> int:
    directory = directory.resolve()
    if not directory.is_dir() or len(directory.parts) < 2:
        raise LabError(f"cannot share {directory}: choose a directory below /")
    if not command and not sys.stdin.isatty():
        raise LabError("a shell needs a terminal; give a command instead")
    with socket.socket(socket.AF_UNIX) as terminal:
        terminal_path = lab.directory / "terminal"
        guest = lab.guest("lab", cpus=cpus, megabytes=megabytes, current_cpu=True, extra=[
            "-virtfs", f"local,path={qemu.option(directory)},mount_tag=user,security_model=none,"
                       "multidevs=remap",
            "-chardev", f"socket,id=tty,path={qemu.option(terminal_path)},server=on,wait=off",
            "-device", "virtconsole,chardev=tty"])
        if host != "bare":
            _start_fabric(guest)
        there = shlex.quote(str(directory))
        guest.run(f"""mkdir -p {there}
                      mount -t 9p -o trans=virtio,msize=512000,cache=mmap user {there}""")
        enter = f"cd {there}; "
        enter += "" if host == "bare" else f"on {host} "
        if command:
            status = guest.start(enter + shlex.join(command)).follow(sys.stdout)
        else:
            print("" if host == "bare" else _WELCOME, flush=True)
            terminal.connect(str(terminal_path))
            status = _shell(guest, terminal, enter)
        guest.run("sync")
        if guest.trouble():
            raise LabError(f"the kernel complained:\n{guest.trouble()}")
        return status
