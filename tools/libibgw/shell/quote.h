/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef IBGW_LIBIBGW_SHELL_QUOTE_H
#define IBGW_LIBIBGW_SHELL_QUOTE_H

/*
 * One word for any POSIX shell, in printable ASCII, so that it survives JSON and a terminal. The
 * caller frees it. NULL for lack of memory.
 */
char *ibgw_shell_quote(const char *bytes);

#endif /* IBGW_LIBIBGW_SHELL_QUOTE_H */
