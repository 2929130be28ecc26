# SPDX-License-Identifier: GPL-2.0-or-later
"""A Debian system to install packages into, and to boot.

It is this machine's /usr, /etc and /var under overlays, in a mount namespace of its own. All that
is written goes to memory, and ends with the namespace."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from ibgwlab import build, host
from ibgwlab.debian import archive, packages
from ibgwlab.vm import image, qemu
from support.secure_boot import SecureGuest

MOUNTS = """
    mount -t tmpfs scratch "$top"
    mkdir -m 755 "$top/root"
    cd "$top/root"
    mkdir boot dev proc root run share sys
    mkdir -m 1777 tmp
    cp -P /bin /lib /lib64 /sbin .
    for name in etc usr var; do
        mkdir $name ../$name.upper ../$name.work
        mount -t overlay -o lowerdir=/$name,upperdir=../$name.upper,workdir=../$name.work x $name
    done
    # This machine's own services, kernels and gateways, and the checkout wherever it is.
    for name in etc/systemd/system etc/init.d etc/dkms etc/ibgw usr/lib/modules usr/local \
            var/lib/dkms ".$checkout"; do
        [ ! -d "$name" ] || mount -t tmpfs -o mode=755 empty "$name"
    done
    for name in null zero random urandom; do
        touch dev/$name
        mount --bind /dev/$name dev/$name
    done
    ln -s /proc/self/fd dev/fd
    mkdir -p ".$cache"
    mount --bind -o ro "$cache" ".$cache"
    echo ready
    read -r _"""

AGENT = """[Service]
Environment=HOME=/root LC_ALL=C PATH=/usr/sbin:/usr/bin:{programs}/usr/sbin
ExecStart=/bin/bash /agent /agent.so
[Install]
WantedBy=multi-user.target
"""


def copy_module_source(tree):
    tree.mkdir()
    host.run("cp", "-r", "Kbuild", "compat", "drivers", "include", tree, cwd=host.CHECKOUT)
    return tree


class ScratchSystem:
    def __init__(self, directory, kernel):
        if os.geteuid():
            pytest.skip("mounting overlays needs root")
        self.kernel, self._top = kernel, directory / "system"
        self._top.mkdir()
        variables = {"top": str(self._top), "checkout": str(host.CHECKOUT),
                     "cache": str(host.CACHE)}
        self._holder = subprocess.Popen(
            ["unshare", "--mount", "--propagation", "private", "sh", "-ec", MOUNTS],
            env={**os.environ, **variables}, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline() == b"ready\n"
        # An absolute link under this leads back out to the machine itself.
        self.root = Path(f"/proc/{self._holder.pid}/root{self._top}/root")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._holder.communicate(b"\n")

    def run(self, script):
        """Natively, with no network and no sight of this machine's processes."""
        return host.run("nsenter", f"--mount=/proc/{self._holder.pid}/ns/mnt", "unshare", "--net",
                        "--pid", "--fork", "--mount", f"--root={self._top}/root", "--mount-proc",
                        "env", "-i", "PATH=/usr/sbin:/usr/bin", "DEBIAN_FRONTEND=noninteractive",
                        "bash", "-eo", "pipefail", "-c", script, progress="the scratch system")

    def write(self, path, text):
        self.run(f"install -D -m 644 <(printf %s {shlex.quote(text)}) {path}")

    def install(self, debs, options=""):
        for deb in debs:
            shutil.copy(deb, self.root / "tmp")
        # Container images tell dpkg to leave documentation out.
        return self.run(f"dpkg --path-include='*' {options} --install /tmp/*.deb; rm /tmp/*.deb")

    def add_kernel(self, kernel=None):
        """One of the lab's kernels, laid out as its image and headers packages would be."""
        kernel = kernel or self.kernel
        modules, headers = (shlex.quote(str(path)) for path in (kernel.modules, kernel.headers))
        self.run(f"""mkdir -p /lib/modules/{kernel.release}; cd $_
                     ln -s {modules}/kernel; ln -s {headers} build
                     cp {modules}/modules.{{order,builtin,builtin.modinfo}} .
                     depmod {kernel.release}""")

    def add_package(self, name, release=None):
        """From Debian, without what it depends on."""
        def fill(path):
            with archive.opened(release) as debian:
                debian.download([name], path)

        release = release or packages.release()
        self.install(host.cached(f"{name}-{release}", fill).glob("*.deb"), "--force-depends")

    def add_dkms(self, release=None):
        """It is a script, and runs with either release's compiler."""
        self.add_package("dkms", release)

    def add_module_source(self):
        """As ibgw-dkms does, but from the checkout as it is, and without building anything."""
        source = copy_module_source(self.root / "usr/src/ibgw-1")
        (source / "dkms.conf").write_text((host.CHECKOUT / "tools/packaging/dkms.conf")
                                          .read_text().replace("#MODULE_VERSION#", "1"))
        self.run("dkms add ibgw/1")

    def install_kernel_hook(self, release):
        """What installing a kernel's package runs."""
        return self.run(f"/etc/kernel/postinst.d/dkms {release}")

    def make_bootable(self):
        self.write("/agent", (host.CHECKOUT / "tools/lab/guest/agent").read_text())
        build.tools("guest-programs")
        shutil.copy(host.BUILD / "tools/agent.so", self.root)
        self.write("/etc/systemd/system/agent.service",
                   AGENT.format(programs=packages.guest_programs()))
        self.run("""rm -f /etc/fstab /etc/machine-id; systemd-machine-id-setup
                    mkdir -p /var/cache/opensm
                    systemctl enable agent
                    systemctl mask getty.target systemd-logind systemd-journal-flush""")


class SystemGuest(SecureGuest):
    """Boots a ScratchSystem with systemd. It sees nothing else of this machine."""

    def __init__(self, lab, name, system, certificate):
        self.system = system
        self.host_files = f"path={qemu.option(system.root)}"
        super().__init__(lab, name, certificate)

    def introduce(self):
        pass

    def initramfs(self):
        root = self.share / "initramfs"
        for name in ("boot", "host"):
            (root / name).mkdir(parents=True)
        image.copy_boot_files(root, self.kernel, self.system.root / "usr/lib/modules",
                              self.userland)
        shutil.copy(host.CHECKOUT / "tools/lab/guest/systemd-init", root / "init")
        return image.pack(root)
