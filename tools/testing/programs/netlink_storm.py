# SPDX-License-Identifier: GPL-2.0-or-later
"""Random netlink requests, in a guest: netlink_storm.py SPECIFICATION.json FAMILY SEED COUNT

They are for ibgw's family, its qdisc and its dcbnl. Most follow the specification closely enough
to succeed, so that the rest meet gateways in many states. It prints how each kind ended.
"""

import collections
import json
import os
import random
import socket
import struct
import sys

REQUEST, ACK, REPLACE, DUMP, CREATE, NESTED = 1, 4, 0x100, 0x300, 0x400, 0x8000
ERROR, DONE, NEW_QDISC, DEL_QDISC, SET_DCB = 2, 3, 36, 37, 79
NETLINK_GENERIC, ROOT_QDISC = 16, 0xffffffff
DCB_IEEE, DCB_SET, DCB_DEL = 13, 20, 27
# The number and length of ETS, PFC and buffers.
DCB_PARTS = {1: 59, 2: 136, 8: 44}
WIDTHS = {"u8": 1, "u16": 2, "u32": 4, "u64": 8}
LIKELY = {"mtu": [256, 1024, 4096], "vlan": [0, 0, 1, 2], "pkey": range(1, 5), "port": [1, 1, 2, 9],
          "prefix-len": [24, 30, 64], "rate": [0, 10**6, 10**9], "service": [1, 2, 4420],
          "message": [8192, 65536], "size": [1 << 17, 1 << 24], "stall-ms": [0, 600, 5000]}
OFTEN_ABSENT = {"prefix-len", "share", "vlan", "id", "domain"}

spec = json.load(open(sys.argv[1]))
family, seed, count = map(int, sys.argv[2:])
rng = random.Random(seed)
known = {item["name"]: (number, item) for group in spec["attribute-sets"] if group["name"] == "ibgw"
         for number, item in enumerate(group["attributes"], 1)}
generic, route = (socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, kind)
                  for kind in (NETLINK_GENERIC, socket.NETLINK_ROUTE))


def attribute(number, value):
    return struct.pack("HH", 4 + len(value), number) + value + bytes(-len(value) % 4)


def interface(prefix):
    names = socket.if_nameindex()
    return rng.choice([pair for pair in names if pair[1].startswith(prefix)] or names)


def value_of(name, item):
    if item["type"] == "string":
        return rng.choice([b"gw0", b"gw1", b"gw2", b"spare", b"gw0_ib"]) + b"\0"
    if item["type"] == "binary":
        return rng.choice([bytes([10, 0, rng.randrange(3)]), b"\xfd" + bytes(14)]) + bytes(
            [rng.choice([0, 0, 1, 2, 3])])
    width = WIDTHS.get(item["type"], 0)
    if rng.random() < 0.1:
        number = (1 << rng.randrange(8 * width + 1)) - rng.randrange(2)
    elif name.endswith("ifindex"):
        number = interface("gw" if name == "ifindex" else "cable")[0]
    else:
        number = rng.choice(LIKELY.get(name, [0, 1, 1, 2, 3, 7, 64, 4096, 1 << 20]))
    return (number % 256**width).to_bytes(width, sys.byteorder)


def attributes(names):
    share = 3 / len(names) if len(names) > 4 else 0.85
    chosen = [name for name in names if rng.random() < (
        0.97 if name in ("ifindex", "address") else 0.3 if name in OFTEN_ABSENT else share)]
    if rng.random() < 0.05:
        chosen.append(rng.choice(list(known)))
    return b"".join(attribute(known[name][0], value_of(name, known[name][1])) for name in chosen)


def damaged(body, start):
    if rng.random() > 0.1 or len(body) <= start:
        return body
    place = rng.randrange(start, len(body))
    return body[:place] + rng.choice([b"", rng.randbytes(1) + body[place + 1:],
                                      rng.randbytes(40)])


def generic_request():
    number, operation = rng.choice(list(enumerate(spec["operations"]["list"], 1)))
    # Removing a gateway is slow, and leaves little to try.
    if operation["name"] == "gateway-del" and rng.random() < 0.85:
        return generic_request()
    form = rng.choice([form for form in ("do", "dump") if form in operation] or ["do"])
    names = operation.get(form, {}).get("request", {}).get("attributes", ["ifindex"])
    body = damaged(struct.pack("BBH", number, 1, 0) + attributes(names), 0)
    return operation["name"], generic, family, DUMP if form == "dump" else ACK, body


def qdisc_request():
    header = struct.pack("BxxxiIII", 0, interface("cable")[0], 0, ROOT_QDISC, 0)
    if rng.random() < 0.3:
        return "qdisc-del", route, DEL_QDISC, ACK, header
    names = rng.choice([["ifindex", "rate", "pause-mode"], ["rate", "size"]])
    options = damaged(attributes(names), 0)
    return ("qdisc-new", route, NEW_QDISC, ACK | CREATE | REPLACE,
            header + attribute(1, b"ibgw\0") + attribute(2, options))


def dcb_request():
    number, length = rng.choice(list(DCB_PARTS.items()))
    values = bytearray(length)
    for _ in range(rng.randrange(4)):
        values[rng.randrange(length)] = rng.choice([1, 2, 7, 8, 100, 255])
    entry = struct.pack("BBH", rng.choice([1, 5, 5, 9]), rng.randrange(9), rng.randrange(66))
    part = rng.choice([attribute(number, values), attribute(3 | NESTED, attribute(1, entry))])
    return ("dcb", route, SET_DCB, ACK,
            struct.pack("BBH", 0, rng.choice([DCB_SET, DCB_SET, DCB_DEL]), 0)
            + attribute(1, os.fsencode(interface("gw")[1]) + b"\0") + attribute(DCB_IEEE, part))


def ask(sequence, channel, kind, flags, body):
    """Returns the errno. Captures and events bring other messages."""
    channel.send(struct.pack("IHHII", 16 + len(body), kind, REQUEST | flags, sequence, 0) + body)
    while True:
        data = channel.recv(1 << 16)
        while data:
            length, kind, _, answered, _, code = struct.unpack_from("IHHIIi", data)
            if answered == sequence and kind in (ERROR, DONE):
                return -code
            data = data[length + -length % 4:]


endings = collections.defaultdict(collections.Counter)
for sequence in range(1, count + 1):
    name, *request = rng.choices([generic_request, qdisc_request, dcb_request], [20, 1, 2])[0]()
    endings[name][ask(sequence, *request)] += 1
    if name.startswith("capture") and rng.random() < 0.5:
        generic.close()
        generic = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_GENERIC)
print(json.dumps(endings))
