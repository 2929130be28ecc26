# SPDX-License-Identifier: GPL-2.0-or-later
"""`make install` into a staging directory, and what it installs. None of it needs a guest."""

import functools
import os
import re
import shlex
import subprocess

import pytest

from ibgwlab import build, host, kernels

PREFIX = "/opt/ibgw"


@functools.cache
def built_module():
    kernel = kernels.get("6.12")
    return build.modules(kernel) / kernel.release / "updates/ibgw.ko"


def make(*words):
    return host.run("make", "-C", host.CHECKOUT, f"MODULE={built_module()}", *words)


def files(top):
    return {str(path.relative_to(top)) for path in top.rglob("*") if not path.is_dir()}


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    top = tmp_path_factory.mktemp("stage") / "a root"
    make("install", f"DESTDIR={top}", f"PREFIX={PREFIX}")
    return top


@pytest.fixture(scope="module")
def prefix(staged):
    return staged / PREFIX[1:]


def test_all_but_the_module_goes_under_the_prefix(staged, prefix):
    outside = {name for name in files(staged) if not name.startswith(PREFIX[1:])}
    assert outside == {f"lib/modules/{kernels.get('6.12').release}/updates/ibgw.ko"}
    assert {name for name in files(prefix) if not name.startswith("share/doc/")} == {
        "lib/systemd/system/ibgw.service", "lib/systemd/system/ibgw-nic@.service",
        *(pattern.format(program) for program in ("ibgwctl", "ibgw-validate") for pattern in (
            "sbin/{}", "share/man/man8/{}.8", "share/bash-completion/completions/{}"))}


def test_the_installed_manual_links_to_installed_pages(prefix):
    links = [(page.parent / target) for page in (prefix / "share/doc/ibgw").rglob("*.md")
             for target in re.findall(r"\]\(([^):#]+)[#)]", page.read_text())
             if target != "COPYING"]
    assert len(links) > 50 and [link for link in links if not link.exists()] == []


@pytest.mark.parametrize("name", ["ibgw", "ibgw-nic@eth0"])
def test_systemd_accepts_the_unit_and_finds_its_program(tmp_path, name):
    make("install-tools", f"PREFIX={tmp_path}")
    unit = tmp_path / f"lib/systemd/system/{name}.service"
    verify = ("env", f"MANPATH={tmp_path}/share/man", "systemd-analyze", "verify", unit)
    assert host.run(*verify) == ""
    (tmp_path / "sbin/ibgwctl").unlink()
    with pytest.raises(host.LabError, match="ibgwctl is not executable"):
        host.run(*verify)


def test_uninstall_removes_what_was_installed_and_nothing_else(tmp_path):
    others = {"usr/local/sbin/other", "usr/local/share/doc/ibgw/notes", "etc/ibgw/ibgw.yaml",
              "lib/modules/6.1.0/updates/dkms/ibgw.ko"}
    for name in others:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).touch()
    make("install", "install-ibgwd", f"DESTDIR={tmp_path}")
    assert {"usr/local/sbin/ibgwctl", "usr/local/sbin/ibgwd"} < files(tmp_path)
    make("uninstall", f"DESTDIR={tmp_path}")
    assert files(tmp_path) == others


@pytest.mark.parametrize("setting, cause", [("PREFIX=local", "absolute path"),
                                            ("PREFIX=/my programs", "cannot name"),
                                            ("MODULE=README.md", "not a kernel module")])
def test_a_wrong_setting_installs_nothing(tmp_path, setting, cause):
    with pytest.raises(host.LabError, match=cause):
        make("install", f"DESTDIR={tmp_path}/", setting)
    assert files(tmp_path) == set()


@pytest.mark.parametrize("program", ["ibgwctl", "ibgw-validate"])
def test_the_man_page_has_all_of_the_help(prefix, program):
    page = subprocess.run(["man", "--warnings", "-l", prefix / f"share/man/man8/{program}.8"],
                          env={**os.environ, "LC_ALL": "C", "MANWIDTH": "80"},
                          capture_output=True, text=True, check=True)
    assert page.stderr == ""
    lines = host.run(prefix / "sbin" / program, "help").split("\n\n", 1)[1]
    assert len(lines) > 1000 and "".join(lines.replace("`", "").split()) in "".join(
        page.stdout.split())


def completer(prefix, line):
    """A script that prints what Tab offers at the end of the line."""
    words = line.split(" ")
    return f"""PATH={shlex.quote(str(prefix))}/sbin:$PATH
        . {shlex.quote(str(prefix))}/share/bash-completion/completions/{words[0]}
        COMP_LINE={shlex.quote(line)} COMP_POINT={len(line)} COMP_CWORD={len(words) - 1}
        COMP_WORDS=({shlex.join(words)})
        read -r _ _ function _ < <(complete -p {words[0]})
        $function {shlex.join([words[0], words[-1], words[-2]])}
        printf '%s\\n' "${{COMPREPLY[@]}}" """


def offers(prefix, line):
    return sorted(host.run("bash", "-c", completer(prefix, line)).split())


@pytest.mark.parametrize("line, expected", [
    ("ibgwctl gate", "gateway"),
    ("ibgwctl help gate", "gateway"),
    ("ibgwctl -j gateway ", "add del show"),
    ("ibgwctl gateway add ", ""),
    ("ibgwctl gateway add g ", "domain id speed"),
    ("ibgwctl gateway add g speed ", "edr hdr ndr xdr"),
    ("ibgwctl gateway add g speed edr id 4 ", "domain"),
    ("ibgwctl gateway add g id ", ""),
    ("ibgwctl port set g ", "carrier port"),
    ("ibgwctl port set g 1 ", "rate"),
    ("ibgwctl port set g carrier x rate ", "none"),
    ("ibgwctl port delete g c", "carrier"),
    ("ibgwctl peer add g 2001:db8::1 vlan 5 ", "mtu share"),
    ("ibgwctl relay add g device d port 1 service 4420-4430/n", "4420-4430/nfs 4420-4430/nvme"),
    ("ibgwctl relay add g device d port 1 service 4420/nvme s", "service"),
    ("ibgwctl share set g 3 ", "owner standby"),
    ("ibgwctl priority set g ", "0 1 2 3 4 5 6 7"),
    ("ibgwctl priority set g 3 xon auto x", "xoff xon"),
    ("ibgwctl congestion set g on h", "hyper-step"),
    ("ibgwctl congestion set g on o", ""),
    ("ibgwctl port add c", "carrier"),
    ("ibgwctl port set 1 ", "rate"),
    ("ibgwctl peer add 2001:db8::1 vlan 5 ", "mtu share"),
    ("ibgwctl share set 3 ", "owner standby"),
    ("ibgwctl uplink add lo ", "mode rate"),
    ("ibgwctl congestion set gain ", "auto"),
    ("ibgwctl capture g port 1 -", "--json -w"),
    ("ibgwctl cable check length 5 optic 25", "25gbase-lr 25gbase-sr"),
    ("ibgwctl cable check path mpo-a m", "mpo-a mpo-b mpo-c"),
    ("ibgwctl apply my\\ file ", "--check --dry-run"),
    ("ibgwctl apply file --check ", ""),
    ("ibgwctl nonsense ", ""),
    ("ibgwctl --", "--json --version"),
    ("ibgw-validate --v", "--version"),
    ("ibgw-validate ", "help list run serve"),
    ("ibgw-validate run mi", "mice microburst"),
    ("ibgw-validate run mice --re", "--reverse"),
    ("ibgw-validate run mice --w", "--windowless"),
    ("ibgw-validate run mice --rate ", ""),
    ("ibgw-validate serve ", "--address --port"),
    ("ibgw-validate run mice --a", ""),
])
def test_completion(prefix, line, expected):
    assert offers(prefix, line) == expected.split()


def test_completion_offers_every_command(prefix):
    usages = re.findall(r"^  ([a-z]+)(?: ([a-z]+)\b)?", host.run(prefix / "sbin/ibgwctl", "help"),
                        re.M)
    objects = {name for name, _ in usages}
    assert len(objects) > 15 and offers(prefix, "ibgwctl ") == sorted({*objects, "help"})
    for name in objects:
        assert {verb for each, verb in usages if each == name and verb} <= set(
            offers(prefix, f"ibgwctl {name} "))


@pytest.mark.soak
def test_completion_of_live_names_keeps_them_text(open_lab, prefix):
    odd = "g$(id)*'"
    with open_lab("6.12") as lab:
        guest = lab.guest("names")

        def live(line):
            seen = f"/host{prefix}"
            return sorted(shlex.split(guest.run(f"bash -c {shlex.quote(completer(seen, line))}")))

        assert live("ibgwctl stats ") == []
        guest.run(f"""test ! -e /sys/module/ibgw; ibgwctl gateway add gw0
                      ip link add {shlex.quote(odd)} type dummy""")
        assert live("ibgwctl stats ") == live("ibgwctl gateway del ") == ["gw0"]
        assert live("ibgwctl port add gw0 carrier g") == [odd, "gw0"]
        assert live("ibgw-validate run mice --interface g") == [odd, "gw0"]
