# SPDX-License-Identifier: GPL-2.0-or-later
"""The programs that tests start most often, kept in a guest's memory with their libraries.

Over 9p, each link that is followed and each file that is opened is a request to QEMU, however well
the contents are cached."""

import functools
import re
import shutil
from pathlib import Path

from ..debian.roots import TRIPLETS, Userland
from ..host import run

_PROGRAMS = """bash cat chrt cksum cut env ethtool grep head ip modprobe nice ping pkill rdma rping
    socat ss stdbuf sysctl tc timeout""".split()
_LOADERS = {"amd64": "lib64/ld-linux-x86-64.so.2", "arm64": "lib/ld-linux-aarch64.so.1"}


@functools.cache
def _needed(path: Path) -> list[str]:
    return re.findall(r"\(NEEDED\).*\[(.*)\]", run("readelf", "--dynamic", path))


def _libraries(programs: list[Path], directory: Path) -> set[str]:
    found: set[str] = set()
    unread = list(programs)
    while unread:
        for name in set(_needed(unread.pop())) - found:
            if (directory / name).exists():
                found.add(name)
                unread.append(directory / name)
    return found


def copy(root: Path, userland: Userland, tools: Path) -> None:
    """Programs go to /resident/bin, where init adds ibgwctl. Libraries replace the links to them,
    so the loader finds what it would on this machine."""
    libraries = userland.root / "usr/lib" / TRIPLETS[userland.architecture]
    search = ":".join(str(userland.root / name) for name in ("usr/sbin", "usr/bin"))
    programs = [Path(path) for name in _PROGRAMS if (path := shutil.which(name, path=search))]
    for name in ("resident/bin", "lib64"):
        (root / name).mkdir(parents=True)
    for program in programs:
        shutil.copy(program, root / "resident/bin")
    run("patchelf", "--add-needed", "/ibgw/build/tools/keep_channel.so",
        root / "resident/bin/rping")
    loader = root / _LOADERS[userland.architecture]
    for kept in [loader, *(root / "lib" / libraries.name / name for name in _libraries(
            [*programs, tools / "build/tools/ibgwctl"], libraries))]:
        kept.unlink(missing_ok=True)
        shutil.copy(libraries / kept.name, kept)
    if (index := root / "etc/ld.so.cache").is_symlink():
        index.unlink()
        shutil.copy(userland.root / "etc/ld.so.cache", index)
