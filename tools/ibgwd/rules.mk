# SPDX-License-Identifier: GPL-2.0-or-later
# ibgwd is apart from `make tools`, so that ibgwctl builds without the daemon's libraries.

PREFIX ?= /usr/local
UNITDIR ?= $(PREFIX)/lib/systemd/system
IBGWD_LIBRARIES := libmicrohttpd gnutls grpc gpr libprotobuf-c netsnmp-agent
IBGWD_PACKAGES := libmicrohttpd-dev libgnutls28-dev libgrpc-dev libprotobuf-c-dev \
	protobuf-c-compiler libsnmp-dev
IBGWD_GENERATED := build/user/generated
IBGWD_OBJECTS := $(call objects,tools/ibgwd/*.c tools/ibgwd/*/*.c) \
	$(IBGWD_GENERATED)/telemetry.pb-c.o
TOOL_FLAGS += -isystem $(IBGWD_GENERATED)

.PHONY: ibgwd ibgwd-libraries install-ibgwd clean-ibgwd
ibgwd test-programs: tools/ibgwd/ibgwd

ibgwd-libraries:
	@$(PKG_CONFIG) --exists $(IBGWD_LIBRARIES) && command -v protoc-c >/dev/null || \
		{ echo "ibgwd needs these packages: $(IBGWD_PACKAGES)" >&2; exit 1; }

$(IBGWD_GENERATED)/%.pb-c.c $(IBGWD_GENERATED)/%.pb-c.h: tools/ibgwd/grpc/%.proto \
		| ibgwd-libraries
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $<

$(IBGWD_GENERATED)/telemetry.pb-c.o: $(IBGWD_GENERATED)/telemetry.pb-c.c
	$(CC) $(CPPFLAGS) $(CFLAGS) -c -o $@ $<

# The compiler's own lists leave out system headers, and what the assembler includes.
$(IBGWD_OBJECTS): $(IBGWD_GENERATED)/telemetry.pb-c.h
build/user/tools/ibgwd/api/routes.o: tools/ibgwd/api/openapi.yaml

tools/ibgwd/ibgwd: $(IBGWD_OBJECTS) $(LIBIBGW)
	$(CC) $(CFLAGS) $(LDFLAGS) -pthread -Wl,--as-needed -o $@ $^ \
		$(shell $(PKG_CONFIG) --libs $(LIBIBGW_LIBRARIES) $(IBGWD_LIBRARIES)) -lm

# For the tests that run it without the module.
build/tools/mock-module.so: tools/testing/programs/mock_module.c include/uapi/linux/ibgw.h
	@mkdir -p $(@D)
	$(CC) $(TOOL_FLAGS) $(CFLAGS) -shared -fPIC -o $@ $< \
		$(shell $(PKG_CONFIG) --libs libnl-genl-3.0)

test-programs: build/tools/mock-module.so

install-ibgwd: tools/ibgwd/ibgwd
	install -D -t "$(DESTDIR)$(PREFIX)/sbin" $<
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/man/man8" Documentation/man/ibgwd.8
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/ibgw" \
		$(addprefix tools/ibgwd/,api/openapi.yaml grpc/telemetry.proto metrics/alerts.yml)
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/share/snmp/mibs" tools/ibgwd/snmp/IBGW-MIB.txt
	install -D -m 644 -t "$(DESTDIR)$(UNITDIR)" tools/ibgwd/ibgwd.service
	sed -i 's|=/usr/local/|=$(PREFIX)/|' "$(DESTDIR)$(UNITDIR)/ibgwd.service"

clean: clean-ibgwd
clean-ibgwd:
	rm -f tools/ibgwd/ibgwd
