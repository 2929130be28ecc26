# SPDX-License-Identifier: GPL-2.0-or-later
"""The rules for the module's shape, which `make lint` keeps. architecture.md gives the reasons."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Iterator

from .host import CHECKOUT

MODULE = CHECKOUT / "drivers/ibgw"
MOST_FILES = 30

# Top first. A file may include the headers of its own folder, and of those after it.
FOLDERS = [
    ".", "netlink",
    "relay", "relay/cm", "relay/stream", "relay/staging", "relay/session", "relay/datagram",
    "relay/core", "relay/helper",
    "gateway", "gateway/rdma", "gateway/control", "gateway/ipoib", "gateway/io", "gateway/state",
    "gateway/cache", "gateway/lib",
    "qos", "switch",
    "hca", "hca/queue", "hca/memory", "hca/core",
    "transport", "mgmt", "link", "link/lib", "wire"]
# The tracepoints serve every layer.
_SHARED = {"trace.h"}

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">]+)[">]', re.M)
_COMMENT = re.compile(r"/\*.*?\*/", re.S)
# Kernel style puts a function's name at the margin or after its type, and its brace alone.
_FUNCTION = re.compile(r"^(?P<type>(?:\w[^\n(;]*\s\**)?)(?P<name>[a-z_]\w*)\([^;{}]*\)\n\{", re.M)


def _code(path: Path) -> str:
    return _COMMENT.sub("", path.read_text())


def _included(root: Path, path: Path) -> Iterator[Path]:
    """The module's own headers among those that the file includes."""
    for name in _INCLUDE.findall(_code(path)):
        for base in path.parent, root:
            if (base / name).exists():
                yield (base / name).resolve().relative_to(root)
                break


def _folder_complaints(files: list[Path]) -> Iterator[str]:
    folders = [str(file.parent) for file in files]
    for folder in dict.fromkeys(folders):
        if folder not in FOLDERS:
            yield f"{folder}/: has no place in the order of layers"
        if folders.count(folder) > MOST_FILES:
            yield f"{folder}/: has {folders.count(folder)} files, and may have {MOST_FILES}"


def _include_complaints(root: Path, file: Path) -> Iterator[str]:
    if str(file.parent) not in FOLDERS:
        return
    above = FOLDERS[:FOLDERS.index(str(file.parent))]
    for header in _included(root, root / file):
        if str(header.parent) in above and str(header) not in _SHARED:
            yield f"{file}: includes {header}, which is in a layer above it"


def _function_complaints(root: Path, files: list[Path]) -> Iterator[str]:
    # A file and its header count as one, since a header may have stubs for a configuration.
    owners = defaultdict(set)
    for file in files:
        functions = list(_FUNCTION.finditer(_code(root / file)))
        for function in functions:
            owners[function["name"]].add(file.with_suffix(""))
            if not function["name"].startswith("ibgw_"):
                yield f"{file}: {function['name']}() lacks the prefix ibgw_"
        # Netlink's handlers are declared in the generated header.
        exported = [function["name"] for function in functions if "static" not in function["type"]
                    and not re.match(r"ibgw_nl_(\w+_(doit|dumpit|start|done))$", function["name"])]
        if exported and not (root / file).with_suffix(".h").exists():
            yield f"{file}: exports {exported[0]}(), but has no header of its own"
    for name, places in owners.items():
        if len(places) > 1:
            yield f"{name}() is defined in {' and '.join(sorted(map(str, places)))}"


def check(root: Path = MODULE) -> str:
    root = root.resolve()
    files = sorted(path.relative_to(root) for path in root.rglob("*.[ch]")
                   if not path.name.endswith(".mod.c"))
    return "\n".join([*_folder_complaints(files),
                      *(line for file in files for line in _include_complaints(root, file)),
                      *_function_complaints(root, files)])


if __name__ == "__main__":
    print(check())
