// SPDX-License-Identifier: GPL-2.0-or-later
/* Asking other programs, files, the clock and the kernel. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "file/line.h"
#include "probes.h"

#define PROGRAM_SECONDS	30
#define MAX_OUTPUT	(64 << 20)
#define STATUS_MISSING	127

struct transaction {
	message_handler *handler;
	void *context;
	int error;
};

/* An ordinary user's PATH lacks the administrator's programs, which work for anyone who looks. */
__attribute__((__noreturn__)) static void exec_child(const char *const *argv, int output,
						     int errors)
{
	const struct rlimit size = { MAX_OUTPUT, MAX_OUTPUT };

	dup2(output, STDOUT_FILENO);
	dup2(errors, STDERR_FILENO);
	setenv("PATH", joined(getenv("PATH"), ":", "/usr/sbin:/sbin"), true);
	setenv("LC_ALL", "C", true);
	setrlimit(RLIMIT_FSIZE, &size);
	alarm(PROGRAM_SECONDS);
	execvp(argv[0], (char *const *)argv);
	_exit(STATUS_MISSING);
}

/* Closes @file. */
static char *contents_of(int file)
{
	off_t size = lseek(file, 0, SEEK_END);
	char *text = zeroed(size + 1, 1);

	if (pread(file, text, size, 0) != size)
		fail("cannot read a program's output: %s", strerror(errno));
	close(file);
	return text;
}

struct program_result program_run_argv(const char *const *argv)
{
	int output = memfd_create("output", MFD_CLOEXEC),
	    errors = memfd_create("errors", MFD_CLOEXEC);
	struct program_result result = {};
	char *error;
	pid_t child;
	int status;

	/* If whoever started us ignores it, there would be no status to wait for. */
	signal(SIGCHLD, SIG_DFL);
	child = output < 0 || errors < 0 ? -1 : fork();
	if (!child)
		exec_child(argv, output, errors);
	if (child < 0 || waitpid(child, &status, 0) < 0)
		fail("cannot run %s: %s", argv[0], strerror(errno));
	result.ok = !status;
	result.missing = WIFEXITED(status) && WEXITSTATUS(status) == STATUS_MISSING;
	result.output = contents_of(output);
	error = contents_of(errors);
	*strchrnul(error, '\n') = '\0';
	result.error = error;
	if (result.missing)
		result.error = strfmt("%s is not installed", argv[0]);
	else if (WIFSIGNALED(status))
		result.error = strfmt("%s did not finish", argv[0]);
	return result;
}

double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Empty if there is none. */
const char *first_line_of(const char *path)
{
	char line[256];

	return ibgw_line_read(AT_FDCWD, path, line, sizeof(line)) ? "" : strfmt("%s", line);
}

/* The old file stays whole until the new one is. Returns NULL, or why it failed. */
const char *file_replace(const char *path, const char *text, mode_t mode)
{
	char *scratch = (char *)strfmt("%s.XXXXXX", path);
	struct stat existing;
	int fd, code;

	if (!lstat(path, &existing) && !S_ISREG(existing.st_mode))
		return "that is not a regular file";
	fd = mkstemp(scratch);
	if (fd >= 0 && dprintf(fd, "%s", text) >= 0 && !fchmod(fd, mode) && !fsync(fd) &&
	    !close(fd) && !rename(scratch, path))
		return NULL;
	code = errno;
	if (fd >= 0)
		unlink(scratch);
	return strerror(code);
}

/* Asking a module that is not there would load it. */
bool module_present(const char *name)
{
	const char *wanted = strfmt("/%s.ko", name);
	struct utsname system;
	bool found = false;
	char line[256];
	FILE *built_in;

	if (!access(strfmt("/sys/module/%s", name), F_OK))
		return true;
	uname(&system);
	built_in = fopen(strfmt("/lib/modules/%s/modules.builtin", system.release), "re");
	if (!built_in)
		return false;
	while (!found && fgets(line, sizeof(line), built_in))
		found = strstr(line, wanted);
	fclose(built_in);
	return found;
}

/* NULL if the kernel lacks the protocol. */
struct nl_sock *kernel_socket(int protocol)
{
	static struct nl_sock *sockets[MAX_LINKS];

	if (sockets[protocol])
		return sockets[protocol];
	sockets[protocol] = nl_socket_alloc();
	if (sockets[protocol] && !nl_connect(sockets[protocol], protocol)) {
		nl_socket_disable_auto_ack(sockets[protocol]);
	} else {
		nl_socket_free(sockets[protocol]);
		sockets[protocol] = NULL;
	}
	return sockets[protocol];
}

static int take_reply(struct nl_msg *message, void *context)
{
	const struct transaction *transaction = context;

	transaction->handler(nlmsg_hdr(message), transaction->context);
	return NL_OK;
}

static int take_error(struct sockaddr_nl *sender, struct nlmsgerr *refusal, void *context)
{
	((struct transaction *)context)->error = -refusal->error;
	return NL_STOP;
}

/* Frees @request. Returns the kernel's own errno, which libnl would blur. */
int kernel_request(int protocol, struct nl_msg *request, message_handler *handler, void *context)
{
	struct transaction transaction = { handler, context };
	struct nl_sock *socket = kernel_socket(protocol);
	struct nl_cb *callbacks = nl_cb_alloc(NL_CB_DEFAULT);
	bool failed = !socket || !callbacks;

	if (!failed) {
		nl_cb_set(callbacks, NL_CB_VALID, NL_CB_CUSTOM, take_reply, &transaction);
		nl_cb_err(callbacks, NL_CB_CUSTOM, take_error, &transaction);
		failed = nl_send_auto(socket, request) < 0 || nl_recvmsgs(socket, callbacks) < 0;
	}
	nl_cb_put(callbacks);
	nlmsg_free(request);
	return transaction.error ?: failed ? EIO : 0;
}
