// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The limit on locked memory, against which a program's queues and registered memory count. The
 * doctor's own says little: sudo sets root's, and CAP_IPC_LOCK frees root from it. So this looks
 * at the process that the user started the doctor from.
 */
#include <inttypes.h>
#include <linux/capability.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "checks.h"

/* The default of Linux since 5.16, and of systemd. Before that, it was 64 KiB. */
#define USUAL_LIMIT	(8 << 20)
#define MAX_ANCESTORS	64
#define LIMITS		"/etc/security/limits.d"

struct process {
	pid_t pid, parent;
	uid_t user;
	bool exempt;
	uint64_t limit;
};

/* What follows @label on its line. Unlike prlimit(), this works for any user's process. */
static const char *proc_field(pid_t pid, const char *name, const char *label)
{
	FILE *file = fopen(strfmt("/proc/%d/%s", pid, name), "re");
	const char *found = NULL;
	char line[256];

	if (!file)
		return NULL;
	while (!found && fgets(line, sizeof(line), file))
		if (!strncmp(line, label, strlen(label)))
			found = strfmt("%s", line + strlen(label));
	fclose(file);
	return found;
}

static bool process_read(pid_t pid, struct process *process)
{
	const char *parent = proc_field(pid, "status", "PPid:");
	const char *user = proc_field(pid, "status", "Uid:");
	const char *capabilities = proc_field(pid, "status", "CapEff:");
	const char *limit = proc_field(pid, "limits", "Max locked memory");
	uint64_t bytes;
	char *end;

	if (!parent || !user || !capabilities || !limit)
		return false;
	bytes = strtoull(limit, &end, 10);
	*process = (struct process){ pid, (pid_t)strtol(parent, NULL, 10), strtoul(user, NULL, 10),
				     strtoull(capabilities, NULL, 16) >> CAP_IPC_LOCK & 1,
				     end == limit ? UINT64_MAX : bytes };
	return true;
}

/* The nearest that the limit binds, or else the doctor's parent. */
static bool find_users_process(struct process *found)
{
	struct process process;

	if (!process_read(getpid(), found))
		return false;
	if (!process_read(found->parent, &process))
		return true;
	/* A fix for the doctor's own process would end with it. */
	if (found->exempt || (!process.exempt && process.user == found->user))
		found->pid = process.pid;
	for (int left = MAX_ANCESTORS; found->exempt && left; left--) {
		if (!process.exempt)
			*found = process;
		else if (!process_read(process.parent, &process))
			break;
	}
	return true;
}

/* Programs need no RDMA on a machine that is only a gateway. */
static bool has_port_for_programs(void)
{
	for (const struct hca_port *port = hca_ports; port; port = port->next)
		if (port->in_use && !relay_uses(port))
			return true;
	return false;
}

/* pam_limits takes `:UID` for a user without a name. Its `*` is everybody but root. */
static const char *limits_domain(const struct process *process)
{
	const struct passwd *entry = getpwuid(process->user);

	if (process->exempt)
		return "*";
	return entry ? strfmt("%s", entry->pw_name) : strfmt(":%u", process->user);
}

void check_memlock(void)
{
	struct finding finding = {
		"memlock_low",
		.by_hand = "The command serves later logins, and this shell. A systemd service "
			   "needs LimitMEMLOCK=infinity in its unit instead, and a container "
			   "needs --ulimit memlock=-1."
	};
	struct process process;
	const char *domain;

	if (!hca_ports || !find_users_process(&process) || process.limit >= USUAL_LIMIT)
		return;
	domain = limits_domain(&process);
	finding.object = process.exempt ? "this shell" :
					  strfmt("user %s", domain + (*domain == ':'));
	finding.cause = strfmt("`ulimit -l` is %" PRIu64 " KiB, and a program can register no more "
			       "memory for RDMA than that%s.", process.limit >> 10,
			       process.exempt ? ", unless it runs as root" : "");
	finding.fix = strfmt("mkdir -p " LIMITS " && printf '\\n%%s\\n' %s >> " LIMITS "/rdma.conf",
			     shell_quote(strfmt("%s - memlock unlimited", domain)));
	if (process.pid != getpid())
		finding.fix = strfmt("%s && prlimit --pid %d --memlock=unlimited", finding.fix,
				     process.pid);
	finding.note = process.exempt || !has_port_for_programs();
	finding_add(&finding);
}
