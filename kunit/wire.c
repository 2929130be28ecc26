// SPDX-License-Identifier: GPL-2.0-or-later
/* wire/ with the kernel's CRC, and against the kernel's own definitions of the formats. */
#include <kunit/test.h>
#include <net/ip.h>
#include <rdma/ib_cm.h>
#include <rdma/ib_pack.h>
#include <rdma/ibta_vol1_c12.h>

#include "link/lib/crc32.h"
#include "link/lib/skb.h"
#include "wire/cm.h"
#include "wire/crc.h"
#include "wire/template.h"
#include "wire/translate.h"

static const struct ibgw_ib_path ib_path = {
	.dlid = 0x1234, .slid = 0x0567, .pkey = 0x8001, .sl = 5, .global = true,
	.traffic_class = 0x9a, .flow_label = 0xbcdef, .hop_limit = 3,
	.sgid.s6_addr = { 0xfe, 0x80, [15] = 1 }, .dgid.s6_addr = { 0xfe, 0x80, [15] = 2 },
};

static const struct ibgw_roce_path roce_path = {
	.source.s6_addr = { [10] = 0xff, 0xff, 192, 0, 2, 1 },
	.destination.s6_addr = { [10] = 0xff, 0xff, 198, 51, 100, 2 },
	.source_port = 0xc001, .traffic_class = 0x62, .hop_limit = 64,
};

static void acknowledgment_from_hardware_verifies(struct kunit *test)
{
	u8 bytes[] = { 0x00, 0x02, 0x00, 0x04, 0x00, 0x07, 0x00, 0x01, 0x11, 0x40,
		       0xff, 0xff, 0x00, 0x87, 0x04, 0x08, 0x00, 0xd4, 0x0a, 0x55,
		       0x1f, 0x00, 0x00, 0x01, 0xa8, 0x03, 0x55, 0x50 };
	struct ibgw_packet pkt;

	KUNIT_ASSERT_EQ(test, ibgw_parse_ib(&pkt, bytes, sizeof(bytes)), IBGW_PASS);
	KUNIT_EXPECT_TRUE(test, ibgw_icrc_valid(&pkt));
	KUNIT_EXPECT_EQ(test, ibgw_vcrc(bytes, sizeof(bytes)), 0x8130);
	bytes[20] ^= 1;
	KUNIT_EXPECT_FALSE(test, ibgw_icrc_valid(&pkt));
}

static void ib_core_reads_our_datagram_headers(struct kunit *test)
{
	const struct ibgw_datagram ud = { .source_qpn = 0x123456,
					  .destination_qpn = 77,
					  .qkey = 99 };
	struct ib_ud_header header = {};
	struct ibgw_packet pkt;
	struct sk_buff *skb = ibgw_skb_alloc_datagram(&pkt, &ud, 0);

	KUNIT_ASSERT_NOT_NULL(test, skb);
	ibgw_skb_seal(skb, &pkt, &ib_path);
	KUNIT_EXPECT_EQ(test, ib_ud_header_unpack(skb->data, &header), 0);
	KUNIT_EXPECT_EQ(test, be16_to_cpu(header.lrh.destination_lid), ib_path.dlid);
	KUNIT_EXPECT_EQ(test, header.lrh.service_level, ib_path.sl);
	KUNIT_EXPECT_EQ(test, be16_to_cpu(header.lrh.packet_length) * 4, skb->len);
	KUNIT_EXPECT_EQ(test, header.grh.traffic_class, ib_path.traffic_class);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(header.grh.flow_label), ib_path.flow_label);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(header.bth.destination_qpn), ud.destination_qpn);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(header.deth.source_qpn), ud.source_qpn);
	kfree_skb(skb);
}

static void derived_icrc_equals_a_recomputed_one(struct kunit *test)
{
	u8 *buffer = kunit_kmalloc(test, IBGW_MAX_PACKET, GFP_KERNEL);
	struct ibgw_packet pkt;
	unsigned int len;

	KUNIT_ASSERT_NOT_NULL(test, buffer);
	get_random_bytes(buffer, IBGW_MAX_PACKET);
	for (len = 0; len <= IBGW_MAX_PAYLOAD; len += 13) {
		ibgw_packet_init(&pkt, buffer + IBGW_MAX_NETWORK_LEN, IBGW_WRITE_ONLY_IMM, 17, len,
				 len);
		ibgw_address_ib(&pkt, &ib_path);
		ibgw_icrc_seal(&pkt);
		ibgw_icrc_correct(&pkt, ibgw_translate_to_roce(&pkt, &roce_path));
		KUNIT_ASSERT_TRUE(test, ibgw_icrc_valid(&pkt));
		KUNIT_ASSERT_EQ(test, (__force u16)ip_fast_csum(pkt.head, 5), 0);
		ibgw_icrc_correct(&pkt, ibgw_translate_to_ib(&pkt, &ib_path));
		KUNIT_ASSERT_TRUE(test, ibgw_icrc_valid(&pkt));
	}
}

static void summed_icrc_equals_a_recomputed_one(struct kunit *test)
{
	u8 *buffer = kunit_kmalloc(test, IBGW_MAX_PACKET, GFP_KERNEL);
	u8 *memory = kunit_kmalloc(test, IBGW_MAX_PAYLOAD, GFP_KERNEL);
	struct ibgw_packet pkt;
	unsigned int len;
	u32 crc;

	KUNIT_ASSERT_TRUE(test, buffer && memory);
	get_random_bytes(buffer, IBGW_MAX_PACKET);
	get_random_bytes(memory, IBGW_MAX_PAYLOAD);
	for (len = 1; len <= IBGW_MAX_PAYLOAD; len += 63) {
		ibgw_packet_init(&pkt, buffer + IBGW_MAX_NETWORK_LEN,
				 len % 3 ? IBGW_WRITE_ONLY_IMM : IBGW_SEND_ONLY, 17, len, len);
		crc = ibgw_crc32_copy(0, ibgw_packet_payload(&pkt), memory, len / 3);
		crc = ibgw_crc32_copy(crc, ibgw_packet_payload(&pkt) + len / 3, memory + len / 3,
				      len - len / 3);
		ibgw_address_ib(&pkt, &ib_path);
		ibgw_icrc_seal_summed(&pkt, crc);
		KUNIT_ASSERT_TRUE(test, ibgw_icrc_valid(&pkt));
		KUNIT_ASSERT_EQ(test, memcmp(ibgw_packet_payload(&pkt), memory, len), 0);
	}
}

/* Starts the same packet in both buffers. Each length has an opcode of its own. */
static void start_twins(struct ibgw_packet *twins, u8 *buffers, unsigned int len)
{
	static const u8 opcodes[] = { IBGW_WRITE_ONLY_IMM, IBGW_SEND_ONLY, IBGW_READ_LAST };
	int i;

	get_random_bytes(buffers, IBGW_MAX_PACKET);
	memcpy(buffers + IBGW_MAX_PACKET, buffers, IBGW_MAX_PACKET);
	for (i = 0; i < 2; i++)
		ibgw_packet_init(&twins[i], buffers + i * IBGW_MAX_PACKET + IBGW_MAX_NETWORK_LEN,
				 opcodes[len % ARRAY_SIZE(opcodes)], 17, len, len);
}

static void expect_twins(struct kunit *test, const struct ibgw_packet *twins)
{
	KUNIT_ASSERT_TRUE(test, ibgw_icrc_valid(&twins[0]));
	KUNIT_ASSERT_EQ(test, twins[0].len, twins[1].len);
	KUNIT_ASSERT_EQ(test, memcmp(twins[0].head, twins[1].head, twins[0].len), 0);
}

static void try_templates(struct kunit *test, const struct ibgw_roce_path *roce)
{
	const struct ibgw_ib_path ib = { .dlid = 0x1234, .slid = 0x567, .pkey = 0x8001, .sl = 5 };
	u8 *buffers = kunit_kmalloc(test, 2 * IBGW_MAX_PACKET, GFP_KERNEL);
	struct ibgw_template to_roce, to_ib;
	struct ibgw_packet twins[2], *pkt;
	unsigned int len;

	KUNIT_ASSERT_NOT_NULL(test, buffers);
	for (len = 0; len <= IBGW_MAX_PAYLOAD; len += len % 2 ? 15 : 17) {
		start_twins(twins, buffers, len);
		for (pkt = twins; pkt < twins + 2; pkt++) {
			ibgw_address_ib(pkt, &ib);
			ibgw_icrc_seal(pkt);
		}
		if (!len)
			ibgw_template_to_roce(&to_roce, &twins[0], roce);
		ibgw_icrc_correct(&twins[0], ibgw_stamp_roce(&to_roce, &twins[0]));
		ibgw_icrc_correct(&twins[1], ibgw_translate_to_roce(&twins[1], roce));
		expect_twins(test, twins);

		for (pkt = twins; pkt < twins + 2 && pkt->format == IBGW_ROCE_IPV4; pkt++) {
			((struct iphdr *)pkt->head)->id = htons(len * 257 + 9);
			((struct iphdr *)pkt->head)->frag_off = len % 2 ? 0 : htons(IP_DF);
			ibgw_icrc_seal(pkt);
		}
		if (!len)
			ibgw_template_to_ib(&to_ib, &twins[0], &ib);
		ibgw_icrc_correct(&twins[0], ibgw_stamp_ib(&to_ib, &twins[0]));
		ibgw_icrc_correct(&twins[1], ibgw_translate_to_ib(&twins[1], &ib));
		expect_twins(test, twins);
	}
}

static void templates_give_the_bytes_that_translation_does(struct kunit *test)
{
	struct ibgw_roce_path ipv6 = roce_path;

	ipv6.source.s6_addr[0] = 0xfd;
	ipv6.destination.s6_addr[0] = 0xfd;
	try_templates(test, &roce_path);
	try_templates(test, &ipv6);
}

static void ib_cm_finds_the_rewritten_fields(struct kunit *test)
{
	struct ibgw_cm_mad *mad = kunit_kmalloc(test, sizeof(*mad), GFP_KERNEL);
	struct cm_req_msg *req = (struct cm_req_msg *)mad;
	struct cm_rej_msg *rej = (struct cm_rej_msg *)mad;

	KUNIT_ASSERT_NOT_NULL(test, mad);
	memset(mad, 0x55, sizeof(*mad));
	mad->attribute = cpu_to_be16(IBGW_CM_REQ);
	IBA_SET(CM_REQ_LOCAL_COMM_ID, req, 0xc0ffee);
	IBA_SET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, req, IB_MTU_2048);
	KUNIT_EXPECT_EQ(test, ibgw_cm_req_mtu(mad), IB_MTU_2048);

	ibgw_cm_to_ib(mad, &ib_path);
	KUNIT_EXPECT_EQ(test, IBA_GET(CM_REQ_PARTITION_KEY, req), ib_path.pkey);
	KUNIT_EXPECT_EQ(test, IBA_GET(CM_REQ_PRIMARY_LOCAL_PORT_LID, req), ib_path.slid);
	KUNIT_EXPECT_EQ(test, IBA_GET(CM_REQ_PRIMARY_REMOTE_PORT_LID, req), ib_path.dlid);
	KUNIT_EXPECT_EQ(test, IBA_GET(CM_REQ_PRIMARY_SL, req), ib_path.sl);
	KUNIT_EXPECT_EQ(test, IBA_GET(CM_REQ_PRIMARY_SUBNET_LOCAL, req), 1);
	KUNIT_EXPECT_EQ(test, IBA_GET(CM_REQ_ALTERNATE_LOCAL_PORT_LID, req), 0);
	ibgw_cm_to_roce(mad, &roce_path, 3);
	KUNIT_EXPECT_MEMEQ(test, IBA_GET_MEM_PTR(CM_REQ_PRIMARY_LOCAL_PORT_GID, req),
			   &roce_path.source, sizeof(roce_path.source));
	KUNIT_EXPECT_EQ(test, IBA_GET(CM_REQ_PRIMARY_TRAFFIC_CLASS, req), roce_path.traffic_class);

	ibgw_cm_reject(mad, IBGW_CM_REJ_BAD_MTU, IB_MTU_1024);
	KUNIT_EXPECT_EQ(test, IBA_GET(CM_REJ_REMOTE_COMM_ID, rej), 0xc0ffee);
	KUNIT_EXPECT_EQ(test, IBA_GET(CM_REJ_REASON, rej), IB_CM_REJ_INVALID_MTU);
	KUNIT_EXPECT_EQ(test, IBA_GET(CM_REJ_REJECTED_INFO_LENGTH, rej), 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(acknowledgment_from_hardware_verifies),
	KUNIT_CASE(ib_core_reads_our_datagram_headers),
	KUNIT_CASE(derived_icrc_equals_a_recomputed_one),
	KUNIT_CASE(summed_icrc_equals_a_recomputed_one),
	KUNIT_CASE(templates_give_the_bytes_that_translation_does),
	KUNIT_CASE(ib_cm_finds_the_rewritten_fields),
	{}
};

static struct kunit_suite suite = { .name = "ibgw_wire", .test_cases = cases };
kunit_test_suite(suite);
