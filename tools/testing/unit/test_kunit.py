# SPDX-License-Identifier: GPL-2.0-or-later
"""The suites in kunit/, on the debug kernel."""

import re

from ibgwlab.guest import PATIENCE
from ibgwlab.host import CHECKOUT
from support.stress import FIND_LEAKS


def test_kunit(open_lab):
    suites = [path.read_text() for path in CHECKOUT.glob("kunit/*.c")]
    written = sum(suite.count("KUNIT_CASE(") for suite in suites)
    with open_lab("debug") as lab:
        guest = lab.guest("kunit", kunit=True)
        # Loading runs every suite, so each has the patience of one command.
        results = guest.run("modprobe ibgw; cat /sys/kernel/debug/kunit/ibgw*/results; rmmod ibgw",
                            PATIENCE * len(suites))
        assert re.findall(r"^ +# .*FAILED(?:.*\n)*? +not ok.*|not ok.*", results, re.M) == []
        assert len(re.findall(r"^ {4}ok \d+", results, re.M)) == written > 0
        assert guest.run(FIND_LEAKS) == ""
        assert guest.trouble() == ""
