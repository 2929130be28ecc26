# SPDX-License-Identifier: GPL-2.0-or-later
"""The time and the memory that a burst of new peers takes, with stock OpenSM."""

from ibgwlab import kernels
from ibgwlab.lab import Lab
from ibgwlab.topology.many_peers import MOST, ManyPeers

from .figures import at_most

_COUNTS = 1000, 4000, MOST


def _bursts(title: str, kernel: str, clock: str) -> None:
    print(f"\nA burst of new peers, learned on demand, in a fresh guest each, {title}\n")
    print(f"{'peers':>6}{'seconds to active':>19}{'of those in OpenSM':>20}{'MADs a peer':>13}"
          f"{'KiB a peer':>12}", flush=True)
    seconds, mads, memory = {}, {}, {}
    for count in _COUNTS:
        with Lab(kernel) as lab:
            many_peers = ManyPeers.in_guest(lab.guest("bench", clock=clock))
            sent_before, used_before = many_peers.manager_load()
            seconds[count] = many_peers.learn(count) / count
            sent, used = many_peers.manager_load()
            mads[count] = (sent - sent_before) / count
            memory[count] = many_peers.memory_of_peers() / count / 1024
        print(f"{count:>6}{seconds[count] * count:>19.2f}{used - used_before:>20.2f}"
              f"{mads[count]:>13.1f}{memory[count]:>12.1f}", flush=True)
    print()
    at_most("KiB a peer, at worst", max(memory.values()), 8)
    for name, each in (("Time", seconds), ("MADs", mads), ("Memory", memory)):
        at_most(f"{name} for each peer, {_COUNTS[-1]:,} against {_COUNTS[0]:,}",
                each[_COUNTS[-1]] / each[_COUNTS[0]], 1)


def run() -> None:
    _bursts("at one instruction a nanosecond", kernels.DEFAULT, "repeatable")
    _bursts("in real time", kernels.NATIVE, "real")
