# SPDX-License-Identifier: GPL-2.0-or-later
"""ibgwd beside a live gateway, and beside an idle one whose names are hostile."""

import json
import re
import shlex
import struct

import pytest

from ibgwlab import host
from ibgwlab.guest import wait_for
from ibgwlab.topology import Routed
from support import daemon_clients, packets, traffic
from support.daemon_clients import (BEARER, JSON, OPENAPI, SOURCES, TOKEN, YAML, Request, curl,
                                    parse_metrics, series, unpacked)
from support.doctor import mac_of, send_frames

GATEWAY = "/v1/gateway/ibgw0"
# As the shell, a URL, JSON, and the outputs that may reach a terminal have it.
HOSTILE = r"""$'"\\<b>&\e\xff\xc3\xa9}'"""
HOSTILE_URL = "%22%5C%3Cb%3E%26%1B%FF%C3%A9%7D"
HOSTILE_JSON = '"\\<b>&\x1b\\xff\xe9}'
HOSTILE_PRINTED = '"\\<b>&\\x1b\\xff\xe9}'
START = "exec ibgwd --token-file /share/token --agentx /run/master --metric-flows 2"
EXPOSED = ("exec ibgwd --http 198.51.100.1:9001 --grpc 198.51.100.1:9002 --token-file /share/token "
           "--tls-cert /share/cert --tls-key /share/key --max-connections 8")
# Each round of rping sends each way its size, and two messages of 16 bytes.
SIZE, ROUNDS = 20000, 5
RPING_BYTES = ROUNDS * (SIZE + 32)
KNOWN_BYTES = RPING_BYTES + 3 * (64 + 32)
WATCH = "PYTHONPATH=/share /usr/bin/python3 -B /ibgw/tools/testing/programs/watch_telemetry.py"


def start_daemon(net, command=START):
    daemon = net.gateway.start(command)
    daemon.expect("ready")
    return daemon


@pytest.fixture(scope="module")
def net(open_lab):
    with open_lab("6.12") as lab:
        guest = lab.guest("all")
        daemon_clients.write_secrets(guest.share)
        messages, _ = daemon_clients.compile_proto(guest.share)
        net = Routed.on_veth(guest)
        net.messages = messages
        net.gateway.run("ip link set lo up")
        net.daemon = start_daemon(net)
        # No scrape may load the module.
        net.before_module = curl(net.gateway, "/metrics", "/v1/config")
        assert not net.gateway.run("grep ^ibgw\\  /proc/modules || true")
        net.set_up()
        net.gateway.run(f"""ibgwctl gateway add {HOSTILE}
                            ip link add c{HOSTILE} type veth peer u{HOSTILE}
                            ibgwctl port add {HOSTILE} carrier c{HOSTILE}
                            ibgwctl uplink add {HOSTILE} u{HOSTILE}
                            ibgwctl shortcut add {HOSTILE} u{HOSTILE}
                            ibgwctl peer add {HOSTILE} 203.0.113.0/25
                            ibgwctl peer add {HOSTILE} 203.0.113.200 share 1
                            ibgwctl telemetry set ibgw0 sample 1""")
        traffic.small_rping(net.roce, net.ib)
        traffic.rping(net.roce, net.ib, SIZE, ROUNDS)
        net.counted = net.stats()
        yield net


def rdma(counters):
    return {f"to_{side}_{what}": int(counters[f"to_{side}_{what}"])
            for side in ("ib", "roce") for what in ("packets", "bytes")}


def expect_known_traffic(net, counters):
    """The bytes are rping's own, and the packets are those that ibgwctl saw."""
    assert rdma(counters) == {**rdma(net.counted), "to_ib_bytes": KNOWN_BYTES,
                              "to_roce_bytes": KNOWN_BYTES}


def test_it_waits_for_the_module(net):
    metrics, config = net.before_module
    assert parse_metrics(metrics.value) == {series("ibgw_up"): 0} and config.status == 503


def test_curl_reads_every_listing_as_openapi_describes_it_and_every_metric_of_an_alert(net):
    paths = [path.replace("{gateway}", name) for name in ("ibgw0", HOSTILE_URL)
             for path, item in OPENAPI["paths"].items() if "get" in item and "/v1/" in path]
    paths.append("/v1/gateway/third/relay")
    net.gateway.run("""ibgwctl gateway add third
                       ibgwctl relay add third device ib_a port 1 service 9 service 10-19/nfs""")
    send_frames(net.roce, [packets.rocev1_frame(mac_of(net.gateway, "eth0"), net.roce.address,
                                                net.ib.address)])
    absent = "198.51.100.9"
    net.gateway.run(f"ibgwctl peer add ibgw0 {absent}")
    net.wait_for_peer(absent)
    client = net.ib.start(f"exec rping -c -a {absent}")
    net.gateway.until(f"ibgwctl unanswered show ibgw0 | grep -q {absent}")
    client.stop("KILL")
    replies = dict(zip(paths, curl(net.gateway, *paths)))
    metrics = parse_metrics(curl(net.gateway, "/metrics")[0].value)
    peers = net.gateway.json("ibgwctl -j peer show ibgw0")
    net.gateway.run(f"ibgwctl gateway del third; ibgwctl peer del ibgw0 {absent}")
    assert {reply.status for reply in replies.values()} == {200}
    assert {path.rsplit("/")[-1] for path, reply in replies.items() if reply.value} == {
        path.rsplit("/")[-1] for path in paths}, "an empty list fits any schema"
    alerting = set(re.findall(r"ibgw_\w+", (SOURCES / "metrics/alerts.yml").read_text()))
    assert not alerting - {name for name, _ in metrics}
    expect_known_traffic(net, replies[f"{GATEWAY}/stats"].value)
    assert sorted(flow["bytes"] for flow in replies[f"{GATEWAY}/flow"].value) == [
        KNOWN_BYTES - RPING_BYTES] * 2 + [RPING_BYTES] * 2
    relay, = replies["/v1/gateway/third/relay"].value
    assert relay["services"] == [9, "10-19/nfs"]
    assert [partition["vlan"] for partition in relay["partitions"]] == [0]
    assert replies[f"{GATEWAY}/peer"].value == peers
    assert replies[f"/v1/gateway/{HOSTILE_URL}"].value["name"] == HOSTILE_JSON
    assert replies[f"/v1/gateway/{HOSTILE_URL}/port"].value[0]["carrier"] == "c" + HOSTILE_JSON


def test_metrics_pass_promtool_and_have_the_known_traffic(net, tmp_path):
    page = curl(net.gateway, "/metrics")[0].value
    (tmp_path / "page").write_text(page)
    assert host.run("sh", "-c", f"{unpacked('usr/bin/promtool')} check metrics <page",
                    cwd=tmp_path) == ""
    metrics = parse_metrics(page)

    def value(name, **labels):
        return metrics[series(f"ibgw_{name}", gateway="ibgw0", **labels)]

    expect_known_traffic(net, {name: value(f"{name}_total") for name in rdma(net.counted)})
    assert [count for (name, _), count in metrics.items() if name == "ibgw_flow_bytes_total"] == [
        RPING_BYTES] * 2 and value("flows") == 4
    assert value("port_rx_bytes_total", port=1) > KNOWN_BYTES
    assert value("peers", state="active") == value("port_active", port=1, carrier="eth1") == 1
    assert value("peers", state="init") == value("drops_total", reason="bad_icrc") == 0
    buckets = sorted((float(dict(labels)["le"]), count) for (_, labels), count in metrics.items()
                     if {("gateway", "ibgw0"), ("direction", "to_ib")} < set(labels)
                     and "le" in dict(labels))
    counts = [count for _, count in buckets]
    assert counts == sorted(counts) and (buckets[0][0], buckets[-1][0]) == (256e-9, float("inf"))
    assert counts[-1] == value("latency_seconds_count", direction="to_ib")
    assert counts[-1] >= net.counted["to_ib_packets"]
    mean = value("latency_seconds_sum", direction="to_ib") / counts[-1]
    assert max(bound for bound, count in buckets if not count) < mean <= min(
        bound for bound, count in buckets if count == counts[-1])
    assert "# TYPE ibgw_priority_peak_to_ib_bytes gauge\n" in page
    assert "# TYPE ibgw_priority_paused_seconds_total counter\n" in page
    assert metrics[series("ibgw_uplink_paused_priorities", gateway=HOSTILE_PRINTED,
                          uplink="u" + HOSTILE_PRINTED)] == 0


def test_grpc_has_the_known_traffic_for_curl(net):
    request = net.messages.CountersRequest(samples=1, flows=3).SerializeToString()
    (net.gateway.guest.share / "request").write_bytes(struct.pack(">xI", len(request)) + request)
    assert "grpc-status: 0" in net.gateway.run("""
        curl -sS -D - -o /share/sample --http2-prior-knowledge --data-binary @/share/request \\
            -H 'Content-Type: application/grpc' -H 'TE: trailers' \\
            http://127.0.0.1:9792/ibgw.v1.Telemetry/WatchCounters""")
    sample = net.messages.Sample.FromString((net.gateway.guest.share / "sample").read_bytes()[5:])
    gateways = {gateway.name: gateway for gateway in sample.gateways}
    assert set(gateways) == {"ibgw0", HOSTILE_JSON}
    live = gateways["ibgw0"]
    expect_known_traffic(net, live.counters)
    assert {*live.counters, "drops"} == set(net.counted)
    assert set(live.drops) == set(net.counted["drops"])
    assert [flow.bytes for flow in live.flows] == [RPING_BYTES] * 2 + [KNOWN_BYTES - RPING_BYTES]
    assert live.ports[0].port == 1 and live.ports[0].counters["tx_bytes"] > KNOWN_BYTES
    assert [row.priority for row in live.priorities] == list(range(8))
    assert [len(row.buckets) - len(row.bounds_ns) for row in live.latency] == [1, 1]


def test_peers_and_prefixes_are_added_and_removed(net):
    def post(kind, gateway=GATEWAY, headers=JSON, **body):
        return Request(f"{gateway}/{kind}", "POST", headers, json.dumps(body))

    def delete(path):
        return Request(path, "DELETE", BEARER)

    shown = "/v1/gateway/" + HOSTILE_URL.replace("%FF", "%5Cxff")
    steps = [
        (post("peer", address="2001:db8::9", mtu=512), 201),
        (post("prefix", address="203.0.113.0", length=24, max=7, age=9), 201),
        (post("peer", address="2001:db8::9"), 409),
        (post("prefix", address="203.0.113.0", length=25), 409),
        (post("peer", address="198.51.100.9", headers={"Content-Type": "application/json"}), 401),
        (post("peer", address="198.51.100.9", mtu=5), 400),
        (post("peer", address="198.51.100.9", share=17), 400),
        (post("peer", address="224.0.0.1"), 400),
        (post("peer", "/v1/gateway/eth0", address="198.51.100.9"), 404),
        (post("peer", shown, address="198.51.100.9"), 201),
        (delete(f"/v1/gateway/{HOSTILE_URL}/peer/198.51.100.9"), 200),
        (f"{GATEWAY}/peer", 200), (f"{GATEWAY}/prefix", 200),
        (delete(f"{GATEWAY}/peer/2001:db8::9?vlan=5"), 404),
        (delete(f"{GATEWAY}/peer/2001:db8::9"), 200),
        (delete(f"{GATEWAY}/peer/2001:db8::9"), 404),
        (delete(f"{GATEWAY}/prefix/203.0.113.0/24"), 200),
        (f"{GATEWAY}/peer", 200), (f"{GATEWAY}/prefix", 200)]
    replies = curl(net.gateway, *(request for request, _ in steps))
    assert [reply.status for reply in replies] == [status for _, status in steps], replies
    peers, prefixes, peers_left, prefixes_left = (
        reply.value for reply, (request, _) in zip(replies, steps) if isinstance(request, str))
    assert [(peer["address"], peer["mtu"]) for peer in peers][1:] == [("2001:db8::9", 512)]
    assert [(row["length"], row["max"], row["age"]) for row in prefixes] == [(24, 7, 9)]
    assert [peer["address"] for peer in peers_left] == [net.roce.address] and not prefixes_left
    assert f"DELETE /v1/gateway/{HOSTILE_PRINTED}/peer/198.51.100.9 from" in net.daemon.output


def with_peers(config, *addresses):
    """As JSON, with more peers on ibgw0."""
    config = json.loads(json.dumps(config))
    live, = [gateway for gateway in config["gateways"] if gateway["name"] == "ibgw0"]
    live["peers"] += [{"address": address} for address in addresses]
    return json.dumps(config)


def test_the_configuration_is_read_tried_and_replaced(net):
    saved, = curl(net.gateway, "/v1/config")
    text, more = saved.body.decode(), with_peers(saved.value, "198.51.100.7")
    assert text == net.gateway.run("ibgwctl save")
    same, tried, untouched, applied, peers, misspelt, missing, restored, last = curl(
        net.gateway, Request("/v1/config", "PUT", YAML, text),
        Request("/v1/config?dry_run=true", "PUT", JSON, more), "/v1/config",
        Request("/v1/config", "PUT", JSON, more), f"{GATEWAY}/peer",
        Request("/v1/config", "PUT", YAML, "version: 2\ngatways: []\n"),
        Request("/v1/config", "PUT", YAML, text.replace("eth1", "eth7")),
        Request("/v1/config", "PUT", YAML, text), "/v1/config")
    assert same.value == {"dry_run": False, "changes": []}
    assert tried.value == {"dry_run": True, "changes": applied.value["changes"]}
    assert [change["name"] for change in applied.value["changes"]] == ["198.51.100.7"]
    assert "198.51.100.7" in [peer["address"] for peer in peers.value]
    assert misspelt.status == 400 and re.match("body:2: .*gateways", misspelt.value["error"])
    assert missing.status in (400, 409) and "eth7" in missing.value["error"]
    assert len(restored.value["changes"]) == 1 and untouched.body == last.body == saved.body


def test_metrics_come_while_a_request_waits_for_the_configuration(net):
    holder = net.gateway.start("exec 5</proc/self/ns/net; flock 5; echo held; exec sleep infinity")
    holder.expect("held")
    waiting = net.gateway.start("curl -sSf localhost:9791/v1/config")
    net.gateway.until("ls -l /proc/$(pgrep -x ibgwd)/fd | grep -q net:")
    assert curl(net.gateway, "/metrics")[0].status == 200 and not waiting.ended.is_set()
    holder.stop("KILL")
    assert waiting.check() == net.gateway.run("ibgwctl save")


@pytest.mark.soak
def test_snmpwalk_has_the_known_traffic_before_and_after_snmpd_restarts(net):
    def snmp(program, *words):
        return shlex.join(daemon_clients.snmp_command(program, "/run", *words, prefix="/host"))

    def walk(program, root):
        snmpd = net.gateway.start(
            "exec " + shlex.join(daemon_clients.snmpd_command("/run", prefix="/host")))
        net.gateway.until(f"{snmp('snmpget', 'ibgwReadable.0')} | grep -q true")
        output = net.gateway.run(snmp(program, root))
        snmpd.stop("KILL")
        assert "Wrong Type" not in output and "\x1b" not in output
        return dict(re.findall(r"^(ibgw\S+) = \w+: ?(.*)$", output, re.M))

    found = walk("snmpbulkwalk", "ibgwMIB")
    mib = (SOURCES / "snmp/IBGW-MIB.txt").read_text()
    assert {name.split(".")[0] for name in found} == set(
        re.findall(r"\w+", re.search(r"OBJECTS {(.*?)}", mib, re.S)[1]))
    indexes = {text: name.split(".")[1] for name, text in found.items()
               if name.startswith("ibgwGatewayName.")}
    assert set(indexes) == {"ibgw0", HOSTILE_PRINTED}
    at = indexes["ibgw0"]
    expect_known_traffic(net, {name: found[f'ibgwCounterValue.{at}."{name}"']
                               for name in rdma(net.counted)})
    assert found[f"ibgwPortCarrier.{indexes[HOSTILE_PRINTED]}.1"] == "c" + HOSTILE_PRINTED
    assert found[f"ibgwPortState.{at}.1"] == "active(5)"
    assert found[f'ibgwPeerState.{at}.0."{net.roce.address}"'] == "active(6)"
    assert found[f'ibgwDropValue.{at}."bad_icrc"'] == "0"
    assert int(found[f'ibgwPortCounterValue.{at}.1."rx_bytes"']) > KNOWN_BYTES
    assert found[f"ibgwLatencyBound.{at}.toIb.1"] == "256"
    again = walk("snmpwalk", "ibgwGatewayTable")
    expect_known_traffic(net, {
        f"to_{side}_{what}": again[f"ibgwGatewayTo{side.title()}{column}.{at}"]
        for side in ("ib", "roce")
        for what, column in [("packets", "Packets"), ("bytes", "Octets")]})


@pytest.mark.soak
def test_prometheus_scrapes_the_known_traffic_over_tls_with_the_token(net):
    def query(expression):
        answer = net.roce.run(f"sleep 1; curl -s localhost:9090/api/v1/query --data-urlencode "
                              f"{shlex.quote('query=' + expression)} || true")
        return json.loads(answer)["data"]["result"] if answer.startswith("{") else []

    (net.roce.guest.share / "prometheus.yml").write_text(json.dumps({
        "rule_files": ["/ibgw/tools/ibgwd/metrics/alerts.yml"],
        "global": {"scrape_interval": "10s", "evaluation_interval": "10s"},
        "scrape_configs": [{"job_name": "ibgw", "scheme": "https",
                            "tls_config": {"ca_file": "/share/cert"},
                            "authorization": {"credentials_file": "/share/token"},
                            "static_configs": [{"targets": ["198.51.100.1:9001"]}]}]}))
    daemon = start_daemon(net, EXPOSED)
    server = net.roce.start("exec prometheus --config.file /share/prometheus.yml "
                            "--storage.tsdb.path /tmp/tsdb --web.listen-address 127.0.0.1:9090")
    server.expect("Server is ready")
    rows = wait_for("a scrape", lambda: query('{__name__=~"ibgw_to_.*", gateway="ibgw0"}'))
    expect_known_traffic(net, {row["metric"]["__name__"][5:-6]: row["value"][1] for row in rows})
    median, = query("histogram_quantile(0.5, "
                    'ibgw_latency_seconds_bucket{gateway="ibgw0", direction="to_ib"})')
    assert 0 < float(median["value"][1]) < 2
    alert, = wait_for("the alert", lambda: query('ALERTS{alertname="IbgwPortDown"}'))
    assert alert["metric"]["gateway"] == HOSTILE_PRINTED
    server.stop("KILL")
    assert daemon.stop() == 0


def watch(node, stream, options="", **request):
    return node.start(f"exec env {WATCH} {stream} {shlex.quote(json.dumps(request))} {options}")


def test_beyond_loopback_reading_needs_the_token_too(net):
    daemon = start_daemon(net, EXPOSED)
    wrong = {"Authorization": f"Bearer {TOKEN}x"}
    replies = curl(net.roce, "/metrics", "/nothing", Request(GATEWAY, headers=wrong),
                   Request(f"{GATEWAY}/stats", headers=BEARER),
                   base="https://198.51.100.1:9001", options="--cacert /share/cert")
    assert [reply.status for reply in replies] == [401, 401, 401, 200]
    expect_known_traffic(net, replies[-1].value)
    assert "grpc-status: 16" in net.roce.run("""
        curl -sSi --cacert /share/cert -H 'Content-Type: application/grpc' -H 'TE: trailers' \\
            -d '' https://198.51.100.1:9002/ibgw.v1.Telemetry/WatchEvents""")
    assert daemon.stop() == 0


@pytest.mark.soak
def test_wildcards_are_not_loopback_and_one_host_gets_a_quarter(net):
    for option in "--http 0.0.0.0:9001", "--grpc [::]:9002", "--http [::ffff:198.51.100.1]:9001":
        job = net.gateway.start(f"ibgwd --http off --grpc off --token-file /share/token {option}")
        assert job.wait() == 2 and "is not loopback" in job.output
    daemon = start_daemon(net, f"{EXPOSED} --timeout 3600")
    for port in 9001, 9002:
        holder = net.roce.start(f"""to=/dev/tcp/198.51.100.1/{port}
                                    for fd in {{20..26}}; do eval "exec $fd<>$to"; done
                                    cat <&20 >/dev/null || true; echo closed
                                    exec sleep infinity""")
        holder.expect("closed")
        net.gateway.run(f"""[ $(ss -Htn state established sport = {port} | wc -l) = 6 ]
            openssl s_client -connect 198.51.100.1:{port} -alpn h2,http/1.1 </dev/null""")
        holder.stop("KILL")
    assert daemon.stop() == 0


@pytest.mark.soak
def test_without_its_capability_it_reads_and_the_token_changes_nothing(net):
    daemon = start_daemon(net, "exec setpriv --bounding-set -all ibgwd --http 127.0.0.1:9001 "
                               "--grpc off --token-file /share/token")
    read, changed = curl(net.gateway, f"{GATEWAY}/stats",
                         Request(f"{GATEWAY}/peer/{net.roce.address}", "DELETE", BEARER),
                         base="http://127.0.0.1:9001")
    expect_known_traffic(net, read.value)
    assert changed.status == 403 and "CAP_NET_ADMIN" in changed.value["error"]
    assert daemon.stop() == 0


@pytest.mark.soak
def test_python_streams_the_known_traffic_over_tls_with_the_token(net):
    daemon = start_daemon(net, EXPOSED)
    options = "--target 198.51.100.1:9002 --cert /share/cert --token "
    job = watch(net.roce, "Counters", options + TOKEN, gateway="ibgw0", samples=3, interval_ms=200)
    assert job.check().endswith("\nOK \n") and len(job.json_lines()) == 3
    for sample in job.json_lines():
        gateway, = sample["gateways"]
        expect_known_traffic(net, gateway["counters"])
    assert "UNAUTHENTICATED" in watch(net.roce, "Counters", options + TOKEN[1:], samples=1).check()
    assert "NOT_FOUND there is no gateway `\\x1b`" in watch(
        net.roce, "Events", options + TOKEN, gateway="\x1b").check()
    assert daemon.stop() == 0


@pytest.mark.soak
def test_python_streams_events_and_a_stalled_reader_is_told_what_it_lost(net):
    def mine(job, kind):
        return [event for event in job.json_lines() if event["event"] == kind]

    daemon = start_daemon(net, "exec ibgwd --http off --grpc 127.0.0.1:9002 --timeout 3600")
    target = "--target 127.0.0.1:9002"
    prompt = watch(net.gateway, "Events", target, gateway=HOSTILE_JSON)
    stalled = watch(net.gateway, "Events", f"{target} --after /tmp/go", gateway=HOSTILE_JSON)
    for job in prompt, stalled:
        job.expect("listening")
    net.gateway.run("ibgwctl peer add ibgw0 198.51.100.8; ibgwctl peer del ibgw0 198.51.100.8")
    saved, = curl(net.gateway, "/v1/config")
    enlarged = saved.value
    idle, = [gateway for gateway in enlarged["gateways"] if gateway["name"] != "ibgw0"]
    addresses = [f"10.1.{n // 200}.{n % 200 + 1}" for n in range(600)]
    idle["peers"] += [{"address": address} for address in addresses]
    for count in 600, 1200:
        replies = curl(net.gateway, Request("/v1/config", "PUT", JSON, json.dumps(enlarged)),
                       Request("/v1/config", "PUT", YAML, saved.body.decode()))
        assert [reply.status for reply in replies] == [200, 200], replies
        wait_for("the events", lambda: len(mine(prompt, "peer_removed")) == count)
    events = prompt.json_lines()
    assert sorted(event["details"]["address"] for event in mine(prompt, "peer_added")) == sorted(
        addresses * 2)
    assert {(event["gateway"], event["lost"]) for event in events} == {(HOSTILE_JSON, "0")}
    net.gateway.run("touch /tmp/go")
    wait_for("the rest", lambda: stalled.json_lines()[-1:] == events[-1:])
    lost = sum(int(event["lost"]) for event in stalled.json_lines())
    assert lost > 0 and lost + len(stalled.json_lines()) == len(events)
    assert daemon.stop() == 0
    assert prompt.check().endswith("UNAVAILABLE ibgwd is stopping\n")
    stalled.check()


# Those above count on there being no more traffic than the fixture's.
@pytest.mark.soak
def test_killing_it_leaves_a_verified_transfer_alone(net):
    def carried():
        return net.stats()["to_ib_bytes"]

    with traffic.flood(net.roce, net.ib) as writer:
        scraper = net.gateway.start("exec curl -sSf --fail-early "
                                    "'localhost:9791/metrics#[1-100000]' >/dev/null")
        wait_for("a scrape", lambda: net.gateway.run("ss -Htn state established dport = 9791"))
        assert net.daemon.stop("KILL") == 137 and scraper.wait() != 0
        at_death = carried()
        # More than the largest transfer, which must have been verified for the next to start.
        wait_for("more", lambda: writer.ended.is_set() or carried() > at_death + 1000000)
        assert not writer.ended.is_set(), writer.output
    assert not net.gateway.run("compgen -G '/tmp/ibgwd*' || true")


@pytest.mark.soak
def test_it_follows_a_reloaded_module(open_lab):
    with open_lab("6.12") as lab:
        net = Routed.in_namespaces(lab.guest("all"))
        daemon_clients.compile_proto(net.gateway.guest.share)
        net.gateway.run("ip link set lo up")
        daemon = start_daemon(net, "exec ibgwd")
        events = watch(net.gateway, "Events")
        events.expect("listening")
        for name in "first", "second":
            net.gateway.run(f"ibgwctl gateway add {name}")
            net.gateway.until(f"""ibgwctl peer add {name} 198.51.100.2
                                  ibgwctl peer del {name} 198.51.100.2
                                  grep -q {name} /share/{events.number}.out""")
            assert [row["name"] for row in curl(net.gateway, "/v1/gateway")[0].value] == [name]
            net.gateway.run("rmmod ibgw")
            assert curl(net.gateway, "/v1/gateway")[0].status == 503
        assert daemon.stop() == 0
