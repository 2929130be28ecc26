# SPDX-License-Identifier: GPL-2.0-or-later
"""Streams of packets that the bench netdevs replay through a gateway, and through a plain router.

    ib: ib_a ======= carrier   gateway   uplink ------- roce

                     ingress   router    egress

The hosts answer the subnet manager and ARP. The streams' packets never come from them or reach
them: tools/bench/netdev/replay.c makes them, and takes them away again.
"""

import collections
import ipaddress
import struct
import zlib
from dataclasses import dataclass
from typing import Any, Iterator, Sequence

from ..guest import PATIENCE, wait_for
from ..host import LabError
from ..node import Node
from .bench_netdev import CARRIER, CONTROL, SECOND_CARRIER, UPLINK, BenchNet, profile_hits

# In a real fabric, the subnet manager's sweeps take another machine's time.
QUIET_OPENSM = "--sweep 0"
SLICE_SECONDS = 0.02
# Of a quiet guest's time, the bench netdevs' thread and the links' timers take less than the rest.
_IDLE_PART = 0.8
_ROUTER_INGRESS, _ROUTER_EGRESS = 9, 11
_NEXT_HOP = "198.51.100.2"
# The hosts' own QPs have lower numbers.
_FIRST_QPN = 0x100000
_FULL_PAYLOAD = 4096
_SEND_ONLY, _WRITE_MIDDLE = 0x04, 0x07
_ETHERNET_LEN, _IP_LEN, _UDP_LEN, _LRH_LEN, _BTH_LEN, _ICRC_LEN = 14, 20, 8, 8, 12, 4
_ROCE_PORT, _FIRST_SOURCE_PORT = 4791, 0xc000
_ECT0, _DONT_FRAGMENT, _TTL, _UDP = 2, 0x4000, 64, 17
# struct ibgw_bench_stream_header and struct ibgw_bench_flow, in tools/bench/netdev/stream.h
_HEADER, _FLOW = struct.Struct("<8I"), struct.Struct("<64sI8x")
# The profile's tag for what belongs to no stream.
_BACKGROUND = 4


def icrc(packet: bytes, on_link: bool) -> int:
    """Of a packet without its ICRC, which starts with an LRH or else with an Ethernet header."""
    if on_link:
        # Without a GRH, the ICRC covers all of the LRH but its VL.
        masked, variant = bytearray([packet[0] | 0xf0]) + packet[1:], [_LRH_LEN + 4]
    else:
        masked = bytearray(b"\xff" * _LRH_LEN + packet[_ETHERNET_LEN:])
        variant = [_LRH_LEN + offset for offset in (1, 8, 10, 11, 26, 27, 32)]
    for offset in variant:
        masked[offset] = 0xff
    return zlib.crc32(masked)


def _payload(size: int) -> bytes:
    return bytes(index % 251 for index in range(size))


def _bth(flow: int, size: int) -> bytes:
    return struct.pack("!BBHII", _WRITE_MIDDLE if size == _FULL_PAYLOAD else _SEND_ONLY, 0, 0xffff,
                       _FIRST_QPN + flow, 0)


def _ib_headers(flow: int, size: int, source: int, destination: int) -> bytes:
    words = (_LRH_LEN + _BTH_LEN + size + _ICRC_LEN) // 4
    return struct.pack("!BBHHH", 0, 2, destination, words, source) + _bth(flow, size)


def _roce_headers(flow: int, size: int, mac: str, source: str, destination: str) -> bytes:
    length = _UDP_LEN + _BTH_LEN + size + _ICRC_LEN
    return b"".join([
        bytes.fromhex(mac.replace(":", "")), bytes.fromhex("020000000001 0800"),
        struct.pack("!BBHHHBBH", 0x45, _ECT0, _IP_LEN + length, 0, _DONT_FRAGMENT, _TTL, _UDP, 0),
        _ip_pair(source, destination),
        struct.pack("!4H", _FIRST_SOURCE_PORT | flow & 0x3fff, _ROCE_PORT, length, 0),
        _bth(flow, size)])


def _ip_pair(source: str, destination: str) -> bytes:
    return ipaddress.IPv4Address(source).packed + ipaddress.IPv4Address(destination).packed


@dataclass(frozen=True)
class Stream:
    """RC packets with `size` bytes of payload. `headers` has those of each flow, and `addresses`
    the two that it must leave with. If the packets are `cold`, only their first bytes are in the
    CPU's caches when they arrive."""
    ingress: int
    egress: int
    size: int
    headers: Sequence[bytes]
    addresses: Sequence[bytes]
    cold: bool = False

    @property
    def from_link(self) -> bool:
        return self.ingress in (CARRIER, SECOND_CARRIER)

    @property
    def to_link(self) -> bool:
        return self.egress in (CARRIER, SECOND_CARRIER)

    @property
    def crosses(self) -> bool:
        return self.from_link or self.to_link

    def file(self) -> Iterator[bytes]:
        payload = _payload(self.size)
        first = self.headers[0] + payload + bytes(_ICRC_LEN)
        yield _HEADER.pack(self.ingress, self.egress, self.from_link, self.to_link, len(first),
                           len(self.headers), _FIRST_QPN, self.cold)
        yield first + bytes(-len(first) % 4)
        for headers in self.headers:
            yield _FLOW.pack(headers + payload, icrc(headers + payload, self.from_link))

    def _is_addressed_right(self, packet: bytes) -> bool:
        bth = _LRH_LEN if self.to_link else _ETHERNET_LEN + _IP_LEN + _UDP_LEN
        flow = int.from_bytes(packet[bth + 5:bth + 8], "big") - _FIRST_QPN
        found = packet[6:8] + packet[2:4] if self.to_link else packet[26:34]
        return found == self.addresses[flow]

    def check(self, report: str) -> int:
        """Returns how many packets have crossed, if all did, in order and intact."""
        words = report.split()
        sent, crossed, out_of_order = map(int, words[:3])
        if not sent or crossed != sent or out_of_order:
            raise LabError(f"{crossed} of {sent} packets crossed, {out_of_order} out of order")
        for packet in map(bytes.fromhex, words[3:]):
            body, found = packet[:-_ICRC_LEN], int.from_bytes(packet[-_ICRC_LEN:], "little")
            if not body.endswith(_payload(self.size)) or icrc(body, self.to_link) != found:
                raise LabError(f"a packet of {len(packet)} bytes crossed with a wrong payload or "
                               f"ICRC, and starts with {packet[:64].hex()}")
            if not self._is_addressed_right(packet):
                raise LabError(f"a packet crossed with wrong addresses: {packet[:64].hex()}")
        return crossed


@dataclass(frozen=True)
class Slice:
    """`background_ns` went to timers, workers and whatever else no batch started."""
    packets: int
    ns: int
    background_ns: int


class Replay:
    def __init__(self, bench: BenchNet) -> None:
        """Its guest has one CPU. Once a stream has been loaded, `bench` cannot measure."""
        self.bench, self.guest, self.net = bench, bench.guest, bench.net
        self.router = Node(self.guest, "router")
        self._streams: Sequence[Stream] = []
        self._before: dict[str, Any] = {}
        # A namespace of its own keeps the gateway's hooks and rules from slowing the router.
        self.guest.run(f"""ip netns add router
            ip link set bench{_ROUTER_INGRESS} netns router name eth0 mtu 9000 up
            ip link set bench{_ROUTER_EGRESS} netns router name eth1 mtu 9000 up""")
        self.router.run(f"""sysctl -q net.ipv4.ip_forward=1 net.ipv4.ip_early_demux=0
            ip addr add 203.0.113.1/24 dev eth0; ip addr add 198.51.100.1/24 dev eth1
            ip neigh add {_NEXT_HOP} dev eth1 lladdr 02:00:00:00:00:02
            ip route add default via {_NEXT_HOP}""")

    @staticmethod
    def _mac(node: Node) -> str:
        return str(node.json("ip -j link show eth0")[0]["address"])

    def crossing(self, host: Node, peers: Sequence[str], to_roce: bool, size: int,
                 flows: int = 1) -> Stream:
        """Between an InfiniBand host and active peers, which have the flows in turn."""
        carrier = CARRIER if host is self.net.ib else SECOND_CARRIER
        lids = {peer["address"]: peer["lid"]
                for peer in self.net.gateway.json("ibgwctl -j peer show ibgw0")}
        own = int(host.run(f"cat /sys/class/infiniband/{host.device}/ports/1/lid"), 16)
        ends = [peers[flow % len(peers)] for flow in range(flows)]
        if to_roce:
            return Stream(carrier, UPLINK, size, [
                _ib_headers(flow, size, own, lids[peer]) for flow, peer in enumerate(ends)],
                [_ip_pair(host.address, peer) for peer in ends])
        mac = self._mac(self.net.gateway)
        return Stream(UPLINK, carrier, size, [
            _roce_headers(flow, size, mac, peer, host.address) for flow, peer in enumerate(ends)],
            [struct.pack("!HH", lids[peer], own) for peer in ends])

    def forwarding(self, sources: Sequence[str], destinations: Sequence[str], size: int,
                   flows: int = 1) -> Stream:
        """Through the router."""
        mac = self._mac(self.router)
        pairs = [(sources[flow % len(sources)], destinations[flow % len(destinations)])
                 for flow in range(flows)]
        return Stream(_ROUTER_INGRESS, _ROUTER_EGRESS, size,
                      [_roce_headers(flow, size, mac, *pair) for flow, pair in enumerate(pairs)],
                      [_ip_pair(*pair) for pair in pairs])

    def settle(self) -> None:
        """Waits until the subnet manager has finished."""
        def is_idle() -> bool:
            start, idle_at_start, end, idle = map(float, self.guest.run(
                "read -r before </proc/uptime; sleep 0.5; echo $before $(</proc/uptime)").split())
            return idle - idle_at_start > _IDLE_PART * (end - start)

        wait_for("the guest to be idle", is_idle)

    def load(self, streams: Sequence[Stream]) -> None:
        self._streams, self._before = streams, self.net.stats()
        self.guest.run(f"echo > {CONTROL}/stream")
        for stream in streams:
            name = f"stream{self.guest.job_count}"
            (self.guest.share / name).write_bytes(b"".join(stream.file()))
            self.guest.run(f"echo /share/{name} > {CONTROL}/stream; rm /share/{name}")

    def counted(self) -> dict[str, int]:
        """How the gateway's counters and drops have changed since the streams were loaded."""
        def flat(stats: dict[str, Any]) -> dict[str, int]:
            return {**{name: value for name, value in stats.items() if isinstance(value, int)},
                    **{f"drop_{name}": value for name, value in stats["drops"].items()}}

        before = flat(self._before)
        return {name: value - before[name] for name, value in flat(self.net.stats()).items()
                if value != before[name]}

    def _check(self, failure: str) -> None:
        counted = self.counted()
        reports = self.guest.run(f"cat {CONTROL}/streams").splitlines()
        try:
            crossed = [stream.check(report) for stream, report in zip(self._streams, reports)]
        except LabError as error:
            raise LabError(f"{failure}{error}; the gateway counted {counted}") from error
        each = list(zip(crossed, self._streams))
        expected = {"to_roce_packets": sum(count for count, stream in each if stream.from_link),
                    "to_ib_packets": sum(count for count, stream in each if stream.to_link)}
        if failure or any(name.startswith("drop_") for name in counted) or any(
                counted.get(name, 0) != count for name, count in expected.items()):
            raise LabError(f"{failure}the gateway counted {counted}, for {expected}")
        if trouble := self.guest.trouble():
            raise LabError(trouble)

    def run(self, seconds: float) -> list[list[Slice]]:
        """Gives each stream that long, and returns its slices. Fails unless every packet crosses,
        and the gateway's counters agree."""
        job = self.guest.start(f"""echo {SLICE_SECONDS * 1e6:.0f} > {CONTROL}/slice_us
            echo {max(round(seconds / SLICE_SECONDS), 1)} > {CONTROL}/replay""")
        job.wait(PATIENCE + 2 * seconds * len(self._streams))
        self._check(job.output)
        slices: list[list[Slice]] = [[] for _ in self._streams]
        for line in self.guest.run(f"cat {CONTROL}/slices").splitlines():
            stream, *numbers = map(int, line.split())
            slices[stream].append(Slice(*numbers))
        return slices

    def profile(self, seconds: float) -> list[collections.Counter[str]]:
        """How often a timer found the CPU at each address: for each stream, and last for the
        background."""
        self.bench.set("profiling", True)
        self.run(seconds)
        self.bench.set("profiling", False)
        hits = profile_hits(self.guest)
        return [hits[tag] for tag in (*range(len(self._streams)), _BACKGROUND)]
