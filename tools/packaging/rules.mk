# SPDX-License-Identifier: GPL-2.0-or-later
# Installing, signing and packaging. Documentation/guides/install.md describes the targets.

PREFIX ?= /usr/local
UNITDIR ?= $(PREFIX)/lib/systemd/system
MODULE ?= ibgw.ko

MANUALS := build/man/ibgwctl.8 build/man/ibgw-validate.8
# A module that was built elsewhere is taken as it is.
BUILT_MODULE := $(if $(filter ibgw.ko,$(MODULE)),module)
INSTALLER = DESTDIR="$(DESTDIR)" PREFIX="$(PREFIX)" UNITDIR="$(UNITDIR)" MODULE="$(MODULE)" \
	tools/packaging/install

.PHONY: manuals install install-module install-tools uninstall sign deb rpm

manuals: $(MANUALS)

build/man/ibgwctl.8: tools/ibgwctl/ibgwctl
build/man/ibgw-validate.8: tools/validate/ibgw-validate
build/man/%.8: Documentation/man/%.8.in tools/packaging/manual.awk
	@mkdir -p $(@D)
	$(filter %/$*,$^) help >$@.help
	awk -f tools/packaging/manual.awk $@.help $< >$@.new && mv $@.new $@

# The module goes first: if it is refused, nothing is installed.
install: $(BUILT_MODULE) tools manuals
	@$(INSTALLER) add module tools

install-module: $(BUILT_MODULE)
	@$(INSTALLER) add module

install-tools: tools manuals
	@$(INSTALLER) add tools

uninstall:
	@$(INSTALLER) remove module tools ibgwd

sign: $(BUILT_MODULE)
	@kdir="$(KDIR)"; [ -n "$$kdir" ] || kdir=$$($(LAB) headers 6.12) && \
		tools/packaging/sign "$$kdir" "$(KEY)" "$(CERT)" "$(MODULE)"

deb:
	@$(LAB) setup deb
	@tools/packaging/make-deb

# On an RPM system, rpmbuild names what is missing.
rpm:
	@[ ! -e /etc/debian_version ] || $(LAB) setup rpm
	@tools/packaging/make-rpm
