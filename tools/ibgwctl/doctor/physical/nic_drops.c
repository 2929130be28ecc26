// SPDX-License-Identifier: GPL-2.0-or-later
/* Frames that a NIC drops before Linux has them, which no counter of ibgw's can show. */
#include <inttypes.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "physical.h"

/*
 * A ring is the host's buffers for one queue, and is full when the CPU falls behind. The port's
 * buffer is in the NIC, and is full when the bus does. Some drivers count a drop under two names.
 * Intel's rx_no_buffer_count is no loss: such a frame waits in the port's buffer, and counts as
 * missed if that overflows.
 */
static const struct counter {
	const char *drivers;	/* each between spaces; NULL for any */
	const char *name;	/* in `ethtool -S` */
	bool port;
} counters[] = {
	{ NULL, "rx_missed_errors" },
	{ NULL, "rx_fifo_errors" },
	{ NULL, "rx_out_of_buffer" },		/* mlx5 */
	{ NULL, "rx_no_dma_resources" },	/* ixgbe */
	{ NULL, "rx_total_ring_discards" },	/* bnxt */
	/* With other drivers, this may be frames that Linux had no use for. */
	{ " ice mlx4_en ", "rx_dropped" },
	{ NULL, "rx_discards_phy", true },	/* mlx5 */
	{ NULL, "rx_dropped.nic", true },	/* ice */
	{ NULL, "port.rx_discards", true },	/* i40e */
	{ NULL, "port.rx_dropped", true },	/* its earlier name */
	{}
};

#define for_each_counter(each) \
	for (const struct counter *(each) = counters; (each)->name; (each)++)

/* Not the program, which would be started twice more for each NIC. Any socket serves. */
static bool ask_driver(const struct phy *phy, void *command)
{
	struct nl_sock *socket = kernel_socket(NETLINK_ROUTE);
	struct ifreq request = { .ifr_data = command };

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", link_name(phy->link));
	return socket && !ioctl(nl_socket_get_fd(socket), SIOCETHTOOL, &request);
}

/*
 * The kernel writes as many statistics as there are by then, whatever room there is. If they have
 * become more, the page after the room makes the request fail.
 */
static void *guarded_room(size_t size)
{
	size_t page = sysconf(_SC_PAGESIZE), whole = (size + page - 1) / page * page;
	void *room = mmap(NULL, whole + page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (room == MAP_FAILED || mprotect(room, whole, PROT_READ | PROT_WRITE))
		fail("out of memory");
	return room;
}

static void read_statistics(const struct phy *phy, struct json_object *sample)
{
	struct ethtool_drvinfo info = { ETHTOOL_GDRVINFO };
	struct ethtool_gstrings *names;
	struct ethtool_stats *values;
	const char *driver;
	size_t count;

	if (!ask_driver(phy, &info) || !info.n_stats)
		return;
	driver = strfmt(" %s ", info.driver);
	count = info.n_stats;
	names = guarded_room(sizeof(*names) + count * ETH_GSTRING_LEN);
	values = guarded_room(sizeof(*values) + count * sizeof(values->data[0]));
	names->cmd = ETHTOOL_GSTRINGS;
	names->string_set = ETH_SS_STATS;
	values->cmd = ETHTOOL_GSTATS;
	if (!ask_driver(phy, names) || !ask_driver(phy, values) || names->len != count ||
	    values->n_stats != count)
		return;
	for (size_t at = 0; at < count; at++) {
		const char *name = (char *)names->data + at * ETH_GSTRING_LEN;

		for_each_counter(counter)
			if (!strncmp(name, counter->name, ETH_GSTRING_LEN) &&
			    (!counter->drivers || strstr(counter->drivers, driver)))
				set_number(sample, counter->name, values->data[at]);
	}
}

/* Asking for a driver's own statistics refreshes the interface's, which may be seconds old. */
void nic_drops_sample(struct phy *phy, int sample)
{
	struct rtnl_link *fresh;

	phy->drops[sample] = json_object_new_object();
	if (!options.interval)
		return;
	read_statistics(phy, phy->drops[sample]);
	if (rtnl_link_get_kernel(kernel_socket(NETLINK_ROUTE), rtnl_link_get_ifindex(phy->link),
				 NULL, &fresh))
		return;
	if (!value_at(phy->drops[sample], "rx_missed_errors"))
		set_number(phy->drops[sample], "rx_missed_errors",
			   rtnl_link_get_stat(fresh, RTNL_LINK_RX_MISSED_ERR));
	if (!value_at(phy->drops[sample], "rx_fifo_errors"))
		set_number(phy->drops[sample], "rx_fifo_errors",
			   rtnl_link_get_stat(fresh, RTNL_LINK_RX_FIFO_ERR));
	rtnl_link_put(fresh);
}

/* NULL if none of that kind rose. */
static const char *risen(const struct phy *phy, bool port)
{
	const char *list = NULL;

	for_each_counter(counter) {
		uint64_t count = rise_of(phy->drops, counter->name);

		if (count && counter->port == port)
			list = joined(list, ", ", strfmt("%s by %" PRIu64, counter->name, count));
	}
	return list;
}

static bool is_below(const struct phy *phy, struct rtnl_link *upper)
{
	return upper && link_carries(phy->link, upper);
}

/* RSS puts all of a link's frames on one queue. */
static bool is_carrier(const struct phy *phy)
{
	for_each_gateway(gateway)
		for_each_item(port, gateway->ports[0])
			if (is_below(phy, link_at(number_at(port, "carrier_index"))))
				return true;
	for (const struct hca_port *port = hca_ports; port; port = port->next)
		if (port->software && is_below(phy, port->carrier))
			return true;
	return false;
}

/* How many queues would give each CPU one, or zero if more would not help. */
static unsigned int more_queues(const struct phy *phy)
{
	struct ethtool_channels channels = { ETHTOOL_GCHANNELS };
	unsigned int most = sysconf(_SC_NPROCESSORS_ONLN);

	if (is_carrier(phy) || !ask_driver(phy, &channels))
		return 0;
	most = most < channels.max_combined ? most : channels.max_combined;
	return channels.combined_count && channels.combined_count < most ? most : 0;
}

static void slow_the_sender(const struct phy *phy, const char *cause, const char *otherwise)
{
	PROBLEM("nic_drops", link_name(phy->link), cause,
		"tc qdisc replace dev " ASK_IFACE " root tbf rate \"${RATE:?}\" "
		"burst 64k limit 64m",
		"the host that sends",
		strfmt("%s, or slow the sender. IFACE is its interface, and RATE what this machine "
		       "can take, such as 5gbit. A hardware RoCE NIC bypasses the "
		       "command's qdisc, and needs its own rate limit.", otherwise));
}

static void blame_ring(const struct phy *phy, const char *rises)
{
	const char *cause = strfmt("The NIC drops frames because its receive ring is full. "
				   "In %.1f s, these rose: %s.", options.interval, rises);
	struct ethtool_ringparam ring = { ETHTOOL_GRINGPARAM };
	const char *quoted = link_quoted(phy->link);
	bool known = ask_driver(phy, &ring) && ring.rx_max_pending;
	unsigned int queues;

	if (known && ring.rx_pending < ring.rx_max_pending) {
		PROBLEM("nic_drops", link_name(phy->link),
			strfmt("%s The ring has %u entries, and can have %u.", cause,
			       ring.rx_pending, ring.rx_max_pending),
			strfmt("ethtool -G %s rx %u", quoted, ring.rx_max_pending));
		return;
	}
	if (known)
		cause = strfmt("%s The ring already has its most, %u entries.", cause,
			       ring.rx_pending);
	else
		cause = strfmt("%s The driver cannot enlarge the ring.", cause);
	queues = more_queues(phy);
	if (queues)
		PROBLEM("nic_drops", link_name(phy->link),
			strfmt("%s More queues would share the QPs among more CPUs.", cause),
			strfmt("ethtool -L %s combined %u", quoted, queues));
	else
		slow_the_sender(phy, cause,
				"Take other work off the CPU that serves the NIC's interrupt");
}

void check_nic_drops(const struct phy *phy)
{
	const char *ring = risen(phy, false), *port = risen(phy, true);

	/* A NIC that waits for a full ring fills its port's buffer too. */
	if (ring)
		blame_ring(phy, port ? joined(ring, ", ", port) : ring);
	else if (port)
		slow_the_sender(phy,
				strfmt("The NIC drops frames because its port's buffer is full, "
				       "though its rings are not. In %.1f s, these rose: %s.",
				       options.interval, port),
				"Put the NIC in a PCIe slot of its full width and speed, turn PFC "
				"on in it and in the switch");
}
