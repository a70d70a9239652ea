# Tenon. `make help` lists the targets; everything is built under $(BUILD).

BUILD ?= build
CFLAGS ?= -O2
BLAS ?= openblas
PKG_CONFIG ?= pkg-config
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)

ifeq ($(filter openblas none,$(BLAS)),)
$(error BLAS is openblas or none, not '$(BLAS)')
endif

VERSION := $(shell sed -n 's/.*define TN_VERSION "\(.*\)"/\1/p' include/tenon/base.h)
SONAME := libtenon.so.0

ifeq ($(MAKELEVEL),0)
MAKEFLAGS += -j$(shell getconf _NPROCESSORS_ONLN)
endif
MAKEFLAGS += --no-builtin-rules --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:

# `setup` and `clean` change what the other goals see, so those run afterwards, in a fresh make.
FIRST_GOALS := $(filter setup setup-test setup-lint setup-release clean,$(MAKECMDGOALS))
LATER_GOALS := $(filter-out $(FIRST_GOALS),$(MAKECMDGOALS))

.DEFAULT_GOAL := all
.PHONY: setup setup-test setup-lint setup-release clean

setup: ## install what building, testing and the examples need (Debian and Ubuntu)
	@.mk/setup.sh build $(if $(filter openblas,$(BLAS)),blas)

setup-test: | $(filter setup,$(MAKECMDGOALS)) ## install what `make test-programs test-install` needs
	@.mk/setup.sh test
	@[ -d $(BUILD)/python/numpy ] || python3 -m pip install --quiet --disable-pip-version-check \
	    --no-compile --only-binary :all: --target $(BUILD)/python 'numpy>=2.1'

setup-lint: | $(filter setup setup-test,$(MAKECMDGOALS)) ## install the linters, and Clang with its sanitizers
	@.mk/setup.sh lint

setup-release: | $(filter setup setup-test setup-lint,$(MAKECMDGOALS)) ## install what the fuzzers, emulators and release checks need
	@.mk/setup.sh release

clean: ## remove the build folder
	rm -rf $(BUILD)

ifneq ($(FIRST_GOALS),)
.PHONY: later-goals $(LATER_GOALS)
$(LATER_GOALS): later-goals ; @:
later-goals: $(FIRST_GOALS)
	@$(MAKE) $(LATER_GOALS)
else
include .mk/library.mk .mk/io.mk .mk/programs.mk .mk/accuracy.mk .mk/hosts.mk .mk/install.mk .mk/lint.mk
include .mk/models.mk .mk/formulas.mk .mk/machines.mk .mk/fuzz.mk .mk/release.mk

.PHONY: help
help: ## list the targets
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1|\2/p' Makefile .mk/*.mk | \
	    awk -F'|' '{ printf "  %-14s %s\n", $$1, $$2 }'
	@echo 'Variables: CC, CFLAGS, LDFLAGS, BUILD, ISAS, BLAS=none, PREFIX, DESTDIR, ARGS, V=1'
endif
