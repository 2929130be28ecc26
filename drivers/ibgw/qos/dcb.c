// SPDX-License-Identifier: GPL-2.0-or-later
/* dcbnl, for the `dcb` command, and toward a NIC that has its own PFC. All of it is under RTNL. */
#include "dcb.h"

#include <linux/rtnetlink.h>
#include <net/dcbnl.h>

#define DCBX_MODE (DCB_CAP_DCBX_HOST | DCB_CAP_DCBX_VER_IEEE)

/* dcbnl has no way to pass on a message, so the reason goes to the log. */
static int ibgw_dcb_log_refusal(struct net_device *dev, int err, const char *why)
{
	if (err && why)
		net_warn_ratelimited("%s: DCB setting refused: %s\n", dev->name, why);
	return err;
}

static int ibgw_dcb_apply(struct ibgw_qos *qos, const struct ibgw_qos_settings *settings)
{
	struct netlink_ext_ack extack = {};
	int err = ibgw_qos_apply(qos, settings, &extack);

	return ibgw_dcb_log_refusal(qos->dev, err, extack._msg);
}

static int ibgw_dcb_get_ets(struct net_device *dev, struct ieee_ets *ets)
{
	*ets = ibgw_qos_of(dev)->settings.ets;
	return 0;
}

static int ibgw_dcb_set_ets(struct net_device *dev, struct ieee_ets *ets)
{
	struct ibgw_qos_settings settings = ibgw_qos_of(dev)->settings;

	settings.ets = *ets;
	settings.ets.ets_cap = IBGW_PRIORITIES;
	settings.ets.cbs = 0;
	return ibgw_dcb_apply(ibgw_qos_of(dev), &settings);
}

static int ibgw_dcb_get_pfc(struct net_device *dev, struct ieee_pfc *pfc)
{
	const struct ibgw_qos *qos = ibgw_qos_of(dev);
	int i;

	pfc->pfc_cap = IBGW_PRIORITIES;
	pfc->pfc_en = qos->settings.pfc;
	pfc->delay = qos->settings.delay_bits;
	for (i = 0; i < IBGW_PRIORITIES; i++) {
		pfc->requests[i] =
			ibgw_stats_priority(qos->fabric->stats, i, IBGW_PRIO_PAUSES_SENT);
		pfc->indications[i] = ibgw_stats_priority(qos->fabric->stats, i,
							  IBGW_PRIO_PAUSES_RECEIVED);
	}
	return 0;
}

static int ibgw_dcb_set_pfc(struct net_device *dev, struct ieee_pfc *pfc)
{
	struct ibgw_qos_settings settings = ibgw_qos_of(dev)->settings;

	if (pfc->mbc)
		return ibgw_dcb_log_refusal(dev, -EOPNOTSUPP, "there is no MACsec bypass");
	settings.pfc = pfc->pfc_en;
	settings.delay_bits = pfc->delay;
	return ibgw_dcb_apply(ibgw_qos_of(dev), &settings);
}

/* A buffer whose size is derived shows the largest that its priorities have. */
static int ibgw_dcb_get_buffer(struct net_device *dev, struct dcbnl_buffer *buffer)
{
	const struct ibgw_qos *qos = ibgw_qos_of(dev);
	int i;

	memset(buffer, 0, sizeof(*buffer));
	memcpy(buffer->buffer_size, qos->settings.buffer_sizes, sizeof(buffer->buffer_size));
	for (i = 0; i < IBGW_PRIORITIES; i++) {
		u32 size = ibgw_qos_profile(qos)->queueing.limits[i].size;
		u8 index = qos->settings.priorities[i].buffer;

		buffer->prio2buffer[i] = index;
		buffer->buffer_size[index] = max(buffer->buffer_size[index], size);
		buffer->total_size += size;
	}
	return 0;
}

/* `dcb` writes back the sizes that it has read, and those that were derived must stay so. */
static int ibgw_dcb_set_buffer(struct net_device *dev, struct dcbnl_buffer *buffer)
{
	struct ibgw_qos_settings settings = ibgw_qos_of(dev)->settings;
	struct dcbnl_buffer shown;
	int i;

	ibgw_dcb_get_buffer(dev, &shown);
	for (i = 0; i < IBGW_PRIORITIES; i++) {
		if (buffer->prio2buffer[i] >= IBGW_PRIORITIES)
			return ibgw_dcb_log_refusal(dev, -EINVAL, "there are only eight buffers");
		if (buffer->buffer_size[i] > IBGW_MAX_BUFFER)
			return ibgw_dcb_log_refusal(dev, -EINVAL,
						    "the buffer would be larger than 64 MiB");
		settings.priorities[i].buffer = buffer->prio2buffer[i];
		if (buffer->buffer_size[i] != shown.buffer_size[i])
			settings.buffer_sizes[i] = buffer->buffer_size[i];
	}
	return ibgw_dcb_apply(ibgw_qos_of(dev), &settings);
}

static u8 *ibgw_dcb_find_entries(struct ibgw_qos_settings *settings, const struct dcb_app *app)
{
	if (app->priority >= IBGW_PRIORITIES)
		return NULL;
	if (app->selector == IEEE_8021QAZ_APP_SEL_DSCP && app->protocol < IBGW_DSCPS)
		return &settings->dscp_entries[app->protocol];
	if (app->selector == IEEE_8021QAZ_APP_SEL_ETHERTYPE && !app->protocol)
		return &settings->default_entries;
	return NULL;
}

/* dcbnl's table is only for show: it goes by ifindex, which namespaces share. */
static int ibgw_dcb_change_app(struct net_device *dev, struct dcb_app *app, bool add)
{
	struct ibgw_qos_settings settings = ibgw_qos_of(dev)->settings;
	u8 *entries = ibgw_dcb_find_entries(&settings, app);
	int err, shown = 0;

	if (!entries)
		return ibgw_dcb_log_refusal(dev, -EOPNOTSUPP,
					    "only dscp-prio and default-prio entries are known");
	if (add) {
		shown = dcb_ieee_setapp(dev, app);
		if (shown && shown != -EEXIST)
			return shown;
	}
	*entries = add ? *entries | BIT(app->priority) : *entries & ~BIT(app->priority);
	err = ibgw_dcb_apply(ibgw_qos_of(dev), &settings);
	if (add ? err && !shown : !err)
		dcb_ieee_delapp(dev, app);
	return err;
}

static int ibgw_dcb_set_app(struct net_device *dev, struct dcb_app *app)
{
	return ibgw_dcb_change_app(dev, app, true);
}

static int ibgw_dcb_delete_app(struct net_device *dev, struct dcb_app *app)
{
	return ibgw_dcb_change_app(dev, app, false);
}

static u8 ibgw_dcb_get_dcbx(struct net_device *dev)
{
	return DCBX_MODE;
}

static u8 ibgw_dcb_set_dcbx(struct net_device *dev, u8 mode)
{
	return mode != DCBX_MODE;
}

static const struct dcbnl_rtnl_ops dcb_ops = {
	.ieee_getets = ibgw_dcb_get_ets,
	.ieee_setets = ibgw_dcb_set_ets,
	.ieee_getpfc = ibgw_dcb_get_pfc,
	.ieee_setpfc = ibgw_dcb_set_pfc,
	.ieee_setapp = ibgw_dcb_set_app,
	.ieee_delapp = ibgw_dcb_delete_app,
	.dcbnl_getbuffer = ibgw_dcb_get_buffer,
	.dcbnl_setbuffer = ibgw_dcb_set_buffer,
	.getdcbx = ibgw_dcb_get_dcbx,
	.setdcbx = ibgw_dcb_set_dcbx,
};

/* Once the netdev has its ifindex. dcbnl removes the entries when the netdev goes. */
void ibgw_dcb_start(struct ibgw_qos *qos)
{
	struct dcb_app app = { .selector = IEEE_8021QAZ_APP_SEL_DSCP };

	ASSERT_RTNL();
	qos->dev->dcbnl_ops = &dcb_ops;
	for (app.protocol = 0; app.protocol < IBGW_DSCPS; app.protocol++) {
		if (!qos->settings.dscp_entries[app.protocol])
			continue;
		app.priority = __ffs(qos->settings.dscp_entries[app.protocol]);
		dcb_ieee_setapp(qos->dev, &app);
	}
}

static bool ibgw_dcb_read_nic(struct net_device *dev, struct ieee_pfc *pfc)
{
	const struct dcbnl_rtnl_ops *ops = dev->dcbnl_ops;

	ASSERT_RTNL();
	memset(pfc, 0, sizeof(*pfc));
	return ops && ops->ieee_getpfc && ops->ieee_setpfc && !ops->ieee_getpfc(dev, pfc) &&
	       pfc->pfc_cap;
}

/* Returns false if the NIC has no PFC of its own. */
bool ibgw_dcb_read_pfc(struct net_device *dev, u8 *priorities)
{
	struct ieee_pfc pfc;
	bool capable = ibgw_dcb_read_nic(dev, &pfc);

	*priorities = pfc.pfc_en;
	return capable;
}

/* Only if it differs: many NICs reset their link for it. */
int ibgw_dcb_write_pfc(struct net_device *dev, u8 priorities)
{
	struct ieee_pfc pfc;

	if (!ibgw_dcb_read_nic(dev, &pfc))
		return -EOPNOTSUPP;
	if (pfc.pfc_en == priorities)
		return 0;
	pfc.pfc_en = priorities;
	return dev->dcbnl_ops->ieee_setpfc(dev, &pfc);
}
