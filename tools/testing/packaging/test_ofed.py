# SPDX-License-Identifier: GPL-2.0-or-later
"""Building against a second RDMA core, which replaces the kernel's as OFED's does."""

import shutil

import pytest

from ibgwlab import build, host, kernels
from ibgwlab.topology import Routed
from ibgwlab.vm import image
from support import traffic
from support.scratch_system import ScratchSystem, copy_module_source

PARTS = [f"drivers/infiniband/{part}" for part in ("core", "sw/rxe", "ulp/ipoib")]


def copy_headers(ofed):
    """With a struct that differs, so that no module built for one core fits the other."""
    for name in ("include/rdma", "include/uapi/rdma"):
        shutil.copytree(kernels.source() / name, ofed / name)
    verbs = ofed / "include/rdma/ib_verbs.h"
    verbs.write_text(verbs.read_text().replace(
        "\nstruct ib_device_ops {", "\nstruct ib_device_ops {\n\tvoid *only_in_ofed[8];"))
    return verbs


def test_ofa_dir_comes_before_the_kernels_headers_for_the_sources_and_the_probes(tmp_path):
    def make(ofed):
        host.run("make", "-C", kernels.get("6.12").headers, f"M={tree}", f"OFA_DIR={ofed}",
                 "drivers/ibgw/wire/pause.o")
        return ("SPEED_XDR" in (tree / "ibgw_features.h").read_text(),
                str(verbs) in (tree / "drivers/ibgw/wire/.pause.o.cmd").read_text())

    tree, verbs = copy_module_source(tmp_path / "ibgw"), copy_headers(tmp_path / "ofed")
    verbs.write_text(verbs.read_text().replace("IB_SPEED_XDR", "IB_SPEED_UNNAMED"))
    with pytest.raises(host.LabError, match="OFA_DIR must have Module.symvers"):
        make(tmp_path / "ofed")
    (tmp_path / "ofed/Module.symvers").touch()
    assert make(tmp_path / "ofed") == (False, True)
    assert make("none") == (True, False)


@pytest.fixture(scope="module")
def ofed():
    def fill(tree):
        copy_headers(tree)
        for part in PARTS:
            shutil.copytree(kernels.source() / part, tree / part)
        (tree / "Kbuild").write_text(f"obj-y := {'/ '.join(PARTS)}/\n")
        build.kbuild(kernel, tree, f"NOSTDINC_FLAGS=-nostdinc -I{tree}/include "
                                   f"-I{tree}/include/uapi")

    kernel = kernels.get("6.12")
    return host.cached(f"second-rdma-core-{kernel.release}", fill)


@pytest.fixture(scope="module")
def system(ofed, tmp_path_factory):
    """It has OFED for the lab's kernel, and a `default` that leads to another kernel's."""
    with ScratchSystem(tmp_path_factory.mktemp("ofed"), kernels.get("6.12")) as system:
        system.add_kernel()
        system.add_dkms()
        system.add_module_source()
        system.run(f"""mkdir -p /usr/src/ofa_kernel/x86_64/6.0.0; cd /usr/src/ofa_kernel
            touch x86_64/6.0.0/Module.symvers; ln -s x86_64/6.0.0 default
            ln -s {ofed} x86_64/{system.kernel.release}""")
        yield system


def built_by_dkms(system, into):
    system.install_kernel_hook(system.kernel.release)
    shutil.copy(next(system.root.glob("usr/lib/modules/*/updates/dkms/ibgw.ko")), into)
    system.run(f"dkms unbuild ibgw/1 -k {system.kernel.release}")
    return into / "ibgw.ko"


@pytest.mark.soak
def test_dkms_finds_ofed_and_the_module_works_beside_it(open_lab, ofed, system, tmp_path):
    module = built_by_dkms(system, tmp_path)
    with open_lab("6.12") as lab:
        modules = build.stage(lab.kernel, [module, *ofed.rglob("*.ko")], tmp_path / "root")
        guest = lab.guest("all")
        guest.run(f"""cp $(modinfo -n ibgw) /tmp/stock.ko; modprobe -r rdma_cm ib_uverbs
                      ln -sfn {image.seen_by_guest(modules)} /lib/modules; modprobe ib_cm
                      modprobe -a $(modinfo -F depends ibgw | tr , ' ')""")
        assert guest.start("insmod /tmp/stock.ko").wait()
        assert "disagrees about version of symbol ib_" in guest.run("dmesg")

        net = Routed.on_veth(guest).set_up()
        for program in traffic.RDMA:
            traffic.cross(net, program, net.roce, net.ib)
        traffic.cross(net, "verbs_check", net.ib, net.roce)


@pytest.mark.soak
def test_dkms_takes_ofa_dir_from_its_file_of_overrides(ofed, system, tmp_path):
    system.run(f"""rm -r /usr/src/ofa_kernel; mkdir /elsewhere
                   ln -s {ofed} /elsewhere/{system.kernel.release}""")
    system.write("/etc/dkms/ibgw.conf", "OFA_DIR=/elsewhere/$kernelver\n")
    needed = host.run("modprobe", "--dump-modversions", built_by_dkms(system, tmp_path))
    line, = [line for line in needed.splitlines() if line.endswith("\tib_register_device")]
    assert line in (ofed / "Module.symvers").read_text()
    assert line not in (system.kernel.headers / "Module.symvers").read_text()
