# SPDX-License-Identifier: GPL-2.0-or-later
"""`make rpm`, judged by rpmlint and by what `make deb` ships. No RPM system installs them."""

import re

import pytest

from ibgwlab import host

PACKAGES = ["ibgw-dkms", "ibgw-tools", "ibgwd"]
PACKAGING = host.CHECKOUT / "tools/packaging"


def rpmlint(*paths):
    output = host.run("rpmlint", "--strict", "--config", PACKAGING / "rpm/rpmlint.toml", *paths)
    assert " 0 errors, 0 warnings" in output, output


def test_the_spec_names_debians_packages_and_passes_rpmlint(tmp_path):
    spec = tmp_path / "ibgw.spec"
    spec.write_text((PACKAGING / "rpm/ibgw.spec").read_text().replace("@VERSION@", "1")
                    .replace("@DATE@", "Thu Jan 01 2026"))
    built = host.run("rpmspec", "--query", "--builtrpms", "--queryformat", "%{name}\n", spec)
    assert built.split() == PACKAGES == re.findall(
        "^Package: (.*)", (PACKAGING / "debian/control").read_text(), re.M)
    rpmlint(spec)


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    clone = tmp_path_factory.mktemp("rpm") / "ibgw"
    host.run("git", "clone", "--quiet", host.CHECKOUT.as_uri(), clone)
    host.run("make", "rpm", "deb", cwd=clone, progress="make rpm deb")
    assert host.run("git", "status", "--porcelain", "--ignored", cwd=clone) == "!! build/\n"
    return clone / "build"


@pytest.mark.soak
def test_rpmlint_finds_nothing(built):
    assert len(list(built.glob("rpm/*.rpm"))) == len(PACKAGES) + 1
    rpmlint(*built.glob("rpm/*.rpm"))


@pytest.mark.soak
@pytest.mark.parametrize("name", PACKAGES)
def test_a_package_has_the_same_files_as_debians(built, name):
    def files(listing):
        """Apart from each system's own notices."""
        paths = re.findall(r"^-.* \.?(/\S+)$", listing, re.M)
        return {re.sub("^/lib/", "/usr/lib/", path) for path in paths
                if not re.match(f"/usr/share/(doc|licenses)/{name}[-/]", path)}

    rpm, = built.glob(f"rpm/{name}-0*.rpm")
    deb, = built.glob(f"deb/{name}_*.deb")
    theirs = files(host.run("dpkg-deb", "--contents", deb))
    assert files(host.run("rpm", "--query", "--list", "--verbose", "--package", rpm)) == theirs
    assert len(theirs) > 5
