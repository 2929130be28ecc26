# SPDX-License-Identifier: GPL-2.0-or-later
"""The stand-in NIC of tools/lab/kernel/card.c, which was written for the tests after the drivers'
source. Linux's devlink, rtnetlink and RDMA core are real. No hardware has been compared with it."""


def lay_cable(node, wire):
    """Takes that interface out of the node's sight, to be a cable of the card."""
    node.run(f"""[ -e /run/netns/cable ] || ip netns add cable
                 ip link set {wire} netns cable; ip -n cable link set {wire} mtu 9000 up""")


def plug_in(node, driver, *wires, options=""):
    """The card's interfaces are nic0 and nic1, and are down."""
    node.run(f"""here=$BASHPID; ip netns exec cable \\
        modprobe ibgw_card driver={driver} wires={','.join(wires)} pid=$here {options}""")


def turn(node, parameter, on=True):
    node.run(f"echo {int(on)} > /sys/module/ibgw_card/parameters/{parameter}")


def pull_out(node):
    node.run("""[ -e /sys/module/ibgw_card ] || exit 0
                echo 0 > /sys/module/ibgw_card/parameters/stalled; rmmod ibgw_card""")
