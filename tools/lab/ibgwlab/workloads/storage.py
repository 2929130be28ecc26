# SPDX-License-Identifier: GPL-2.0-or-later
"""RAM disks, NVMe over Fabrics and NFS between two guests, with the kernel's own drivers."""

from ..node import Node

DISK = "/dev/nvme0n1"
# NVMe exports /dev/ram0, which leaves /dev/ram1 for another target.
PREPARE_TARGET = """modprobe brd rd_nr=2 rd_size=16384; modprobe configfs
    mountpoint -q /sys/kernel/config || mount -t configfs config /sys/kernel/config"""


def export_disk(server: Node) -> None:
    server.run(f"""
        [ ! -e /sys/kernel/config/nvmet/ports/1 ] || exit 0
        {PREPARE_TARGET}
        modprobe nvmet-rdma
        cd /sys/kernel/config/nvmet
        mkdir -p subsystems/disk/namespaces/1 ports/1
        echo 1 > subsystems/disk/attr_allow_any_host
        echo -n /dev/ram0 > subsystems/disk/namespaces/1/device_path
        echo 1 > subsystems/disk/namespaces/1/enable
        echo rdma > ports/1/addr_trtype; echo ipv4 > ports/1/addr_adrfam
        echo {server.address} > ports/1/addr_traddr; echo 4420 > ports/1/addr_trsvcid
        ln -s $PWD/subsystems/disk ports/1/subsystems/""")


def connect(client: Node, server: Node, options: str = "") -> None:
    client.run(f"""modprobe nvme-rdma
        echo transport=rdma,traddr={server.address},trsvcid=4420,nqn=disk{options} \\
            > /dev/nvme-fabrics""")
    client.until(f"test -b {DISK}")


def disconnect(client: Node) -> None:
    client.run("echo 1 > /sys/class/nvme/nvme0/delete_controller")


def same_on_both(client: Node, server: Node, megabytes: int, disk: str = DISK,
                 backing: str = "/dev/ram0") -> bool:
    read = f"bs=1M count={megabytes} iflag=direct status=none | cksum"
    return client.run(f"dd if={disk} {read}") == server.run(f"dd if={backing} {read}")


def export_files(server: Node, client: Node) -> None:
    """An NFS server for /srv, so far over TCP alone."""
    server.run(f"""
        modprobe nfsd
        mkdir -p /srv /run/rpc /var/lib/nfs; touch /var/lib/nfs/{{etab,rmtab}}
        mount -t rpc_pipefs rpc /run/rpc; nfsdcld -p /run/rpc
        mount -t tmpfs export /srv; mount -t nfsd nfsd /proc/fs/nfsd
        exportfs -i -o rw,fsid=0,insecure,no_root_squash {client.address}:/srv
        rpc.mountd --no-nfs-version 3
        echo '-3 +4' > /proc/fs/nfsd/versions; echo 'tcp 2049' > /proc/fs/nfsd/portlist
        echo 2 > /proc/fs/nfsd/threads""")
