# SPDX-License-Identifier: GPL-2.0-or-later
"""The configuration file's syntax, with no module: the parser under sanitizers, and the command."""

import json
import random
import re
import struct
import subprocess

import pytest
import yaml

from ibgwlab.host import CHECKOUT
from support.services import WRONG_SERVICES

pytestmark = pytest.mark.usefixtures("programs")

VERSION_1 = (CHECKOUT / "tools/testing/released/config-v1.yaml").read_text()
# The versions differ only in their defaults.
RELEASED = VERSION_1.replace("version: 1", "version: 2")
GATEWAY = "version: 2\ngateways:\n- name: gw\n"


def read(*texts):
    """For each text, what `save` would print after it, or else the error."""
    files = [text.encode() if isinstance(text, str) else text for text in texts]
    done = subprocess.run([CHECKOUT / "build/tools/config-filter"], capture_output=True,
                          input=b"".join(struct.pack("=I", len(file)) + file for file in files))
    assert (done.returncode, done.stderr.decode()) == (0, "")
    results = [json.loads(line) for line in done.stdout.decode().split("\n")[:-1]]
    assert len(results) == len(files)
    return [result.get("yaml") or result["error"] for result in results]


def changed(replacements):
    text = RELEASED
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    return text


def test_version_1_is_read_whole_and_with_its_own_defaults():
    """Never edit config-v1.yaml to make this pass: users have such files."""
    prefix = "  - prefix: '2001:db8:1::/64'\n"
    flows = "  congestion:\n    max-flows: 16384\n  telemetry:\n    max-flows: 16384\n"
    migrated = changed({prefix: f"{prefix}    max: 1024\n",
                        "- name: gw_b\n": f"- name: gw_b\n{flows}"})
    assert read(VERSION_1, migrated, RELEASED) == [migrated, migrated, RELEASED]


def test_version_1_keeps_its_limits_in_sections_that_omit_them():
    sparse = """  congestion: {age: 9}
  telemetry: {age: 9}
  relay: {device: d, port: 1}
"""
    spelled_out = """  congestion: {age: 9, max-flows: 16384}
  telemetry: {age: 9, max-flows: 16384}
  relay: {device: d, port: 1, message: 64k, buffers: 256m, max-connections: 128}
"""
    old, wanted, new = read(GATEWAY.replace("version: 2", "version: 1") + sparse,
                            GATEWAY + spelled_out, GATEWAY + sparse)
    assert old == wanted != new and "max-connections: 128" in old


def test_what_a_file_leaves_out_is_as_released():
    spelled_out = GATEWAY + """  domain: 0
  id: none
  speed: any
  qos: {trust: dscp, storm-ms: 200, stall-ms: 1000}
  pfc: {prio-pfc: [3], delay: 0}
  ets:
    prio-tc: [0, 1, 2, 3, 4, 5, 6, 7]
    tc-tsa: [ets, ets, ets, ets, ets, ets, strict, strict]
    tc-bw: [17, 17, 17, 17, 16, 16, 0, 0]
  app: [{dscp: 48, priority: 6}, {dscp: 26, priority: 3}]
  priorities: [{priority: 0, sl: path, xoff: auto}, {priority: 4, sl: 4, ecn-percent: 20}]
  buffer: {prio-buffer: [0, 1, 2, 3, 4, 5, 6, 7], buffer-size: [0, 0, 0, 0, 0, 0, 0, auto]}
  congestion: {enabled: on, rate: auto, max-flows: 262144, age: 60}
  telemetry: {enabled: on, sample: 64, max-flows: 262144, age: 300}
  partitions: [{pkey: 0xffff, vlan: 0}]
  peers:
  uplinks: null
"""
    nothing = GATEWAY + "  app: []\n  partitions: []\n"
    assert read(spelled_out, "version: 2\ngateways: [gw]", nothing) == [GATEWAY, GATEWAY, nothing]


def test_a_relay_is_read_and_written_as_released():
    text = GATEWAY + f"""  relay:
    device: {'d' * 63}
    port: 2
    services: {list(range(1, 65))}
    message: 8k
    buffers: 1m
    max-connections: 3
"""
    backward = text.replace(str(list(range(1, 65))), str(list(range(64, 0, -1))))
    assert read(text, backward) == [text, text]


def relay_with(**keys):
    return GATEWAY + "  relay:\n    device: d\n    port: 1\n" + "".join(
        f"    {key.replace('_', '-')}: {value}\n" for key, value in keys.items())


def test_services_are_sorted_and_only_plain_ports_are_numbers():
    services = [1, "2-4", "5-4419/rping", "4420/nvme", 7471, "20049/nfs", "32768-65535"]
    typed = "[32768-65535, 20049/NFS, 7471-7471, '0x1144/nvme', 5-4419/rping, 02-04, '1']"
    text, = read(relay_with(services=typed))
    assert yaml.safe_load(text)["gateways"][0]["relay"]["services"] == services
    assert read(text, relay_with(services=json.dumps(services))) == [text, text]


def test_a_relays_defaults_are_left_out_and_its_limits_are_allowed():
    limits = [relay_with(buffers="2m"), relay_with(message="8k", buffers="128k"),
              relay_with(services="[4420/nvme]", buffers="8m"), relay_with(max_connections=16384),
              relay_with(services=f"[{', '.join(f'{n}0-{n}9/rping' for n in range(6000, 6064))}]")]
    assert read(*limits) == limits
    assert read(relay_with(message="128k", buffers="512m", max_connections=8192)) == [relay_with()]


def test_files_as_people_save_them_mean_the_same():
    tree = yaml.safe_load(RELEASED)
    backward = yaml.safe_load(RELEASED)
    backward["gateways"].reverse()
    backward["gateways"][1]["peers"].reverse()
    forms = {
        "crlf": RELEASED.replace("\n", "\r\n"),
        "cr": RELEASED.replace("\n", "\r"),
        "bom": "\ufeff" + RELEASED,
        "bom and comment": "\ufeff# é\r\n" + RELEASED,
        "utf-16le": ("\ufeff" + RELEASED).encode("utf-16-le"),
        "utf-16be": ("\ufeff" + RELEASED).encode("utf-16-be"),
        "no last newline": RELEASED.rstrip(),
        "comments": RELEASED.replace("\n", " \t# why\n\n"),
        "markers": f"%YAML 1.1\n---\n{RELEASED}...\n---\n",
        "upper keys": re.sub(r"[a-z-]+:\s", lambda key: key[0].upper(), RELEASED),
        "underscores": re.sub(r"(?<=[a-z])-(?=[a-z])", "_", RELEASED),
        "upper words": changed({"hdr": "HDR", "pcp": "Pcp", "auto": "AUTO", "db8": "DB8",
                                "default": "Default", "strict": "STRICT", "0x7fff": "0X7FFF"}),
        "0x8001": changed({"0x0001": "0x8001", "0x7fff": "0xffff"}),
        "32769": changed({"0x0001": "32769", "vlan: 10": "vlan: 010", "domain: 7": "domain: '7'"}),
        "rates": changed({"2500mbit": "2.5Gbit", "900mbit": "900 Mbit/s", "1gbit": "1000000999"}),
        "sizes": changed({"20k": "20480", "256k": "256 KiB", "512k": "0.5MB", "64k": "0x10000"}),
        "yes and no": changed({"true": "Yes", "false": "NO", "'off'": "0"}),
        "on and off": changed({"true": "on", "false": "off", "'off'": "false"}),
        "addresses": changed({"198.51.100.2": "::ffff:198.51.100.2", "db8::2": "0db8:0:0::2",
                              "10.0.0.0/8": "::ffff:10.0.0.0/104"}),
        "short forms": changed({"- address: 198.51.100.2\n  -": "- 198.51.100.2\n  -",
                                "- name: gw_b": "- gw_b"}),
        "json": json.dumps(tree, separators=(",", ":")),
        "json with tabs": json.dumps(tree, indent="\t"),
        "pyyaml, sorted": yaml.safe_dump(tree, indent=4),
        "backward": yaml.safe_dump(backward, default_flow_style=True),
    }
    assert RELEASED not in forms.values()
    assert dict(zip(forms, read(*forms.values()))) == dict.fromkeys(forms, RELEASED)


LAUGHS = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))
WRONG_FILES = {
    "": "1: the file is empty; to remove everything",
    "\ufeff# nothing\n---\n": "1: the file is empty",
    "version: 2\n": "1: the list of `gateways` is missing",
    "version: 2\ngateways:\n": "1: the list of `gateways` is missing",
    "gateways: []": "1: `version: 2` is missing",
    "relays: []\nversion: 3":
        "2: the file is of version 3, and this ibgw reads only up to version 2",
    "version: one": "1: `version` cannot be `one`",
    "version: 2\nVersion: 2": "2: `version` is given twice, first on line 1",
    "version: 2\ngateway: []": "2: there is no key `gateway` in the file; did you mean `gateways`?",
    "version: 2\npeers: []": "2: there is no key `peers` in the file; it belongs under `gateways`",
    "[1, 2]": "1: expected keys and values in the file",
    "text": "1: expected keys and values in the file",
    "{[a]: 1}": "1: a key must be a word",
    "version: 2\ngateways: {name: gw}": "2: `gateways` takes a list",
    GATEWAY + "---\n" + GATEWAY: "4: a second document starts here",
    GATEWAY + "\tid: 1": "4: YAML is indented with spaces, and this is a tab",
    "version:\xa01\ngateways: []": "2: this is not YAML: mapping values are not allowed in this "
                                   "context; line 1 has a no-break space",
    "```yaml\n" + GATEWAY: "1: this is not YAML: a value cannot start with `",
    GATEWAY + " id: 1": "4: this is not YAML: did not find expected key",
    GATEWAY + "  id: 'one\n\n": "6: this is not YAML: found unexpected end of stream, while "
                                "scanning a quoted scalar from line 4",
    GATEWAY.encode() + b"# caf\xe9\n": "4: incomplete UTF-8 octet sequence: the file must be UTF-8",
    GATEWAY + "\0": "4: control characters are not allowed",
    LAUGHS: "1: anchors and aliases are not taken",
    "version: !!int 1": "1: tags are not taken",
    "[" * 100000: "1: this is nested more than 16 deep",
    "".join(" " * n + "a:\n" for n in range(99)): "17: this is nested more than 16 deep",
    "[" + "1," * 300000 + "]": "1: the file has more than 500000 tokens",
    GATEWAY + "#" * 2**24: "4: the file is longer than 16777216 bytes",
    GATEWAY + "- name: gw": "4: gateway gw is given twice, first on line 3",
    GATEWAY + "- {name: a, id: 1}\n- {name: b, id: 1}": "5: gateway b has the same id and domain",
    GATEWAY + "".join(f"- gw{n}\n" for n in range(8)): "11: `gateways` takes at most 8 entries",
    GATEWAY + "- id: 1": "4: this gateway has no `name`",
    GATEWAY + "- a/b": "4: `name` cannot be `a/b`: that is not a valid name",
    GATEWAY + "- a\\x00b": "4: `name` cannot be `a\\x5cx00b`: that is not a valid name",
    GATEWAY + '- "a\\0b"': "4: `name` takes a single value",
    GATEWAY + "- gw%d": "4: a gateway's name cannot have a %",
    GATEWAY + "- sixteen_letters_": "4: `name` cannot be `sixteen_letters_`: an interface's name",
    GATEWAY + "  uplinks: [e]\nqdiscs: [e]": "5: qdisc e has the same interface as uplink e of gw",
    GATEWAY + "  ports: [e]\n  relay: {device: d, port: 1}":
        "5: relay of gw cannot share a gateway with port on e of gw on line 4",
    GATEWAY + "  relay: {device: d, port: 1}\n- {name: b, relay: {device: d, port: 1}}":
        "5: relay of b has the same device and port as relay of gw on line 4",
}
WRONG_PARTS = {
    "doamin: 1": "there is no key `doamin` in `gateways`; did you mean `domain`?",
    "peer: []": "did you mean `peers`?",
    '"\\e[2J": 1': "there is no key `\\x1b[2J`",
    "carrier: eth1": "it belongs under `ports`, so check the indentation",
    "qos: {colour: red}": "no key `colour` in `qos`; use trust, storm-ms or stall-ms",
    "qos: {storm-ms: 1, STORM_MS: 2}": "`storm-ms` is given twice",
    "qos: {trust: dcsp}": "`trust` cannot be `dcsp`: did you mean `dscp`?",
    "qos: {stall-ms: 599}": "it must be from 600 to 60000, or `off`",
    "qos: [a]": "expected keys and values in `qos`, like `trust: ...`",
    "speed: fdr": "use any, edr, hdr, ndr or xdr",
    "domain:": "`domain` has no value",
    "domain: [1]": "`domain` takes a single value",
    "domain: 4096": "it must be from 0 to 4095",
    "domain: -1": "it must be a whole number",
    "domain: 1.5": "it must be a whole number",
    "domain: 18446744073709551617": "it must be from 0 to 4095",
    f"domain: {'x' * 500}": f"`{'x' * 63}...`: it must be a whole number",
    "congestion: {enabled: ture}": "did you mean `true`?",
    "congestion: {rate: 1mbit, least-rate: 2mbit}": "`least-rate` must be at most `rate`",
    "ports: [{carrier: e, rate: 100}]": "it must be from 1mbit to 1600gbit, or `none`",
    "ports: [{carrier: e, rate: 1gbps}]": "it must be like 100mbit or 2.5gbit",
    "ports: [{carrier: e, port: 9}]": "it must be from 1 to 8",
    "ports: [{carrier: e, port: 1}, {carrier: f, port: 1}]": "port 1 of gw is given twice",
    "ports: [e, e]": "port on e of gw has the same carrier",
    "ports: [gw]": "`gw` is a gateway",
    "relay: {device: d}": "this relay has no `port`",
    "relay: {device: '', port: 1}": "that is not a device's name",
    f"relay: {{device: {'d' * 64}, port: 1}}": "has at most 63 bytes",
    "relay: {device: d, port: 1, services: 4420}": "`services` takes a list of ports",
    "relay: {device: d, port: 1, services: [5, 0]}": "it must be from 1 to 65535",
    "relay: {device: d, port: 1, services: [5, 6, 5]}": "service 5 is given twice",
    f"relay: {{device: d, port: 1, services: {list(range(1, 66))}}}": "takes at most 64",
    "relay: {device: d, port: 1, message: 9k}": "`message` must be a power of two",
    "relay: {device: d, port: 1, buffers: 2047k}": "`buffers` must be at least 16 times",
    "relay: {device: d, port: 1, max-connections: 16385}": "it must be from 1 to 16384",
    "relay: {device: d, port: 1, services: [5/nfs], buffers: 8191k}":
        "`buffers` must be at least 8m if a service has a helper",
    **{f"relay: {{device: d, port: 1, services: [{services}]}}": cause
       for services, cause in WRONG_SERVICES.items()},
    "partitions: [{pkey: 0x8000, vlan: 1}]": "that P_Key names no partition",
    "partitions: [{pkey: 1, vlan: 1}, {pkey: 0x8001, vlan: 2}]": "has the same P_Key as",
    "partitions: [{pkey: 1, vlan: 1}, {pkey: 2, vlan: 1}]": "has the same VLAN as",
    "peers: [10.0.0.1, '::ffff:10.0.0.1']": "peer 10.0.0.1 of gw is given twice",
    "peers: [10.0.0.256]": "that is not an IP address",
    "peers: [10.0.0.0/8]": "a prefix belongs under `prefixes`",
    "peers: [127.0.0.1]": "not the unicast address of another host",
    "peers: ['ff02::1']": "not the unicast address of another host",
    "peers: [{address: 10.0.0.1, mtu: 1500}]": "it must be 256, 512, 1024, 2048 or 4096",
    "peers: [{address: 10.0.0.1, vlan: 5}]": "VLAN 5, which has no entry under `partitions`",
    "prefixes: [10.0.0.1/8]": "bits set beyond the prefix's length",
    "prefixes: [10.0.0.0/33]": "it must be like 198.51.100.0/24",
    "prefixes: [10.0.0.0/8, 10.1.0.0/16]": "prefix 10.1.0.0/16 of gw overlaps prefix 10.0.0.0/8",
    "priorities: [{priority: 1, xon: 2m, xoff: 1m}]": "`xon` must be below `xoff`",
    "pfc: {prio-pfc: 3}": "`prio-pfc` takes a list of priorities",
    "pfc: {prio-pfc: [8]}": "it must be from 0 to 7",
    "ets: {tc-bw: [100]}": "`tc-bw` takes a list of eight values",
    "ets: {tc-bw: [9, 9, 0, 0, 0, 0, 0, 82]}": "must add up to 100, not 18",
}


def test_faults_are_named_with_their_line():
    assert [(cause, error) for cause, error in zip(WRONG_FILES.values(), read(*WRONG_FILES))
            if not error.startswith(f"FILE:{cause}")] == []
    errors = read(*(f"{GATEWAY}  {part}\n" for part in WRONG_PARTS))
    assert [(cause, error) for cause, error in zip(WRONG_PARTS.values(), errors)
            if not error.startswith("FILE:4: ") or cause not in error] == []


def test_any_name_is_written_so_that_other_readers_see_text():
    names = [bytes([byte]) + end for byte in range(1, 256) for end in (b"", b"x41")
             if byte not in b"/: \t\n\v\f\r\xa0."]
    names += [word.encode() for word in ("no", "NULL", "1e3", ".inf", "é\u2028\x85\ufeff😀")]
    escaped = ["".join(f"\\x{byte:02x}" for byte in name) for name in names]
    text, = read(json.dumps({"version": 2, "gateways": [], "qdiscs": escaped}))
    seen = [qdisc["interface"].encode() for qdisc in yaml.safe_load(text)["qdiscs"]]
    assert [re.sub(rb"\\x(..)", lambda byte: bytes([int(byte[1], 16)]), name)
            for name in seen] == sorted(names)
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f]", text)
    assert read(text) == [text]


@pytest.mark.parametrize("count", [1, pytest.param(8, marks=pytest.mark.soak)])
def test_the_largest_configuration_fits_the_limits(count):
    gateway = {"partitions": [{"pkey": 1, "vlan": 4094}],
               "app": [{"dscp": dscp, "priority": n} for dscp in range(64) for n in range(8)],
               "peers": [{"address": f"2001:1db8:1111:2222:3333:4444:5555:{n + 4096:x}",
                          "vlan": 4094, "share": 16, "mtu": 4096} for n in range(16000)]}
    text, = read(json.dumps({"version": 2, "gateways": [{"name": f"gw{n}", **gateway}
                                                        for n in range(count)]}))
    assert text.count("address:") == count * 16000 and read(text) == [text]


def test_damaged_files_are_refused_or_settle():
    draw = random.Random(1)
    pieces = re.findall(rb"\w+|.", RELEASED.encode(), re.S)

    def damaged():
        parts = list(pieces)
        for _ in range(draw.randint(1, 3)):
            parts[draw.randrange(len(parts))] = draw.choice(
                [b"", draw.choice(pieces), draw.randbytes(1), b"9" * draw.randint(1, 40)])
        return b"".join(parts)

    results = read(*(damaged() for _ in range(1500)), *(RELEASED[:n] for n in range(300)))
    taken = [text for text in results if not re.match(r"FILE:[1-9]\d*: \S", text)]
    assert 50 < len(taken) < len(results) / 2 and read(*taken) == taken


def ibgwctl(*words, text=""):
    done = subprocess.run([CHECKOUT / "tools/ibgwctl/ibgwctl", *words], input=text, text=True,
                          capture_output=True)
    return done.returncode, done.stdout + done.stderr


def test_the_command_finds_faults_before_it_needs_the_module(tmp_path):
    path = tmp_path / "ibgw.yaml"
    path.write_text(GATEWAY + "  sped: hdr\n")
    assert ibgwctl("apply", path) == (1, f"ibgwctl: {path}:4: there is no key `sped` in "
                                         "`gateways`; did you mean `speed`?\n")
    assert ibgwctl("apply", "--check", "-", text=RELEASED) == (0, RELEASED)
    status, tree = ibgwctl("apply", "-", "--check", "-j", text=RELEASED)
    assert status == 0 and json.loads(tree)["gateways"][1] == {"name": "gw_b"}
    for words, status, cause in [
            (["-"], 1, "standard input:1: the file is empty"),
            (["/dev/zero"], 1, "longer than 16777216 bytes"),
            ([tmp_path], 1, "Is a directory"),
            ([tmp_path / "absent"], 1, "No such file"),
            ([], 2, "the file is missing"),
            ([path, path], 2, "did not expect"),
            ([path, "--dryrun"], 2, "there is no option `--dryrun`")]:
        found, output = ibgwctl("apply", *words)
        assert found == status and cause in output, output


def test_the_manual_names_every_key():
    manual = (CHECKOUT / "Documentation/operating/configuration.md").read_text()
    keys = set(re.findall(r"([a-z][a-z-]*):\s", RELEASED))
    assert len(keys) > 50 and {key for key in keys if f"`{key}`" not in manual} == set()
