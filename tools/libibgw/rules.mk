# SPDX-License-Identifier: GPL-2.0-or-later
# The configuration's parser under sanitizers, for the tests.

build/tools/config-filter: tools/testing/programs/config_filter.c $(CONFIG_TEXT_NEEDS)
	@mkdir -p $(@D)
	$(CC) $(TOOL_FLAGS) -O1 -g -fsanitize=address,undefined,float-cast-overflow \
		-fno-sanitize-recover=all -o $@ $(filter %.c %.o,$^) \
		$(shell $(PKG_CONFIG) --libs $(LIBIBGW_LIBRARIES))

test-programs: build/tools/config-filter
