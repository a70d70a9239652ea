# Linting. Results that passed are remembered under $(BUILD)/lint.

C_FILES := $(shell find include kernels runtime autodiff bench test examples -name '*.[ch]')
SHELL_FILES := .ci/run $(shell find .mk bench examples test -name '*.sh')
PYTHON_FILES := $(shell find kernels bench examples test -name '*.py')
PROGRAM_SOURCES := $(filter-out $(UNBUILDABLE),$(filter bench/%.c test/%.c examples/%.c,$(C_FILES)))
TIDY_SOURCES := $(PLAIN_SOURCES) $(UNUSED_ADAPTER) $(IO_SOURCES) $(PROGRAM_SOURCES)
TIDY_CONFIGS := .clang-tidy kernels/.clang-tidy
HEADERS := $(filter %.h,$(C_FILES)) $(wildcard runtime/core/table/*.def) kernels/tuning.def
LINT_FLAGS := $(BASE_FLAGS) $(DEPENDENCY_CFLAGS) $(IO_CFLAGS) $(MPI_CFLAGS) -Werror -Wno-psabi \
    -DCHECKS_STACK=1 -DTENON_INCLUDE_DIR='"include"' -DTENON_SAMPLES_DIR='"samples"'

.PHONY: lint lint-format lint-scripts lint-layers lint-tidy format
lint: lint-format lint-scripts lint-layers lint-tidy ## run the formatters' checks and the linters

format: ## reformat the C files
	clang-format -i $(C_FILES)

lint-format:
	@clang-format --dry-run -Werror $(C_FILES)

lint-scripts:
	@shellcheck $(SHELL_FILES)
	@flake8 --max-line-length 100 $(PYTHON_FILES)
	@mypy --cache-dir $(BUILD)/lint/mypy --disallow-untyped-defs --ignore-missing-imports \
	    --explicit-package-bases --no-error-summary $(PYTHON_FILES)

lint-layers:
	@.mk/layers.sh

# clang-tidy also reports Clang's own warnings. It sees a kernel file in the first and the last lane
# type of its group; Clang alone then compiles the file for the other ISAs.
lint-tidy: $(patsubst %,$(BUILD)/lint/%.ok,$(TIDY_SOURCES) $(KERNEL_TEMPLATES))

tidy = { clang-tidy --quiet $< -- $(LINT_FLAGS) $1 2>$@.log || { cat $@.log; exit 1; }; }
group_of = $(subst .,,$(suffix $(basename $1)))
end_lanes = $(sort $(firstword $(LANES_$(call group_of,$1))) $(lastword $(LANES_$(call group_of,$1))))
lane_flags = -DSERVED=SERVED_$(call group_name,$(call group_of,$1)) -DLANE=$2

$(patsubst %,$(BUILD)/lint/%.ok,$(TIDY_SOURCES)): $(BUILD)/lint/%.ok: % $(HEADERS) $(TIDY_CONFIGS)
	$(call announce,TIDY)
	$(QUIET)$(call tidy) && touch $@

$(BUILD)/lint/%.pch: $(addprefix kernels/simd/,isa.h narrow.h pieces.h %.h)
	$(call announce,CC)
	$(QUIET)clang $(BASE_FLAGS) $(ISA_FLAGS_$*) -DTARGET_$* -x c-header kernels/simd/isa.h -o $@

WIDE_ISAS := $(filter-out portable,$(ISAS))
$(KERNEL_TEMPLATES:%=$(BUILD)/lint/%.ok): $(BUILD)/lint/%.ok: % $(HEADERS) $(TIDY_CONFIGS) $(WIDE_ISAS:%=$(BUILD)/lint/%.pch)
	$(call announce,TIDY)
	$(QUIET)$(foreach lane,$(call end_lanes,$<),$(call tidy,$(call lane_flags,$<,$(lane))) && \
	    $(foreach isa,$(WIDE_ISAS),clang -fsyntax-only $(LINT_FLAGS) $(call lane_flags,$<,$(lane)) \
	        $(ISA_FLAGS_$(isa)) -DTARGET_$(isa) -include-pch $(BUILD)/lint/$(isa).pch $< &&)) touch $@
