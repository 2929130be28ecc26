# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs the benchmarks: the parts that are named, or all of them."""

import argparse
import functools
import sys
from typing import Callable, Optional

from ibgwlab import host
from ibgwlab.debian import packages

from . import (doctor, failover, figures, incast, mismatch, native, packet_cost, peers, realtime,
               relay, shares, sharing, transfers)

Part = Callable[[], Optional[list[figures.Figure]]]

_PARTS: dict[str, Part] = {
    "native": native.run, "guest": packet_cost.run, "transfers": transfers.run,
    "sharing": sharing.run, "relay": relay.run, "connections": relay.run_connections,
    "peers": peers.run, "shares": shares.run, "incast": incast.run, "mismatch": mismatch.run,
    "failover": failover.run, "doctor": doctor.run}


def _run(options: argparse.Namespace) -> None:
    parts: dict[str, Part] = {"realtime": functools.partial(realtime.run, options), **_PARTS}
    if set(options.only) - set(parts):
        raise host.LabError(f"the parts are {', '.join(parts)}")
    packages.install("test")
    found = [figure for name in options.only or parts for figure in parts[name]() or []]
    if found:
        figures.report(found, complete=not sys.argv[1:])


def main() -> int:
    parser = argparse.ArgumentParser(prog="lab bench", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="PART", help=", ".join(["realtime", *_PARTS]))
    realtime.add_options(parser)
    options = parser.parse_args()
    return host.exit_status(lambda: _run(options))


sys.exit(main())
