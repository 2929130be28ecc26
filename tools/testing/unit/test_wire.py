# SPDX-License-Identifier: GPL-2.0-or-later
"""wire/ in user space, under sanitizers, against other people's packets and arithmetic."""

import random
import subprocess
from pathlib import Path

import pytest
from scapy.layers.inet import IP

from ibgwlab.host import BUILD, CHECKOUT
from support import packets
from support.packets import ACK, SEND_ONLY, WRITE_MIDDLE, bth, ib, mad, roce, through_wire

pytestmark = pytest.mark.usefixtures("programs")

CAPTURES = CHECKOUT.parent / "shared/captures"
TRANSLATIONS = {"ib": {"ipv4": 28, "ipv6": 48}, "roce": {"local": 8, "global": 48}}
BUILDERS = {"ib": ib, "roce": roce}


def after_pkey(kind, packet):
    if kind == "ib":
        return packet[(48 if packet[1] & 3 == 3 else 8) + 4:-4]
    return packet[(48 if packet[0] >> 4 == 6 else 28) + 4:-4]


def check_translations(kind, originals, results):
    """Each must verify by other code, parse by ours, and keep all that follows the P_Key."""
    other, valid = ("roce", packets.roce_valid) if kind == "ib" else ("ib", packets.ib_valid)
    made = []
    for original, result in zip(originals, results):
        for name, network_len in TRANSLATIONS[kind].items():
            assert valid(result[name]), original.hex()
            assert result[name][network_len + 4:-4] == after_pkey(kind, original)
            made.append((other, result[name]))
    assert all(result["parse"] == "pass" and result["icrc_valid"] for result in through_wire(made))


@pytest.mark.skipif(not CAPTURES.is_dir(), reason="../shared/captures is not there")
@pytest.mark.parametrize("kind", BUILDERS)
def test_captured_packets_parse_verify_and_translate(kind):
    found = [(packet, vcrc) for path in sorted(CAPTURES.glob("*.*cap*"))
             for its_kind, packet, vcrc in packets.read_capture(path) if its_kind == kind]
    results = through_wire([(kind, packet) for packet, _ in found])
    for (packet, vcrc), result in zip(found, results):
        assert result["parse"] == "pass" and result["icrc_valid"], packet.hex()
        assert vcrc in (None, result["vcrc"])
    crossing = [i for i, result in enumerate(results) if result["crossing"] == "pass"]
    assert 0 < len(crossing) < len(found)
    check_translations(kind, [found[i][0] for i in crossing], [results[i] for i in crossing])


@pytest.mark.parametrize("kind", BUILDERS)
def test_translation_at_every_length(kind):
    data = random.Random(1).randbytes(4096)
    lengths = [*range(8), *range(8, 4097, 4)]
    originals = [BUILDERS[kind](bth(SEND_ONLY, pad=-n % 4) + data[:n] + bytes(-n % 4))
                 for n in lengths]
    results = through_wire([(kind, packet) for packet in originals])
    assert [result["payload_len"] for result in results] == lengths
    check_translations(kind, originals, results)


def test_ipv4_header_has_the_checksum_that_scapy_computes():
    originals = [("ib", ib(bth(SEND_ONLY) + bytes(n))) for n in range(0, 4097, 128)]
    for result in through_wire(originals):
        rebuilt = IP(result["ipv4"])
        del rebuilt.chksum
        assert bytes(rebuilt)[:20] == result["ipv4"][:20]


@pytest.mark.parametrize("kind", BUILDERS)
def test_a_damaged_packet_stays_damaged(kind):
    good = BUILDERS[kind](bth(WRITE_MIDDLE) + bytes(range(256)))
    damaged = [good[:i] + bytes([good[i] ^ 1 << i % 8]) + good[i + 1:]
               for i in range(len(good) - 264, len(good))]
    valid = packets.roce_valid if kind == "ib" else packets.ib_valid
    for result in through_wire([(kind, packet) for packet in damaged]):
        assert not result["icrc_valid"]
        assert not any(valid(result[name]) for name in TRANSLATIONS[kind])


@pytest.mark.parametrize("kind", BUILDERS)
def test_every_cut_is_refused(kind):
    whole = BUILDERS[kind](mad(7, 0x10))
    results = through_wire([(kind, whole[:n]) for n in range(len(whole))])
    assert {result["parse"] for result in results} == {"truncated"}


@pytest.mark.parametrize("kind", BUILDERS)
@pytest.mark.parametrize("transport, stage, verdict", [
    (bth(ACK), "parse", "truncated"),
    (bth(ACK) + bytes(8), "parse", "bad_length"),
    (bth(SEND_ONLY, pad=1), "parse", "bad_length"),
    (bth(WRITE_MIDDLE, pad=1) + bytes(256), "parse", "bad_length"),
    (bth(SEND_ONLY, version=1), "parse", "bad_header"),
    (bth(0x1f), "parse", "unknown_opcode"),
    (bth(0xa4) + bytes(4), "parse", "unknown_opcode"),
    (bth(SEND_ONLY) + bytes(4100), "parse", "oversize"),
    (bth(SEND_ONLY, qpn=1), "crossing", "bad_mad"),
    (mad(3, 0x35), "crossing", "forbidden"),
    (mad(7, 0x19), "crossing", "unsupported"),
    (mad(7, 0x10, qkey=1), "crossing", "bad_qkey"),
    (mad(7, 0x10), "crossing", "pass"),
], ids=lambda value: "" if isinstance(value, bytes) else value)
def test_verdict(kind, transport, stage, verdict):
    result, = through_wire([(kind, BUILDERS[kind](transport))])
    assert result[stage] == verdict


@pytest.mark.parametrize("width, needs", [(16, "avx pclmulqdq"), (32, "avx2 vpclmulqdq"),
                                          (64, "avx512f vpclmulqdq")])
def test_folding_gives_the_crc_and_the_copy_at_every_length(width, needs):
    """Natively, since QEMU multiplies only 16-byte vectors."""
    if not set(needs.split()) <= set(Path("/proc/cpuinfo").read_text().split()):
        pytest.skip(f"this CPU lacks one of: {needs}")
    subprocess.run([BUILD / "tools/fold-check", str(width)], check=True)
