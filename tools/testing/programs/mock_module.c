// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Preloaded into ibgwd, this answers in the module's place, so that no request reaches the kernel.
 * There are eight gateways, mock1 to mock8, with all the peers that fit, and mock1 has all the flows.
 * A change succeeds and changes nothing, except that a relay is always too busy to be removed.
 *
 * In the directory $MOCK_MODULE, the file `namespace` stands for the configuration's lock. If there
 * is a file `flows`, `gateways` or `peer-changes`, those requests wait until they can lock it.
 */
#undef _FORTIFY_SOURCE
#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/ibgw.h>
#include <net/if.h>
#include <netlink/genl/ctrl.h>
#include <netlink/genl/genl.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define FAMILY		1000
#define GATEWAYS	8
#define PEERS		1024
#define FLOWS		16384
#define STRIDE		7919	/* odd, so the flows' sizes are 0 to FLOWS - 1 in another order */

/* The thread's last request. */
static __thread struct {
	uint8_t command;
	bool dump;
	uint32_t gateway, row, rows;
} asked;

static int open_file(const char *name)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", getenv("MOCK_MODULE"), name);
	return openat(AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
}

int open(const char *path, int flags, ...)
{
	va_list values;
	int mode;

	va_start(values, flags);
	mode = flags & O_CREAT ? va_arg(values, int) : 0;
	va_end(values);
	return strstr(path, "/ns/net") ? open_file("namespace") :
					 openat(AT_FDCWD, path, flags, mode);
}

int stat(const char *path, struct stat *status)
{
	return fstatat(AT_FDCWD, strcmp(path, "/sys/module/ibgw") ? path : "/", status, 0);
}

unsigned int if_nametoindex(const char *name)
{
	return strncmp(name, "mock", strlen("mock")) ? 0 : strtoul(name + strlen("mock"), NULL, 10);
}

char *if_indextoname(unsigned int index, char name[IF_NAMESIZE])
{
	snprintf(name, IF_NAMESIZE, "mock%u", index);
	return name;
}

int genl_ctrl_resolve(struct nl_sock *socket, const char *name)
{
	return FAMILY;
}

int genl_ctrl_resolve_grp(struct nl_sock *socket, const char *family, const char *group)
{
	return -NLE_OBJ_NOTFOUND;
}

/* What is asked of rtnetlink has no replies. */
int nl_recvmsgs_default(struct nl_sock *socket)
{
	return 0;
}

static uint32_t await_rows(const char *gate, uint32_t rows)
{
	int fd = open_file(gate);

	if (fd >= 0) {
		flock(fd, LOCK_SH);
		close(fd);
	}
	return rows;
}

static uint32_t count_rows(void)
{
	switch (asked.command) {
	case IBGW_CMD_GATEWAY_GET:
		return await_rows("gateways", asked.dump ? GATEWAYS : 1);
	case IBGW_CMD_FLOW_GET:
		return await_rows("flows", asked.gateway == 1 ? FLOWS : 0);
	case IBGW_CMD_PEER_NEW:
	case IBGW_CMD_PEER_DEL:
		return await_rows("peer-changes", 0);
	case IBGW_CMD_PEER_GET:
		return PEERS;
	case IBGW_CMD_PARTITION_GET:
		return 1;
	default:
		return !asked.dump;
	}
}

int nl_send_auto(struct nl_sock *socket, struct nl_msg *request)
{
	struct nlmsghdr *header = nlmsg_hdr(request);
	struct nlattr *gateway;

	memset(&asked, 0, sizeof(asked));
	if (header->nlmsg_type != FAMILY)
		return 0;
	gateway = nlmsg_find_attr(header, GENL_HDRLEN, IBGW_A_IFINDEX);
	asked.command = genlmsg_hdr(header)->cmd;
	asked.dump = header->nlmsg_flags & NLM_F_DUMP;
	asked.gateway = gateway ? nla_get_u32(gateway) : 0;
	asked.rows = count_rows();
	return 0;
}

static void put_row(struct nl_msg *reply, uint32_t row)
{
	uint32_t address = htonl(0x0a000001 + row), gateway = asked.gateway ?: row + 1;
	char name[IF_NAMESIZE];

	genlmsg_put(reply, 0, 0, FAMILY, 0, 0, asked.command, IBGW_FAMILY_VERSION);
	switch (asked.command) {
	case IBGW_CMD_GATEWAY_GET:
		nla_put_u32(reply, IBGW_A_IFINDEX, gateway);
		nla_put_string(reply, IBGW_A_NAME, if_indextoname(gateway, name));
		break;
	case IBGW_CMD_FLOW_GET:
		nla_put_u32(reply, IBGW_A_SOURCE, address);
		nla_put_u32(reply, IBGW_A_DESTINATION, address);
		nla_put_u32(reply, IBGW_A_QPN, row);
		nla_put_u64(reply, IBGW_A_BYTES, row * STRIDE % FLOWS);
		break;
	case IBGW_CMD_PEER_GET:
		nla_put_u32(reply, IBGW_A_ADDRESS, address);
		nla_put_u32(reply, IBGW_A_PEER_STATE, row % 4 == 0);
		break;
	case IBGW_CMD_PARTITION_GET:
		nla_put_u16(reply, IBGW_A_PKEY, 0x7fff);
		break;
	default:
		break;
	}
}

int nl_recv(struct nl_sock *socket, struct sockaddr_nl *sender, unsigned char **buffer,
	    struct ucred **credentials)
{
	struct nl_msg *reply = nlmsg_alloc();
	int len, err = asked.command == IBGW_CMD_RELAY_DEL ? -EBUSY : 0;

	if (asked.row < asked.rows)
		put_row(reply, asked.row++);
	else
		*(int *)nlmsg_data(nlmsg_put(reply, 0, 0, NLMSG_DONE, sizeof(err), 0)) = err;
	len = (int)nlmsg_hdr(reply)->nlmsg_len;
	*buffer = memcpy(malloc(len), nlmsg_hdr(reply), len);
	*sender = (struct sockaddr_nl){};
	nlmsg_free(reply);
	return len;
}
