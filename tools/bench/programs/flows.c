// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Datagrams of many flows, until it is killed. It goes round the peers on standard input, and round
 * QPS numbers that no QP has, so no two packets in a row are of one flow.
 *
 *   flows roce HOST QPS [ODD]	from each peer's IPv4 address to an InfiniBand host's
 *   flows ib DEVICE QPS [ODD]	from an HCA to each peer's LID
 *
 * With ODD as 1, the first QPN is odd. An HCA sends to odd and to even QPNs from a QP of the same
 * kind, so both directions use the same one of a link's two channels.
 */
#include <arpa/inet.h>
#include <err.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "wire/crc.h"
#include "wire/translate.h"

#define MAX_PEERS	1024
#define FIRST_QPN	0x100000
#define QKEY		0x1234
#define DEPTH		256

#define MUST(call) do { if (call) err(1, "%s", #call); } while (0)

static char peers[MAX_PEERS][INET_ADDRSTRLEN];
static u8 buffer[IBGW_MAX_PACKET];
static const char *target;

static void send_roce(unsigned int peer, u32 qpn)
{
	static int raw;
	struct ibgw_roce_path path = { .source_port = ibgw_source_port(qpn), .hop_limit = 64 };
	struct sockaddr_in to = { AF_INET, .sin_addr.s_addr = inet_addr(target) };
	struct ibgw_packet pkt;

	raw = raw ?: socket(AF_INET, SOCK_RAW, IPPROTO_RAW);
	MUST(raw < 0);
	ipv6_addr_set_v4mapped(inet_addr(peers[peer]), &path.source);
	ipv6_addr_set_v4mapped(to.sin_addr.s_addr, &path.destination);
	ibgw_packet_init(&pkt, buffer + IBGW_MAX_NETWORK_LEN, IBGW_UD | IBGW_SEND_ONLY, qpn, 0,
			 IBGW_MAX_PAYLOAD);
	*(struct ibgw_deth *)ibgw_packet_extension(&pkt) = (struct ibgw_deth){ htonl(QKEY), 0 };
	ibgw_address_roce(&pkt, &path);
	/* Linux would replace an ID of zero, which the ICRC covers. */
	((struct iphdr *)pkt.head)->id = htons(1);
	ibgw_icrc_seal(&pkt);
	MUST(sendto(raw, pkt.head, pkt.len, 0, (struct sockaddr *)&to, sizeof(to)) < 0);
}

static struct ibv_qp *open_qp(bool odd)
{
	struct ibv_qp_init_attr init = { .cap = { DEPTH, 1, 1, 1 }, .qp_type = IBV_QPT_UD };
	struct ibv_qp_attr attr = { .qp_state = IBV_QPS_INIT, .port_num = 1, .qkey = QKEY };
	struct ibv_device **device = ibv_get_device_list(NULL);
	struct ibv_context *context;
	struct ibv_qp *qp;

	while (*device && strcmp(ibv_get_device_name(*device), target) != 0)
		device++;
	context = *device ? ibv_open_device(*device) : NULL;
	MUST(!context);
	init.send_cq = ibv_create_cq(context, DEPTH, NULL, NULL, 0);
	init.recv_cq = init.send_cq;
	do
		qp = ibv_create_qp(ibv_alloc_pd(context), &init);
	while (qp && qp->qp_num % 2 != odd);
	MUST(!qp);
	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			   IBV_QP_QKEY));
	attr.qp_state = IBV_QPS_RTR;
	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE));
	attr.qp_state = IBV_QPS_RTS;
	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN));
	return qp;
}

static void send_ib(unsigned int peer, u32 qpn)
{
	static struct sender {
		struct ibv_ah *handles[MAX_PEERS];
		unsigned long posted;
		struct ibv_qp *qp;
		struct ibv_mr *mr;
	} senders[2];
	struct sender *from = &senders[qpn % 2];
	struct ibv_ah_attr address = { .dlid = strtoul(peers[peer], NULL, 10), .port_num = 1 };
	struct ibv_sge sge = { (uintptr_t)buffer, IBGW_MAX_PAYLOAD };
	struct ibv_send_wr wr = { .sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_SEND }, *bad;
	struct ibv_wc wc = {};

	from->qp = from->qp ?: open_qp(qpn % 2);
	from->mr = from->mr ?: ibv_reg_mr(from->qp->pd, buffer, sizeof(buffer), 0);
	from->handles[peer] = from->handles[peer] ?: ibv_create_ah(from->qp->pd, &address);
	MUST(!from->mr || !from->handles[peer]);
	sge.lkey = from->mr->lkey;
	wr.wr.ud.ah = from->handles[peer];
	wr.wr.ud.remote_qpn = qpn;
	wr.wr.ud.remote_qkey = QKEY;
	wr.send_flags = ++from->posted % (DEPTH / 4) ? 0 : IBV_SEND_SIGNALED;
	MUST(ibv_post_send(from->qp, &wr, &bad));
	while (wr.send_flags && from->posted >= DEPTH && !ibv_poll_cq(from->qp->send_cq, 1, &wc))
		usleep(100);
	MUST(wc.status);
}

int main(int argc, char **argv)
{
	bool odd = argc > 4 && !strcmp(argv[4], "1");
	unsigned int count = 0, qps;

	while (count < MAX_PEERS && scanf("%15s", peers[count]) == 1)
		count++;
	qps = argc >= 4 ? strtoul(argv[3], NULL, 10) : 0;
	if (!count || !qps)
		errx(2, "the source has the usage");
	target = argv[2];
	ibgw_crc_init();
	for (unsigned long flow = 0;; flow++)
		(strcmp(argv[1], "ib") ? send_roce : send_ib)(flow % count,
							      FIRST_QPN + odd + flow / count % qps);
}
