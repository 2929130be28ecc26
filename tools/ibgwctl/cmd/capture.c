// SPDX-License-Identifier: GPL-2.0-or-later
/* `ibgwctl capture`: a pcap file of ERF records, the form in which Wireshark knows InfiniBand. */
#include <errno.h>
#include <inttypes.h>
#include <netlink/genl/genl.h>
#include <pcap/pcap.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "cmd.h"
#include "wire/crc.h"

#define ERF_TYPE_INFINIBAND	21
#define ERF_VARYING_LENGTH	0x04
#define SOCKET_BUFFER		(32 << 20)
#define NS_PER_SECOND		1000000000

struct erf_record {
	__le64 time;		/* seconds, in fixed point with 32 bits of fraction */
	u8 type;
	u8 flags;		/* the low bits number the interface: 0 for in, 1 for out */
	__be16 record_len;
	__be16 lost;
	__be16 wire_len;
	u8 packet[IBGW_MAX_PACKET + IBGW_VCRC_LEN];
} __packed;

struct capture {
	const char *path;
	pcap_t *format;
	pcap_dumper_t *file;
	uint64_t packets;
	uint64_t lost;
	bool ended;
};

/* Not before the kernel has agreed, so that a refused command leaves an existing file alone. */
static void open_once(struct capture *capture)
{
	if (capture->file)
		return;
	capture->format = pcap_open_dead_with_tstamp_precision(DLT_ERF, sizeof(struct erf_record),
							       PCAP_TSTAMP_PRECISION_MICRO);
	if (!capture->format)
		fail("out of memory");
	capture->file = pcap_dump_open(capture->format, capture->path);
	if (!capture->file)
		fail("cannot write %s", pcap_geterr(capture->format));
}

static void write_packet(struct capture *capture, struct nlattr **attrs, uint64_t newly_lost)
{
	uint64_t time = attribute_number(attrs[IBGW_A_TIME]);
	struct erf_record record;
	unsigned int len = nla_memcpy(record.packet, attrs[IBGW_A_PACKET], IBGW_MAX_PACKET);
	u16 vcrc = ibgw_vcrc(record.packet, len);
	struct pcap_pkthdr header = {
		.ts = { (time_t)(time / NS_PER_SECOND),
			(suseconds_t)(time % NS_PER_SECOND / 1000) },
	};

	record.packet[len++] = vcrc;
	record.packet[len++] = vcrc >> 8;
	header.len = offsetof(struct erf_record, packet) + len;
	header.caplen = header.len;
	record.time = htole64(time / NS_PER_SECOND << 32 |
			      (time % NS_PER_SECOND << 32) / NS_PER_SECOND);
	record.type = ERF_TYPE_INFINIBAND;
	record.flags = ERF_VARYING_LENGTH | !!attrs[IBGW_A_OUTGOING];
	record.record_len = htobe16(header.len);
	record.lost = htobe16(newly_lost < UINT16_MAX ? newly_lost : UINT16_MAX);
	record.wire_len = htobe16(len);

	open_once(capture);
	pcap_dump((u_char *)capture->file, &header, (u_char *)&record);
	capture->packets++;
}

static void take_message(struct nlmsghdr *message, void *context)
{
	struct nlattr *attrs[IBGW_A_MAX + 1];
	struct capture *capture = context;
	uint64_t lost_before = capture->lost;

	if (genlmsg_parse(message, 0, attrs, IBGW_A_MAX, NULL))
		fail("the kernel sent a message that makes no sense");
	capture->lost = attribute_number(attrs[IBGW_A_LOST]);
	if (attrs[IBGW_A_PACKET])
		write_packet(capture, attrs, capture->lost - lost_before);
	capture->ended |= genlmsg_hdr(message)->cmd == IBGW_CMD_CAPTURE_END;
}

static struct nl_msg *read_arguments(struct capture *capture)
{
	struct nl_msg *request = request_on_gateway();
	bool port = false, file = false;

	for (;;) {
		if (take_option("port", &port))
			request_put_u32(request, IBGW_A_PORT, take_number("the port", UINT32_MAX));
		else if (take_option("-w", &file))
			capture->path = take_word("the file's name");
		else
			break;
	}
	arguments_end();
	if (!port || !file)
		fail_usage("the %s is missing", port ? "file" : "port");
	if (json_wanted && !strcmp(capture->path, "-"))
		fail_usage("JSON and packets cannot share the standard output");
	return request;
}

/* Also where a shell ignores SIGINT for its background jobs. */
static int catch_signals(void)
{
	sigset_t signals;
	int descriptor;

	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	descriptor = signalfd(-1, &signals, SFD_CLOEXEC);
	if (descriptor < 0)
		fail("cannot wait for signals: %s", strerror(errno));
	return descriptor;
}

/* The kernel counts what does not fit, so an overrun need not be an error here. */
static void make_room(int descriptor)
{
	const int size = SOCKET_BUFFER, on = 1;

	if (setsockopt(descriptor, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)))
		setsockopt(descriptor, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));
	setsockopt(descriptor, SOL_NETLINK, NETLINK_NO_ENOBUFS, &on, sizeof(on));
}

static void flush(struct capture *capture)
{
	if (pcap_dump_flush(capture->file) || ferror(pcap_dump_file(capture->file)))
		fail("cannot write %s: %s", capture->path, strerror(errno));
}

static bool readable(int descriptor)
{
	struct pollfd wanted = { descriptor, POLLIN };

	return poll(&wanted, 1, 0) > 0;
}

/* The answer to the stop could be lost in a full socket, so it is not waited for. */
static void stop(struct capture *capture)
{
	request_post(request_new(), IBGW_CMD_CAPTURE_STOP, 0);
	while (readable(netlink_descriptor()))
		netlink_receive(take_message, capture);
}

static void report(const struct capture *capture)
{
	struct json_object *summary;

	if (!json_wanted) {
		fprintf(stderr, "%" PRIu64 " packets captured, %" PRIu64 " lost\n",
			capture->packets, capture->lost);
		return;
	}
	summary = json_object_new_object();
	json_object_object_add(summary, "packets", json_object_new_uint64(capture->packets));
	json_object_object_add(summary, "lost", json_object_new_uint64(capture->lost));
	print_json(summary);
}

void capture_run(void)
{
	struct capture capture = { .path = "" };
	struct nl_msg *request = read_arguments(&capture);
	struct pollfd sources[] = { { netlink_descriptor(), POLLIN }, { catch_signals(), POLLIN } };

	make_room(sources[0].fd);
	request_send(request, IBGW_CMD_CAPTURE_START, 0, take_message, &capture);
	open_once(&capture);
	flush(&capture);
	fputs("capturing until SIGINT\n", stderr);

	while (!capture.ended && !sources[1].revents) {
		if (poll(sources, ARRAY_SIZE(sources), -1) < 0 && errno != EINTR)
			fail("cannot wait for packets: %s", strerror(errno));
		if (sources[0].revents)
			netlink_receive(take_message, &capture);
		flush(&capture);
	}
	if (capture.ended)
		fputs("the port was removed\n", stderr);
	else
		stop(&capture);
	flush(&capture);
	report(&capture);
	pcap_dump_close(capture.file);
	pcap_close(capture.format);
}
