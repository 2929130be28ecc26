# SPDX-License-Identifier: GPL-2.0-or-later
"""Reads blocks of commands from the manual's pages, and runs them."""

import re

from ibgwlab.host import CHECKOUT

# A guest's user is root.
SUDO = 'sudo() { "$@"; }\n'


def path_of(page):
    found, = [CHECKOUT / "README.md"] if page == "README" else CHECKOUT.glob(
        f"Documentation/**/{page}.md")
    return found


def block(page, words):
    """The one block of code on that page that has those words."""
    path = path_of(page)
    found, = (code for code in re.findall(r"^```\w+\n(.*?)^```", path.read_text(), re.M | re.S)
              if words in code)
    return found.strip()


def follow(node, script):
    """A shell goes on after `false && true`, and a reader would not."""
    return node.run(SUDO + re.sub(r"^(.* && [^#\n]*[^#\n\\ ]) *(#.*)?$", r"\1 || exit", script,
                                  flags=re.M))
