// SPDX-License-Identifier: GPL-2.0-or-later
/* The read-only AgentX subagent. One thread uses net-snmp, which finds snmpd again by itself. */
#include "agentx.h"
#include "mib.h"

#include <net-snmp/agent/net-snmp-agent-includes.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/un.h>
#include <unistd.h>

#define NAME		"ibgwd"
/* A walk asks for each variable apart. */
#define VIEW_LIFE_MS	1000
#define PING_SECONDS	2
#define SHUTDOWN_SECONDS 2

static struct mib_view view;
static int64_t view_end_ms;
static pthread_t thread;
static int stop_fd;
static bool stopping;

/* The first whose name is not before that of @request, or with @after, the first beyond it. */
static const struct mib_variable *search(const netsnmp_variable_list *request, bool after)
{
	size_t low = 0, high = view.count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;
		const struct mib_variable *variable = &view.variables[middle];
		int order = snmp_oid_compare(variable->name, variable->name_len, request->name,
					     request->name_length);

		if (order < 0 || (after && !order))
			low = middle + 1;
		else
			high = middle;
	}
	return low < view.count ? &view.variables[low] : NULL;
}

static void set_reply(netsnmp_variable_list *reply, const struct mib_variable *variable)
{
	struct counter64 halves = { variable->number >> 32, (uint32_t)variable->number };

	snmp_set_var_objid(reply, variable->name, variable->name_len);
	if (variable->type == ASN_OCTET_STR)
		snmp_set_var_typed_value(reply, variable->type, variable->text,
					 strlen(variable->text));
	else if (variable->type == ASN_COUNTER64)
		snmp_set_var_typed_value(reply, variable->type, &halves, sizeof(halves));
	else
		snmp_set_var_typed_integer(reply, variable->type,
					   halves.high ? UINT32_MAX : (long)halves.low);
}

static int handle_requests(netsnmp_mib_handler *handler, netsnmp_handler_registration *registration,
			   netsnmp_agent_request_info *info, netsnmp_request_info *requests)
{
	if (now_ms() >= view_end_ms) {
		mib_free(&view);
		mib_read(&view);
		view_end_ms = now_ms() + VIEW_LIFE_MS;
	}
	for (netsnmp_request_info *request = requests; request; request = request->next) {
		netsnmp_variable_list *asked = request->requestvb;
		bool next = info->mode == MODE_GETNEXT;
		const struct mib_variable *found = search(asked, next && !request->inclusive);

		if (found && (next || !snmp_oid_compare(found->name, found->name_len, asked->name,
							asked->name_length)))
			set_reply(asked, found);
		else if (!next)
			netsnmp_set_request_error(info, request, SNMP_NOSUCHINSTANCE);
	}
	return SNMP_ERR_NOERROR;
}

static int log_library(int major, int minor, void *entry, void *unused)
{
	log_limited("SNMP: %s", ((const struct snmp_log_message *)entry)->msg);
	return 0;
}

static void note_stop(int fd, void *unused)
{
	stopping = true;
}

/* A subagent needs none of net-snmp's files, and leaves none. */
static void configure(void)
{
	char master[sizeof("unix:") + sizeof(struct sockaddr_un)];

	snprintf(master, sizeof(master), "unix:%s", options.agentx);
	netsnmp_register_loghandler(NETSNMP_LOGHANDLER_CALLBACK, LOG_INFO);
	snmp_register_callback(SNMP_CALLBACK_LIBRARY, SNMP_CALLBACK_LOGGING, log_library, NULL);
	netsnmp_enable_subagent();
	netsnmp_ds_set_string(NETSNMP_DS_APPLICATION_ID, NETSNMP_DS_AGENT_X_SOCKET, master);
	netsnmp_ds_set_boolean(NETSNMP_DS_APPLICATION_ID, NETSNMP_DS_AGENT_NO_CONNECTION_WARNINGS,
			       1);
	netsnmp_ds_set_boolean(NETSNMP_DS_LIBRARY_ID, NETSNMP_DS_LIB_ALARM_DONT_USE_SIG, 1);
	netsnmp_ds_set_boolean(NETSNMP_DS_LIBRARY_ID, NETSNMP_DS_LIB_DONT_READ_CONFIGS, 1);
	netsnmp_ds_set_boolean(NETSNMP_DS_LIBRARY_ID, NETSNMP_DS_LIB_DONT_PERSIST_STATE, 1);
	setenv("MIBS", "", 1);
	setenv("MIBDIRS", "", 1);
	setenv("SNMPCONFPATH", "/dev/null", 1);
	setenv("SNMP_PERSISTENT_DIR", "/dev/null", 1);
}

static void *run(void *unused)
{
	init_snmp(NAME);
	while (!stopping)
		agent_check_and_process(1);
	return NULL;
}

/* Before any other thread starts, since it changes the environment. */
void agentx_start(void)
{
	static const oid root[] = { MIB_ROOT };

	configure();
	stop_fd = eventfd(0, EFD_CLOEXEC);
	if (stop_fd < 0 || init_agent(NAME) || register_readfd(stop_fd, note_stop, NULL) ||
	    netsnmp_register_handler(netsnmp_create_handler_registration(NAME, handle_requests,
									 root, COUNT_OF(root),
									 HANDLER_CAN_RONLY)))
		die(EXIT_FAILURE, "cannot start the SNMP subagent");
	/* Only now, since init_agent() sets its own. */
	netsnmp_ds_set_int(NETSNMP_DS_APPLICATION_ID, NETSNMP_DS_AGENT_AGENTX_PING_INTERVAL,
			   PING_SECONDS);
	log_info("SNMP through %s, whenever snmpd is there", options.agentx);
	if (pthread_create(&thread, NULL, run, NULL))
		die(EXIT_FAILURE, "cannot start a thread");
}

/* An snmpd that hangs must not hold us. It drops our registration when the socket closes. */
void agentx_stop(void)
{
	struct timespec limit;

	eventfd_write(stop_fd, 1);
	clock_gettime(CLOCK_REALTIME, &limit);
	limit.tv_sec += SHUTDOWN_SECONDS;
	pthread_timedjoin_np(thread, NULL, &limit);
}
