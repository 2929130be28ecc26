/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A listening socket and its connections. HTTP has one, and gRPC another. */
#ifndef IBGW_IBGWD_LISTENER_H
#define IBGW_IBGWD_LISTENER_H

#include "ibgwd.h"

#define CROWDED "every connection is at work; see --max-connections"

struct door;

/* Owns @fd, which is also the connection's key, and calls door_leave() before it closes that. */
typedef void door_welcome(int fd, const union address *address);

void door_open(struct door **place, const union address *address, const char *service,
	       door_welcome *welcome);
void door_close(struct door *door);
void door_await_empty(struct door *door, int seconds);
void door_expire(struct door *door);

/* For one connection, from any thread. A key that has left is ignored. */
void door_rename(struct door *door, int key, int new_key);
bool door_begin_work(struct door *door, int key);
void door_progress(struct door *door, int key);
void door_answer(struct door *door, int key);
void door_end_work(struct door *door, int key);
void door_leave(struct door *door, int key);

#endif /* IBGW_IBGWD_LISTENER_H */
