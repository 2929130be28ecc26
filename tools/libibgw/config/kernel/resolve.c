// SPDX-License-Identifier: GPL-2.0-or-later
/* Fitting a file to this system, and finding what would stop it, before anything changes. */
#include <errno.h>
#include <linux/pkt_sched.h>
#include <linux/rtnetlink.h>
#include <net/if_arp.h>

#include "kernel.h"
#include "netlink/qdisc.h"

#define LEAST_CARRIER_MTU 576

struct link {
	int index;
	char name[IF_NAMESIZE];
	uint32_t mtu;
	bool gateway;
	bool ethernet;
	bool enslaved;		/* to a bridge or a bond */
	bool other_root;	/* a qdisc that is neither the default nor ibgw's */
};

static bool is_one_of(struct nlattr *nest, int type, const char *const *kinds)
{
	struct nlattr *attr = nest ? nla_find(nla_data(nest), nla_len(nest), type) : NULL;

	for (; attr && *kinds; kinds++)
		if (!nla_strcmp(attr, *kinds))
			return true;
	return false;
}

static void take_link(struct nlmsghdr *message, void *context)
{
	static const char *const masters[] = { "bridge", "bond", "team", "openvswitch", NULL };
	static const char *const ours[] = { IBGW_FAMILY_NAME, NULL };
	const struct ifinfomsg *header = nlmsg_data(message);
	struct nlattr *attrs[IFLA_LINKINFO + 1];
	struct link *link = context;

	if (nlmsg_parse(message, sizeof(*header), attrs, IFLA_LINKINFO, NULL) ||
	    !attrs[IFLA_IFNAME])
		return;
	link->index = header->ifi_index;
	nla_strlcpy(link->name, attrs[IFLA_IFNAME], sizeof(link->name));
	link->mtu = attribute_number(attrs[IFLA_MTU]);
	link->gateway = is_one_of(attrs[IFLA_LINKINFO], IFLA_INFO_KIND, ours);
	link->ethernet = header->ifi_type == ARPHRD_ETHER && !link->gateway;
	link->enslaved = is_one_of(attrs[IFLA_LINKINFO], IFLA_INFO_SLAVE_KIND, masters);
}

static void take_qdisc(struct nlmsghdr *message, void *context)
{
	struct nlattr *kind = nlmsg_find_attr(message, sizeof(struct tcmsg), TCA_KIND);
	const struct tcmsg *header = nlmsg_data(message);
	struct link *link = context;

	if (kind && header->tcm_ifindex == link->index && header->tcm_parent == TC_H_ROOT)
		link->other_root = header->tcm_handle && nla_strcmp(kind, IBGW_FAMILY_NAME);
}

static int find_link(struct ibgw_client *client, const char *name, struct link *link)
{
	const struct ifinfomsg header = { .ifi_index = (int)if_nametoindex(name) };

	if (!header.ifi_index)
		return ibgw_fail(client, ENODEV,
				 "there is no interface `%s` in this network namespace",
				 config_name(name).chars);
	return config_rtnl_send(client,
				config_rtnl_request(RTM_GETLINK, 0, &header, sizeof(header)),
				take_link, link);
}

static const struct item *present_user(const struct config *present, const struct item *item)
{
	for (enum kind_id kind = 0; kind < KINDS; kind++) {
		if (kind == KIND_RELAY || !config_may_clash(kind, item->kind))
			continue;
		for_each_of_kind(other, present, kind)
			if (config_clash(other, item))
				return other;
	}
	return NULL;
}

static int check_new_use(struct ibgw_client *client, const struct item *item, struct link *link)
{
	const struct tcmsg header = {};
	struct text name = config_name(link->name);

	if (!link->ethernet)
		return ibgw_fail(client, EINVAL, "`%s` is not an Ethernet interface", name.chars);
	if (item->kind != KIND_PORT && item->kind != KIND_SHORTCUT)
		return config_rtnl_send(client,
					config_rtnl_request(RTM_GETQDISC, NLM_F_DUMP, &header,
							    sizeof(header)),
					take_qdisc, link) ?:
		       link->other_root ? ibgw_qdisc_in_the_way(client, name.chars) : 0;
	if (item->kind == KIND_PORT && link->mtu < LEAST_CARRIER_MTU)
		return ibgw_fail(client, EINVAL, "the MTU of `%s` is below %d", name.chars,
				 LEAST_CARRIER_MTU);
	if (link->enslaved)
		return ibgw_fail(client, EBUSY,
				 "`%s` belongs to a bridge or a bond, which would take its frames",
				 name.chars);
	return 0;
}

/* An alternative name becomes the one that the kernel reports. */
static int resolve_interface(struct item *item, const struct config *present)
{
	struct link link = {};
	int err = find_link(present->client, config_interface(item), &link);

	if (err)
		return err;
	strncpy(config_interface(item), link.name, IF_NAMESIZE);
	return present_user(present, item) ? 0 : check_new_use(present->client, item, &link);
}

/* The kernel judges the speed before it misses the name, so this makes nothing. */
static int check_speed(struct ibgw_client *client, uint32_t speed)
{
	struct nl_msg *request = ibgw_request();
	int err;

	if (request)
		nla_put_u32(request, IBGW_A_SPEED, speed);
	err = ibgw_send(client, request, IBGW_CMD_GATEWAY_NEW, 0, NULL, NULL);
	return err == -EOPNOTSUPP ? err : 0;
}

/* A dry run holds no lock here, so an apply may have made a gateway since it read them. */
static bool is_other_interface(struct ibgw_client *client, const char *name)
{
	struct link link = {};

	return if_nametoindex(name) && !find_link(client, name, &link) &&
	       (!link.gateway || strcmp(link.name, name) != 0);
}

static int resolve_item(struct item *item, const struct config *present)
{
	int speed = item->kind == KIND_GATEWAY ? GATEWAY_SPEED : PORT_SPEED;
	int err = 0;

	if (item->kind == KIND_GATEWAY && !config_find(present, item) &&
	    is_other_interface(present->client, item->gateway))
		return ibgw_fail(present->client, EEXIST,
				 "an interface `%s` exists, and is not a gateway",
				 config_name(item->gateway).chars);
	if ((item->kind == KIND_GATEWAY || item->kind == KIND_PORT) &&
	    number_at(item, speed) == IBGW_SPEED_XDR)
		err = check_speed(present->client, IBGW_SPEED_XDR);
	return err || !config_interface(item) ? err : resolve_interface(item, present);
}

static bool is_taken(const struct config *config, const struct item *port, uint64_t number)
{
	for_each_of_kind(other, config, KIND_PORT)
		if (number_at(other, PORT_NUMBER) == number &&
		    !strcmp(other->gateway, port->gateway))
			return true;
	return false;
}

static bool is_unnumbered(const struct item *item)
{
	return item->kind == KIND_PORT && !number_at(item, PORT_NUMBER);
}

/* A port without a number keeps the one that its carrier has, so that its link stays up. */
static void number_ports(struct config *wanted, const struct config *present)
{
	for_each_item(port, wanted) {
		const struct item *old = is_unnumbered(port) ? present_user(present, port) : NULL;

		if (old && !strcmp(old->gateway, port->gateway) &&
		    !is_taken(wanted, port, number_at(old, PORT_NUMBER)))
			number_at(port, PORT_NUMBER) = number_at(old, PORT_NUMBER);
	}
	for_each_item(port, wanted)
		for (uint64_t number = 1; is_unnumbered(port); number++)
			if (!is_taken(wanted, port, number))
				number_at(port, PORT_NUMBER) = number;
}

int config_resolve(struct config *wanted, const struct config *present)
{
	struct ibgw_client *client = wanted->client;

	for_each_item(item, wanted)
		if (resolve_item(item, present))
			return ibgw_fail(client, client->code, "%s:%u: %s", wanted->name,
					 item->line, client->reason);
	number_ports(wanted, present);
	/* Two names may have turned out to be one interface. */
	return config_check(wanted);
}
