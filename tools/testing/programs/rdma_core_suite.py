# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs rdma-core's tests, with their own arguments, and prints `RESULT NAME OUTCOME` for each.

Each has a process of its own, since the pyverbs of rdma-core 56 crashes partway through them all.
"""

import os
import sys
import unittest

from args_parser import parser

OUTCOMES = ["ok", "skipped", "failed"]


def flatten(suite):
    for test in suite:
        yield from flatten(test) if isinstance(test, unittest.TestSuite) else [test]


def run(test):
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    for _, text in result.errors + result.failures + result.skipped:
        print(text, flush=True)
    return OUTCOMES.index("failed" if not result.wasSuccessful() else
                          "skipped" if result.skipped else "ok")


parser.parse_args()
names = sys.argv[1:] or sorted(name[:-3] for name in os.listdir("tests") if name.startswith("test_")
                               and not any(vendor in name for vendor in ("mlx5", "efa", "cuda")))
for test in flatten(unittest.defaultTestLoader.loadTestsFromNames(f"tests.{name}"
                                                                  for name in names)):
    if not os.fork():
        os._exit(run(test))
    status = os.waitstatus_to_exitcode(os.wait()[1])
    print("RESULT", test.id().removeprefix("tests."),
          OUTCOMES[status] if status in range(len(OUTCOMES)) else "failed", flush=True)
