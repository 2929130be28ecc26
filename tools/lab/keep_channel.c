// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Loaded into rping, which closes its event channel on its way out while another thread still
 * reads it. If that thread is between two reads, it ends a good run with status 255.
 */
#include <rdma/rdma_cma.h>

void rdma_destroy_event_channel(struct rdma_event_channel *channel)
{
}
