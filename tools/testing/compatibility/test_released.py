# SPDX-License-Identifier: GPL-2.0-or-later
"""What programs and other ends rely on. Never change or remove a line in released/ to make these
pass. IBGW_PIN=1 appends what is new. test_config_text.py and test_config.py open the saved file."""

import json
import os
import queue
import re
import subprocess

import pytest
import yaml

from ibgwlab.guest import PATIENCE
from ibgwlab.host import CHECKOUT, run
from ibgwlab.topology import Routed
from support import packets, traffic
from support.filters import filtering


def assert_kept(name, facts):
    path = CHECKOUT / "tools/testing/released" / name
    released = path.read_text().splitlines()
    if os.environ.get("IBGW_PIN"):
        released += [fact for fact in dict.fromkeys(facts) if fact not in released]
        path.write_text("".join(f"{fact}\n" for fact in released))
    assert released and [fact for fact in released if fact not in facts] == []


def test_netlink_numbers(tmp_path):
    header = CHECKOUT / "include/uapi/linux/ibgw.h"
    names = re.findall(r"^\t(IBGW_\w+)(?<!_MAX)\b", header.read_text(), re.M)
    prints = "".join(f'printf("{name} %d\\n", {name});' for name in names + ["IBGW_FAMILY_VERSION"])
    (tmp_path / "numbers.c").write_text(f'#include <stdio.h>\n#include "{header}"\n'
                                        f"int main(void) {{ {prints} puts(IBGW_FAMILY_NAME); }}")
    run("cc", "-o", tmp_path / "numbers", tmp_path / "numbers.c")
    assert_kept("netlink-numbers.txt", run(tmp_path / "numbers").splitlines())


def test_netlink_types_and_what_each_operation_takes():
    spec = yaml.safe_load((CHECKOUT / "Documentation/netlink/ibgw.yaml").read_text())
    facts = [f"{group['name']} {item['name']} {item['type']}" for group in spec["attribute-sets"]
             if "subset-of" not in group for item in group["attributes"]]
    facts += [f"group {group['name']}" for group in spec["mcast-groups"]["list"]]
    facts += [f"{operation['name']} {form} {part} {name}"
              for operation in spec["operations"]["list"] for form in ("do", "dump")
              for part in ("request", "reply")
              for name in operation.get(form, {}).get(part, {}).get("attributes", [])]
    assert_kept("netlink-types.txt", facts)


def test_commands_and_their_keywords(programs):
    text = subprocess.check_output([CHECKOUT / "tools/ibgwctl/ibgwctl", "help"], text=True)
    assert_kept("commands.txt", [
        f"{command} {word}".strip()
        for command, rest in re.findall(r"^  ([a-z]+(?: [a-z]+\b)?|-j,)((?: \S+)*)", text, re.M)
        for word in ["", *re.findall(r"(?<![\w.])-*[a-z][\w-]*", rest)]])


def keys(value, path):
    """Each key, and its type wherever it has a value."""
    if isinstance(value, list):
        return [fact for item in value for fact in keys(item, f"{path}[]")]
    if isinstance(value, dict):
        return [fact for key, item in value.items() for fact in keys(item, f"{path}.{key}")]
    kinds = {bool: " boolean", int: " number", float: " number", str: " string", type(None): ""}
    return [path, path + kinds[type(value)]]


SHOWN = [*(f"{part} show ibgw0" for part in """gateway port peer prefix partition share host uplink
           qos priority congestion shortcut flow latency telemetry""".split()),
         "relay show other", "qdisc show", "port stats ibgw0", "priority stats ibgw0",
         "partition conf ibgw0", "stats ibgw0", "port add ibgw0 carrier spare",
         "apply /tmp/nothing.yaml --dry-run", "doctor 198.51.100.2 interval 0",
         "top ibgw0 count 1 interval 1", "cable show",
         "cable check optic 100GBASE-SR4 fibre om4 length 500m pairs 2 path mpo-b"]


def test_json_keys(open_lab):
    with open_lab("6.12") as lab:
        net = Routed.on_veth(lab.guest("all")).set_up()
        traffic.small_rping(net.ib, net.roce)
        monitor = net.gateway.start("exec ibgwctl -j monitor")
        monitor.expect("monitoring")
        net.gateway.run("""ip link add spare type dummy; ibgwctl uplink add ibgw0 eth0 rate 1gbit
            ibgwctl shortcut add ibgw0 eth0; ibgwctl peer add ibgw0 10.0.0.0/8 share 1 mtu 1024
            ibgwctl peer add ibgw0 203.0.113.1 share 1
            ibgwctl gateway add other
            ibgwctl relay add other device ib_a port 1 service 9 service 10-19/nfs
            printf 'version: 1\\ngateways: []\\n' > /tmp/nothing.yaml""")
        monitor.expect("peer_added")
        facts = keys(json.loads(monitor.output.splitlines()[1]), "monitor: ")
        for words in SHOWN:
            name = re.match(r"\w+( (show|stats|conf|add|check))?", words)[0]
            facts += keys(net.gateway.json(f"ibgwctl -j {words} 2> /dev/null || [ $? = 1 ]"),
                          f"{name}: ")
    assert_kept("json-keys.txt", facts)


class TestLinkFrames:
    """The test is the far end, with bytes written out from link-protocol.md."""

    @pytest.fixture(scope="class")
    def far(self, open_lab):
        with open_lab("6.12") as lab:
            cable, received = lab.tapped_cable(), queue.Queue()
            with filtering(cable, lambda _, frame: received.put(frame)
                           if frame[12:14] == b"\x88\xb5" else None):
                lab.guest("gateway", [cable.plug(0)], cpus=2).run("""
                    modprobe ibgw link_timeout_ms=600000
                    ip link set eth0 up; ibgwctl gateway add ibgw0
                    ibgwctl congestion set ibgw0 rate 40gbit increase-bytes 10000000 stages 5
                    ibgwctl port add ibgw0 carrier eth0 speed hdr rate 50gbit""")
                yield cable, received

    @staticmethod
    def receive(far, start):
        while not (frame := far[1].get(timeout=PATIENCE)[14:]).startswith(bytes.fromhex(start)):
            pass
        return frame

    @staticmethod
    def send(far, text):
        far[0].deliver(0, bytes.fromhex(f"ffffffffffff 020000000001 88b5 {text}").ljust(60, b"\0"))

    def test_a_link_trains_and_carries_a_packet_in_pieces(self, far):
        epoch = self.receive(far, "01 01")[4:8].hex()
        self.send(far, f"01 01 0008 0a0b0c0d {epoch} 0000 0000 0000 0000  00 08 00c8 00 000000")
        hello = self.receive(far, f"01 01 0038 {epoch} 0a0b0c0d 0000 0000 0000 0000  01")
        # The offer of channels is in a byte that a released end ignores.
        assert hello[20:].hex() == ("01 08 05dc 02 020000  02faf080"
                                    "02625a00 00000032 00000037 00000037 00989680"
                                    "00027100 00061a80 000186a0 00000100 00000005"
                                    "06 000000").replace(" ", "")
        flow = self.receive(far, f"01 02 0020 {epoch} 0a0b0c0d 0000 0000 0000 0000")
        assert flow[20:].hex() == "".join(f"0000{vl}800" for vl in range(8))

        # NodeInfo, by a directed route of one hop.
        smp = bytes.fromhex("01810101 0000 0101 0000000000000007 0011 0000 00000000"
                            "0000000000000000 ffff ffff").ljust(128, b"\0") + b"\0\1"
        request = packets.ib(packets.bth(packets.UD_SEND, qpn=0) + bytes(8) + smp.ljust(256, b"\0"),
                             dlid=0xffff, slid=0xffff, vl=15)
        self.send(far, f"01 03 0064 0a0b0c0d {epoch} 0000 0000 0120 0000 {request[:100].hex()}")
        self.send(far, f"01 03 00bc 0a0b0c0d {epoch} 0001 0064 0120 0000 {request[100:].hex()}")
        first = self.receive(far, f"01 03 00b4 {epoch} 0a0b0c0d")
        second = self.receive(far, f"01 03 006c {epoch} 0a0b0c0d")
        assert (first[14:20].hex(), second[14:20].hex()) == ("000001200000", "00b401200000")
        assert int.from_bytes(second[12:14], "big") == int.from_bytes(first[12:14], "big") + 1
        reply = first[20:] + second[20:]
        assert packets.ib_valid(reply) and reply[28:32].hex() == "01810181"

        self.send(far, f"01 01 0008 0a0b0c0d {epoch} 0000 0000 0000 0000  02 08 00c8 00 000000")
        while self.receive(far, "01 01")[4:8].hex() == epoch:
            pass
