# SPDX-License-Identifier: GPL-2.0-or-later
"""Installing kernels beside ibgw-dkms, with Debian 12's DKMS and with Debian 13's."""

import pytest

from ibgwlab import kernels
from support.scratch_system import ScratchSystem


@pytest.fixture(scope="module", params=["bookworm", "trixie"])
def system(request, tmp_path_factory):
    with ScratchSystem(tmp_path_factory.mktemp("dkms"), kernels.get("6.12")) as system:
        system.add_dkms(request.param)
        system.add_module_source()
        yield system


def add_changed_kernel(system, release, change):
    """Debian's 6.12 under another name, after a command has changed its headers."""
    headers, directory = system.kernel.headers, f"/lib/modules/{release}"
    system.run(f"""mkdir -p {directory}; cd {directory}
        ln -s {system.kernel.modules}/kernel
        cp {system.kernel.modules}/modules.{{order,builtin,builtin.modinfo}} .
        depmod {release}
        cp -as {headers} build; cd build
        sed -i 's|{headers}|{directory}/build|' Makefile
        for link in scripts tools; do ln -sfn $(readlink -f {headers}/$link) $link; done
        sed -i 's/{system.kernel.release}/{release}/' .kernelvariables \\
            include/generated/utsrelease.h include/config/kernel.release
        {change}""")


@pytest.mark.parametrize("release, change, reason", [
    ("6.12.1-plain", "sed -i /CONFIG_INFINIBAND/d .config include/config/auto.conf",
     "Linux 6.12.1-plain was built without CONFIG_INFINIBAND"),
    ("9.0.0-future", "sed -i '$a #pragma GCC poison napi_schedule' include/generated/autoconf.h",
     'attempt to use poisoned "napi_schedule"')], ids=["lacks-an-option", "does-not-compile"])
def test_a_kernel_is_skipped_with_the_reason(system, release, change, reason):
    add_changed_kernel(system, release, change)
    assert f"ibgw: skipping Linux {release}: {reason}" in system.install_kernel_hook(release)
    # So the package's own script asks, and it takes this status for a skip.
    assert system.run(f"dkms build ibgw/1 -k {release} || echo $?").endswith("\n77\n")
    assert release not in system.run("dkms status")


@pytest.mark.soak
def test_a_kernel_is_built_for_whatever_it_calls_itself(system):
    release = "5.14.0-570.el9_6"
    add_changed_kernel(system, release, "")
    system.install_kernel_hook(release)
    assert f"{release}, x86_64: installed" in system.run("dkms status")
    assert system.run(f"modinfo -k {release} -F vermagic ibgw").startswith(release)


OFED = {
    "Makefile": "obj-m := ofed.o\n",
    "ofed.c": '#include <linux/module.h>\nMODULE_LICENSE("GPL");\n',
    "dkms.conf": """PACKAGE_NAME=mlnx-ofed-kernel PACKAGE_VERSION=1
AUTOINSTALL=yes
BUILT_MODULE_NAME=ofed DEST_MODULE_LOCATION=/updates POST_BUILD="headers $kernelver"
""",
    "headers": """#!/bin/sh
mkdir -p /usr/src/ofa_kernel/x86_64/$1/include/rdma; cd /usr/src/ofa_kernel/x86_64/$1
touch Module.symvers; echo '#error too new' > include/rdma/ib_verbs.h"""}


@pytest.mark.soak
def test_an_ofed_that_ibgw_does_not_compile_against_fails_no_kernel(system):
    """DKMS builds OFED first, and only then do its headers appear."""
    release = "6.12.2-ofed"
    for name, text in OFED.items():
        system.write(f"/usr/src/mlnx-ofed-kernel-1/{name}", text)
    system.run("chmod +x /usr/src/mlnx-ofed-kernel-1/headers; dkms add mlnx-ofed-kernel/1")
    add_changed_kernel(system, release, "")
    try:
        system.install_kernel_hook(release)
        system.run(f"grep 'not load beside OFED' /var/lib/dkms/ibgw/1/{release}/*/log/make.log")
    finally:
        system.run("dkms remove mlnx-ofed-kernel/1 --all")


@pytest.mark.soak
def test_the_newest_kernel_is_built_for_and_removal_leaves_nothing(system):
    kernel = kernels.get("latest")
    system.add_kernel(kernel)
    system.install_kernel_hook(kernel.release)
    assert f"{kernel.release}, x86_64: installed" in system.run("dkms status")
    system.run("dkms remove ibgw/1 --all")
    assert system.run("find /var/lib/dkms /usr/lib/modules -name 'ibgw*'") == ""
