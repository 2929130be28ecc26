# SPDX-License-Identifier: GPL-2.0-or-later
"""The cache lines that two CPUs have in common, from a trace of every access to memory."""

import bisect
import collections
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator

from .host import BUILD
from .lab import Lab
from .node import Node
from .topology.bench_netdev import BenchNet
from .vm import qemu

_BATCHES = 20
# In a batch of 64. Taking and releasing a lock once is a few accesses.
_PER_PACKET = 16
_LINE_BITS = 6
_OWN, _BEGIN = "1", "2"


@dataclass
class _Use:
    """For each batch, how often ibgw touched or wrote each line; and where it wrote them."""
    touched: list[collections.Counter[int]] = field(default_factory=list)
    written: list[collections.Counter[int]] = field(default_factory=list)
    writers: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Shared:
    """For each line that one CPU writes and the other touches, the function that writes it."""
    per_packet: list[str]
    per_list: list[str]


def _usually(batches: list[collections.Counter[int]], least: int) -> set[int]:
    """A timer that happens to fire in a batch is no part of forwarding."""
    counts = collections.Counter(line for batch in batches for line in batch
                                 if batch[line] >= least)
    return {line for line, count in counts.items() if 2 * count > len(batches)}


class Tracer:
    def __init__(self, lab: Lab) -> None:
        self._trace: Path = lab.directory / "accesses"
        self.bench = BenchNet(lab.guest("traced", cpus=2, extra=[
            "-plugin", f"{qemu.option(BUILD / 'tools/accesses.so')},into={self._trace}"]))
        self.bench.set("as_list", True)
        self.hosts = self.bench.net.ib, self.bench.add_second_host()
        self._symbols = sorted(
            (int(words[0], 16), words[2], words[-1] == "[ibgw]") for words in
            map(str.split, self.bench.guest.run("grep ' [tT] ' /proc/kallsyms").splitlines()))

    def _read(self, start: int) -> Iterator[list[tuple[int, bool, str]]]:
        """Each batch's accesses by ibgw's code, and by the locks and lists that it calls."""
        own: set[int] = set()
        accesses: list[tuple[int, bool, str]] = []
        mark, caller = "", ""
        with open(self._trace) as trace:
            trace.seek(start)
            for words in (line.split() for line in trace if line.endswith("\n")):
                if words[1] == "mark":
                    if mark == _BEGIN:
                        yield accesses
                        own, accesses = set(), []
                    mark = words[2]
                    continue
                line = int(words[3], 16) >> _LINE_BITS
                if mark == _OWN:
                    own.add(line)
                    continue
                _, name, ours = self._symbols[bisect.bisect(self._symbols,
                                                            (int(words[2], 16) + 1,)) - 1]
                if not name.startswith(("_raw_", "napi_schedule_prep", "__list_")):
                    caller = name if ours else ""
                if caller and line not in own:
                    accesses.append((line, words[1] == "write", caller))

    def use(self, host: Node, cpu: int, to_roce: bool, odd: bool = False) -> _Use:
        self.bench.set("cpu", cpu)
        with self.bench.datagrams(host, [self.bench.net.roce.address], to_roce,
                                  odd=odd) as ingress:
            start = self._trace.stat().st_size
            self.bench.measure(ingress, _BATCHES)
        use = _Use()
        for accesses in self._read(start):
            use.touched.append(collections.Counter(line for line, _, _ in accesses))
            use.written.append(collections.Counter(line for line, writes, _ in accesses if writes))
            use.writers.update({line: name for line, writes, name in accesses if writes})
        return use


def shared(one: _Use, other: _Use) -> Shared:
    def lines(least: int) -> dict[int, str]:
        return {line: writer.writers[line] for writer, reader in ((one, other), (other, one))
                for line in _usually(writer.written, least) & _usually(reader.touched, least)}

    per_packet = lines(_PER_PACKET)
    return Shared(sorted(per_packet.values()),
                  sorted(name for line, name in lines(1).items() if line not in per_packet))


def compare(tracer: Tracer, to_roce: bool) -> tuple[Shared, Shared, Shared]:
    """What two CPUs share with a port each, with a channel each of one port, and with one channel
    between them. All traffic is for one peer, and in one priority."""
    first = tracer.use(tracer.hosts[0], 0, to_roce)
    return (shared(first, tracer.use(tracer.hosts[1], 1, to_roce)),
            shared(first, tracer.use(tracer.hosts[0], 1, to_roce, odd=True)),
            shared(first, tracer.use(tracer.hosts[0], 1, to_roce)))
