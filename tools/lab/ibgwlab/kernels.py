# SPDX-License-Identifier: GPL-2.0-or-later
"""The three guest kernels, kept in the cache."""

import hashlib
import lzma
import shutil
from dataclasses import dataclass
from pathlib import Path

from . import packages
from .host import CHECKOUT, JOBS, LabError, cached, run, say

_META_SUFFIX = {"6.12": "6.12-amd64", "6.1": "amd64"}
STOCK = list(_META_SUFFIX)
NAMES = [*STOCK, "debug"]

# Guests have no hardware, and the drivers for it would only slow depmod down.
_KEPT_MODULES = """arch/**/* block/* crypto/**/* fs/**/* lib/**/* net/**/* drivers/block/*
    drivers/char/virtio* drivers/infiniband/core/* drivers/infiniband/sw/**/*
    drivers/infiniband/ulp/**/* drivers/net/* drivers/net/vxlan/* drivers/nvme/**/*
    drivers/scsi/libiscsi drivers/scsi/scsi_common drivers/scsi/scsi_mod drivers/scsi/sd_mod
    drivers/scsi/scsi_transport_iscsi drivers/scsi/scsi_transport_srp drivers/target/*
    drivers/target/iscsi/* drivers/virtio/*""".split()


@dataclass(frozen=True)
class Kernel:
    name: str
    root: Path

    @property
    def image(self) -> Path:
        return self.root / "vmlinuz"

    @property
    def headers(self) -> Path:
        """The directory to give as KDIR."""
        return (self.root / "build").resolve()

    @property
    def modules(self) -> Path:
        return next((self.root / "lib/modules").iterdir())

    @property
    def release(self) -> str:
        return self.modules.name


def _keep_modules(source: Path, target: Path) -> None:
    """Copy the useful modules, decompressed, since a guest decompresses slowly."""
    target.mkdir(parents=True)
    for index in source.glob("modules.*"):
        shutil.copy(index, target)
    for pattern in _KEPT_MODULES:
        for module in source.glob(f"kernel/{pattern}.ko*"):
            copy = target / module.relative_to(source)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if module.suffix == ".xz":
                copy.with_suffix("").write_bytes(lzma.decompress(module.read_bytes()))
            else:
                shutil.copy(module, copy)


def _fetch_stock(name: str, root: Path) -> None:
    image_meta, headers_meta = (f"linux-{k}-{_META_SUFFIX[name]}" for k in ("image", "headers"))
    packages.refresh_if_unavailable(image_meta)
    image, = packages.dependencies(image_meta, r"linux-image-\S+")
    headers, = packages.dependencies(headers_meta, r"linux-headers-\S+")
    support = packages.dependencies(headers, r"linux-headers-\S+|linux-kbuild-\S+")
    release = image.removeprefix("linux-image-")

    tree = root / "packages"
    tree.mkdir()
    packages.unpack([image, headers, *support], tree)
    shutil.move(tree / f"boot/vmlinuz-{release}", root / "vmlinuz")
    modules = next(path.parent for path in tree.glob(f"**/lib/modules/{release}/kernel"))
    _keep_modules(modules, root / "lib/modules" / release)
    shutil.rmtree(modules)

    # Debian's header packages expect to be installed under /usr/src.
    makefile = tree / "usr/src" / headers / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{tree}/usr/src/"))
    (root / "build").symlink_to(makefile.parent)


def source() -> Path:
    """Linux 6.12's source tree, which also supplies checkpatch and the netlink schemas."""
    def fill(root: Path) -> None:
        packages.refresh_if_unavailable("linux-image-6.12-amd64")
        packages.unpack(["linux-source-6.12"], root)
        say("extracting the kernel source")
        run("tar", "-I", "xz -T0", "-xf", root / "usr/src/linux-source-6.12.tar.xz", cwd=root,
            progress="extracting")
        shutil.rmtree(root / "usr")

    return cached("source-6.12", fill) / "linux-source-6.12"


def _build_debug(config: Path, root: Path) -> None:
    objects = root / "build"
    make = ("make", "-s", "-C", str(source()), f"O={objects}")
    say("building the debug kernel; this happens once, and takes about 15 minutes on two cores")
    run(*make, f"KCONFIG_ALLCONFIG={config}", "allnoconfig")
    got = set((objects / ".config").read_text().splitlines())
    lost = [line for line in config.read_text().splitlines()
            if line.startswith("CONFIG_") and line not in got]
    if lost:
        raise LabError(f"the debug kernel's configuration lost {' '.join(lost)}")
    run(*make, JOBS, "bzImage", "modules", progress="building the debug kernel")
    run(*make, f"INSTALL_MOD_PATH={root}", "modules_install")
    shutil.copy(objects / "arch/x86/boot/bzImage", root / "vmlinuz")


def _digest(choices: list[str]) -> str:
    """For the name of a cache entry, so that other choices fill another entry."""
    return hashlib.sha256("\n".join(sorted(choices)).encode()).hexdigest()[:12]


def get(name: str) -> Kernel:
    if name in STOCK:
        return Kernel(name, cached(f"stock-{name}-{_digest(_KEPT_MODULES)}",
                                   lambda root: _fetch_stock(name, root)))
    if name != "debug":
        raise LabError(f"no kernel is named {name}; choose from {', '.join(NAMES)}")
    config = CHECKOUT / "tools/lab/debug-kernel.config"
    options = [line for line in config.read_text().splitlines() if line.startswith("CONFIG_")]
    return Kernel(name, cached(f"debug-{_digest(options)}",
                               lambda root: _build_debug(config, root)))
