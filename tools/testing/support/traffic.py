# SPDX-License-Identifier: GPL-2.0-or-later
"""Stock programs between two nodes. Each raises an error unless the transfer succeeds."""

import contextlib
import re

import pytest

from ibgwlab.guest import wait_for

VERBS_CHECK_PORT = 7471
PERFTEST_PORT = 18515
BOTH_WAYS = pytest.mark.parametrize("client, server", [("ib", "roce"), ("roce", "ib")])


def ping(client, server, size=56):
    client.run(f"ping -c 1 -W 30 -s {size} {server.address}")


def large_ping(client, server):
    """Beyond every MTU on the way: the first echo may only teach a host its path MTU."""
    output = client.run(f"ping -c 5 -i 0.3 -W 30 -s 8000 {server.address} || true")
    assert "8008 bytes from" in output, output


def tcp(client, server):
    source = "/usr/bin/bash"
    family = "TCP6" if ":" in server.address else "TCP4"
    sink = server.start(f"socat -u {family}-LISTEN:5001,reuseaddr - | cksum")
    server.until("ss -Hltn | grep -q :5001")
    sent = client.run(f"""head -c 1000000 {source} | cksum
        head -c 1000000 {source} | socat -u - {family}:{bracketed(server.address)}:5001""")
    assert sink.check() == sent and sent.endswith(" 1000000\n")


def bracketed(address):
    return f"[{address}]" if ":" in address else address


def rping(client, server, size=65000, count=3):
    options = f"-C {count} -S {size} -a {server.address}"
    listener = server.serve(f"rping -s {options}", 7174)
    output = client.run(f"rping -c -V -v -I {client.address} {options} | cut -c -40")
    assert output.count("ping data: rdma-ping-") == count, output
    listener.check()


def small_rping(client, server):
    rping(client, server, size=64)


def _cm_example(program, port, client, server):
    listener = server.serve(f"{program} -b {server.address}", port)
    output = client.run(f"{program} -b {client.address} -s {server.address}")
    assert "data transfers complete" in output and "return status 0" in output, output
    assert "return status 0" in listener.check()


def ucmatose(client, server):
    _cm_example("ucmatose", 7471, client, server)


def udaddy(client, server):
    _cm_example("udaddy", 7174, client, server)


def perftest(program, client, server, options="-R"):
    size = "" if program == "ib_atomic_bw" else "-s 65536"
    command = f"{program} {options} -F -n 20 -t 16 {size} -d"
    # Both ends poll, and must leave the CPU to the kernel.
    listener = server.serve(f"nice {command} {server.device}", PERFTEST_PORT)
    job = client.start(f"""LD_PRELOAD=/ibgw/build/tools/second_connect.so \\
                           exec nice {command} {client.device} {server.address}""")
    job.expect("ready to connect again")
    server.wait_for_listener(PERFTEST_PORT)
    job.signal("USR1")
    output = job.check()
    assert re.search(r"^ (65536|8) +\d+ +\d", output, re.M), output
    listener.check()


def _perftest(program):
    return lambda client, server: perftest(program, client, server)


def verbs_check(client, server, rounds=1):
    listener = server.serve(f"verbs-check serve {server.address}", VERBS_CHECK_PORT)
    client.run(f"verbs-check run {server.address} {rounds}")
    listener.check()


@contextlib.contextmanager
def flood(client, server, ack_timeout=None):
    """Verified transfers that are under way, and go on until they fail or the block ends."""
    setting = f"ACK_TIMEOUT={ack_timeout}" if ack_timeout else ""
    program = f"env {setting} nice verbs-check"
    listener = server.serve(f"{program} serve {server.address}", VERBS_CHECK_PORT)
    writer = client.start(f"exec {program} run {server.address} 1000000")
    try:
        writer.expect("under way")
        yield writer
    finally:
        # rxe retries for ever, so a writer on it would not tell of the server's failure.
        if listener.ended.is_set():
            print("The flood's server has ended:", listener.output)
        writer.stop("KILL")
        listener.stop("KILL")


def see_move(writer, counter, amount, rest=0.0):
    """Waits until `counter()` has grown by `amount`, with a flood still alive. Asking takes the CPU
    from the flood, which is nice, so `rest` is the seconds between two looks."""
    enough = counter() + amount
    wait_for("the flood to move", lambda: writer.ended.wait(rest) or counter() >= enough)
    assert not writer.ended.is_set(), writer.output


IP = {"ping": ping, "tcp": tcp}
STOCK_RDMA = {"rping": rping, "ucmatose": ucmatose, "udaddy": udaddy,
              **{f"ib_{kind}_bw": _perftest(f"ib_{kind}_bw")
                 for kind in ("send", "write", "read", "atomic")}}
RDMA = {**STOCK_RDMA, "small_rping": small_rping, "verbs_check": verbs_check}


def cross(net, name, client, server):
    """Run a program by name, and see that the gateway carried it both ways."""
    before = net.stats()
    {**IP, **RDMA}[name](client, server)
    after = net.stats()
    moving = ["ipoib_rx_packets", "ipoib_tx_packets"] if name in IP else [
        "to_roce_packets", "to_ib_packets", "cm_to_roce", "cm_to_ib"]
    assert [counter for counter in moving if after[counter] == before[counter]] == []


def multicast(sender, receiver, group, joined=lambda: None):
    """mckey's sender closes its QP without waiting, which on rxe discards what is not yet sent.
    So it yields to the kernel, and posts far more than the ten that the receiver wants.
    The receiver spins, and at a higher priority it would starve the sender of a single CPU."""
    listener = receiver.start(
        f"exec chrt --idle 0 stdbuf -oL mckey -m {group} -b {receiver.address}")
    listener.expect("joined dgid")
    joined()
    sender.run(f"chrt --idle 0 mckey -m {group} -b {sender.address} -s -C 4000")
    assert "data transfers complete" in listener.check()


def ip_multicast(sender, receiver, group, joined=lambda: None):
    """Three datagrams, each of which must arrive once. The last is too large for IPoIB."""
    def interface(node):
        return "ib0" if node.device != "rxe0" else "eth0"

    if ":" in group:
        listen = f"UDP6-RECV:5002,ipv6-join-group=[{group}]:{interface(receiver)}"
        send = f"UDP6-SENDTO:[{group}]:5002,so-bindtodevice={interface(sender)}"
    else:
        listen = f"UDP4-RECV:5002,ip-add-membership={group}:{interface(receiver)}"
        send = f"UDP4-SENDTO:{group}:5002,ip-multicast-ttl=8,ip-multicast-if={sender.address}"
    listener = receiver.start(f"exec socat -u {listen} -")
    receiver.until(f"ip maddr | grep -qw {group}")
    joined()
    sender.run(f"""for word in one two $(printf %03000d 3)three; do
                       echo $word | socat -u - {send}
                   done""")
    listener.expect("three")
    listener.stop()
    assert listener.output.split()[:3] == ["one", "two", f"{3:03000}three"]
    assert listener.output.count("three") == 1


def wait_for_members(net, mgid, count):
    net.ib.until(f"[ $(saquery -C ib_a MCMR --mgid {mgid} --smkey 1 | grep -c PortGid) = {count} ]")


def both_ways(net, program=rping):
    program(net.roce, net.ib)
    program(net.ib, net.roce)
