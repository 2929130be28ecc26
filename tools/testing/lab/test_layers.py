# SPDX-License-Identifier: GPL-2.0-or-later
"""`make lint` notices each breach of the rules for the module's shape."""

import shutil

import pytest

from ibgwlab import layers

FUNCTION = "\n{}(void)\n{{\n}}\n"


@pytest.fixture
def module(tmp_path):
    return shutil.copytree(layers.MODULE, tmp_path / "ibgw")


@pytest.mark.parametrize("file, addition, complaint", [
    ("gateway/state/host.c", '#include "gateway/rdma/flow.h"', "includes gateway/rdma/flow.h"),
    ("gateway/cache/flow_cache.h", '#include "../state/peer.h"', "includes gateway/state/peer.h"),
    ("wire/crc.c", "#include <link/link.h>", "includes link/link.h"),
    ("gateway/spare/file.c", "", "gateway/spare/: has no place"),
    ("link/link.c", FUNCTION.format("static struct sk_buff *find"), "find() lacks the prefix"),
    ("link/link.c", FUNCTION.format("static void\nibgw_peer_put"), "ibgw_peer_put() is defined in"),
    ("link/extra.c", FUNCTION.format("void ibgw_extra"), "has no header of its own")])
def test_a_breach_is_the_only_complaint(module, file, addition, complaint):
    (module / file).parent.mkdir(exist_ok=True)
    with (module / file).open("a") as source:
        source.write(addition)
    [found] = layers.check(module).splitlines()
    assert complaint in found


def test_a_folder_may_have_thirty_files(module):
    folder = module / "gateway/lib"
    for number in range(len(list(folder.iterdir())), 30):
        (folder / f"{number}.h").touch()
    assert layers.check(module) == ""
    (folder / "30.h").touch()
    assert layers.check(module) == "gateway/lib/: has 31 files, and may have 30"
