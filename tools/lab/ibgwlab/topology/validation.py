# SPDX-License-Identifier: GPL-2.0-or-later
"""ibgw-validate's hosts on the uplinks of a Bottleneck, and its server on each InfiniBand host."""

import json
import shutil
from pathlib import Path
from typing import Any

from ..guest import Guest, Job
from ..host import LabError
from .bottleneck import Bottleneck

RATE = "100mbit"
ROUTER = "198.51.100.1"
# So many simulated hosts are on eth0. One more, the victim, is on eth2 or eth0.
SENDERS = 8
_FIRST_HOST = 101
_VICTIM = f"198.51.100.{_FIRST_HOST + SENDERS}"
_PORT = 18910
JOB_SECONDS = 1200


class ValidationNet(Bottleneck):
    def __init__(self, guest: Guest, hosts: int = 2) -> None:
        super().__init__(guest, hosts)
        self.set_rates(ports=RATE, uplinks=RATE, roce_hosts="none")
        self.set_control(pfc=True, dcqcn=True)
        # ibgw-validate honours pause frames itself.
        guest.run("\n".join(f"ibgwctl qdisc del {name}" for name in self.uplinks))
        self.gateway.run(f"""ip route add {_VICTIM} dev eth2
            for last in {{{_FIRST_HOST}..{_FIRST_HOST + SENDERS}}}; do
                ibgwctl peer add ibgw0 198.51.100.$last
            done""")
        for node in self.ib:
            node.serve("ibgw-validate serve", _PORT)
        self.net.wait_for_peer(_VICTIM)

    def set_control(self, pfc: bool, dcqcn: bool) -> None:
        self.gateway.run(f"""dcb pfc set dev ibgw0 prio-pfc 3:{'on' if pfc else 'off'}
                             ibgwctl congestion set ibgw0 {'on' if dcqcn else 'off'}""")

    def launch(self, scenario: str, options: str = "", senders: int = SENDERS) -> Job:
        """`senders` converge on one receiver, in whichever direction the options give."""
        inbound = "--reverse" in options or "read" in options
        near = f"198.51.100.{_FIRST_HOST}-{_FIRST_HOST + (0 if inbound else senders - 1)}"
        far = ",".join(node.address for node in self.ib)
        places = f"--interface eth0 --via {ROUTER} --from {near} --to {far}"
        if scenario == "victim":
            places += (f" --interface eth2 --via {ROUTER} --from {_VICTIM}" if inbound else
                       f" --from {_VICTIM}")
            self.gateway.run(f"ip route replace {_VICTIM} dev {'eth2' if inbound else 'eth0'}")
        if scenario != "loss" and scenario != "ring":
            places += f" --flows {senders}"
        return self.guest.start(f"exec ibgw-validate run {scenario} {places} --rate {RATE} "
                                f"{options}")

    def report(self, scenario: str, options: str = "", senders: int = SENDERS) -> Any:
        """The scenario's JSON report, even if it reached its time limit."""
        job = self.launch(scenario, f"--json {options}", senders)
        job.wait(JOB_SECONDS)
        reports = [line for line in job.output.splitlines() if line.startswith("{")]
        if not reports:
            raise LabError(job.output)
        return json.loads(reports[0])

    def keep_page(self, name: str, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        shutil.move(self.guest.share / name, directory / name)
