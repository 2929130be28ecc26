/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The few management datagrams that the doctor sends. All only read. Fields are big-endian. */
#ifndef IBGW_IBGWCTL_DOCTOR_PROBES_MADS_H
#define IBGW_IBGWCTL_DOCTOR_PROBES_MADS_H

#include "probes.h"

#define MAD_CLASS_SA		0x03
#define MAD_CLASS_DIRECTED	0x81
#define MAD_GET			0x01
#define MAD_GET_TABLE		0x12
#define MAD_RETURNING		0x8000	/* in the status of a directed-route SMP */
#define MAD_MAX_HOPS		63
#define NODE_SWITCH		2

struct mad_header {
	uint8_t base_version, mgmt_class, class_version, method;
	uint16_t status;
	uint8_t hop_pointer, hop_count;
	uint32_t agent, serial;		/* the transaction ID, whose first half is the kernel's */
	uint16_t attribute, reserved;
	uint32_t modifier;
};

struct __attribute__((__packed__)) node_info {
	uint8_t base_version, class_version, type, ports;
	uint64_t system_guid, guid, port_guid;
	uint16_t partitions, device;
	uint32_t revision;
	uint8_t local_port, vendor[3];
};

union mad {
	struct mad_header header;
	struct {
		struct mad_header header;
		uint64_t mkey;
		uint16_t dr_slid, dr_dlid;
		uint8_t reserved[28], data[64];
		uint8_t path[MAD_MAX_HOPS + 1], return_path[MAD_MAX_HOPS + 1];
	} smp;
	struct {
		struct mad_header header;
		uint8_t rmpp[12], sm_key[8];
		uint16_t record_words, reserved;
		uint64_t components;
		uint8_t data[200];
	} sa;
};

struct mad_agent {
	const struct hca_port *port;
	int fd;
	uint32_t id, serial, timeout_ms;
	uint8_t mgmt_class, version;
};

struct mad_query {
	union mad request;
	const union mad *reply;		/* a table is longer than its type */
	size_t reply_len;
};

bool mad_agent_open(struct mad_agent *agent, const struct hca_port *port, uint8_t mgmt_class);
void mad_agent_close(struct mad_agent *agent);
bool mad_post(struct mad_agent *agent, const union mad *request);
bool mad_is_answered(const struct mad_agent *agent);
void mads_exchange(struct mad_agent *agent, struct mad_query *queries, size_t count,
		   double deadline);

#endif /* IBGW_IBGWCTL_DOCTOR_PROBES_MADS_H */
