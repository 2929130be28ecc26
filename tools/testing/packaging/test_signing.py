# SPDX-License-Identifier: GPL-2.0-or-later
"""`make sign`, judged by OpenSSL, and by Debian's kernels under Secure Boot."""

import shlex
import shutil
import struct

import pytest

from ibgwlab import build, host, kernels
from support.scratch_system import ScratchSystem
from support.secure_boot import SecureGuest, make_key

MARKER = b"~Module signature appended~\n"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    directory = tmp_path_factory.mktemp("keys")
    return {name: make_key(directory, name) for name in ("owner", "stranger")}


def copy_module(kernel, path):
    shutil.copy(build.modules(kernel) / kernel.release / "updates/ibgw.ko", path)
    return path


@pytest.fixture(scope="module")
def unsigned(tmp_path_factory):
    return copy_module(kernels.get("6.12"), tmp_path_factory.mktemp("built") / "ibgw.ko")


@pytest.fixture
def module(unsigned, tmp_path):
    return shutil.copy(unsigned, tmp_path / "a module.ko")


def sign(module, key, certificate, kernel="6.12"):
    host.run("make", "-C", host.CHECKOUT, "sign", f"KDIR={kernels.get(kernel).headers}",
             f"MODULE={module}", f"KEY={key}", f"CERT={certificate}")


def split(signed):
    """The content and the signature."""
    assert signed.endswith(MARKER)
    end = len(signed) - len(MARKER) - 12
    length, = struct.unpack_from(">I", signed, end + 8)
    return signed[:end - length], signed[end - length:end]


def test_signing_again_leaves_one_signature_that_openssl_accepts(module, unsigned, keys, tmp_path):
    sign(module, *keys["stranger"])
    sign(module, *keys["owner"])
    content, signature = split(module.read_bytes())
    assert content == unsigned.read_bytes()
    assert host.run("modinfo", "-F", "signer", module) == "owner\n"
    (tmp_path / "signature").write_bytes(signature)
    host.run("openssl", "x509", "-in", keys["owner"][1], "-out", tmp_path / "owner.pem")
    host.run("openssl", "cms", "-verify", "-binary", "-noverify", "-inform", "DER", "-in",
             "signature", "-content", unsigned, "-certfile", "owner.pem", "-out", "/dev/null",
             cwd=tmp_path)


def test_a_failure_names_its_cause_and_leaves_the_module_alone(module, keys, tmp_path):
    key, certificate = keys["owner"]
    sign(module, key, certificate)
    before = module.read_bytes()
    for pair, cause in [(("", certificate), "make sign KEY="),
                        ((tmp_path / "none", certificate), "cannot read the key"),
                        ((key, tmp_path / "none"), "cannot read the certificate"),
                        ((key, keys["stranger"][1]), "the certificate of the key")]:
        with pytest.raises(host.LabError, match=cause):
            sign(module, *pair)
        assert module.read_bytes() == before and list(tmp_path.iterdir()) == [module]


@pytest.mark.soak
def test_make_sign_and_make_install_in_a_fresh_clone(keys, tmp_path):
    kernel = kernels.get("6.1")
    with ScratchSystem(tmp_path, kernel) as system:
        host.run("git", "clone", "--quiet", host.CHECKOUT.as_uri(), tmp_path / "ibgw")
        host.run("cp", "-r", tmp_path / "ibgw", *keys["owner"], system.root / "tmp")
        make = f"cd /tmp/ibgw; make {host.JOBS} KDIR={shlex.quote(str(kernel.headers))}"
        system.run(f"{make} sign KEY=../owner.key CERT=../owner.der")
        with pytest.raises(host.LabError, match="which this machine does not have"):
            system.run(f"{make} install")

        system.add_kernel()
        system.run(f"{make} install; /usr/local/sbin/ibgwctl help")
        assert system.run(f"modinfo -k {kernel.release} -F signer ibgw") == "owner\n"
        index = f"/lib/modules/{kernel.release}/modules.dep"
        system.run(f"grep ibgw {index}; {make} uninstall; ! grep ibgw {index}")
        assert system.run("find /usr/local -type f") == ""


@pytest.mark.soak
@pytest.mark.parametrize("name", kernels.X86)
def test_under_secure_boot_only_the_owners_intact_module_loads(open_lab, keys, name):
    with open_lab(name) as lab:
        guest = SecureGuest(lab, "secure", keys["owner"][1].read_bytes())
        copy_module(lab.kernel, guest.share / "unsigned.ko")
        for signer, pair in keys.items():
            sign(copy_module(lab.kernel, guest.share / f"{signer}.ko"), *pair, name)
        # One letter of its description, so that nothing but the signature can object.
        signed = (guest.share / "owner.ko").read_bytes()
        tampered = signed.replace(b"description=Software", b"description=software")
        assert tampered != signed
        (guest.share / "tampered.ko").write_bytes(tampered)

        assert guest.enforces_signatures()
        guest.run("modprobe -a $(modinfo -F depends /share/owner.ko | tr , ' ')")
        for refused in ("unsigned", "stranger", "tampered"):
            attempt = guest.start(f"insmod /share/{refused}.ko")
            assert attempt.wait() and "Key was rejected by service" in attempt.output, refused
        # The kernel logs a missing signature and an unknown key, but not a wrong hash.
        log = guest.run("test ! -e /sys/module/ibgw; dmesg")
        assert log.count("Loading of unsigned module is rejected") == 1
        assert log.count("Loading of module with unavailable key is rejected") == 1

        guest.run("insmod /share/owner.ko; ibgwctl gateway add ibgw0; ip link show ibgw0")
        assert guest.run("cat /sys/module/ibgw/taint") == "O\n"
