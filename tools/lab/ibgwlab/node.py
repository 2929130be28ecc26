# SPDX-License-Identifier: GPL-2.0-or-later
"""A host of a topology: a whole guest, or a network namespace in one."""

import json
from dataclasses import dataclass, replace
from typing import Any

from .guest import PATIENCE, Guest, Job


@dataclass
class Node:
    guest: Guest
    namespace: str = ""
    address: str = ""
    device: str = ""

    def at(self, address: str) -> "Node":
        """The same host, by another of its addresses."""
        return replace(self, address=address)

    def start(self, script: str) -> Job:
        return self.guest.start(f"setns /run/netns/{self.namespace}; {script}" if self.namespace
                                else script)

    def run(self, script: str, timeout: float = PATIENCE) -> str:
        return self.start(script).check(timeout)

    def json(self, script: str) -> Any:
        return json.loads(self.run(script))

    def until(self, condition: str) -> None:
        """Wait for a shell condition to hold."""
        self.run(f"set +o pipefail; until {condition}; do sleep 0.25; done")

    def serve(self, script: str, port: int) -> Job:
        """Start an rdma_cm server, and wait until it listens."""
        job = self.start(f"exec {script}")
        self.wait_for_listener(port)
        return job

    def wait_for_listener(self, port: int) -> None:
        # Asking takes the CPU from the server, so it has some time first.
        self.run(f"""listening='LISTEN[[:print:]]*src-addr [^ ]*:{port} '
            until sleep 0.15; [[ $(rdma resource show cm_id) =~ $listening ]]; do :; done""")

    def guid(self, device: str = "") -> str:
        text = self.run(f"cat /sys/class/infiniband/{device or self.device}/node_guid")
        return "0x" + text.strip().replace(":", "")

    def adopt_ipoib(self, name: str = "ib0") -> None:
        """Give this node the IPoIB interface of its HCA. They all start outside."""
        move = f"netns {self.namespace}" if self.namespace else ""
        self.guest.run(f"""
            for path in /sys/class/net/*/address; do
                read -r address < $path
                [[ ${{address//:}} != *{self.guid()[2:]} ]] || found=${{path%/*}}
            done
            ip link set ${{found##*/}} {move} name {name}""")

    def counters(self) -> dict[str, int]:
        """Those of this node's RDMA device."""
        found, = self.json(f"rdma -j statistic show link {self.device}/1")
        return {name: value for name, value in found.items() if isinstance(value, int)}
