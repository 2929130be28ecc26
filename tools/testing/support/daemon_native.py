# SPDX-License-Identifier: GPL-2.0-or-later
"""An ibgwd on this machine's loopback, at the ports that it logs."""

import contextlib
import http.client
import re
import socket
import subprocess

import grpc

from ibgwlab.guest import PATIENCE, wait_for
from support.daemon_clients import Reply

# That many more than --max-connections may be open.
SPARE_CONNECTIONS = 16


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.kill()


class Daemon:
    def __init__(self, process, log, stubs):
        self.process, self.path, self.stubs = process, log, stubs
        wait_for("ibgwd", lambda: "ready" in self.log or process.poll() is not None)
        self.ports = {name: int(port) for name, port in re.findall(r"(\w+) on \S+:(\d+)", self.log)}

    @property
    def log(self):
        return self.path.read_text()

    def ask(self, path, method="GET", headers={}, body=None, tls=None):
        address = "127.0.0.1", self.ports["HTTP"]
        client = (http.client.HTTPSConnection(*address, context=tls, timeout=PATIENCE) if tls else
                  http.client.HTTPConnection(*address, timeout=PATIENCE))
        with contextlib.closing(client):
            client.request(method, path, body, headers)
            reply = client.getresponse()
            return Reply(reply.status, {name.lower(): text for name, text in reply.getheaders()},
                         reply.read()).check_against_openapi(method, path)

    def connect(self, service):
        return socket.create_connection(("127.0.0.1", self.ports[service]), PATIENCE)

    def channel(self, *options, credentials=None):
        target = f"127.0.0.1:{self.ports['gRPC']}"
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0), *options]
        return (grpc.secure_channel(target, credentials, options) if credentials else
                grpc.insecure_channel(target, options))

    def counters(self, channel=None, **request):
        return self.stubs[1].TelemetryStub(channel or self.channel()).WatchCounters(
            self.stubs[0].CountersRequest(**request), timeout=PATIENCE)

    def events(self, channel=None):
        call = self.stubs[1].TelemetryStub(channel or self.channel()).WatchEvents(
            self.stubs[0].EventsRequest(), timeout=PATIENCE)
        call.initial_metadata()
        return call

    def serves(self, service):
        if service == "gRPC":
            return self.counters(interval_ms=1).code() == grpc.StatusCode.INVALID_ARGUMENT
        try:
            return self.ask("/v1").status == 200
        except ConnectionError:
            return False
