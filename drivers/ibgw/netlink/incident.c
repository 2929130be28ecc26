// SPDX-License-Identifier: GPL-2.0-or-later
/* Listing a gateway's incidents. */
#include "family_gen.h"
#include "gateway/io/incident.h"
#include "message.h"

static const void *ibgw_nl_incident_find(struct ibgw_gateway *gw, unsigned long *index)
{
	return ibgw_incident_next(gw, index);
}

static int ibgw_nl_incident_put_parties(struct sk_buff *message,
					const struct ibgw_incident_report *report)
{
	if (report->type != IBGW_INCIDENT_TYPE_CONTESTED)
		return ibgw_nl_put_ip(message, IBGW_A_HOST_ADDRESS, &report->host);
	return nla_put_u64_64bit(message, IBGW_A_GUID, report->guids[0], IBGW_A_PAD) ||
	       nla_put_u64_64bit(message, IBGW_A_CLAIMANT, report->guids[1], IBGW_A_PAD);
}

static int ibgw_nl_incident_fill(struct sk_buff *message, struct ibgw_gateway *gw,
				 const void *object)
{
	const struct ibgw_incident *incident = object;
	int err;

	spin_lock_bh(&gw->incidents.lock);
	err = nla_put_u32(message, IBGW_A_INCIDENT_TYPE, incident->report.type) ||
	      ibgw_nl_put_address(message, &incident->report.address) ||
	      nla_put_u32(message, IBGW_A_VLAN, incident->vlan) ||
	      ibgw_nl_incident_put_parties(message, &incident->report) ||
	      nla_put_u64_64bit(message, IBGW_A_PACKETS, incident->packets, IBGW_A_PAD) ||
	      nla_put_u32(message, IBGW_A_AGE, (jiffies - incident->first) / HZ) ||
	      nla_put_u32(message, IBGW_A_IDLE_MS, jiffies_to_msecs(jiffies - incident->last));
	spin_unlock_bh(&gw->incidents.lock);
	return err;
}

int ibgw_nl_incident_get_dumpit(struct sk_buff *message, struct netlink_callback *cb)
{
	return ibgw_nl_dump(message, cb, ibgw_nl_incident_find, ibgw_nl_incident_fill);
}
