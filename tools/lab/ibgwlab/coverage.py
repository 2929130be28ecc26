# SPDX-License-Identifier: GPL-2.0-or-later
"""The lines of drivers/ibgw that guests have run, by the debug kernel's gcov."""

import collections
import hashlib
import json
import os
import subprocess
from pathlib import Path

from .guest import Guest
from .host import BUILD, CHECKOUT, locked

# Set, it makes each guest on the debug kernel leave its counts.
VARIABLE = "IBGW_COVERAGE"
TESTS = "(debug or starvation or storms or chaos) and not [long"
RESULTS = BUILD / "coverage.json"
TARGETS = {"all": 0.85, "wire": 0.95}
_OBJECTS = BUILD / "debug/module"


def wanted(guest: Guest) -> bool:
    return (VARIABLE in os.environ and guest.kernel.name == "debug" and not guest.closed
            and not guest.trouble())


def _digest(name: str) -> str:
    path = CHECKOUT / name
    return hashlib.sha256(path.read_bytes()).hexdigest() if path.exists() else ""


def _load() -> dict[str, dict[str, bool]]:
    """For each file that has not changed since, whether each line was run."""
    stored = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    return {name: lines for name, (digest, lines) in stored.items() if digest == _digest(name)}


def collect(guest: Guest) -> None:
    """The kernel keeps a module's counts after it is unloaded. Its files report a size of 0."""
    guest.run(f"""cd /sys/kernel/debug/gcov{_OBJECTS} || exit 0
        python3 -Sc 'import glob
for path in glob.glob("drivers/**/*.gcda", recursive=True):
    with open("/share/" + path.replace("/", "+"), "wb") as copy:
        copy.write(open(path, "rb").read())'""")
    counts = list(guest.share.glob("*.gcda"))
    if not counts:
        return
    for path in counts:
        path.with_suffix(".gcno").symlink_to(_OBJECTS / f"{path.stem.replace('+', '/')}.gcno")
    reports = subprocess.check_output(["gcov", "--json-format", "--stdout", *counts],
                                      cwd=guest.share, text=True).splitlines()
    with locked(RESULTS):
        files = _load()
        for entry in (entry for report in reports for entry in json.loads(report)["files"]):
            name = os.path.relpath(entry["file"], _OBJECTS)
            for line in entry["lines"] if name.startswith("drivers/") else []:
                lines, number = files.setdefault(name, {}), str(line["line_number"])
                lines[number] = lines.get(number, False) or line["count"] > 0
        RESULTS.write_text(json.dumps({name: (_digest(name), lines)
                                       for name, lines in files.items()}))


def report() -> bool:
    """Returns whether the targets are met."""
    parts: dict[str, list[bool]] = collections.defaultdict(list)
    for name, lines in sorted(_load().items()):
        # A subfolder counts toward its layer, which follows drivers/ibgw.
        parts[Path(name).parent.parts[:3][-1]] += lines.values()
    parts["all"] = [was_run for lines in parts.values() for was_run in lines]
    for part, were_run in parts.items():
        goal = f"  (goal: {TARGETS[part]:.0%})" if part in TARGETS else ""
        print(f"{part:<10}{sum(were_run):>6} of{len(were_run):>6}"
              f"{sum(were_run) / len(were_run):>8.1%}{goal}")
    print(f"\n{RESULTS} has every line.")
    return all(sum(parts[part]) >= target * len(parts[part]) for part, target in TARGETS.items())
