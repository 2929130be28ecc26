# SPDX-License-Identifier: GPL-2.0-or-later
# The fuzzers. The module's sources are compiled as they are, with the kernel's own headers.
# ibgwlab/fuzz.py sets KERNEL_SOURCE and KERNEL_CONFIGURED.

FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all \
	-fprofile-instr-generate -fcoverage-mapping -ffunction-sections -fdata-sections -fno-pie

# The kernel allows unaligned access, and takes offsets from null pointers.
FUZZ_KERNEL_FLAGS = -std=gnu11 -nostdinc -funsigned-char -fno-strict-aliasing -Wall \
	-Wno-pointer-sign -Wno-address-of-packed-member -fno-sanitize=alignment,null,object-size \
	-D__KERNEL__ -DKBUILD_MODNAME='"ibgw"' -DKBUILD_MODFILE='"ibgw"' -D__KBUILD_MODNAME=ibgw \
	-Idrivers/ibgw -Iinclude -Ibuild/fuzz \
	$(foreach part,arch/x86/include include,$(addprefix -isystem , \
		$(addprefix $(KERNEL_SOURCE)/,$(part) $(part)/uapi) \
		$(addprefix $(KERNEL_CONFIGURED)/, \
			$(part) $(part)/generated $(part)/generated/uapi))) \
	$(addprefix -include ,linux/kconfig.h linux/compiler_types.h)

build/fuzz/ibgw_features.h: compat/probe compat/probes.c
	@mkdir -p $(@D)
	compat/probe clang -ferror-limit=0 $(FUZZ_KERNEL_FLAGS) >$@.new && mv $@.new $@

FUZZED := $(patsubst %.c,build/fuzz/%.o,tools/fuzz/kernel.c $(wildcard drivers/ibgw/wire/*.c) \
	$(wildcard drivers/ibgw/mgmt/*.c) $(patsubst %,drivers/ibgw/gateway/ipoib/%.c,arp ndisc) \
	$(patsubst %,drivers/ibgw/link/%.c,channel flow_control lanes link placement receive send \
		training transmit lib/pieces lib/pool lib/skb lib/stats lib/timing))

build/fuzz/%.o: %.c tools/fuzz/rules.mk build/fuzz/ibgw_features.h
	@mkdir -p $(@D)
	clang $(FUZZ_FLAGS) $(FUZZ_KERNEL_FLAGS) -include ibgw_compat.h -MMD -MP -c -o $@ $<

build/fuzz/linux/%.o: $(KERNEL_SOURCE)/%.c tools/fuzz/rules.mk
	@mkdir -p $(@D)
	clang -O1 -w -fno-pie -ffunction-sections $(FUZZ_KERNEL_FLAGS) -c -o $@ $<

build/fuzz/fuzzed.a: $(FUZZED) $(patsubst %,build/fuzz/linux/%.o,arch/x86/lib/csum-partial_64 \
		arch/x86/lib/csum-wrappers_64 lib/bitrev lib/find_bit lib/string_helpers \
		net/ipv6/addrconf_core)
	rm -f $@ && ar crs $@ $^

# The kernel's functions that do nothing here, and those that no input should reach.
FUZZ_IDLE := __local_bh_enable_ip __netif_napi_del cancel_work_sync do_trace_netlink_extack \
	free_netdev hrtimer_cancel hrtimer_init hrtimer_start_range_ns local_clock mod_timer \
	napi_complete_done napi_disable napi_enable napi_schedule_prep synchronize_net \
	timer_delete_sync
FUZZ_UNREACHED := ___pskb_trim __cpu_possible_mask __napi_alloc_frag_align __napi_schedule \
	__napi_schedule_irqoff __pskb_pull_tail ibgw_xmit_list jiffies_to_msecs mem_section \
	napi_build_skb page_frag_free pcpu_alloc_noprof phys_base pskb_expand_head queue_work_on \
	skb_add_rx_frag_netmem smp_call_function_single_async

.PRECIOUS: build/fuzz/%.o
build/fuzz/%-fuzzer: tools/fuzz/user/entry.c build/fuzz/tools/fuzz/%.o build/fuzz/fuzzed.a
	clang $(FUZZ_FLAGS) -no-pie -Wl,--gc-sections -o $@ $^ -lz \
		$(FUZZ_IDLE:%=-Wl,--defsym=%=fuzz_idle) \
		$(FUZZ_UNREACHED:%=-Wl,--defsym=%=fuzz_unreached)

build/fuzz/config-fuzzer: tools/fuzz/user/config.c $(CONFIG_TEXT_NEEDS)
	@mkdir -p $(@D)
	clang $(FUZZ_FLAGS) -no-pie $(TOOL_FLAGS) -o $@ $(filter %.c %.o,$^) \
		$(shell $(PKG_CONFIG) --libs $(LIBIBGW_LIBRARIES))

# The protocol helpers are built with kernel_api.h instead of the kernel's headers.
$(patsubst %,build/fuzz/%-fuzzer,nvme nfs rping): tools/fuzz/user/helper.c tools/fuzz/rules.mk \
		$(wildcard drivers/ibgw/relay/helper/*.[ch]) drivers/ibgw/wire/base.h \
		tools/include/kernel_api.h
	@mkdir -p $(@D)
	clang $(FUZZ_FLAGS) -no-pie $(TOOL_FLAGS) -Werror -o $@ $(filter %.c,$^)

-include $(shell find build/fuzz -name '*.d' 2>/dev/null)
