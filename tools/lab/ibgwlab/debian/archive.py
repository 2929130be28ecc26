# SPDX-License-Identifier: GPL-2.0-or-later
"""Packages of any Debian suite and architecture, unpacked and never installed.

apt runs with sources and state of its own, so it needs no root and leaves this machine's alone.
"""

import contextlib
import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Iterator, Sequence

from ..host import CACHE, LabError, locked, run, say

MIRROR = os.environ.get("IBGW_MIRROR", "http://deb.debian.org/debian").rstrip("/")
_KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")

_CONFIGURATION = """\
Dir::Etc::SourceList "{home}/sources.list";
Dir::Etc::SourceParts "-";
Dir::Etc::Preferences "-";
Dir::Etc::PreferencesParts "-";
Dir::State "{home}";
Dir::State::status "{home}/status";
Dir::Cache "{home}";
Dir::Cache::pkgcache "pkgcache.bin";
APT::Architecture "{architecture}";
#clear APT::Architectures;
APT::Architectures {{ "{architecture}"; }};
APT::Install-Recommends false;
APT::Sandbox::User root;
Acquire::Languages none;
Acquire::Retries 3;
#clear APT::Update;
#clear DPkg;
"""


class Archive:
    """A release with its updates. A package from its backports is named NAME/RELEASE-backports."""

    def __init__(self, home: Path, release: str, architecture: str) -> None:
        self._configuration = home / "apt.conf"
        for name in ("lists/partial", "archives/partial"):
            (home / name).mkdir(parents=True, exist_ok=True)
        (home / "status").touch()
        suites = [(MIRROR, release), (f"{MIRROR}-security", f"{release}-security")]
        if release == "trixie":
            suites.append((MIRROR, f"{release}-backports"))
        (home / "sources.list").write_text("".join(
            f"deb [signed-by={_KEYRING} target=Packages] {uri} {suite} main\n"
            for uri, suite in suites))
        self._configuration.write_text(_CONFIGURATION.format(home=home, architecture=architecture))
        # Mirrors drop old builds, so lists from an earlier day name files that are gone.
        try:
            self._apt("apt-get", "--error-on=any", "update")
        except LabError as error:
            raise LabError(f"{error}\nThe lab needs Debian's {release} from {MIRROR}, and a "
                           "debian-archive-keyring that has its keys. IBGW_MIRROR names another "
                           "mirror.") from error

    def _apt(self, program: str, *words: str, cwd: Path = CACHE) -> str:
        return run(program, "-q", "-c", self._configuration, *words, cwd=cwd,
                   progress="downloading")

    def dependencies(self, package: str, pattern: str) -> list[str]:
        """The direct dependencies of `package` whose names match, from the same suite."""
        _, slash, suite = package.partition("/")
        return [name + slash + suite for name in re.findall(
            rf"Depends: <?({pattern})>?$", self._apt("apt-cache", "depends", package), re.M)]

    def with_dependencies(self, names: Sequence[str]) -> list[str]:
        """All that an empty system would install for them."""
        plan = self._apt("apt-get", "--simulate", "install", *names)
        return [f"{name}={version}"
                for name, version in re.findall(r"^Inst (\S+) \((\S+) ", plan, re.M)]

    def download(self, names: Sequence[str], into: Path) -> list[Path]:
        self._apt("apt-get", "download", *names, cwd=into)
        return sorted(into.glob("*.deb"))

    def unpack(self, names: Sequence[str], into: Path) -> None:
        """None of the packages' scripts runs."""
        say(f"unpacking {len(names)} of Debian's packages into {into}")
        with tempfile.TemporaryDirectory(dir=into) as scratch, ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda deb: run("dpkg", "-x", deb, into, progress="unpacking"),
                          self.download(names, Path(scratch))))


@contextlib.contextmanager
def opened(release: str, architecture: str = "amd64") -> Iterator[Archive]:
    home = CACHE / f"apt-{release}-{architecture}"
    with locked(home):
        yield Archive(home, release, architecture)
