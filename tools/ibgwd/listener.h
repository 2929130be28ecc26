/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A listening socket and its connections. HTTP has one, and gRPC another. */
#ifndef IBGW_IBGWD_LISTENER_H
#define IBGW_IBGWD_LISTENER_H

#include "ibgwd.h"

#define ALL_BUSY "every connection is at work; see --max-connections"

struct listener;

/* Owns @fd, which is also the connection's key, and calls conn_remove() before it closes that. */
typedef void accept_handler(int fd, const union address *address);

void listener_open(struct listener **place, const union address *address, const char *service,
		   accept_handler *on_accept);
void listener_close(struct listener *listener);
void listener_await_empty(struct listener *listener, int seconds);
void listener_expire(struct listener *listener);

/* For one connection, from any thread. A key that has been removed is ignored. */
void conn_set_key(struct listener *listener, int key, int new_key);
bool conn_begin_work(struct listener *listener, int key);
void conn_note_progress(struct listener *listener, int key);
void conn_begin_response(struct listener *listener, int key);
void conn_end_work(struct listener *listener, int key);
void conn_remove(struct listener *listener, int key);

#endif /* IBGW_IBGWD_LISTENER_H */
