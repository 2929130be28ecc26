# SPDX-License-Identifier: GPL-2.0-or-later
"""For the tests of `ibgwctl doctor`: running it and its fixes, and a mock ethtool.

No NIC here has optics. All that the mock prints is written for the test, in the formats of
ethtool 6.1's source, and none of it was recorded from hardware."""

import json
import math
import shlex

from ibgwlab.guest import wait_for

# Of a query with two answers, it gives them in turn: one for each end of the interval.
MOCK_ETHTOOL = """#!/bin/sh
here=${0%/*}
case " $* " in
*" --identify "*) exec echo "$*" > "$here/identified" ;;
*" -m "*) query=module ;;
*" --show-fec "*) query=fec ;;
*" -a "*) query=pause ;;
*" -S "*) query=mac ;;
*) query=settings ;;
esac
[ -e "$here/$query.0" ] || { echo "netlink error: Operation not supported" >&2; exit 1; }
turn=0
[ ! -e "$here/$query.1" ] || read -r turn < "$here/$query.turn"
echo $((1 - turn)) > "$here/$query.turn"
exec cat "$here/$query.$turn"
"""
LIMITS = {"high alarm": 5.4, "low alarm": -13.3, "high warning": 2.4, "low warning": -10.3}
DARK = -math.inf


def _power(dbm):
    return f"{10 ** (dbm / 10):.4f} mW / {dbm:.2f} dBm"


def module_dump(standard, received, limits=LIMITS, serial="TEST0001", oma=False):
    """A lane that `received` lacks is unused: ethtool prints it all the same, at zero."""
    identifier, printed, gap = {"SFF-8472": ("0x03 (SFP)", 1, ""),
                                "SFF-8636": ("0x11 (QSFP28)", 4, ""),
                                "CMIS": ("0x18 (QSFP-DD)", 8, " ")}[standard]
    rows = [("Identifier", identifier), ("Vendor name", "WRITTEN FOR TEST"),
            ("Vendor OUI", "00:00:00"), ("Vendor PN", "NO-SUCH-PART"), ("Vendor SN", serial),
            ("Module temperature", "35.00 degrees C / 95.00 degrees F")]
    for lane in range(printed):
        used, channel = lane < len(received), f"(Channel {lane + 1})"
        labels = [f"Laser tx bias current {channel}", f"Transmit avg optical power {channel}",
                  f"{'Receiver signal OMA' if oma else 'Rcvr signal avg optical power'}{gap}"
                  + channel]
        if printed == 1:
            labels = ["Laser bias current", "Laser output power",
                      "Receiver signal OMA" if oma else "Receiver signal average optical power"]
        rows += zip(labels, [f"{7 * used:.3f} mA", _power(-1 if used else DARK),
                             _power(received[lane] if used else DARK)])
    rows.append(("Laser rx power low alarm", "Off"))
    for name, dbm in limits.items():
        rows += [(f"Laser output power {name} threshold", _power(dbm + 1)),
                 (f"Laser rx power {name} threshold", _power(dbm))]
    return "".join(f"\t{label:<41} : {value}\n" for label, value in rows)


class Ethtool:
    """Put `directory` first on PATH. Each counter starts far from zero, and rises as it is told."""

    def __init__(self, directory):
        self.directory = directory
        directory.mkdir(exist_ok=True)
        (directory / "ethtool").write_text(MOCK_ETHTOOL)
        (directory / "ethtool").chmod(0o755)
        self.make_healthy()

    def make_healthy(self):
        self.answer("module", module_dump("SFF-8636", [-2.0, -2.5, -1.8, -3.1]))
        self.speed(100000)
        self.fec()
        self.errors()

    def answer(self, query, *texts):
        for old in self.directory.glob(f"{query}.*"):
            old.unlink()
        (self.directory / f"{query}.turn").write_text("0\n")
        for turn, text in enumerate(texts):
            (self.directory / f"{query}.{turn}").write_text(text)

    def _counters(self, query, row):
        self.answer(query, *(json.dumps([{"ifname": "any", **row(turn)}]) for turn in (0, 1)))

    def speed(self, mbps):
        self.answer("settings", f"Settings for any:\n\tSpeed: {mbps}Mb/s\n\tDuplex: Full\n")

    def fec(self, corrected=(0, 0, 0, 0), uncorrectable=(0, 0, 0, 0), mode="RS", unit="blocks"):
        def lanes(rises, turn):
            counts = [10 ** (6 - lane) + turn * rise for lane, rise in enumerate(rises)]
            return {"total": sum(counts), "lanes": counts}

        self._counters("fec", lambda turn: {
            "config": ["Auto"], "active": [mode],
            "statistics": {"corrected_blocks": {"total": 7},
                           f"corrected_{unit}": lanes(corrected, turn),
                           "uncorrectable_blocks": lanes(uncorrectable, turn)}})

    def errors(self, crc=0, pauses=0, pfc=0):
        self._counters("pause", lambda turn: {
            "autonegotiate": False, "rx": True, "tx": True,
            "statistics": {"tx_pause_frames": 40, "rx_pause_frames": 50 + turn * pauses}})
        self._counters("mac", lambda turn: {
            "eth-mac": {"FramesReceivedOK": 9000 + turn * 1000,
                        "FrameCheckSequenceErrors": 60 + turn * crc},
            "eth-ctrl": {"MACControlFramesTransmitted": 40,
                         "MACControlFramesReceived": 50 + turn * (pauses + pfc)}})


def nft(rules, hook="forward", policy="accept", family="inet", more="", kind="filter"):
    return (f"nft -f - <<'END'\ntable {family} wall {{\n{more}\nchain gate {{\n"
            f"type {kind} hook {hook} priority 0; policy {policy};\n{rules}\n}}\n}}\nEND")


class Report:
    def __init__(self, text, status):
        self.text, shown = text, json.loads(text)
        self.problems, self.notes, self.about = shown["problems"], shown["notes"], shown["about"]
        self.probes = shown["probes"]
        assert status == bool(self.problems) != shown["healthy"], text
        assert all(problem["fix"] and problem["cause"] for problem in self.problems), text

    def only(self, name, subject=None):
        """The one problem. Any other would be a consequence that should have been left out."""
        assert [problem["id"] for problem in self.problems] == [name], self.text
        assert subject in (None, self.problems[0]["object"]), self.text
        return self.problems[0]

    def noted(self, name):
        return [note for note in self.notes if note["id"] == name]


class Doctor:
    """On one node of the lab."""
    ENVIRONMENT = "export XTABLES_LIBDIR=$(echo /programs/usr/lib/*/xtables)"

    def __init__(self, node, prefix=""):
        self.node, self.prefix = node, prefix

    def __call__(self, options="interval 0", before=""):
        job = self.node.start(f"{self.ENVIRONMENT}\n{before}\n"
                              f"{self.prefix} ibgwctl -j doctor {options}")
        status = job.wait()
        assert job.output.endswith("}\n"), job.output
        return Report(job.output.splitlines()[-1], status)

    def during(self, action):
        """The interval is just as long as `action` takes."""
        job = self.node.start(f"exec env {self.prefix} ibgwctl -j doctor interval 3600")
        job.expect("until Ctrl-C")
        action()
        status = job.stop("INT")
        return Report(job.output.splitlines()[-1], status)

    def apply(self, problem, node=None, **variables):
        """Verbatim, in a POSIX shell, and elsewhere if and only if the finding says so."""
        assert bool(problem["where"]) == bool(node), problem
        given = " ".join(f"{name}={shlex.quote(value)}" for name, value in variables.items())
        return (node or self.node).run(f"{self.ENVIRONMENT}\n{self.prefix} {given} "
                                       f"sh -c {shlex.quote(problem['fix'])}")

    def recovers(self, options="interval 0"):
        """For fixes that a link's training or a sweep must follow."""
        seen = []
        try:
            wait_for("health", lambda: seen.append(self(options)) or not seen[-1].problems)
        finally:
            print(seen[-1:] and seen[-1].text)

    def cures(self, fault, name, subject=None, options="interval 0", node=None, slowly=False,
              **variables):
        problem = self(options, before=fault).only(name, subject)
        self.apply(problem, node, **variables)
        if slowly:
            self.recovers(options)
        else:
            assert self(options).problems == []
        return problem


def mac_of(node, interface):
    return node.json(f"ip -j link show {interface}")[0]["address"]


def send_frames(node, frames, interface="eth0"):
    """They all have one length."""
    (node.guest.share / "frames").write_bytes(b"".join(frames))
    node.run(f"socat -u -b {len(frames[0])} OPEN:/share/frames INTERFACE:{interface}")


def incidents(net, kind):
    return [row for row in net.gateway.json("ibgwctl -j incident show ibgw0")
            if row["type"] == kind]


def fail_to_connect(net, client, server, kind):
    """Returns once the gateway has an incident of that kind for one of the two."""
    job = client.start(f"exec rping -c -I {client.address} -a {server.address}")
    wait_for(kind, lambda: [row for row in incidents(net, kind)
                            if row["address"] in (client.address, server.address)])
    job.stop("KILL")
