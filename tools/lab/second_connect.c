// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Preloaded into perftest's client, which connects a second time without waiting for its server to
 * listen again. This holds that request back until SIGUSR1 comes.
 */
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>

#include <rdma/rdma_cma.h>

int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *conn_param)
{
	typeof(rdma_connect) *connect = dlsym(RTLD_NEXT, "rdma_connect");
	static unsigned int calls;

	if (++calls == 2) {
		sigset_t release;
		int number;

		sigemptyset(&release);
		sigaddset(&release, SIGUSR1);
		sigprocmask(SIG_BLOCK, &release, NULL);
		fputs("ready to connect again\n", stderr);
		sigwait(&release, &number);
	}
	return connect(id, conn_param);
}
