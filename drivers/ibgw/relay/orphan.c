// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The end of sessions that must not look orderly to their hosts. ib_cm sends a DREQ or a DREP when
 * an ID is destroyed, and answers a DREQ if there is no ID. So the ID stays for its time, even if
 * the relay goes, and a rejection comes before its end.
 */
#include <linux/delay.h>

#include "session.h"

#define REAP_PAUSE	HZ

static DEFINE_SPINLOCK(orphans_lock);	/* guards the list, with bottom halves off */
static LIST_HEAD(orphans);

static void reap(struct work_struct *work);
static DECLARE_DELAYED_WORK(reaper, reap);

static void release(struct list_head *list)
{
	struct ibgw_session *session, *next;

	if (list_empty(list))
		return;
	list_for_each_entry(session, list, orphan)
		ibgw_reject_late(session->cm_id, session->port, &session->path);
	msleep(IBGW_REJECT_LEAD_MS);
	list_for_each_entry_safe(session, next, list, orphan) {
		ib_destroy_cm_id(session->cm_id);
		kfree_rcu(session, rcu);
	}
}

static void reap(struct work_struct *work)
{
	struct ibgw_session *session, *next;
	LIST_HEAD(due);

	spin_lock_bh(&orphans_lock);
	list_for_each_entry_safe(session, next, &orphans, orphan)
		if (time_after_eq(jiffies, session->free_time))
			list_move(&session->orphan, &due);
	if (!list_empty(&orphans))
		queue_delayed_work(ibgw_relay_queue, &reaper, REAP_PAUSE);
	spin_unlock_bh(&orphans_lock);
	release(&due);
}

/* Takes a session that has parted and left its dock, which it will not touch again. */
void ibgw_orphan_adopt(struct ibgw_session *session)
{
	session->port = session->dock->port;
	spin_lock_bh(&orphans_lock);
	list_add(&session->orphan, &orphans);
	queue_delayed_work(ibgw_relay_queue, &reaper, REAP_PAUSE);
	spin_unlock_bh(&orphans_lock);
}

/* No ID may outlive its device, which has no dock any more. */
void ibgw_orphans_evict(struct ib_device *device)
{
	struct ibgw_session *session, *next;
	LIST_HEAD(evicted);

	spin_lock_bh(&orphans_lock);
	list_for_each_entry_safe(session, next, &orphans, orphan)
		if (session->cm_id->device == device)
			list_move(&session->orphan, &evicted);
	spin_unlock_bh(&orphans_lock);
	/* It may have taken some of the device's. */
	flush_work(&reaper.work);
	release(&evicted);
}

/* After every device's have been evicted. */
void ibgw_orphans_exit(void)
{
	cancel_delayed_work_sync(&reaper);
}
