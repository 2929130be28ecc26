# SPDX-License-Identifier: GPL-2.0-or-later
"""The manual's commands, read from its pages and run as they stand, on the README's three hosts.

Those that build and install are in test_packages*.py and test_signing.py.
"""

import json
import re

import pytest

from ibgwlab.guest import wait_for
from ibgwlab.node import Node
from ibgwlab.topology import Routed
from ibgwlab.workloads import storage
from support import card, daemon_clients, traffic
from support.manual import block, follow, path_of

pytestmark = pytest.mark.soak


@pytest.fixture(scope="module")
def net(open_lab):
    with open_lab("6.12") as lab:
        net = Routed.in_three_guests(lab, lab.cable(), lab.cable())
        net.gateway.run("""ip link set eth0 up; ip addr add 198.51.100.1/24 dev eth0
                           sysctl -q net.ipv4.ip_forward=1""")
        net.roce.run("ip link set eth0 up; ip addr add 198.51.100.2/24 dev eth0")
        yield net


def start_afresh(net):
    net.gateway.run("ibgwctl gateway del ibgw0")


def test_readme(net):
    ib, gateway, roce = block("README", "# InfiniBand host").split("\n\n")
    follow(net.ib, ib)
    follow(net.gateway, gateway)
    net.wait_until_usable()
    follow(net.roce, roce)
    assert net.stats()["to_ib_bytes"] >= 10 * 64


def test_the_gateways_own_hca(net):
    *set_up, ping = block("gateway", "ip netns add local").splitlines()
    server = net.roce.serve(f"rping -s -C 10 -a {net.roce.address}", 7174)
    follow(net.gateway, "\n".join(set_up))
    net.wait_for_ipoib(net.local)
    follow(net.gateway, ping)
    server.check()


def test_lossless(net):
    uplink, qdisc, write = block("lossless", "uplink add").splitlines()
    follow(net.gateway, uplink)
    follow(net.roce, qdisc)
    follow(net.gateway, block("lossless", "dcb ets set"))
    follow(net.gateway, block("lossless", "tc qdisc add"))
    server = net.ib.serve("ib_write_bw -R -T 106", 18515)
    # The default of 5,000 messages is too many for an emulated guest.
    client = net.roce.start(f"exec {write}")
    wait_for("a megabyte through RED", lambda: client.ended.is_set() or net.gateway.json(
        "tc -s -j qdisc show dev ibgw0 parent 1:4")[0]["bytes"] > 1 << 20)
    assert not client.ended.is_set(), client.output
    client.stop("KILL")
    server.stop("KILL")
    net.gateway.run("tc qdisc del dev ibgw0 root")
    net.roce.run("ibgwctl qdisc del eth0")


def test_telemetry(net):
    follow(net.gateway, block("telemetry", "telemetry set"))
    net.gateway.run("mount -t tracefs trace /sys/kernel/tracing")
    trace = net.gateway.start(block("telemetry", "trace_pipe"))
    net.gateway.until("grep -q 1 /sys/kernel/tracing/events/ibgw/enable")
    traffic.rping(net.roce, net.ib)
    net.gateway.run("ibgwctl peer add ibgw0 198.51.100.9; ibgwctl peer del ibgw0 198.51.100.9")
    trace.expect("ibgw_port_state")
    trace.stop("KILL")
    assert net.gateway.json("ibgwctl -j flow show ibgw0") == []


def test_shortcut(net):
    follow(net.gateway, block("shortcut", "shortcut add"))
    traffic.cross(net, "rping", net.roce, net.ib)
    net.gateway.run("ibgwctl shortcut del ibgw0 eth0")


def test_saving_and_applying(net):
    follow(net.gateway, block("configuration", "--dry-run"))
    assert net.gateway.run("cat /etc/ibgw/ibgw.yaml") == net.gateway.run("ibgwctl save")


def test_optics_baseline(net):
    net.gateway.run("mkdir -p /var/lib; ibgwctl uplink del ibgw0 eth0")
    follow(net.gateway, block("doctor", "baseline"))
    assert net.gateway.json("cat /var/lib/ibgw-optics.json")


def export_disk(target, client):
    target.run("""modprobe brd rd_nr=1 rd_size=4096; ln -s ram0 /dev/DISK
                  mount -t configfs config /sys/kernel/config
                  head -c 1M /dev/urandom > /dev/DISK""")
    follow(target, block("storage", "nvmet-rdma").replace("198.51.100.2", target.address))
    name_nvme_host(client)


def name_nvme_host(client):
    """Installing nvme-cli does this."""
    client.run("""mkdir -p /etc/nvme; nvme gen-hostnqn > /etc/nvme/hostnqn
                  cat /proc/sys/kernel/random/uuid > /etc/nvme/hostid""")


def test_nvme(net):
    export_disk(net.roce, net.ib)
    follow(net.ib, block("storage", "nvme connect -t"))
    net.ib.until(f"test -b {storage.DISK}")
    assert storage.same_on_both(net.ib, net.roce, 1)
    storage.disconnect(net.ib)


def test_nfs(net):
    storage.export_files(net.roce, net.ib)
    net.roce.run("mkdir /srv/export; echo served > /srv/export/file")
    follow(net.roce, block("storage", "portlist"))
    # mount looks for its helpers only in /sbin.
    net.ib.run("""mkdir -p /mnt /tmp/sbin; ln -s /host/sbin/* /tmp/sbin
                  install $(command -v mount.nfs4) /tmp/sbin; ln -sfn /tmp/sbin /sbin""")
    follow(net.ib, block("storage", "mount -t nfs4"))
    assert "proto=rdma" in net.ib.run("grep /mnt /proc/mounts")
    assert net.ib.run("cat /mnt/file; umount /mnt") == "served\n"


def test_daemon(net):
    gateway = net.gateway
    gateway.run("mkdir -p /etc/ibgw /var/agentx; rm -f /etc/default; mkdir /etc/default")
    follow(gateway, block("daemon", "openssl rand"))
    mibs = daemon_clients.mib_path("/host")
    snmpd = gateway.start("""printf 'master agentx\\nrocommunity public\\n' > /tmp/snmpd.conf
                             MIBS= exec snmpd -f -LE4 -C -c /tmp/snmpd.conf udp:127.0.0.1""")
    gateway.until("[ -S /var/agentx/master ]")
    daemon = gateway.start(". /etc/default/ibgwd; exec ibgwd $IBGWD_OPTIONS "
                           "--agentx /var/agentx/master")
    daemon.expect("ready")
    follow(gateway, block("daemon", "--json"))
    peers = gateway.run(block("daemon", "make ibgwd").splitlines()[-1] + " --silent")
    assert [peer["address"] for peer in json.loads(peers)] == ["198.51.100.2", "198.51.100.3"]

    by_number, by_name = block("daemon", "snmpwalk").splitlines()
    gateway.until(f"{by_number} | grep -q ibgw0")
    assert "ibgw0" in gateway.run(f"MIBDIRS={mibs} {by_name}")

    script = block("daemon", "import grpc")
    (gateway.guest.share / "watch.py").write_text(script)
    compile_it = script.splitlines()[0][2:].replace("/usr/local/share/ibgw",
                                                    "/ibgw/tools/ibgwd/grpc")
    watcher = gateway.start(f"cd /share; {compile_it}; exec python3 -u watch.py")
    watcher.expect(f"ibgw0 {net.stats()['to_roce_bytes']}")
    for job in watcher, daemon, snmpd:
        job.stop("KILL")


def test_validate(net):
    serve, run = block("validate", "run incast").split("\n", 1)
    net.gateway.run("for last in {101..108}; do ibgwctl peer add ibgw0 198.51.100.$last; done")
    net.wait_for_peer("198.51.100.108")
    server = net.ib.serve(serve, 18910)
    # An emulated receiver is too slow for this rate, so the verdict is not checked.
    tester = net.roce.start(run + " --bytes 64k")
    tester.wait()
    assert "fairness" in tester.output and "<html" in net.roce.run("cat /tmp/incast.html")
    server.stop("KILL")


def test_routable_gids(net):
    prefix, *gateway = block("programs", "subnet_prefix").splitlines()
    follow(net.ib, prefix)
    assert "subnet_prefix 0x20010db800090000" in net.ib.run(
        "opensm -F opensm.conf --create-config /tmp/whole.conf; cat /tmp/whole.conf")
    follow(net.gateway, "\n".join(gateway))
    assert "2001:db8:2::2" in net.gateway.run("ibgwctl peer show ibgw0")


def test_two_uplinks(net):
    net.gateway.run("""ip netns add two; for n in 1 5; do
            ip -n two link add up$n up type dummy; ip -n two addr add 203.0.113.$n/30 dev up$n
        done""")
    router = Node(net.gateway.guest, "two")
    follow(router, block("routing", "nexthop"))
    assert router.run("ip route show 198.51.100.0/24").count("nexthop") == 2


def test_failover(net):
    start_afresh(net)
    *set_up, keepalived = block("failover", "--config-id").splitlines()
    follow(net.gateway, "\n".join(set_up))
    net.gateway.run("""mkdir -p /etc/keepalived
                       cp /ibgw/Documentation/examples/keepalived.conf /etc/keepalived""")
    follow(net.gateway, keepalived)
    net.wait_for_peer(net.roce.address)
    net.gateway.run("kill $(</run/keepalived.pid)")
    show = block("failover", "share show").splitlines()[1].replace("ibgwctl", "ibgwctl -j")
    wait_for("a drained gateway",
             lambda: not any(share["attached"] for share in net.gateway.json(show)))


def test_tenants(net):
    start_afresh(net)
    printed = follow(net.gateway, block("tenants", "partition conf"))
    shown = re.search(r"^```\n(vlan10.*?)```", path_of("tenants").read_text(),
                      re.M | re.S)[1]
    assert shown in printed
    follow(net.gateway, block("tenants", "type vrf"))
    assert "192.0.2.254" in net.gateway.run("ip -br addr show vrf red")
    net.gateway.run("ip link del eth0.10")


def test_relay(net):
    """A software HCA has the hardware's name."""
    start_afresh(net)
    net.gateway.run("""rdma link add mlx5_0 type ibgw netdev eth1
                       ip addr add 192.0.2.254/24 dev ib0; ip link set ib0 up""")
    net.gateway.until("grep -q LinkUp /sys/class/infiniband/mlx5_0/ports/1/phys_state")
    # OpenSM does not notice by itself that its own port's neighbour is no longer a switch.
    net.ib.run("ip route del 198.51.100.0/24; pkill -HUP opensm")
    net.roce.run("ip route del 192.0.2.0/24")
    scripts = block("relay", "relay add").split("\n\n")
    for node, script in zip([net.gateway, net.ib, net.roce], scripts, strict=True):
        follow(node, script)
    net.ib.until(f"ping -c 1 -W 1 {net.roce.address}")
    follow(net.ib, block("storage", "nvme connect -t"))
    net.ib.until("ls /dev/nvme?n1")
    net.ib.run("nvme disconnect -n disk")

    export_disk(net.ib, net.roce)
    assert "subnqn:  disk" in follow(net.roce, block("storage", "nvme discover"))
    net.roce.until(f"test -b {storage.DISK}")
    assert storage.same_on_both(net.roce, net.ib, 1)
    storage.disconnect(net.roce)

    net.gateway.run("ibgwctl partition add ibgw0 pkey 0x8001 vlan 10; ip link del red")
    follow(net.gateway, block("tenants", "type vrf"))
    net.gateway.run("ip addr flush ibgw0.10")
    follow(net.gateway, block("tenants", "relay steer"))
    assert "192.0.2.0/24 dev ibgw0.10" in net.gateway.run("ip route show table all")
    net.gateway.run("ip link del eth0.10")
    start_afresh(net)
    net.gateway.run("rdma link delete mlx5_0")


def test_bridging(net):
    net.gateway.run("ip addr flush eth0")
    follow(net.gateway, block("bridging", "br0"))
    net.roce.run("ip addr flush eth0; ip addr add 192.0.2.130/24 dev eth0")
    net.ib.until("ping -c 1 -W 1 192.0.2.130")
    traffic.cross(net, "rping", net.roce.at("192.0.2.130"), net.ib)


def bare_machines(lab):
    """What stands in for the cards, with the hardware's names, and for the installed packages."""
    net = Routed.in_three_guests(lab, lab.cable(), lab.cable())
    for node in net.ib, net.gateway:
        node.device = "mlx5_0"
        node.run("""modprobe -a ibgw ib_umad; ip link set eth1 mtu 9000 up
                    rdma link add mlx5_0 type ibgw netdev eth1""")
    net.start_opensm()
    net.ib.run("modprobe configfs; mount -t configfs config /sys/kernel/config")
    card.lay_cable(net.gateway, "eth0")
    card.plug_in(net.gateway, "mlx5_core", "eth0")
    net.gateway.run("ip link set nic0 name eth0")
    net.roce.run("modprobe rdma_rxe; rdma link add rxe0 type rxe netdev eth0")
    name_nvme_host(net.roce)
    return net


def test_hardware(open_lab):
    """Each step says whether the lab runs it, and each block names its machine."""
    steps = re.findall(r"^## (\d+)\. .*?\n\n\*Never run on hardware(.*?)\*\n(.*?)(?=^## )",
                       path_of("hardware").read_text(), re.M | re.S)
    assert [int(number) for number, _, _ in steps] == list(range(1, 14))
    printed = {}
    with open_lab("6.12") as lab:
        net = bare_machines(lab)
        nodes = {"server": net.ib, "gateway": net.gateway, "client": net.roce}
        for number, claim, text in steps:
            if claim == ", and not run in the lab as it stands.":
                continue
            assert claim == ". The lab runs it."
            for machine, script in re.findall(r"^```sh\n(.*?)\n(.*?)^```", text, re.M | re.S):
                printed[int(number), machine[2:]] = follow(nodes[machine[2:]], script)
        assert "mlx5_0" in net.gateway.run("cat /tmp/ibgw-report.txt")
        assert not any(node.guest.trouble() for node in nodes.values())
    assert "State: Active" in printed[3, "gateway"]
    assert "active" in printed[6, "gateway"] and "ibgwctl:" not in printed[6, "gateway"]
    assert "no problems found" in printed[8, "gateway"]
    assert "not_checked" not in printed[8, "gateway"]
    assert "err= 0" in printed[10, "client"] and printed[10, "server"] in printed[10, "client"]
    assert "ibgw0: healthy" in printed[10, "gateway"]
    assert int(printed[10, "gateway"].split()[-1]) >= 2 * (64 << 20)
