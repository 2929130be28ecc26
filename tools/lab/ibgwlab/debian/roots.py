# SPDX-License-Identifier: GPL-2.0-or-later
"""Trees of Debian 13's packages in the cache: QEMU, compilers, and user space for guests."""

import functools
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Callable

from ..host import cached, digest, run
from . import archive, packages

RELEASE = "trixie"
USERLANDS = ["host", RELEASE]
TRIPLETS = {"amd64": "x86_64-linux-gnu", "arm64": "aarch64-linux-gnu"}


def _root(name: str, architecture: str, wanted: list[str], finish: Callable[[Path], None]) -> Path:
    def fill(root: Path) -> None:
        with archive.opened(RELEASE, architecture) as debian:
            debian.unpack(debian.with_dependencies(wanted), root)
        for directory in ("bin", "sbin", "lib", "lib64"):
            if not (root / directory).is_symlink():
                (root / directory).symlink_to(f"usr/{directory}")
        _keep_links_inside(root)
        finish(root)

    return cached(f"{name}-{digest(wanted)}", fill)


def _keep_links_inside(root: Path) -> None:
    for link in [path for path in (root / "usr").rglob("*") if path.is_symlink()]:
        target = os.readlink(link)
        if target.startswith("/usr/") or target.startswith("/lib/"):
            link.unlink()
            link.symlink_to(os.path.relpath(root / target[1:], link.parent))


def bind_programs(directory: Path, root: Path) -> None:
    """Make the programs under `directory` run on any system, with the libraries in `root`."""
    libraries = root / "usr/lib" / TRIPLETS["amd64"]
    for path in directory.rglob("*"):
        if path.is_symlink() or not path.is_file() or not os.access(path, os.X_OK):
            continue
        with open(path, "rb") as program:
            start = program.read(4096)
        if start.startswith(b"\x7fELF") and b"/lib64/ld-linux-x86-64.so.2" in start:
            # In the other order, or both at once, patchelf 0.18 breaks GCC.
            run("patchelf", "--force-rpath", "--set-rpath", libraries, path)
            run("patchelf", "--set-interpreter", libraries / "ld-linux-x86-64.so.2", path)


def _runnable(name: str, wanted: list[str]) -> Path:
    def finish(root: Path) -> None:
        for directory in ("usr/bin", "usr/libexec"):
            bind_programs(root / directory, root)

    return _root(name, "amd64", wanted, finish)


@functools.cache
def qemu() -> Path:
    return _runnable("qemu", ["-t", f"{RELEASE}-backports", *packages.listed("qemu")])


def compilers() -> Path:
    """Those that Debian 13's kernels were built with, for both architectures."""
    return _runnable("compilers", packages.listed("compilers"))


@dataclass(frozen=True)
class Userland:
    """The files of a guest's user space. `programs` has the servers, which are only unpacked."""
    name: str
    architecture: str
    root: Path
    programs: Path


def _configure(root: Path) -> None:
    """The little that the packages' own scripts would have done, and that guests need."""
    for name in ("passwd", "group"):
        (root / "etc" / name).write_bytes((root / f"usr/share/base-passwd/{name}.master")
                                          .read_bytes())
    (root / "usr/bin/awk").symlink_to("mawk")


@functools.cache
def userland(name: str = "host", architecture: str = "amd64") -> Userland:
    """`host` is this machine's own. `trixie` has current rdma-core, and Arm has no other."""
    if name == "host" and architecture == "amd64":
        return Userland(name, architecture, Path("/"), packages.guest_programs())
    name = f"{RELEASE}-{architecture}"
    root = _root(name, architecture, packages.listed("guest", f"guest-{architecture}"), _configure)
    return Userland(name, architecture, root, root)
