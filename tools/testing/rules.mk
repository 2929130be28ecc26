# SPDX-License-Identifier: GPL-2.0-or-later

build/tools/rds-check: $(call objects,tools/testing/programs/rds_check.c)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

test-programs: build/tools/rds-check

build/tools/fold-check: $(call objects,tools/testing/programs/fold_check.c) $(WIRE)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

test-programs: build/tools/fold-check

build/tools/tx-queues: $(call objects,tools/testing/programs/tx_queues.c)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^

build/tools/mock-%.so: tools/testing/programs/mock_%.c
	@mkdir -p $(@D)
	$(CC) $(TOOL_FLAGS) $(CFLAGS) -shared -fPIC -o $@ $<

test-programs: build/tools/tx-queues build/tools/mock-nic.so build/tools/mock-subnet.so

# MPI_ROOT is where the lab has unpacked Open MPI.
MPI_LIBDIR = $(MPI_ROOT)/usr/lib/x86_64-linux-gnu
MPI_FLAGS = $(if $(MPI_ROOT),-isystem $(MPI_LIBDIR)/openmpi/include)

build/tools/mpi-check: tools/testing/programs/mpi_check.c
	@mkdir -p $(@D)
	$(CC) $(TOOL_FLAGS) $(MPI_FLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $< $(MPI_LIBDIR)/libmpi.so.40 \
		-Wl,-rpath-link,$(MPI_LIBDIR)
