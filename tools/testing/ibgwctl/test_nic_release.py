# SPDX-License-Identifier: GPL-2.0-or-later
"""NICs that keep UDP port 4791 or discard pauses: the doctor, the warnings and `nic release`.

No hardware takes part. The NIC is the stand-in of support/card.py, cabled in eth0's place. The
makes that it cannot pose as are sysfs trees that were written for the test."""

import json
import shlex

import pytest

from ibgwlab.topology import Relayed, Routed
from support import card, traffic
from support.doctor import Doctor

soak = pytest.mark.soak
OWN = "198.51.100.1/24"
RELEASE = "ibgwctl nic release nic0"
PARAMETER = "devlink dev param set platform/card.0 name enable_roce cmode driverinit value"


@pytest.fixture(scope="module")
def fabric(open_lab):
    with open_lab("6.12") as lab:
        net = Relayed.on_veth(lab.guest("all")).set_up(mtu=9000)
        net.gateway.run("""ibgwctl save > /tmp/healthy.yaml
                           ip link add spare up type dummy; ip link add unused type dummy""")
        for wire in "eth0", "unused":
            card.lay_cable(net.gateway, wire)
        yield net


@pytest.fixture
def net(fabric):
    yield fabric
    card.pull_out(fabric.gateway)
    fabric.gateway.run("""ip link del group 7 2> /dev/null || :
                          ip nexthop flush; ip route flush dev spare proto boot
                          ibgwctl apply /tmp/healthy.yaml""")
    fabric.roce.run("ip neigh flush dev eth0")


@pytest.fixture
def doctor(net):
    return Doctor(net.gateway)


def plug_in(net, driver="mlx5_core"):
    card.plug_in(net.gateway, driver, "eth0")
    net.gateway.run(f"ip link set nic0 mtu 9000 up; ip addr add {OWN} dev nic0")


def crosses(net):
    traffic.small_rping(net.ib, net.roce)


def output_of(net, command):
    """The command must succeed. Returns its standard output, and its warnings."""
    printed = net.gateway.run(f"{command} 2> /tmp/errors")
    return printed, net.gateway.run("echo -n \"$(< /tmp/errors)\"").splitlines()


def warning_of(finding):
    fix = f" Fix: {finding['fix']}" if finding["fix"] else ""
    return f"ibgwctl: {finding['object']}: {finding['cause']} {finding['by_hand']}{fix}"


def test_a_connectx_swallows_connections_until_the_fix(net, doctor):
    plug_in(net)
    traffic.ping(net.roce, net.ib)
    before = net.stats()
    net.roce.run(f"""echo lost > /dev/udp/{net.ib.address}/4791; ping -c 1 {net.ib.address}""")
    assert net.stats()["drops"] == before["drops"]

    problem = doctor().only("roce_port_kept", "nic0")
    assert problem["fix"] == RELEASE
    # The setting alone is only pending.
    assert doctor(before=f"{PARAMETER} false").only("roce_port_kept") == problem
    doctor.apply(problem)
    report = doctor()
    assert report.problems == report.noted("roce_port_kept") == []
    crosses(net)
    net.roce.run(f"""echo seen > /dev/udp/{net.ib.address}/4791; ping -c 1 {net.ib.address}""")
    assert net.stats()["drops"] != before["drops"]

    index = net.gateway.json("ip -j link show nic0")[0]["ifindex"]
    assert net.gateway.json("ibgwctl -j nic release nic0") == {}
    assert net.gateway.json("ip -j link show nic0")[0]["ifindex"] == index
    assert doctor(before=f"{PARAMETER} true").problems == []


def test_commands_warn_with_the_doctors_words_and_print_what_they_did_before(net, doctor):
    plug_in(net)
    warning = warning_of(doctor().only("roce_port_kept"))
    net.gateway.run("ibgwctl relay del ibgw0")
    for command, printed in [(net.RELAY.replace("ibgwctl", "ibgwctl -j"), {}),
                             ("ibgwctl -j apply /tmp/healthy.yaml --dry-run", []),
                             ("ibgwctl -j apply /tmp/healthy.yaml", []),
                             ("ibgwctl -j peer add ibgw0 198.51.100.9", {}),
                             ("ibgwctl -j peer add ibgw0 198.51.100.128/25", {}),
                             ("ibgwctl -j uplink add ibgw0 nic0", {})]:
        output, warnings = output_of(net, command)
        assert (json.loads(output), warnings) == (printed, [warning]), command

    assert output_of(net, "ip route add 10.7.0.2 dev spare; ibgwctl peer add 10.7.0.2")[1] == []

    # An uplink counts even if no route leads to it, and any other such NIC does not.
    net.gateway.run("ibgwctl save > /tmp/uplink.yaml; ip addr flush nic0")
    assert output_of(net, "ibgwctl apply /tmp/healthy.yaml")[1] == []
    assert output_of(net, "ibgwctl apply /tmp/uplink.yaml --dry-run")[1] == [warning]
    assert output_of(net, "ibgwctl apply /tmp/uplink.yaml --check")[1] == []
    assert output_of(net, f"{RELEASE}; ibgwctl apply /tmp/uplink.yaml")[1] == []


def settings(net):
    """All that a reload takes away, without the indexes and what the kernel derives."""
    return net.gateway.run(r"""{ ip -d -o link; ip -o addr show scope global; ibgwctl save
            ip route show table all; ip nexthop | sed 's/unbalanced_time .*//'
            grep -r '' /proc/sys/net/ipv4/conf /proc/sys/net/ipv6/conf/*/forwarding
            bridge -c=never vlan | tr -d '\n'; } |
        grep -v 'fe80\|^multicast\|^anycast\|^local\|^[0-9]*: br[0-9]*:' |
        sed -E 's/^[0-9]+: //; s/ nodad| tentative| state \w+|designated_\w+ \S+//g' | sort""")


def test_the_fix_restores_what_the_reload_takes_away(net, doctor):
    plug_in(net)
    odd = shlex.quote("n'$(id)\x01")
    net.gateway.run(f"""ip link set nic0 down; ip link set nic0 address 02:00:00:00:00:07 up
        ip addr add 2001:db8:7::1/64 dev nic0 nodad
        ip link add tagged link nic0 up mtu 4000 type vlan id 7 egress-qos-map 3:3
        ip link add virtual link tagged up type macvlan mode bridge
        ip link add red group 7 up type vrf table 7; ip link set virtual master red
        ip addr add 203.0.113.1/25 dev tagged; ip addr add 203.0.113.129/25 dev virtual
        ip route add 10.1.0.1 dev nic0; ip route add 10.0.0.0/16 via 10.1.0.1 mtu 1400
        ip route add 10.2.0.0/16 nexthop via 203.0.113.2 nexthop dev spare weight 3
        ip route add 10.3.0.0/16 via 203.0.113.130 vrf red
        ip route add 2001:db8:8::/64 via 2001:db8:7::2 src 2001:db8:7::1 metric 9
        ip route add 2001:db8:9::/64 nexthop via 2001:db8:7::2 nexthop via 2001:db8:7::3
        ip route add 10.4.0.0/16 dev spare src 198.51.100.1
        ip route add 2001:db8:a::/64 dev spare src 2001:db8:7::1
        ip nexthop add id 5 via 10.1.0.1 dev nic0; ip nexthop add id 6 dev spare
        ip nexthop add id 7 via 2001:db8:7::2 dev nic0
        ip nexthop add id 8 encap ip id 7 dst 10.9.0.1 via 10.9.0.2 dev tagged onlink
        ip nexthop add id 1 group 5/6,3; ip nexthop add id 2 group 5/8 type resilient buckets 8
        for id in 1 2 5 7 8; do ip route add 10.5.$id.0/24 nhid $id; done
        ip route add 2001:db8:b::/64 nhid 7
        sysctl -q net.ipv4.conf.{{nic0,tagged}}.rp_filter=2 net.ipv4.conf.virtual.forwarding=0 \\
            net.ipv6.conf.nic0.forwarding=1 net.ipv6.conf.tagged.forwarding=0
        ip link set nic0 name {odd}; ibgwctl uplink add ibgw0 {odd} rate 1gbit
        ip link add cable link {odd} up type vlan id 8; ibgwctl gateway add ibgw1
        ibgwctl port add ibgw1 carrier cable; ibgwctl shortcut add ibgw1 {odd}""")
    before = settings(net)
    doctor.cures("", "roce_port_kept", options=f"{net.roce.address} interval 0")
    assert settings(net) == before
    crosses(net)


STACKS = {
    "macvlan": "ip link add top link nic0 up type macvlan",
    "bridge": """ip link add top group 7 mtu 9000 up type bridge vlan_filtering 1
        ip link set nic0 master top; bridge vlan add dev nic0 vid 10-20
        bridge vlan del dev nic0 vid 1; bridge vlan add dev nic0 vid 5 pvid untagged
        bridge vlan add dev top vid 5 pvid untagged self""",
    "bond": """ip link add top group 7 mtu 9000 up type bond mode active-backup
        ip link set nic0 down; ip link set nic0 master top""",
}


@pytest.mark.parametrize("stack", [pytest.param("macvlan", marks=soak), "bridge", "bond"])
def test_it_finds_the_nic_beneath(net, doctor, stack):
    card.plug_in(net.gateway, "mlx5_core", "eth0")
    net.gateway.run(f"ip link set nic0 mtu 9000 up; {STACKS[stack]}; ip addr add {OWN} dev top")
    vlans = net.gateway.run("bridge vlan show dev nic0")
    doctor.cures("", "roce_port_kept", "nic0")
    assert net.gateway.run("bridge vlan show dev nic0") == vlans
    crosses(net)


def test_one_fix_covers_both_ports_of_a_lag_beneath_a_vlan(net, doctor):
    card.plug_in(net.gateway, "mlx5_core", "eth0", "unused", options="lag=1")
    net.gateway.run("""ip link add bond group 7 up type bond mode active-backup
        ip link set nic0 master bond; ip link set nic1 master bond
        ip link add tagged link bond up type vlan id 7; ip addr add 203.0.113.1/24 dev tagged
        ibgwctl peer add ibgw0 203.0.113.2""")
    assert "part of a LAG" in net.gateway.run(f"! {PARAMETER} false")

    def kept():
        return [each for each in doctor("203.0.113.2 interval 0").problems
                if each["id"] == "roce_port_kept"]

    problem, = kept()
    assert [problem["object"], *problem["others"]] == ["nic0", "nic1"]
    doctor.apply(problem)
    assert kept() == []
    assert net.gateway.run("devlink dev param show").count("value false") == 2
    assert len(net.gateway.json("ip -j link show master bond up")) == 2


def test_it_looks_at_every_next_hop_and_in_a_vrf_but_not_beneath_a_tunnel(net):
    def warned(script):
        net.gateway.run(script)
        return bool(output_of(net, "ibgwctl apply /tmp/far.yaml --dry-run")[1])

    card.plug_in(net.gateway, "mlx5_core", "eth0")
    assert not warned("""ip link set nic0 up; ibgwctl peer add ibgw0 10.7.0.0/24
                         ibgwctl save > /tmp/far.yaml""")
    assert warned("ip route add 10.7.0.0/16 nexthop dev spare weight 200 nexthop dev nic0")
    assert not warned("""ip link add secure link nic0 up type macsec
                         ip route replace 10.7.0.0/16 dev secure""")
    refusal = net.gateway.run(f"! {RELEASE}")
    assert "would remove `secure`" in refusal
    assert "value true" in net.gateway.run("ip link show secure; devlink dev param show")
    assert not warned("""ip link del secure; ip link add overlay up type vxlan id 7 dev nic0 \\
        dstport 4789; ip route add 10.7.0.0/16 dev overlay""")
    assert "would remove `overlay`" in net.gateway.run(f"! {RELEASE}")

    assert warned("""ip link add red group 7 up type vrf table 7; ip link set nic0 master red
        ip route add 10.7.0.0/16 dev nic0 vrf red; ibgwctl relay del ibgw0
        ip link set ibgw0 master red""")
    net.gateway.run("ip link set ibgw0 nomaster")


def test_a_bridged_gateway_has_the_bridges_other_ports_checked(net, doctor):
    card.plug_in(net.gateway, "mlx5_core", "eth0")
    net.gateway.run("""ibgwctl gateway add ibgw1; ibgwctl peer add ibgw1 10.7.0.2
        ip link add br0 group 7 up type bridge
        for port in ibgw1 nic0; do ip link set $port master br0 up; done""")
    assert "nic0" in [each["object"] for each in doctor("10.7.0.2 interval 0").problems
                      if each["id"] == "roce_port_kept"]


def test_softroce_on_the_uplink_is_no_finding(net, doctor):
    plug_in(net, "i40e")
    net.gateway.run("modprobe rdma_rxe; rdma link add rxe1 type rxe netdev nic0")
    report = doctor()
    assert report.problems == report.noted("roce_port_kept") == []
    crosses(net)


def test_an_unverified_make_is_a_problem_once_peers_are_silent_and_needs_no_reload(net, doctor):
    plug_in(net, "ice")
    problem, = [each for each in doctor().problems if each["id"] == "roce_port_kept"]
    assert "unverified" in problem["cause"] and "anew" not in problem["by_hand"]
    index = net.gateway.json("ip -j link show nic0")[0]["ifindex"]
    doctor.apply(problem)
    report = doctor()
    assert report.problems == report.noted("roce_port_kept") == []
    assert net.gateway.json("ip -j link show nic0")[0]["ifindex"] == index
    crosses(net)


def written_sysfs(net, driver, ports, node_type="1: CA"):
    """Written for the test. Each port is its link layer, and the types of its first GIDs."""
    script = f"""rm -rf /tmp/sys; mkdir -p /tmp/sys/bus/platform/drivers/{driver}
        cd /tmp/sys/bus/platform; mkdir -p devices/card.0/infiniband/hw0
        ln -s ../../devices/card.0 drivers/{driver}/; ln -s /sys/class /tmp/sys/
        cd devices/card.0; ln -s ../../drivers/{driver} driver
        echo '{node_type}' > infiniband/hw0/node_type\n"""
    for number, (layer, *types) in enumerate(ports, 1):
        port = f"infiniband/hw0/ports/{number}"
        script += f"""mkdir -p {port}/gids {port}/gid_attrs/types
            echo {layer} > {port}/link_layer; echo fe80::1 > {port}/gids/0\n"""
        script += "".join(f"echo '{name}' > {port}/gid_attrs/types/{at}\n"
                          for at, name in enumerate(types))
    net.gateway.run(script)
    return Doctor(net.gateway, "SYSFS_PATH=/tmp/sys")


BOTH = ("Ethernet", "IB/RoCE v1", "RoCE v2")


def test_other_makes_are_notes_until_a_peer_answers_by_a_written_sysfs(net):
    def notes(*arguments):
        return written_sysfs(net, *arguments)().noted("roce_port_kept")

    # This NIC passes port 4791, and a peer's answer shows that.
    plug_in(net, "i40e")
    report = written_sysfs(net, "bnxt_en", [BOTH])()
    assert report.problems == report.noted("roce_port_kept") == []

    net.gateway.run("ibgwctl uplink add ibgw0 nic0; ip addr flush nic0")
    assert notes("mlx4_core", [("Ethernet", "IB/RoCE v1", "IB/RoCE v1")]) == []
    assert notes("cxgb4", [("Ethernet",)], "4: RNIC") == []
    note, = notes("mlx4_core", [BOTH])
    assert note["fix"] == "modprobe -r mlx4_ib" and "reboot" in note["by_hand"]
    note, = notes("mlx4_core", [("InfiniBand",), BOTH])
    assert not note["fix"] and "an InfiniBand port needs" in note["by_hand"]
    note, = notes("newcomer", [("Ethernet",)])
    assert not note["fix"] and "maker" in note["by_hand"]

    doctor = written_sysfs(net, "bnxt_en", [BOTH])
    note, = doctor().noted("roce_port_kept")
    assert "has no switch" in net.gateway.run(f"! {doctor.prefix} {RELEASE}")
    net.gateway.run("""mkdir -p /run/modprobe.d; cd $_
        echo remove bnxt_re rm -r /tmp/sys/bus/platform/devices/card.0/infiniband > test.conf""")
    doctor.apply(note)
    assert doctor().noted("roce_port_kept") == []


def test_an_old_ofed_has_its_switch_in_a_written_sysfs(net):
    plug_in(net, "i40e")
    doctor = written_sysfs(net, "mlx5_core", [BOTH])
    device = "/tmp/sys/bus/platform/devices/card.0"
    problem = doctor(before=f"echo 1 > {device}/roce_enable; echo 2 > {device}/sriov_numvfs").only(
        "roce_port_kept")
    assert "virtual functions" in problem["by_hand"]
    doctor.apply(problem)
    assert net.gateway.run(f"cat {device}/roce_enable") == "0\n"
    # As at boot, before mlx5_ib is loaded.
    assert net.gateway.run(f"""rm -r {device}/infiniband; echo 1 > {device}/roce_enable
        {doctor.prefix} {RELEASE}; cat {device}/roce_enable""") == "0\n"


def test_release_refuses_what_is_no_nic(net):
    for words, cause in [("spare", "not a NIC's own interface"), ("gone", "no interface `gone`"),
                         ("ib0", "not an Ethernet interface"), ("", "name is missing"),
                         ("spare eth1", "did not expect")]:
        assert cause in net.gateway.run(f"! ibgwctl nic release {words}")


def refusal_of(net, command=RELEASE):
    """It must leave RoCE on, now and at the next reload, and all else as it was."""
    before = settings(net)
    refusal = net.gateway.run(f"! {command}")
    assert "value false" not in net.gateway.run("devlink dev param show")
    assert settings(net) == before
    return refusal


def test_release_refuses_switchdev_mode_and_a_device_with_several_interfaces(net):
    card.plug_in(net.gateway, "mlx5_core", "eth0", "unused", options="shared=1 switchdev=1")
    assert "is in switchdev mode" in refusal_of(net)
    assert "CAP_NET_ADMIN" in net.gateway.run(f"! setpriv --bounding-set -net_admin {RELEASE}")
    card.turn(net.gateway, "switchdev", False)
    assert "would remove `nic0` too" in refusal_of(net, "ibgwctl nic release nic1")


def test_a_refused_reload_leaves_the_port_in_its_bond_and_nothing_pending(net):
    card.plug_in(net.gateway, "mlx5_core", "eth0", options="lag=1 resetting=1")
    net.gateway.run(f"""{STACKS["bond"]}; ip addr add {OWN} dev top
        until ip nexthop add id 5 via 198.51.100.2 dev top; do sleep 0.1; done
        ip route add 10.5.0.0/16 nhid 5""")
    assert refusal_of(net) == (
        "ibgwctl: cannot turn RoCE off on `nic0`: the firmware is being reset\n")


def stalled_release(net):
    """Returns the job, once the interface is gone."""
    card.turn(net.gateway, "stalled")
    job = net.gateway.start(f"echo $BASHPID > /tmp/release.pid; exec {RELEASE}")
    net.gateway.until("! ip link show nic0")
    return job


def test_it_outlasts_a_hangup_awaits_the_carrier_and_keeps_a_peer_added_meanwhile(net):
    plug_in(net)
    net.gateway.run("""ibgwctl uplink add ibgw0 nic0; ibgwctl peer add ibgw0 198.51.100.9
        ip nexthop add id 5 via 198.51.100.2 dev nic0; ip route add 10.5.0.0/16 nhid 5""")
    before = settings(net)
    net.gateway.run("ibgwctl peer del ibgw0 198.51.100.9")
    card.turn(net.gateway, "dark")
    job = stalled_release(net)
    net.gateway.run("kill -HUP $(< /tmp/release.pid); ibgwctl peer add ibgw0 198.51.100.9")
    card.turn(net.gateway, "stalled", False)
    net.gateway.until(f"ip addr show nic0 | grep -q {OWN}")
    net.gateway.run("sleep 0.5; ip link set nic0 carrier on")
    assert job.wait() == 0, job.output
    assert settings(net) == before


@soak
def test_a_name_that_is_taken_meanwhile_is_a_failure_and_the_rest_is_restored(net):
    plug_in(net)
    net.gateway.run("ibgwctl uplink add ibgw0 nic0")
    job = stalled_release(net)
    net.gateway.run("ip link add nic0 group 7 type dummy")
    card.turn(net.gateway, "stalled", False)
    assert job.wait() == 1 and "cannot restore the name" in job.output
    assert all(each in net.gateway.run("ip addr show nic1 up") for each in (OWN, "mtu 9000"))
    assert "interface: nic1" in net.gateway.run("ibgwctl save")


@soak
def test_a_connectx_that_devlink_does_not_know_is_not_taken_for_released(net):
    """The devlink instance stays behind in the gateway's namespace."""
    plug_in(net)
    written = written_sysfs(net, "mlx5_core", [])
    assert "cannot ask devlink" in net.gateway.run(
        f"ip link set nic0 netns cable; ! {written.prefix} ip netns exec cable {RELEASE}")


@soak
def test_the_daemon_logs_the_warning(net):
    plug_in(net)
    net.gateway.run("ip link set lo up; umask 077; echo the-token-of-this-test > /tmp/token")
    daemon = net.gateway.start("exec ibgwd --token-file /tmp/token")
    daemon.expect("ready")
    assert net.gateway.json("""curl -sSf -T /tmp/healthy.yaml -H "Content-Type: application/yaml" \\
        -H "Authorization: Bearer $(< /tmp/token)" 127.0.0.1:9791/v1/config?dry_run=true""") == {
        "dry_run": True, "changes": []}
    daemon.expect(f"Fix: {RELEASE}")
    daemon.stop("KILL")


def test_discarded_pauses_are_a_note_until_the_gateway_needs_one(open_lab):
    def burst():
        """Datagrams of the lossless priority, and then a ping behind them in the same queue."""
        net.roce.run(f"""head -c 900000 /dev/zero |
                socat -u -b 1900 - UDP-SENDTO:{net.ib.address}:9,tos=104
            until ping -c 1 -W 1 -Q 104 {net.ib.address}; do :; done""")

    def found():
        return [each for each in doctor.during(burst).problems if each["id"] == "pauses_discarded"]

    def pauses_heard():
        return sum(row["pauses_received"] for row in net.roce.json("ibgwctl -j qdisc show"))

    with open_lab("6.12") as lab:
        net = Routed.on_veth(lab.guest("ports")).set_up(mtu=9000)
        doctor = Doctor(net.gateway)
        net.gateway.run("ibgwctl port set ibgw0 1 rate 4mbit")
        card.lay_cable(net.gateway, "eth0")
        plug_in(net, "i40e")
        net.roce.run("ibgwctl qdisc add eth0")
        assert doctor().noted("pauses_discarded") == []
        _, warnings = output_of(net, "ibgwctl uplink add ibgw0 nic0")
        report = doctor()
        assert report.problems == []
        assert warnings == [warning_of(note) for note in report.noted("pauses_discarded")] != []

        traffic.ping(net.roce, net.ib)
        problem, = found()
        assert problem["object"] == "nic0" and pauses_heard() == 0
        # The doctor cannot see whether a virtual function's filter is on.
        report = written_sysfs(net, "ixgbevf", []).during(burst)
        note, = report.noted("pauses_discarded")
        assert "spoofchk off" in note["by_hand"] and not note["fix"]
        assert "pauses_discarded" not in [each["id"] for each in report.problems]
        # By hand: another NIC gets the cable and the addresses.
        net.roce.run(f"""ip link add eth2 mtu 9000 up type veth peer eth2 netns gateway mtu 9000
            ip addr flush eth0; ip addr add {net.roce.address}/24 dev eth2
            ip route replace 192.0.2.0/24 via 198.51.100.1; ibgwctl qdisc add eth2""")
        net.gateway.run(f"ip addr flush nic0; ip addr add {OWN} dev eth2; ip link set eth2 up")
        doctor.apply(problem, IFACE="eth2")
        traffic.ping(net.roce, net.ib)
        assert found() == doctor().noted("pauses_discarded") == [] and pauses_heard() > 0
        card.pull_out(net.gateway)
        assert not net.gateway.guest.trouble()
