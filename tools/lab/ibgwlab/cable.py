# SPDX-License-Identifier: GPL-2.0-or-later
"""Cables between guests' network cards, over Unix sockets. No frame leaves this machine."""

import select
import socket
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Optional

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


class Cable:
    def __init__(self, directory: Path, number: int) -> None:
        self._paths = [directory / f"cable{number}-{end}" for end in (0, 1)]
        self._number = number

    def _remote(self, end: int) -> Path:
        return self._paths[1 - end]

    def plug(self, end: int) -> Plug:
        return Plug(self._paths[end], self._remote(end), f"52:54:00:00:{self._number:02x}:0{end}")

    def replug(self, end: int) -> Plug:
        """For another guest, in place of one that has ended."""
        self._paths[end].unlink(missing_ok=True)
        return self.plug(end)

    def close(self) -> None:
        pass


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
