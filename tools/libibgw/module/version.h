/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The version of the module that is loaded. It needs no library, and never loads the module. */
#ifndef IBGW_LIBIBGW_MODULE_VERSION_H
#define IBGW_LIBIBGW_MODULE_VERSION_H

#include "ibgw_version.h"

/* Returned whole, so that callers need no buffers. */
struct ibgw_module_version {
	char text[64];		/* empty while no module is loaded, or /sys does not show it */
	char warning[256];	/* empty unless it differs from this program's */
};

struct ibgw_module_version ibgw_module_version(void);

#endif /* IBGW_LIBIBGW_MODULE_VERSION_H */
