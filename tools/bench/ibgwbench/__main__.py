# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the benchmarks: the parts that are named, or all of them."""

import argparse
import sys
from typing import Callable, Optional, Sequence

from ibgwlab import host
from ibgwlab.debian import packages

from . import (doctor, failover, figures, incast, mismatch, native, packet_cost, peers, relay,
               shares, sharing, transfers)

_PARTS: dict[str, Callable[[], Optional[list[figures.Figure]]]] = {
    "native": native.run, "guest": packet_cost.run, "transfers": transfers.run,
    "sharing": sharing.run, "relay": relay.run, "connections": relay.run_connections,
    "peers": peers.run, "shares": shares.run, "incast": incast.run, "mismatch": mismatch.run,
    "failover": failover.run, "doctor": doctor.run}


def _run(only: Sequence[str]) -> None:
    if set(only) - set(_PARTS):
        raise host.LabError(f"the parts are {', '.join(_PARTS)}")
    packages.install("test")
    found = [figure for name in only or _PARTS for figure in _PARTS[name]() or []]
    if found:
        figures.report(found)


def main() -> int:
    parser = argparse.ArgumentParser(prog="lab bench", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="PART", help=", ".join(_PARTS))
    only = parser.parse_args().only
    return host.exit_status(lambda: _run(only))


sys.exit(main())
