// SPDX-License-Identifier: GPL-2.0-or-later
/* The command line. */
#include <arpa/inet.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>

#include "quantity.h"
#include "validate.h"

#define FIRST_OPTION 256

struct setting {
	const char *name;
	const char *argument;	/* NULL for a flag */
	const char *purpose;
	void (*take)(const struct setting *setting, char *text);
	void *value;
	u64 least, most, usual;
};

static u64 quantity_in(const struct setting *setting, const char *text, const struct unit *units)
{
	double value;

	if (!quantity_read(text, units, &value) || (units == plain_units && strchr(text, '.')))
		fail(STATUS_USAGE, "--%s takes %s, not `%s`", setting->name, setting->argument,
		     text);
	if (value < (double)setting->least || value > (double)setting->most)
		fail(STATUS_USAGE, "--%s must be from %" PRIu64 " to %" PRIu64 ", not %s",
		     setting->name, setting->least, setting->most, text);
	return (u64)value;
}

static void take_number(const struct setting *setting, char *text)
{
	*(u64 *)setting->value = quantity_in(setting, text, plain_units);
}

static void take_size(const struct setting *setting, char *text)
{
	*(u64 *)setting->value = quantity_in(setting, text, size_units);
}

static void take_rate(const struct setting *setting, char *text)
{
	*(u64 *)setting->value = quantity_in(setting, text, rate_units) / 1000;
}

static void take_flag(const struct setting *setting, char *text)
{
	*(bool *)setting->value = true;
}

static void take_text(const struct setting *setting, char *text)
{
	*(const char **)setting->value = text;
}

static u32 read_address(const char *text)
{
	struct in_addr address;

	if (!inet_pton(AF_INET, text, &address))
		fail(STATUS_USAGE, "`%s` is not an IPv4 address", text);
	if (!(ntohl(address.s_addr) >> 24) || ntohl(address.s_addr) >= INADDR_UNSPEC_GROUP)
		fail(STATUS_USAGE, "%s is not a unicast address", text);
	return ntohl(address.s_addr);
}

/* Like 192.0.2.1,192.0.2.11-18. */
static void read_addresses(char *list, void (*add)(const struct in6_addr *address))
{
	static const struct setting range = { "from or --to", "a last byte after `-`",
					      .most = 255 };
	struct in6_addr address;
	char *item;

	while ((item = strsep(&list, ","))) {
		u32 first = read_address(strsep(&item, "-")), last = first;

		if (item)
			last = (first & ~0xffU) | quantity_in(&range, item, plain_units);
		if (last < first)
			fail(STATUS_USAGE, "a range of addresses ends before it starts");
		for (; first <= last; first++) {
			ipv6_addr_set_v4mapped(htonl(first), &address);
			add(&address);
		}
	}
}

static struct iface *last_iface(void)
{
	if (!options.iface_count)
		fail(STATUS_USAGE, "--from and --via follow their --interface");
	return &options.ifaces[options.iface_count - 1];
}

static void take_interface(const struct setting *setting, char *text)
{
	if (options.iface_count == MAX_IFACES)
		fail(STATUS_USAGE, "there can be at most %d interfaces", MAX_IFACES);
	for (unsigned int i = 0; i < options.iface_count; i++)
		if (!strcmp(options.ifaces[i].name, text))
			fail(STATUS_USAGE, "the interface `%s` is given twice", text);
	options.ifaces[options.iface_count++].name = text;
}

static void take_listen_address(const struct setting *setting, char *text)
{
	options.listen_address = read_address(text);
}

static void take_via(const struct setting *setting, char *text)
{
	ipv6_addr_set_v4mapped(htonl(read_address(text)), &last_iface()->via);
}

static void add_host(const struct in6_addr *address)
{
	if (options.host_count == MAX_HOSTS)
		fail(STATUS_USAGE, "--from can name at most %d addresses", MAX_HOSTS);
	for (unsigned int i = 0; i < options.host_count; i++)
		if (same_address(&options.hosts[i].address, address))
			fail(STATUS_USAGE, "--from names %s twice", address_text(address));
	options.hosts[options.host_count++] = (struct host) { last_iface(), *address };
}

static void take_from(const struct setting *setting, char *text)
{
	read_addresses(text, add_host);
}

static void add_far(const struct in6_addr *address)
{
	if (options.far_count == MAX_HOSTS)
		fail(STATUS_USAGE, "--to can name at most %d addresses", MAX_HOSTS);
	options.far[options.far_count++] = *address;
}

static void take_to(const struct setting *setting, char *text)
{
	read_addresses(text, add_far);
}

static void take_operation(const struct setting *setting, char *text)
{
	static const char *const names[] = { "write", "send", "read" };

	for (options.operation = 0; options.operation < ARRAY_SIZE(names); options.operation++)
		if (!strcasecmp(text, names[options.operation]))
			return;
	fail(STATUS_USAGE, "the operation must be write, send or read, not `%s`", text);
}

static void take_drops(const struct setting *setting, char *list)
{
	for (char *item; (item = strsep(&list, ","));) {
		if (options.drop_count == MAX_DROPS)
			fail(STATUS_USAGE, "at most %d packets can be dropped", MAX_DROPS);
		options.drops[options.drop_count++] = quantity_in(setting, item, plain_units);
	}
}

static void take_expectation(const struct setting *setting, char *text)
{
	struct expectation *expected = &options.expected[options.expected_count];
	size_t key_len = strcspn(text, "<>");

	if (options.expected_count++ == MAX_EXPECTED)
		fail(STATUS_USAGE, "there can be at most %d expectations", MAX_EXPECTED);
	if (!text[key_len] || text[key_len + 1] != '=' ||
	    !quantity_read(text + key_len + 2, plain_units, &expected->limit))
		fail(STATUS_USAGE, "--expect takes KEY>=NUMBER or KEY<=NUMBER, not `%s`", text);
	expected->text = text;
	expected->at_least = text[key_len] == '>';
	expected->key = strndup(text, key_len);
	if (!expected->key || !report_has(expected->key))
		fail(STATUS_USAGE, "the summary has no `%.*s`", (int)key_len, text);
}

/* The first is for `serve`, the second for both commands, and the others for `run`. */
static const struct setting settings[] = {
	{ "address", "ADDRESS", "`serve` only: the one address to listen on (all)",
	  take_listen_address },
	{ "port", "PORT", "where `serve` listens (18910)", take_number, &options.port, 1, 65535,
	  DEFAULT_PORT },
	{ "interface", "IFACE", "an Ethernet interface to send on; may be repeated",
	  take_interface },
	{ "from", "ADDRESSES", "hosts to play on that interface, like 10.0.0.11-18", take_from },
	{ "via", "ADDRESS", "their router, if the far hosts are not on the link", take_via },
	{ "to", "ADDRESSES", "the far hosts, each of which runs `serve`", take_to },
	{ "operation", "NAME", "write, send or read (write)", take_operation },
	{ "reverse", NULL, "the far hosts write or send, on command", take_flag, &options.reverse },
	{ "stateless", NULL, "ignore every ACK, NAK and CNP when sending", take_flag,
	  &options.stateless },
	{ "windowless", NULL, "send on, however much is unacknowledged", take_flag,
	  &options.windowless },
	{ "flows", "N", "bulk flows (one for each sending host)", take_number, &options.flows, 1,
	  MAX_HOSTS },
	{ "bytes", "SIZE", "of each flow, or of each burst or step (the scenario's)", take_size,
	  &options.bytes, 1, 1ULL << 34 },
	{ "size", "SIZE", "of a message (64k)", take_size, &options.size, 1, LARGEST_MESSAGE,
	  65536 },
	{ "depth", "N", "messages under way on a flow, or unsent if it is windowless (8)",
	  take_number, &options.depth, 1, MAX_DEPTH, 8 },
	{ "rounds", "N", "of bursts, or of the ring (the scenario's)", take_number, &options.rounds,
	  1, 10000 },
	{ "period-us", "N", "between bursts, or between mice (follows the rate)", take_number,
	  &options.period_us, 1, 60000000 },
	{ "drop", "N,...", "the packets of each flow to lose once, counted from 1", take_drops,
	  NULL, 1, 1U << 30 },
	{ "rate", "RATE", "of each host, like 100mbit (the first interface's)", take_rate,
	  &options.rate, IBGW_LEAST_RATE * 1000ULL, IBGW_MAX_RATE * 1000ULL },
	{ "dscp", "N", "whose top three bits are the priority (26)", take_number, &options.dscp, 0,
	  63, 26 },
	{ "mtu", "BYTES", "256 to 4096 (what fits the interfaces)", take_number, &options.mtu, 256,
	  IBGW_MAX_PAYLOAD },
	{ "no-dcqcn", NULL, "neither send nor react to CNPs", take_flag, &options.ignore_cnps },
	{ "interval-us", "N", "between CNPs, which DCQCN's timers follow (follows the rate)",
	  take_number, &options.interval_us, 1, 1000000 },
	{ "timeout-ms", "N", "before a packet is sent again (2000)", take_number,
	  &options.timeout_ms, 1, 60000, 2000 },
	{ "time-limit", "SECONDS", "of the job (120)", take_number, &options.limit_s, 1, 86400,
	  120 },
	{ "expect", "KEY>=N", "or KEY<=N, of the summary; the status is 3 if one is missed",
	  take_expectation },
	{ "json", NULL, "print JSON", take_flag, &options.json },
	{ "html", "FILE", "also write a page with plots", take_text, &options.html },
};

void options_help(void)
{
	puts("Usage: ibgw-validate serve [--address ADDRESS] [--port PORT]\n"
	     "       ibgw-validate list\n"
	     "       ibgw-validate --version\n"
	     "       ibgw-validate run SCENARIO --interface IFACE --from ADDRESSES "
	     "--to ADDRESSES\n");
	for (const struct setting *setting = settings; setting < settings + ARRAY_SIZE(settings);
	     setting++) {
		int len = printf("  --%s %s", setting->name, setting->argument ?: "");

		printf("%*s%s\n", 26 - len, "", setting->purpose);
	}
}

static void check_run(void)
{
	if (!options.host_count || !options.far_count)
		fail(STATUS_USAGE, "a run needs --interface, --from and --to");
	if (options.mtu & (options.mtu - 1))
		fail(STATUS_USAGE, "the MTU must be 256, 512, 1024, 2048 or 4096");
	if (options.reverse && options.operation == OPERATION_READ)
		fail(STATUS_USAGE, "a read starts at the far host without --reverse");
	if (options.stateless && (options.reverse || options.operation == OPERATION_READ))
		fail(STATUS_USAGE,
		     "a stateless run can only write or send: the far host is not blind");
}

/* argv[0] is skipped. */
void options_read(int argc, char **argv, bool serving)
{
	struct option known[ARRAY_SIZE(settings) + 2] = { { "help", no_argument, NULL, 'h' } };
	struct option *next = known + 1;
	int found;

	for (size_t i = serving ? 0 : 1; i < (serving ? 2 : ARRAY_SIZE(settings)); i++) {
		*next++ = (struct option) { settings[i].name, !!settings[i].argument, NULL,
					    FIRST_OPTION + (int)i };
		if (settings[i].usual)
			*(u64 *)settings[i].value = settings[i].usual;
	}
	opterr = 0;
	while ((found = getopt_long(argc, argv, "+:h", known, NULL)) >= FIRST_OPTION)
		settings[found - FIRST_OPTION].take(&settings[found - FIRST_OPTION], optarg);
	if (found == 'h') {
		options_help();
		exit(STATUS_OK);
	}
	if (found == ':')
		fail(STATUS_USAGE, "%s needs a value", argv[optind - 1]);
	if (found >= 0 || optind < argc)
		fail(STATUS_USAGE, "did not expect `%s`",
		     argv[found >= 0 && optind > 1 ? optind - 1 : optind]);
	if (!serving)
		check_run();
}
