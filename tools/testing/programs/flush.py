# SPDX-License-Identifier: GPL-2.0-or-later
"""flush.py { serve | run } ADDRESS: prints the status of each FLUSH that it sends.

It is in Python because rdma-core 44, which the C programs are built with, has no call for it."""

import struct
import sys
import time

import pyverbs.cm_enums as cm
import pyverbs.enums as e
from pyverbs.cmid import CMID, AddrInfo, CMEvent, CMEventChannel, ConnParam
from pyverbs.cq import CQ
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.qp import QPCap, QPEx, QPInitAttr, QPInitAttrEx

PORT = "7476"
LEN = 4096
KEY_FILE = "/tmp/flush-key"


def expect(channel):
    CMEvent(channel).ack_cm_event()


def serve(address):
    listener = CMID(creator=AddrInfo(src=address, src_service=PORT, port_space=cm.RDMA_PS_TCP,
                                     flags=cm.RAI_PASSIVE), qp_init_attr=QPInitAttr())
    listener.listen()
    peer = listener.get_request()
    region = MR(peer.pd, LEN, e.IBV_ACCESS_LOCAL_WRITE | e.IBV_ACCESS_FLUSH_GLOBAL)
    with open(KEY_FILE, "wb") as file:
        file.write(struct.pack("QI", region.buf, region.rkey))
    peer.accept(ConnParam())
    time.sleep(3600)


def connect(address):
    channel = CMEventChannel()
    link = CMID(creator=channel, port_space=cm.RDMA_PS_TCP)
    link.resolve_addr(AddrInfo(dst=address, dst_service=PORT, port_space=cm.RDMA_PS_TCP), 30000)
    expect(channel)
    link.resolve_route(30000)
    expect(channel)
    cq = CQ(link.context, 4)
    qp = QPEx(link.context, QPInitAttrEx(
        qp_type=e.IBV_QPT_RC, pd=PD(link.context), scq=cq, rcq=cq, cap=QPCap(max_send_wr=4),
        comp_mask=e.IBV_QP_INIT_ATTR_PD | e.IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
        send_ops_flags=e.IBV_QP_EX_WITH_FLUSH))
    link.connect(ConnParam(qp_num=qp.qp_num))
    expect(channel)
    for state in (e.IBV_QPS_INIT, e.IBV_QPS_RTR, e.IBV_QPS_RTS):
        qp.modify(*link.init_qp_attr(state))
    link.establish()
    return link, qp, cq


def run(address):
    link, qp, cq = connect(address)
    with open(KEY_FILE, "rb") as file:
        start, key = struct.unpack("QI", file.read())
    for at, length, level in [(start + 8, LEN - 8, e.IBV_FLUSH_RANGE), (0, 0, e.IBV_FLUSH_MR),
                              (start + 8, LEN, e.IBV_FLUSH_RANGE)]:
        qp.wr_start()
        qp.wr_flags = e.IBV_SEND_SIGNALED
        qp.wr_flush(key, at, length, e.IBV_FLUSH_GLOBAL, level)
        qp.wr_complete()
        while not (completions := cq.poll()[1]):
            time.sleep(0.01)
        print(completions[0].status, flush=True)


{"serve": serve, "run": run}[sys.argv[1]](sys.argv[2])
