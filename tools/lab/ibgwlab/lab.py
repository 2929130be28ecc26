# SPDX-License-Identifier: GPL-2.0-or-later
"""A set of guests and cables that end together."""

import shutil
import tempfile
from pathlib import Path
from typing import Any, Sequence

from . import coverage, kernels
from .cable import Cable, MultiqueueCable, Plug, TappedCable
from .debian import roots
from .guest import Guest
from .vm.nic import MODELS


class Lab:
    def __init__(self, kernel: str, userland: str = "host") -> None:
        self.kernel, self._userland = kernels.get(kernel), userland
        self.guests: list[Guest] = []
        self._cables: list[Cable] = []
        # Not under the checkout: the path of a Unix socket has to be short.
        self.directory = Path(tempfile.mkdtemp(prefix="ibgw-"))

    def cable(self, model: str = "virtio") -> Cable:
        """With that card at both ends."""
        kind = MultiqueueCable if MODELS[model].needs_tap else Cable
        self._cables.append(kind(self.directory, len(self._cables), MODELS[model]))
        return self._cables[-1]

    def tapped_cable(self) -> TappedCable:
        cable = TappedCable(self.directory, len(self._cables))
        self._cables.append(cable)
        return cable

    def guest(self, name: str, plugs: Sequence[Plug] = (), extra: Sequence[str] = (),
              kernel: str = "", **options: Any) -> Guest:
        """Start a guest, with the lab's kernel or another. Its first job waits for it to boot."""
        chosen = kernels.get(kernel) if kernel else self.kernel
        userland = roots.userland(self._userland, chosen.architecture)
        self.guests.append(Guest(name, chosen, userland, self.directory, plugs, extra, **options))
        return self.guests[-1]

    def __enter__(self) -> "Lab":
        return self

    def __exit__(self, *_: object) -> None:
        for guest in self.guests:
            if coverage.wanted(guest):
                coverage.collect(guest)
            guest.close()
        for cable in self._cables:
            cable.close()
        shutil.rmtree(self.directory)
