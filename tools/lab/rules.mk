# SPDX-License-Identifier: GPL-2.0-or-later
# What the agent in every guest needs.

BASH_FLAGS = $(patsubst -I%,-idirafter %,$(shell $(PKG_CONFIG) --cflags bash))

.PHONY: guest-programs
guest-programs: build/tools/agent.so

build/tools/agent.so: tools/lab/agent.c
	@mkdir -p $(@D)
	$(CC) $(TOOL_FLAGS) $(BASH_FLAGS) $(CFLAGS) -shared -o $@ $<
