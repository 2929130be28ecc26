# SPDX-License-Identifier: GPL-2.0-or-later
"""Mutated frames, random netlink and random verbs, on the debug kernel, beside a verified transfer.

The topology's own two hosts run that background traffic. A second pair has its cables through
frame-storm.
"""

import contextlib
import ipaddress
import json
import os
import re
import socket
import subprocess
import time

import pytest
import yaml

from ibgwlab.host import BUILD, CHECKOUT, LabError
from ibgwlab.node import Node
from ibgwlab.topology import Routed
from support import stress, traffic

pytestmark = pytest.mark.soak

SEED = int(os.environ.get("IBGW_SEED", 1))
HOURS = 3 * 3600
BURST = 20000
REST_SECONDS = 3
# KASAN alone keeps up to 48 MiB of freed memory. A leak of each small frame would be 500.
MOST_GROWTH_MIB = 100
MOST_LOG_LINES = 300
# The kernel's MAD layer says this, on any HCA and at any rate, of a response to its own sender.
STRAY_RESPONSE = "No receive handler for client"
MOST_STRAY_RESPONSES = 1000
# Answers to an administrator's mistakes, which keep to the kernel's limit of ten in five seconds.
RATE_LIMITED = ["bytes leftover after parsing attributes", "DCB setting refused"]
# The kernel's SA client never frees a stray response with an RMPP header. ibgw has no MAD agent.
KERNELS_MAD = r"__kmalloc\w*\+\S+\s+(ib_mad_recv_done|ib_mad_post_receive_mads)\+"
ECHO_PROBES = """exec python3 -Sc 'import socket
probes = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(0x88b6))
print("ready", flush=True)
while True:
    probes.sendto(*probes.recvfrom(60))'"""


@contextlib.contextmanager
def frame_storm(cables, *arguments):
    with contextlib.ExitStack() as stack:
        ends = [stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
                for _ in cables]
        for end, cable in zip(ends, cables):
            end.bind(str(cable.plug(1).local))
            end.connect(str(cable.plug(1).remote))
        numbers = [end.fileno() for end in ends]
        program = stack.enter_context(subprocess.Popen(
            [BUILD / "tools/frame-storm", *map(str, [*numbers, *arguments])], pass_fds=numbers,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
        stack.callback(program.kill)
        yield program


class StormNet(Routed):
    @classmethod
    def build(cls, lab, stack):
        cables = {side: [lab.cable(), lab.cable()] for side in ("link", "uplink")}
        guest = lab.guest("all", [cable.plug(0) for pair in cables.values() for cable in pair],
                          cpus=2)
        guest.run("for n in 0 1 2 3; do ip link set eth$n name card$n; done")
        net = cls.on_veth(guest)
        net.guest = guest
        net.place_cards()
        guest.run("printf 'm_key 0x5eed\\nm_key_protection_level 1\\n' > /tmp/opensm.conf")
        # Two emulated CPUs do the work of five hosts, and cannot always answer in 200 ms.
        net.opensm_options = "-F /tmp/opensm.conf -f /dev/null -t 3000"
        net.set_up(mtu=9000)
        # IPoIB's poll takes four packets a turn. Taking turns with a storm's card, which is really
        # another host's, it would answer ARP some ten seconds late.
        net.ib.run("echo 1 > /sys/class/net/ib0/threaded")
        net.storms = {side: stack.enter_context(frame_storm(pair, SEED, *net._spared()))
                      for side, pair in cables.items()}
        net.add_second_pair()
        return net

    def place_cards(self):
        """on_looped_cables() has the reason for the spares."""
        self.guest.run("""ip netns add second
            ip link set card0 netns gateway name cable; ip link set card1 netns second name eth1
            ip link set card2 netns gateway name eth9; ip link set card3 name eth9
            for index in $(cat /sys/class/net/eth[09]/ifindex); do
                ip -n gateway link add spare$index index $index type dummy || true
            done""")

    def add_second_pair(self):
        self.second_ib = Node(self.guest, "second", "192.0.2.3", "ib_second")
        self.second_roce = Node(self.guest, "", "203.0.113.2", "rxe1")
        self.guest.run("""ip -n gateway link set cable mtu 4200 up
            ip -n second link set eth1 mtu 4200 up
            ip -n gateway link set eth9 mtu 4200 up; ip link set eth9 mtu 4200 up
            ip -n gateway addr add 203.0.113.1/24 dev eth9; ip addr add 203.0.113.2/24 dev eth9
            ip route add 192.0.2.3 via 203.0.113.1; rdma link add rxe1 type rxe netdev eth9""")
        self.gateway.run("""ibgwctl port add ibgw0 carrier cable; ibgwctl uplink add ibgw0 eth9
            dcb pfc set dev ibgw0 prio-pfc 3:on; ibgwctl peer add ibgw0 203.0.113.0/24""")
        self.gateway.start(ECHO_PROBES).expect("ready")
        self.second_ib.run("rdma link add ib_second type ibgw netdev eth1")
        self.address_host(self.second_ib)
        self.second_ib.run("ip route add 203.0.113.0/24 dev ib0")
        self.second_ib.until("ping -c 1 -W 1 203.0.113.2")
        stress.exercise(self, self.second_ib, self.second_roce, "eth9")

    def _spared(self):
        peer, = self.gateway.json("ibgwctl -j peer show ibgw0")
        lid = int(self.ib.run("cat /sys/class/infiniband/ib_a/ports/1/lid"), 16)
        return [f"{lid:04x}", f"{peer['lid']:04x}", self.ib.guid()[2:], peer["guid"][2:],
                *(ipaddress.ip_address(node.address).packed.hex() for node in (self.ib, self.roce))]

    def see_background_move(self, count):
        def port():
            return self.gateway.json("ibgwctl -j port stats ibgw0")[0]

        before = port()
        try:
            traffic.see_move(self.background, lambda: port()["rx_bytes"], count, REST_SECONDS)
        except LabError:
            print(before, port(), self.stats(), self.guest.run("cat /proc/loadavg"), sep="\n")
            raise

    def storm(self, side, count, depth):
        program, start = self.storms[side], time.monotonic()
        for sent in range(0, count, BURST):
            burst = min(BURST, count - sent)
            print(burst, depth, file=program.stdin, flush=True)
            assert program.stdout.readline() == "sent\n"
            assert self.guest.trouble() == ""
            # A changed MAD can crash OpenSM 3.3.23. A service manager would start it again.
            if self.opensm.ended.is_set():
                print("OpenSM has died")
                self.start_opensm()
            self.see_background_move(100000)
            print(f"{sent + burst} of {count} {depth} in {time.monotonic() - start:.0f} s")


@pytest.fixture(scope="module", params=[1, 100], ids=["short", "long"])
def scale(request):
    return request.param


@pytest.fixture(scope="module")
def net(open_lab, scale):
    with open_lab("debug") as lab, contextlib.ExitStack() as stack:
        yield StormNet.build(lab, stack)


@contextlib.contextmanager
def harmless(net):
    with traffic.flood(net.roce, net.ib, ack_timeout="path") as net.background:
        memory = stress.kernel_memory(net.roce)
        start = time.monotonic()
        net.roce.run("dmesg -C")
        yield
        net.see_background_move(1000000)
        assert stress.kernel_memory(net.roce) < memory + MOST_GROWTH_MIB
        log = net.roce.run("dmesg").splitlines()
        allowed = {STRAY_RESPONSE: MOST_STRAY_RESPONSES,
                   **dict.fromkeys(RATE_LIMITED, 2 * (time.monotonic() - start))}
        for text, most in allowed.items():
            assert sum(text in line for line in log) < most, text
        rest = [line for line in log if not any(text in line for text in allowed)]
        assert len(rest) < MOST_LOG_LINES, rest[-40:]


@pytest.mark.parametrize("side, dev", [("uplink", "eth9"), ("link", "cable")])
def test_mutated_frames(net, side, dev, scale):
    def arrived():
        return net.gateway.json(f"ip -j -s link show {dev}")[0]["stats64"]["rx"]["packets"]

    count = 10000 * scale
    # So that some copies are of packets that a live QP is waiting for.
    ib, roce = net.second_ib, net.second_roce
    victims = [ib.start(f"while :; do timeout 20 nice rping -s -a {ib.address} || sleep 1; done"),
               roce.start(f"""while :; do timeout 20 nice rping -c -S 9000 -a {ib.address} || :
                                          sleep 1; done""")]
    with harmless(net):
        before, frames = net.stats(), arrived()
        net.storm(side, count, "packets")
        net.storm(side, count // 10, "frames")
        after = net.stats()
        assert arrived() - frames >= count
    for job in victims:
        job.stop("KILL")
    reasons = [name for name, drops in after["drops"].items() if drops > before["drops"][name]]
    assert len(reasons) >= 8, reasons
    counter = "to_roce_packets" if side == "link" else "to_ib_packets"
    assert after[counter] > before[counter]
    net.guest.run("pkill -KILL -x rping || true")


def test_random_netlink(net, scale):
    count = 1000 + 200 * scale
    spec = yaml.safe_load((CHECKOUT / "Documentation/netlink/ibgw.yaml").read_text())
    (net.guest.share / "spec.json").write_text(json.dumps(spec))
    family = int(re.search(r"ID: (\w+)", net.guest.run("genl ctrl get name ibgw"))[1], 16)
    with harmless(net):
        net.guest.run("""ip netns add random
            for n in 0 2 4; do
                ip -n random link add cable$n up type veth peer cable$((n + 1))
                ip -n random link set cable$((n + 1)) up
            done""")
        endings = json.loads(Node(net.guest, "random").run(
            "python3 -B /ibgw/tools/testing/programs/netlink_storm.py /share/spec.json "
            f"{family} {SEED} {count}", HOURS))
        net.guest.run("ip netns del random")
        net.roce.until("[ $(ls /sys/class/infiniband | wc -l) = 5 ]")
    succeeded = [name for name, codes in endings.items() if "0" in codes]
    refused = [name for name, codes in endings.items() if set(codes) != {"0"}]
    assert len(succeeded) > len(endings) * 0.6 and len(refused) > len(endings) * 0.9, endings


def test_random_verbs_with_scribbled_rings(net, scale):
    count = 3000 + 1000 * scale
    with harmless(net):
        output = net.ib.run(f"verbs-random ib_a {SEED} {count}", HOURS)
    calls, successes, completions = map(int, output.split()[-3:])
    assert calls >= count and successes > calls / 4 and completions > calls / 200


def test_nothing_has_leaked(net):
    net.gateway.run("ibgwctl uplink del ibgw0 eth9")
    leaks = re.split(r"(?m)^(?=unreferenced object)", stress.unload_and_find_leaks(net))
    assert [leak for leak in leaks if leak and not re.search(KERNELS_MAD, leak)] == []
