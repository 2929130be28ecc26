# SPDX-License-Identifier: GPL-2.0-or-later
# README.md describes the targets. Kbuild, beside this file, builds the module.

LAB := tools/lab/lab

# The running kernel if its headers are installed, and otherwise the lab's Linux 6.12.
KDIR ?= $(wildcard /lib/modules/$(shell uname -r)/build)

.PHONY: all module tools demo lab test soak fuzz coverage lint bench validate ynl clean

all: module tools

module:
	kdir="$(KDIR)"; [ -n "$$kdir" ] || kdir=$$($(LAB) headers 6.12) && \
		$(MAKE) -C "$$kdir" M="$(CURDIR)" modules

include tools/tools.mk

demo lint bench coverage ynl:
	@$(LAB) $@

# A shell in a working fabric, or `make lab CMD='ibstat'`. DIR is the directory to share.
lab:
	@$(LAB) run $(if $(DIR),--directory "$(DIR)") \
		$(if $(value CMD),-- bash -c '$(subst ','\'',$(value CMD))')
unexport CMD

# `make test T=rping` runs the tests whose names match. JOBS is how many files run at once.
test:
	@$(LAB) test --jobs=$(or $(JOBS),$(if $(T),1,auto)) $(if $(T),-m "not fuzz" -k "$(T)")

soak:
	@$(LAB) test --jobs=$(or $(JOBS),1) -m soak $(if $(T),-k "$(T)")

fuzz:
	@$(LAB) test -m fuzz $(if $(T),-k "$(T)")

# Every scenario, or `make validate-incast`. OPTIONS go to ibgw-validate.
validate:
	@$(LAB) validate --options='$(OPTIONS)'

validate-%:
	@$(LAB) validate $* --options='$(OPTIONS)'

clean:
	rm -rf build $(TOOLS) Module.symvers modules.order ibgw_features.h *.ko *.mod *.mod.c
	find . -path ./.git -prune -o -type f \( -name '*.o' -o -name '.*.cmd' -o -name '.*.d' \) \
		-exec rm {} +
