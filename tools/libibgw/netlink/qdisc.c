// SPDX-License-Identifier: GPL-2.0-or-later
#include "listings.h"
#include "qdisc.h"

#include <errno.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <netlink/genl/genl.h>

#define ROOT_HANDLE	TC_H_MAKE(1U << 16, 0)
#define NO_QDISC	(-1)

static const struct field index_fields[] = {
	{ "index", IBGW_A_UPLINK_IFINDEX, FIELD_NUMBER },
	{ "gateway", IBGW_A_IFINDEX, FIELD_NUMBER },
	{}
};

static uint32_t number_in(struct json_object *rows, size_t row, const char *key)
{
	return json_object_get_uint64(
		json_object_object_get(json_object_array_get_idx(rows, row), key));
}

/* Frees @about_gateway. */
struct json_object *ibgw_qdiscs_of(struct ibgw_client *client, struct nl_msg *about_gateway)
{
	return ibgw_fetch(client, about_gateway, IBGW_CMD_UPLINK_GET, NLM_F_DUMP, index_fields);
}

/* The gateway that the interface's qdisc serves now: zero for none, or NO_QDISC. */
static int find_gateway(struct ibgw_client *client, const struct ibgw_qdisc *qdisc,
			int64_t *gateway)
{
	struct json_object *rows = ibgw_qdiscs_of(client, ibgw_request());

	*gateway = NO_QDISC;
	if (!rows)
		return -client->code;
	for (size_t i = 0; i < json_object_array_length(rows); i++)
		if (number_in(rows, i, "index") == qdisc->index)
			*gateway = number_in(rows, i, "gateway");
	json_object_put(rows);
	return 0;
}

static int must_exist(struct ibgw_client *client, const struct ibgw_qdisc *qdisc)
{
	int64_t gateway;
	int err = find_gateway(client, qdisc, &gateway);

	if (err || gateway == qdisc->gateway)
		return err;
	if (qdisc->gateway)
		return ibgw_fail(client, ENOENT, "`%s` is not an uplink of that gateway",
				 qdisc->name);
	if (gateway == NO_QDISC)
		return ibgw_fail(client, ENOENT, "`%s` does not have ibgw's qdisc", qdisc->name);
	return ibgw_fail(client, EBUSY, "`%s` is a gateway's uplink; use `ibgwctl uplink`",
			 qdisc->name);
}

static int put_options(struct nl_msg *request, uint32_t gateway, struct nl_msg *options)
{
	const struct genlmsghdr *header = genlmsg_hdr(nlmsg_hdr(options));
	struct nlattr *nest = nla_nest_start(request, TCA_OPTIONS | NLA_F_NESTED);

	return !nest || (gateway && nla_put_u32(request, IBGW_A_IFINDEX, gateway)) ||
	       nlmsg_append(request, genlmsg_attrdata(header, 0), genlmsg_attrlen(header, 0),
			    NLA_ALIGNTO) ||
	       nla_nest_end(request, nest);
}

/* Without @options, the qdisc is deleted. */
static int change_root(struct ibgw_client *client, const struct ibgw_qdisc *qdisc,
		       struct nl_msg *options, bool create)
{
	/* Without a handle, the kernel would replace a root of another kind despite the flag. */
	struct tcmsg root = { .tcm_ifindex = (int)qdisc->index, .tcm_parent = TC_H_ROOT,
			      .tcm_handle = create ? ROOT_HANDLE : 0 };
	struct nl_msg *request = nlmsg_alloc_simple(options ? RTM_NEWQDISC : RTM_DELQDISC,
						    create ? NLM_F_CREATE | NLM_F_EXCL : 0);

	if (request && !nlmsg_append(request, &root, sizeof(root), NLMSG_ALIGNTO) &&
	    !nla_put_string(request, TCA_KIND, IBGW_FAMILY_NAME) &&
	    !(options && put_options(request, qdisc->gateway, options)))
		return ibgw_route(client, request);
	nlmsg_free(request);
	return ibgw_fail(client, ENOMEM, "out of memory");
}

/* A qdisc that is alone can become an uplink where it is. Any other root is the user's. */
static int add(struct ibgw_client *client, const struct ibgw_qdisc *qdisc, struct nl_msg *options)
{
	int64_t gateway;
	int err = find_gateway(client, qdisc, &gateway);

	if (err)
		return err;
	if (gateway > 0)
		return ibgw_fail(client, EEXIST, "`%s` is an uplink already", qdisc->name);
	if (!gateway && !qdisc->gateway)
		return ibgw_fail(client, EEXIST, "`%s` has ibgw's qdisc already", qdisc->name);
	err = change_root(client, qdisc, options, gateway == NO_QDISC);
	return err == -EEXIST ? ibgw_qdisc_in_the_way(client, qdisc->name) : err;
}

int ibgw_qdisc_in_the_way(struct ibgw_client *client, const char *name)
{
	return ibgw_fail(client, EEXIST,
			 "`%s` has another root qdisc; `tc qdisc del dev %s root` removes it", name,
			 name);
}

int ibgw_qdisc_add(struct ibgw_client *client, const struct ibgw_qdisc *qdisc,
		   struct nl_msg *options)
{
	int err = add(client, qdisc, options);

	nlmsg_free(options);
	return err;
}

int ibgw_qdisc_set(struct ibgw_client *client, const struct ibgw_qdisc *qdisc,
		   struct nl_msg *options)
{
	int err = must_exist(client, qdisc) ?: change_root(client, qdisc, options, false);

	nlmsg_free(options);
	return err;
}

int ibgw_qdisc_del(struct ibgw_client *client, const struct ibgw_qdisc *qdisc)
{
	return must_exist(client, qdisc) ?: change_root(client, qdisc, NULL, false);
}

/* Frees @qdiscs. An interface that has gone meanwhile is no failure. */
int ibgw_qdiscs_remove(struct ibgw_client *client, struct json_object *qdiscs)
{
	int err = 0;

	for (size_t i = 0; i < json_object_array_length(qdiscs) && !err; i++) {
		const struct ibgw_qdisc qdisc = { .index = number_in(qdiscs, i, "index") };

		err = change_root(client, &qdisc, NULL, false);
		if (err == -ENODEV)
			err = 0;
	}
	json_object_put(qdiscs);
	return err;
}
