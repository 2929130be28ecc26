# SPDX-License-Identifier: GPL-2.0-or-later
"""The initramfs that a guest boots: links into its user space on this machine, and an agent."""

import functools
import hashlib
import os
import re
import shutil
import tempfile
import time
from pathlib import Path
from typing import Sequence

from .. import build
from ..debian.roots import TRIPLETS, Userland
from ..host import BUILD, CHECKOUT, locked, run
from ..kernels import NATIVE, Kernel
from . import resident

_BOOT_MODULES = ["virtio_pci", "virtio_console", "virtio_net", "9pnet_virtio", "9p"]
# The native kernel has its own devices built in. ibgw and rxe look for a CRC only once.
_NATIVE_BOOT_MODULES = ["ibgw_crc32"]
# What nearly every guest would load. None of them makes a device or opens a socket.
_PRELOADED = ["ib_uverbs", "rdma_cm", "veth"]
# Every verbs program loads all providers that are listed, and guests have only software devices.
_LEFT_OUT = re.compile(r"(lib|etc)/(modules|modprobe\.d|opensm)|etc/libibverbs\.d/(?!rxe|siw).*")
_LONGEST_RUN_SECONDS = 24 * 3600
_OWN_DIRECTORIES = """boot dev host proc root run share sys tmp var/cache/opensm var/log
    var/tmp""".split()


def seen_by_guest(path: Path) -> str:
    return f"/host{path}"


def _link_userland(root: Path, userland: Userland, modules: Path) -> None:
    for name in ("bin", "sbin", "usr", "opt"):
        (root / name).symlink_to(seen_by_guest(userland.root / name))
    # Entry by entry, so that a guest can have its own modules and libraries, and write to /etc.
    for name in (f"lib/{TRIPLETS[userland.architecture]}", "lib", "etc/libibverbs.d", "etc"):
        (root / name).mkdir(parents=True, exist_ok=True)
        source = (userland.root / name).resolve()
        for entry in set(os.listdir(source)) - set(os.listdir(root / name)):
            if not _LEFT_OUT.fullmatch(f"{name}/{entry}"):
                (root / name / entry).symlink_to(seen_by_guest(source / entry))
    (root / "lib/modules").symlink_to(seen_by_guest(modules))
    (root / "var/run").symlink_to("/run")
    (root / "ibgw").symlink_to(seen_by_guest(build.tools_for(userland)))
    (root / "programs").symlink_to(seen_by_guest(userland.programs))


def copy_boot_files(root: Path, kernel: Kernel, modules: Path, userland: Userland,
                    more_modules: Sequence[str] = ()) -> None:
    """A shell, and the modules that reach this machine's files, numbered in order of loading."""
    shutil.copy(next(shell for name in ("usr/bin/busybox", "bin/busybox")
                     if (shell := userland.programs / name).exists()), root / "boot")
    needed = _NATIVE_BOOT_MODULES if kernel.name == NATIVE else _BOOT_MODULES
    plan = run("modprobe", "-d", modules.parents[1], "-S", kernel.release, "-C", "/dev/null",
               "--show-depends", "-a", *needed, *more_modules)
    paths = [line.split()[1] for line in plan.splitlines() if line.startswith("insmod ")]
    for order, path in enumerate(dict.fromkeys(paths)):
        shutil.copy(path, root / "boot" / f"{order:02}.ko")


def pack(root: Path) -> Path:
    """The same files give the same bytes."""
    run("sh", "-ec", """find . -exec touch -h -d @0 {} +
        find . | sort | cpio --quiet --reproducible -o -H newc -R 0:0 > ../cpio""", cwd=root)
    return root.parent / "cpio"


@functools.cache
def initramfs(kernel: Kernel, userland: Userland) -> Path:
    """Its name tells its contents, by which a snapshot is known to be out of date."""
    modules, home = build.modules(kernel), BUILD / kernel.name
    with tempfile.TemporaryDirectory(dir=home) as scratch:
        root = Path(scratch) / "root"
        for name in _OWN_DIRECTORIES:
            (root / name).mkdir(parents=True)
        (root / "tmp").chmod(0o1777)
        _link_userland(root, userland, modules)
        resident.copy(root, userland, build.tools_for(userland))
        copy_boot_files(root, kernel, modules, userland, _PRELOADED)
        shutil.copy(CHECKOUT / "tools/lab/guest/init", root)
        packed = pack(root)
        archive = home / f"{userland.name}-{hashlib.sha1(packed.read_bytes()).hexdigest()}.cpio"
        with locked(home / "initramfs"):
            for old in home.glob("*.cpio"):
                if time.time() - old.stat().st_mtime > _LONGEST_RUN_SECONDS:
                    old.unlink()
            return packed.replace(archive)
