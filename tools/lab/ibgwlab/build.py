# SPDX-License-Identifier: GPL-2.0-or-later
"""Building the module for a guest's kernel, and the tools for its processor."""

import functools
import os
from pathlib import Path
from typing import Iterable

from .debian import roots
from .host import BUILD, CHECKOUT, JOBS, locked, run, say
from .kernels import Kernel

_MODULE_SOURCES = ["Kbuild", "compat/*", "drivers/**/*.[ch]", "include/**/*.h", "kunit/*.[ch]",
                   "tools/bench/netdev/*.[ch]", "tools/lab/kernel/**/*.[chS]",
                   "tools/lab/kernel/*.mk"]
_TOOL_SOURCES = ["Makefile", "drivers/ibgw/wire/*.[ch]", "include/**/*.h", "tools/**/*.[ch]",
                 "tools/**/*.mk", "tools/ibgwd/*/*.proto", "tools/ibgwd/*/*.yaml",
                 "tools/lab/guest/*"]


def _link(link: Path, target: Path) -> None:
    """Relative, because a guest sees this machine's files under another root."""
    link.parent.mkdir(parents=True, exist_ok=True)
    relative = os.path.relpath(target, link.parent.resolve())
    if not link.is_symlink() or os.readlink(link) != relative:
        link.unlink(missing_ok=True)
        link.symlink_to(relative)


def _link_sources(directory: Path, patterns: Iterable[str]) -> None:
    """make writes beside the sources, so each build has a tree of links to them."""
    # A wildcard would find the link to a source that has since been removed.
    for link in directory.rglob("*.[ch]"):
        if not link.exists():
            link.unlink()
    for pattern in patterns:
        for source in CHECKOUT.glob(pattern):
            if not source.name.endswith(".mod.c"):
                _link(directory / source.relative_to(CHECKOUT), source)


def kbuild(kernel: Kernel, directory: Path, *options: str) -> str:
    # Debug information takes long to make and to load, and a stack trace does not need it.
    return run("make", "-s", JOBS, "-C", kernel.headers, f"M={directory}", "OFA_DIR=none",
               "KCFLAGS=-g0", "CONFIG_DEBUG_INFO_BTF_MODULES=", *kernel.make_options, *options,
               "modules", progress=f"compiling for the {kernel.name} kernel")


def compile_module(kernel: Kernel, *options: str) -> str:
    """A warning is an error, so an object that is up to date had none."""
    directory = BUILD / kernel.name / "module"
    with locked(directory):
        _link_sources(directory, _MODULE_SOURCES)
        return kbuild(kernel, directory, "W=1", "KCFLAGS=-g0 -Werror", "IBGW_LAB=y", *options)


def stage(kernel: Kernel, built: list[Path], root: Path) -> Path:
    """Return a /lib/modules in which modprobe finds those modules beside the kernel's own."""
    staged = root / "lib/modules" / kernel.release
    with locked(root):
        for name in ("kernel", "modules.order", "modules.builtin", "modules.builtin.modinfo"):
            _link(staged / name, kernel.modules / name)
        for module in built:
            _link(staged / "updates" / module.name, module)
        index = staged / "modules.dep"
        if not index.exists() or any(m.stat().st_mtime >= index.stat().st_mtime for m in built):
            run("depmod", "-b", root, kernel.release)
    return staged.parent


@functools.cache
def modules(kernel: Kernel) -> Path:
    home = BUILD / kernel.name
    if not (home / "module/ibgw.ko").exists():
        say(f"building ibgw.ko for Linux {kernel.release}")
    compile_module(kernel)
    return stage(kernel, list((home / "module").glob("*.ko")), home / "root")


def tools(*targets: str) -> None:
    with locked(BUILD / "tools"):
        run("make", "-s", JOBS, "-C", CHECKOUT, "tools", *targets)


def _cross_tools(userland: roots.Userland) -> Path:
    tree, triplet = BUILD / userland.name, roots.TRIPLETS[userland.architecture]
    searched = [userland.root / "usr" / name / "pkgconfig"
                for name in (f"lib/{triplet}", "lib", "share")]
    with locked(tree):
        _link_sources(tree, _TOOL_SOURCES)
        run("env", f"PKG_CONFIG_SYSROOT_DIR={userland.root}",
            f"PKG_CONFIG_LIBDIR={':'.join(map(str, searched))}", "make", "-s", JOBS, "-C", tree,
            f"CC={roots.compilers()}/usr/bin/{triplet}-gcc-14 --sysroot={userland.root}",
            "CFLAGS=-O2 -Werror", "tools", "ibgwd", "guest-programs",
            "build/tools/verbs-check", progress=f"compiling the tools for {userland.architecture}")
    return tree


@functools.cache
def tools_for(userland: roots.Userland) -> Path:
    """Returns the tree that a guest sees as /ibgw."""
    if userland.architecture != "amd64":
        return _cross_tools(userland)
    tools("guest-programs")
    return CHECKOUT
