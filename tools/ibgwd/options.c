// SPDX-License-Identifier: GPL-2.0-or-later
/* The command line. */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>
#include <sys/un.h>

#include "ibgw_version.h"
#include "snapshot.h"

#define DEFAULT_HTTP	"127.0.0.1:9791"
#define DEFAULT_GRPC	"127.0.0.1:9792"
#define MAX_TIMEOUT	3600

struct options options = {
	.max_connections = 64,
	.max_streams = 32,
	.timeout = 30,
	.metric_flows = 20,
};

static const char usage[] =
	"Usage: ibgwd [OPTION]...\n"
	"Serve ibgw's gateways over REST, Prometheus, gRPC and SNMP.\n\n"
	"  --http ADDRESS:PORT   REST and /metrics, or `off` (" DEFAULT_HTTP ")\n"
	"  --grpc ADDRESS:PORT   streaming telemetry, or `off` (" DEFAULT_GRPC ")\n"
	"  --agentx SOCKET       be a subagent of the snmpd at this path\n"
	"  --token-file FILE     the bearer token; without one, nothing can be changed\n"
	"  --tls-cert FILE       the certificate chain, as PEM\n"
	"  --tls-key FILE        its private key\n"
	"  --max-connections N   at work for HTTP, and as many for gRPC (64)\n"
	"  --max-streams N       gRPC streams in all (32)\n"
	"  --timeout SECONDS     for a client that is idle or slow (30)\n"
	"  --metric-flows N      each gateway's largest flows in /metrics (20)\n"
	"  --version\n"
	"  --help\n\n"
	"An address that is not loopback needs TLS and a token, and then so does reading.\n";

enum {
	HTTP, GRPC, AGENTX, TOKEN_FILE, TLS_CERT, TLS_KEY, CONNECTIONS, STREAMS, TIMEOUT, FLOWS,
	VERSION, HELP, OPTION_COUNT
};

static const struct option known[OPTION_COUNT + 1] = {
	{ "http", required_argument, NULL, HTTP },
	{ "grpc", required_argument, NULL, GRPC },
	{ "agentx", required_argument, NULL, AGENTX },
	{ "token-file", required_argument, NULL, TOKEN_FILE },
	{ "tls-cert", required_argument, NULL, TLS_CERT },
	{ "tls-key", required_argument, NULL, TLS_KEY },
	{ "max-connections", required_argument, NULL, CONNECTIONS },
	{ "max-streams", required_argument, NULL, STREAMS },
	{ "timeout", required_argument, NULL, TIMEOUT },
	{ "metric-flows", required_argument, NULL, FLOWS },
	{ "version", no_argument, NULL, VERSION },
	{ "help", no_argument, NULL, HELP },
};

static const char *given[OPTION_COUNT] = { [HTTP] = DEFAULT_HTTP, [GRPC] = DEFAULT_GRPC };

/* Not abbreviated: `--token SECRET` must not pass for --token-file, and be logged as a path. */
static bool spelled_out(const char *word, int option)
{
	return strcspn(word, "=") == strlen("--") + strlen(known[option].name);
}

static void read_words(int argc, char **argv)
{
	while (optind < argc) {
		const char *word = argv[optind];
		int option = getopt_long(argc, argv, "+:", known, NULL);

		if (option == ':')
			die(EXIT_USAGE, "%s needs a value", word);
		if (option < 0 || option >= OPTION_COUNT || !spelled_out(word, option))
			die(EXIT_USAGE, "did not expect `%.*s`; see --help",
			    (int)strcspn(word, "="), word);
		if (option == HELP)
			exit(fputs(usage, stdout) < 0 || fflush(stdout));
		if (option == VERSION) {
			notice_other_module();
			exit(puts("ibgwd " IBGW_VERSION) < 0 || fflush(stdout));
		}
		given[option] = optarg;
	}
}

static void take_number(int option, uint32_t least, uint32_t largest, uint32_t *number)
{
	if (given[option] && (!parse_number(given[option], largest, number) || *number < least))
		die(EXIT_USAGE, "--%s must be from %u to %u, not `%s`", known[option].name, least,
		    largest, given[option]);
}

static void take_address(int option, union address *address)
{
	if (!strcmp(given[option], "off"))
		return;
	if (!address_parse(given[option], address))
		die(EXIT_USAGE, "--%s must be like 127.0.0.1:9791 or [::1]:9791, or off, not `%s`",
		    known[option].name, given[option]);
	if (address_is_loopback(address))
		return;
	if (!given[TOKEN_FILE] || !given[TLS_CERT])
		die(EXIT_USAGE,
		    "--%s %s is not loopback, so it needs --tls-cert, --tls-key and --token-file",
		    known[option].name, given[option]);
	options.exposed = true;
}

/* AgentX has no authentication, so it stays off the network. */
static void take_agentx(const char *path)
{
	if (path && (path[0] != '/' || strlen(path) >= sizeof((struct sockaddr_un){}.sun_path)))
		die(EXIT_USAGE, "--agentx must be a Unix socket, like /var/agentx/master, not `%s`",
		    path);
	options.agentx = path;
}

void options_parse(int argc, char **argv)
{
	read_words(argc, argv);
	if (!given[TLS_CERT] != !given[TLS_KEY])
		die(EXIT_USAGE, "--tls-cert and --tls-key need each other");
	take_address(HTTP, &options.http);
	take_address(GRPC, &options.grpc);
	take_agentx(given[AGENTX]);
	if (!options.http.any.sa_family && !options.grpc.any.sa_family && !options.agentx)
		die(EXIT_USAGE, "every interface is off");
	take_number(CONNECTIONS, 1, MAX_CONNECTIONS, &options.max_connections);
	take_number(STREAMS, 1, MAX_STREAMS, &options.max_streams);
	take_number(TIMEOUT, 1, MAX_TIMEOUT, &options.timeout);
	take_number(FLOWS, 0, MAX_TOP_FLOWS, &options.metric_flows);
	if (given[TOKEN_FILE])
		token_load(given[TOKEN_FILE]);
	if (given[TLS_CERT])
		tls_load(given[TLS_CERT], given[TLS_KEY]);
}
