# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest that has booted, saved to a file, so that others like it need not boot."""

import socket
import subprocess
import tempfile
from pathlib import Path
from typing import Callable

from . import qemu
from .host import LabError, locked

_BOOT_SECONDS = 600
_ENDED = [["Status:", "completed"], ["Status:", "failed"]]
# QEMU's command, given a directory for the guest's files and the descriptor of its port.
Command = Callable[[Path, int], list[str]]


def _save(monitor: subprocess.Popen[str], path: Path) -> str:
    """Returns what the monitor said. `migrate` may return before the devices are written."""
    assert monitor.stdin and monitor.stdout
    print(f'migrate_set_parameter max-bandwidth 100G\nmigrate "file:{qemu.option(path)}"\n'
          "info migrate", file=monitor.stdin, flush=True)
    said = ""
    for line in monitor.stdout:
        said += line
        if line.startswith("Error") or line.split()[:2] in _ENDED:
            break
        if line.startswith("Status:"):
            print("info migrate", file=monitor.stdin, flush=True)
    return said


def _take(command: Command, path: Path) -> str:
    """Returns what the kernel printed."""
    ours, theirs = socket.socketpair()
    ours.settimeout(_BOOT_SECONDS)
    with tempfile.TemporaryDirectory(prefix="ibgw-") as scratch, ours, subprocess.Popen(
            [*command(Path(scratch), theirs.fileno()), "-monitor", "stdio"], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
            pass_fds=[theirs.fileno()]) as process:
        theirs.close()
        try:
            booted = ours.makefile().readline() == "booted\n"
        except TimeoutError:
            booted = False
        if not booted:
            process.kill()
        said = _save(process, path) if booted else ""
        said += process.communicate("quit\n")[0]
        log = Path(scratch) / "console"
        console = log.read_text(errors="replace") if log.exists() else ""
        if "completed" not in said:
            raise LabError(f"a guest {'was not saved' if booted else 'did not boot'}:\n"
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
