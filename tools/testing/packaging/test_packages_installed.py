# SPDX-License-Identifier: GPL-2.0-or-later
"""From a git URL to RDMA across the gateway: `make deb`, lintian, dpkg, DKMS, Secure Boot and
systemd. The tests follow one system through its life, in order. They see only what is committed."""

import shutil

import pytest

from ibgwlab import host, kernels
from ibgwlab.node import Node
from ibgwlab.topology import Relayed, Routed
from support import traffic
from support.scratch_system import ScratchSystem, SystemGuest

pytestmark = pytest.mark.soak
PACKAGES = ["ibgw-dkms", "ibgw-tools", "ibgwd"]

# In place of a network manager. rxe works only in the initial namespace, so the gateway has
# another.
NETWORK = """[Unit]
Before=network-online.target
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=ip netns add ib
ExecStart=ip netns add gateway
ExecStart=ip -n ib link set lo up
ExecStart=ip -n gateway link set lo up
ExecStart=ip link add eth0 type veth peer eth0 netns gateway
ExecStart=ip link add eth1 netns ib type veth peer eth1 netns gateway
[Install]
WantedBy=network-online.target
"""
IN_NAMESPACE = "[Service]\nNetworkNamespacePath=/run/netns/gateway\n"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """What `make deb` leaves in a fresh clone, which is then deleted."""
    top = tmp_path_factory.mktemp("packages")
    clone = top / "ibgw"
    host.run("git", "clone", "--quiet", host.CHECKOUT.as_uri(), clone)
    host.run("make", "deb", cwd=clone, progress="make deb")
    assert host.run("git", "status", "--porcelain", "--ignored", cwd=clone) == "!! build/\n"
    shutil.move(clone / "build/deb", top)
    shutil.rmtree(clone)
    return top / "deb"


def debs(built, *names):
    return [next(built.glob(f"{name}_*.deb")) for name in names]


@pytest.fixture(scope="module")
def system(built, tmp_path_factory):
    with ScratchSystem(tmp_path_factory.mktemp("scratch"), kernels.get("6.12")) as system:
        system.add_kernel()
        system.add_dkms()
        system.install(debs(built, *PACKAGES))
        system.make_bootable()
        system.write("/etc/systemd/system/wiring.service", NETWORK)
        for unit in ("ibgw", "ibgwd"):
            system.write(f"/etc/systemd/system/{unit}.service.d/namespace.conf", IN_NAMESPACE)
        system.run("systemctl enable wiring")
        yield system


def boot(lab, system, topology):
    guest = SystemGuest(lab, "installed", system,
                        (system.root / "var/lib/dkms/mok.pub").read_bytes())
    guest.run("systemctl is-system-running --wait || { systemctl --failed; journalctl -b; false; }")
    return topology(Node(guest, "ib"), Node(guest, "gateway"), Node(guest))


def unit_state(net, *keys):
    lines = net.roce.run(f"systemctl show ibgw -p {','.join(keys)}").splitlines()
    return [dict(line.split("=") for line in lines)[key] for key in keys]


def test_lintian_finds_nothing(built):
    changes, = built.glob("*.changes")
    output = host.run("lintian", "--allow-root", "--fail-on", "error,warning", "--no-override",
                      changes, progress="lintian")
    assert [line for line in output.splitlines() if not line.startswith("N:")] == []


def test_each_package_has_the_changelog(built, tmp_path):
    for name, deb in zip(PACKAGES, debs(built, *PACKAGES)):
        host.run("dpkg-deb", "--extract", deb, tmp_path)
        assert host.run("zcat", tmp_path / f"usr/share/doc/{name}/changelog.gz").startswith(
            "# Changelog\n")
    assert (tmp_path / "usr/share/doc/ibgw/CHANGELOG.md").exists()


def test_only_the_daemon_needs_the_daemons_libraries(built):
    tools, daemon = (host.run("dpkg-deb", "--field", deb, "Depends")
                     for deb in debs(built, "ibgw-tools", "ibgwd"))
    for library in ("grpc", "snmp", "microhttpd"):
        assert library in daemon and library not in tools


def test_dkms_builds_signs_and_installs_the_module(system):
    release = system.kernel.release
    assert system.run("dkms status ibgw").endswith(f", {release}, x86_64: installed\n")
    assert system.run(f"modinfo -k {release} -F signer ibgw") == "DKMS module signing key\n"


def test_units_pages_and_completion_are_where_their_readers_look(system):
    assert system.run("systemd-analyze verify ibgw{,d,-nic@eth0}.service") == ""
    assert system.run("systemctl is-enabled ibgw") == "enabled\n"
    for program in ("ibgwctl", "ibgw-validate", "ibgwd"):
        assert system.run(f"man -w {program}") == f"/usr/share/man/man8/{program}.8.gz\n"
    system.run("""cd /usr/share/bash-completion/completions
                  for name in ibgwctl ibgw-validate; do . ./$name; complete -p $name; done
                  test -s /usr/share/doc/ibgw/Documentation/examples/keepalived.conf""")


def test_main_job_on_the_first_boot(open_lab, system):
    with open_lab("6.12") as lab:
        net = boot(lab, system, Routed)
        assert net.roce.guest.enforces_signatures()
        assert net.roce.run(f"""test ! -e {host.CHECKOUT}/Makefile; test ! -e /host
            command -v ibgwctl; modinfo -n ibgw""").split() == [
            "/usr/sbin/ibgwctl", f"/lib/modules/{lab.kernel.release}/updates/dkms/ibgw.ko"]
        assert unit_state(net, "ActiveState", "ConditionResult") == ["inactive", "no"]

        net.set_up()
        traffic.cross(net, "rping", net.roce, net.ib)
        traffic.cross(net, "rping", net.ib, net.roce)
        net.gateway.run("ibgwctl save > /etc/ibgw/ibgw.yaml; sync")


class Restored(Routed):
    def add_gateway(self):
        self.gateway.run(f"ip addr add {self.gateway.address}/24 dev ibgw0; ip link set ibgw0 up")


class TestSecondBoot:
    @pytest.fixture(scope="class")
    def net(self, open_lab, system):
        with open_lab("6.12") as lab:
            yield boot(lab, system, Restored)

    def test_the_unit_restores_the_gateway_at_its_first_attempt(self, net):
        assert unit_state(net, "ActiveState", "NRestarts") == ["active", "0"]
        net.set_up()
        traffic.cross(net, "rping", net.roce, net.ib)

    def test_the_daemon_serves_the_gateway(self, net):
        net.gateway.until("ss -Hltn | grep -q :9792")
        assert "ibgw0" in net.gateway.run("curl -sSf http://127.0.0.1:9791/metrics")
        assert net.roce.run("systemctl show ibgwd -P NRestarts") == "0\n"

    def test_reload_applies_the_file_and_stop_leaves_the_gateway(self, net):
        def peers():
            return [peer["address"] for peer in net.gateway.json("ibgwctl -j peer show ibgw0")]

        net.gateway.run("ibgwctl peer add ibgw0 198.51.100.3")
        assert len(peers()) == 2
        net.roce.run("systemctl reload ibgw; systemctl stop ibgw")
        assert peers() == [net.roce.address]
        traffic.cross(net, "rping", net.ib, net.roce)

    def test_the_unit_waits_for_a_late_carrier(self, net):
        net.gateway.run("ibgwctl gateway del ibgw0; ip link set eth1 down name late")
        assert net.roce.start("systemctl start ibgw").wait()
        assert net.gateway.json("ibgwctl -j gateway show") == []
        net.roce.until("journalctl -u ibgw | grep -q 'ibgw.yaml:.*eth1'")
        net.gateway.run("ip link set late name eth1")
        net.roce.until("systemctl is-active ibgw")
        ports = net.gateway.json("ibgwctl -j port show ibgw0")
        assert "eth1" in [port["carrier"] for port in ports]

    def test_the_daemon_steers_a_relay_from_its_sandbox(self, net):
        def restart(settings=""):
            net.roce.run(f"""mkdir -p /run/systemd/system/ibgwd.service.d; cd $_
                printf '%s\\n' [Service] 'Environment="IBGWD_OPTIONS=--token-file /run/token"' \\
                    {settings} > test.conf
                systemctl daemon-reload; systemctl restart ibgwd""")
            net.gateway.until("curl -sSf http://127.0.0.1:9791/v1/gateway")

        def put(name):
            """The settings of the relay's interface afterwards."""
            return net.gateway.run(f"""curl -sSf -T /run/{name}.yaml -o /dev/null \\
                    -H "Authorization: Bearer $(< /run/token)" \\
                    -H "Content-Type: application/yaml" http://127.0.0.1:9791/v1/config
                sysctl -n net/ipv4/conf/ibgw1/rp_filter \\
                    net/ipv{{4,6}}/conf/ibgw1/ignore_routes_with_linkdown""").split()

        net.gateway.run("ip link add eth2 up type dummy")
        Relayed.give_hca(Node(net.gateway.guest, "gateway", "10.2.0.254", "hca1"), "eth2", "ib1")
        net.gateway.run("""(umask 077; echo the-token-of-this-test > /run/token)
            sysctl -qw net.ipv4.conf.default.rp_filter=0
            ibgwctl gateway add ibgw1; ibgwctl save > /run/without.yaml
            ibgwctl relay add ibgw1 device hca1 port 1; ibgwctl save > /run/with.yaml
            ibgwctl relay del ibgw1""")
        restart()
        assert put("with") == ["2", "1", "1"]
        assert "10.2.0.0/24" in net.gateway.run("ip route show table all dev ibgw1")
        assert put("without") == ["0", "0", "0"]

        restart("ReadWritePaths=")
        assert put("with") == ["0", "0", "0"]
        net.roce.until("journalctl -u ibgwd | grep -q 'ibgw1/rp_filter to 2: Read-only'")


def test_purging_leaves_only_the_owners_configuration(system):
    system.run(f"""rm -r /etc/systemd/system/ibgw*.service.d
                   dpkg --purge {' '.join(PACKAGES)}""")
    assert system.run("""find /etc /usr/lib/modules /usr/lib/systemd /usr/s{bin,hare,rc} \\
        /var/lib/dkms -name '*ibgw*'""").split() == ["/etc/ibgw", "/etc/ibgw/ibgw.yaml"]
