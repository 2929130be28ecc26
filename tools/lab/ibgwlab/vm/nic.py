# SPDX-License-Identifier: GPL-2.0-or-later
"""The network cards that QEMU emulates at the end of a cable."""

from dataclasses import dataclass

# Of a card that has several. QEMU's igb has eight, of which its driver starts with one a CPU.
QUEUES = 4


@dataclass(frozen=True)
class Nic:
    driver: str
    device: str
    queues: int = 1
    # QEMU gives virtio its queues and offloads only on a tap.
    needs_tap: bool = False
    # If the driver's default would lose a burst. QEMU's igb does not count what it drops.
    ring: int = 0

    def device_options(self, iommu: bool) -> str:
        """Unless it is told otherwise, virtio uses physical addresses and goes round an IOMMU."""
        translated = iommu and self.driver == "virtio_net"
        return self.device + ",disable-legacy=on,iommu_platform=on" * translated


PLAIN = Nic("virtio_net", "virtio-net-pci")
MODELS = {
    "virtio": PLAIN,
    "virtio-mq": Nic("virtio_net", f"virtio-net-pci,mq=on,vectors={2 * QUEUES + 2}", QUEUES,
                     needs_tap=True),
    # The only one that counts the frames that its ring has no room for.
    "e1000": Nic("e1000", "e1000"),
    "e1000e": Nic("e1000e", "e1000e"),
    "igb": Nic("igb", "igb", QUEUES, ring=2048),
}
