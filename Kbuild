# SPDX-License-Identifier: GPL-2.0-or-later
obj-m := ibgw.o

ibgw-sources := $(sort $(wildcard $(addprefix $(src)/drivers/ibgw/,*.c */*.c */*/*.c)))
ibgw-y := $(filter-out %/hca/memory/odp.o,$(ibgw-sources:$(src)/%.c=%.o))
ibgw-$(CONFIG_MMU_NOTIFIER) += drivers/ibgw/hca/memory/odp.o

ccflags-y := -I$(src)/drivers/ibgw -I$(src)/include -I$(obj) -include $(src)/include/ibgw_compat.h

# `make clean` reads this file without the kernel's configuration.
ifdef CONFIG_MODULES
# OFED replaces the RDMA core, and a module loads only beside the one that it was built against.
ibgw-release := $(shell cut -d'"' -f2 $(objtree)/include/generated/utsrelease.h)
ibgw-ofed := $(or $(OFA_DIR),$(shell $(CONFIG_SHELL) $(src)/compat/find-ofed $(ibgw-release)))
ibgw-ofed := $(filter-out none,$(ibgw-ofed))

ifneq ($(ibgw-ofed),)
ifneq ($(words $(wildcard $(addprefix $(ibgw-ofed)/,Module.symvers include/rdma/ib_verbs.h))),2)
$(error OFA_DIR must have Module.symvers and include/rdma, and $(ibgw-ofed) does not)
endif
# These have to come before the kernel's own headers. OFED's need its own compat header.
NOSTDINC_FLAGS += -I$(ibgw-ofed)/include -I$(ibgw-ofed)/include/uapi
ibgw-ofed-compat := $(addprefix -include ,$(wildcard $(ibgw-ofed)/include/linux/compat-2.6.h))
ccflags-y := $(ibgw-ofed-compat) $(ccflags-y)
KBUILD_EXTRA_SYMBOLS += $(ibgw-ofed)/Module.symvers
endif

ibgw-needs := $(addprefix CONFIG_,DCB IPV6 NET_SCHED $(if $(ibgw-ofed),,INFINIBAND))
ibgw-lacks := $(strip $(foreach option,$(ibgw-needs),$(if $($(option)),,$(option))))
ifneq ($(ibgw-lacks),)
$(error Linux $(ibgw-release) was built without $(ibgw-lacks))
endif
endif

# The flags are in the command, so that another kernel or another OFED is probed anew.
quiet_cmd_ibgw_probe = PROBE   $@
      cmd_ibgw_probe = $(CONFIG_SHELL) $(src)/compat/probe $(CC) $(NOSTDINC_FLAGS) $(LINUXINCLUDE) \
	-include $(srctree)/include/linux/compiler_types.h $(ibgw-ofed-compat) $(KBUILD_CPPFLAGS) \
	$(KBUILD_CFLAGS) -DMODULE -DKBUILD_MODNAME='"ibgw"' -DIBGW_FOR=$(ibgw-release) >$@

targets += ibgw_features.h
$(obj)/ibgw_features.h: $(src)/compat/probes.c $(src)/compat/probe \
			$(objtree)/include/generated/autoconf.h \
			$(addsuffix /Module.symvers,$(ibgw-ofed)) FORCE
	$(call if_changed,ibgw_probe)

ifdef IBGW_LAB
include $(src)/tools/lab/kernel/lab.mk
endif

$(addprefix $(obj)/,$(ibgw-y)): $(obj)/ibgw_features.h
