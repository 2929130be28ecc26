// SPDX-License-Identifier: GPL-2.0-or-later
#include <arpa/inet.h>
#include <stdlib.h>

#include "advice.h"
#include "config/model.h"
#include "netlink/qdisc.h"
#include "shell/quote.h"
#include "sysfs.h"
#include "warn.h"

struct survey {
	const struct ibgw_client *client;
	struct ibgw_client own;		/* whose failures are nobody's */
	struct ibgw_link *links;
	const char *gateway;
};

static void begin(struct survey *survey)
{
	if (survey->client->on_warning)
		ibgw_links_load(&survey->own, &survey->links);
}

/* If not, no route need be looked up. */
static bool any_roce(const struct survey *survey)
{
	for_each_ibgw_link(link, survey->links)
		if (ibgw_nic_has_roce(link))
			return true;
	return false;
}

static void tell(const struct survey *survey, const struct ibgw_link *nic,
		 const struct ibgw_advice *advice)
{
	char *name = ibgw_shell_quote(nic->name);

	if (name)
		ibgw_warn(survey->client, "%s: %s %s%s%s", name, advice->cause, advice->by_hand,
			  *advice->fix ? " Fix: " : "", advice->fix);
	free(name);
}

/* Call it while only the uplinks are marked as used. */
static void tell_of_pauses(const struct survey *survey)
{
	struct ibgw_advice advice;

	for_each_ibgw_link(link, survey->links)
		if (link->used && ibgw_nic_discards_pauses(link, &advice))
			tell(survey, link, &advice);
}

static void end(struct survey *survey)
{
	struct ibgw_advice advice;

	for_each_ibgw_link(link, survey->links)
		if (link->used && ibgw_nic_keeps_roce(survey->links, link, &advice))
			tell(survey, link, &advice);
	ibgw_links_free(&survey->links);
	ibgw_close(&survey->own);
}

void ibgw_warn_of_uplink(const struct ibgw_client *client, unsigned int index)
{
	struct survey survey = { client };

	begin(&survey);
	ibgw_links_use(survey.links, ibgw_link_at(survey.links, (int)index));
	tell_of_pauses(&survey);
	end(&survey);
}

/* Scripts add a thousand peers, so this reads sysfs only for the NICs that lead to this one. */
void ibgw_warn_of_peer(const struct ibgw_client *client, const char *gateway, unsigned int vlan,
		       const void *peer, size_t size)
{
	struct survey survey = { client };

	begin(&survey);
	ibgw_links_use_toward(survey.links, gateway, vlan, peer, size);
	end(&survey);
}

static void use_uplinks(struct survey *survey)
{
	struct nl_msg *request = ibgw_request_on(&survey->own, survey->gateway);
	struct json_object *rows = request ? ibgw_qdiscs_of(&survey->own, request) : NULL;

	for (size_t i = 0; rows && i < json_object_array_length(rows); i++) {
		struct json_object *row = json_object_array_get_idx(rows, i);
		int index = json_object_get_int(json_object_object_get(row, "index"));

		ibgw_links_use(survey->links, ibgw_link_at(survey->links, index));
	}
	json_object_put(rows);
}

static void use_peer(struct json_object *row, void *context)
{
	const char *text = json_object_get_string(json_object_object_get(row, "address")) ?: "";
	unsigned int vlan = json_object_get_int(json_object_object_get(row, "vlan"));
	const struct survey *survey = context;
	struct in6_addr peer;

	if (inet_pton(AF_INET, text, &peer))
		ibgw_links_use_toward(survey->links, survey->gateway, vlan, &peer,
				      sizeof(struct in_addr));
	else if (inet_pton(AF_INET6, text, &peer))
		ibgw_links_use_toward(survey->links, survey->gateway, vlan, &peer, sizeof(peer));
	json_object_put(row);
}

void ibgw_warn_of_gateway(const struct ibgw_client *client, const char *gateway)
{
	struct survey survey = { client, .gateway = gateway };

	begin(&survey);
	use_uplinks(&survey);
	tell_of_pauses(&survey);
	if (any_roce(&survey)) {
		ibgw_list_each(&survey.own, "peer", gateway, use_peer, &survey);
		ibgw_list_each(&survey.own, "prefix", gateway, use_peer, &survey);
	}
	end(&survey);
}

void ibgw_warn_of_config(const struct config *config)
{
	struct survey survey = { config->client };
	bool roce;

	begin(&survey);
	roce = any_roce(&survey);
	for_each_of_kind(item, config, KIND_UPLINK)
		ibgw_links_use(survey.links,
			       ibgw_link_named(survey.links, name_at(item, QDISC_INTERFACE)));
	tell_of_pauses(&survey);
	for_each_item(item, config)
		if (roce && (item->kind == KIND_PEER || item->kind == KIND_PREFIX))
			ibgw_links_use_toward(survey.links, item->gateway,
					      number_at(item, PEER_VLAN),
					      address_at(item, PEER_ADDRESS)->bytes,
					      address_at(item, PEER_ADDRESS)->size);
	end(&survey);
}
