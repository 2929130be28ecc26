# SPDX-License-Identifier: GPL-2.0-or-later
"""Bandwidth and round trips, against the same programs between two rxe devices."""

import contextlib
from typing import Iterator

from ibgwlab import build, host, kernels
from ibgwlab.lab import Lab
from ibgwlab.node import Node
from ibgwlab.topology import Routed
from ibgwlab.workloads import perftest

from . import pairs
from .figures import Figure, Ratio

_RUNS = 3
_PAUSE_US = 1000
_VERBS_CHECK_PORT, _ECHO_PORT = 7471, 7476


def _round_trip(client: Node, server: Node, loaded: bool) -> tuple[float, float]:
    """The median and the 99th percentile. With a pause before each, bulk traffic is under way."""
    words = f"{server.address} {perftest.type_of_service(3 * loaded)} {_PAUSE_US * loaded}"
    listener = server.serve(f"echo-bench serve {words}", _ECHO_PORT)
    trips = sorted(map(float, client.run(f"echo-bench call {words}").split()))
    listener.check()
    return trips[len(trips) // 2], trips[len(trips) * 99 // 100]


@contextlib.contextmanager
def _bulk(client: Node, server: Node) -> Iterator[None]:
    """Its sender sleeps, where perftest's would take the CPU or be starved of it."""
    listener = server.serve(f"verbs-check serve {server.address}", _VERBS_CHECK_PORT)
    writer = client.start(f"exec verbs-check flood {server.address} {perftest.MESSAGE}")
    client.until("rdma resource show cm_id | grep -q 'state CONNECT .*verbs-check'")
    yield
    if writer.ended.is_set():
        raise host.LabError(f"the bulk traffic ended early:\n{writer.output}")
    for job in writer, listener:
        job.stop("KILL")


def _transfers(client: Node, server: Node, loaded: bool) -> dict[str, list[float]]:
    got = {kind: [perftest.bandwidth(kind, client, server) for _ in range(_RUNS)]
           for kind in ("write", "read")}
    # The RoCE host connects, so that its priority needs no policy in OpenSM.
    with _bulk(client, server) if loaded else contextlib.nullcontext():
        trips = [_round_trip(server, client, loaded) for _ in range(_RUNS)]
    return {**got, "median": [trip[0] for trip in trips], "tail": [trip[1] for trip in trips]}


def run() -> list[Figure]:
    build.tools("test-programs", "build/tools/echo-bench")
    with Lab(kernels.DEFAULT) as lab:
        guest = lab.guest("rxe", clock="repeatable")
        near = _transfers(*pairs.two_rxes(guest, routed=False), loaded=False)
        far = _transfers(*pairs.two_rxes(guest, routed=True), loaded=True)
    with Lab(kernels.DEFAULT) as lab:
        hcas = _transfers(*pairs.two_hcas(lab.guest("hcas", clock="repeatable")), loaded=False)
    with Lab(kernels.DEFAULT) as lab:
        net = Routed.on_veth(lab.guest("gateway", clock="repeatable")).set_up(mtu=9000)
        gateway = _transfers(net.ib, net.roce, loaded=True)
    return [*(Figure(f"ib_{kind}_bw, {name}", "MiB/s", Ratio(ours[kind], peer[kind]), target, True)
              for name, ours, peer, target in (("through the gateway", gateway, far, 1.0),
                                               ("HCA to HCA", hcas, near, 1.5))
              for kind in ("write", "read")),
            Figure("Round trip, HCA to HCA", "instructions", Ratio(hcas["median"], near["median"]),
                   0.7),
            *(Figure(f"Round trip beside bulk traffic, {name}", "ns",
                     Ratio(gateway[key], far[key]), 1.0)
              for name, key in (("median", "median"), ("99th percentile", "tail")))]
