// SPDX-License-Identifier: GPL-2.0-or-later
/* Creating, evicting and polling proxy QPs. */
#include "datagram.h"
#include "gateway/lib/verdict.h"
#include "link/lib/stats.h"
#include "multicast.h"
#include "proxy_qp.h"
#include "relay/core/buffer.h"
#include "wire/headers.h"
#include "wire/opcode.h"

#define RECEIVE_SIZE (IBGW_GRH_LEN + IBGW_MAX_PAYLOAD)

static void ibgw_proxy_qp_wake(struct ibgw_queues *queues)
{
	struct ibgw_proxy_qp *proxy = container_of(queues, struct ibgw_proxy_qp, queues);

	set_bit(proxy->slot, proxy->port->datagrams.woken);
	ibgw_datagrams_wake(proxy->port);
}

static int ibgw_proxy_qp_post_recv(struct ibgw_proxy_qp *proxy, const struct ibgw_chunk *buffer)
{
	struct ib_sge sge = { buffer->dma, RECEIVE_SIZE, proxy->port->pd->local_dma_lkey };
	const struct ib_recv_wr wr = { .wr_id = IBGW_WR_RECEIVE, .sg_list = &sge, .num_sge = 1 };

	ibgw_buffer_to_device(proxy->port->device, buffer, RECEIVE_SIZE);
	return ib_post_recv(proxy->queues.qp, &wr, NULL);
}

static int ibgw_proxy_qp_start(struct ibgw_proxy_qp *proxy)
{
	static const struct ibgw_queues_shape shape = {
		.type = IB_QPT_UD,
		.sends = IBGW_DATAGRAM_DEPTH,
		.send_sges = 1,
		.receives = IBGW_DATAGRAM_DEPTH,
	};
	struct ibgw_relay_port *port = proxy->port;
	int i, err;

	err = ibgw_queues_open(port->pd, port->port_num, &proxy->queues, &shape) ?:
	      ibgw_queues_start_ud(&proxy->queues, port->port_num, port->datagrams.pkey_index,
				   proxy->qkey);
	for (i = 0; i < IBGW_DATAGRAM_DEPTH && !err; i++) {
		proxy->receives[i] = ibgw_pool_alloc(&port->pool, 1, IBGW_POOL_FURTHER_MESSAGE);
		err = proxy->receives[i] ? ibgw_proxy_qp_post_recv(proxy, proxy->receives[i]) :
					   -ENOBUFS;
	}
	return err;
}

/* The new QP is in no list or table. NULL on failure. */
struct ibgw_proxy_qp *ibgw_proxy_qp_create(struct ibgw_relay_port *port, u32 qkey)
{
	struct ibgw_proxy_qp *proxy = kzalloc(sizeof(*proxy), GFP_KERNEL);

	lockdep_assert_held(&port->datagrams.lock);
	if (!proxy)
		return NULL;
	/* There is one for each that may exist. */
	while (port->datagrams.slots[proxy->slot])
		proxy->slot++;
	port->datagrams.slots[proxy->slot] = proxy;
	proxy->port = port;
	proxy->qkey = qkey;
	proxy->queues.wake = ibgw_proxy_qp_wake;
	if (!ibgw_proxy_qp_start(proxy))
		return proxy;
	ibgw_proxy_qp_destroy(proxy);
	return NULL;
}

static void ibgw_proxy_qp_complete_send(struct ibgw_proxy_qp *proxy)
{
	u32 slot = proxy->completed++ % IBGW_DATAGRAM_DEPTH;

	rdma_destroy_ah(proxy->ahs[slot], RDMA_DESTROY_AH_SLEEPABLE);
	ibgw_pool_put(&proxy->port->pool, proxy->sends[slot]);
	if (proxy->blocked)
		set_bit(IBGW_DATAGRAMS_DUE_PENDING, &proxy->port->datagrams.due);
	proxy->blocked = false;
}

void ibgw_proxy_qp_destroy(struct ibgw_proxy_qp *proxy)
{
	int i;

	lockdep_assert_held(&proxy->port->datagrams.lock);
	ibgw_queues_close(&proxy->queues);
	while (proxy->completed != proxy->sent)
		ibgw_proxy_qp_complete_send(proxy);
	for (i = 0; i < IBGW_DATAGRAM_DEPTH; i++)
		ibgw_pool_put(&proxy->port->pool, proxy->receives[i]);
	proxy->port->datagrams.slots[proxy->slot] = NULL;
	kfree(proxy);
}

static void ibgw_proxy_qp_remove(struct ibgw_datagrams *datagrams, struct ibgw_proxy_qp *proxy)
{
	list_del(&proxy->lru);
	hash_del(&proxy->by_qp);
	WRITE_ONCE(datagrams->proxy_count, datagrams->proxy_count - 1);
	ibgw_proxy_qp_destroy(proxy);
}

/* Hosts remember a proxy's QPN, so one that is in use is never evicted. */
static bool ibgw_proxy_qp_evict(struct ibgw_datagrams *datagrams)
{
	struct ibgw_proxy_qp *oldest = list_last_entry(&datagrams->proxy_qps, struct ibgw_proxy_qp,
						       lru);

	if (!datagrams->proxy_count ||
	    time_is_after_jiffies64(oldest->used + IBGW_RELAY_MIN_IDLE))
		return false;
	ibgw_proxy_qp_remove(datagrams, oldest);
	return true;
}

static void ibgw_proxy_qp_touch(struct ibgw_proxy_qp *proxy)
{
	proxy->used = get_jiffies_64();
	list_move(&proxy->lru, &proxy->port->datagrams.proxy_qps);
}

/* Finds or creates the proxy of a peer's QP. NULL if there is no room for it. */
struct ibgw_proxy_qp *ibgw_proxy_qp_get(struct ibgw_relay_port *port, const struct in6_addr *peer,
					u32 qpn, u32 qkey)
{
	struct ibgw_datagrams *datagrams = &port->datagrams;
	u32 hash = ibgw_relay_port_hash(port, peer, qpn ^ qkey);
	struct ibgw_proxy_qp *proxy;

	lockdep_assert_held(&datagrams->lock);
	hash_for_each_possible(datagrams->proxy_table, proxy, by_qp, hash)
		if (proxy->qpn == qpn && proxy->qkey == qkey &&
		    ipv6_addr_equal(&proxy->peer, peer))
			goto found;

	if (datagrams->proxy_count == IBGW_MAX_PROXY_QPS && !ibgw_proxy_qp_evict(datagrams))
		return NULL;
	proxy = ibgw_proxy_qp_create(port, qkey);
	if (!proxy && ibgw_proxy_qp_evict(datagrams))
		proxy = ibgw_proxy_qp_create(port, qkey);
	if (!proxy)
		return NULL;
	proxy->peer = *peer;
	proxy->qpn = qpn;
	INIT_LIST_HEAD(&proxy->lru);
	hash_add(datagrams->proxy_table, &proxy->by_qp, hash);
	WRITE_ONCE(datagrams->proxy_count, datagrams->proxy_count + 1);
found:
	ibgw_proxy_qp_touch(proxy);
	return proxy;
}

enum ibgw_drop ibgw_proxy_qp_send(struct ibgw_proxy_qp *proxy, struct rdma_ah_attr *to,
				  const struct ibgw_packet *pkt)
{
	u32 slot = proxy->sent % IBGW_DATAGRAM_DEPTH;
	struct ibgw_relay_port *port = proxy->port;
	struct ibgw_chunk *buffer = NULL;
	struct ib_sge sge;
	struct ib_ud_wr wr = {
		.wr = { .sg_list = &sge, .num_sge = !!pkt->payload_len, .opcode = IB_WR_SEND },
		.remote_qpn = ibgw_bth_qpn(pkt->bth),
		.remote_qkey = proxy->qkey,
	};

	lockdep_assert_held(&port->datagrams.lock);
	if (proxy->sent - proxy->completed < IBGW_DATAGRAM_DEPTH)
		buffer = ibgw_pool_alloc(&port->pool, 1, IBGW_POOL_FIRST_MESSAGE);
	if (!buffer) {
		proxy->blocked = true;
		return ibgw_verdict_wait(IBGW_DROP_QUEUE_FULL);
	}
	memcpy(buffer->data, ibgw_packet_payload(pkt), pkt->payload_len);
	ibgw_buffer_to_device(port->device, buffer, pkt->payload_len);
	ibgw_buffer_sges(buffer, pkt->payload_len, port->pd->local_dma_lkey, &sge);
	if (pkt->flags & IBGW_OP_IMM) {
		wr.wr.opcode = IB_WR_SEND_WITH_IMM;
		wr.wr.ex.imm_data = *ibgw_packet_immediate(pkt);
	}
	if (pkt->bth->flags & IBGW_BTH_SOLICITED)
		wr.wr.send_flags = IB_SEND_SOLICITED;

	wr.ah = rdma_create_ah(port->pd, to, RDMA_CREATE_AH_SLEEPABLE);
	if (IS_ERR(wr.ah))
		goto put_buffer;
	if (ib_post_send(proxy->queues.qp, &wr.wr, NULL))
		goto destroy_ah;
	proxy->ahs[slot] = wr.ah;
	proxy->sends[slot] = buffer;
	proxy->sent++;
	return IBGW_PASS;

destroy_ah:
	rdma_destroy_ah(wr.ah, RDMA_DESTROY_AH_SLEEPABLE);
put_buffer:
	ibgw_pool_put(&port->pool, buffer);
	return IBGW_DROP_NO_MEMORY;
}

static bool ibgw_proxy_qp_handle_recv(struct ibgw_proxy_qp *proxy, const struct ib_wc *wc)
{
	struct ibgw_chunk *buffer = proxy->receives[proxy->received++ % IBGW_DATAGRAM_DEPTH];
	struct ibgw_relay_port *port = proxy->port;

	ibgw_buffer_to_cpu(port->device, buffer, min_t(u32, wc->byte_len, RECEIVE_SIZE));
	ibgw_datagram_received(port, proxy, wc, buffer->data);
	return !ibgw_proxy_qp_post_recv(proxy, buffer);
}

/* A queue's worth at a time, so that none starves the others. Returns false if it has failed. */
static bool ibgw_proxy_qp_poll(struct ibgw_proxy_qp *proxy)
{
	int budget = 2 * IBGW_DATAGRAM_DEPTH;
	struct ib_wc wc;

	while (ibgw_queues_poll(&proxy->queues, &wc)) {
		if (wc.status ||
		    (wc.wr_id == IBGW_WR_RECEIVE && !ibgw_proxy_qp_handle_recv(proxy, &wc))) {
			ibgw_count_drop(proxy->port->gw->stats, IBGW_DROP_QP_STATE);
			return false;
		}
		if (wc.wr_id == IBGW_WR_SEND)
			ibgw_proxy_qp_complete_send(proxy);
		if (!--budget) {
			ibgw_proxy_qp_wake(&proxy->queues);
			break;
		}
	}
	return true;
}

/* One that has failed is made anew when it is next needed. */
void ibgw_proxy_qps_poll(struct ibgw_relay_port *port)
{
	struct ibgw_datagrams *datagrams = &port->datagrams;
	struct ibgw_proxy_qp *proxy;
	unsigned int slot;

	lockdep_assert_held(&port->datagrams.lock);
	for_each_set_bit(slot, datagrams->woken, IBGW_PROXY_QP_SLOTS) {
		proxy = datagrams->slots[slot];
		if (!test_and_clear_bit(slot, datagrams->woken) || !proxy)
			continue;
		if (proxy == datagrams->listener) {
			if (!ibgw_proxy_qp_poll(proxy))
				ibgw_relay_groups_destroy(port);
		} else if (ibgw_proxy_qp_poll(proxy)) {
			ibgw_proxy_qp_touch(proxy);
		} else {
			ibgw_proxy_qp_remove(datagrams, proxy);
		}
	}
}

void ibgw_proxy_qps_destroy(struct ibgw_relay_port *port)
{
	struct ibgw_proxy_qp *proxy, *next;

	lockdep_assert_held(&port->datagrams.lock);
	list_for_each_entry_safe(proxy, next, &port->datagrams.proxy_qps, lru)
		ibgw_proxy_qp_remove(&port->datagrams, proxy);
}
