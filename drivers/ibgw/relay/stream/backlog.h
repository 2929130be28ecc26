/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_RELAY_STREAM_BACKLOG_H
#define IBGW_RELAY_STREAM_BACKLOG_H

#include "stream.h"

void ibgw_backlog_init(struct ibgw_backlog *backlog);
enum ibgw_drop ibgw_backlog_add(struct ibgw_session *session, struct sk_buff *skb);
void ibgw_backlog_job_started(struct ibgw_stream *stream);
void ibgw_backlog_job_done(struct ibgw_stream *stream);
bool ibgw_backlog_poll(struct ibgw_stream *stream, int budget);
void ibgw_backlog_purge(struct ibgw_stream *stream);

#endif /* IBGW_RELAY_STREAM_BACKLOG_H */
