// SPDX-License-Identifier: GPL-2.0-or-later
/* What `dcb` sets on a gateway's interface, through dcbnl. */
#include <errno.h>
#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>

#include "kernel.h"

union structure {
	uint8_t bytes[sizeof(struct ieee_pfc)];
	struct ieee_pfc pfc;
	struct ieee_ets ets;
	struct dcbnl_buffer buffer;
};

/* dcbnl's answer to a request for everything. */
struct shown {
	union structure structures[KINDS];
};

static struct nl_msg *request_on(const char *gateway, uint8_t command)
{
	const struct dcbmsg header = { .cmd = command };
	struct nl_msg *request = config_rtnl_request(command == DCB_CMD_IEEE_GET ? RTM_GETDCB :
										   RTM_SETDCB,
						     0, &header, sizeof(header));

	if (request)
		nla_put_string(request, DCB_ATTR_IFNAME, gateway);
	return request;
}

static bool has_structure(enum kind_id kind)
{
	return config_kinds[kind].channel == CHANNEL_DCB && config_kinds[kind].permanent;
}

static void take_shown(struct nlmsghdr *message, void *context)
{
	struct nlattr *attr, *all = nlmsg_find_attr(message, sizeof(struct dcbmsg), DCB_ATTR_IEEE);
	struct shown *shown = context;
	int left;

	if (!all)
		return;
	nla_for_each_nested(attr, all, left) {
		for (enum kind_id kind = 0; kind < KINDS; kind++)
			if (has_structure(kind) && nla_type(attr) == config_kinds[kind].set)
				nla_memcpy(&shown->structures[kind], attr, sizeof(union structure));
	}
}

static int show(struct ibgw_client *client, const char *gateway, struct shown *shown)
{
	memset(shown, 0, sizeof(*shown));
	return config_rtnl_send(client, request_on(gateway, DCB_CMD_IEEE_GET), take_shown, shown);
}

static uint32_t load(const union structure *structure, const struct key *key, int i)
{
	const void *member = structure->bytes + key->attribute + i * config_width(key);

	if (config_width(key) == sizeof(uint8_t))
		return *(const uint8_t *)member;
	return config_width(key) == sizeof(uint16_t) ? *(const uint16_t *)member :
						       *(const uint32_t *)member;
}

static void store(union structure *structure, const struct key *key, int i, uint32_t number)
{
	void *member = structure->bytes + key->attribute + i * config_width(key);

	if (config_width(key) == sizeof(uint8_t))
		*(uint8_t *)member = number;
	else if (config_width(key) == sizeof(uint16_t))
		*(uint16_t *)member = number;
	else
		*(uint32_t *)member = number;
}

static int add_structure(struct config *config, enum kind_id kind, const char *gateway,
			 const union structure *structure)
{
	struct item item = config_blank(kind, gateway);

	for_each_key(key, kind) {
		if (!(key->flags & KEY_EIGHT))
			number_of(&item, key) = load(structure, key, 0);
		for (int i = 0; i < PRIORITIES && key->flags & KEY_EIGHT; i++)
			eight_of(&item, key)[i] = load(structure, key, i);
	}
	return config_add(config, &item);
}

/* dcbnl shows derived sizes as if they were set, so the caller brings each priority's as set. */
int config_dcb_read(struct config *config, const char *gateway, const uint32_t *buffer_sizes)
{
	struct shown shown;
	struct dcbnl_buffer *buffer = &shown.structures[KIND_BUFFER].buffer;
	int err = show(config->client, gateway, &shown);
	/* In a kernel without DCB, nothing can have been set. */
	bool absent = err == -EOPNOTSUPP;

	for (int i = 0; i < PRIORITIES; i++)
		buffer->buffer_size[buffer->prio2buffer[i] % PRIORITIES] = buffer_sizes[i];
	err = absent ? 0 : err;
	for (enum kind_id kind = 0; kind < KINDS && !err; kind++) {
		if (!has_structure(kind))
			continue;
		err = absent ? config_add_defaults(config, kind, gateway) :
			       add_structure(config, kind, gateway, &shown.structures[kind]);
	}
	return err;
}

/* dcbnl acknowledges a refusal too. The driver's negative errno is in the reply, as one byte. */
static void take_result(struct nlmsghdr *message, void *code)
{
	*(int *)code = (uint8_t)-attribute_number(nlmsg_find_attr(message, sizeof(struct dcbmsg),
								  DCB_ATTR_IEEE));
}

static int tell(struct ibgw_client *client, const char *gateway, uint8_t command, int attribute,
		const void *data, int len)
{
	struct nl_msg *request = request_on(gateway, command);
	struct nlattr *all = request ? nla_nest_start(request, DCB_ATTR_IEEE) : NULL;
	int err, code = 0;

	if (all) {
		nla_put(request, attribute, len, data);
		nla_nest_end(request, all);
	}
	err = config_rtnl_send(client, request, take_result, &code);
	if (err || !code)
		return err;
	return ibgw_fail(client, code, "the gateway refuses it, and `dmesg` says why");
}

static int write_structure(struct ibgw_client *client, const char *gateway, enum kind_id kind,
			   const union structure *structure)
{
	static const int sizes[KINDS] = { [KIND_PFC] = sizeof(struct ieee_pfc),
					  [KIND_ETS] = sizeof(struct ieee_ets),
					  [KIND_BUFFER] = sizeof(struct dcbnl_buffer) };

	return tell(client, gateway, DCB_CMD_IEEE_SET, config_kinds[kind].set, structure,
		    sizes[kind]);
}

/* The kernel takes a size that it shows for one that was not touched, so go by way of another. */
static int perturb_sizes(struct ibgw_client *client, const struct item *from,
			 union structure wanted)
{
	struct shown shown;
	int err = show(client, from->gateway, &shown);
	bool needed = false;

	for (int i = 0; i < PRIORITIES; i++) {
		uint32_t *size = &wanted.buffer.buffer_size[i];

		if (*size && *size < MAX_BUFFER && *size != eight_at(from, BUFFER_SIZES)[i] &&
		    *size == shown.structures[KIND_BUFFER].buffer.buffer_size[i]) {
			++*size;
			needed = true;
		}
	}
	return err || !needed ? err : write_structure(client, from->gateway, KIND_BUFFER, &wanted);
}

int config_dcb_set(struct ibgw_client *client, const struct item *from, const struct item *to)
{
	union structure structure = {};

	for_each_key(key, to->kind) {
		if (!(key->flags & KEY_EIGHT))
			store(&structure, key, 0, number_of(to, key));
		for (int i = 0; i < PRIORITIES && key->flags & KEY_EIGHT; i++)
			store(&structure, key, i, eight_of(to, key)[i]);
	}
	return (to->kind == KIND_BUFFER ? perturb_sizes(client, from, structure) : 0) ?:
	       write_structure(client, to->gateway, to->kind, &structure);
}

int config_dcb_change_app(struct ibgw_client *client, const struct item *item, bool add)
{
	bool all = number_at(item, APP_DSCP) == DEFAULT_DSCP;
	const struct {
		struct nlattr header;
		struct dcb_app app;
	} table = { { sizeof(table), DCB_ATTR_IEEE_APP },
		    { all ? IEEE_8021QAZ_APP_SEL_ETHERTYPE : IEEE_8021QAZ_APP_SEL_DSCP,
		      number_at(item, APP_PRIORITY), all ? 0 : number_at(item, APP_DSCP) } };

	return tell(client, item->gateway, add ? DCB_CMD_IEEE_SET : DCB_CMD_IEEE_DEL,
		    DCB_ATTR_IEEE_APP_TABLE, &table, sizeof(table));
}

/* The largest buffers suit any thresholds. */
int config_dcb_widen(struct ibgw_client *client, const char *gateway)
{
	struct shown shown;
	union structure *structure = &shown.structures[KIND_BUFFER];
	int err = show(client, gateway, &shown);

	for (int i = 0; i < PRIORITIES; i++)
		structure->buffer.buffer_size[i] = MAX_BUFFER;
	return err ?: write_structure(client, gateway, KIND_BUFFER, structure);
}
