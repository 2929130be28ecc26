# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests of ibgwd share: its files, and other people's clients for it."""

import importlib
import json
import re
import shlex
import sys
from dataclasses import dataclass

import jsonschema
import yaml

from ibgwlab import host
from ibgwlab.debian import packages

SOURCES = host.CHECKOUT / "tools/ibgwd"
IBGWD = SOURCES / "ibgwd"
TOKEN = "written-for-the-test-0123456789"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
JSON = {**BEARER, "Content-Type": "application/json"}
YAML = {**BEARER, "Content-Type": "application/yaml"}
OPENAPI = yaml.safe_load((SOURCES / "api/openapi.yaml").read_text())


def write_secrets(directory):
    """The files token, cert and key, the last two for the lab's gateway and for loopback."""
    (directory / "token").write_text(TOKEN + "\n")
    (directory / "token").chmod(0o600)
    host.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
             "-nodes", "-subj", "/CN=test", "-addext",
             "subjectAltName=IP:127.0.0.1,IP:198.51.100.1", "-keyout", "key", "-out", "cert",
             cwd=directory)


def compile_proto(directory):
    """Returns Python's messages and stubs for it."""
    host.run(sys.executable, "-m", "grpc_tools.protoc", f"-I{SOURCES}/grpc",
             f"--python_out={directory}", f"--grpc_python_out={directory}", "telemetry.proto")
    sys.path.insert(0, str(directory))
    return importlib.import_module("telemetry_pb2"), importlib.import_module("telemetry_pb2_grpc")


def unpacked(path):
    return next(packages.guest_programs().glob(path))


def mib_path(prefix=""):
    return ":".join(f"{prefix}{path}" for path in [
        unpacked("usr/lib/erlang/lib/snmp-*/mibs"), "/usr/share/snmp/mibs", SOURCES / "snmp"])


def snmpd_command(directory, prefix=""):
    """Both of its sockets are files in `directory`: `master` for AgentX, and `snmp`."""
    settings = ["--master=agentx", f"--agentXSocket=unix:{directory}/master",
                "--com2secunix=reader default public", "--group=readers v2c reader",
                "--view=all included .1", '--access=readers "" any noauth exact all all none']
    return ["env", "MIBS=", f"SNMP_PERSISTENT_DIR={directory}/state",
            f"{prefix}{unpacked('usr/sbin/snmpd')}", "-f", "-LE4", "-C", "-I", "vacm_conf",
            *settings, f"unix:{directory}/snmp"]


def snmp_command(program, directory, *words, prefix=""):
    return ["env", f"SNMP_PERSISTENT_DIR={directory}/state", program, "-v2c", "-c", "public",
            "-t", "60", "-r", "0", "-M", mib_path(prefix), "-m", "IBGW-MIB", "-OsU", "-Ir",
            f"unix:{directory}/snmp", *words]


def parse_metrics(text):
    """{(name, ((label, value), ...)): value}. No series may come twice."""
    found = {}
    for line in text.splitlines():
        if not line.startswith("#"):
            name, labels, value = re.fullmatch(r"(\w+)(?:{(.*)})? (\S+)", line).groups()
            pairs = re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels or "")
            key = series(name, **{label: re.sub(r"\\(.)", r"\1", text) for label, text in pairs})
            assert key not in found, line
            found[key] = float(value)
    return found


def series(name, **labels):
    return name, tuple(sorted((label, str(value)) for label, value in labels.items()))


def _as_json_schema(node):
    """Stricter than the file, which lets later releases add keys: none may be missing from it."""
    if isinstance(node, list):
        return [_as_json_schema(item) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: _as_json_schema(value) for key, value in node.items()}
    if node.pop("nullable", False):
        node["type"] = [node["type"], "null"]
    if "properties" in node:
        node.setdefault("additionalProperties", False)
    return node


_STRICT = _as_json_schema(OPENAPI)


@dataclass
class Reply:
    status: int
    headers: dict
    body: bytes

    @property
    def value(self):
        kind = self.headers["content-type"].split(";")[0]
        return {"application/json": json.loads, "application/yaml": yaml.safe_load,
                "text/plain": str}[kind](self.body.decode())

    def check_against_openapi(self, method, path):
        components = _STRICT["components"]
        described = components["responses"]["Error"]
        if self.status < 400:
            item, = [item for pattern, item in _STRICT["paths"].items()
                     if re.fullmatch(re.sub(r"{\w+}", "[^/]+", pattern), path.split("?")[0])]
            described = item[method.lower()]["responses"][str(self.status)]
        else:
            assert self.value["status"] == self.status
        schema = described["content"][self.headers["content-type"].split(";")[0]]["schema"]
        jsonschema.Draft4Validator({**schema, "components": components}).validate(self.value)
        return self


@dataclass
class Request:
    path: str
    method: str = "GET"
    headers: dict = None
    body: str = None


def curl(node, *requests, base="http://localhost:9791", options=""):
    """One curl in a guest makes them all. Each reply is checked against the OpenAPI file."""
    requests = [Request(each) if isinstance(each, str) else each for each in requests]
    stem, commands = f"curl{node.guest.job_count}-", []
    for number, request in enumerate(requests):
        words = ["-sSig", "-o", f"/share/{stem}{number}", "-X", request.method, "-H", "Expect:"]
        for name, value in (request.headers or {}).items():
            words += ["-H", f"{name}: {value}"]
        if request.body is not None:
            (node.guest.share / f"{stem}{number}.in").write_text(request.body)
            words += ["--data-binary", f"@/share/{stem}{number}.in"]
        commands.append(f"{options} {shlex.join([*words, base + request.path])}")
    node.run("curl --fail-early " + " --next ".join(commands))
    replies = []
    for number, request in enumerate(requests):
        head, body = (node.guest.share / f"{stem}{number}").read_bytes().split(b"\r\n\r\n", 1)
        first, *lines = head.decode().split("\r\n")
        headers = {name.lower(): value for name, value in (line.split(": ", 1) for line in lines)}
        replies.append(Reply(int(first.split()[1]), headers, body)
                       .check_against_openapi(request.method, request.path))
    return replies
