# SPDX-License-Identifier: GPL-2.0-or-later
"""`make ynl`: the UAPI header, the policies and the table of operations, from the netlink spec.

Linux's own generator writes them. It gets a copy of the spec, adjusted for what the generator of
Linux 6.12 cannot do.
"""

import importlib
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

from . import kernels
from .debian import packages
from .host import CHECKOUT, LabError, run, say

_SPEC = "Documentation/netlink/ibgw.yaml"
# Each file, with the generator's mode and form.
_OUTPUTS = {
    "include/uapi/linux/ibgw.h": ("uapi", "--header"),
    "drivers/ibgw/netlink/family_gen.h": ("kernel", "--header"),
    "drivers/ibgw/netlink/family_gen.c": ("kernel", "--source"),
}
# The generator takes only a spec that says this. The files get ibgw's own licence back.
_GENERATORS_LICENCE = "((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)"
_LICENCES = {"uapi": "GPL-2.0-or-later WITH Linux-syscall-note", "kernel": "GPL-2.0-or-later"}


def _expand_subsets(spec: dict[str, Any]) -> None:
    """The generator ignores the checks that a subset adds, so each becomes a set of its own."""
    sets = {group["name"]: group for group in spec["attribute-sets"]}
    for group in sets.values():
        if "subset-of" in group:
            whole = {item["name"]: {**item, "value": number} for number, item
                     in enumerate(sets[group.pop("subset-of")]["attributes"], 1)}
            group["name-prefix"] = f"{spec['name']}-a-"
            group["attributes"] = [{**whole[item["name"]], **item} for item in group["attributes"]]


def _take_length_ranges(spec: dict[str, Any]) -> dict[str, str]:
    """The generator has no policy for a binary with two limits. Returns ours, by attribute."""
    policies = {}
    for item in (item for group in spec["attribute-sets"] for item in group["attributes"]):
        if item["type"] == "binary" and "max-len" in item.get("checks", {}):
            checks = item.pop("checks")
            name = f"{spec['name']}-a-{item['name']}".upper().replace("-", "_")
            policies[name] = (f"NLA_POLICY_RANGE(NLA_BINARY, {checks.get('min-len', 0)}, "
                              f"{checks['max-len']})")
    return policies


def _generate(name: str, mode: str, form: str) -> str:
    # Not at the top: the lab runs before it has installed its packages.
    yaml = importlib.import_module("yaml")
    spec = yaml.safe_load((CHECKOUT / _SPEC).read_text())
    policies = {}
    if mode == "kernel":
        _expand_subsets(spec)
        policies = _take_length_ranges(spec)
        # For a legacy family, their table would be static and unused. family.c has it.
        del spec["mcast-groups"]

    source = kernels.source()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        copy, output = root / _SPEC, root / Path(name).name
        copy.parent.mkdir(parents=True)
        copy.write_text(f"# SPDX-License-Identifier: {_GENERATORS_LICENCE}\n{yaml.safe_dump(spec)}")
        # It wants the schema one folder up, and searches upward for MAINTAINERS without end.
        shutil.copy(source / f"Documentation/netlink/{spec['protocol']}.yaml", copy.parents[1])
        (root / "MAINTAINERS").touch()
        run(sys.executable, "-B", source / "tools/net/ynl/ynl-gen-c.py", "--mode", mode, form,
            "--spec", copy, "-o", output)
        text = output.read_text().replace(_GENERATORS_LICENCE, _LICENCES[mode])

    for attribute, policy in policies.items() if form == "--source" else ():
        text, count = re.subn(rf"(?<=\[{attribute}\] = )\{{ \.type = NLA_BINARY, \}}", policy, text)
        if count != text.count(f"[{attribute}] = "):
            raise LabError(f"the generator has written an unknown policy for {attribute}")
    return text


def check() -> str:
    """Names the files that do not follow from the spec."""
    return "\n".join(f"{name} differs from what {_SPEC} gives; run `make ynl`"
                     for name, options in _OUTPUTS.items()
                     if (CHECKOUT / name).read_text() != _generate(name, *options))


def regenerate() -> None:
    packages.install("test")
    for name, options in _OUTPUTS.items():
        path, text = CHECKOUT / name, _generate(name, *options)
        if not path.exists() or path.read_text() != text:
            path.write_text(text)
            say(f"wrote {name}")
