# SPDX-License-Identifier: GPL-2.0-or-later
"""What QEMU needs to start a guest: its command line, the initramfs and snapshots."""
