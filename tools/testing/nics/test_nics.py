# SPDX-License-Identifier: GPL-2.0-or-later
"""The gateway and the relay on Linux's drivers for QEMU's NICs, with offloads, XPS and an IOMMU."""

import contextlib
import json
import re
from collections import Counter

import pytest

from ibgwlab.topology import ROCE_NET, Relayed
from ibgwlab.topology.bottleneck import CHATTER
from ibgwlab.topology.nics import OnNics
from ibgwlab.topology.validation import ROUTER
from ibgwlab.vm.nic import MODELS
from ibgwlab.workloads import perftest
from support import traffic
from support.doctor import Doctor
from support.observers import through_the_stack
from support.setting import setting
from support.tx_queues import GSI, PAUSE, watching

soak = pytest.mark.soak
SETTINGS = ["igb-vlan-6.12-9000", *(pytest.param(name, marks=soak) for name in [
    "igb-plain-6.1-1500", "igb-bond-latest-9000", "igb-bond+vlan-6.12-1500",
    "e1000e-plain-6.12-9000", "e1000e-vlan-latest-1500", "e1000e-bond-6.12-1500",
    "e1000e-bond+vlan-6.1-9000",
    "virtio-mq-plain-latest-9000", "virtio-mq-vlan-6.12-1500", "virtio-mq-bond-6.1-9000",
    "virtio-mq-bond+vlan-6.12-9000"])]
LOSSLESS = f"-T {perftest.type_of_service(3)}"
# 4 s, so that a busy machine causes no retransmission.
ACK_TIMEOUT = 20
BURST = f"-R -u {ACK_TIMEOUT} {LOSSLESS}"
BURSTS = "--windowless --bytes 2m --rate 100mbit --timeout-ms 20000"
SLOW = "20mbit"
QPS = 16
VALIDATE_PORT = 18910
TRACING = "/sys/kernel/debug/tracing"


@pytest.fixture(scope="module", params=SETTINGS)
def net(request, open_lab):
    model, stack, kernel, mtu = request.param.rsplit("-", 3)
    with open_lab(kernel) as lab:
        net = OnNics.start(lab, model, "bond" in stack, "vlan" in stack).set_up(int(mtu))
        net.gateway.run("\n".join(f"ibgwctl uplink add ibgw0 {nic}" for nic in net.nics("eth0")))
        net.roce.run("\n".join(f"ibgwctl qdisc add {nic}" for nic in net.nics("eth0")))
        yield net


@pytest.fixture
def multiqueue(net):
    if net.queues == 1:
        pytest.skip("the NIC has one queue")
    yield net
    net.set_xps(net.gateway, "eth0")


@contextlib.contextmanager
def flowing(net, operation, size=8192, options=""):
    """The RoCE host's READs or WRITEs on many QPs, until the block ends."""
    command = (f"nice ib_{operation}_bw -R -F -N -s {size} -n 5000000 -t 4 -Q 1 -q {QPS} "
               f"-u {ACK_TIMEOUT} {options} -d")
    server = net.ib.serve(f"{command} {net.ib.device}", traffic.PERFTEST_PORT)
    client = net.roce.start(f"""LD_PRELOAD=/ibgw/build/tools/second_connect.so \\
                                exec {command} {net.roce.device} {net.ib.address}""")
    try:
        client.expect("ready to connect again")
        net.ib.wait_for_listener(traffic.PERFTEST_PORT)
        client.signal("USR1")
        yield
        assert not client.ended.is_set(), client.output
    finally:
        client.stop("KILL")
        server.stop("KILL")


def of_data(qps):
    return {(address, qpn) for address, qpn in qps if qpn > GSI}


def expect_one_queue_each(net, watch, least_queues=3):
    """Returns the queues that are in use. perftest has one more QP, for its parameters."""
    watch.move_until(lambda sent: len(of_data(sent)) >= QPS)
    queues = watch.queues
    assert {qp: taken for qp, taken in queues.items() if len(taken) > 1 and qp != PAUSE} == {}
    used = {queue for qp in of_data(watch.sent_by(0)) for _, queue in queues[qp]}
    assert len(used) >= min(least_queues, net.queues)
    return used


def drops(net):
    return {name: count for name, count in net.stats()["drops"].items() if name not in CHATTER}


def pauses_obeyed(net):
    return sum(qdisc["pauses_received"] for qdisc in net.roce.json("ibgwctl -j qdisc show"))


@contextlib.contextmanager
def losing_nothing(net):
    """Afterwards the counter has what rose of the lossless priority's statistics."""
    def losses():
        rxe = net.roce.counters()
        return {**drops(net), "gaps": rxe["out_of_seq_request"] + rxe["rcvd_seq_err"],
                "repeats": rxe["duplicate_request"], "resent": net.ib.counters()["retransmissions"]}

    def lossless():
        return Counter(net.gateway.json("ibgwctl -j priority stats ibgw0")[3])

    before, counted, rose = losses(), lossless(), Counter()
    yield rose
    assert losses() == before
    rose.update(lossless() - counted)


@contextlib.contextmanager
def shortcut(net):
    """It must carry most of what goes toward RoCE in the block."""
    with setting(net.gateway, "ibgwctl shortcut add ibgw0 eth0", "ibgwctl shortcut del ibgw0 eth0"):
        before = net.stats()
        yield
        after = net.stats()
    rose = {name: after[name] - before[name] for name in ("shortcut_to_roce", "to_roce_packets")}
    assert rose["shortcut_to_roce"] > rose["to_roce_packets"] / 2


def slow_link(net):
    return setting(net.gateway, f"ibgwctl port set ibgw0 1 rate {SLOW}",
                   "ibgwctl port set ibgw0 1 rate none")


def wait_until_drained(net):
    net.roce.run("while tc -s qdisc | grep -q 'backlog [1-9]'; do sleep 0.05; done")
    net.gateway.until("! ibgwctl -j priority show ibgw0 | grep -Eq '\"to_(ib|eth)\": *[1-9]'")


def expect_pfc_to_hold(net):
    before = pauses_obeyed(net)
    with losing_nothing(net) as rose:
        traffic.perftest("ib_write_bw", net.roce, net.ib, f"{BURST} -q 4")
    assert rose["pauses_sent"] and pauses_obeyed(net) > before, rose


def test_the_drivers_are_the_real_ones_with_offloads_and_xps(net):
    wanted = {"rx-checksumming", "tx-checksumming", "scatter-gather", "tcp-segmentation-offload",
              "generic-receive-offload", "rx-udp-gro-forwarding",
              *["rx-vlan-offload", "tx-vlan-offload"] * (net.model != "virtio-mq")}
    for nic in net.nics("eth0") + net.nics("eth1"):
        features, driver, *xps = net.with_own_sysfs(net.gateway, f"""
            echo $(ethtool -k {nic}); readlink $net/{nic}/device/driver
            {f'cat $net/{nic}/queues/tx-*/xps_cpus' * (net.queues > 1)}""").splitlines()
        assert driver.endswith(f"/drivers/{MODELS[net.model].driver}")
        assert wanted - set(re.findall(r"(\S+): on", features)) == set()
        assert xps == (["1", "2", "1", "2"] if net.queues > 1 else [])


def test_the_iommu_translates(net):
    """The guest's other devices go round it, so each mapping is a NIC's."""
    net.roce.run(f"echo 1 > {TRACING}/events/iommu/map/enable")
    traffic.ping(net.roce, net.ib)
    trace = net.roce.run(f"echo 0 > {TRACING}/events/iommu/map/enable; cat {TRACING}/trace")
    mappings = re.findall(r"iova=(\w+) .*paddr=(\w+)", trace)
    assert len(mappings) >= 4 and all(iova != physical for iova, physical in mappings), trace
    for nic in net.nics("eth0") + net.nics("eth1"):
        assert net.with_own_sysfs(net.gateway, f"""cd -P $net/{nic}/device
            [ -e iommu_group ] || cd ..; cat iommu_group/type""") == "DMA\n"


@traffic.BOTH_WAYS
@pytest.mark.parametrize("program", ["tcp", "verbs_check", *(
    pytest.param(name, marks=soak) for name in ["ping", "small_rping", *traffic.STOCK_RDMA])])
def test_program(net, program, client, server):
    before = drops(net)
    traffic.cross(net, program, getattr(net, client), getattr(net, server))
    assert drops(net) == before


def test_a_qp_keeps_its_queue_through_the_stack_and_the_shortcut(net):
    """Its first packets take the slow path, and it moves to the shortcut later."""
    with through_the_stack(net.gateway), watching(net) as whole, flowing(net, "read"):
        expect_one_queue_each(net, whole)
        with shortcut(net), watching(net) as watch:
            expect_one_queue_each(net, watch)
        expect_one_queue_each(net, whole)
    queues = whole.queues
    assert (net.roce.address, GSI) in queues
    assert {nic for qp in of_data(queues) for nic, _ in queues[qp]} == set(net.nics("eth0"))


@soak
@pytest.mark.parametrize("masks", [(0, 0, 0, 0), (2, 0, 0, 0), (1, 2, 0, 0), (3, 3, 3, 3)],
                         ids=["off", "one_cpu", "one_each", "shared"])
def test_a_qp_keeps_its_queue_with_any_xps_map(multiqueue, masks):
    net = multiqueue
    net.set_xps(net.gateway, "eth0", masks)
    with watching(net) as watch, flowing(net, "read"):
        expect_one_queue_each(net, watch, 2)


@soak
def test_qps_spread_within_their_traffic_class(multiqueue):
    net, nics = multiqueue, multiqueue.nics("eth0")
    with setting(net.gateway, "".join(
            f"""ibgwctl uplink del ibgw0 {nic}
                tc qdisc add dev {nic} root mqprio num_tc 2 map {"1 " * 16} queues 2@0 2@2 hw 0
                """ for nic in nics), "".join(
            f"tc qdisc del dev {nic} root; ibgwctl uplink add ibgw0 {nic}\n" for nic in nics)):
        net.set_xps(net.gateway, "eth0")
        with watching(net) as watch, flowing(net, "read"):
            assert expect_one_queue_each(net, watch, 2) == {2, 3}


def test_pause_frames_keep_their_queue(multiqueue):
    net = multiqueue
    with slow_link(net), watching(net) as watch, flowing(net, "write", 65536, LOSSLESS):
        watch.move_until(lambda sent: PAUSE in sent, least=1)
        assert sorted(nic for nic, _ in watch.queues[PAUSE]) == net.nics("eth0")
    wait_until_drained(net)


def test_pfc_holds_a_roce_host_back(net):
    with slow_link(net):
        expect_pfc_to_hold(net)


@soak
def test_a_slow_uplink_holds_an_infiniband_host_back(net):
    """Without congestion control, which could slow the host before credits have to. A bond
    gives one member at least four of the QPs, whose windows exceed `xoff`."""
    def change(rate, congestion):
        return f"ibgwctl congestion set ibgw0 {congestion}\n" + "\n".join(
            f"ibgwctl uplink set ibgw0 {nic} rate {rate}" for nic in net.nics("eth0"))

    slow = change("10mbit" if net.bond else SLOW, "off")
    with setting(net.gateway, slow, change("none", "on")), losing_nothing(net) as rose:
        traffic.perftest("ib_read_bw", net.roce, net.ib, f"{BURST} -q 8")
    assert rose["credit_holds"], rose


def test_a_healthy_fabric_gives_no_finding(net):
    """The tests before it flood priority 0, and the doctor would rightly name what that lost."""
    pfc = "dcb pfc set dev ibgw0 prio-pfc 0:"
    with setting(net.gateway, f"{pfc}on", f"{pfc}off"):
        assert Doctor(net.gateway)("interval 0.1").problems == []


class TestRelay:
    @pytest.fixture(scope="class")
    def relayed(self, net):
        """In the gateway's place, for the rest of the guest's life."""
        relayed = Relayed(net.ib, net.gateway, net.roce)
        relayed.peers, relayed.RELAY = ROCE_NET, f"{relayed.RELAY} service {VALIDATE_PORT}"
        net.gateway.run("ibgwctl gateway del ibgw0")
        net.ib.run("ip neigh flush dev ib0")
        relayed.add_gateway()
        net.gateway.run("\n".join(f"ibgwctl uplink add ibgw0 {nic}" for nic in net.nics("eth0")))
        # No switch is left to tell OpenSM of the new port.
        net.gateway.until("grep -q LinkUp /sys/class/infiniband/hca0/ports/1/phys_state")
        net.opensm.signal("HUP")
        relayed.wait_until_usable()
        net.gateway.run("ibgwctl congestion set ibgw0 off")
        net.ib.serve(f"ibgw-validate serve --address {net.ib.address}", VALIDATE_PORT)
        return net

    @staticmethod
    def validate(net, hosts, options):
        """perftest's server cannot share a kernel with a relay. Each host has one QP."""
        return net.roce.start(
            f"exec ibgw-validate run incast --json --interface eth0 --via {ROUTER} "
            f"--from 198.51.100.101-{100 + hosts} --to {net.ib.address} {options}")

    @pytest.mark.parametrize("program, client, server", [
        ("rping", "ib", "roce"), ("ucmatose", "roce", "ib"),
        pytest.param("udaddy", "ib", "roce", marks=soak)])
    def test_program(self, relayed, program, client, server):
        before = drops(relayed)
        traffic.cross(relayed, program, getattr(relayed, client), getattr(relayed, server))
        assert drops(relayed) == before

    def test_pfc_holds_roce_hosts_back(self, relayed):
        """A request that has waited for half a second draws an RNR NAK, which is no loss. A lost
        packet would draw another NAK, or a timeout."""
        before = pauses_obeyed(relayed)
        with setting(relayed.gateway, f"tc qdisc add dev eth1 root tbf rate {SLOW} burst 16k "
                     "limit 16m", "tc qdisc del dev eth1 root"):
            report = json.loads(self.validate(relayed, 2, BURSTS).check())
        assert all(flow["verified"] for flow in report["flows"])
        assert report["summary"]["naks"] == report["summary"]["timeouts"] == 0
        lossless = relayed.gateway.json("ibgwctl -j priority stats ibgw0")[3]
        assert lossless["pauses_sent"] and not lossless["drops"]
        assert pauses_obeyed(relayed) > before

    def test_a_healthy_relay_gives_no_finding(self, relayed):
        assert Doctor(relayed.gateway)("interval 0.1").problems == []

    def test_a_qp_keeps_its_queue(self, relayed):
        """Its packets are acknowledgments, which leave the relay as its data does."""
        with watching(relayed) as watch:
            writer = self.validate(relayed, QPS, "--size 4k --depth 1 --bytes 1g")
            expect_one_queue_each(relayed, watch)
            assert not writer.ended.is_set(), writer.output
            # The tester's own packets would change queues if it moved.
            assert re.search(r"Cpus_allowed_list:\s+\d\n", relayed.roce.run(
                "cat /proc/$(pgrep -f '^ibgw-validate run')/status"))
            writer.stop("KILL")
