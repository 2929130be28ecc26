// SPDX-License-Identifier: GPL-2.0-or-later
/* A NIC's enable_roce parameter, its eswitch's mode, and reloading its driver. */
#include <errno.h>
#include <linux/devlink.h>
#include <netlink/genl/genl.h>

#include "release.h"

static struct nl_msg *request_about(const struct ibgw_link *nic, bool parameter)
{
	struct nl_msg *request = request_new();

	nla_put_string(request, DEVLINK_ATTR_BUS_NAME, nic->bus);
	nla_put_string(request, DEVLINK_ATTR_DEV_NAME, nic->device);
	if (parameter)
		nla_put_string(request, DEVLINK_ATTR_PARAM_NAME, "enable_roce");
	return request;
}

/* A value that is only permanent would need a reboot. A true one is a flag. */
static void read_values(struct nlmsghdr *message, void *context)
{
	struct nlattr *nest = nlmsg_find_attr(message, GENL_HDRLEN, DEVLINK_ATTR_PARAM), *value;
	struct nlattr *values = attribute_in(nest, DEVLINK_ATTR_PARAM_VALUES_LIST);
	struct roce_parameter *parameter = context;
	int left;

	if (!values)
		return;
	nla_for_each_nested(value, values, left) {
		uint64_t mode =
			attribute_number(attribute_in(value, DEVLINK_ATTR_PARAM_VALUE_CMODE));

		if (mode == DEVLINK_PARAM_CMODE_PERMANENT || parameter->runtime)
			continue;
		parameter->exists = true;
		parameter->enabled = attribute_in(value, DEVLINK_ATTR_PARAM_VALUE_DATA);
		parameter->runtime = mode == DEVLINK_PARAM_CMODE_RUNTIME;
	}
}

/* The kernel says EINVAL of a parameter that the device lacks. */
int devlink_read_roce(struct ibgw_client *devlink, const struct ibgw_link *nic,
		      struct roce_parameter *parameter)
{
	int err = ibgw_send(devlink, request_about(nic, true), DEVLINK_CMD_PARAM_GET, 0,
			    read_values, parameter);

	return err == -EINVAL ? 0 : err;
}

int devlink_set_roce(struct ibgw_client *devlink, const struct ibgw_link *nic,
		     struct roce_parameter parameter)
{
	struct nl_msg *request = request_about(nic, true);

	nla_put_u8(request, DEVLINK_ATTR_PARAM_TYPE, NLA_FLAG);
	nla_put_u8(request, DEVLINK_ATTR_PARAM_VALUE_CMODE,
		   parameter.runtime ? DEVLINK_PARAM_CMODE_RUNTIME :
				       DEVLINK_PARAM_CMODE_DRIVERINIT);
	if (parameter.enabled)
		nla_put_flag(request, DEVLINK_ATTR_PARAM_VALUE_DATA);
	return ibgw_send(devlink, request, DEVLINK_CMD_PARAM_SET, 0, NULL, NULL);
}

static void read_mode(struct nlmsghdr *message, void *switchdev)
{
	struct nlattr *mode = nlmsg_find_attr(message, GENL_HDRLEN, DEVLINK_ATTR_ESWITCH_MODE);

	*(bool *)switchdev = attribute_number(mode) == DEVLINK_ESWITCH_MODE_SWITCHDEV;
}

/* A virtual function has no eswitch, and an old OFED may have no devlink instance. */
int devlink_read_switchdev(struct ibgw_client *devlink, const struct ibgw_link *nic,
			   bool *switchdev)
{
	int err = ibgw_send(devlink, request_about(nic, false), DEVLINK_CMD_ESWITCH_GET, 0,
			    read_mode, switchdev);

	return err == -EOPNOTSUPP || err == -ENODEV ? 0 : err;
}

int devlink_reload(struct ibgw_client *devlink, const struct ibgw_link *nic)
{
	return ibgw_send(devlink, request_about(nic, false), DEVLINK_CMD_RELOAD, 0, NULL, NULL);
}
