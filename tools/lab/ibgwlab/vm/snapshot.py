# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest that has booted, saved to a file, so that others like it need not boot."""

import json
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Callable

from ..host import LabError, locked
from . import qemu

_PATIENCE = 600
# QEMU's command, given a directory for the guest's files and the descriptor of its port.
Command = Callable[[Path, int], list[str]]


def _save(monitor: socket.socket, path: Path) -> None:
    """QMP's `migrate` only starts it, and an event tells how it ended."""
    def send(command: str, arguments: dict[str, object]) -> None:
        monitor.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())

    send("qmp_capabilities", {})
    send("migrate-set-capabilities", {"capabilities": [{"capability": "events", "state": True}]})
    send("migrate-set-parameters", {"max-bandwidth": 100 << 30})
    send("migrate", {"uri": f"file:{qemu.option(path)}"})
    for line in monitor.makefile():
        message = json.loads(line)
        status = message["data"]["status"] if message.get("event") == "MIGRATION" else None
        if status == "completed":
            return
        if status == "failed" or "error" in message:
            raise LabError(line)
    raise LabError("QEMU ended")


def _take(command: Command, path: Path) -> str:
    """Returns what the kernel printed."""
    (port, guests_port), (monitor, qemus_monitor) = socket.socketpair(), socket.socketpair()
    with tempfile.TemporaryDirectory(prefix="ibgw-") as scratch, port, monitor, subprocess.Popen(
            [*command(Path(scratch), guests_port.fileno()), "-mon", "qmp,mode=control",
             "-chardev", f"socket,id=qmp,fd={qemus_monitor.fileno()}"], text=True,
            stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            pass_fds=[guests_port.fileno(), qemus_monitor.fileno()]) as process:
        for ours, theirs in (port, guests_port), (monitor, qemus_monitor):
            ours.settimeout(_PATIENCE)
            theirs.close()
        failure = ""
        try:
            if port.makefile().readline() != "booted\n":
                raise LabError("it did not boot")
            _save(monitor, path)
        except (LabError, OSError) as error:
            failure = str(error)
        finally:
            process.kill()
        said = process.communicate()[0]
        log = Path(scratch) / "console"
        console = log.read_text(errors="replace") if log.exists() else ""
        if failure:
            raise LabError(f"a guest was not saved: {failure}\n"
                           f"{said[-2000:]}\n--- console ---\n{console[-4000:]}")
        return console


def get(path: Path, version: str, command: Command) -> str:
    """Makes sure that `path` has that version of the guest. Returns its console so far."""
    stamp, console = path.with_name(f"{path.name}.version"), path.with_name(f"{path.name}.console")
    with locked(path):
        if not stamp.exists() or stamp.read_text() != version:
            # Another guest may be reading the old one.
            stamp.unlink(missing_ok=True)
            path.unlink(missing_ok=True)
            console.write_text(_take(command, path))
            stamp.write_text(version)
        return console.read_text()
