// SPDX-License-Identifier: GPL-2.0-or-later
/* A gateway's relay: its device, and the connections that it had to close. */
#include <inttypes.h>
#include <sys/param.h>

#include "checks.h"
#include "netlink/relay.h"

static const char *renew_fix(const struct gateway *gateway, uint64_t message)
{
	struct json_object *relay = gateway->relay;
	const char *services = "";

	for_each_item(service, value_at(relay, "services"))
		services = strfmt("%s service %s", services, json_object_get_string(service));
	return strfmt("ibgwctl relay del %s && ibgwctl relay add %s device %s port %s "
		      "max-connections %s message %" PRIu64 " buffers %" PRIu64 "%s",
		      gateway->quoted, gateway->quoted, shell_quote(text_at(relay, "device")),
		      text_at(relay, "port"), text_at(relay, "max_connections"), message,
		      MAX(number_at(relay, "buffers"), IBGW_RELAY_LEAST_BUFFERS * message),
		      services);
}

/* It asks for PORT first, so that the relay does not go when that is unset. */
const char *relay_service_fix(const struct gateway *gateway)
{
	return strfmt(": \"${PORT:?}\" && %s service \"$PORT\"",
		      renew_fix(gateway, number_at(gateway->relay, "message")));
}

/* The host's checks have named the cause of a port that is down. */
bool check_relay(const struct gateway *gateway)
{
	const char *device = text_at(gateway->relay, "device");
	struct rtnl_link *ipoib = relay_ipoib(gateway);

	if (text_is(gateway->relay, "state", "absent"))
		return PROBLEM("relay_absent", gateway->name,
			       strfmt("The relay's device, %s, was removed.", device),
			       strfmt("ibgwctl relay del %s", gateway->quoted),
			       .by_hand = "Load its driver, and the relay returns by itself. Only "
					  "if the device is gone for good, remove the relay.");
	if (text_is(gateway->relay, "state", "down"))
		return false;
	if (ipoib)
		return check_link_is_up(ipoib);
	return PROBLEM("relay_no_ipoib", gateway->name,
		       strfmt("The port of %s has no IPoIB interface in this namespace, so no "
			      "InfiniBand host can find a peer.", device),
		       "modprobe ib_ipoib",
		       .by_hand = "If it is in another namespace, move it to the gateway's.");
}

/* One runs doctor after a program has failed, so earlier ones are a note. */
static void check_count(const struct gateway *gateway, const char *what, struct finding finding)
{
	uint64_t lately = rise_of(gateway->stats, finding.id);
	uint64_t ever = number_at(gateway->stats[1], finding.id);

	finding.object = gateway->name;
	finding.note = !lately;
	finding.cause = strfmt("%s %s: %" PRIu64 ". %s", what,
			       lately ? strfmt("in %.1f s", options.interval) : "earlier",
			       lately ?: ever, finding.cause);
	if (ever)
		finding_add(&finding);
}

void check_relay_counters(const struct gateway *gateway)
{
	uint64_t message = number_at(gateway->relay, "message");
	const char *monitor = strfmt("ibgwctl monitor %s", gateway->quoted);
	bool can_grow = message < IBGW_RELAY_MAX_MESSAGE;

	if (!gateway->relay)
		return;
	check_count(gateway, "Connections closed", (struct finding){
		"relay_ib_rdma",
		.cause = "An InfiniBand host issued a READ, a WRITE, an atomic or an invalidation. "
			 "No relay can carry those, since the gateway's HCA checks the key itself.",
		.fix = monitor,
		.by_hand = "Let the RoCE side issue them: for storage and rping, run the server "
			   "there. The command names the two ends as it happens." });
	check_count(gateway, "Connections closed", (struct finding){
		"relay_too_large",
		.cause = strfmt("A message was larger than the relay's largest, %" PRIu64 " bytes.",
				message),
		.fix = can_grow ? renew_fix(gateway, IBGW_RELAY_MAX_MESSAGE) : monitor,
		.by_hand = can_grow ? NULL :
				      "Make the program send less at once. The command names the "
				      "two ends as it happens." });
	check_count(gateway, "Messages discarded", (struct finding){
		"relay_discards",
		.cause = "The relay had acknowledged them to an InfiniBand host, and the connection "
			 "ended before the peer took them.",
		.fix = monitor,
		.by_hand = "Find out why the peer's program ended, or its network failed. The "
			   "command names the two ends as it happens." });
}
