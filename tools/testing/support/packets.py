# SPDX-License-Identifier: GPL-2.0-or-later
"""Packets built and checked without our C code: by scapy, by zlib and by tshark."""

import contextlib
import functools
import ipaddress
import json
import socket
import struct
import subprocess
import zlib

from scapy.contrib.roce import BTH
from scapy.layers.inet import IP
from scapy.utils import RawPcapReader

from ibgwlab.host import BUILD

ERF, ETHERNET = 197, 1
SEND_ONLY, WRITE_MIDDLE, ACK, UD_SEND = 0x04, 0x07, 0x11, 0x64
GSI_QKEY, IPOIB_QKEY, RDMA_UDP_QKEY = 0x80010000, 0x0b1b, 0x01234567
CM_REQ, CM_REJ, CM_REP, CM_RTU, CM_DREQ = 0x10, 0x12, 0x13, 0x14, 0x15


def bth(opcode, qpn=0x11, pkey=0xffff, pad=0, version=0):
    return struct.pack(">BBHII", opcode, pad << 4 | version, pkey, qpn, 1)


def datagram(qpn, qkey, payload):
    return bth(UD_SEND, qpn) + struct.pack(">II", qkey, 1) + payload


def mad(management_class, attribute, qkey=GSI_QKEY, version=1, data=b""):
    """From the BTH on."""
    header = struct.pack(">BBBB12xH6x", version, management_class, 2, 3, attribute)
    return datagram(1, qkey, (header + data).ljust(256, b"\0"))


def cm_message(attribute, sender_id, receiver_id=0, rest=b""):
    return mad(0x07, attribute, data=struct.pack(">II", sender_id, receiver_id) + rest)


def cm_request(sender_id, qpn, service_id):
    """For RC, with an MTU of 1024. The gateway fills in the path."""
    timeout = 20 << 3
    return cm_message(CM_REQ, sender_id, rest=struct.pack(
        ">Q16xI4xIIHBB", service_id, qpn << 8, timeout, timeout | 7, 0xffff, 3 << 4, 15 << 4))


def rdma_cm_request(sender_id, port, source, destination):
    """With the IPv4 addresses in its private data, which starts 164 bytes into the MAD."""
    request = bytearray(cm_request(sender_id, 100 + sender_id, 0x0106 << 16 | port))
    start = len(request) - 256 + 164
    request[start:start + 36] = struct.pack(">xBH12x4s12x4s", 4 << 4, sender_id,
                                            socket.inet_aton(source), socket.inet_aton(destination))
    return bytes(request)


def cm_reply(sender_id, receiver_id, qpn):
    return cm_message(CM_REP, sender_id, receiver_id, struct.pack(">4xI", qpn << 8))


def _icrc(covered, ones):
    masked = bytearray(covered)
    for offset, bits in ones.items():
        masked[offset] |= bits
    return struct.pack("<I", zlib.crc32(masked))


_GRH_ONES = {8: 0x0f, 9: 0xff, 10: 0xff, 11: 0xff, 15: 0xff}


def ib_icrc(packet):
    """Of a packet that still lacks it."""
    if packet[1] & 3 == 3:
        return _icrc(b"\xff" * 8 + packet[8:], {**_GRH_ONES, 52: 0xff})
    return _icrc(packet, {0: 0xf0, 12: 0xff})


def roce_icrc(packet):
    """scapy's for IPv4. It has none for IPv6."""
    if packet[0] >> 4 == 6:
        return _icrc(b"\xff" * 8 + packet, {**_GRH_ONES, 54: 0xff, 55: 0xff, 60: 0xff})
    return IP(packet + bytes(4))[BTH].compute_icrc(b"")


def ib_valid(packet):
    return ib_icrc(packet[:-4]) == packet[-4:]


def roce_valid(packet):
    return roce_icrc(packet[:-4]) == packet[-4:]


def ib(transport, dlid=2, slid=1, vl=0, extra_words=0):
    packet = struct.pack(">BBHHH", vl << 4, 2, dlid, (len(transport) + 12) // 4 + extra_words, slid)
    packet += transport
    return packet + (ib_icrc(packet) if len(packet) > 12 else bytes(4))


@functools.lru_cache
def _ip_header(source, destination, udp_len):
    return bytes(IP(src=source, dst=destination, proto=17, flags="DF", id=7) / bytes(udp_len))[:20]


def roce(transport, source="198.51.100.2", destination="192.0.2.1", extra_udp=0):
    udp = struct.pack(">HHHH", 0xc000, 4791, len(transport) + 12 + extra_udp, 0) + transport
    packet = _ip_header(source, destination, len(udp) + 4) + udp + bytes(4)
    ones = {9: 0xff, 16: 0xff, 18: 0xff, 19: 0xff, 34: 0xff, 35: 0xff}
    if len(transport) > 4:
        ones[40] = 0xff
    return packet[:-4] + _icrc(b"\xff" * 8 + packet[:-4], ones)


def rocev1_frame(mac, source, destination, next_header=0x1b):
    """A connection request as a RoCEv1 NIC would send it, apart from its ICRC. rxe has no v1."""
    def gid(address):
        return ipaddress.IPv6Address(address if ":" in address else f"::ffff:{address}").packed

    transport = cm_request(1, 0x11, 7174) + bytes(4)
    return (bytes.fromhex(f"{mac.replace(':', '')} 020000000001 8915 60000000") +
            len(transport).to_bytes(2, "big") + bytes([next_header, 1]) + gid(source) +
            gid(destination) + transport)


def roce_in_frame(frame):
    """The RoCEv2 packet in an Ethernet frame, or None."""
    while frame[12:14] == b"\x81\x00":
        frame = frame[4:]
    ip = frame[14:]
    if frame[12:14] == b"\x08\x00" and ip[9] == 17 and ip[22:24] == b"\x12\xb7":
        return ip[:int.from_bytes(ip[2:4], "big")]
    if frame[12:14] == b"\x86\xdd" and ip[6] == 17 and ip[42:44] == b"\x12\xb7":
        return ip[:40 + int.from_bytes(ip[4:6], "big")]
    return None


def read_capture(path):
    """Yields ("ib", packet, VCRC) and ("roce", packet, None)."""
    with contextlib.closing(RawPcapReader(str(path))) as reader:
        for data, meta in reader:
            linktype = getattr(meta, "linktype", None) or reader.linktype
            if linktype == ERF:
                packet = data[16:16 + int.from_bytes(data[14:16], "big")]
                yield "ib", packet[:-2], int.from_bytes(packet[-2:], "little")
            elif linktype == ETHERNET and (packet := roce_in_frame(data)):
                yield "roce", packet, None


def tshark(path, display_filter, options=""):
    """Wireshark's guesses at what RDMA payloads hold say nothing about the packets."""
    guesses = ["rpcordma", "smb_direct", "iser", "nvme-rdma", "infiniband_sdp", "lnet", "smc",
               "fcoib"]
    command = ["tshark", "-n", "-r", path, "-Y", display_filter, *options.split(),
               *(word for name in guesses for word in ("--disable-protocol", name))]
    return subprocess.run(command, check=True, text=True, capture_output=True).stdout.splitlines()


def through_wire(packets):
    """What wire/ makes of each (kind, bytes). Its translations come back as bytes."""
    lines = "".join(f"{kind} {packet.hex()}\n" for kind, packet in packets)
    output = subprocess.run([BUILD / "tools/wire-filter"], input=lines, text=True, check=True,
                            stdout=subprocess.PIPE).stdout
    results = [json.loads(line) for line in output.splitlines()]
    assert len(results) == len(packets)
    for result in results:
        for name in {"ipv4", "ipv6", "local", "global"} & set(result):
            result[name] = bytes.fromhex(result[name])
    return results
