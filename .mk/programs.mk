# Programs on top of the library: the examples, the tests and the benchmark.

PROGRAM_FLAGS := $(BASE_FLAGS)
$(BUILD)/obj/test/harness/records.o: PROGRAM_FLAGS += -DTENON_INCLUDE_DIR='"$(CURDIR)/include"'
IS_DEFAULT_BUILD := $(if $(filter-out file,$(origin CFLAGS) $(origin KERNEL_OPTIMISATION)),0,1)
$(BUILD)/obj/test/harness/stack.o: PROGRAM_FLAGS += -DCHECKS_STACK=$(IS_DEFAULT_BUILD)
$(BUILD)/obj/test/io/%.o: PROGRAM_FLAGS += $(IO_CFLAGS) -DTENON_SAMPLES_DIR='"$(CURDIR)/test/io/samples"'
objects_of = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $1))
link = $(QUIET)$(CC) $(CFLAGS) $(LDFLAGS) $(filter %.o,$^) $1 -o $@
SHARED_LINK := -L$(BUILD) -ltenon -Wl,-rpath,'$$ORIGIN:$$ORIGIN/..:$$ORIGIN/../lib' -lm

# Open MPI is optional. Without it, the example that needs it is left out.
mpi_flags = $(or $(call package_flags,--$1 ompi-c), \
    $(patsubst -I%,-isystem %,$(shell mpicc --showme:$2 2>/dev/null)))
MPI_CFLAGS := $(call mpi_flags,cflags,compile)
MPI_LIBS := $(call mpi_flags,libs,link)
UNBUILDABLE := $(if $(strip $(MPI_LIBS)),,examples/data_parallel.c)
$(BUILD)/obj/examples/data_parallel.o: PROGRAM_FLAGS += $(MPI_CFLAGS)
$(BUILD)/examples/data_parallel: EXAMPLE_LIBS := $(MPI_LIBS)

EXAMPLE_SOURCES := $(wildcard examples/*.c examples/*.py)
EXAMPLES := $(patsubst %.c,$(BUILD)/%,$(filter-out $(UNBUILDABLE) %.py,$(EXAMPLE_SOURCES)))
PYTHON_EXAMPLES := $(addprefix $(BUILD)/,$(filter %.py,$(EXAMPLE_SOURCES)))
EXAMPLE_TESTS := $(patsubst examples/%,test-example-%,$(basename $(EXAMPLE_SOURCES)))
# What the examples' scripts need besides the library. `make setup-test` fills the folder.
EXAMPLE_ENVIRONMENT := PYTHONPATH='$(abspath $(BUILD))/python'
SUPPORT_OBJECTS := $(call objects_of,examples/support/*.c)
SUITES ?= *
TEST_OBJECTS := $(call objects_of,test/*.c test/harness/*.c \
    $(foreach suite,$(SUITES),$(addsuffix /$(suite).c,test/ops test/runtime test/autodiff test/io)))
BENCH_OBJECTS := $(call objects_of,bench/*.c)
FORMULA_OBJECTS := $(call objects_of,bench/formulas/*.c)
HAND_OVER_OBJECTS := $(call objects_of,bench/hand_over/*.c)
PROGRAM_OBJECTS := $(call objects_of,examples/*.c) $(SUPPORT_OBJECTS) $(TEST_OBJECTS) $(BENCH_OBJECTS) \
    $(FORMULA_OBJECTS) $(HAND_OVER_OBJECTS)

$(PROGRAM_OBJECTS): $(BUILD)/obj/%.o: %.c $(FLAGS_STAMP)
	$(call announce,CC)
	$(QUIET)$(CC) $(PROGRAM_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(EXAMPLES): $(BUILD)/%: $(BUILD)/obj/%.o $(SUPPORT_OBJECTS) $(BUILD)/libtenon_io.so
	$(call announce,LD)
	$(call link,-ltenon_io $(SHARED_LINK) -lz $(EXAMPLE_LIBS))

$(PYTHON_EXAMPLES): $(BUILD)/%: % $(BUILD)/libtenon.so
	$(QUIET)install -D $< $@

$(BUILD)/tenon-bench: $(BENCH_OBJECTS) $(BUILD)/libtenon.so
	$(call announce,LD)
	$(call link,$(SHARED_LINK) $(call package_flags,--libs yajl))

# Linked with the objects, since a few tests look at the op table.
$(BUILD)/tenon-test: $(TEST_OBJECTS) $(BUILD)/obj/whole.o $(BUILD)/obj/tenon_io.o
	$(call announce,LD)
	$(call link,$(DEPENDENCY_LIBS) $(IO_LIBS) $(call package_flags,--libs check) -lmpfr)

.PHONY: $(EXAMPLE_TESTS) examples run test test-programs test-sanitize bench bench-peers
examples: $(EXAMPLES) $(PYTHON_EXAMPLES) ## build the examples

run: $(BUILD)/examples/fashion_mnist ## train a 784-256-10 network on Fashion-MNIST
	@$< $(ARGS)

test: $(BUILD)/tenon-test ## run the Check suites; CK_RUN_SUITE=reduce picks one
	@$<

test-half-%: $(BUILD)/tenon-test
	@TENON_TEST_HALF=$* $<

test-programs: $(EXAMPLE_TESTS) $(BUILD)/tenon-bench ## try the examples and tenon-bench as a user would
	@test/bench.sh $(BUILD)
	@test/listed.sh $(BUILD)

.PHONY: test-docs
test-programs: test-docs
test-docs: $(BUILD)/libtenon_io.so ## build and run the C blocks of the README and the guides
	@test/docs.sh $(BUILD) $(CC) $(CFLAGS) $(LDFLAGS)

$(EXAMPLE_TESTS): test-example-%: examples
	@$(EXAMPLE_ENVIRONMENT) LIBRARY_DIR=$(BUILD) test/examples/$*.sh $(BUILD)/examples

SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
NATIVE_MACROS = $(shell $(CC) -march=native -dM -E -x c /dev/null)
NATIVE_ISA = $(lastword portable $(if $(filter __aarch64__,$(NATIVE_MACROS)),neon) \
    $(if $(filter __AVX2__,$(NATIVE_MACROS)),avx2) $(if $(filter __AVX512VL__,$(NATIVE_MACROS)),avx512))

# Instrumented kernels are slow to compile, so this builds one ISA and optimises it little.
SANITIZE_SETTINGS = BUILD=$(BUILD)/sanitize ISAS=$(NATIVE_ISA) CFLAGS='-O1 $(SANITIZERS)'
test-sanitize: ## run the Check suites under AddressSanitizer and UndefinedBehaviorSanitizer
	@$(MAKE) test-half-0 test-half-1 test-models $(SANITIZE_SETTINGS) KERNEL_OPTIMISATION=$(if $(IS_CLANG),-O0,-O1)

bench: $(BUILD)/tenon-bench ## time the reference workloads
	@$< $(ARGS)

bench-peers: $(BUILD)/tenon-bench ## install the peers, and time them beside Tenon; ARGS is a filter
	@bench/peers/side-by-side.sh $(BUILD) '$(ARGS)'
	@$(MAKE) bench-peers-formulas
	@$(MAKE) bench-peers-models

$(BUILD)/tenon-hand-over: $(HAND_OVER_OBJECTS)
	$(call announce,LD)
	$(call link,-pthread)

.PHONY: bench-hand-over
bench-hand-over: $(BUILD)/tenon-hand-over ## measure what it costs to pass work between two cores
	@$<

.PHONY: bench-wide
bench-wide: $(BUILD)/libtenon.so ## install the peers, and time them and Tenon on drawn cases; try ARGS=--help
	@peers=$$(bench/peers/install.sh wide) && "$$peers/wide/bin/python" -B -m bench.wide $< $(ARGS)

-include $(PROGRAM_OBJECTS:.o=.d)
