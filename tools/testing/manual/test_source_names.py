# SPDX-License-Identifier: GPL-2.0-or-later
"""The functions and source files that the manual names in backticks exist. No guest is needed."""

import re

import pytest

from ibgwlab.host import CHECKOUT

PAGES = sorted(CHECKOUT.glob("Documentation/**/*.md"))
TOP_FOLDERS = [".ci", "Documentation", "compat", "drivers", "include", "kunit", "tools"]
FUNCTION = re.compile(r"ibgw_\w+\(\)")
# A relative path that ends as a source file or a folder does, or that starts at the top.
PATH = re.compile(r"(?!\.\./|build/)[\w.-]+(/[\w.-]+)*(\.(c|h|py|mk)|/)"
                  rf"|({'|'.join(map(re.escape, TOP_FOLDERS))})(/[\w.-]+)+")


@pytest.fixture(scope="module")
def existing():
    """Pages give a path from whichever folder they are about, so any tail of a path counts."""
    names = set()
    for path in (path for top in TOP_FOLDERS for path in [CHECKOUT / top,
                                                          *(CHECKOUT / top).rglob("*")]):
        parts = path.relative_to(CHECKOUT).parts
        tails = {"/".join(parts[start:]) for start in range(len(parts))}
        names |= tails
        if path.is_dir():
            names |= {f"{tail}/" for tail in tails}
        elif path.suffix in (".c", ".h"):
            code = re.sub(r"/\*.*?\*/", "", path.read_text(), flags=re.S)
            names |= {f"{name}()" for name in re.findall(r"\b(ibgw_\w+)\(", code)}
    return names


def missing(text, existing):
    prose = re.sub(r"^```.*?^```", "", text, flags=re.M | re.S)
    return [name for name in re.findall(r"`([^`]+)`", prose)
            if (FUNCTION.fullmatch(name) or PATH.fullmatch(name)) and name not in existing]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_names_only_what_exists(page, existing):
    assert missing(page.read_text(), existing) == []


def test_a_wrong_name_is_noticed(existing):
    right = ["ibgw_link_send()", "link/link.c", "wire/", "tools/lab/lab", "build/demo", "/etc/x.h"]
    wrong = ["ibgw_link_sent()", "wire/link.c", "ink/link.c", "wires/", "tools/lab/gone",
             "test_gone.py"]
    assert missing(" and ".join(f"`{name}`" for name in right + wrong), existing) == wrong
