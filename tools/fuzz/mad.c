// SPDX-License-Identifier: GPL-2.0-or-later
/* Each step is a MAD for a switch or a CA, which take it as switch/mad.c has them do. */
#include "fuzz.h"

#include "mgmt/agent.h"
#include "mgmt/directed.h"
#include "mgmt/keys.h"
#include "mgmt/sa_client.h"
#include "mgmt/vl.h"

enum option {
	PORT		= GENMASK(1, 0),
	FOR_CA		= BIT(2),
	THEN_WAIT	= BIT(3),
	FLAP		= BIT(4),
};

#define PORTS	3
#define SM_LID	1

/* Apart, so that the sanitizer sees an index that leaves any of them. */
static struct ibgw_node the_switch, ca;
static struct ibgw_port switch_ports[PORTS + 1], ca_port;
static struct ibgw_sl_map switch_maps[(PORTS + 1) * (PORTS + 1)], ca_map;
static struct ibgw_arbitration arbitration;
static struct ibgw_forwarding tables;
static struct ibgw_sa_client sa;
static struct ibgw_link link;

static void event(struct ibgw_node *node, enum ib_event_type type)
{
}

static void retrain(struct ibgw_port *port)
{
	ibgw_port_set_link(port, !port->disabled);
}

static void reschedule(struct ibgw_port *port)
{
	ibgw_port_apply_arbitration(port, &link, &ibgw_equal_classes);
}

static const struct ibgw_node_ops ops = { .event = event, .retrain = retrain,
					  .reschedule = reschedule };

/* Whatever a manager has set, the packets that a node makes are well formed. */
static void send(struct ibgw_sa_client *client, struct sk_buff *skb)
{
	struct ibgw_packet pkt;

	MUST(!skb || !ibgw_skb_verify(skb, &pkt));
	kfree_skb(skb);
}

static void answered(struct ibgw_sa_client *client, const union ibgw_sa_record *question,
		     const union ibgw_sa_record *answer)
{
	if (answer)
		ibgw_sa_create(client, &answer->member, answered);
}

#define CLEAR(object) memset(&(object), 0, sizeof(object))

static void start(void)
{
	CLEAR(the_switch);
	CLEAR(ca);
	CLEAR(switch_ports);
	CLEAR(ca_port);
	CLEAR(arbitration);
	ibgw_forwarding_destroy(&tables);
	CLEAR(tables);
	ibgw_node_init(&the_switch, &ops, 1, switch_ports, PORTS, &tables);
	ibgw_node_init_sl_maps(&the_switch, switch_maps);
	ibgw_node_init(&ca, &ops, 2, &ca_port, 1, NULL);
	ibgw_node_init_sl_maps(&ca, &ca_map);
	switch_ports[1].arbitration = &arbitration;
	ca_port.arbitration = &arbitration;
	ibgw_port_set_link(&switch_ports[1], true);
	ibgw_port_set_link(&ca_port, true);
	ca.sm_lid = SM_LID;
	sa = (struct ibgw_sa_client) { .node = &ca, .send = send };
	ibgw_sa_node(&sa, 1, answered);
}

static void take(struct ibgw_port *port, struct ib_mad *mad)
{
	bool directed = mad->mad_hdr.mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	struct ib_smp *smp = (struct ib_smp *)mad;
	u16 next = SM_LID;

	if (directed && ibgw_dr_receive(port, smp, &next) != IBGW_DR_ARRIVED)
		return;
	if (ibgw_sa_receive(&sa, (struct ib_sa_mad *)mad, SM_LID))
		return;
	if (ibgw_agent_process(port, mad, SM_LID) == IBGW_MAD_REPLY && directed)
		ibgw_dr_reply(smp, &next);
}

/* The data path indexes tables with these. */
static void check(const struct ibgw_port *port)
{
	u8 sl, vl;

	MUST(port->state >= IB_PORT_DOWN && port->state <= IB_PORT_ACTIVE);
	MUST(port->neighbor_mtu >= IB_MTU_256 && port->neighbor_mtu <= IB_MTU_4096);
	MUST(tables.unicast_top < IBGW_UNICAST_LIDS);
	for (sl = 0; sl < IBGW_SLS; sl++) {
		vl = ibgw_port_vl(port, port->node->sl_maps, sl);
		MUST(vl < IBGW_DATA_VLS || vl == IBGW_VL15);
	}
}

void fuzz(const u8 *data, size_t len)
{
	struct fuzz_step step;
	struct ib_mad mad;
	int i;

	start();
	while (fuzz_next(&step, &data, &len)) {
		struct ibgw_port *port = step.options & FOR_CA ? &ca_port :
								 &switch_ports[step.options & PORT];

		memcpy_and_pad(&mad, sizeof(mad), step.data, step.len, 0);
		if (step.options & FLAP && port->number)
			ibgw_port_set_link(port, port->state == IB_PORT_DOWN);
		take(port, &mad);
		if (step.options & THEN_WAIT) {
			jiffies += 2 * HZ;
			ibgw_sa_tick(&sa);
			send(NULL, ibgw_trap_build_link_state(port->node));
			send(NULL, ibgw_trap_build_change(port->node));
			send(NULL, ibgw_violation_build_trap(port->node));
		}
		for (i = 0; i <= PORTS; i++)
			check(&switch_ports[i]);
		check(&ca_port);
	}
}
