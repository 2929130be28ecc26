# SPDX-License-Identifier: GPL-2.0-or-later
"""The files that come with ibgwd, each read by the program that it is for."""

import json
import re
from pathlib import Path

import jsonschema
import yaml

from ibgwlab import host
from support.daemon_clients import IBGWD, OPENAPI, SOURCES, mib_path, unpacked

MANUAL = host.CHECKOUT / "Documentation/man/ibgwd.8"


def test_the_openapi_file_meets_the_specification():
    schema = Path("/usr/share/openapi-specification/schemas/v3.0/schema.yaml")
    jsonschema.validate(OPENAPI, yaml.safe_load(schema.read_text()))
    for kind, name in re.findall(r"#/components/(\w+)/(\w+)", json.dumps(OPENAPI)):
        assert name in OPENAPI["components"][kind]


def test_smilint_has_nothing_to_say_of_the_mib(tmp_path):
    def smilint(path):
        return host.run("env", f"SMIPATH={mib_path()}", "smilint", "-c", "/dev/null", "-l", "6",
                        path)

    assert smilint(SOURCES / "snmp/IBGW-MIB.txt") == ""
    (tmp_path / "damaged").write_text(
        (SOURCES / "snmp/IBGW-MIB.txt").read_text().replace("ibgwReadable, ", ""))
    assert "ibgwReadable" in smilint(tmp_path / "damaged")


def test_promtool_sees_each_alert_fire_and_keep_quiet():
    assert "SUCCESS" in host.run(unpacked("usr/bin/promtool"), "test", "rules", "alerts_test.yml",
                                 cwd=SOURCES / "metrics")
    group, = yaml.safe_load((SOURCES / "metrics/alerts.yml").read_text())["groups"]
    tests = yaml.safe_load((SOURCES / "metrics/alerts_test.yml").read_text())["tests"]
    cases = [case for test in tests
             for case in test["alert_rule_test"]]
    assert {case["alertname"] for case in cases if case["exp_alerts"]} == {
        rule["alert"] for rule in group["rules"]}


def test_the_manuals_have_every_option(programs):
    assert host.run("sh", "-c", f"LC_ALL=C.UTF-8 man --warnings -l '{MANUAL}' >/dev/null") == ""
    options = set(re.findall(r"--[a-z-]+", host.run(IBGWD, "--help")))
    assert options == set(re.findall(r"--[a-z-]+", MANUAL.read_text().replace("\\-", "-")))
    page = (host.CHECKOUT / "Documentation/operating/daemon.md").read_text()
    assert {option for option in options if option not in page} == {"--help"}


def test_it_installs_under_a_prefix_with_a_hardened_unit(programs, tmp_path):
    host.run("make", "-s", "install-ibgwd", f"DESTDIR={tmp_path}", "PREFIX=/opt/x",
             cwd=host.CHECKOUT)
    root = tmp_path / "opt/x"
    assert {str(path.relative_to(root)) for path in tmp_path.rglob("*") if path.is_file()} == {
        "sbin/ibgwd", "share/man/man8/ibgwd.8", "lib/systemd/system/ibgwd.service",
        "share/ibgw/openapi.yaml", "share/ibgw/telemetry.proto", "share/ibgw/alerts.yml",
        "share/snmp/mibs/IBGW-MIB.txt"}
    unit = root / "lib/systemd/system/ibgwd.service"
    assert "\nExecStart=/opt/x/sbin/ibgwd " in unit.read_text()
    # The threshold is tenths of systemd's exposure level, where 10 is no protection.
    assert "Unknown" not in host.run("systemd-analyze", "security", "--offline=true",
                                     "--threshold=30", unit)


def test_ibgwctl_needs_none_of_its_libraries(programs):
    daemons = re.compile("microhttpd|grpc|protobuf|snmp")
    assert not daemons.search(host.run("make", "-nB", "tools", cwd=host.CHECKOUT))
    assert daemons.search(host.run("make", "-nB", "ibgwd", cwd=host.CHECKOUT))
