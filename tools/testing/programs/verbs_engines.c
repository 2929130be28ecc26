// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * QPs of two engines at once, each driven by a thread on a CPU of its own.
 *
 *	verbs-engines NEAR FAR straight|crossed CASE
 *
 * The devices may be the same. Crossed, each connection joins QPs of different engines.
 */
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "verbs_pair.h"

#define ENGINES		2
#define ROUNDS		24
#define MESSAGES	128
#define SLOT		512
#define QKEY		7
#define MLID		0xc100
#define GRH		40
#define LONG_MESSAGE	(1 << 20)

enum { NEAR, FAR };

struct side {
	struct ibv_context *context;
	struct ibv_pd *pd;
	struct ibv_mr *mr;
	uint8_t (*memory)[LONG_MESSAGE];	/* for each engine */
	uint16_t lid;
};

struct connection {
	int index;
	struct ibv_qp *qp[2];
	pthread_t thread;
};

static struct side sides[2];
static struct connection connections[ENGINES];
static bool crossed;

static void open_side(struct side *side, const char *name)
{
	open_device(name);
	*side = (struct side) { context, pd, .memory = calloc(ENGINES, LONG_MESSAGE),
				.lid = own_lid() };
	side->mr = ibv_reg_mr(pd, side->memory, (size_t)ENGINES * LONG_MESSAGE,
			      ALL_ACCESS | IBV_ACCESS_MW_BIND);
	MUST(!side->mr);
}

static struct ibv_cq *make_cq(int side, struct ibv_comp_channel *channel)
{
	struct ibv_cq *cq = ibv_create_cq(sides[side].context, 4 * MESSAGES, NULL, channel, 0);

	MUST(!cq);
	return cq;
}

/* With a CQ of its own, unless @init names one. */
static struct ibv_qp *make_qp(int side, int engine, struct ibv_qp_init_attr init)
{
	init.send_cq = init.send_cq ?: make_cq(side, NULL);
	init.recv_cq = init.send_cq;
	init.cap = (struct ibv_qp_cap) { MESSAGES, 2 * MESSAGES, 1, 1 };
	init.sq_sig_all = 1;
	for (;;) {
		struct ibv_qp *qp = ibv_create_qp(sides[side].pd, &init);

		MUST(!qp);
		if (qp->qp_num % ENGINES == engine)
			return qp;
		MUST(ibv_destroy_qp(qp));
	}
}

static void join(const struct connection *connection, int side)
{
	struct ibv_qp *qp = connection->qp[side];
	bool reliable = qp->qp_type == IBV_QPT_RC;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = ALL_ACCESS,
		.path_mtu = IBV_MTU_4096, .dest_qp_num = connection->qp[!side]->qp_num,
		.max_dest_rd_atomic = DEPTH, .max_rd_atomic = DEPTH,
		.ah_attr = { .dlid = sides[!side].lid, .port_num = 1 },
	};

	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
			   IBV_QP_ACCESS_FLAGS));
	attr.qp_state = IBV_QPS_RTR;
	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			   IBV_QP_RQ_PSN |
			   reliable * (IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER)));
	/* With no timer and no retries, a packet that is lost or overtaken cannot go unnoticed. */
	attr.qp_state = IBV_QPS_RTS;
	MUST(ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN |
			   reliable * (IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
				       IBV_QP_MAX_QP_RD_ATOMIC)));
}

static void connect_all(enum ibv_qp_type type, struct ibv_cq *far_cq, struct ibv_srq *far_srq)
{
	for (int i = 0; i < ENGINES; i++) {
		struct connection *connection = &connections[i];

		connection->index = i;
		connection->qp[NEAR] = make_qp(NEAR, i, (struct ibv_qp_init_attr) {
			.qp_type = type });
		connection->qp[FAR] = make_qp(FAR, i ^ crossed, (struct ibv_qp_init_attr) {
			.send_cq = far_cq, .srq = far_srq, .qp_type = type });
		join(connection, NEAR);
		join(connection, FAR);
	}
}

static void start(struct connection *connection, void *(*work)(void *))
{
	pthread_attr_t attr;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(connection->index, &cpus);
	EXPECT(!pthread_attr_init(&attr) &&
	       !pthread_attr_setaffinity_np(&attr, sizeof(cpus), &cpus) &&
	       !pthread_create(&connection->thread, &attr, work, connection));
	pthread_attr_destroy(&attr);
}

static void start_all(void *(*work)(void *))
{
	for (int i = 0; i < ENGINES; i++)
		start(&connections[i], work);
}

static void finish_all(void)
{
	for (int i = 0; i < ENGINES; i++)
		EXPECT(!pthread_join(connections[i].thread, NULL));
}

static void submit(struct ibv_qp *qp, struct ibv_send_wr wr, void *data, uint32_t len)
{
	struct ibv_sge sge = { (uintptr_t)data, len, sides[NEAR].mr->lkey };
	struct ibv_send_wr *bad;

	wr.sg_list = &sge;
	wr.num_sge = 1;
	MUST(ibv_post_send(qp, &wr, &bad));
}

static struct ibv_send_wr rdma(enum ibv_wr_opcode opcode, const void *remote, uint32_t rkey)
{
	return (struct ibv_send_wr) { .opcode = opcode, .wr.rdma = { (uintptr_t)remote, rkey } };
}

static void offer(struct ibv_qp *qp, int side, void *data, uint32_t len)
{
	struct ibv_sge sge = { (uintptr_t)data, len, sides[side].mr->lkey };
	struct ibv_recv_wr *bad, wr = { (uintptr_t)data, NULL, &sge, 1 };

	MUST(qp->srq ? ibv_post_srq_recv(qp->srq, &wr, &bad) : ibv_post_recv(qp, &wr, &bad));
}

static void expect_done(struct ibv_qp *qp, int count)
{
	while (count--)
		EXPECT(await(qp->send_cq) == IBV_WC_SUCCESS);
}

static void fill(uint8_t *data, size_t len, unsigned int seed)
{
	for (size_t i = 0; i < len; i += sizeof(seed)) {
		seed = seed * 1664525 + 1013904223;
		memcpy(data + i, &seed, sizeof(seed));
	}
}

static void *write_and_read_back(void *argument)
{
	const struct connection *connection = argument;
	uint8_t *out = sides[NEAR].memory[connection->index], *back = out + REGION;
	uint8_t *far = sides[FAR].memory[connection->index];
	struct ibv_qp *qp = connection->qp[NEAR];

	for (unsigned int round = 0; round < ROUNDS; round++) {
		/* Every alignment of both ends, and so every kind of pad. */
		uint32_t len = REGION - 997 * round;

		fill(out, REGION, round * ENGINES + connection->index);
		submit(qp, rdma(IBV_WR_RDMA_WRITE, far + round, sides[FAR].mr->rkey), out, len);
		submit(qp, rdma(IBV_WR_RDMA_READ, far + round, sides[FAR].mr->rkey), back, len);
		expect_done(qp, 2);
		EXPECT(!memcmp(out, far + round, len) && !memcmp(out, back, len));
	}
	return NULL;
}

static void transfers_keep_their_data_and_order(void)
{
	connect_all(IBV_QPT_RC, NULL, NULL);
	start_all(write_and_read_back);
	finish_all();
}

static void *transfer_for_ever(void *connection)
{
	while (!write_and_read_back(connection))
		continue;
	return NULL;
}

static void transfer_until_killed(void)
{
	connect_all(IBV_QPT_RC, NULL, NULL);
	start_all(transfer_for_ever);
	finish_all();
}

static void *send_long_message(void *argument)
{
	const struct connection *connection = argument;
	uint8_t *out = sides[NEAR].memory[connection->index];
	uint8_t *in = sides[FAR].memory[connection->index];

	fill(out, LONG_MESSAGE, connection->index);
	offer(connection->qp[FAR], FAR, in, LONG_MESSAGE);
	submit(connection->qp[NEAR], (struct ibv_send_wr) { .opcode = IBV_WR_SEND }, out,
	       LONG_MESSAGE);
	expect_done(connection->qp[FAR], 1);
	EXPECT(!memcmp(out, in, LONG_MESSAGE));
	return NULL;
}

/* No window holds it back, and it is several times what an engine lets wait. */
static void a_long_unreliable_message_loses_nothing(void)
{
	connect_all(IBV_QPT_UC, NULL, NULL);
	start_all(send_long_message);
	finish_all();
}

/* Each message is its sender's index and its own number. */
static void send_numbered(const struct connection *connection, struct ibv_send_wr wr)
{
	uint8_t (*messages)[2] = (void *)sides[NEAR].memory[connection->index];

	wr.opcode = IBV_WR_SEND;
	for (int i = 0; i < MESSAGES; i++) {
		messages[i][0] = connection->index;
		messages[i][1] = i;
		submit(connection->qp[NEAR], wr, messages[i], sizeof(messages[i]));
	}
	expect_done(connection->qp[NEAR], MESSAGES);
}

/* Sleeps if the CQ has a channel, so a notification that is lost shows too. */
static struct ibv_wc next_completion(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	void *unused;

	while (!ibv_poll_cq(cq, 1, &wc)) {
		if (!cq->channel) {
			usleep(1000);
			continue;
		}
		MUST(ibv_req_notify_cq(cq, 0));
		if (ibv_poll_cq(cq, 1, &wc))
			break;
		MUST(ibv_get_cq_event(cq->channel, &cq, &unused));
		ibv_ack_cq_events(cq, 1);
	}
	return wc;
}

/* A buffer that two engines took would show one message twice, or the mark that is left in it. */
static void expect_numbered(struct ibv_cq *cq, int side, size_t offset)
{
	int next[ENGINES] = {};

	for (int i = 0; i < ENGINES * MESSAGES; i++) {
		struct ibv_wc wc = next_completion(cq);
		uint8_t *base = sides[side].mr->addr;
		uint8_t *message = base + (wc.wr_id - (uintptr_t)base) + offset;

		EXPECT(!wc.status && message[0] < ENGINES && message[1] == next[message[0]]++);
		message[0] = FILLER;
	}
}

static void offer_slots(struct ibv_qp *qp, int side, int engine)
{
	for (size_t i = 0; i < (size_t)ENGINES * MESSAGES; i++)
		offer(qp, side, sides[side].memory[engine] + REGION + i * SLOT, SLOT);
}

static void *send_to_peer(void *connection)
{
	send_numbered(connection, (struct ibv_send_wr) {});
	return NULL;
}

static void a_shared_srq_and_cq_take_each_message_once(void)
{
	struct ibv_srq_init_attr init = { .attr = { ENGINES * MESSAGES, 1 } };
	struct ibv_cq *cq = make_cq(FAR, ibv_create_comp_channel(sides[FAR].context));
	struct ibv_srq *srq = ibv_create_srq(sides[FAR].pd, &init);

	MUST(!srq || !cq->channel);
	connect_all(IBV_QPT_RC, cq, srq);
	offer_slots(connections[0].qp[FAR], FAR, 0);
	start_all(send_to_peer);
	expect_numbered(cq, FAR, 0);
	finish_all();
}

static const union ibv_gid group = { { 0xff, 0x12, [15] = 2 } };

static void *send_to_group(void *connection)
{
	struct ibv_ah_attr attr = { .grh.dgid = group, .dlid = MLID, .is_global = 1, .port_num = 1 };
	struct ibv_ah *ah = ibv_create_ah(sides[NEAR].pd, &attr);

	MUST(!ah);
	send_numbered(connection, (struct ibv_send_wr) { .wr.ud = { ah, 0xffffff, QKEY } });
	MUST(ibv_destroy_ah(ah));
	return NULL;
}

static struct ibv_qp *make_datagram_qp(int side, int engine)
{
	struct ibv_qp *qp = make_qp(side, engine,
				    (struct ibv_qp_init_attr) { .qp_type = IBV_QPT_UD });

	start_datagrams(qp, 0, QKEY);
	return qp;
}

/* Another member comes and goes meanwhile. */
static void multicast_reaches_every_engine_in_order(void)
{
	struct ibv_qp *members[2][ENGINES], *visitor;

	for (int i = 0; i < ENGINES; i++) {
		connections[i] = (struct connection) { i, { make_datagram_qp(NEAR, i) } };
		for (int side = NEAR; side <= FAR; side++) {
			members[side][i] = make_datagram_qp(side, i);
			offer_slots(members[side][i], side, i);
			MUST(ibv_attach_mcast(members[side][i], &group, MLID));
		}
	}
	start_all(send_to_group);
	for (int i = 0; i < 2 * ENGINES; i++) {
		visitor = make_datagram_qp(FAR, i % ENGINES);
		MUST(ibv_attach_mcast(visitor, &group, MLID) ||
		     ibv_detach_mcast(visitor, &group, MLID) || ibv_destroy_qp(visitor));
	}
	for (int i = 0; i < ENGINES; i++)
		for (int side = NEAR; side <= FAR; side++)
			expect_numbered(members[side][i]->recv_cq, side, GRH);
	finish_all();
}

static void *count_up(void *argument)
{
	const struct connection *connection = argument;
	uint64_t *originals = (void *)sides[NEAR].memory[connection->index];
	const struct ibv_send_wr wr = {
		.opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
		.wr.atomic = { (uintptr_t)sides[FAR].memory, 1, .rkey = sides[FAR].mr->rkey },
	};

	for (int i = 0; i < MESSAGES; i++)
		submit(connection->qp[NEAR], wr, &originals[i], sizeof(*originals));
	expect_done(connection->qp[NEAR], MESSAGES);
	return NULL;
}

static void atomics_on_one_word_each_see_another_value(void)
{
	bool seen[ENGINES * MESSAGES] = {};

	connect_all(IBV_QPT_RC, NULL, NULL);
	start_all(count_up);
	finish_all();
	for (int i = 0; i < ENGINES * MESSAGES; i++) {
		uint64_t original = ((uint64_t *)sides[NEAR].memory[i % ENGINES])[i / ENGINES];

		EXPECT(original < sizeof(seen) && !seen[original]);
		seen[original] = true;
	}
	EXPECT(*(uint64_t *)sides[FAR].memory == sizeof(seen));
}

static uint32_t doomed_key;
static atomic_int writes_done;

static void *write_until_refused(void *argument)
{
	const struct connection *connection = argument;
	const struct ibv_send_wr wr = rdma(IBV_WR_RDMA_WRITE, sides[FAR].memory, doomed_key);
	struct ibv_qp *qp = connection->qp[NEAR];
	enum ibv_wc_status status;

	for (int i = 0; i < DEPTH / 4; i++)
		submit(qp, wr, sides[NEAR].memory, REGION);
	for (; !(status = await(qp->send_cq)); writes_done++)
		submit(qp, wr, sides[NEAR].memory, REGION);
	EXPECT(status == IBV_WC_REM_ACCESS_ERR);
	return NULL;
}

/* The first connection writes zeros with @key until @revoke has returned, and none afterwards. */
static void revoke_under_traffic(uint32_t key, void (*revoke)(void *), void *object)
{
	uint8_t *target = sides[FAR].memory[0];

	doomed_key = key;
	start(&connections[0], write_until_refused);
	while (writes_done < 2)
		usleep(1000);
	revoke(object);
	memset(target, FILLER, REGION);
	EXPECT(!pthread_join(connections[0].thread, NULL));
	EXPECT(target[0] == FILLER && !memcmp(target, target + 1, REGION - 1));
}

static void bind_window(struct ibv_mw *window, size_t len)
{
	struct ibv_mw_bind bind = {
		.bind_info = { sides[FAR].mr, (uintptr_t)sides[FAR].memory, len,
			       IBV_ACCESS_REMOTE_WRITE },
	};

	MUST(ibv_bind_mw(connections[1].qp[FAR], window, &bind));
	expect_done(connections[1].qp[FAR], 1);
}

static void unbind_window(void *window)
{
	bind_window(window, 0);
}

static void a_window_that_another_engine_unbinds_is_closed(void)
{
	struct ibv_mw *window = ibv_alloc_mw(sides[FAR].pd, IBV_MW_TYPE_1);

	MUST(!window);
	connect_all(IBV_QPT_RC, NULL, NULL);
	bind_window(window, REGION);
	EXPECT(ibv_dereg_mr(sides[FAR].mr) == EBUSY);
	revoke_under_traffic(window->rkey, unbind_window, window);
	MUST(ibv_dereg_mr(sides[FAR].mr));
}

static void deregister(void *mr)
{
	MUST(ibv_dereg_mr(mr));
}

static void a_region_that_is_deregistered_is_closed(void)
{
	connect_all(IBV_QPT_RC, NULL, NULL);
	revoke_under_traffic(sides[FAR].mr->rkey, deregister, sides[FAR].mr);
}

static const struct test_case cases[] = {
	CASE(transfers_keep_their_data_and_order),
	CASE(transfer_until_killed),
	CASE(a_long_unreliable_message_loses_nothing),
	CASE(a_shared_srq_and_cq_take_each_message_once),
	CASE(multicast_reaches_every_engine_in_order),
	CASE(atomics_on_one_word_each_see_another_value),
	CASE(a_window_that_another_engine_unbinds_is_closed),
	CASE(a_region_that_is_deregistered_is_closed),
	{ NULL },
};

int main(int argc, char **argv)
{
	if (argc != 5)
		errx(2, "name two devices, straight or crossed, and a case");
	open_side(&sides[NEAR], argv[1]);
	open_side(&sides[FAR], argv[2]);
	crossed = !strcmp(argv[3], "crossed");
	return run_named_case(cases, argv[4]);
}
