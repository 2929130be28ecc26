# SPDX-License-Identifier: GPL-2.0-or-later
"""Running `ibgwctl status`, with what must hold for any of its output."""

import json


def screen(node, words="", status=0):
    """Its lines, which leave room for the next prompt."""
    job = node.start(f"ibgwctl status {words} interval 0")
    assert job.wait() == status, job.output
    lines = job.output.splitlines()
    assert len(lines) < 24 and max(map(len, lines)) <= 80, job.output
    return lines


def summary(node):
    job = node.start("ibgwctl -j status interval 0")
    status, shown = job.wait(), json.loads(job.output)
    assert status == (not shown["healthy"]), job.output
    return shown
