# SPDX-License-Identifier: GPL-2.0-or-later
"""No request to ibgwd waits behind another's, or costs much more than it and its answer are long.

It runs on this machine's loopback, with programs/mock_module.c in the module's place.
"""

import contextlib
import fcntl
import http.client
import json
import os
import re
import select
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import pytest

from ibgwlab.guest import PATIENCE, wait_for
from ibgwlab.host import CHECKOUT
from support import daemon_clients
from support.daemon_clients import IBGWD, JSON, TOKEN, YAML, parse_metrics, series
from support.daemon_native import SPARE_CONNECTIONS, Daemon, running

MEBIBYTE = 1 << 20
FLOWS, PEERS, GATEWAYS = 16384, 1024, 8
POST = "/v1/gateway/mock1/peer", "POST", JSON
PEER = '{"address": "198.51.100.2"}'
TRY = "/v1/config?dry_run=true", "PUT", YAML
# The mock takes it, and then the daemon finds that it does not hold.
APPLY = "/v1/config", "PUT", YAML, "version: 2\ngateways: [{name: mock1, peers: [198.51.100.2]}]"
# It removes peers, and is then refused.
EMPTY = *APPLY[:-1], "version: 2\ngateways: []"
READINGS = ("/v1/config",), (*TRY, APPLY[-1])


class Mocked(Daemon):
    def times_open(self, name):
        count = 0
        for descriptor in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                count += os.readlink(descriptor) == str(self.path.with_name(name))
        return count

    def await_at(self, name, count=1):
        wait_for(f"{count} requests at {name}", lambda: self.times_open(name) == count)

    @contextlib.contextmanager
    def holding(self, name, operation=fcntl.LOCK_EX):
        with open(self.path.with_name(name), "a") as file:
            fcntl.flock(file, operation)
            yield

    def send(self, path, method="GET", headers={}, body=None):
        """Leaves the answer for later."""
        client = http.client.HTTPConnection("127.0.0.1", self.ports["HTTP"], timeout=PATIENCE)
        client.request(method, path, body, headers)
        return client

    def peak(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) << 10


def unanswered(*clients):
    return not select.select([client.sock for client in clients], [], [], 0)[0]


@pytest.fixture(scope="module")
def stubs(programs, tmp_path_factory):
    return daemon_clients.compile_proto(tmp_path_factory.mktemp("stubs"))


@pytest.fixture
def start(stubs, tmp_path):
    (tmp_path / "namespace").touch()
    (tmp_path / "token").touch(0o600)
    (tmp_path / "token").write_text(TOKEN)
    mock = {"LD_PRELOAD": CHECKOUT / "build/tools/mock-module.so", "MOCK_MODULE": tmp_path}
    with contextlib.ExitStack() as stack:
        def started(*options, warm=True):
            log = stack.enter_context(open(tmp_path / "log", "w"))
            process = running(IBGWD, "--http", "127.0.0.1:0", "--grpc", "127.0.0.1:0", "--timeout",
                              "3600", "--token-file", "token", *options, cwd=tmp_path, stderr=log,
                              env=mock)
            daemon = Mocked(stack.enter_context(process), tmp_path / "log", stubs)
            # What the libraries set up once is no request's cost.
            assert not warm or daemon.ask("/v1/qdisc").value == [] and daemon.serves("gRPC")
            return daemon
        yield started


def test_a_locked_configuration_holds_up_only_the_requests_for_it(start):
    daemon = start()
    with daemon.holding("namespace"):
        waiting = [daemon.send("/v1/config"), daemon.send(*TRY, APPLY[-1]), daemon.send(*APPLY)]
        wait_for("a request for the lock", lambda: daemon.times_open("namespace"))
        assert parse_metrics(daemon.ask("/metrics").value)[series("ibgw_up")] == 1
        assert unanswered(*waiting)
        daemon.await_at("namespace", 3)
        assert daemon.ask(*POST, PEER).status == 201
        assert daemon.ask(*APPLY[:-1], "version: 2").status == 400
        assert len(list(daemon.counters(samples=1))) == 1
        assert unanswered(*waiting)
        waiting.pop().close()
        daemon.await_at("namespace", 2)
    assert [client.getresponse().status for client in waiting] == [200, 200]


def test_requests_that_wait_leave_connections_for_others_and_let_it_stop(start):
    daemon = start("--max-connections", "8")
    with daemon.holding("namespace"):
        waiting = [daemon.send("/v1/config") for _ in range(4)]
        daemon.await_at("namespace", 4)
        # Of five, one is too many, though not always the last to connect.
        waiting.append(daemon.send("/v1/config"))
        wait_for("a refusal", lambda: not unanswered(*waiting))
        refused, = [client.getresponse() for client in waiting if not unanswered(client)]
        assert refused.status == 503 and b"too many requests wait" in refused.read()
        assert daemon.serves("HTTP")
        for client in waiting:
            client.close()
        daemon.await_at("namespace", 0)
        last = daemon.send("/v1/config")
        daemon.await_at("namespace")
        assert daemon.serves("HTTP") and unanswered(last)
        daemon.process.terminate()
        assert daemon.process.wait(PATIENCE) == 0


def test_readers_of_the_configuration_cannot_keep_a_writer_out(start):
    daemon = start()
    with daemon.holding("namespace", fcntl.LOCK_SH):
        assert daemon.ask(*TRY, APPLY[-1]).status == 200
        writer = daemon.send(*APPLY)
        inode = daemon.path.with_name("namespace").stat().st_ino
        wait_for("the writer", lambda: re.search(f"OFDLCK.*:{inode} ",
                                                 Path("/proc/locks").read_text()))
        reader = daemon.send("/v1/config")
        daemon.await_at("namespace", 2)
        for _ in range(3):
            assert daemon.ask("/metrics").status == 200
        assert unanswered(reader, writer)
        writer.close()
        assert reader.getresponse().status == 200


def test_a_peer_is_not_added_in_the_middle_of_an_apply_and_reading_goes_on(start):
    daemon = start()
    with daemon.holding("peer-changes"):
        applying = daemon.send(*APPLY)
        daemon.await_at("peer-changes")
        adding = daemon.send(*POST, PEER)
        for path in "/metrics", "/v1/gateway", "/v1/gateway/mock1/peer":
            assert daemon.send(path).getresponse().status == 200
        assert daemon.times_open("peer-changes") == 1 and unanswered(applying, adding)
        daemon.process.kill()


def test_during_its_own_apply_it_answers_with_the_configuration_from_before(start):
    daemon = start()
    before = [daemon.send(*request).getresponse().read() for request in READINGS]
    with daemon.holding("peer-changes"):
        applying = daemon.send(*EMPTY)
        daemon.await_at("peer-changes")
        # So that it cannot look at what is half applied.
        with daemon.holding("gateways"):
            assert [daemon.send(*request).getresponse().read() for request in READINGS] == before
        assert unanswered(applying)
    assert applying.getresponse().status == 409
    with daemon.holding("gateways"):
        later = daemon.send("/v1/config")
        daemon.await_at("gateways")
    assert later.getresponse().read() == before[0]


def test_changes_that_wait_for_an_apply_leave_connections_for_others(start):
    daemon = start("--max-connections", "8")
    with daemon.holding("peer-changes"):
        applying = daemon.send(*EMPTY)
        daemon.await_at("peer-changes")
        adding = [daemon.send(*POST, PEER) for _ in range(5)]
        wait_for("a refusal", lambda: not unanswered(*adding))
        assert daemon.serves("HTTP")
    assert sorted(client.getresponse().status for client in adding) == [201] * 4 + [503]
    assert applying.getresponse().status == 409


def test_a_change_whose_client_has_left_stops_waiting_and_is_not_made(start):
    daemon = start()
    with daemon.holding("peer-changes"):
        applying = daemon.send(*EMPTY)
        daemon.await_at("peer-changes")
        adding = daemon.send(*POST, PEER)
        adding.sock.shutdown(socket.SHUT_WR)
        wait_for("the refusal", lambda: re.search(r"POST .*503", daemon.path.read_text()), 20)
        assert unanswered(applying) and daemon.times_open("peer-changes") == 1


def test_a_refused_apply_says_that_it_ended_a_relays_connections(start):
    reply = start().ask(*EMPTY)
    assert reply.status == 409
    assert reply.value["error"].endswith("but the relay's connections were ended")


def test_a_slow_list_holds_up_only_those_that_asked_for_it(start):
    daemon = start("--metric-flows", "0")
    with daemon.holding("flows"):
        listing = daemon.send("/v1/gateway/mock1/flow")
        stream = daemon.counters(flows=1, samples=1)
        daemon.await_at("flows", 2)
        assert daemon.ask("/metrics").status == 200
        assert len(list(daemon.counters(gateway="mock2", samples=2, interval_ms=100))) == 2
        assert unanswered(listing) and stream.is_active()
    assert listing.getresponse().status == 200 and len(list(stream)) == 1


def test_a_stream_that_waits_for_the_kernel_keeps_its_place_and_no_more(start):
    daemon = start("--max-streams", "2")
    with daemon.holding("gateways"):
        first = daemon.counters(gateway="mock1")
        daemon.await_at("gateways")
        assert daemon.serves("gRPC")
        second = daemon.counters()
        daemon.await_at("gateways", 2)
        assert first.cancel() and second.cancel()
        for _ in range(20):
            assert daemon.counters().code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    wait_for("room", lambda: daemon.serves("gRPC"))
    assert daemon.counters(gateway="none").code() == grpc.StatusCode.NOT_FOUND


def test_slow_clients_hold_nobody_up(start):
    daemon = start()
    head, body = daemon.connect("HTTP"), daemon.send(*POST[:2], {**JSON, "Content-Length": 27})
    head.sendall(b"GET /v1 HTTP/1.1\r\nHost: loc")
    body.send(PEER[:9].encode())
    unread = daemon.connect("HTTP")
    unread.sendall(b"GET /v1/gateway/mock1/flow HTTP/1.1\r\nHost: localhost\r\n\r\n" * 20)
    assert unread.recv(12) == b"HTTP/1.1 200"
    assert daemon.ask("/metrics").status == 200 and daemon.ask(*POST, PEER).status == 201
    head.sendall(b"alhost\r\n\r\n")
    body.send(PEER[9:].encode())
    assert head.recv(12) == b"HTTP/1.1 200" and body.getresponse().status == 201


def test_slow_senders_are_evicted_and_a_request_that_is_being_served_is_not(start):
    daemon = start("--max-connections", "2")
    with daemon.holding("flows"):
        working = [daemon.send("/v1/gateway/mock2/flow")]
        daemon.await_at("flows")
        slow = [daemon.send(*POST[:2], {**JSON, "Content-Length": 27}) for _ in range(40)]
        wait_for("those beyond the limit to be closed",
                 lambda: sum(map(unanswered, slow)) == 2 + SPARE_CONNECTIONS - 1)
        working.append(daemon.send("/v1/gateway/mock2/flow"))
        daemon.await_at("flows", 2)
        refused = daemon.ask("/v1")
        assert refused.status == 503 and "--max-connections" in refused.value["error"]
    assert [client.getresponse().status for client in working] == [200, 200]


def test_a_body_that_keeps_coming_outlasts_idle_new_clients(start):
    daemon = start("--max-connections", "2")
    upload = daemon.send(*POST[:2], {**JSON, "Content-Length": len(PEER) + 40})
    idle = []
    for _ in range(40):
        upload.send(b" ")
        idle.append(socket.create_connection(("127.0.0.1", daemon.ports["HTTP"])))
        assert daemon.serves("HTTP")
    upload.send(PEER.encode())
    assert upload.getresponse().status == 201


@pytest.mark.parametrize("sip", [0, 4096], ids=["none", "a trickle"])
def test_a_client_that_does_not_take_its_answer_is_evicted(start, sip):
    def others_are_served():
        assert not sip or unread.recv(sip)
        return daemon.serves("HTTP")

    daemon = start("--max-connections", "1", warm=False)
    unread = socket.socket()
    unread.settimeout(PATIENCE)
    # With loopback's large segments, the kernel's buffers could take the whole answer.
    unread.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 536)
    unread.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    unread.connect(("127.0.0.1", daemon.ports["HTTP"]))
    unread.sendall(b"GET /v1/gateway/mock1/flow HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert unread.recv(12) == b"HTTP/1.1 200"
    wait_for("its place", others_are_served)
    assert f"closed the idle 127.0.0.1:{unread.getsockname()[1]} " in daemon.log


def filled(start, part, end, size=MEBIBYTE):
    return start + part * ((size - len(start) - len(end)) // len(part)) + end


BODIES = {
    "objects": (POST, filled("[", "{},", "{}]"), "one JSON object"),
    "objects in a value": (POST, filled('{"mtu": [', "{},", "{}]}"), "one JSON object"),
    "keys": (POST, json.dumps({str(n): 0 for n in range(80000)}), "one JSON object"),
    "a string": (POST, filled('{"address": "::1", "mtu": "', "x", '"}'), "`mtu` must be"),
    "a number": (POST, filled('{"address": ', "1", ".0}"), "not an IP address"),
    "mappings": (TRY, filled("[", "{},", "]", 490000), "expected keys and values"),
    "scalars": (TRY, filled("version: 2\ngateways: [", "a,", "]", 490000), "at most 8"),
    "empty pairs": (TRY, filled("[", "? :,", "]", 600000), "body:1: "),
    "block lists": (TRY, filled("", "-\n", "", 990000), "expected keys and values"),
    "a scalar": (TRY, filled("version: '", "x", "'"), "must be a whole number"),
    "documents": (TRY, filled("", "---\n", ""), "the file is empty"),
    "too many tokens": (TRY, filled("[", "{},", "]"), "more than 500000 tokens"),
}


@pytest.mark.parametrize("name", BODIES)
def test_a_bad_body_costs_a_small_multiple_of_its_size(start, name):
    request, body, reason = BODIES[name]
    daemon = start()
    before = daemon.peak()
    reply = daemon.ask(*request, body)
    assert daemon.peak() - before < 12 * len(body)
    assert reply.status == 400 and reason in reply.value["error"]


def test_the_largest_configuration_costs_a_small_multiple_of_its_changes(start):
    body = json.dumps({"version": 2, "gateways": [
        {"name": f"mock{gateway + 1}", "peers": [f"11.0.{n // 8}.{n % 8}" for n in range(PEERS)]}
        for gateway in range(GATEWAYS)]})
    daemon = start()
    before = daemon.peak()
    answer = daemon.send(*TRY, body).getresponse().read()
    assert daemon.peak() - before < 12 * len(answer)
    assert sum(change["object"] == "peer"
               for change in json.loads(answer)["changes"]) == 2 * GATEWAYS * PEERS


def test_a_body_with_every_table_full_costs_a_small_multiple_of_its_size(start):
    tables = {"peers": [f"11.0.{n // 8}.{n % 8}" for n in range(PEERS)],
              "prefixes": [f"12.{n}.0.0/16" for n in range(64)],
              "partitions": [{"pkey": n + 1, "vlan": n} for n in range(32)],
              "app": [{"dscp": n // 8, "priority": n % 8} for n in range(512)]}
    body = json.dumps({"version": 2, "gateways": [
        {"name": f"mock{gateway + 1}", **tables} for gateway in range(GATEWAYS)]}).ljust(MEBIBYTE)
    daemon = start()
    before = daemon.peak()
    answer = daemon.send(*TRY, body).getresponse().read()
    assert daemon.peak() - before < 12 * len(body)
    assert len(json.loads(answer)["changes"]) > GATEWAYS * (2 * PEERS + 600)


def test_the_largest_configuration_is_read_for_a_quarter_of_a_kibibyte_a_peer(start):
    daemon = start()
    before = daemon.peak()
    answer = daemon.send("/v1/config").getresponse().read()
    assert daemon.peak() - before < MEBIBYTE + 256 * GATEWAYS * PEERS
    assert answer.count(b"\n  - address: 10.0.") == GATEWAYS * PEERS


def test_a_long_list_costs_a_small_multiple_of_its_text(start):
    daemon = start()
    before = daemon.peak()
    answer = daemon.send("/v1/gateway/mock1/flow").getresponse().read()
    assert daemon.peak() - before < 4 * len(answer)
    assert [flow["qpn"] for flow in json.loads(answer)] == list(range(FLOWS))


def test_flows_and_peers_that_are_not_named_cost_no_memory(start):
    daemon = start("--metric-flows", "3")
    largest, before = [FLOWS - 1, FLOWS - 2, FLOWS - 3], daemon.peak()
    metrics = parse_metrics(daemon.ask("/metrics").value)
    sample, = daemon.counters(gateway="mock1", flows=3, samples=1)
    assert daemon.peak() - before < 2 * MEBIBYTE
    assert [count for (name, _), count in metrics.items()
            if name == "ibgw_flow_bytes_total"] == largest
    assert [flow.bytes for flow in sample.gateways[0].flows] == largest
    assert [metrics[series("ibgw_peers", gateway="mock8", state=state)]
            for state in ("down", "init", "active")] == [PEERS * 3 / 4, PEERS / 4, 0]


DATA, HEADERS, RESET, SETTINGS, PING, CONTINUATION = 0, 1, 3, 4, 6, 9
END_HEADERS = 4


def frame(kind, payload=b"", stream=0, flags=0):
    return struct.pack(">IBBI", len(payload), kind, flags, stream)[1:] + payload


CALL = {":method": "POST", ":scheme": "http", ":path": "/ibgw.v1.Telemetry/WatchEvents",
        ":authority": "localhost", "content-type": "application/grpc", "te": "trailers"}
# HPACK: first as literals that enter the table, and from then on by their indexes.
SPELLED = b"".join(b"\x40%c%s%c%s" % (len(name), name.encode(), len(value), value.encode())
                   for name, value in CALL.items())
INDEXED = bytes(0x80 | 62 + n for n in reversed(range(len(CALL))))
GREETING = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS)


def call(number):
    return frame(HEADERS, INDEXED if number else SPELLED, 2 * number + 1, END_HEADERS)


FLOODS = {
    "calls": lambda: b"".join(map(call, range(30000))),
    "cancelled calls": lambda: b"".join(
        call(n) + frame(RESET, bytes(4), 2 * n + 1) for n in range(30000)),
    "pings": lambda: frame(PING, bytes(8)) * 60000,
}


@pytest.mark.parametrize("name", FLOODS)
def test_a_flood_of_grpc_frames_costs_little_and_holds_nobody_up(start, name):
    def read(count):
        with contextlib.suppress(ConnectionResetError):
            while count > 0 and (more := flooder.recv(count)):
                count -= len(more)

    daemon = start("--max-streams", "4")
    stream = daemon.counters(gateway="mock2", interval_ms=100)
    next(stream)
    before = daemon.peak()
    with daemon.connect("gRPC") as flooder:
        flooder.setblocking(False)
        assert flooder.send(GREETING + FLOODS[name]()) > 32768
        flooder.settimeout(PATIENCE)
        read(50)
        for _ in range(5):
            next(stream)
    assert daemon.peak() - before < 16 * MEBIBYTE


ENDLESS = {
    "message": call(0) + frame(DATA, struct.pack(">xI", 1 << 30), 1),
    "header": frame(HEADERS, SPELLED + b"\x00\x01x\x7f\xff\xff\xff\x1f", 1),
}


def test_an_endless_grpc_message_or_header_ends_its_connection(start):
    def pour(name):
        more = frame(DATA if name == "message" else CONTINUATION, b"x" * 16000, 1)
        with daemon.connect("gRPC") as connection, pytest.raises(ConnectionError):
            connection.sendall(GREETING + ENDLESS[name] + more * 2000)

    daemon = start()
    before = daemon.peak()
    with ThreadPoolExecutor() as pool:
        list(pool.map(pour, ENDLESS))
    assert daemon.peak() - before < 2 * MEBIBYTE
    assert daemon.log.count("sent more than any request has") == len(ENDLESS)
