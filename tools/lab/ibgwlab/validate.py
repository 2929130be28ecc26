# SPDX-License-Identifier: GPL-2.0-or-later
"""`make validate`: ibgw-validate's scenarios, through a gateway in a guest."""

from pathlib import Path
from typing import Optional

from . import host, kernels
from .host import say
from .lab import Lab
from .topology.validation import JOB_SECONDS, ValidationNet


def run(scenario: Optional[str], options: str, output: Path) -> int:
    """Returns the worst status."""
    worst = 0
    with Lab(kernels.DEFAULT) as lab:
        net = ValidationNet(lab.guest("validate", clock="steady"))
        listed = host.run(host.CHECKOUT / "tools/validate/ibgw-validate", "list")
        for name in [scenario] if scenario else [line.split()[0] for line in listed.splitlines()]:
            say(f"{name} {options}")
            job = net.launch(name, f"--html /share/{name}.html {options}")
            worst = max(worst, job.wait(JOB_SECONDS))
            print(job.output, flush=True)
            if (net.guest.share / f"{name}.html").exists():
                net.keep_page(f"{name}.html", output)
    say(f"the pages are in {output}")
    return worst
