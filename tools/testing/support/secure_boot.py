# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest that boots as a Debian machine with Secure Boot does: OVMF with Microsoft's keys, then
Debian's signed shim, GRUB and kernel. One Machine Owner Key is enrolled."""

import shutil
import struct
import uuid

from ibgwlab import host
from ibgwlab.debian import packages, roots
from ibgwlab.guest import Guest
from ibgwlab.vm import image, qemu

SHIM_GUID = uuid.UUID("605dab50-e046-4300-abb6-3dd810dd8b23").bytes_le
X509_GUID = uuid.UUID("a5c059a1-94e4-4aa7-87b5-ab155c2bf072").bytes_le
# Start mark, state, attributes, what only signed variables use, sizes of name and data, vendor.
VARIABLE = struct.Struct("<HBxI28xII16s")
START, ADDED, NON_VOLATILE_AT_BOOT = 0x55aa, 0x3f, 3
STORE_HEADER_SIZE = 28


def firmware():
    return packages.unpacked("secure-boot", ["ovmf", "shim-signed", "grub-efi-amd64-signed"])


def make_key(directory, name):
    key, certificate = directory / f"{name}.key", directory / f"{name}.der"
    host.run("openssl", "req", "-new", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2",
             "-subj", f"/CN={name}", "-keyout", key, "-outform", "DER", "-out", certificate)
    return key, certificate


def enrol(flash, certificate):
    """Adds MokList to OVMF's variables, as shim's MokManager does once the owner has agreed."""
    volume_header_size, = struct.unpack_from("<H", flash, 48)
    end = volume_header_size + STORE_HEADER_SIZE
    while (header := VARIABLE.unpack_from(flash, end))[0] == START:
        end += (VARIABLE.size + header[3] + header[4] + 3) & ~3

    entry = SHIM_GUID + certificate
    keys = X509_GUID + struct.pack("<III", 28 + len(entry), 0, len(entry)) + entry
    name = "MokList\0".encode("utf-16le")
    variable = VARIABLE.pack(START, ADDED, NON_VOLATILE_AT_BOOT, len(name), len(keys), SHIM_GUID)
    variable += name + keys
    return flash[:end] + variable + flash[end + len(variable):]


class SecureGuest(Guest):
    """It has one CPU, since a second needs a module of the lab's that no one has signed."""

    def __init__(self, lab, name, certificate):
        self.certificate = certificate
        super().__init__(name, lab.kernel, roots.userland(), lab.directory, cpus=1)
        lab.guests.append(self)

    def initramfs(self):
        return image.initramfs(self.kernel, self.userland)

    def resume(self, extra):
        return []

    def boot(self, arguments):
        disk, ovmf = self.share / "disk", firmware() / "usr/share/OVMF"
        for name in ("BOOT", "debian"):
            (disk / "EFI" / name).mkdir(parents=True)
        for name, source in {
                "EFI/BOOT/BOOTX64.EFI": firmware() / "usr/lib/shim/shimx64.efi.signed",
                "EFI/BOOT/grubx64.efi": next(firmware().glob("**/grubx64.efi.signed")),
                "vmlinuz": self.kernel.image, "initrd": self.initramfs()}.items():
            shutil.copy(source, disk / name)
        (disk / "EFI/debian/grub.cfg").write_text(
            f"linux /vmlinuz {arguments}\ninitrd /initrd\nboot\n")
        variables = self.share / "variables"
        variables.write_bytes(enrol((ovmf / "OVMF_VARS_4M.ms.fd").read_bytes(), self.certificate))
        code = ovmf / "OVMF_CODE_4M.secboot.fd"
        return ["-machine", "q35,smm=on",
                "-global", "driver=cfi.pflash01,property=secure,value=on",
                "-drive", f"if=pflash,format=raw,readonly=on,file={qemu.option(code)}",
                "-drive", f"if=pflash,format=raw,file={qemu.option(variables)}",
                "-drive", f"if=none,id=disk,format=raw,readonly=on,file=fat:{qemu.option(disk)}",
                "-device", "virtio-blk-pci,drive=disk,bootindex=0"]

    def enforces_signatures(self):
        return self.run("""dmesg | grep -c 'Secure boot enabled'
                           cat /sys/module/module/parameters/sig_enforce""") == "1\nY\n"
