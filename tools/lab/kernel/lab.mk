# SPDX-License-Identifier: GPL-2.0-or-later
# What Kbuild adds for the lab's guests.

ibgw_faulty-y := tools/lab/kernel/faulty.o
ibgw_misuse-y := tools/lab/kernel/misuse/rig.o tools/lab/kernel/misuse/trials.o
ibgw_stale_int3-y := tools/lab/kernel/stale_int3.o
ibgw_bench-y := $(patsubst $(src)/%.c,%.o,$(sort $(wildcard $(src)/tools/bench/netdev/*.c)))
$(addprefix $(obj)/,$(ibgw_faulty-y) $(ibgw_misuse-y) $(ibgw_stale_int3-y) $(ibgw_bench-y)): \
	$(obj)/ibgw_features.h

ifdef CONFIG_X86
obj-m += ibgw_stale_int3.o $(if $(CONFIG_KUNIT),ibgw_faulty.o ibgw_misuse.o,ibgw_bench.o)
endif

ifdef CONFIG_UML
obj-m += ibgw_bench.o ibgw_crc32.o
ibgw_crc32-y := tools/lab/kernel/crc32.o tools/lab/kernel/crc32_pclmul.o
$(addprefix $(obj)/,$(ibgw_crc32-y)): $(obj)/ibgw_features.h
AFLAGS_tools/lab/kernel/crc32_pclmul.o := -I$(srctree)
endif

# devlink's calls differ in every kernel, and one kernel is enough for the stand-in NIC.
ifeq ($(VERSION).$(PATCHLEVEL) $(CONFIG_X86) $(CONFIG_NET_DEVLINK),6.12 y y)
obj-m += ibgw_card.o
ibgw_card-y := tools/lab/kernel/card.o
$(obj)/$(ibgw_card-y): $(obj)/ibgw_features.h
endif

ifdef CONFIG_KUNIT
GCOV_PROFILE := y
ibgw-wrappers := $(sort $(wildcard $(addprefix $(src)/tools/lab/kernel/,starve.c strict/*.c)))
ibgw-y += $(patsubst $(src)/%.c,%.o,$(ibgw-wrappers) $(sort $(wildcard $(src)/kunit/*.c)))
LDFLAGS_ibgw.o := $(addprefix --wrap=,$(shell \
	sed -nE 's/^(STARVE|typeof).([a-z0-9_]+).*/\2/p' $(ibgw-wrappers)))
endif

# Reading the kernel's headers is most of the time that a file takes, so it is done once. GCC uses a
# precompiled header only if nothing is included before it, and the macros are the same.
ibgw-precompiled := $(obj)/tools/lab/kernel/precompiled.h
$(addprefix $(obj)/,$(ibgw-y)): $(ibgw-precompiled).gch
$(addprefix $(obj)/,$(ibgw-y)): private NOSTDINC_FLAGS += -Winvalid-pch -include $(ibgw-precompiled)
$(addprefix $(obj)/,$(ibgw-y)) $(ibgw-precompiled).gch: private basename_flags :=

# compiler-version.h refuses to be included twice.
quiet_cmd_ibgw_precompile = PCH     $@
      cmd_ibgw_precompile = $(CC) -x c-header -o $@ $< \
	$(subst -include $(srctree)/include/linux/compiler-version.h,,$(c_flags))

targets += tools/lab/kernel/precompiled.h.gch
$(ibgw-precompiled).gch: private part-of-module := y
$(ibgw-precompiled).gch: private modname := ibgw
$(ibgw-precompiled).gch: $(src)/tools/lab/kernel/precompiled.h $(obj)/ibgw_features.h FORCE
	$(call if_changed_dep,ibgw_precompile)
