# The libFuzzer targets, one to a folder of test/fuzz. They are built with Clang, on the objects of
# `make test-sanitize CC=clang`.

FUZZERS ?= $(notdir $(patsubst %/target.c,%,$(wildcard test/fuzz/*/target.c)))
FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
QUICK_RUNS_api := 4000
LONGEST_api := 600
LONGEST_shape_proto := 512

.PHONY: fuzz fuzz-quick
FUZZ_SETTINGS = $(SANITIZE_SETTINGS) CC='$(FUZZ_CC)' KERNEL_OPTIMISATION=-O0

fuzz: ## run each fuzzer for FUZZ_SECONDS of processor time; FUZZERS=api picks one
	@$(MAKE) $(FUZZ_SETTINGS) $(FUZZERS:%=fuzz-long-%)

fuzz-quick: ## run each fuzzer briefly, on the same inputs every time
	@$(MAKE) $(FUZZ_SETTINGS) $(FUZZERS:%=fuzz-quick-%)

# The rest is for the make that those two start.

FUZZ_OBJECTS := $(call objects_of,test/fuzz/*.c test/fuzz/*/*.c)
$(FUZZ_OBJECTS): $(BUILD)/obj/%.o: %.c $(FLAGS_STAMP)
	$(call announce,CC)
	$(QUIET)$(CC) $(PROGRAM_FLAGS) $(CPPFLAGS) $(CFLAGS) -fsanitize=fuzzer-no-link -MMD -MP -c $< -o $@

# A long run steers by the library's branches, so all but the kernels is compiled again to report them.
GUIDED_OBJECTS := $(patsubst %.c,$(BUILD)/guided/%.o,$(PLAIN_SOURCES) $(IO_SOURCES))
$(GUIDED_OBJECTS): $(BUILD)/guided/%.o: %.c $(FLAGS_STAMP)
	$(call announce,CC)
	$(QUIET)$(CC) $(LIBRARY_FLAGS) $(IO_CFLAGS) $(CPPFLAGS) $(CFLAGS) -fsanitize=fuzzer-no-link \
	    -MMD -MP -c $< -o $@

$(foreach fuzzer,$(FUZZERS),$(eval $(BUILD)/fuzz/$(fuzzer)/long $(BUILD)/fuzz/$(fuzzer)/quick: \
    $(call objects_of,test/fuzz/*.c test/fuzz/$(fuzzer)/*.c)))
link_fuzzer = $(call link,-fsanitize=fuzzer $(DEPENDENCY_LIBS) $(IO_LIBS))

$(BUILD)/fuzz/%/long: $(GUIDED_OBJECTS) $(filter-out $(PLAIN_SOURCES:%.c=$(BUILD)/obj/%.o),$(LIBRARY_OBJECTS))
	$(call announce,LD)
	$(link_fuzzer)

$(BUILD)/fuzz/%/quick: $(BUILD)/obj/whole.o $(BUILD)/obj/tenon_io.o
	$(call announce,LD)
	$(link_fuzzer)

# $1: the fuzzer's own arguments. It works in its folder, where a finding stays as crash-<hash>.
run_fuzzer = cd $(<D) && OPENBLAS_NUM_THREADS=1 ./$(<F) -rss_limit_mb=2048 -malloc_limit_mb=256 \
    -timeout=120 -max_len=$(or $(LONGEST_$*),4096) -len_control=0 $(addprefix -dict=,$(abspath $(wildcard test/fuzz/$*/words))) $(ARGS) \
    $1 $(abspath $(wildcard test/fuzz/$*/seeds)) >$(<F).log 2>&1 || { tail -n 80 $(<F).log; exit 1; }

fuzz-long-%: $(BUILD)/fuzz/%/long
	@mkdir -p $(<D)/corpus
	@export FUZZ_SECONDS=$(FUZZ_SECONDS); $(call run_fuzzer,-print_final_stats=1 corpus)
	@echo "fuzz $*: no finding in $$(sed -n 's/.*executed_units: *//p' $<.log) inputs"

# Addresses and timing would steer the mutations, through traced comparisons and reloading.
fuzz-quick-%: $(BUILD)/fuzz/%/quick
	@rm -rf $(<D)/quick-corpus && mkdir $(<D)/quick-corpus
	@$(call run_fuzzer,-seed=1 -runs=$(or $(QUICK_RUNS_$*),10000) -use_cmp=0 -reload=0 quick-corpus)
	@echo "fuzz $*: no finding"

-include $(FUZZ_OBJECTS:.o=.d) $(GUIDED_OBJECTS:.o=.d)
