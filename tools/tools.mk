# SPDX-License-Identifier: GPL-2.0-or-later
# The programs in user space. Their objects go to build/user, apart from the module's.

CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
LIBIBGW_LIBRARIES := libnl-genl-3.0 libnl-route-3.0 json-c yaml-0.1
IBGWCTL_LIBRARIES := $(LIBIBGW_LIBRARIES) libpcap
VALIDATE_LIBRARIES := json-c librdmacm libibverbs
TOOL_LIBRARIES := $(IBGWCTL_LIBRARIES) $(VALIDATE_LIBRARIES)
TOOL_FLAGS = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Wno-unused-parameter -Wno-sign-compare \
	-Wno-missing-field-initializers -fno-strict-aliasing \
	-Idrivers/ibgw -Iinclude/uapi -Itools/include \
	-iquote include -iquote tools/libibgw -iquote tools/ibgwctl -iquote tools/ibgwd \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors --cflags $(TOOL_LIBRARIES)))

objects = $(patsubst %.c,build/user/%.o,$(wildcard $(1)))
WIRE_SOURCES := $(wildcard drivers/ibgw/wire/*.c) tools/include/kernel_api.c
WIRE := $(call objects,$(WIRE_SOURCES))
LIBIBGW := $(call objects,tools/libibgw/*/*.c tools/libibgw/config/*/*.c)
# The configuration's parser, to be compiled anew, without any of what asks the kernel.
CONFIG_TEXT_NEEDS := $(wildcard tools/libibgw/config/*.[ch] tools/libibgw/config/file/*.[ch]) \
	$(call objects,$(patsubst %,tools/libibgw/netlink/%.c,client listings rows service)) \
	$(wildcard tools/libibgw/netlink/*.h tools/include/*.h)

TOOLS := tools/ibgwctl/ibgwctl tools/validate/ibgw-validate
tools: $(TOOLS)

.PHONY: tool-libraries tool-flags test-programs
tool-libraries:
	@$(PKG_CONFIG) --exists $(TOOL_LIBRARIES) || $(LAB) setup build

tool-flags:
	@echo $(TOOL_FLAGS) $(BASH_FLAGS) $(MPI_FLAGS)

build/user/%.o: %.c tools/tools.mk | tool-libraries
	@mkdir -p $(@D)
	$(CC) $(TOOL_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

IBGWCTL := $(call objects,tools/ibgwctl/*.c tools/ibgwctl/*/*.c tools/ibgwctl/doctor/*/*.c) \
	$(LIBIBGW) $(WIRE)
tools/ibgwctl/ibgwctl: $(IBGWCTL)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(shell $(PKG_CONFIG) --libs $(IBGWCTL_LIBRARIES)) -lm

tools/validate/ibgw-validate: $(call objects,tools/validate/*.c tools/libibgw/module/*.c) \
			      $(call objects,tools/libibgw/file/*.c) $(WIRE)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(shell $(PKG_CONFIG) --libs $(VALIDATE_LIBRARIES)) -lm

# What only the tests and the benchmarks need.
build/tools/wire-bench: $(call objects,tools/bench/programs/wire.c) $(WIRE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lisal

build/tools/flows: $(call objects,tools/bench/programs/flows.c) $(WIRE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -libverbs

build/tools/frame-storm: $(call objects,tools/testing/programs/frame_storm.c) $(WIRE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

build/tools/echo-bench build/tools/bulk-bench: build/tools/%-bench: \
		build/user/tools/bench/programs/%.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lrdmacm -libverbs

build/tools/accesses.so: tools/bench/programs/accesses.c
	@mkdir -p $(@D)
	$(CC) $(TOOL_FLAGS) $(CFLAGS) -shared -fPIC -o $@ $<

build/tools/wire-filter: tools/testing/programs/wire_filter.c $(WIRE_SOURCES) \
			 $(wildcard drivers/ibgw/wire/*.h tools/include/*.h)
	@mkdir -p $(@D)
	$(CC) $(TOOL_FLAGS) $(CFLAGS) -fsanitize=address,undefined -fno-sanitize=alignment \
		-fno-sanitize-recover=all -o $@ $(filter %.c,$^)

test-programs: $(addprefix build/tools/,wire-filter flows frame-storm accesses.so) \
	       $(patsubst tools/testing/programs/verbs_%.c,build/tools/verbs-%, \
			  $(wildcard tools/testing/programs/verbs_*.c))

.PRECIOUS: build/user/%.o
build/tools/verbs-%: build/user/tools/testing/programs/verbs_%.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ -lrdmacm -libverbs

include $(wildcard tools/*/rules.mk)

-include $(shell find build/user -name '*.d' 2>/dev/null)
