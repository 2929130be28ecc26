# SPDX-License-Identifier: GPL-2.0-or-later

build/tools/rds-check: $(call objects,tools/testing/programs/rds_check.c)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

test-programs: build/tools/rds-check
