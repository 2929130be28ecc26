# SPDX-License-Identifier: GPL-2.0-or-later
"""Prints where the native kernel's time goes."""

import collections
import re

from ibgwlab.host import BUILD
from ibgwlab.topology.bench_netdev import by_function

DIRECTORY = BUILD / "profiles"
_LINES = 14


def _named(hits: collections.Counter[str]) -> collections.Counter[str]:
    named: collections.Counter[str] = collections.Counter()
    for address, count in hits.items():
        if address.startswith("0x"):
            address = "(programs and the host)" if int(address, 16) else "(interrupts off)"
        named[address] += count
    return named


def show(title: str, hits: collections.Counter[str], ns: float) -> None:
    """Divides `ns` for each packet among the functions. A file gets all of them, and the addresses
    within each."""
    if not hits:
        return
    hits = _named(hits)
    parts = by_function(hits)
    ours = sum(part for name, part in parts.items() if name.endswith("[ibgw]"))
    lines = [f"{part * ns:>8.1f} {name}" for name, part in parts.items()]
    head = f"{title}: {ns:.1f} ns a packet, {ours * ns:.1f} in ibgw ({hits.total()} samples)"
    print("", head, *lines[:_LINES], sep="\n", flush=True)
    DIRECTORY.mkdir(parents=True, exist_ok=True)
    (DIRECTORY / (re.sub(r"\W+", "-", title.lower()) + ".txt")).write_text("\n".join([
        head, *lines, "", *(f"{count / hits.total() * ns:>8.2f} {address}"
                            for address, count in hits.most_common()), ""]))
