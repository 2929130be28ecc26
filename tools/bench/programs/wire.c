// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The native cost of translating a cached flow's packet, beside the same rewriting with the
 * ICRC computed anew by ISA-L. Each line is a case, and then its ns per packet in every round.
 */
#include <err.h>
#include <isa-l/crc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include "wire/template.h"
#include "wire/translate.h"

#define FLOWS		1024
#define WARM_ROUNDS	101
#define COLD_ROUNDS	15
#define LINE		64
#define HUGE_PAGE	(2 << 20)
#define BEYOND_CACHES	(256 << 20)

struct flow {
	struct ibgw_packet pkt;
	struct ibgw_template templates[2];	/* toward RoCE, and toward InfiniBand */
};

struct buffer {
	u8 headroom[LINE];
	u8 bytes[ALIGN(IBGW_MAX_PACKET, LINE)];
};

static struct trial {
	bool ipv6, derived;
	unsigned int size;
	struct flow flows[FLOWS];
	double ns[2][2][WARM_ROUNDS];		/* by coldness and direction */
} trials[8];

static volatile u8 *bulk;

/* Like the kernel's buffers, it is mapped with huge pages if it can be. */
static void *allocate(size_t size)
{
	void *memory = aligned_alloc(HUGE_PAGE, ALIGN(size, HUGE_PAGE));

	if (!memory)
		errx(1, "out of memory");
	madvise(memory, ALIGN(size, HUGE_PAGE), MADV_HUGEPAGE);
	return memset(memory, 1, size);
}

static u8 *icrc_of(const struct ibgw_packet *pkt)
{
	return pkt->head + pkt->len - IBGW_ICRC_LEN;
}

/* The fields that the ICRC leaves out are set to ones in a copy of the headers. */
static u32 full_icrc(const struct ibgw_packet *pkt)
{
	unsigned int headers = ibgw_network_len(pkt) + sizeof(*pkt->bth), front = 0;
	u8 masked[sizeof(struct ibgw_lrh) + IBGW_PARSE_LEN], *ip = masked + sizeof(struct ibgw_lrh);

	if (pkt->format == IBGW_IB_LOCAL) {
		memcpy(masked, pkt->head, sizeof(struct ibgw_lrh) + sizeof(*pkt->bth));
		masked[0] |= IBGW_LRH_VL;
	} else if (pkt->format == IBGW_ROCE_IPV4) {
		memcpy(ip, pkt->head, IBGW_ROCE_IPV4_LEN + sizeof(*pkt->bth));
		((struct iphdr *)ip)->tos = 0xff;
		((struct iphdr *)ip)->ttl = 0xff;
		((struct iphdr *)ip)->check = 0xffff;
	} else {
		memcpy(ip, pkt->head, IBGW_ROCE_IPV6_LEN + sizeof(*pkt->bth));
		put_unaligned_be32(0x6fffffff, ip);
		((struct ipv6hdr *)ip)->hop_limit = 0xff;
	}
	if (pkt->format != IBGW_IB_LOCAL) {
		front = sizeof(struct ibgw_lrh);
		memset(masked, 0xff, front);
		((struct udphdr *)(ip + ibgw_network_len(pkt)) - 1)->check = 0xffff;
	}
	masked[front + ibgw_network_len(pkt) + offsetof(struct ibgw_bth, qpn)] = 0xff;
	return crc32_gzip_refl(crc32_gzip_refl(0, masked, front + headers), pkt->head + headers,
			       pkt->len - headers - IBGW_ICRC_LEN);
}

static __always_inline void translate(struct flow *flow, bool derived, bool to_ib)
{
	struct ibgw_packet *pkt = &flow->pkt;
	__le32 correction;

	if (to_ib ? ibgw_parse_roce(pkt, pkt->head, pkt->len) :
		    ibgw_parse_ib(pkt, pkt->head, pkt->len))
		errx(1, "a packet was refused");
	correction = to_ib ? ibgw_stamp_ib(&flow->templates[to_ib], pkt) :
			     ibgw_stamp_roce(&flow->templates[to_ib], pkt);
	if (derived)
		ibgw_icrc_correct(pkt, correction);
	else
		put_unaligned_le32(full_icrc(pkt), icrc_of(pkt));
}

static void make_flow(struct flow *flow, const struct trial *trial, struct buffer *buffer,
		      unsigned int number)
{
	const struct ibgw_ib_path ib = { .dlid = 1, .slid = 2 + number, .pkey = 0x8001 };
	struct ibgw_roce_path roce = { .source_port = ibgw_source_port(number), .hop_limit = 64 };

	for (size_t i = 0; i < sizeof(buffer->bytes); i++)
		buffer->bytes[i] = i * 31 + number;
	ipv6_addr_set_v4mapped(htobe32(0xc0000201), &roce.source);
	ipv6_addr_set_v4mapped(htobe32(0xc6336402 + number), &roce.destination);
	roce.source.s6_addr[0] = trial->ipv6 ? 0xfd : 0;
	roce.destination.s6_addr[0] = roce.source.s6_addr[0];
	ibgw_packet_init(&flow->pkt, buffer->bytes, IBGW_RC | IBGW_WRITE_MIDDLE, 16 + number,
			 number, trial->size);
	ibgw_address_roce(&flow->pkt, &roce);
	ibgw_template_to_ib(&flow->templates[true], &flow->pkt, &ib);
	ibgw_address_ib(&flow->pkt, &ib);
	ibgw_template_to_roce(&flow->templates[false], &flow->pkt, &roce);
	ibgw_icrc_seal(&flow->pkt);
}

/* Each method checks the other's. An IPv4 packet then gets a new ID, as if it were the next. */
static void check(struct trial *trial, unsigned int round)
{
	for (struct flow *flow = trial->flows; flow < trial->flows + FLOWS; flow++) {
		const struct ibgw_packet *pkt = &flow->pkt;

		if (get_unaligned_le32(icrc_of(pkt)) != full_icrc(pkt) ||
		    (flow == trial->flows + round && !ibgw_icrc_valid(pkt)))
			errx(1, "an ICRC came out wrong");
		if (pkt->format != IBGW_ROCE_IPV4)
			continue;
		((struct iphdr *)pkt->head)->id = random();
		put_unaligned_le32(full_icrc(pkt), icrc_of(pkt));
	}
}

/* Checking has read whole packets, and so has pushed out the little that deriving reads. */
static void set_caches(const struct trial *trial, bool cold)
{
	for (size_t i = 0; cold && i < BEYOND_CACHES; i += LINE)
		bulk[i];
	for (const struct flow *flow = trial->flows; !cold && flow < trial->flows + FLOWS; flow++) {
		for (size_t i = 0; i < sizeof(*flow); i += LINE / 2)
			((const volatile u8 *)flow)[i];
		*(volatile u8 *)flow->pkt.head;
		*(volatile u8 *)flow->pkt.bth;
		*(volatile u8 *)icrc_of(&flow->pkt);
	}
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

static double time_pass(struct trial *trial, bool to_ib)
{
	double start = now();

	for (int i = 0; trial->derived && i < FLOWS; i++)
		translate(&trial->flows[i], true, to_ib);
	for (int i = 0; !trial->derived && i < FLOWS; i++)
		translate(&trial->flows[i], false, to_ib);
	return (now() - start) / FLOWS;
}

static void run_round(struct trial *trial, bool cold, unsigned int round)
{
	/* This also brings the payloads back into the caches, for the method that reads them. */
	check(trial, round);
	for (int to_ib = 0; to_ib <= 1; to_ib++) {
		set_caches(trial, cold);
		trial->ns[cold][to_ib][round] = time_pass(trial, to_ib);
		check(trial, round);
	}
}

static void print(const struct trial *trial, bool cold, bool to_ib)
{
	printf("%s %u %s %s %s", trial->ipv6 ? "IPv6" : "IPv4", trial->size,
	       to_ib ? "InfiniBand" : "RoCE", cold ? "cold" : "warm",
	       trial->derived ? "ours" : "peer");
	for (int round = 0; round < (cold ? COLD_ROUNDS : WARM_ROUNDS); round++)
		printf(" %.2f", trial->ns[cold][to_ib][round]);
	putchar('\n');
}

int main(void)
{
	ibgw_crc_init();
	ibgw_templates_init();
	bulk = allocate(BEYOND_CACHES);
	for (size_t i = 0; i < ARRAY_SIZE(trials); i++) {
		struct buffer *buffers = allocate(FLOWS * sizeof(*buffers));

		trials[i].ipv6 = i & 4;
		trials[i].size = i & 2 ? IBGW_MAX_PAYLOAD : 64;
		trials[i].derived = i & 1;
		for (int number = 0; number < FLOWS; number++)
			make_flow(&trials[i].flows[number], &trials[i], &buffers[number], number);
	}

	/* Interleaved, so that a busy spell slows all cases alike. */
	for (int round = 0; round < WARM_ROUNDS + COLD_ROUNDS; round++)
		for (size_t i = 0; i < ARRAY_SIZE(trials); i++)
			run_round(&trials[i], round >= WARM_ROUNDS, round % WARM_ROUNDS);
	for (size_t i = 0; i < 4 * ARRAY_SIZE(trials); i++)
		print(&trials[i / 4], i & 2, i & 1);
	return 0;
}
