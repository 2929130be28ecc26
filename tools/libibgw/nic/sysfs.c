// SPDX-License-Identifier: GPL-2.0-or-later
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "file/line.h"
#include "sysfs.h"

/* SYSFS_PATH is rdma-core's variable, for a /sys that is mounted elsewhere. */
struct ibgw_path ibgw_nic_path(const struct ibgw_link *nic, const char *file)
{
	struct ibgw_path path;

	snprintf(path.chars, sizeof(path.chars), "%s/bus/%s/devices/%s/%s",
		 getenv("SYSFS_PATH") ?: "/sys", nic->bus, nic->device, file);
	return path;
}

/* The file's first line, or an empty one. */
static struct ibgw_word read_word(const char *directory, const char *name)
{
	struct ibgw_word word = {};
	struct ibgw_path path;

	snprintf(path.chars, sizeof(path.chars), "%s%s", directory, name);
	ibgw_line_read(AT_FDCWD, path.chars, word.chars, sizeof(word.chars));
	return word;
}

static bool reads(const char *directory, const char *name, const char *text)
{
	return !strcmp(read_word(directory, name).chars, text);
}

struct ibgw_word ibgw_nic_driver(const struct ibgw_link *nic)
{
	struct ibgw_path target = {};
	struct ibgw_word driver = {};

	if (*nic->device && readlink(ibgw_nic_path(nic, "driver").chars, target.chars,
				     sizeof(target.chars) - 1) > 0)
		snprintf(driver.chars, sizeof(driver.chars), "%s", basename(target.chars));
	return driver;
}

bool ibgw_nic_has_vfs(const struct ibgw_link *nic)
{
	return strtoul(read_word(ibgw_nic_path(nic, "sriov_numvfs").chars, "").chars, NULL, 10);
}

static bool any_port(const struct ibgw_link *nic, const char *pattern, bool (*test)(const char *))
{
	bool found = false;
	glob_t ports;

	if (!*nic->device || glob(ibgw_nic_path(nic, pattern).chars, GLOB_MARK, NULL, &ports))
		return false;
	for (size_t i = 0; i < ports.gl_pathc && !found; i++)
		found = test(ports.gl_pathv[i]);
	globfree(&ports);
	return found;
}

/*
 * With RoCE off, mlx5 still has an Ethernet port, but one without a GID table. A table starts with
 * an entry for each version of RoCE, except on a bond's backup slave, where it is empty. An iWARP
 * device is no CA, and rxe, whose UDP socket lets forwarded packets pass, names its parent.
 */
static bool is_roce_v2(const char *port)
{
	return reads(port, "link_layer", "Ethernet") && reads(port, "../../node_type", "1: CA") &&
	       reads(port, "../../parent", "") && !reads(port, "gids/0", "") &&
	       (!reads(port, "gid_attrs/types/0", "IB/RoCE v1") ||
		reads(port, "gid_attrs/types/1", "RoCE v2"));
}

static bool is_infiniband(const char *port)
{
	return reads(port, "link_layer", "InfiniBand");
}

bool ibgw_nic_has_roce(const struct ibgw_link *nic)
{
	return any_port(nic, "infiniband/*/ports/*", is_roce_v2);
}

bool ibgw_nic_driver_has_infiniband(const struct ibgw_link *nic)
{
	return any_port(nic, "driver/*/infiniband/*/ports/*", is_infiniband);
}
