# SPDX-License-Identifier: GPL-2.0-or-later
"""User-mode Linux: a guest whose kernel is a process of this machine, and runs at its speed."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from ..kernels import Kernel

MEGABYTES = 1536
# In proc_pid_stat(5), counting from the field after the name.
_PROCESSOR_FIELD = 36


def _this_cpu() -> str:
    return Path("/proc/thread-self/stat").read_text().rpartition(")")[2].split()[_PROCESSOR_FIELD]


def start(name: str, kernel: Kernel, initramfs: Path, share: Path, port: int, megabytes: int,
          arguments: str) -> subprocess.Popen[bytes]:
    """The descriptor `port` becomes its serial line. It has one CPU and no network device."""
    with open(share / "console", "w") as console:
        # Its programs are processes that it traces, and it ends those on SIGTERM. Each of their
        # system calls switches to it and back, which is fastest on one CPU.
        return subprocess.Popen(
            ["taskset", "--cpu-list", _this_cpu(), "setpriv", "--pdeathsig", "TERM", kernel.image,
             f"mem={megabytes or MEGABYTES}M", f"initrd={initramfs}", f"uml_dir={share}",
             "con=null", "con0=null,fd:1", "ssl=null", f"ssl0=fd:{port}", "loglevel=5", "panic=-1",
             "oops=panic", f"hostname={name}", f"lab_share={share}", *arguments.split()],
            stdin=subprocess.DEVNULL, stdout=console, stderr=console, pass_fds=[port],
            start_new_session=True)


def kill(process: subprocess.Popen[bytes]) -> None:
    """With the processes that stand for its programs, which are in its group."""
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
