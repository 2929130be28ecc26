# SPDX-License-Identifier: GPL-2.0-or-later
"""The machine that QEMU emulates for a guest."""

import functools
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..debian import roots

_PROGRAMS = {"amd64": "qemu-system-x86_64", "arm64": "qemu-system-aarch64"}
# Westmere is x86-64-v2 with PCLMULQDQ, for the CRC. A later one would make the kernel and libc copy
# with `rep movsb` and AVX, which are slow to emulate.
_MODELS = {"amd64": ["-cpu", "Westmere,rdrand=on,smep=on,smap=on"],
           "arm64": ["-machine", "virt", "-cpu", "neoverse-n1"]}
# On x86, the guest's init starts the other CPUs.
_OWN_ARGUMENTS = {"amd64": "console=ttyS0 maxcpus=1 noreplace-smp", "arm64": "console=ttyAMA0"}

# With random addresses, QEMU would translate every library again for each process.
_ARGUMENTS = ("loglevel=5 panic=-1 oops=panic mitigations=off norandmaps nokaslr no_timer_check "
              "tsc=reliable cryptomgr.notests")
# Users' programs may need AVX. Benchmarks count instructions, and so keep a current processor too,
# and the kernel's defaults.
_CURRENT_MODELS = {**_MODELS, "amd64": ["-cpu", "max,la57=off"]}
_SHORTCUTS = "init_on_alloc=0 randomize_kstack_offset=off audit=0"
_SWIOTLB_SLOTS_PER_MEGABYTE = 512
# KVM can remap interrupts only with a split chip.
_EXPRESS = ["-machine", "q35,kernel-irqchip=split"]
# It must come before the devices that it serves.
_IOMMU = ["-device", "intel-iommu,intremap=on"]
# A buffer is out of the device's reach as soon as it is unmapped.
_IOMMU_ARGUMENTS = "intel_iommu=on iommu.passthrough=0 iommu.strict=1"


def option(path: Path) -> str:
    return str(path).replace(",", ",,")


@functools.cache
def _this_cpu() -> str:
    return Path("/proc/cpuinfo").read_text()


@dataclass(frozen=True)
class Machine:
    """With a `clock` of "repeatable", 1 ns is one instruction. So it is with "steady", but that
    idles in real time, and so can wait for this machine. With `bounce_megabytes`, the kernel sets
    that much more memory aside, and all DMA goes through it. `arguments` are the kernel's. An
    `express` machine is an x86 one with PCI Express. It can have Intel's `iommu`, if its kernel has
    ACPI."""
    architecture: str
    cpus: int
    megabytes: int
    clock: str
    current_cpu: bool
    bounce_megabytes: int
    arguments: str
    express: bool
    iommu: bool

    @property
    def emulated(self) -> bool:
        return (self.clock != "real" or self.architecture != "amd64"
                or not {"vmx", "svm"} & set(_this_cpu().split())
                or not os.access("/dev/kvm", os.R_OK | os.W_OK))

    def _accelerators(self) -> list[str]:
        sleep = "on" if self.clock == "steady" else "off"
        return [*["-accel", "kvm"] * (not self.emulated), "-accel", "tcg",
                *["-icount", f"shift=0,sleep={sleep}"] * (self.clock != "real")]

    def command(self) -> list[str]:
        root = roots.qemu()
        model = (_CURRENT_MODELS if self.current_cpu else _MODELS)[self.architecture]
        return ["env", f"QEMU_MODULE_DIR={root}/usr/lib/x86_64-linux-gnu/qemu",
                "setpriv", "--pdeathsig", "KILL", f"{root}/usr/bin/{_PROGRAMS[self.architecture]}",
                "-L", f"{root}/usr/share/qemu", "-L", f"{root}/usr/share/seabios",
                *self._accelerators(), *model, "-m", str(self.megabytes + self.bounce_megabytes),
                *_EXPRESS * self.express, *_IOMMU * self.iommu,
                # Without ACPI, a guest counts sockets and not cores.
                "-smp", f"{self.cpus},sockets={self.cpus}",
                "-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-nic", "none"]

    def kernel_arguments(self) -> str:
        """An emulated TSC is this machine's, whose BogoMIPS are twice its MHz. A guest that is left
        to measure it on a busy machine can get a clock that runs twenty times too fast."""
        arguments = f"{_OWN_ARGUMENTS[self.architecture]} {_ARGUMENTS} {self.arguments}"
        if self.clock != "repeatable":
            arguments += f" {_SHORTCUTS}"
        if self.iommu:
            arguments += f" {_IOMMU_ARGUMENTS}"
        if self.bounce_megabytes:
            # Each mapping takes at least one slot, so the DMA debugger never runs out of entries.
            slots = self.bounce_megabytes * _SWIOTLB_SLOTS_PER_MEGABYTE
            arguments += f" swiotlb={slots},force dma_debug_entries={slots}"
        found = re.search(r"^bogomips\s*: ([\d.]+)", _this_cpu(), re.M)
        if found and "constant_tsc" in _this_cpu().split() and self.clock == "real" and (
                self.architecture == "amd64"):
            arguments += f" tsc_early_khz={float(found[1]) * 500:.0f}"
        return arguments
