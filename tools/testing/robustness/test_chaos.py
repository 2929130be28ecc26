# SPDX-License-Identifier: GPL-2.0-or-later
"""Verified traffic both ways, on the debug kernel's two CPUs, under a seeded schedule of faults."""

import os
import random
import re
import time

import pytest

from ibgwlab.guest import PATIENCE, wait_for
from ibgwlab.topology import Routed
from support import stress

SEED = int(os.environ.get("IBGW_SEED", 1))
MINUTES = float(os.environ.get("IBGW_SOAK_MINUTES", 30))
WRONG_DATA = r"is wrong|an atomic found|has immediate data|the answer to"


def transfers(client, server):
    """One after another. Each says how it ended."""
    def at(node):
        return f"nsenter --net=/run/netns/{node.namespace}" if node.namespace else ""

    listening = f"rdma resource show cm_id | grep -c 'LISTEN.*addr {server.address}:7471 '"
    # Nice, or a fault's commands would take many times as long.
    return client.guest.start(f"""set +e; renice 10 $$ >/dev/null
        while :; do
            {at(server)} verbs-check serve {server.address} &
            server=$!
            until ! kill -0 $server || (($({at(server)} {listening}))); do sleep 1; done
            {at(client)} timeout --foreground {PATIENCE} verbs-check run {server.address} 1 &
            client=$!
            wait -n -p first $server $client
            case $?,$first in
            0,$client) wait $server && echo verified ;;
            0,*) wait $client; case $? in 0) echo verified ;; 124) echo hung ;; esac ;;
            124,*) echo hung ;;
            *) echo failed; kill $server $client; wait; sleep 1 ;;
            esac
        done""")


class Chaos(Routed):
    def begin(self, seed):
        self.rng, self.streams, self.past = random.Random(seed), [], []
        self.set_up(mtu=9000)
        self.start_traffic()
        return self

    def start_traffic(self):
        self.streams = [transfers(self.ib, self.roce), transfers(self.roce, self.ib)]

    def stop_traffic(self):
        for job in self.streams:
            job.stop("KILL")
        self.past += self.streams
        self.streams = []

    def output(self):
        return "".join(job.output for job in self.past + self.streams)

    def packets_sent(self):
        return int(self.roce.run("cat /sys/class/infiniband/rxe0/ports/1/hw_counters/sent_pkts"))

    def see_transfers_verified(self):
        counts = [job.output.count("verified") for job in self.streams]
        wait_for("a verified transfer each way", lambda: all(
            job.output.count("verified") > count for job, count in zip(self.streams, counts)),
            2 * PATIENCE)

    def pause(self):
        return f"sleep {self.rng.choice([0, 0.1, 1, 4])}"

    def restart_opensm(self):
        self.opensm.stop(self.rng.choice(["TERM", "KILL"]))
        self.start_opensm()

    def flap_a_link(self):
        node, name = self.rng.choice([(self.ib, "eth1"), (self.gateway, "eth1"),
                                      (self.gateway, "eth0"), (self.gateway, "ibgw0")])
        node.run(f"ip link set {name} down; {self.pause()}; ip link set {name} up")

    def change_mtus(self):
        """The uplink's comes back, since a peer keeps the MTU that it was added with."""
        carrier = self.rng.choice([576, 1500, 4200, 9000])
        self.gateway.run(f"""ip link set eth1 mtu {carrier}; ip -n ib link set eth1 mtu {carrier}
            ip link set {self.rng.choice(['eth0', 'ibgw0'])} mtu 1500; {self.pause()}
            ip link set eth0 mtu 9000; ip link set ibgw0 mtu 4200""")

    def add_and_delete_objects(self):
        pairs = [("peer add ibgw0 10.1.0.1", "peer del ibgw0 10.1.0.1"),
                 ("peer add ibgw0 10.2.0.0/24", "peer del ibgw0 10.2.0.0/24"),
                 ("partition add ibgw0 pkey 5 vlan 5", "partition del ibgw0 vlan 5"),
                 ("uplink add ibgw0 eth0 rate 50mbit", "uplink del ibgw0 eth0"),
                 ("shortcut add ibgw0 eth0", "shortcut del ibgw0 eth0"),
                 ("telemetry set ibgw0 off", "telemetry set ibgw0 on"),
                 ("congestion set ibgw0 off", "congestion set ibgw0 on"),
                 ("port set ibgw0 1 rate 50mbit", "port set ibgw0 1 rate none")]
        chosen = self.rng.sample(pairs, 4)
        self.gateway.run("\n".join([
            *(f"ibgwctl {add}" for add, _ in chosen), self.pause(),
            *(f"ibgwctl {undo}" for _, undo in self.rng.sample(chosen, len(chosen)))]))

    def replace_an_object_in_use(self):
        kind, words = self.rng.choice([("peer", f"ibgw0 {self.peers}"),
                                       ("port", "ibgw0 carrier eth1"), ("gateway", "ibgw0")])
        self.gateway.run(f"ibgwctl {kind} del {words}; {self.pause()}")
        if kind == "gateway":
            self.add_gateway()
        else:
            self.gateway.run(f"ibgwctl {kind} add {words}")

    def add_and_delete_a_namespace(self):
        """It has a second gateway, cabled to the first, and goes with all that it holds."""
        self.roce.run(f"""ip netns add brief
            ip link add trunk netns gateway up type veth peer trunk netns brief
            ip netns exec gateway ibgwctl port add ibgw0 carrier trunk
            ip netns exec brief sh -ec 'ip link set trunk up; ibgwctl gateway add brief domain 1
                ibgwctl port add brief carrier trunk; ibgwctl peer add brief 10.3.0.1'
            {self.pause()}; ip netns del brief""")
        self.gateway.until("[ ! -e /sys/class/infiniband/brief_ib ] && ! ip link show trunk")

    def kill_programs(self):
        role = self.rng.choice(["serve", "run", ""])
        self.roce.run(f"pkill -KILL -f '^verbs-check {role}' || true")

    def reload_modules(self):
        self.stop_traffic()
        self.opensm.stop("KILL")
        modules = self.rng.choice(["ibgw", "ib_ipoib ibgw", "rdma_rxe ibgw"])
        self.roce.run(f"""for module in {modules}; do until rmmod $module; do sleep 0.2; done; done
            modprobe -a ibgw rdma_rxe
            [ -e /sys/class/infiniband/rxe0 ] || rdma link add rxe0 type rxe netdev eth0""")
        self.add_gateway()
        self.add_host()
        self.wait_until_usable()
        self.start_traffic()


FAULTS = [Chaos.restart_opensm, Chaos.flap_a_link, Chaos.change_mtus, Chaos.add_and_delete_objects,
          Chaos.replace_an_object_in_use, Chaos.add_and_delete_a_namespace, Chaos.kill_programs,
          Chaos.reload_modules]


@pytest.mark.parametrize("minutes", [pytest.param(0, id="short"),
                                     pytest.param(MINUTES, id="long", marks=pytest.mark.soak)])
def test_traffic_always_comes_back_and_no_byte_is_wrong(open_lab, minutes):
    """A round has each kind of fault once, and two points at which traffic must have returned."""
    with open_lab("debug") as lab:
        guest = lab.guest("all", cpus=2)
        net = Chaos.on_veth(guest).begin(SEED)
        assert guest.run("nproc") == "2\n"
        end, faults, under_traffic = time.monotonic() + minutes * 60, 0, 0
        net.see_transfers_verified()
        while not faults or time.monotonic() < end:
            for fault in net.rng.sample(FAULTS, len(FAULTS)):
                print(fault.__name__)
                before = net.packets_sent()
                fault(net)
                faults += 1
                under_traffic += net.packets_sent() > before
                if faults % (len(FAULTS) // 2) == 0:
                    net.see_transfers_verified()
                assert guest.trouble() == ""
                output = net.output()
                assert not re.search(f"{WRONG_DATA}|^hung", output, re.M), output[-3000:]
        net.stop_traffic()
        print(f"{faults} faults, {under_traffic} under traffic, "
              f"{net.output().count('verified')} transfers verified")
        assert under_traffic >= faults // 4
        assert stress.unload_and_find_leaks(net) == "" and guest.trouble() == ""
