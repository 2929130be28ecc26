# SPDX-License-Identifier: GPL-2.0-or-later
"""The ways of building that users and packagers rely on."""

import re
import shutil

import pytest

from ibgwlab import build, host, kernels
from ibgwlab.debian import roots

PROBES = re.findall(r"^#ifdef (IBGW_HAVE_\w+)", (host.CHECKOUT / "compat/probes.c").read_text(),
                    re.M)


def features(name):
    build.modules(kernels.get(name))
    return set(re.findall(r"IBGW_HAVE_\w+",
                          (host.BUILD / name / "module/ibgw_features.h").read_text()))


def test_every_probe_tells_some_of_the_kernels_apart():
    """A probe with a mistake in it would quietly never compile, or always."""
    found = [features(name) for name in kernels.X86]
    # Debian's 6.12 has gained the later name of this, which RHEL 10 still has.
    assert set.union(*found) == set(PROBES) - {"IBGW_HAVE_NETNS_LOCAL"}
    # Linux 6.1 has gained this in a stable release.
    assert set.intersection(*found) == {"IBGW_HAVE_TIMER_DELETE_SYNC"}


def test_only_the_compat_header_knows_of_kernels():
    sources = {path: path.read_text() for path in host.CHECKOUT.glob("drivers/**/*.[ch]")}
    assert [name for name, text in sources.items()
            if re.search("IBGW_HAVE_|LINUX_VERSION|__has_include", text)] == []
    header = (host.CHECKOUT / "include/ibgw_compat.h").read_text()
    assert set(re.findall(r"IBGW_HAVE_\w+", header)) == set(PROBES)


@pytest.mark.parametrize("name", ["arm64", pytest.param("arm64-16k", marks=pytest.mark.soak)])
def test_the_module_and_the_tools_cross_build_without_a_warning(name):
    kernel = kernels.get(name)
    tree = build.tools_for(roots.userland(architecture="arm64"))
    for path in (build.modules(kernel) / kernel.release / "updates/ibgw.ko",
                 *(tree / "tools" / program for program in (
                     "ibgwctl/ibgwctl", "ibgwd/ibgwd", "validate/ibgw-validate"))):
        assert re.search(r"Machine: +AArch64", host.run("readelf", "--file-header", path))


@pytest.mark.soak
@pytest.mark.parametrize("name", ["6.1", "latest"])
def test_make_in_a_copy_of_the_sources_gives_the_module_and_the_tool(tmp_path, name):
    """`make` runs `make -C KDIR M=$PWD`."""
    copy = tmp_path / "ibgw"
    shutil.copytree(host.CHECKOUT, copy,
                    ignore=shutil.ignore_patterns(".git", "build", "*.o", "*.ko"))
    (copy / "tools/ibgwctl/ibgwctl").unlink(missing_ok=True)
    kernel = kernels.get(name)
    assert "warning" not in host.run("make", host.JOBS, f"KDIR={kernel.headers}", cwd=copy)
    assert kernel.release in host.run("modinfo", "-F", "vermagic", copy / "ibgw.ko")
    assert "Usage" in host.run(copy / "tools/ibgwctl/ibgwctl", "help")
