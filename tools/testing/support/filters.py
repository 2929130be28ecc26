# SPDX-License-Identifier: GPL-2.0-or-later
"""Frame filters for tapped cables. They know the link's frames from link-protocol.md."""

import contextlib
import random
import struct

from support import packets

_FRAME = struct.Struct(">BBHIIHHHH")
_FLOW_CONTROL_TYPES, _PACKET_TYPE = (2, 4), 3
_BODY = 14 + _FRAME.size


def ib_in_frame(frame):
    """The InfiniBand packet that a link's frame holds whole, or None."""
    if frame[12:14] != b"\x88\xb5":
        return None
    _, kind, body_len, _, _, _, _, packet_len, _ = _FRAME.unpack_from(frame, 14)
    return frame[_BODY:][:body_len] if kind == _PACKET_TYPE and body_len == packet_len else None


def is_flow_control(frame):
    return frame[12:14] == b"\x88\xb5" and frame[15] in _FLOW_CONTROL_TYPES


def without_body(frame):
    """A flow control frame that returns no credits, and leaves no gap in the sequence."""
    return frame[:16] + bytes(2) + frame[18:_BODY]


def with_ib(frame, packet):
    fields = list(_FRAME.unpack_from(frame, 14))
    fields[2] = fields[7] = len(packet)
    return frame[:14] + _FRAME.pack(*fields) + packet


@contextlib.contextmanager
def filtering(cable, frame_filter):
    cable.filter = frame_filter
    try:
        yield frame_filter
    finally:
        cable.filter = None


class Once:
    """Changes the first frame from one end for which `change` returns something."""

    def __init__(self, end, change):
        self.end, self.change, self.done = end, change, False

    def __call__(self, end, frame):
        changed = self.change(frame) if end == self.end and not self.done else None
        self.done |= bool(changed)
        return changed or frame


class Loss:
    def __init__(self, share):
        self.share, self.lost, self._random = share, [0, 0], random.Random(1)

    def __call__(self, end, frame):
        if self._random.random() >= self.share:
            return frame
        self.lost[end] += 1
        return None


class RoceWatch:
    def __init__(self, end):
        self.end, self.seen = end, []

    def __call__(self, end, frame):
        if end == self.end and (packet := packets.roce_in_frame(frame)):
            self.seen.append(packet)
        return frame
