# SPDX-License-Identifier: GPL-2.0-or-later
"""verbs-load between two nodes: one checked transfer on each of many QPs."""

from ..node import Node

PORT = 7476
KIB, MIB = 1 << 10, 1 << 20


def transfer(operation: str, client: Node, server: Node, qps: int, size: int, reads: int = 16,
             ack_timeout: int = 14) -> float:
    """Seconds. Each QP may have `reads` READ requests under way."""
    listener = server.serve(f"verbs-load serve {server.address}", PORT)
    seconds = client.run(f"ACK_TIMEOUT={ack_timeout} "
                         f"verbs-load {operation} {server.address} {qps} {size} {reads}")
    listener.check()
    return float(seconds)
