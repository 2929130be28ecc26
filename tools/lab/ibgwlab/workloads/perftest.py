# SPDX-License-Identifier: GPL-2.0-or-later
"""Stock perftest in a guest with one CPU, whose time is its count of instructions."""

import itertools
import re
from typing import Sequence

from ..guest import Job, wait_for
from ..node import Node

MESSAGE = 65536
# 537 ms, as reliability.md advises. Debian 13's perftest would ask for 67 ms, and rxe
# would then repeat packets that only wait for a slow link.
ACK_TIMEOUT = 17
_ports = itertools.count(18601)


def type_of_service(priority: int) -> int:
    """The priority's default DSCP, and ECT(0)."""
    return (26 if priority == 3 else priority << 3) << 2 | 2


def connect(program: str, client: Node, server: Node,
            ack_timeout: int = ACK_TIMEOUT) -> tuple[Job, Job]:
    """The client and the server, which both rest once they are connected. The client connects a
    second time without waiting for its server to listen again. On one CPU, priority orders
    the two."""
    port = next(_ports)
    command = f"{program} -u {ack_timeout} -R -F -p {port}"
    listener = server.serve(f"nice -n -2 {command}", port)
    # The reader preempts the client, so that it stops before it starts its clock. Until then the
    # reader must not write, which would put it to sleep.
    job = client.start(f"""
        (echo $BASHPID; exec stdbuf -oL {command} {server.address}) | chrt --fifo 1 bash -c '
            read -r pid
            while IFS= read -r line && said+=("$line") && [[ $line != *#bytes* ]]; do :; done
            kill -STOP $pid; printf "%s\\n" "${{said[@]}}"
            while IFS= read -r line; do echo "$line"; done'""")
    job.expect("#bytes")
    server.guest.run(f"pkill -STOP -f '^ib_.* -p {port}$'")
    return job, listener


def release(jobs: Sequence[Job], servers: bool = True) -> None:
    """All start together. They poll, and so must yield to the kernel."""
    ports = "|".join({port for job in jobs for port in re.findall(r"-F -p (\d+)", job.script)})
    jobs[0].guest.run(f"""pids=$(pgrep -f '^ib_.* -p ({ports})( {'|$' * servers})')
                          for pid in $pids; do chrt --idle -p 0 $pid; done; kill -CONT $pids""")


def bandwidth(kind: str, client: Node, server: Node, count: int = 200) -> float:
    """MiB/s."""
    jobs = connect(f"ib_{kind}_bw -N -s {MESSAGE} -n {count}", client, server)
    # The server has no part in these operations, and would only poll.
    release(jobs, servers=False)
    found = wait_for("perftest's result", lambda: re.search(
        rf"^ {MESSAGE} +{count} +\S+ +(\S+) ", jobs[0].output, re.M))
    for job in jobs:
        job.stop("KILL")
    return float(found[1])
