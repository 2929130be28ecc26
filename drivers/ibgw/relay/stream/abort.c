// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Putting a host's QP in the error state, by a WRITE that it has to refuse.
 *
 * That WRITE may wait behind a SEND for which the host has no receive, or the relay's QP may be in
 * the error state before the need is known. The QP is then reset and connected again. Completions
 * give only a range for the PSN that the host expects, since it may have accepted packets whose
 * acknowledgment never came. So a WRITE of one packet goes to each PSN of the range: the host
 * skips the duplicates, and refuses the first that is none.
 */
#include <linux/delay.h>

#include "abort.h"
#include "relay/core/queues.h"
#include "relay/core/objects.h"

/* For the PSNs beyond the first queueful, which are hardly ever the right ones. */
#define LATER_TIME	(HZ / 20)
/* Three quarters of the way round the PSNs. */
#define FAR_BEHIND	(3 << 22)

int ibgw_abort_post(struct ibgw_stream *stream)
{
	struct ib_sge sge = { stream->port->pool.zeros_dma, IBGW_ZEROS_LEN,
			      stream->queues.qp->pd->local_dma_lkey };
	const struct ib_rdma_wr wr = {
		.wr = { .wr_id = IBGW_WR_ABORT, .sg_list = &sge, .num_sge = 1,
			.opcode = IB_WR_RDMA_WRITE },
		.remote_addr = IBGW_BAD_ADDRESS,
		.rkey = IBGW_BAD_KEY,
	};

	return ib_post_send(stream->queues.qp, &wr.wr, NULL);
}

static int ibgw_abort_reconnect(struct ibgw_stream *stream, u32 psn)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RESET };
	int err = ib_modify_qp(stream->queues.qp, &attr, IB_QP_STATE);
	struct ib_wc wc;

	while (!err && ib_poll_cq(stream->queues.cq, 1, &wc) > 0)
		ibgw_relay_srq_discard(stream->srq, &wc);
	return err ?: ibgw_stream_modify_qp(stream, IB_QPS_INIT, psn) ?:
	       ibgw_stream_modify_qp(stream, IB_QPS_RTR, psn) ?:
	       ibgw_stream_modify_qp(stream, IB_QPS_RTS, psn);
}

static void ibgw_abort_wait_for_nak(struct ibgw_stream *stream, unsigned long deadline)
{
	int left = IBGW_STREAM_SENDS;
	struct ib_wc wc;

	while (left && !stream->host_failed) {
		if (ib_poll_cq(stream->queues.cq, 1, &wc) > 0) {
			ibgw_relay_srq_discard(stream->srq, &wc);
			stream->host_failed = ibgw_wc_is_refusal(&wc);
			left -= wc.wr_id == IBGW_WR_ABORT;
			continue;
		}
		if (time_after(jiffies, deadline) || ibgw_stream_host_disconnected(stream))
			return;
		msleep(20);
	}
}

/*
 * Sleeps, and is for when the poll has stopped. A host may answer a duplicate with its latest PSN,
 * which the device ignores if it has not sent that yet. So silence does not end the search either.
 */
void ibgw_abort_after_reset(struct ibgw_stream *stream)
{
	/* A relay port is stopped under RTNL, which must not be held for long. */
	unsigned long timeout = IBGW_RESPONSE_TIME /
				(ibgw_relay_port_stopping(stream->port) ? 4 : 1);
	unsigned long deadline = jiffies + 2 * timeout;
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;
	int i;

	if (ib_query_qp(stream->queues.qp, &attr, IB_QP_RQ_PSN, &init))
		return;
	while (!stream->host_failed && !ibgw_stream_host_disconnected(stream) &&
	       (s32)(stream->ib_sent - stream->ib_acked) >= 0 && time_before(jiffies, deadline)) {
		/*
		 * It must acknowledge no further message, though its shared queue has receives. So
		 * it expects a PSN from which every packet of the host is out of sequence.
		 */
		if (ibgw_abort_reconnect(stream, ibgw_psn_add(attr.rq_psn, FAR_BEHIND)))
			return;
		for (i = 0; i < IBGW_STREAM_SENDS; i++)
			if (ibgw_abort_post(stream))
				return;
		ibgw_abort_wait_for_nak(stream, jiffies + timeout);
		stream->ib_acked += IBGW_STREAM_SENDS;
		timeout = LATER_TIME;
	}
}
