# SPDX-License-Identifier: GPL-2.0-or-later
"""NVMe over Fabrics and NFS between two hosts of a topology, with the data verified."""

from ibgwlab.workloads import storage

MEGABYTES = 4


def assert_crossed(net, before):
    after = net.stats()
    for counter in "to_roce_bytes", "to_ib_bytes":
        assert after[counter] - before[counter] >= MEGABYTES << 20


def verify_with_fio(client, disk):
    output = client.run(f"""fio --name=check --filename={disk} --direct=1 \\
        --ioengine=libaio --iodepth=8 --rw=randwrite --bsrange=4k-256k --size={MEGABYTES + 1}m \\
        --verify=crc32c""")
    assert "err= 0" in output


def nvme_over_fabrics_under_fio(net, client, server):
    client, server, before = getattr(net, client), getattr(net, server), net.stats()
    storage.export_disk(server)
    storage.connect(client, server)
    verify_with_fio(client, storage.DISK)
    assert storage.same_on_both(client, server, MEGABYTES + 1)
    storage.disconnect(client)
    assert_crossed(net, before)


def nfs_over_rdma_with_checksummed_files(net, client, server):
    client, server, before = getattr(net, client), getattr(net, server), net.stats()
    storage.export_files(server, client)
    server.run("modprobe rpcrdma; echo 'rdma 20049' > /proc/fs/nfsd/portlist")
    mount = (f"mount -i -t nfs4 -o vers=4.2,proto=rdma,port=20049,addr={server.address},"
             f"clientaddr={client.address} {server.address}:/ /mnt")
    written = client.run(f"""
        modprobe -a nfsv4 rpcrdma; mkdir -p /mnt /tmp/files; {mount}; cd /tmp/files
        for size in 1 1000 5000 70001 {MEGABYTES}M; do head -c $size /dev/urandom > $size; done
        cp * /mnt; umount /mnt; md5sum *""")
    assert server.run("cd /srv; md5sum *") == written
    assert client.run(f"{mount}; (cd /mnt; md5sum *); umount /mnt") == written
    assert_crossed(net, before)
