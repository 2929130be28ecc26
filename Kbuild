# SPDX-License-Identifier: GPL-2.0-or-later
obj-m := ibgw.o

ibgw-sources := main trace \
	$(addprefix wire/, cm crc dcqcn drop frame opcode packet pause queue template translate) \
	$(addprefix link/, carrier crc32 lanes link pool receive skb stats timing training transmit) \
	$(addprefix mgmt/, agent directed keys lanes node pma port_info sa_client sma) \
	$(addprefix transport/, acknowledge defer jobs requester responder response timeout \
				transport) \
	$(addprefix hca/, access ah congestion cq device engine modify mr multicast mw packets \
			  port qp query receive_queue ring send_queue) \
	$(addprefix switch/, cable fabric forward manage queue topology trap) \
	$(addprefix qos/, dcb netdev obey plan pushback qdisc qos uplink) \
	$(patsubst $(src)/drivers/ibgw/%.c,%,$(sort $(wildcard $(src)/drivers/ibgw/gateway/*.c))) \
	$(patsubst $(src)/drivers/ibgw/%.c,%,$(sort $(wildcard $(src)/drivers/ibgw/relay/*.c))) \
	$(addprefix netlink/, capture congestion event family gateway host message partition peer \
			      port qos relay share shortcut telemetry uplink)
ibgw-y := $(patsubst %,drivers/ibgw/%.o,$(ibgw-sources))

# Stable kernels gain backports, so look for each feature and not at the version. Debian keeps the
# shared headers apart from the build directory; srctree names them.
ibgw-have = $(shell grep -qs -- '$(2)' $(srctree)/include/$(3) && echo -DHAVE_$(1))
ibgw-features := \
	$(call ibgw-have,LINUX_UNALIGNED_H,get_unaligned,linux/unaligned.h) \
	$(call ibgw-have,PAGE_POOL_HELPERS_H,page_pool,net/page_pool/helpers.h) \
	$(call ibgw-have,NAME_ASSIGNED_BY_USER,ib_mark_name_assigned_by_user,rdma/ib_verbs.h) \
	$(call ibgw-have,ALLOC_NETDEV_DUMMY,alloc_netdev_dummy,linux/netdevice.h) \
	$(call ibgw-have,ATOMIC_WRITE,IB_WR_ATOMIC_WRITE,rdma/ib_verbs.h) \
	$(call ibgw-have,SPEED_XDR,IB_SPEED_XDR,rdma/ib_verbs.h) \
	$(call ibgw-have,GENL_INFO_DUMP,genl_info_dump,net/genetlink.h) \
	$(call ibgw-have,NETNS_LOCAL_FEATURE,NETIF_F_NETNS_LOCAL,linux/netdev_features.h) \
	$(call ibgw-have,LLTX_FEATURE,NETIF_F_LLTX,linux/netdev_features.h) \
	$(call ibgw-have,MODULE_ALIAS_NET_SCH,MODULE_ALIAS_NET_SCH,net/pkt_sched.h) \
	$(call ibgw-have,NETNS_IMMUTABLE,netns_immutable,linux/netdevice.h) \
	$(call ibgw-have,UNSIGNED_PATH_COUNT,unsigned int num_prs,rdma/ib_sa.h) \
	$(shell grep -A1 'int ..create_cq.' $(srctree)/include/rdma/ib_verbs.h | \
		grep -q uverbs_attr_bundle && echo -DHAVE_CREATE_CQ_BUNDLE)

ccflags-y := -I$(src)/drivers/ibgw -I$(src)/include -include $(src)/include/ibgw_compat.h \
	$(ibgw-features)

# For the lab only.
ifeq ($(IBGW_DEBUG),y)
GCOV_PROFILE := y
ibgw-y += tools/lab/kernel/starve.o $(patsubst %,kunit/%.o, \
	dcqcn gateway hca limits link mgmt partitions properties pushback qos switch transport wire)
ldflags-y := $(addprefix --wrap=,$(shell sed -n 's/^STARVE[A-Z_]*.\([a-z0-9_]*\),.*/\1/p' \
	$(src)/tools/lab/kernel/starve.c))
endif
obj-$(IBGW_VALVE) += ibgw_valve.o
ibgw_valve-y := tools/bench/valve/profile.o tools/bench/valve/valve.o
obj-$(IBGW_LAB) += ibgw_stale_int3.o
ibgw_stale_int3-y := tools/lab/kernel/stale_int3.o
