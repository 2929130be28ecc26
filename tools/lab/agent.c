// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Builtins for the bash that is a guest's agent. Under emulation, starting a process takes longer
 * than most jobs do, and with these a job needs only one.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/random.h>
#include <poll.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <bash/config.h>
#include <bash/builtins.h>
#include <bash/shell.h>
#include <bash/builtins/common.h>

#define KILLED		128
#define NOT_STARTED	126

/* From the host. A job's script follows, of `value` bytes. */
struct request {
	uint32_t job;
	uint32_t is_signal;
	uint32_t value;
};

/* By the number of the job. Each leads a process group, which may outlast it. */
static struct job {
	pid_t pid;
	bool running;
} *jobs;
static uint32_t job_count;

static int fail(const char *what)
{
	builtin_error("%s: %s", what, strerror(errno));
	return EXECUTION_FAILURE;
}

static bool read_whole(int fd, void *into, size_t len)
{
	for (ssize_t got; len; len -= got, into += got) {
		got = read(fd, into, len);
		if (got <= 0)
			return false;
	}
	return true;
}

/* The agent may be the first process, and then it inherits others too. */
static void report_ends(int port, int ends)
{
	struct signalfd_siginfo unused;
	int status;
	pid_t pid;

	read_whole(ends, &unused, sizeof(unused));
	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		for (uint32_t job = job_count; job--;) {
			if (!jobs[job].running || jobs[job].pid != pid)
				continue;
			jobs[job].running = false;
			dprintf(port, "%u %d\n", job,
				WIFEXITED(status) ? WEXITSTATUS(status) : KILLED + WTERMSIG(status));
			break;
		}
	}
}

static void become_job(uint32_t job, char *script)
{
	char path[sizeof("/share/4294967295.out")];
	int output;

	snprintf(path, sizeof(path), "/share/%u.out", job);
	output = open(path, O_WRONLY | O_CREAT, 0644);
	if (output < 0 || dup2(output, STDOUT_FILENO) < 0 || dup2(output, STDERR_FILENO) < 0)
		_exit(NOT_STARTED);
	close(output);
	dollar_dollar_pid = getpid();
	bind_variable("REPLY", script, 0);
}

/* Returns as fork() does. */
static pid_t start(int port, const struct request *request)
{
	char *script = xmalloc(request->value + 1);
	pid_t pid = read_whole(port, script, request->value) ? fork() : -1;

	script[request->value] = '\0';
	/* In both processes, since either may run first. */
	if (pid >= 0)
		setpgid(pid, 0);
	if (!pid)
		become_job(request->job, script);
	xfree(script);
	jobs = xrealloc(jobs, (request->job + 1) * sizeof(*jobs));
	for (; job_count <= request->job; job_count++)
		jobs[job_count] = (struct job) { 0 };
	jobs[request->job] = (struct job) { pid, pid > 0 };
	if (pid < 0)
		dprintf(port, "%u %d\n", request->job, NOT_STARTED);
	return pid;
}

/* Returns only in a job's process, or if the host has gone. */
static bool serve(int port, int ends)
{
	struct pollfd inputs[] = { { ends, POLLIN }, { port, POLLIN } };
	struct request request;

	for (;;) {
		if (poll(inputs, 2, -1) < 0)
			continue;
		if (inputs[0].revents)
			report_ends(port, ends);
		if (!inputs[1].revents)
			continue;
		if (!read_whole(port, &request, sizeof(request)))
			return false;
		if (!request.is_signal && !start(port, &request))
			return true;
		if (request.is_signal && request.job < job_count && jobs[request.job].pid > 0)
			kill(-jobs[request.job].pid, (int)request.value);
	}
}

static int fork_jobs(WORD_LIST *words)
{
	int port = words ? open(words->word->word, O_RDWR) : -1, ends;
	sigset_t child, before;
	bool is_job;

	if (port < 0)
		return fail("the host's port");
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child, &before);
	ends = signalfd(-1, &child, 0);
	dprintf(port, "0 0\n");
	is_job = ends >= 0 && serve(port, ends);
	close(ends);
	close(port);
	sigprocmask(SIG_SETMASK, &before, NULL);
	return is_job ? EXECUTION_SUCCESS : fail("serving the host");
}

static int with_file(WORD_LIST *words, int (*action)(int fd))
{
	const char *path = words ? words->word->word : "";
	int fd = open(path, O_RDONLY), result;

	if (fd < 0)
		return fail(path);
	result = action(fd) ? fail(path) : EXECUTION_SUCCESS;
	close(fd);
	return result;
}

static int enter(int fd)
{
	return setns(fd, CLONE_NEWNET);
}

static int enter_namespace(WORD_LIST *words)
{
	return with_file(words, enter);
}

static int use_new_entropy(int fd)
{
	return ioctl(fd, RNDRESEEDCRNG);
}

static int reseed(WORD_LIST *words)
{
	return with_file(words, use_new_entropy);
}

#define BUILTIN(name, function, usage, help) \
	struct builtin name##_struct = { #name, function, BUILTIN_ENABLED, \
					 (char *const[]) { help, NULL }, #name " " usage }

BUILTIN(fork_jobs, fork_jobs, "PORT", "Return in a new process for each job, with it in REPLY.");
BUILTIN(setns, enter_namespace, "PATH", "Enter a network namespace.");
BUILTIN(reseed, reseed, "/dev/urandom", "Make the kernel use what was written there at once.");
