# SPDX-License-Identifier: GPL-2.0-or-later
"""What ibgwd refuses and limits. It runs on this machine's loopback, where no module is needed, and
none of these requests is one that could change a gateway."""

import contextlib
import os
import queue
import re
import select
import signal
import socket
import ssl
import subprocess
from pathlib import Path

import grpc
import pytest

from ibgwlab import host
from ibgwlab.guest import PATIENCE, wait_for
from support import daemon_clients
from support.daemon_clients import BEARER, IBGWD, JSON, OPENAPI, SOURCES, TOKEN, YAML
from support.daemon_native import SPARE_CONNECTIONS, Daemon, running

pytestmark = pytest.mark.skipif(Path("/sys/module/ibgw").exists(),
                                reason="this machine has gateways of its own to disturb")
LOOPBACK = ["--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0"]
PEERS = "/v1/gateway/none/peer"
MEBIBYTE = 1 << 20
Code = grpc.StatusCode


@pytest.fixture(scope="module")
def files(programs, tmp_path_factory):
    directory = tmp_path_factory.mktemp("files")
    daemon_clients.write_secrets(directory)
    for name, text in {"short": "secret", "words": f"{TOKEN} {TOKEN}", "open": TOKEN,
                       "windows": f"\ufeff{TOKEN}\r\n"}.items():
        (directory / name).write_text(text)
        (directory / name).chmod(0o644 if name == "open" else 0o600)
    host.run("openssl", "genpkey", "-algorithm", "ed25519", "-out", directory / "other-key")
    return directory


@pytest.fixture(scope="module")
def stubs(files):
    return daemon_clients.compile_proto(files)


@pytest.fixture
def start(files, stubs, tmp_path):
    with contextlib.ExitStack() as stack:
        def started(*options):
            log = stack.enter_context(open(tmp_path / "log", "w"))
            process = running(IBGWD, *LOOPBACK, *options, cwd=files, stderr=log)
            return Daemon(stack.enter_context(process), tmp_path / "log", stubs)
        yield started


def read_to_end(connection):
    received = b""
    with contextlib.suppress(ConnectionResetError):
        while more := connection.recv(65536):
            received += more
    return received


# 192.0.2.1 is for documentation, so a daemon that failed to refuse could not listen there either.
REFUSED = {
    "--http 192.0.2.1:1": "--http 192.0.2.1:1 is not loopback",
    "--http 192.0.2.1:1 --token-file token": "needs --tls-cert, --tls-key and --token-file",
    "--grpc 192.0.2.1:1 --tls-cert cert --tls-key key": "--grpc 192.0.2.1:1 is not loopback",
    "--grpc [2001:db8::1]:1 --token-file token": "is not loopback",
    "--http 127.0.0.1": "must be like", "--http 127.0.0.1:65536": "must be like",
    "--grpc :1": "must be like", "--http off --grpc off": "every interface is off",
    "--tls-cert cert": "need each other", "--tls-cert token --tls-key key": "cannot use",
    "--tls-cert cert --tls-key other-key": "do not match",
    "--tls-cert cert --tls-key open": "open to every user",
    "--token-file open": "open to every user", "--token-file short": "16 to 256",
    "--token-file words": "one word", "--token-file absent": "cannot read absent",
    f"--token {TOKEN}": "did not expect `--token`", f"--token={TOKEN}": "did not expect `--token`",
    "--agentx relative": "must be a Unix socket", "--timeout": "needs a value",
    "--timeout 0": "from 1 to 3600", "--max-connections 201": "from 1 to 200",
    "--max-streams -1": "from 1 to 256", "--metric-flows 1k": "from 0 to 1000",
    "\x1b[2J": "did not expect `\\x1b[2J`",
}


def test_bad_options_are_refused_with_the_reason(files):
    for options, reason in REFUSED.items():
        ended = subprocess.run([IBGWD, *LOOPBACK, *options.split()], cwd=files, text=True,
                               capture_output=True, timeout=PATIENCE)
        assert ended.returncode == 2 and reason in ended.stderr, (options, ended.stderr)
        assert TOKEN not in ended.stderr and " on 127" not in ended.stderr


@pytest.mark.parametrize("service", ["HTTP", "gRPC"])
def test_a_port_in_use_is_reported(start, service):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        daemon = start(f"--{service.lower()}", f"127.0.0.1:{taken.getsockname()[1]}")
        assert daemon.process.wait(PATIENCE) == 1
    assert re.search(f"cannot listen for {service} on .*: Address already in use", daemon.log)


def test_the_openapi_file_is_served_and_has_exactly_the_routes(start):
    daemon = start()
    assert daemon.ask("/openapi.yaml").body == (SOURCES / "api/openapi.yaml").read_bytes()
    assert sorted(daemon.ask("/v1").value) == sorted(
        f"{method.upper()} {path}" for path, item in OPENAPI["paths"].items()
        for method in item if method != "parameters")


def changing_routes(daemon):
    routes = [re.sub(r"{\w+}", "none", route).split() for route in daemon.ask("/v1").value]
    changing = [(path, method) for method, path in routes if method != "GET"]
    assert len(changing) >= 5
    return changing


def test_without_a_token_nothing_can_be_changed(start):
    daemon = start()
    for path, method in changing_routes(daemon):
        for authorization in "Bearer ", f"Bearer {TOKEN}":
            reply = daemon.ask(path, method, {**JSON, "Authorization": authorization})
            assert reply.status == 403 and "--token-file" in reply.value["error"]


def test_every_change_needs_the_whole_token(start):
    daemon = start("--token-file", "windows")
    for path, method in changing_routes(daemon):
        for wrong in ["", TOKEN, "Bearer", f"Basic {TOKEN}", f"Bearer {TOKEN[:-1]}",
                      f"Bearer {TOKEN}0", f"Bearer {TOKEN.upper()}"]:
            reply = daemon.ask(path, method, {"Authorization": wrong} if wrong else {})
            assert reply.status == 401 and reply.headers["www-authenticate"].startswith("Bearer")
    reply = daemon.ask(f"{PEERS}/none", "DELETE", {"Authorization": f"bearer {TOKEN}"})
    assert reply.value["error"] == "`none` is not an IP address"
    assert re.search(rf"DELETE {PEERS}/none from 127.0.0.1:\d+: 400", daemon.log)
    assert TOKEN not in daemon.log


def test_requests_that_a_web_page_could_make_are_refused(start):
    daemon = start()
    for name in "localhost", "LOCALHOST:8", "127.0.0.1", "127.1.2.3:9791", "[::1]", "[::1]:9791":
        assert daemon.ask("/v1", headers={"Host": name}).status == 200
    for name in ["gateway.example", "localhost.example", "127.0.0.1.example:9791", "192.0.2.1", "",
                 "[", "localhost:x", "x" * 300]:
        assert daemon.ask("/v1", headers={"Host": name}).status == 403
    for header in {"Origin": "null"}, {"Sec-Fetch-Site": "cross-site"}:
        assert daemon.ask("/v1", headers=header).status == 403
    typed = daemon.ask("/v1", headers={"Sec-Fetch-Site": "none"})
    assert typed.status == 200 and typed.headers["x-content-type-options"] == "nosniff"


BAD_REQUESTS = [
    ("GET /", None, 404, "/v1 lists the routes"),
    ("GET /v1/gateway/none/peers", None, 404, "there is no"),
    ("GET /v1/gateway//peer", None, 404, "there is no"),
    ("GET /v1%00/x", None, 404, "/v1%00/x"),
    ("GET /%ff%22%3Cb%3E", None, 404, '`/\\xff"<b>`'),
    ("GET /v1/gateway/" + "x" * 300, None, 404, "there is no"),
    ("DELETE /v1/config", None, 405, "only GET, HEAD, PUT"),
    ("GET /metrics?x", None, 400, "no query"),
    ("PUT /v1/config?dryrun=true", None, 400, "only `dry_run`"),
    ("PUT /v1/config?dry_run=true&dry_run=false", None, 400, "once"),
    ("PUT /v1/config?dry_run=perhaps", None, 400, "true or false"),
    (f"POST {PEERS}", "", 400, "not JSON"),
    (f"POST {PEERS}", "[" * 100, 400, "too deep"),
    (f"POST {PEERS}", "[]", 400, "one JSON object"),
    (f"POST {PEERS}", '{"address": "::1"}\0x', 400, "one JSON object"),
    (f"POST {PEERS}", "{}", 400, "`address` is missing"),
    (f"POST {PEERS}", '{"address": 1}', 400, "not an IP address"),
    (f"POST {PEERS}", '{"address": "::1\\u0000"}', 400, "not an IP address"),
    (f"POST {PEERS}", '{"address": "::1", "vlam": 1}', 400, "`vlam`"),
    *((f"POST {PEERS}", f'{{"address": "::1", "mtu": {bad}}}', 400, "`mtu` must be a whole")
      for bad in ["-1", "1.5", '"1"', "true", 1 << 32]),
    (f"POST {PEERS}", '{"address": 192.0.2.1}', 400, "not JSON"),
    ("POST /v1/gateway/none/prefix", '{"address": "::"}', 400, "`length` is missing"),
    (f"DELETE {PEERS}/::1?vlan=", None, 400, "`vlan` must be a whole"),
    ("GET /v1/gateway", None, 503, "module is not loaded"),
]


def test_bad_requests_get_their_status_and_reason(start):
    daemon = start("--token-file", "token")
    for request, body, status, reason in BAD_REQUESTS:
        reply = daemon.ask(request.split()[1], request.split()[0], JSON, body)
        assert reply.status == status and reason in reply.value["error"], (request, body, reply)
    # Which it is depends on json-c's version.
    huge = daemon.ask(PEERS, "POST", JSON, f'{{"address": "::1", "mtu": {1 << 70}}}')
    assert huge.status == 400 and any(reason in huge.value["error"] for reason in [
        "`mtu` must be a whole", "a number beyond 64 bits"])
    assert daemon.ask(PEERS, "POST", {**BEARER, "Content-Type": "text/plain"}).status == 415
    assert daemon.ask("/v1", "POST").headers["allow"] == "GET, HEAD"
    assert daemon.ask("/metrics").value.endswith("\nibgw_up 0\n")


def test_bodies_and_headers_are_limited(start):
    daemon = start("--token-file", "token")
    assert "`address` is missing" in daemon.ask(PEERS, "POST", JSON,
                                                "{}".rjust(MEBIBYTE)).value["error"]
    assert daemon.ask(PEERS, "POST", JSON, iter([b" " * MEBIBYTE, b"1"])).status == 413
    announced = {**YAML, "Content-Length": str(MEBIBYTE + 1)}
    assert daemon.ask("/v1/config", "PUT", announced).status == 413
    with daemon.connect("HTTP") as connection:
        connection.sendall(b"GET /v1 HTTP/1.1\r\nHost: localhost\r\nX: %s\r\n\r\n" % (b"x" * 33000))
        assert read_to_end(connection).startswith(b"HTTP/1.1 431 ")


@pytest.mark.parametrize("service", ["HTTP", "gRPC"])
def test_the_longest_idle_is_evicted_for_a_new_client_and_complaints_are_limited(start, service):
    daemon = start("--max-connections", "3", "--timeout", "3600")
    held = [daemon.connect(service) for _ in range(3 + SPARE_CONNECTIONS)]
    for _ in range(200):
        held.append(daemon.connect(service))
        with held.pop(0) as oldest:
            read_to_end(oldest)
    ends = select.poll()
    for connection in held:
        ends.register(connection, select.POLLRDHUP)
    assert ends.poll(0) == []
    assert daemon.serves("HTTP") and daemon.serves("gRPC")
    assert "too many complaints" in daemon.log and daemon.log.count("\n") < 200


@pytest.mark.parametrize("tls", [False, True], ids=["plain", "TLS"])
def test_a_connection_with_a_stream_is_never_evicted(start, files, tls):
    def channel():
        return daemon.channel(
            credentials=tls and grpc.ssl_channel_credentials((files / "cert").read_bytes()))

    daemon = start("--max-connections", "1", "--timeout", "3600",
                   *(["--tls-cert", "cert", "--tls-key", "key"] if tls else []))
    first = channel()
    stream = daemon.events(first)
    idle = [daemon.connect("gRPC") for _ in range(SPARE_CONNECTIONS + 1)]
    read_to_end(idle[0])
    refused = daemon.counters(channel(), samples=1)
    assert refused.code() == Code.RESOURCE_EXHAUSTED and "--max-connections" in refused.details()
    assert len(list(daemon.counters(first, samples=1))) == 1 and stream.cancel()
    wait_for("room", lambda: daemon.counters(channel(), interval_ms=1).code() ==
             Code.INVALID_ARGUMENT)


def test_a_call_without_a_request_is_evicted_for_a_new_client(start):
    daemon = start("--max-streams", "1", "--timeout", "3600")
    channel, never = daemon.channel(), queue.Queue()
    grpc.channel_ready_future(channel).result(PATIENCE)
    wordless = channel.stream_stream("/ibgw.v1.Telemetry/WatchEvents")(iter(never.get, None),
                                                                       timeout=PATIENCE)
    assert len(list(daemon.counters(channel, samples=1))) == 1
    assert wordless.code() == Code.RESOURCE_EXHAUSTED and "no request came" in wordless.details()
    never.put(None)


def test_idle_and_trickling_clients_are_cut_off(start):
    daemon = start("--timeout", "1")
    silent = [daemon.connect("HTTP"), daemon.connect("gRPC")]
    kept, trickling, idle = daemon.connect("HTTP"), daemon.connect("HTTP"), daemon.channel()
    kept.sendall(b"GET /v1 HTTP/1.1\r\nHost: localhost\r\n\r\n")
    quiet, states, never = daemon.events(), [], queue.Queue()
    idle.subscribe(states.append, try_to_connect=True)
    wordless = daemon.channel().stream_stream("/ibgw.v1.Telemetry/WatchEvents")(
        iter(never.get, None))
    trickling.sendall(b"GET /v1 HTTP/1.1\r\nX: ")
    wait_for("the end",
             lambda: select.select([trickling], [], [], 0)[0] or not trickling.send(b"x"))
    assert read_to_end(trickling) == b""
    for connection in silent:
        read_to_end(connection)
    assert read_to_end(kept).startswith(b"HTTP/1.1 200 ")
    wait_for("an idle channel", lambda: len(states) > 1 and states[-1].name == "IDLE")
    assert wordless.code() == Code.DEADLINE_EXCEEDED and "too slow" in wordless.details()
    assert len(list(daemon.counters(interval_ms=500, samples=4))) == 4
    assert quiet.is_active(), "a stream that has nothing to say is not idle"
    never.put(None)


def test_samples_come_at_the_interval_and_say_that_the_module_is_missing(start):
    samples = list(start().counters(interval_ms=100, samples=3))
    assert [sample.error for sample in samples] == ["the ibgw module is not loaded"] * 3
    assert 0 == samples[0].sequence < samples[1].sequence < samples[2].sequence


def test_bad_calls_get_their_status(start):
    daemon = start()
    for request, code in [({"interval_ms": 99}, Code.INVALID_ARGUMENT),
                          ({"interval_ms": 3600001}, Code.INVALID_ARGUMENT),
                          ({"flows": 1001}, Code.INVALID_ARGUMENT),
                          ({"gateway": "none"}, Code.UNAVAILABLE),
                          ({"gateway": "x" * 4096}, Code.RESOURCE_EXHAUSTED)]:
        assert daemon.counters(**request).code() == code, request
    call = daemon.channel().unary_stream
    assert call("/ibgw.v1.Telemetry/Other")(b"").code() == Code.UNIMPLEMENTED
    assert call("/ibgw.v1.Telemetry/WatchEvents")(b"\x0a\x7f").code() == Code.INVALID_ARGUMENT
    assert call("/ibgw.v1.Telemetry/WatchEvents")(
        b"\x10\x01" * 1000, compression=grpc.Compression.Gzip).code() == Code.UNIMPLEMENTED
    # Last, since the library then closes the connection too.
    assert call("/ibgw.v1.Telemetry/WatchEvents")(
        b"", metadata=[("x", "x" * 9000)]).code() == Code.RESOURCE_EXHAUSTED
    assert daemon.serves("gRPC")


def test_streams_are_limited(start):
    daemon = start("--max-streams", "2")
    channel = daemon.channel()
    held = [daemon.events(channel), daemon.events(channel)]
    refused = daemon.counters(channel)
    assert refused.code() == Code.RESOURCE_EXHAUSTED and "--max-streams" in refused.details()
    held[0].cancel()
    wait_for("room", lambda: daemon.serves("gRPC"))


SMALL_WINDOW = ("grpc.http2.lookahead_bytes", 1), ("grpc.http2.bdp_probe", 0)


def test_a_slow_reader_skips_samples_and_holds_nobody_up(start):
    daemon = start("--timeout", "3600")
    slow = daemon.counters(daemon.channel(*SMALL_WINDOW), interval_ms=100, samples=4)
    slow.initial_metadata()
    assert len(list(daemon.counters(interval_ms=100, samples=10))) == 10
    sequence = [sample.sequence for sample in slow]
    assert len(sequence) == 4 and sequence[-1] >= 9, sequence


def test_a_reader_that_stops_loses_its_stream(start):
    daemon = start("--timeout", "1", "--max-streams", "1")
    stuck = daemon.counters(daemon.channel(*SMALL_WINDOW), interval_ms=100)
    stuck.initial_metadata()
    wait_for("its place", lambda: daemon.serves("gRPC"))
    with pytest.raises(grpc.RpcError):
        list(stuck)


def test_tls_serves_both_and_nothing_else_does(start, files):
    daemon = start("--tls-cert", "cert", "--tls-key", "key")
    assert daemon.ask("/v1", tls=ssl.create_default_context(cafile=files / "cert")).status == 200
    credentials = grpc.ssl_channel_credentials((files / "cert").read_bytes())
    assert len(list(daemon.counters(daemon.channel(credentials=credentials), samples=1))) == 1
    assert not daemon.serves("HTTP") and not daemon.serves("gRPC")
    old = ssl.create_default_context(cafile=files / "cert")
    old.set_ciphers("ALL:@SECLEVEL=0")
    old.minimum_version = old.maximum_version = ssl.TLSVersion.TLSv1_1
    with pytest.raises((ssl.SSLError, ConnectionError)):
        daemon.ask("/v1", tls=old)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_it_cleanly_despite_its_clients(start, ending):
    daemon = start("--timeout", "3600")
    calls = [daemon.events(), daemon.counters(interval_ms=3600000)]
    next(calls[1])
    with daemon.connect("HTTP") as halfway:
        halfway.sendall(b"GET /v1 HT")
        daemon.process.send_signal(ending)
        assert daemon.process.wait(PATIENCE) == 0
    assert [(call.code(), call.details()) for call in calls] == [
        (Code.UNAVAILABLE, "ibgwd is stopping")] * 2
    assert daemon.log.endswith("ibgwd: stopped\n")


def test_ended_clients_leave_no_descriptor_behind(start):
    def descriptors():
        return len(os.listdir(f"/proc/{daemon.process.pid}/fd"))

    def visit():
        with daemon.channel() as channel:
            assert daemon.serves("HTTP") and daemon.events(channel).cancel()

    daemon = start()
    visit()
    before = descriptors()
    for _ in range(30):
        visit()
    wait_for("the descriptors to close", lambda: descriptors() <= before)


@pytest.mark.soak
def test_the_subagent_outlives_snmpd_and_takes_no_set(start, tmp_path):
    def snmp(program, *words):
        done = subprocess.run(daemon_clients.snmp_command(program, tmp_path, *words), text=True,
                              capture_output=True)
        return done.stdout + done.stderr

    daemon = start("--agentx", str(tmp_path / "master"))
    for ending in signal.SIGKILL, signal.SIGTERM, signal.SIGSTOP:
        with running(*daemon_clients.snmpd_command(tmp_path)) as snmpd:
            wait_for("the subagent",
                     lambda: "INTEGER: false(2)" in snmp("snmpget", "ibgwReadable.0"))
            assert "No Such Instance" in snmp("snmpget", "ibgwGatewayName.1")
            assert "notWritable" in snmp("snmpset", "ibgwReadable.0", "i", "1")
            snmpd.send_signal(ending)
            assert daemon.serves("HTTP")
            if ending == signal.SIGSTOP:
                daemon.process.terminate()
                assert daemon.process.wait(PATIENCE) == 0
            else:
                snmpd.wait(PATIENCE)
