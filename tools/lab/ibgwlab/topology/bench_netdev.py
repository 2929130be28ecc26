# SPDX-License-Identifier: GPL-2.0-or-later
"""The routed gateway on bench netdevs (tools/bench/netdev), with a plain routed host beside it."""

import collections
import contextlib
import re
import statistics
from dataclasses import dataclass
from typing import Iterator, Sequence

from ..guest import Guest, Job
from ..host import LabError
from ..node import Node
from .routed import ROCE_NET, Routed

CONTROL = "/sys/kernel/debug/ibgw_bench"
_SAMPLES = 100
_VERBS_CHECK_PORT = 7471
_PLAIN_ADDRESS = "203.0.113.2"
# The numbers of the bench netdevs that are in the gateway's namespace.
CARRIER, UPLINK, _PLAIN, SECOND_CARRIER = 1, 3, 5, 7


@dataclass(frozen=True)
class Cost:
    """For each packet that crossed the gateway's namespace."""
    batches: list[float]
    allocations: float
    same_buffer: float

    @property
    def instructions(self) -> float:
        return statistics.median(self.batches)


def profile_hits(guest: Guest) -> dict[int, collections.Counter[str]]:
    """For each tag, how often the profile's timer has found each address."""
    hits: dict[int, collections.Counter[str]] = collections.defaultdict(collections.Counter)
    for line in guest.run(f"cat {CONTROL}/profile").splitlines():
        tag, address = line.split(maxsplit=1)
        hits[int(tag)][address] += 1
    return hits


def by_function(hits: collections.Counter[str]) -> dict[str, float]:
    """Each function's part of the hits, largest first."""
    counts: collections.Counter[str] = collections.Counter()
    for address, count in hits.items():
        counts[re.sub(r"[.+]\S*", "", address)] += count
    return {name: count / hits.total() for name, count in counts.most_common()}


class BenchNet:
    def __init__(self, guest: Guest, opensm_options: str = "") -> None:
        self.guest, self._flows = guest, 1
        self.net = Routed.in_namespaces(guest)
        self.net.opensm_options = opensm_options
        guest.run(f"""
            modprobe ibgw_bench
            ip netns add plain
            ip link set bench0 netns ib name eth1
            ip link set bench{CARRIER} netns gateway name eth1
            ip link set bench2 name eth0
            ip link set bench{UPLINK} netns gateway name eth0
            ip link set bench4 netns plain name eth0 mtu 9000 up
            ip link set bench{_PLAIN} netns gateway name eth2 mtu 9000 up
            ip -n gateway addr add 203.0.113.1/24 dev eth2
            ip -n plain addr add {_PLAIN_ADDRESS}/24 dev eth0
            ip -n plain route add {ROCE_NET} via 203.0.113.1""")
        self.net.set_up(mtu=9000)
        guest.run(f"ip route add {_PLAIN_ADDRESS} via 198.51.100.1")
        self.pin_neighbours(_PLAIN_ADDRESS, self.net.roce.address, self.net.ib.address)

    def pin_neighbours(self, *neighbours: str) -> None:
        """Makes them permanent, because Linux sends more slowly to one that it is confirming."""
        self.net.gateway.run("\n".join(f"""ping -c 1 {address}
            ip neigh change $(ip neigh show {address} | cut -d' ' -f1-5) nud permanent"""
                                       for address in neighbours))

    def add_second_host(self, mtu: int = 9000) -> Node:
        host = Node(self.guest, "ib2", "192.0.2.3", "ib_2")
        self.guest.run(f"""ip netns add ib2; ip link set bench6 netns ib2 name eth1 mtu {mtu} up
            ip link set bench{SECOND_CARRIER} netns gateway name eth3 mtu {mtu} up""")
        self.net.gateway.run("ibgwctl port add ibgw0 carrier eth3")
        host.run(f"rdma link add {host.device} type ibgw netdev eth1")
        self.net.address_host(host)
        self.net.wait_for_ipoib(host)
        self.pin_neighbours(host.address)
        return host

    def set(self, name: str, value: int) -> None:
        self.guest.run(f"echo {value:d} > {CONTROL}/{name}")

    def measure(self, ingress: int, batches: int = _SAMPLES) -> Cost:
        lines = self.guest.run(f"""
            echo {ingress} > {CONTROL}/watch
            until [ $(wc -l < {CONTROL}/samples) -ge {batches} ]; do sleep 0.05; done
            cat {CONTROL}/samples
            echo 99 > {CONTROL}/watch""").splitlines()
        samples = [list(map(int, line.split())) for line in lines]
        # A few frames of a batch may be the link's own, which go no further.
        whole = [sample for sample in samples if 0.9 <= sample[1] / sample[0] <= 1]
        if len(whole) < len(samples) / 4:
            raise LabError(f"only {len(whole)} of {len(samples)} batches crossed in one piece")
        costs, allocations, same = ([sample[column] / sample[1] for sample in whole]
                                    for column in (4, 3, 2))
        return Cost(costs, statistics.median(allocations), statistics.median(same))

    def wait_until_cached(self) -> None:
        """After a change of settings, each flow's first few packets take the slow path again."""
        count = ("ibgwctl -j stats ibgw0 | grep -Eo '\"to_(ib|roce)_packets\": *[0-9]+' | "
                 "awk -F: '{ sum += $2 } END { print sum }'")
        self.net.gateway.run(f"""enough=$(($({count}) + {3 * self._flows}))
                                 until [ $({count}) -gt $enough ]; do sleep 0.05; done""")

    def steady_cost(self, ingress: int) -> list[float]:
        self.wait_until_cached()
        # With many flows, a longer sample keeps a run of slow-path packets from filling it.
        return [cost for _ in range(1 + self._flows // 2000)
                for cost in self.measure(ingress).batches]

    def profile(self, ingress: int) -> dict[str, float]:
        """Each function's part of the instructions, largest first."""
        self.set("profiling", True)
        self.measure(ingress, 2 * _SAMPLES)
        self.set("profiling", False)
        return by_function(profile_hits(self.guest)[0])

    @contextlib.contextmanager
    def running(self, jobs: Sequence[Job]) -> Iterator[None]:
        yield
        for job in jobs:
            if job.ended.is_set():
                raise LabError(f"`{job.script}` ended early:\n{job.output}")
        for job in jobs:
            job.stop("KILL")

    @contextlib.contextmanager
    def writes(self, size: int, to_roce: bool) -> Iterator[int]:
        """RDMA writes of one connection. Like the other traffic, it yields its ingress netdev."""
        net = self.net
        client, server = (net.ib, net.roce) if to_roce else (net.roce, net.ib)
        listener = server.serve(f"verbs-check serve {server.address}", _VERBS_CHECK_PORT)
        with self.running([client.start(f"exec verbs-check flood {server.address} {size}")]):
            yield CARRIER if to_roce else UPLINK
        listener.stop("KILL")

    @contextlib.contextmanager
    def routed(self) -> Iterator[int]:
        """RoCEv2 that Linux alone forwards."""
        with self.running([self.net.roce.start(
                f"exec nice flows roce {_PLAIN_ADDRESS} 1 <<< {self.net.roce.address}")]):
            yield UPLINK

    @contextlib.contextmanager
    def datagrams(self, host: Node, peers: Sequence[str], to_roce: bool,
                  qps: int = 1, odd: bool = False) -> Iterator[int]:
        """Datagrams for each peer and QP. It yields once the gateway has seen every flow."""
        gateway = self.net.gateway
        lids = {peer["address"]: peer["lid"] for peer in gateway.json("ibgwctl -j peer show ibgw0")}
        (self.guest.share / "peers").write_text(
            "".join(f"{lids[peer] if to_roce else peer}\n" for peer in peers))
        gateway.run("ibgwctl telemetry set ibgw0 off; ibgwctl telemetry set ibgw0 on")
        self._flows = len(peers) * qps
        words = f"{qps} {odd:d} < /share/peers"
        with self.running([host.start(f"exec nice flows ib {host.device} {words}") if to_roce else
                           self.net.roce.start(f"exec nice flows roce {host.address} {words}")]):
            gateway.until("ibgwctl -j telemetry show ibgw0 | "
                          f"grep -Eq '\"flows\": *{self._flows},'")
            yield (CARRIER if host is self.net.ib else SECOND_CARRIER) if to_roce else UPLINK
