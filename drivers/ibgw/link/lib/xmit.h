/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_LINK_LIB_XMIT_H
#define IBGW_LINK_LIB_XMIT_H

#include <linux/netdevice.h>

void ibgw_xmit_list(struct net_device *dev, struct sk_buff_head *frames);

#endif /* IBGW_LINK_LIB_XMIT_H */
