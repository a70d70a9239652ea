# What a release is held to, and its tarball.

.PHONY: coverage abi-check abi-record dist test-dist test-debian

COVERAGE_SETTINGS = BUILD=$(BUILD)/coverage ISAS=$(NATIVE_ISA) KERNEL_OPTIMISATION=-O1 \
    CFLAGS='-Og --coverage'

coverage: ## show how many of the library's lines the suites run; needs GCC, and 95% of each folder
	@[ ! -d $(BUILD)/coverage ] || find $(BUILD)/coverage -name '*.gcda' -delete
	@$(MAKE) test $(COVERAGE_SETTINGS)
	@python3 test/release/coverage.py $(BUILD)/coverage 95

ABI_RECORD := test/release/abi.txt

abi-check: $(BUILD)/libtenon.so $(BUILD)/libtenon_io.so ## hold the build to the recorded ABI
	@python3 test/release/abi.py $(BUILD) $(ABI_RECORD)

abi-record: $(BUILD)/libtenon.so $(BUILD)/libtenon_io.so ## record the ABI of this build
	@python3 test/release/abi.py $(BUILD) >$(BUILD)/abi.txt && mv $(BUILD)/abi.txt $(ABI_RECORD)

TARBALL := $(BUILD)/tenon-$(VERSION).tar.gz

# Git dates each file with the commit, so one commit always gives the same bytes.
dist: ## pack the last commit as a tarball
	@[ -e .git ] || { echo 'a tarball is made from a Git checkout, and this is none' >&2; exit 1; }
	@git diff --quiet HEAD || echo 'the tarball leaves out the changes since the last commit' >&2
	@mkdir -p $(BUILD)
	@git -c tar.umask=022 archive --prefix=tenon-$(VERSION)/ --output=$(TARBALL) HEAD
	@sha256sum $(TARBALL)

test-dist: dist ## install from the tarball and from a clone, and train the example against each
	+@MAKE='$(MAKE)' CC='$(CC)' BUILD='$(BUILD)' test/release/dist.sh $(TARBALL)

test-debian: dist ## run `make setup run` and `make setup test` in a bare Debian root; needs root
	@test/release/debian.sh $(TARBALL)
