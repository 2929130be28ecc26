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

#include "stream.h"

/* For the PSNs beyond the first queueful, which are hardly ever the right ones. */
#define LATER_TIME	(HZ / 20)

int ibgw_abort_post(struct ibgw_stream *stream)
{
	struct ib_sge sge = ibgw_buffer_lend(stream->dock, stream->dock->pool.zeros,
					     IBGW_ZEROS_LEN);
	const struct ib_rdma_wr wr = {
		.wr = { .wr_id = IBGW_WR_ABORT, .sg_list = &sge, .num_sge = 1,
			.opcode = IB_WR_RDMA_WRITE },
		.remote_addr = IBGW_BAD_ADDRESS,
		.rkey = IBGW_BAD_KEY,
	};

	return ib_post_send(stream->channel.qp, &wr.wr, NULL);
}

/* It gets no receives, so it acknowledges no further message. */
static int reconnect(struct ibgw_stream *stream)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RESET };
	int err = ib_modify_qp(stream->channel.qp, &attr, IB_QP_STATE);
	struct ib_wc wc;

	while (!err && ib_poll_cq(stream->channel.cq, 1, &wc) > 0)
		;
	return err ?: ibgw_stream_move_qp(stream, IB_QPS_INIT) ?:
	       ibgw_stream_move_qp(stream, IB_QPS_RTR) ?: ibgw_stream_move_qp(stream, IB_QPS_RTS);
}

static void await_refusal(struct ibgw_stream *stream, unsigned long deadline)
{
	int left = IBGW_STREAM_SENDS;
	struct ib_wc wc;

	while (left && !stream->host_failed) {
		if (ib_poll_cq(stream->channel.cq, 1, &wc) > 0) {
			stream->host_failed = ibgw_wc_is_refusal(&wc);
			left--;
			continue;
		}
		if (time_after(jiffies, deadline) || ibgw_stream_host_has_left(stream))
			return;
		msleep(20);
	}
}

/*
 * A host may answer a duplicate with its latest PSN, which the device ignores if it has not sent
 * that yet. So silence does not end the search either.
 */
void ibgw_abort_anew(struct ibgw_stream *stream)
{
	/* A dock is stopped under RTNL. */
	unsigned long patience = IBGW_ANSWER_TIME / (ibgw_dock_stopping(stream->dock) ? 4 : 1);
	unsigned long deadline = jiffies + 2 * patience;
	int i;

	while (!stream->host_failed && !ibgw_stream_host_has_left(stream) &&
	       (s32)(stream->ib_sent - stream->ib_acked) >= 0 && time_before(jiffies, deadline)) {
		if (reconnect(stream))
			return;
		for (i = 0; i < IBGW_STREAM_SENDS; i++)
			if (ibgw_abort_post(stream))
				return;
		await_refusal(stream, jiffies + patience);
		stream->ib_acked += IBGW_STREAM_SENDS;
		patience = LATER_TIME;
	}
}
