# SPDX-License-Identifier: GPL-2.0-or-later
# What every guest needs.

BASH_FLAGS = $(patsubst -I%,-idirafter %,$(shell $(PKG_CONFIG) --cflags bash))
GUEST_PRELOADS = build/tools/keep_channel.so build/tools/second_connect.so

.PHONY: guest-programs
guest-programs: build/tools/agent.so $(GUEST_PRELOADS) build/tools/ibgwctl

# Emulated, it takes longer to load its libraries than to work. Half of them are for libpcap's
# capturing from D-Bus, which it never calls.
build/tools/ibgwctl: $(IBGWCTL)
	@mkdir -p $(@D)
	$(CC) -s -no-pie -o $@ $^ -Wl,--unresolved-symbols=ignore-all -l:libpcap.a -l:libjson-c.a \
		-l:libyaml.a -Wl,--as-needed $(shell $(PKG_CONFIG) --libs $(LIBIBGW_LIBRARIES)) -lm

build/tools/agent.so: tools/lab/agent.c
	@mkdir -p $(@D)
	$(CC) $(TOOL_FLAGS) $(BASH_FLAGS) $(CFLAGS) -shared -o $@ $<

$(GUEST_PRELOADS): build/tools/%.so: tools/lab/%.c
	@mkdir -p $(@D)
	$(CC) $(TOOL_FLAGS) $(CFLAGS) -fPIC -shared -o $@ $<
