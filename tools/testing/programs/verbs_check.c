// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Every RC operation with its data checked, which no stock program does, on any RDMA device.
 *
 *   verbs-check serve ADDRESS
 *   verbs-check run ADDRESS ROUNDS
 *   verbs-check flood ADDRESS SIZE	writes until it is killed
 *   verbs-check time ADDRESS KIND	prints the MiB/s of 64 KiB writes or reads, and checks them
 */
#include <endian.h>
#include <err.h>
#include <poll.h>
#include <rdma/rdma_verbs.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PORT		"7471"
#define LARGEST		262144
#define DEPTH		256
#define ACK_TIMEOUT	"17"	/* half a second; the variable may also be "path", for rdma_cm's */
#define RETRIES		7
#define LATE_MESSAGE	3	/* finds no receive posted */
#define LATE_US		300000
#define POLL_MS		100
#define HANGUP_MS	60000
#define TIMED_LEN	65536
#define TIMED_COUNT	128
#define TIMED_DEPTH	16

#define MUST(call) do { if (call) err(1, "%s", #call); } while (0)

static struct memory {
	uint64_t counter;
	uint64_t result;
	uint8_t target[LARGEST];
	uint8_t out[LARGEST];
	uint8_t in[LARGEST];
} memory;

static struct grant {
	uint64_t address;
	uint32_t rkey;
} granted;

static const uint32_t sizes[] = { 1, 0, 3, 255, 1023, 1024, 1025, 4096, 4097, 65000, LARGEST };
static struct rdma_cm_id *id;
static struct ibv_mr *mr;
static uint32_t messages;

static uint8_t pattern(uint32_t seed, uint32_t offset)
{
	return (seed + offset) * 2654435761U >> 24;
}

static void fill(uint8_t *data, uint32_t len, uint32_t seed)
{
	for (uint32_t i = 0; i < len; i++)
		data[i] = pattern(seed, i);
}

static void verify(const uint8_t *data, uint32_t len, uint32_t seed, const char *what)
{
	for (uint32_t i = 0; i < len; i++)
		if (data[i] != pattern(seed, i))
			errx(1, "%s: byte %u of %u is wrong", what, i, len);
}

static void post(struct ibv_send_wr *wr, void *data, uint32_t len)
{
	struct ibv_sge sge = { (uintptr_t)data, len, mr->lkey };
	struct ibv_send_wr copy = *wr, *bad;

	copy.sg_list = &sge;
	copy.num_sge = !!len;
	MUST(ibv_post_send(id->qp, &copy, &bad));
}

static void await_send(void)
{
	struct ibv_wc wc;

	MUST(rdma_get_send_comp(id, &wc) != 1);
	if (wc.status)
		errx(1, "a request failed: %s", ibv_wc_status_str(wc.status));
}

static struct ibv_send_wr transfer_request(enum ibv_wr_opcode opcode)
{
	return (struct ibv_send_wr) {
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = htobe32(messages),
		.wr.rdma = { granted.address + offsetof(struct memory, target), granted.rkey },
	};
}

static void transfer(enum ibv_wr_opcode opcode, void *data, uint32_t len)
{
	struct ibv_send_wr wr = transfer_request(opcode);

	post(&wr, data, len);
	await_send();
}

static void atomic(enum ibv_wr_opcode opcode, uint64_t operand, uint64_t swap, uint64_t expected)
{
	struct ibv_send_wr wr = {
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.atomic = { granted.address, operand, swap, granted.rkey },
	};

	post(&wr, &memory.result, sizeof(memory.result));
	await_send();
	if (memory.result != expected)
		errx(1, "an atomic found %#lx, not %#lx", memory.result, expected);
}

static void post_receive(void)
{
	MUST(rdma_post_recv(id, NULL, memory.in, LARGEST, mr));
}

/* Message N holds pattern N, and N as its immediate data if it has any. */
static struct ibv_wc receive(void)
{
	struct ibv_wc wc;

	MUST(rdma_get_recv_comp(id, &wc) != 1);
	if (wc.status)
		errx(1, "a receive failed: %s", ibv_wc_status_str(wc.status));
	if (wc.wc_flags & IBV_WC_WITH_IMM && be32toh(wc.imm_data) != messages)
		errx(1, "message %u has immediate data %u", messages, be32toh(wc.imm_data));
	verify(wc.opcode == IBV_WC_RECV ? memory.in : memory.target, wc.byte_len, messages,
	       "message");
	messages++;
	return wc;
}

static void post_message(enum ibv_wr_opcode opcode, uint32_t len)
{
	struct ibv_send_wr wr = transfer_request(opcode);

	fill(memory.out, len, messages++);
	post(&wr, memory.out, len);
}

static void send_message(enum ibv_wr_opcode opcode, uint32_t len)
{
	post_message(opcode, len);
	await_send();
}

static struct rdma_cm_id *endpoint(const char *address, bool passive)
{
	struct rdma_addrinfo hints = { .ai_flags = passive ? RAI_PASSIVE : 0,
				       .ai_port_space = RDMA_PS_TCP }, *info;
	struct ibv_qp_init_attr attr = { .cap = { DEPTH, 1, 1, 1 } };
	struct rdma_cm_id *made;

	MUST(rdma_getaddrinfo(address, PORT, &hints, &info));
	MUST(rdma_create_ep(&made, info, NULL, &attr));
	rdma_freeaddrinfo(info);
	return made;
}

static struct rdma_conn_param prepare(void)
{
	const char *chosen = getenv("ACK_TIMEOUT") ?: ACK_TIMEOUT;
	uint8_t timeout = strtoul(chosen, NULL, 10);

	mr = ibv_reg_mr(id->pd, &memory, sizeof(memory),
			IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE |
				IBV_ACCESS_REMOTE_ATOMIC);
	MUST(!mr);
	if (strcmp(chosen, "path") != 0)
		MUST(rdma_set_option(id, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout,
				     sizeof(timeout)));
	granted = (struct grant) { (uintptr_t)&memory, mr->rkey };
	return (struct rdma_conn_param) {
		.private_data = &granted,
		.private_data_len = sizeof(granted),
		.responder_resources = 1,
		.initiator_depth = 1,
		.retry_count = RETRIES,
		.rnr_retry_count = RETRIES,
	};
}

/* Answers each message with one of its length. A plain send of nothing ends it. */
static void serve(const char *address)
{
	struct rdma_cm_id *listener = endpoint(address, true);
	struct rdma_conn_param parameters;

	MUST(rdma_listen(listener, 1));
	MUST(rdma_get_request(listener, &id));
	parameters = prepare();
	post_receive();
	MUST(rdma_accept(id, &parameters));
	for (;;) {
		struct ibv_wc wc = receive();
		bool late = messages == LATE_MESSAGE;

		if (!wc.byte_len && !(wc.wc_flags & IBV_WC_WITH_IMM))
			break;
		if (!late)
			post_receive();
		send_message(IBV_WR_SEND_WITH_IMM, wc.byte_len);
		if (late) {
			usleep(LATE_US);
			post_receive();
		}
	}
	rdma_disconnect(id);
}

/*
 * The server hangs up first, since until then it may need an acknowledgment again. This message's
 * own may then be lost for good, so the server's exit status tells whether it arrived.
 */
static void finish(void)
{
	struct pollfd hangup = { id->channel->fd, POLLIN };
	struct rdma_cm_event *event;
	struct ibv_wc wc = {};

	post_message(IBV_WR_SEND, 0);
	while (!ibv_poll_cq(id->send_cq, 1, &wc) && !poll(&hangup, 1, POLL_MS))
		;
	if (!poll(&hangup, 1, HANGUP_MS))
		errx(1, "no disconnection followed the last message, whose status is: %s",
		     ibv_wc_status_str(wc.status));
	MUST(rdma_get_cm_event(id->channel, &event));
	if (event->event != RDMA_CM_EVENT_DISCONNECTED)
		errx(1, "the server did not hang up: %s", rdma_event_str(event->event));
	rdma_ack_cm_event(event);
	rdma_disconnect(id);
}

static void connect_to(const char *address)
{
	struct rdma_conn_param parameters;

	id = endpoint(address, false);
	parameters = prepare();
	MUST(rdma_connect(id, &parameters));
	memcpy(&granted, id->event->param.conn.private_data, sizeof(granted));
}

static void exchange(enum ibv_wr_opcode opcode, uint32_t len)
{
	struct ibv_wc wc;

	post_receive();
	send_message(opcode, len);
	wc = receive();
	if (wc.byte_len != len || !(wc.wc_flags & IBV_WC_WITH_IMM))
		errx(1, "the answer to %u bytes has %u, and flags %#x", len, wc.byte_len,
		     wc.wc_flags);
}

static void run_size(uint32_t len, uint64_t *counter)
{
	const uint64_t addend = 0x0102030405060708;

	exchange(IBV_WR_SEND_WITH_IMM, len);
	exchange(IBV_WR_RDMA_WRITE_WITH_IMM, len);
	if (len)
		exchange(IBV_WR_SEND, len);

	fill(memory.out, len, ~messages);
	transfer(IBV_WR_RDMA_WRITE, memory.out, len);
	transfer(IBV_WR_RDMA_READ, memory.in, len);
	verify(memory.in, len, ~messages, "read");

	atomic(IBV_WR_ATOMIC_FETCH_AND_ADD, addend, 0, *counter);
	*counter += addend;
	atomic(IBV_WR_ATOMIC_CMP_AND_SWP, *counter + 1, 0, *counter);
	atomic(IBV_WR_ATOMIC_CMP_AND_SWP, *counter, *counter * 3, *counter);
	*counter *= 3;
}

static void run(unsigned long rounds)
{
	uint64_t counter = 0;

	run_size(sizes[0], &counter);
	warnx("under way");
	while (rounds--)
		for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++)
			run_size(sizes[i], &counter);
	finish();
}

static void flood(uint32_t len)
{
	struct ibv_send_wr wr = transfer_request(IBV_WR_RDMA_WRITE);

	for (unsigned long posted = 1;; posted++) {
		wr.send_flags = posted % (DEPTH / 4) ? 0 : IBV_SEND_SIGNALED;
		post(&wr, memory.out, len);
		if (wr.send_flags && posted >= DEPTH)
			await_send();
	}
}

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static void time_transfers(bool reads)
{
	struct ibv_send_wr wr = transfer_request(reads ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE);
	double start;

	fill(memory.out, TIMED_LEN, 1);
	transfer(IBV_WR_RDMA_WRITE, reads ? memory.out : memory.in, TIMED_LEN);
	start = seconds();
	for (int i = 0; i < TIMED_COUNT + TIMED_DEPTH; i++) {
		if (i >= TIMED_DEPTH)
			await_send();
		if (i < TIMED_COUNT)
			post(&wr, reads ? memory.in : memory.out, TIMED_LEN);
	}
	printf("%.1f\n", TIMED_COUNT * TIMED_LEN / 1048576.0 / (seconds() - start));
	if (!reads)
		transfer(IBV_WR_RDMA_READ, memory.in, TIMED_LEN);
	verify(memory.in, TIMED_LEN, 1, "transfer");
	finish();
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "serve")) {
		serve(argv[2]);
		return 0;
	}
	if (argc != 4)
		errx(2, "the source has the usage");
	connect_to(argv[2]);
	if (!strcmp(argv[1], "flood"))
		flood(strtoul(argv[3], NULL, 10));
	else if (!strcmp(argv[1], "time"))
		time_transfers(!strcmp(argv[3], "read"));
	else
		run(strtoul(argv[3], NULL, 10));
	return 0;
}
