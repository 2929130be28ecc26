# SPDX-License-Identifier: GPL-2.0-or-later
"""The guests' kernels, kept in the cache."""

import functools
import lzma
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from .debian import archive, packages, roots
from .host import CHECKOUT, JOBS, LabError, cached, digest, run, say


@dataclass(frozen=True)
class _Stock:
    release: str
    architecture: str
    # What follows linux-image- in the name of the meta-package.
    flavour: str


@dataclass(frozen=True)
class _Own:
    """A kernel that the lab builds. `options` are make's, and a change to `inputs` rebuilds it."""
    image: str
    options: tuple[str, ...]
    inputs: tuple[Path, ...] = ()


_STOCK = {
    "6.12": _Stock("bookworm", "amd64", "6.12-amd64"),
    "6.1": _Stock("bookworm", "amd64", "amd64"),
    "latest": _Stock("trixie", "amd64", "amd64/trixie-backports"),
    "arm64": _Stock("trixie", "arm64", "arm64"),
    "arm64-16k": _Stock("trixie", "arm64", "arm64-16k"),
}
_CHECKERS = CHECKOUT / "tools/lab/kernel/checkers"
DEFAULT = "6.12"
NATIVE = "native"
_OWN = {
    "debug": _Own("arch/x86/boot/bzImage", (f"--eval=include {_CHECKERS}.mk",),
                  (_CHECKERS.with_suffix(".h"), _CHECKERS.with_suffix(".mk"))),
    NATIVE: _Own("linux", ("ARCH=um",)),
}
X86 = [name for name, stock in _STOCK.items() if stock.architecture == "amd64"]
# Those that QEMU boots.
NAMES = [*_STOCK, "debug"]

# Guests have no hardware but a few of Intel's NICs, and other drivers would only slow depmod down.
_KEPT_MODULES = """arch/**/* block/* crypto/**/* fs/**/* lib/**/* net/**/* drivers/block/*
    drivers/char/virtio* drivers/infiniband/core/* drivers/infiniband/sw/**/*
    drivers/infiniband/ulp/**/* drivers/net/* drivers/net/bonding/* drivers/net/vxlan/*
    drivers/nvme/**/* drivers/scsi/iscsi_tcp drivers/scsi/libiscsi* drivers/scsi/scsi_*
    drivers/scsi/sd_mod drivers/scsi/sg drivers/target/* drivers/target/iscsi/*
    drivers/target/loopback/* drivers/virtio/* drivers/net/ethernet/intel/e1000*/*
    drivers/net/ethernet/intel/igb/* drivers/dca/* drivers/i2c/algos/* drivers/i2c/i2c-core
    drivers/pps/pps_core drivers/ptp/ptp""".split()


@dataclass(frozen=True)
class Kernel:
    name: str
    architecture: str
    root: Path

    @property
    def image(self) -> Path:
        return self.root / "vmlinuz"

    @property
    def headers(self) -> Path:
        """The directory to give as KDIR."""
        return (self.root / "build").resolve()

    @property
    def make_options(self) -> tuple[str, ...]:
        """What a build against those headers needs."""
        return _OWN[NATIVE].options if self.name == NATIVE else ()

    @property
    def modules(self) -> Path:
        return next((self.root / "lib/modules").iterdir())

    @property
    def release(self) -> str:
        return self.modules.name


def _keep_modules(source: Path, target: Path) -> None:
    """Copy the useful modules, decompressed, since a guest decompresses slowly."""
    def keep(module: Path) -> None:
        copy = target / module.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if module.suffix == ".xz":
            copy.with_suffix("").write_bytes(lzma.decompress(module.read_bytes()))
        else:
            shutil.copy(module, copy)

    target.mkdir(parents=True)
    for index in source.glob("modules.*"):
        shutil.copy(index, target)
    with ThreadPoolExecutor() as pool:
        list(pool.map(keep, {module for pattern in _KEPT_MODULES
                             for module in source.glob(f"kernel/{pattern}.ko*")}))


def _unpack_stock(stock: _Stock, tree: Path) -> str:
    """Returns the kernel's release."""
    with archive.opened(stock.release, stock.architecture) as debian:
        image, = debian.dependencies(f"linux-image-{stock.flavour}", r"linux-image-\S+")
        headers, = debian.dependencies(f"linux-headers-{stock.flavour}", r"linux-headers-\S+")
        debian.unpack([image, *debian.dependencies(image, r"linux-(?:binary|modules|base)-\S+"),
                       headers, *debian.dependencies(headers, r"linux-headers-\S+")], tree)
        kbuild = debian.dependencies(headers, r"linux-kbuild-\S+")
    # Its programs run on this machine, whatever the kernel is for.
    with archive.opened(stock.release) as debian:
        debian.unpack(kbuild, tree)
    return image.removeprefix("linux-image-").partition("/")[0]


def _use_trixies_compiler(stock: _Stock, tree: Path, headers: Path) -> None:
    """So that the headers serve as KDIR on any system, with no further setting."""
    compilers = roots.compilers()
    roots.bind_programs(next(tree.glob("usr/lib/linux-kbuild-*")), compilers)
    with open(headers / ".kernelvariables", "a") as variables:
        variables.write(f"override CROSS_COMPILE = {compilers}/usr/bin/"
                        f"{roots.TRIPLETS[stock.architecture]}-\n"
                        f"override PAHOLE = {compilers}/usr/bin/pahole\n")


def _fetch_stock(stock: _Stock, root: Path) -> None:
    tree = root / "packages"
    tree.mkdir()
    release = _unpack_stock(stock, tree)
    shutil.copy(next(tree.glob("**/vmlinuz*")), root / "vmlinuz")
    modules = next(path.parent for path in tree.glob(f"**/lib/modules/{release}/kernel"))
    _keep_modules(modules, root / "lib/modules" / release)
    shutil.rmtree(modules)

    # Debian's header packages expect to be installed under /usr/src.
    headers = tree / f"usr/src/linux-headers-{release}"
    makefile = headers / "Makefile"
    makefile.write_text(makefile.read_text().replace("/usr/src/", f"{tree}/usr/src/"))
    if stock.release == roots.RELEASE:
        _use_trixies_compiler(stock, tree, headers)
    (root / "build").symlink_to(headers)


def source() -> Path:
    """Linux 6.12's source tree, which also supplies checkpatch and the netlink schemas."""
    def fill(root: Path) -> None:
        with archive.opened(_STOCK[DEFAULT].release) as debian:
            debian.unpack(["linux-source-6.12"], root)
        say("extracting the kernel source")
        run("tar", "-I", "xz -T0", "-xf", root / "usr/src/linux-source-6.12.tar.xz", cwd=root,
            progress="extracting")
        shutil.rmtree(root / "usr")

    return cached("source-6.12", fill) / "linux-source-6.12"


def _build(name: str, config: Path, root: Path) -> None:
    own, objects = _OWN[name], root / "build"
    make = ("make", "-s", "-C", str(source()), f"O={objects}", *own.options)
    say(f"building the {name} kernel; this happens once, and takes about 10 minutes on two cores")
    run(*make, f"KCONFIG_ALLCONFIG={config}", "allnoconfig")
    got = set((objects / ".config").read_text().splitlines())
    lost = [line for line in config.read_text().splitlines()
            if line.startswith("CONFIG_") and line not in got]
    if lost:
        raise LabError(f"the {name} kernel's configuration lost {' '.join(lost)}")
    run(*make, JOBS, Path(own.image).name, "modules", progress=f"building the {name} kernel")
    run(*make, f"INSTALL_MOD_PATH={root}", "modules_install")
    shutil.copy(objects / own.image, root / "vmlinuz")


@functools.cache
def get(name: str) -> Kernel:
    if name in _STOCK:
        stock = _STOCK[name]
        choices = _KEPT_MODULES + packages.listed("compilers") * (stock.release == roots.RELEASE)
        return Kernel(name, stock.architecture, cached(f"stock-{name}-{digest(choices)}",
                                                       lambda root: _fetch_stock(stock, root)))
    if name not in _OWN:
        raise LabError(f"no kernel is named {name}; choose from {', '.join(NAMES)}")
    config = CHECKOUT / f"tools/lab/{name}-kernel.config"
    options = [line for line in config.read_text().splitlines() if line.startswith("CONFIG_")]
    options += [path.read_text() for path in _OWN[name].inputs]
    # Modules must come from the same compiler, which is this machine's.
    entry = f"{name}-{packages.release()}-{digest(options)}"
    return Kernel(name, "amd64", cached(entry, lambda root: _build(name, config, root)))
