# SPDX-License-Identifier: GPL-2.0-or-later
"""The time and the memory that a burst of new peers takes."""

from ibgwlab import kernels
from ibgwlab.lab import Lab
from ibgwlab.topology.many_peers import ManyPeers

from .figures import at_most


def run() -> None:
    print("\nA burst of new peers, learned on demand, in a fresh guest each\n")
    print(f"{'peers':>6}{'seconds to active':>19}{'KiB a peer':>12}", flush=True)
    seconds, memory = {}, {}
    for count in (100, 1000):
        with Lab(kernels.DEFAULT) as lab:
            many_peers = ManyPeers.in_guest(lab.guest("bench", clock="repeatable"))
            seconds[count] = many_peers.learn(count)
            memory[count] = many_peers.memory_of_peers() / count / 1024
        print(f"{count:>6}{seconds[count]:>19.2f}{memory[count]:>12.1f}", flush=True)
    print()
    at_most("KiB a peer, at worst", max(memory.values()), 16)
    at_most("Time a peer, 1,000 against 100", seconds[1000] / seconds[100] / 10, 1)
    at_most("Memory a peer, 1,000 against 100", memory[1000] / memory[100], 1)
