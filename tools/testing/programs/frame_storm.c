// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A cable that adds mutated copies of what it has carried: frame-storm NEAR FAR SEED SPARED...
 *
 * It runs outside the guest, since a system call on the debug kernel costs more than a frame does.
 * NEAR and FAR are the descriptors of two cables' sockets. It joins them, and keeps the last frame
 * of each kind. For each line of its input, a count and a depth, it sends that many copies to NEAR,
 * and some to FAR if it carries a link. At depth `packets` a link's own headers stay right, so that
 * the link stays up. A program at NEAR sets the pace, by echoing frames of PROBE_TYPE.
 * A copy with one of the SPARED strings, in hexadecimal, is not sent: anybody on a subnet can pose
 * as another host. A string of two bytes is a source LID.
 */
#include <err.h>
#include <linux/if_ether.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "wire/crc.h"
#include "wire/frame.h"

#define KINDS		509
#define LARGEST		(ETH_HLEN + sizeof(struct ibgw_frame) + IBGW_MAX_PACKET + 64)
#define MOST_SPARED	16
#define BURST		64
#define REST_SHARE	8	/* of a burst's time, left to the guest's programs */
#define PROBE_TYPE	0x88b6
#define PROBE_WAIT_MS	5000
#define FAR_SHARE	4	/* one copy in so many has another toward FAR */
#define MKEY_OFFSET	24
#define TID_OFFSET	8
#define MGID_OFFSET	56
#define SA_CLASS	0x03
#define METHOD_SET	0x02
#define METHOD_GET_RESP	0x81
#define MCMEMBER_RECORD	0x38

#define MUST(call) do { if (call) err(1, "%s", #call); } while (0)

struct frame {
	size_t len;
	u8 bytes[LARGEST];
};

/* What leaves by one interface. */
static struct end {
	int socket;
	struct ibgw_frame latest;	/* a link's epochs, and the next sequence number */
	struct frame kept[KINDS];
} ends[2];

static struct frame spared[MOST_SPARED];

/* FAR's latest requests to join a multicast group, by their TID's last byte. */
static struct join {
	u8 tid[8];
	u8 mgid[16];
} joins[256];

static bool probing;

static struct ibgw_frame *link_header(struct frame *frame)
{
	bool is_link = ((struct ethhdr *)frame->bytes)->h_proto == htons(IBGW_ETHERTYPE);

	return is_link && frame->len >= ETH_HLEN + sizeof(struct ibgw_frame) ?
		       (struct ibgw_frame *)(frame->bytes + ETH_HLEN) : NULL;
}

static size_t body_offset(struct frame *frame)
{
	return ETH_HLEN + (link_header(frame) ? sizeof(struct ibgw_frame) : 0);
}

static bool parse(struct frame *frame, struct ibgw_packet *pkt)
{
	size_t offset = body_offset(frame);

	return frame->len > offset &&
	       !(link_header(frame) ? ibgw_parse_ib : ibgw_parse_roce)(pkt, frame->bytes + offset,
									frame->len - offset);
}

static unsigned int kind_of(struct frame *frame)
{
	const u8 *body = frame->bytes + ETH_HLEN;
	struct ibgw_packet pkt;

	if (!parse(frame, &pkt))
		return link_header(frame) ? body[1] : frame->len + frame->bytes[ETH_HLEN - 1];
	if (!(pkt.flags & IBGW_OP_DETH))
		return pkt.bth->opcode * 7 + pkt.format;
	body = ibgw_packet_payload(&pkt);
	return ibgw_packet_is_mad(&pkt) ? body[1] * 131 + body[3] * 31 + body[17] :
					  pkt.len + pkt.format;
}

/* Returns the frame's MAD if that has an MCMemberRecord and the method. */
static u8 *mcmember_mad(struct frame *frame, struct ibgw_packet *pkt, u8 method)
{
	u8 *mad;

	if (!parse(frame, pkt) || !ibgw_packet_is_mad(pkt))
		return NULL;
	mad = ibgw_packet_payload(pkt);
	return mad[1] == SA_CLASS && mad[3] == method && mad[17] == MCMEMBER_RECORD ? mad : NULL;
}

static struct join *join_of(const u8 *mad)
{
	return &joins[mad[TID_OFFSET + sizeof(joins->tid) - 1]];
}

static void note_join(struct frame *frame)
{
	struct ibgw_packet pkt;
	const u8 *mad = mcmember_mad(frame, &pkt, METHOD_SET);

	if (!mad)
		return;
	memcpy(join_of(mad)->tid, mad + TID_OFFSET, sizeof(joins->tid));
	memcpy(join_of(mad)->mgid, mad + MGID_OFFSET, sizeof(joins->mgid));
}

/* ib_core corrupts its tree of groups if a join's response names another group that it has. */
static void restore_mgid(struct frame *frame)
{
	struct ibgw_packet pkt;
	u8 *mad = mcmember_mad(frame, &pkt, METHOD_GET_RESP);

	if (!mad || memcmp(join_of(mad)->tid, mad + TID_OFFSET, sizeof(joins->tid)) != 0)
		return;
	memcpy(mad + MGID_OFFSET, join_of(mad)->mgid, sizeof(joins->mgid));
	ibgw_icrc_seal(&pkt);
}

static void transmit(const struct end *end, struct frame *frame)
{
	if (end == &ends[1])
		restore_mgid(frame);
	/* A cable may lose frames. The test counts those that arrive. */
	send(end->socket, frame->bytes, frame->len, 0);
}

static void number(struct end *end, struct ibgw_frame *header)
{
	header->sender = end->latest.sender;
	header->receiver = end->latest.receiver;
	if (header->type == IBGW_FRAME_HELLO)
		return;
	header->sequence = end->latest.sequence;
	end->latest.sequence = htons(ntohs(end->latest.sequence) + 1);
}

static void carry(const struct end *from, struct end *to)
{
	struct frame frame;
	ssize_t len = recv(from->socket, frame.bytes, sizeof(frame.bytes), MSG_DONTWAIT);
	struct ibgw_frame *header;

	if (len < ETH_HLEN)
		return;
	if (((struct ethhdr *)frame.bytes)->h_proto == htons(PROBE_TYPE)) {
		probing = false;
		return;
	}
	frame.len = len;
	header = link_header(&frame);
	if (header) {
		if (header->sender != to->latest.sender)
			to->latest.sequence = 0;
		to->latest.sender = header->sender;
		to->latest.receiver = header->receiver;
		number(to, header);
	}
	if (from == &ends[1])
		note_join(&frame);
	to->kept[kind_of(&frame) % KINDS] = frame;
	transmit(to, &frame);
}

/* Mostly in the headers, and mostly to the values at which code changes its mind. */
static void mutate(struct frame *frame, size_t from)
{
	static const u8 edges[] = { 0, 1, 2, 3, 0x0f, 0x10, 0x3f, 0x40, 0x7f, 0x80, 0xfe, 0xff };
	size_t span = 32 << random() % 5, room = frame->len - from;
	u8 *byte = frame->bytes + from + random() % (span < room ? span : room);

	switch (random() % 4) {
	case 0:
		*byte = random();
		break;
	case 1:
		*byte = edges[random() % sizeof(edges)];
		break;
	default:
		*byte ^= 1 << random() % 8;
	}
}

static void resize(struct frame *frame, size_t from)
{
	size_t len = frame->len - from, most = sizeof(frame->bytes) - from;
	u8 *body = frame->bytes + from;

	len = 1 + random() % (random() % 4 ? len : most - 3);
	if (random() % 4)
		len = ALIGN(len, 4);
	frame->len = from + (len < most ? len : most);
	if (random() % 4 == 0 || len < sizeof(struct ipv6hdr))
		return;
	if (link_header(frame)) {
		((struct ibgw_lrh *)body)->words = htons(len / 4);
	} else if (body[0] >> 4 == 4) {
		((struct iphdr *)body)->tot_len = htons(len);
		((struct udphdr *)(body + sizeof(struct iphdr)))->len =
			htons(len - sizeof(struct iphdr));
	}
}

/* So that most copies get past the checks that any damage would fail. */
static void fix_checksums(struct frame *frame)
{
	struct iphdr *ip = (struct iphdr *)(frame->bytes + ETH_HLEN);
	struct ibgw_packet pkt;
	u32 sum = 0;

	if (((struct ethhdr *)frame->bytes)->h_proto == htons(ETH_P_IP)) {
		ip->check = 0;
		for (size_t i = 0; i < sizeof(*ip) / 2; i++)
			sum += ((u16 *)ip)[i];
		sum = (sum & 0xffff) + (sum >> 16);
		ip->check = ~(sum + (sum >> 16));
	}
	if (parse(frame, &pkt) && random() % 16)
		ibgw_icrc_seal(&pkt);
}

static bool is_spared(struct frame *frame)
{
	const u8 *slid = frame->bytes + body_offset(frame) + offsetof(struct ibgw_lrh, slid);

	for (const struct frame *string = spared; string->len; string++)
		if (string->len == 2 ? link_header(frame) && !memcmp(slid, string->bytes, 2) :
		    !!memmem(frame->bytes, frame->len, string->bytes, string->len))
			return true;
	return false;
}

static bool draw_copy(struct end *end, struct frame *copy, bool whole_frames)
{
	const struct frame *kept = &end->kept[random() % KINDS];
	struct ibgw_frame *header;
	struct ibgw_packet pkt;
	size_t from;

	if (!kept->len)
		return false;
	*copy = *kept;
	header = link_header(copy);
	from = body_offset(copy);
	if (copy->len <= from || (header && header->type != IBGW_FRAME_PACKET && !whole_frames))
		return false;
	/* With the subnet manager's key, a copy would have the right to break the subnet. */
	if (parse(copy, &pkt) && ibgw_packet_is_mad(&pkt) && ibgw_bth_qpn(pkt.bth) == IBGW_QPN_SMI)
		memset(ibgw_packet_payload(&pkt) + MKEY_OFFSET, 0, sizeof(u64));
	if (random() % 8 == 0)
		resize(copy, from);
	for (long count = 1 + random() % 3; count; count--)
		mutate(copy, from);
	fix_checksums(copy);
	return !is_spared(copy);
}

static void send_copy(struct end *end, bool whole_frames)
{
	struct ibgw_frame *header;
	struct frame copy;

	while (!draw_copy(end, &copy, whole_frames))
		continue;
	header = link_header(&copy);
	if (header) {
		header->body_len = htons(copy.len - body_offset(&copy));
		header->packet_len = header->body_len;
		number(end, header);
	}
	if (whole_frames && random() % 8 == 0)
		mutate(&copy, header ? ETH_HLEN : 0);
	transmit(end, &copy);
}

static long now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Returns whether `input` can be read. */
static bool carry_next(int input, long wait_ms)
{
	struct pollfd waits[] = { { ends[0].socket, POLLIN }, { ends[1].socket, POLLIN },
				  { input, POLLIN } };

	MUST(poll(waits, ARRAY_SIZE(waits), (int)wait_ms) < 0);
	for (int i = 0; i < 2; i++)
		if (waits[i].revents)
			carry(&ends[i], &ends[1 - i]);
	return waits[2].revents;
}

/* A guest whose programs never got to run would fail for that alone. */
static void let_the_guest_catch_up(long start)
{
	u8 probe[ETH_ZLEN] = { [ETH_HLEN - 2] = PROBE_TYPE >> 8, PROBE_TYPE & 0xff };
	long end = now_ms() + PROBE_WAIT_MS;

	memset(probe, 0xff, ETH_ALEN);
	probing = true;
	send(ends[0].socket, probe, sizeof(probe), 0);
	while (probing && now_ms() < end)
		carry_next(-1, 1);
	end = now_ms() + (now_ms() - start) / REST_SHARE;
	while (now_ms() < end)
		carry_next(-1, 1);
}

static void storm(const char *line)
{
	bool whole_frames = !strstr(line, "packets");
	unsigned long count = strtoul(line, NULL, 10);

	for (unsigned long sent = 0; sent < count;) {
		long start = now_ms();

		do {
			send_copy(&ends[0], whole_frames);
			if (ends[1].latest.sender && sent % FAR_SHARE == 0)
				send_copy(&ends[1], whole_frames);
		} while (++sent % BURST);
		let_the_guest_catch_up(start);
	}
	MUST(puts("sent") < 0 || fflush(stdout));
}

int main(int argc, char **argv)
{
	const struct timeval timeout = { .tv_sec = 1 };
	char line[64];

	if (argc < 4 || argc - 4 >= MOST_SPARED)
		errx(2, "the source has the usage");
	for (int i = 4; i < argc; i++)
		for (const char *hex = argv[i]; hex[0] && hex[1]; hex += 2)
			spared[i - 4].bytes[spared[i - 4].len++] =
				strtoul((char[]) { hex[0], hex[1], 0 }, NULL, 16);
	srandom(strtoul(argv[3], NULL, 10));
	ibgw_crc_init();
	for (int i = 0; i < 2; i++) {
		ends[i].socket = (int)strtol(argv[1 + i], NULL, 10);
		MUST(setsockopt(ends[i].socket, SOL_SOCKET, SO_SNDTIMEO, &timeout,
				sizeof(timeout)));
	}
	for (;;) {
		if (!carry_next(STDIN_FILENO, -1))
			continue;
		if (!fgets(line, sizeof(line), stdin))
			return 0;
		storm(line);
	}
}
