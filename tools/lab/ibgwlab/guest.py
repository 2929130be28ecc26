# SPDX-License-Identifier: GPL-2.0-or-later
"""One guest, and the shell scripts that run in it."""

import contextlib
import json
import os
import re
import secrets
import socket
import struct
import subprocess
import threading
import time
from dataclasses import astuple, replace
from pathlib import Path
from signal import Signals
from typing import Any, Callable, Iterator, Optional, Sequence, TextIO, TypeVar

from .cable import Plug
from .debian import roots
from .debian.roots import Userland
from .host import BUILD, LabError, digest
from .kernels import NATIVE, Kernel
from .vm import image, qemu, snapshot, uml
from .vm.nic import PLAIN

T = TypeVar("T")

# Limits on waiting, not on speed: emulation on a busy machine is slow.
PATIENCE = float(os.environ.get("IBGW_PATIENCE", 180))
# Set, a guest has one CPU unless it asks for two, which leaves a core for another test.
ONE_CPU = "IBGW_ONE_CPU"
_POLL_SECONDS = 0.05
_LONGEST_POLL_SECONDS = 0.3
# struct request, in tools/lab/agent.c
_REQUEST = struct.Struct("<III")
_TROUBLE = re.compile(r"WARNING:|BUG:|Oops|UBSAN:|KASAN:|Kernel panic|Call Trace:|INFO: task"
                      r"|rcu: INFO|unregister_netdevice: waiting|new suspected memory leaks"
                      r"|DMA-API: .*disabl|swiotlb buffer is full|DMAR: DRHD: handling fault")
# A cable's transmit queue also stalls while the guest at its far end is stopped or not yet up, so
# this counts only in a guest that tests NICs.
_NIC_TROUBLE = re.compile(f"{_TROUBLE.pattern}|NETDEV WATCHDOG|Unit Hang")


def wait_for(what: str, probe: Callable[[], Optional[T]], timeout: float = PATIENCE) -> T:
    """Poll until `probe` returns something true. Asking a guest takes its CPU, so the pause grows
    with what asking costs."""
    deadline, asked = time.monotonic() + timeout, time.monotonic()
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise LabError(f"gave up waiting for {what} after {timeout:.0f} s")
        time.sleep(min(_POLL_SECONDS + 2 * (time.monotonic() - asked), _LONGEST_POLL_SECONDS))
        asked = time.monotonic()
    return found


class Job:
    def __init__(self, guest: "Guest", number: int, script: str) -> None:
        self.guest, self.number, self.script = guest, number, script
        self.status: Optional[int] = None
        self.ended = threading.Event()

    @property
    def output(self) -> str:
        path = self.guest.share / f"{self.number}.out"
        return path.read_text(errors="replace") if path.exists() else ""

    def json_lines(self) -> list[Any]:
        """The objects that it has printed so far, one a line. A line may still be incomplete."""
        return [json.loads(line) for line in re.findall(r"^{.*}(?=\n)", self.output, re.M)]

    def _failure(self, what: str) -> LabError:
        return LabError(f"on {self.guest.name}, `{self.script}` {what}:\n{self.output[-4000:]}\n"
                        f"--- console ---\n{self.guest.console[-1000:]}")

    def wait(self, timeout: float = PATIENCE) -> int:
        if not self.ended.wait(timeout):
            self.signal("KILL")
            raise self._failure(f"did not end within {timeout:.0f} s")
        if self.status is None:
            raise self._failure("lost its guest")
        return self.status

    def check(self, timeout: float = PATIENCE) -> str:
        """Wait for success, and return the output."""
        if self.wait(timeout):
            raise self._failure(f"ended with status {self.status}")
        return self.output

    def follow(self, stream: TextIO) -> int:
        """Copy the output as it comes, for as long as the job takes."""
        copied, ended = 0, False
        while not ended:
            ended = self.ended.wait(_POLL_SECONDS)
            copied += stream.write(self.output[copied:])
            stream.flush()
        return self.wait()

    def expect(self, text: str) -> None:
        wait_for(f"{text!r} from `{self.script}`",
                 lambda: self.ended.is_set() or text in self.output)
        if text not in self.output:
            raise self._failure(f"ended without printing {text!r}")

    def signal(self, name: str) -> None:
        if self.number:
            self.guest.signal(self, name)

    @contextlib.contextmanager
    def suspended(self) -> Iterator[None]:
        self.signal("STOP")
        try:
            yield
        finally:
            self.signal("CONT")

    def stop(self, signal: str = "TERM") -> int:
        if not self.ended.is_set():
            self.signal(signal)
        return self.wait()


class Guest:
    """`plugs` become eth0, eth1 and so on, and `extra` goes to QEMU. qemu.Machine describes the
    `clock`, `bounce_megabytes` and `iommu`. With `kunit`, the debug kernel runs ibgw's suites when
    it loads it. The native kernel runs without QEMU, on one CPU."""

    # What the guest may mount as `host`.
    host_files = "path=/,readonly=on"

    def __init__(self, name: str, kernel: Kernel, userland: Userland, directory: Path,
                 plugs: Sequence[Plug] = (), extra: Sequence[str] = (), clock: str = "real",
                 kunit: bool = False, cpus: int = 0, megabytes: int = 0,
                 current_cpu: bool = False, bounce_megabytes: int = 0,
                 arguments: str = "", iommu: bool = False) -> None:
        self.name, self.kernel, self.userland = name, kernel, userland
        self.share = directory / name
        self.share.mkdir()
        self._plugs, self._kunit = plugs, kunit
        self._plain = not iommu and all(plug.nic == PLAIN for plug in plugs)
        if plugs and not self._plain:
            arguments += " lab_nics=" + ",".join(f"{plug.nic.driver}/{plug.mac}" for plug in plugs)
        self._machine = qemu.Machine(
            kernel.architecture, cpus or (1 if ONE_CPU in os.environ or clock != "real" else 2),
            megabytes or (1536 if kernel.name == "debug" else 768), clock,
            current_cpu or clock == "repeatable", bounce_megabytes, arguments,
            express=not self._plain, iommu=iommu)
        self._jobs = [Job(self, 0, "boot")]
        self._agent, theirs = socket.socketpair()
        self._sending = threading.Lock()
        self._console_at_boot = ""
        with theirs:
            if kernel.name != NATIVE:
                self._start_qemu(theirs.fileno(), extra)
            elif plugs or extra or clock != "real":
                raise LabError("the native kernel has no cables, no devices and only real time")
            else:
                self._process = uml.start(name, kernel, image.initramfs(kernel, userland),
                                          self.share, theirs.fileno(), megabytes, arguments)
        self._listener = threading.Thread(target=self._listen, daemon=True)
        self._listener.start()

    def _start_qemu(self, port: int, extra: Sequence[str]) -> None:
        with open(self.share / "0.out", "w") as log:
            command = self._command(self.share, port, self._plugs)
            descriptors = [port, *(queue for plug in self._plugs for queue in plug.tap)]
            self._process = subprocess.Popen([*command, *self.resume(extra)], stdout=log,
                                             stderr=log, stdin=subprocess.DEVNULL,
                                             pass_fds=descriptors)
        self.introduce()

    def _command(self, share: Path, port: int, plugs: Sequence[Plug]) -> list[str]:
        command = [
            *self._machine.command(),
            *self.boot(f"{self._machine.kernel_arguments()} kunit.enable={self._kunit:d}"),
            "-serial", f"file:{share}/console",
            "-virtfs", f"local,{self.host_files},mount_tag=host,security_model=none,"
                       "multidevs=remap",
            "-virtfs", f"local,path={qemu.option(share)},mount_tag=share,security_model=none",
            "-chardev", f"socket,id=agent,fd={port}",
            "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=agent,nr=1"]
        for index, plug in enumerate(plugs):
            backend = (f"tap,fds={':'.join(map(str, plug.tap))}" if plug.tap else
                       f"dgram,local.type=unix,remote.type=unix,local.path="
                       f"{qemu.option(plug.local)},remote.path={qemu.option(plug.remote)}")
            card = plug.nic.device_options(self._machine.iommu)
            # A plain guest comes from a snapshot, and gets its addresses from introduce().
            if not self._plain:
                command += ["-device", f"pcie-root-port,id=slot{index},slot={index}"]
                card += f",bus=slot{index},mac={plug.mac}"
            command += ["-netdev", f"{backend},id=n{index}",
                        "-device", f"{card},netdev=n{index},romfile="]
        return command

    def boot(self, arguments: str) -> list[str]:
        """QEMU's options for starting the kernel with that command line."""
        return ["-kernel", str(self.kernel.image), "-append", arguments,
                "-initrd", str(image.initramfs(self.kernel, self.userland))]

    def resume(self, extra: Sequence[str]) -> list[str]:
        """QEMU's last options. A guest with devices of its own has no snapshot to start from."""
        def command(share: Path, port: int) -> list[str]:
            return self._command(share, port, [
                replace(plug, local=share / f"eth{index}", remote=share / "nowhere")
                for index, plug in enumerate(self._plugs)])

        if extra or not self._plain or not self._machine.emulated:
            return list(extra)
        kind = "-".join(map(str, [self.userland.name, *astuple(self._machine), len(self._plugs)]))
        path = BUILD / self.kernel.name / "snapshots" / (kind + "-kunit" * self._kunit)
        # A cache that is filled anew has other programs under the same names.
        filled = [str(file.stat().st_mtime) for file in (self.kernel.image, roots.qemu())]
        self._console_at_boot = snapshot.get(path, digest(command(path, 0) + filled), command)
        return ["-incoming", f"file:{qemu.option(path)}"]

    def introduce(self) -> None:
        """Tells tools/lab/guest/init what sets this guest apart from others of its snapshot."""
        self._send(" ".join([self.name, f"{time.time():.0f}", secrets.token_hex(),
                             *(plug.mac for plug in self._plugs if self._plain)]).encode() + b"\n")

    def _listen(self) -> None:
        try:
            for line in self._agent.makefile():
                if line != "booted\n":
                    number, status = map(int, line.split())
                    self._jobs[number].status = status
                    self._jobs[number].ended.set()
        except ConnectionError:
            pass  # QEMU ended with a request unread.
        for job in self._jobs:
            job.ended.set()

    def _send(self, data: bytes) -> None:
        try:
            self._agent.sendall(data)
        except OSError as error:
            raise LabError(f"{self.name} has stopped:\n{self._jobs[0].output}"
                           f"{self.console[-4000:]}") from error

    def signal(self, job: Job, name: str) -> None:
        with self._sending:
            self._send(_REQUEST.pack(job.number, True, Signals[f"SIG{name}"]))

    def start(self, script: str) -> Job:
        """Start a bash script, which stops at its first failing command."""
        self._jobs[0].check()
        text = script.encode(errors="surrogateescape")
        with self._sending:
            job = Job(self, len(self._jobs), script)
            self._jobs.append(job)
            self._send(_REQUEST.pack(job.number, False, len(text)) + text)
        return job

    def run(self, script: str, timeout: float = PATIENCE) -> str:
        return self.start(script).check(timeout)

    @property
    def job_count(self) -> int:
        return len(self._jobs)

    @property
    def running_jobs(self) -> list[Job]:
        return [job for job in self._jobs if not job.ended.is_set()]

    def kill_jobs_since(self, first: Optional[int]) -> None:
        for job in self._jobs[first:] if first else []:
            if not job.ended.is_set():
                job.signal("KILL")

    @property
    def console(self) -> str:
        path = self.share / "console"
        return self._console_at_boot + (path.read_text(errors="replace") if path.exists() else "")

    def trouble(self) -> str:
        """The console from the kernel's first warning, sanitizer report or leak, if any."""
        console = self.console
        found = (_TROUBLE if self._plain else _NIC_TROUBLE).search(console)
        return console[max(found.start() - 200, 0):][:8000] if found else ""

    @property
    def closed(self) -> bool:
        return self._process.returncode is not None

    def close(self) -> None:
        if self.kernel.name == NATIVE:
            uml.kill(self._process)
        self._process.kill()
        self._process.wait()
        self._listener.join()
        self._agent.close()
