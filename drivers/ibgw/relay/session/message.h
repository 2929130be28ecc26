/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The CM messages that pass between a session's two sides, in the wire's format. */
#ifndef IBGW_RELAY_SESSION_MESSAGE_H
#define IBGW_RELAY_SESSION_MESSAGE_H

#include <rdma/ib_mad.h>
#include <rdma/ibta_vol1_c12.h>

#include "wire/cm.h"

/* A REJ's Message REJected field. */
#define IBGW_REJECTS_REPLY	1
#define IBGW_REJECTS_OTHER	2
/* Time for a host to process a late REJ before the CM's next message. */
#define IBGW_REJECT_LEAD_MS	100

union ibgw_cm_message {
	struct ibgw_cm_mad mad;
	struct ib_mad_hdr header;
	struct cm_req_msg req;
	struct cm_rep_msg rep;
	struct cm_rej_msg rej;
	struct cm_rtu_msg rtu;
	struct cm_dreq_msg dreq;
	struct cm_sidr_req_msg sidr_req;
	struct cm_sidr_rep_msg sidr_rep;
};

/* SIDR_REQ and SIDR_REP count as REQ and REP. */
enum ibgw_cm_type {
	IBGW_MSG_REQ,
	IBGW_MSG_REP,
	IBGW_MSG_RTU,
	IBGW_MSG_REJ,
	IBGW_MSG_DREQ,
	IBGW_MSG_DREP,
	IBGW_MSG_TYPES
};

static inline u16 ibgw_relay_cm_attribute(enum ibgw_cm_type type, bool datagram)
{
	static const u16 attributes[] = { IBGW_CM_REQ, IBGW_CM_REP, IBGW_CM_RTU, IBGW_CM_REJ,
					  IBGW_CM_DREQ, IBGW_CM_DREP };

	return datagram ? IBGW_CM_SIDR_REQ + type : attributes[type];
}

static inline struct ib_mad_hdr ibgw_relay_cm_header(u16 attribute, __be64 transaction)
{
	return (struct ib_mad_hdr) {
		.base_version = IB_MGMT_BASE_VERSION,
		.mgmt_class = IB_MGMT_CLASS_CM,
		.class_version = IBGW_CM_VERSION,
		.method = IB_MGMT_METHOD_SEND,
		.tid = transaction,
		.attr_id = cpu_to_be16(attribute),
	};
}

#endif /* IBGW_RELAY_SESSION_MESSAGE_H */
