/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_QOS_DCB_H
#define IBGW_QOS_DCB_H

#include "qos.h"

void ibgw_dcb_start(struct ibgw_qos *qos);
bool ibgw_dcb_read_pfc(struct net_device *dev, u8 *priorities);
int ibgw_dcb_write_pfc(struct net_device *dev, u8 priorities);

#endif /* IBGW_QOS_DCB_H */
