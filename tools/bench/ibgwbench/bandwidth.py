# SPDX-License-Identifier: GPL-2.0-or-later
"""The row of the part `realtime` in which two software HCAs meet two rxe devices."""

from typing import Sequence

from ibgwlab import build, kernels
from ibgwlab.guest import PATIENCE, Guest, Job
from ibgwlab.host import LabError
from ibgwlab.lab import Lab
from ibgwlab.node import Node
from ibgwlab.topology.bench_netdev import CONTROL, profile_hits

from . import pairs, profiles
from .figures import Figure, Means, detail, heading

KINDS = "write", "read"
_PORT = 7477
_SLICE_SECONDS = 0.1
_PROFILE_SECONDS = 2
_PAYLOAD = 4096

# Of each slice, the bytes and the nanoseconds.
Slices = list[tuple[int, int]]


class _Transfer:
    """A connection that transfers only when it is told to."""

    def __init__(self, kind: str, client: Node, server: Node, wire: str) -> None:
        """`wire` is the client's Ethernet interface."""
        self._cue, self._answer = f"/tmp/{kind}-{wire}-cue", f"/tmp/{kind}-{wire}-answer"
        self._guest, way = client.guest, "tx" if kind == "write" else "rx"
        self._counter = f"/sys/class/net/{wire}/statistics/{way}_bytes"
        self._before = self._on_wire()
        # A connection request that is lost is sent again only after 17 s.
        Node(self._guest).until(f"ip link show {wire} | grep -q 'state UP'")
        self._guest.run(f"mkfifo {self._cue} {self._answer}")
        # The pipes stay open from one run of slices to the next.
        self._holder = self._guest.start(f"exec 3<>{self._cue} 4<{self._answer} sleep infinity")
        self._jobs: list[Job] = [
            server.serve(f"bulk-bench serve {server.address}", _PORT),
            client.start(f"exec bulk-bench {kind} {server.address} <{self._cue} >{self._answer}")]

    def _on_wire(self) -> int:
        return int(self._guest.run(f"cat {self._counter}"))

    def turn(self, seconds: float) -> str:
        """A script for one slice, which adds its result to the array `lines`."""
        return f"""echo {seconds} 1<>{self._cue}
                   read -rt {PATIENCE} line <>{self._answer}; lines+=("$line")"""

    def finish(self, transferred: int) -> None:
        """Has both ends check their data."""
        self._holder.stop()
        for job in reversed(self._jobs):
            job.check()
        if self._on_wire() - self._before < transferred:
            raise LabError(f"not all of {transferred} bytes crossed the cable")


def _alternate(guest: Guest, transfers: Sequence[_Transfer], seconds: float) -> list[Slices]:
    turns = "\n".join(transfer.turn(_SLICE_SECONDS) for transfer in transfers)
    rounds = max(round(seconds / _SLICE_SECONDS), 1)
    lines = guest.run(f"""for _ in {{1..{rounds}}}; do {turns}; done
                          printf '%s\\n' "${{lines[@]}}" """,
                      PATIENCE + 4 * seconds * len(transfers)).splitlines()
    slices = [(int(size), int(ns)) for size, ns in map(str.split, lines)]
    return [slices[first::len(transfers)] for first in range(len(transfers))]


def _measure(kind: str, seconds: float) -> Figure:
    name = f"Real time, {kind.upper()} bandwidth, HCA to HCA"
    with Lab(kernels.NATIVE) as lab:
        guest = lab.guest("hcas")
        transfers = [_Transfer(kind, *pairs.two_hcas(guest), "cable_a"),
                     _Transfer(kind, *pairs.two_rxes(guest, routed=False), "near0")]
        # A first turn waits for the programs to connect.
        _alternate(guest, transfers, 0)
        both = _alternate(guest, transfers, seconds)
        ratio = Means.of(*([(8 * size, ns) for size, ns in slices] for slices in both))
        heading("Gb/s on the native kernel, against rxe to rxe")
        detail(name, ratio)
        # Only now, because its thread wakes often.
        guest.run(f"modprobe ibgw_bench; echo 1 > {CONTROL}/profiling")
        for who, transfer, slices, rate in zip(("HCA to HCA", "rxe to rxe"), transfers, both,
                                               ratio.centres):
            guest.run(f"""echo 1 > {CONTROL}/profile_all; {transfer.turn(_PROFILE_SECONDS)}
                          echo 0 > {CONTROL}/profile_all""")
            profiles.show(f"{kind.upper()}, {who}", profile_hits(guest)[0], 8 * _PAYLOAD / rate)
            transfer.finish(sum(size for size, _ in slices))
        if trouble := guest.trouble():
            raise LabError(trouble)
    return Figure(name, "Gb/s", ratio, 2, at_least=True)


def run(kinds: Sequence[str], seconds: float) -> list[Figure]:
    build.tools("build/tools/bulk-bench")
    return [_measure(kind, seconds) for kind in kinds]
