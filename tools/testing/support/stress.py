# SPDX-License-Identifier: GPL-2.0-or-later
"""For the tests that treat a gateway roughly: traffic of every kind, and signs of harm."""

import re

from scapy.contrib.mac_control import MACControlClassBasedFlowControl, MACControlPause
from scapy.layers.l2 import Ether

from support import traffic

# kmemleak reports only what is five seconds old, and unreferenced in two scans.
FIND_LEAKS = """sleep 5; leaks=/sys/kernel/debug/kmemleak
    echo scan > $leaks; echo scan > $leaks; cat $leaks"""

PAUSES = [bytes(Ether(dst="01:80:c2:00:00:01", src="02:00:00:00:00:09") / control)
          for control in (MACControlClassBasedFlowControl(c3_enabled=1, c3_pause_time=9),
                          MACControlPause(pause_time=0))]


def exercise(net, ib, roce, dev):
    """`dev` is the name of the RoCE host's link, at both of its ends."""
    ib6, roce6 = ib.at("2001:db8:1::3"), roce.at("2001:db8:2::2")
    net.gateway.run(f"""sysctl -q net.ipv6.conf.all.forwarding=1
        ip addr add 2001:db8:1::fe/64 dev ibgw0 nodad; ip addr add 2001:db8:2::1/64 dev {dev} nodad
        ibgwctl peer add ibgw0 2001:db8:2::/64""")
    ib.run(f"ip addr add {ib6.address}/64 dev ib0 nodad; ip route add 2001:db8:2::/64 dev ib0")
    roce.run(f"""ip addr add {roce6.address}/64 dev {dev} nodad
                 ip route add 2001:db8:1::/64 via 2001:db8:2::1""")
    ib.until(f"ping -c 1 -W 1 {roce6.address}")
    traffic.rping(ib6, roce6, size=3000, count=1)
    traffic.large_ping(roce, ib)
    traffic.udaddy(roce, ib)
    traffic.verbs_check(ib, roce, rounds=0)
    traffic.rping(roce, ib, size=20000, count=1)
    ib.run(f"""! socat -u /dev/null TCP:{roce.address}:9
               perfquery -C {ib.device} -x 2 1; saquery -C {ib.device} NR 2""")
    for frame in PAUSES:
        escaped = "".join(f"\\x{byte:02x}" for byte in frame)
        roce.run(f"printf '{escaped}' > /tmp/frame; socat -u /tmp/frame INTERFACE:{dev}")


def kernel_memory(node):
    """In MiB."""
    fields = re.findall(r"^(?:SUnreclaim|VmallocUsed): +(\d+)", node.run("cat /proc/meminfo"), re.M)
    return sum(map(int, fields)) / 1024


def unload_and_find_leaks(net):
    """The caller has ended its own programs."""
    if net.opensm:
        net.opensm.stop("KILL")
    net.roce.until("rmmod ibgw")
    assert re.search(r"debug_locks: +1", net.roce.run("cat /proc/lockdep_stats"))
    return net.roce.run(FIND_LEAKS)
