# SPDX-License-Identifier: GPL-2.0-or-later
"""Building the module for a guest kernel, away from the sources."""

import os
from pathlib import Path

from .host import BUILD, CHECKOUT, JOBS, locked, run, say
from .kernels import Kernel

_MODULE_SOURCES = ["Kbuild", "drivers/**/*.[ch]", "include/**/*.h", "kunit/*.[ch]",
                   "tools/bench/valve/*.[ch]", "tools/lab/kernel/*.c"]


def _link(link: Path, target: Path) -> None:
    """Relative, because a guest sees this machine's files under another root."""
    link.parent.mkdir(parents=True, exist_ok=True)
    relative = os.path.relpath(target, link.parent.resolve())
    if not link.is_symlink() or os.readlink(link) != relative:
        link.unlink(missing_ok=True)
        link.symlink_to(relative)


def compile_module(kernel: Kernel, directory: Path, *options: str) -> str:
    """Kbuild writes beside the sources, so each kernel builds in a tree of links to them."""
    # Kbuild's wildcards would find the link to a source that has since been removed.
    for link in directory.rglob("*.[ch]"):
        if not link.exists():
            link.unlink()
    for pattern in _MODULE_SOURCES:
        for source in CHECKOUT.glob(pattern):
            if not source.name.endswith(".mod.c"):
                _link(directory / source.relative_to(CHECKOUT), source)
    extras = "IBGW_DEBUG=y" if kernel.name == "debug" else "IBGW_VALVE=m"
    # Debug information takes long to make and to load, and a stack trace does not need it.
    return run("make", "-s", JOBS, "-C", kernel.headers, f"M={directory}", extras, "IBGW_LAB=m",
               "KCFLAGS=-g0", "CONFIG_DEBUG_INFO_BTF_MODULES=", *options, "modules",
               progress=f"compiling for the {kernel.name} kernel")


def modules(kernel: Kernel) -> Path:
    """Build ibgw, and return a /lib/modules in which modprobe finds it beside the kernel's own."""
    home = BUILD / kernel.name
    staged = home / "root/lib/modules" / kernel.release
    with locked(home):
        say(f"building ibgw.ko for Linux {kernel.release}")
        compile_module(kernel, home / "module")
        _link(staged / "kernel", kernel.modules / "kernel")
        for name in ("modules.order", "modules.builtin", "modules.builtin.modinfo"):
            _link(staged / name, kernel.modules / name)
        built = list((home / "module").glob("*.ko"))
        for module in built:
            _link(staged / "updates" / module.name, module)
        index = staged / "modules.dep"
        if not index.exists() or any(m.stat().st_mtime >= index.stat().st_mtime for m in built):
            run("depmod", "-b", home / "root", kernel.release)
    return staged.parent


def tools(*targets: str) -> None:
    with locked(BUILD / "tools"):
        run("make", "-s", JOBS, "-C", CHECKOUT, "tools", *targets)
