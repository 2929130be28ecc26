/* SPDX-License-Identifier: GPL-2.0-or-later */
/* `ibgwctl status` shows what the doctor sees without probing. As there, nothing is freed. */
#ifndef IBGW_IBGWCTL_STATUS_STATUS_H
#define IBGW_IBGWCTL_STATUS_STATUS_H

#include "doctor/doctor.h"

/* summary.c */
struct json_object *status_summary(void);

/* screen.c */
void status_print(struct json_object *summary);

#endif /* IBGW_IBGWCTL_STATUS_STATUS_H */
