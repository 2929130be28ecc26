/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The version of the module, the programs and the packages. Raise it in the first commit after a
 * release. In a package's sources, tools/packaging/sources.sh appends the commit.
 */
#ifndef IBGW_VERSION_H
#define IBGW_VERSION_H

#define IBGW_VERSION "0.2"

#endif /* IBGW_VERSION_H */
