# SPDX-License-Identifier: GPL-2.0-or-later
"""`ibgwctl doctor report`. What the mock ethtool prints was written for the test."""

import re

import pytest

from ibgwlab.host import CHECKOUT
from ibgwlab.node import Node
from ibgwlab.topology import Routed
from support import traffic
from support.doctor import Doctor

NOBODY = "setpriv --reuid 65534 --regid 65534 --clear-groups"
SECTIONS = ["Versions", "Configuration", "Gateways", "Findings", "Kernel log", "Interfaces",
            "Routing", "RDMA ports", "NICs"]
SECRETS = {"m_key": "5ec2e70000000001", "sm_key": "5ec2e70000000002", "q_key": "5ec2e703",
           "macsec": "5ec2e704" * 4, "ipsec": "5ec2e705" * 4, "tunnel": str(0x5ec2e706),
           "wireguard": "5ec2e7" * 7 + "A=", "rule": str(0x5ec2e709),
           "token": "5ec2e7-token-of-the-daemon", "wake": "5e:c2:e7:00:00:08",
           "comment": "5ec2e7-comment", "r_key": "5ec2e70a", "payload": "5ec2e7-payload"}


def sections(text):
    parts = re.split(r"^======== (.*) ========$", text, flags=re.M)
    assert parts[1::2] == SECTIONS
    return dict(zip(["", *SECTIONS], parts[::2]))


def report(node, before=""):
    """Its sections, and what it says is missing."""
    missing = node.json(f"{Doctor.ENVIRONMENT}; {before} ibgwctl -j doctor report /tmp/report")
    parts = sections(node.run("cat /tmp/report; rm /tmp/report"))
    assert all(f"\n  {what}\n" in parts[""] for what in missing["missing"])
    return parts, missing["missing"]


def mock(node, name, script):
    """Returns what puts it first on PATH."""
    (node.guest.share / name).mkdir()
    (node.guest.share / name / "ethtool").write_text(f"#!/bin/sh\n{script}\n")
    (node.guest.share / name / "ethtool").chmod(0o755)
    return f"PATH=/share/{name}:$PATH"


@pytest.fixture(scope="module")
def guest(open_lab):
    with open_lab("6.12") as lab:
        yield lab.guest("all")


def test_without_the_module_it_says_what_is_missing_and_loads_none(guest):
    modules = guest.run("cut -d' ' -f1 /proc/modules")
    parts, missing = report(Node(guest))
    assert missing[:2] == ["Configuration: the module is not loaded",
                           "Gateways: the module is not loaded"]
    assert "no gateway and no RDMA port" in missing[2]
    assert re.search(r"^module +not loaded", parts["Versions"], re.M)
    assert guest.run("cut -d' ' -f1 /proc/modules") == modules


def test_the_file_is_private_and_is_replaced_whole_or_not_at_all(guest):
    said = guest.run("mkdir /tmp/a; cd /tmp/a; umask 0; ibgwctl doctor report; stat -c '%a %n' *")
    name, = re.findall(r"^Wrote (ibgw-report-\d{8}T\d{6}Z\.txt)\.$", said, re.M)
    assert said.endswith(f"\n600 {name}\n")
    said = guest.run("""mkdir /tmp/small; mount -t tmpfs -o size=4k small /tmp/small; cd /tmp/small
        echo old > full; ln -s full link
        for name in full link nowhere/file; do ibgwctl doctor report $name || echo $?; done
        ls; cat full""")
    assert said.splitlines() == [
        "ibgwctl: cannot write the report as full: No space left on device", "1",
        "ibgwctl: cannot write the report as link: that is not a regular file", "1",
        "ibgwctl: cannot write the report as nowhere/file: No such file or directory", "1",
        "full", "link", "old"]
    sections(guest.run("ibgwctl doctor report -"))


@pytest.mark.parametrize("words, said", [("a b", "did not expect `b`"), ("-x", "no option `-x`"),
                                         ("- -j", "cannot share")])
def test_a_wrong_command_line(guest, words, said):
    job = guest.start(f"ibgwctl doctor report {words}")
    assert job.wait() == 2 and said in job.output and "doctor report [FILE]" in job.output


@pytest.fixture(scope="module")
def net(guest):
    net = Routed.on_veth(guest)
    guest.run(f"""mkdir -p /etc/opensm
        printf '%s\\n' 'm_key 0x{SECRETS["m_key"]}' 'm_key_protection_level 1' \\
            'sm_key 0x{SECRETS["sm_key"]}' > /etc/opensm/opensm.conf
        echo 'Default=0x7fff, ipoib, Q_Key=0x{SECRETS["q_key"]} : ALL=full;' \\
            > /etc/opensm/partitions.conf""")
    net.opensm_options = "-F /etc/opensm/opensm.conf"
    return net.set_up()


def test_it_has_each_part_and_the_doctors_findings(net):
    traffic.small_rping(net.roce, net.ib)
    net.gateway.run(r"""ibgwctl uplink add eth0; sysctl -q net.ipv4.ip_forward=0
                        ip link add $'odd\e\xff' type dummy
                        dcb pfc set dev ibgw0 macsec-bypass on || true""")
    parts, missing = report(net.gateway)
    doctor = net.gateway.run(f"""{Doctor.ENVIRONMENT}; ibgwctl doctor || true
                                 sysctl -q net.ipv4.ip_forward=1""")
    assert missing == [] and "problem forwarding_off" in doctor
    assert parts["Findings"].strip() == doctor.strip()
    assert parts["Configuration"].strip() == net.gateway.run("ibgwctl save").strip()
    listings = (CHECKOUT / "tools/libibgw/netlink/listings.c").read_text()
    assert set(re.findall(r"^-- ibgw0 (.*)", parts["Gateways"], re.M)) == set(
        re.findall(r'{ "(.*)", IBGW_CMD_', listings))
    for name, patterns in {
            "Versions": [r"^module +\d", r"^kernel +6\.12", "^srcversion: "],
            "Gateways": ['"to_ib_bytes":[1-9]', '"address":"198.51.100.2".*"active"'],
            "Kernel log": ["ibgw0: DCB setting refused: there is no MACsec bypass"],
            "Interfaces": [r"ip 192\.0\.2\.254/24 forwarding 0", r"odd\\x1b\\xff <"],
            "Routing": [r"^unicast 192\.0\.2\.0/24 table 254 .* dev ibgw0", "lookup main"],
            "RDMA ports": ["^-- ibgw0_ib/1", "^state +4: ACTIVE", "^cm_rx_msgs/req +1"],
            "NICs": ["^-- ethtool --driver eth0\ndriver: veth", "^tx-checksumming: ",
                     "^\tSpeed: ", "^qdisc ibgw "]}.items():
        assert [each for each in patterns if not re.search(each, parts[name], re.M)] == []


def test_without_root_it_has_the_rest(net):
    net.gateway.run("sysctl -q kernel.dmesg_restrict=1")
    parts, missing = report(net.gateway, NOBODY)
    assert "Kernel log: it cannot be read: that needs root" in missing
    assert "198.51.100.2" in parts["Configuration"] and "needs root" in parts["Findings"]


def test_no_secret_and_no_payload_gets_in(net):
    """The guests' kernel has no WireGuard, so its key is only in its file."""
    net.gateway.run(f"""{Doctor.ENVIRONMENT}
        ip link add link eth0 name secure type macsec encrypt on
        ip macsec add secure tx sa 0 pn 1 on key 01 {SECRETS["macsec"]}
        ip xfrm state add src 10.9.0.1 dst 10.9.0.2 proto esp spi 1 enc 'cbc(aes)' \\
            0x{SECRETS["ipsec"]}
        mkdir /etc/wireguard; echo 'PrivateKey = {SECRETS["wireguard"]}' > /etc/wireguard/wg0.conf
        ip link add tunnel type gre remote 10.9.0.2 key {SECRETS["tunnel"]}
        ip route add 10.8.0.0/16 encap ip id {SECRETS["tunnel"]} dst 10.9.0.1 dev eth0
        for family in -4 -6; do ip $family rule add tun_id {SECRETS["rule"]} lookup 77; done
        ip link set eth0 alias {SECRETS["comment"]}
        mkdir -p /etc/ibgw; echo '# {SECRETS["comment"]}' > /etc/ibgw/ibgw.yaml
        (umask 077; echo {SECRETS["token"]} > /etc/ibgw/token)
        echo 'ibgw0: the relay has {SECRETS["comment"]}' > /dev/kmsg""")
    # A firewall's log rule is the way to make the kernel itself write a chosen line.
    net.roce.run(f"""nft -f - <<< 'table ip planted {{ chain out {{
            type filter hook output priority 0
            udp dport 9 log prefix "rxe0: no MR matches rkey 0x{SECRETS["r_key"]} "
            udp dport 9 log prefix "skb linear: 00000000: 5e c2 e7 00 "
        }}; }}'
        echo {SECRETS["payload"]} > /dev/udp/{net.ib.address}/9; nft delete table ip planted""")
    net.gateway.run(f"""nft -f - <<< 'table ip wall {{ chain forward {{
            type filter hook forward priority 0
            udp dport 4791 drop comment "{SECRETS["comment"]}"; }}; }}'""")
    daemon = net.roce.start("exec ibgwd --grpc off --token-file /etc/ibgw/token")
    daemon.expect("ready")
    ethtool = mock(net.gateway, "secrets", f"""case $1 in
        -m) printf 'Offset\\t\\tValues\\n0x0000:\\t\\t5e c2 e7 00\\n' ;;
        -*) ;;
        *) printf '\\tSpeed: 25000Mb/s\\n        SecureOn password: {SECRETS["wake"]}\\n' ;;
        esac""")

    known = net.gateway.run("dmesg; ip xfrm state; ip route; ip rule; ip -d link")
    known += net.ib.run(f"""smpquery -C ib_a -y 0x{SECRETS["m_key"]} -K -D portinfo 0
                            saquery -C ib_a MCMR""")
    assert [name for name in ("r_key", "ipsec", "tunnel", "rule", "comment", "m_key", "q_key")
            if SECRETS[name] not in known] == []
    parts, _ = report(net.gateway, f"TOKEN={SECRETS['token']} {ethtool}")
    daemon.stop()
    net.gateway.run("nft delete table ip wall")

    text = "".join(parts.values())
    assert "firewall_drop" in text and "Speed: 25000Mb/s" in text and "kind macsec" in text
    assert text.count("tun_id (hidden)") == 2
    assert re.findall(".*5e[ :]?c2[ :]?e7.*", text, re.I) == []
    in_decimal = [str(int(SECRETS[name], 16)) for name in ("m_key", "sm_key", "q_key", "r_key")]
    assert [each for each in [*SECRETS.values(), *in_decimal] if each in text] == []


def test_a_program_that_prints_too_much_is_cut_short(net):
    flood = mock(net.gateway, "flood", """case $1 in
        --driver) seq 2000 ;;
        --show-ring) head -c 3000000 /dev/zero | tr '\\0' x ;;
        esac""")
    parts, missing = report(net.gateway, flood)
    assert missing == ["NICs: the rest, which is too long"]
    assert "\n1024\nand 976 more\n" in parts["NICs"] and len(parts["NICs"]) < (1 << 20) + 9


@pytest.mark.soak
def test_a_program_that_hangs_is_ended(net):
    hang = mock(net.gateway, "hang", "[ $1 != --show-ring ] || { trap '' ALRM; exec sleep 999; }")
    parts, missing = report(net.gateway, hang)
    assert missing == ["NICs: the rest, which took too long"]
    assert parts["NICs"].endswith("-- ethtool --show-ring eth0\n")
    net.gateway.until("! pgrep -fx 'sleep 999'")
