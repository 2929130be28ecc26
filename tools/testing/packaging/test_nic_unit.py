# SPDX-License-Identifier: GPL-2.0-or-later
"""ibgw-nic@.service in a boot under systemd, udev and systemd-networkd. The NIC is the stand-in of
support/card.py."""

import shutil

import pytest

from ibgwlab import build, host, kernels
from ibgwlab.node import Node
from support.scratch_system import ScratchSystem, SystemGuest

pytestmark = pytest.mark.soak
FILES = {
    # In place of the PCI bus. The card appears late, as one does whose firmware is slow.
    "/etc/systemd/system/card.service": """[Unit]
DefaultDependencies=no
After=systemd-udev-trigger.service
[Service]
Type=oneshot
ExecStart=ip link add wire up type dummy
ExecStart=sleep 3
ExecStart=modprobe ibgw_card wires=wire
[Install]
WantedBy=multi-user.target
""",
    "/etc/systemd/network/10-card.link": "[Match]\nOriginalName=nic*\n[Link]\nName=roce-side\n",
    "/etc/systemd/network/10-card.network":
        "[Match]\nName=roce-side\n[Network]\nAddress=198.51.100.1/24\nLinkLocalAddressing=no\n",
    "/etc/ibgw/ibgw.yaml": """version: 2
gateways:
  - name: ibgw0
    uplinks: [{interface: roce-side}]
    peers: [{address: 198.51.100.2}]
"""}
UNIT = r"ibgw-nic@roce\\x2dside"


class UnsignedGuest(SystemGuest):
    """Without Secure Boot, which would refuse the stand-in."""

    def boot(self, arguments):
        return ["-kernel", str(self.kernel.image), "-append", arguments,
                "-initrd", str(self.initramfs())]


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    kernel = kernels.get("6.12")
    with ScratchSystem(tmp_path_factory.mktemp("scratch"), kernel) as system:
        system.add_kernel()
        system.add_package("udev")
        host.run("make", "-C", host.CHECKOUT, "install-tools", f"DESTDIR={system.root}")
        for name in ("ibgw.ko", "ibgw_card.ko"):
            shutil.copy(build.modules(kernel) / kernel.release / "updates" / name,
                        system.root / "usr/lib/modules" / kernel.release)
        system.make_bootable()
        for path, text in FILES.items():
            system.write(path, text)
        system.run(f"""depmod {kernel.release}
                       systemctl enable card ibgw systemd-networkd {UNIT}""")
        yield system


def test_the_nic_is_released_before_the_network_and_the_gateway_start(open_lab, system):
    def time_of(unit, event):
        return int(guest.run(f"systemctl show {unit} -P {event}TimestampMonotonic"))

    with open_lab("6.12") as lab:
        guest = UnsignedGuest(lab, "installed", system, None)
        guest.run("systemctl is-system-running --wait || { journalctl -b; false; }")
        assert 0 < time_of(UNIT, "ExecMainExit") < time_of("systemd-networkd", "ExecMainStart")
        assert guest.run(f"systemctl is-active {UNIT} ibgw") == "active\nactive\n"
        assert "value false" in guest.run("devlink dev param show")
        assert "198.51.100.1/24" in guest.run("ip addr show roce-side")
        assert "roce-side" in guest.run("/usr/local/sbin/ibgwctl uplink show ibgw0")
        assert "RoCE is on" not in guest.run("journalctl -b")

        # The same in a running system, where udev and networkd act on the new interface too.
        guest.run("""devlink dev param set platform/card.0 name enable_roce cmode driverinit \\
                         value true; devlink dev reload platform/card.0
                     until ip addr show roce-side | grep -q 198.51.100.1; do sleep 0.2; done
                     systemctl reload ibgw""")
        Node(guest).until("journalctl -u ibgw | grep -q 'Fix: ibgwctl nic release roce-side'")
        guest.run(f"systemctl restart {UNIT} || {{ journalctl -u {UNIT}; false; }}")
        assert "value false" in guest.run("devlink dev param show")
        assert "198.51.100.1/24" in guest.run("ip addr show roce-side")
        assert "roce-side" in guest.run("/usr/local/sbin/ibgwctl uplink show ibgw0")
