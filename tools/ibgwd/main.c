// SPDX-License-Identifier: GPL-2.0-or-later
/* ibgwd: REST, Prometheus, gRPC and SNMP for the gateways of its network namespace. */
#include <signal.h>
#include <unistd.h>

#include "api/api.h"
#include "grpc/server.h"
#include "snapshot.h"
#include "snmp/agentx.h"

int main(int argc, char **argv)
{
	const struct timespec tick = { .tv_nsec = 250000000 };
	sigset_t endings;

	options_parse(argc, argv);
	signal(SIGPIPE, SIG_IGN);
	/* Before any thread starts, so that only this one takes them. */
	sigemptyset(&endings);
	sigaddset(&endings, SIGTERM);
	sigaddset(&endings, SIGINT);
	sigprocmask(SIG_BLOCK, &endings, NULL);

	if (options.agentx)
		agentx_start();
	if (options.http.any.sa_family)
		http_start(api_routes);
	if (options.grpc.any.sa_family)
		rpc_start();
	notice_other_module();
	log_info("ready");

	while (sigtimedwait(&endings, NULL, &tick) < 0) {
		http_expire();
		notice_other_module();
	}

	if (options.grpc.any.sa_family)
		rpc_stop();
	if (options.http.any.sa_family)
		http_stop();
	if (options.agentx)
		agentx_stop();
	log_info("stopped");
	/* The libraries' destructors would run under threads that the libraries still have. */
	_exit(0);
}
