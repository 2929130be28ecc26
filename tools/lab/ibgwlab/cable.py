# SPDX-License-Identifier: GPL-2.0-or-later
"""Cables between guests' network cards, over sockets or taps. No frame leaves this machine."""

import os
import select
import socket
import threading
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Callable, Optional

from . import taps
from .host import LabError
from .vm.nic import PLAIN, Nic

# Given the end that a frame came from, and the frame, returns what to deliver, if anything.
FrameFilter = Callable[[int, bytes], Optional[bytes]]

_LARGEST_FRAME = 65536
_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class Plug:
    """One end of a cable, as QEMU takes it."""
    local: Path
    remote: Path
    mac: str
    nic: Nic = PLAIN
    # In place of the sockets, a tap's descriptor for each of the card's queues.
    tap: tuple[int, ...] = ()


class Cable:
    def __init__(self, directory: Path, number: int, nic: Nic = PLAIN) -> None:
        self._paths = [directory / f"cable{number}-{end}" for end in (0, 1)]
        self._number, self._nic = number, nic

    def _remote(self, end: int) -> Path:
        return self._paths[1 - end]

    def plug(self, end: int) -> Plug:
        return Plug(self._paths[end], self._remote(end), f"52:54:00:00:{self._number:02x}:0{end}",
                    self._nic)

    def replug(self, end: int) -> Plug:
        """For another guest, in place of one that has ended."""
        self._paths[end].unlink(missing_ok=True)
        return self.plug(end)

    def close(self) -> None:
        pass


class MultiqueueCable(Cable):
    """A cable for cards that need a tap. It takes a user namespace, and access to /dev/net/tun."""

    def __init__(self, directory: Path, number: int, nic: Nic) -> None:
        super().__init__(directory, number, nic)
        try:
            self._taps = taps.open_pair(nic.queues)
        except OSError as error:
            raise LabError(f"the lab cannot make taps in a namespace of its own: {error}") from None

    def plug(self, end: int) -> Plug:
        return replace(super().plug(end), tap=tuple(self._taps[end]))

    def close(self) -> None:
        for descriptor in self._taps[0] + self._taps[1]:
            os.close(descriptor)


class TappedCable(Cable):
    """A cable through this process, which can watch, change, lose and inject frames."""

    def __init__(self, directory: Path, number: int) -> None:
        super().__init__(directory, number)
        self.filter: Optional[FrameFilter] = None
        self._closed = False
        self._sockets = [socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) for _ in (0, 1)]
        for end, tap in enumerate(self._sockets):
            tap.bind(str(self._remote(end)))
        self._thread = threading.Thread(target=self._forward, daemon=True)
        self._thread.start()

    def _remote(self, end: int) -> Path:
        return self._paths[end].with_suffix(".tap")

    def deliver(self, end: int, frame: bytes) -> None:
        """Make `frame` arrive at `end`."""
        try:
            self._sockets[end].sendto(frame, str(self._paths[end]))
        except (FileNotFoundError, ConnectionRefusedError):
            pass  # Nothing is plugged in there.

    def _forward(self) -> None:
        while not self._closed:
            for tap in select.select(self._sockets, [], [], _POLL_SECONDS)[0]:
                end, frame_filter = self._sockets.index(tap), self.filter
                arrived = tap.recv(_LARGEST_FRAME)
                frame = frame_filter(end, arrived) if frame_filter else arrived
                if frame is not None:
                    self.deliver(1 - end, frame)

    def close(self) -> None:
        self._closed = True
        self._thread.join()
        for tap in self._sockets:
            tap.close()
