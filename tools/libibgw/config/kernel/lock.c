// SPDX-License-Identifier: GPL-2.0-or-later
/* Taking turns at the namespace's configuration, so that nobody sees one that is half applied. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/file.h>
#include <unistd.h>

#include "kernel.h"

#define NAMESPACE	"/proc/thread-self/ns/net"
#define LOCK_WAIT_S	60
#define LOCK_POLL_US	20000
#define COPIED	1

/* What there was before the apply that a thread of this program is making, or NULL. */
static const struct config *published;
/* Guards that pointer, and keeps what it points to from being freed. */
static pthread_rwlock_t published_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

/* Under the lock. Until it is called with NULL, the program's readers get a copy of @former. */
void config_publish(const struct config *former)
{
	pthread_rwlock_wrlock(&published_lock);
	published = former;
	pthread_rwlock_unlock(&published_lock);
}

/* Returns COPIED, zero if nothing is published, or a negative errno. */
static int copy_published(struct config *copy)
{
	int result = 0;

	pthread_rwlock_rdlock(&published_lock);
	if (published) {
		for_each_item(item, published)
			result = result ?: config_add(copy, item);
		result = result ?: COPIED;
	}
	pthread_rwlock_unlock(&published_lock);
	return result;
}

/*
 * flock() lets readers that overlap keep a writer out for good. So a writer shows that it waits by
 * a record lock, which is apart from flock()'s, and readers give way. Returns an errno.
 */
static int try_lock(int fd, int operation)
{
	struct flock mark = { .l_type = operation == LOCK_EX ? F_RDLCK : F_WRLCK };

	if (operation == LOCK_EX)
		fcntl(fd, F_OFD_SETLK, &mark);
	else if (!fcntl(fd, F_OFD_GETLK, &mark) && mark.l_type != F_UNLCK)
		return EWOULDBLOCK;
	return flock(fd, operation | LOCK_NB) ? errno : 0;
}

static int notify(struct ibgw_client *client, enum ibgw_lock_step step)
{
	return client->on_lock ? client->on_lock(client, step) : 0;
}

/* A reader brings a @copy to fill, and may return COPIED without the lock. */
static int await_lock(struct ibgw_client *client, int fd, struct config *copy)
{
	for (int tries = 0; tries < LOCK_WAIT_S * (1000000 / LOCK_POLL_US); tries++) {
		int result, code = try_lock(fd, copy ? LOCK_SH : LOCK_EX);

		if (!code)
			return notify(client, IBGW_LOCK_TAKEN);
		if (code != EWOULDBLOCK)
			return ibgw_fail(client, code, "cannot lock " NAMESPACE ": %s",
					 strerror(code));
		result = (copy ? copy_published(copy) : 0) ?: notify(client, IBGW_LOCK_AWAITED);
		if (result)
			return result;
		usleep(LOCK_POLL_US);
	}
	return ibgw_fail(client, EBUSY,
			 "the configuration has been locked for %d s; `lslocks` says by whom",
			 LOCK_WAIT_S);
}

/* The lock is the namespace itself, so it needs no writable place. */
static int open_lock(struct ibgw_client *client)
{
	int fd = open(NAMESPACE, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return ibgw_fail(client, errno, "cannot lock " NAMESPACE ": %s", strerror(errno));
	return fd;
}

void config_unlock(struct ibgw_client *client, int lock)
{
	notify(client, IBGW_LOCK_DONE);
	close(lock);
}

/* For making changes. Returns what to give to config_unlock(), or a negative errno. */
int config_lock(struct ibgw_client *client)
{
	int lock = open_lock(client);
	int err = lock < 0 ? 0 : await_lock(client, lock, NULL);

	if (err)
		config_unlock(client, lock);
	return err ?: lock;
}

/* Like config_read(), but never from the middle of an apply. */
int config_read_whole(struct config *present)
{
	int result, lock = open_lock(present->client);

	if (lock < 0)
		return lock;
	result = await_lock(present->client, lock, present) ?: config_read(present);
	config_unlock(present->client, lock);
	return result == COPIED ? 0 : result;
}
