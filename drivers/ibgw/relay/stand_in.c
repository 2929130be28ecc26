// SPDX-License-Identifier: GPL-2.0-or-later
#include "stand_in.h"

static void wake(struct ibgw_channel *channel)
{
	struct ibgw_stand_in *stand_in = container_of(channel, struct ibgw_stand_in, channel);

	set_bit(stand_in->slot, stand_in->dock->datagrams.woken);
	ibgw_datagrams_wake(stand_in->dock);
}

static int make_ready(struct ibgw_stand_in *stand_in)
{
	struct ibgw_dock *dock = stand_in->dock;
	int i, err = ibgw_channel_start_datagrams(&stand_in->channel, dock->port, stand_in->qkey);

	for (i = 0; i < IBGW_DATAGRAM_DEPTH && !err; i++) {
		stand_in->receives[i] = ibgw_buffer_get(dock, IBGW_SMALL_BUFFER, GFP_KERNEL);
		err = stand_in->receives[i] ?
			ibgw_channel_receive(dock, &stand_in->channel, stand_in->receives[i]) :
			-ENOBUFS;
	}
	return err;
}

/* In no list. NULL if it cannot be had. */
struct ibgw_stand_in *ibgw_stand_in_create(struct ibgw_dock *dock, u32 qkey)
{
	struct ibgw_stand_in *stand_in = kzalloc(sizeof(*stand_in), GFP_KERNEL);

	if (!stand_in)
		return NULL;
	/* There is one for each that may exist. */
	while (dock->datagrams.slots[stand_in->slot])
		stand_in->slot++;
	dock->datagrams.slots[stand_in->slot] = stand_in;
	stand_in->dock = dock;
	stand_in->qkey = qkey;
	stand_in->channel.wake = wake;
	if (!ibgw_channel_open(dock->pd, dock->port, &stand_in->channel, IB_QPT_UD,
			       IBGW_DATAGRAM_DEPTH, IBGW_DATAGRAM_DEPTH) && !make_ready(stand_in))
		return stand_in;
	ibgw_stand_in_destroy(stand_in);
	return NULL;
}

static void finish_send(struct ibgw_stand_in *stand_in)
{
	u32 slot = stand_in->completed++ % IBGW_DATAGRAM_DEPTH;

	rdma_destroy_ah(stand_in->ahs[slot], RDMA_DESTROY_AH_SLEEPABLE);
	ibgw_buffer_put(stand_in->dock, stand_in->sends[slot]);
	if (stand_in->blocked)
		set_bit(IBGW_DATAGRAMS_DUE_WAITING, &stand_in->dock->datagrams.due);
	stand_in->blocked = false;
}

void ibgw_stand_in_destroy(struct ibgw_stand_in *stand_in)
{
	int i;

	ibgw_channel_close(&stand_in->channel);
	while (stand_in->completed != stand_in->sent)
		finish_send(stand_in);
	for (i = 0; i < IBGW_DATAGRAM_DEPTH; i++)
		ibgw_buffer_put(stand_in->dock, stand_in->receives[i]);
	stand_in->dock->datagrams.slots[stand_in->slot] = NULL;
	kfree(stand_in);
}

static void forget(struct ibgw_datagrams *datagrams, struct ibgw_stand_in *stand_in)
{
	list_del(&stand_in->order);
	hlist_del(&stand_in->by_qp);
	WRITE_ONCE(datagrams->stand_in_count, datagrams->stand_in_count - 1);
	ibgw_stand_in_destroy(stand_in);
}

/* Hosts keep a stand-in's QPN, so one that is in use never gives way. */
static bool evict(struct ibgw_datagrams *datagrams)
{
	struct ibgw_stand_in *oldest = list_last_entry(&datagrams->stand_ins, struct ibgw_stand_in,
						       order);

	if (!datagrams->stand_in_count ||
	    time_is_after_jiffies64(oldest->used + IBGW_DOCK_LEAST_LIFE))
		return false;
	forget(datagrams, oldest);
	return true;
}

static void touch(struct ibgw_stand_in *stand_in)
{
	stand_in->used = get_jiffies_64();
	list_move(&stand_in->order, &stand_in->dock->datagrams.stand_ins);
}

/* NULL if there is no room for it. */
struct ibgw_stand_in *ibgw_stand_in_for(struct ibgw_dock *dock, const struct in6_addr *peer,
					u32 qpn, u32 qkey)
{
	struct ibgw_datagrams *datagrams = &dock->datagrams;
	struct hlist_head *bucket = &datagrams->stand_ins_by_qp[ibgw_dock_hash(dock, peer,
									       qpn ^ qkey)];
	struct ibgw_stand_in *stand_in;

	lockdep_assert_held(&datagrams->lock);
	hlist_for_each_entry(stand_in, bucket, by_qp)
		if (stand_in->qpn == qpn && stand_in->qkey == qkey &&
		    ipv6_addr_equal(&stand_in->peer, peer))
			goto found;

	if (datagrams->stand_in_count == IBGW_MAX_STAND_INS && !evict(datagrams))
		return NULL;
	stand_in = ibgw_stand_in_create(dock, qkey);
	if (!stand_in && evict(datagrams))
		stand_in = ibgw_stand_in_create(dock, qkey);
	if (!stand_in)
		return NULL;
	stand_in->peer = *peer;
	stand_in->qpn = qpn;
	INIT_LIST_HEAD(&stand_in->order);
	hlist_add_head(&stand_in->by_qp, bucket);
	WRITE_ONCE(datagrams->stand_in_count, datagrams->stand_in_count + 1);
found:
	touch(stand_in);
	return stand_in;
}

enum ibgw_drop ibgw_stand_in_send(struct ibgw_stand_in *stand_in, struct rdma_ah_attr *to,
				  const struct ibgw_packet *pkt)
{
	u32 slot = stand_in->sent % IBGW_DATAGRAM_DEPTH;
	struct ibgw_dock *dock = stand_in->dock;
	struct ibgw_buffer *buffer = NULL;
	struct ib_sge sge;
	struct ib_ud_wr wr = {
		.wr = { .sg_list = &sge, .num_sge = !!pkt->payload_len, .opcode = IB_WR_SEND },
		.remote_qpn = ibgw_bth_qpn(pkt->bth),
		.remote_qkey = stand_in->qkey,
	};

	if (stand_in->sent - stand_in->completed < IBGW_DATAGRAM_DEPTH)
		buffer = ibgw_buffer_get(dock, pkt->payload_len, GFP_KERNEL);
	if (!buffer) {
		stand_in->blocked = true;
		return ibgw_wait(IBGW_DROP_QUEUE_FULL);
	}
	memcpy(buffer->data, ibgw_packet_payload(pkt), pkt->payload_len);
	sge = ibgw_buffer_lend(dock, buffer, pkt->payload_len);
	if (pkt->flags & IBGW_OP_IMM) {
		wr.wr.opcode = IB_WR_SEND_WITH_IMM;
		wr.wr.ex.imm_data = *ibgw_packet_immediate(pkt);
	}
	if (pkt->bth->flags & IBGW_BTH_SOLICITED)
		wr.wr.send_flags = IB_SEND_SOLICITED;

	wr.ah = rdma_create_ah(dock->pd, to, RDMA_CREATE_AH_SLEEPABLE);
	if (IS_ERR(wr.ah))
		goto put_buffer;
	if (ib_post_send(stand_in->channel.qp, &wr.wr, NULL))
		goto destroy_ah;
	stand_in->ahs[slot] = wr.ah;
	stand_in->sends[slot] = buffer;
	stand_in->sent++;
	return IBGW_PASS;

destroy_ah:
	rdma_destroy_ah(wr.ah, RDMA_DESTROY_AH_SLEEPABLE);
put_buffer:
	ibgw_buffer_put(dock, buffer);
	return IBGW_DROP_NO_MEMORY;
}

static bool take_receive(struct ibgw_stand_in *stand_in, const struct ib_wc *wc)
{
	struct ibgw_buffer *buffer = stand_in->receives[stand_in->received++ % IBGW_DATAGRAM_DEPTH];
	struct ibgw_dock *dock = stand_in->dock;

	ibgw_buffer_reclaim(dock, buffer, min(wc->byte_len, buffer->size));
	ibgw_datagram_received(dock, stand_in, wc, buffer->data);
	return !ibgw_channel_receive(dock, &stand_in->channel, buffer);
}

/* A queue's worth at a time, so that none starves the others. Returns false if it has failed. */
static bool poll(struct ibgw_stand_in *stand_in)
{
	int budget = 2 * IBGW_DATAGRAM_DEPTH;
	struct ib_wc wc;

	while (ibgw_channel_poll(&stand_in->channel, &wc)) {
		if (wc.status || (wc.wr_id == IBGW_WR_RECEIVE && !take_receive(stand_in, &wc))) {
			ibgw_count_drop(stand_in->dock->gw->stats, IBGW_DROP_QP_STATE);
			return false;
		}
		if (wc.wr_id == IBGW_WR_SEND)
			finish_send(stand_in);
		if (!--budget) {
			wake(&stand_in->channel);
			break;
		}
	}
	return true;
}

/* One that has failed is made anew when it is next needed. */
void ibgw_stand_ins_poll(struct ibgw_dock *dock)
{
	struct ibgw_datagrams *datagrams = &dock->datagrams;
	struct ibgw_stand_in *stand_in;
	unsigned int slot;

	for_each_set_bit(slot, datagrams->woken, IBGW_STAND_IN_SLOTS) {
		stand_in = datagrams->slots[slot];
		if (!test_and_clear_bit(slot, datagrams->woken) || !stand_in)
			continue;
		if (stand_in == datagrams->listener) {
			if (!poll(stand_in))
				ibgw_relay_groups_destroy(dock);
		} else if (poll(stand_in)) {
			touch(stand_in);
		} else {
			forget(datagrams, stand_in);
		}
	}
}

void ibgw_stand_ins_destroy(struct ibgw_dock *dock)
{
	struct ibgw_stand_in *stand_in, *next;

	list_for_each_entry_safe(stand_in, next, &dock->datagrams.stand_ins, order)
		forget(&dock->datagrams, stand_in);
}
