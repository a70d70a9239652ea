# Tests of the library as a guest in someone's process; docs/embedding.md says what they show.

HOST := $(BUILD)/host
HOST_OBJECTS := $(call objects_of,test/host/*.c test/host/programs/loader.c)
host_objects = $(patsubst %,$(BUILD)/obj/test/host/%.o,$1)
HOST_SUPPORT := $(call host_objects,model process) \
    $(filter-out %/records.o %/fused.o,$(call objects_of,test/main.c test/harness/*.c))
HOST_SUITES := concurrency forks caps real_time system_faults $(if $(filter openblas,$(BLAS)),openblas lapack)
HOST_TEST_LIBS := $(call package_flags,--libs check) -lmpfr -ldl -pthread

$(HOST_OBJECTS): $(BUILD)/obj/%.o: %.c $(FLAGS_STAMP)
	$(call announce,CC)
	$(QUIET)$(CC) $(BASE_FLAGS) $(DEPENDENCY_CFLAGS) -DTENON_SAMPLES_DIR='"$(CURDIR)/test/io/samples"' \
	    $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

# Apart from tenon-test, as the first has its own malloc, which no sanitizer would allow.
$(HOST)/suites: $(call host_objects,$(HOST_SUITES) starvation)
$(HOST)/large: $(call host_objects,large)
$(HOST)/suites $(HOST)/large: $(HOST_SUPPORT) $(BUILD)/libtenon_io.so
	$(call announce,LD)
	$(call link,-ltenon_io $(SHARED_LINK) $(HOST_TEST_LIBS))

$(HOST)/loader: $(call host_objects,programs/loader)
	$(call announce,LD)
	$(call link,-ldl -pthread)

# $1: further flags and libraries
build_directly = $(QUIET)$(CC) $(BASE_FLAGS) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $< $1 -o $@

$(HOST)/shared.so: test/host/programs/plugin.c $(BUILD)/libtenon.so
	$(call announce,CC)
	$(call build_directly,-shared -fPIC $(SHARED_LINK))

$(HOST)/static.so: test/host/programs/plugin.c $(BUILD)/libtenon.a
	$(call announce,CC)
	$(call build_directly,-shared -fPIC $(BUILD)/libtenon.a $(STATIC_LIBS))

$(HOST)/misuse: test/host/programs/misuse.c $(BUILD)/libtenon.so
	$(call announce,CC)
	$(call build_directly,-fsanitize=address $(SHARED_LINK))

# Kernels are slow to compile, and neither lock nor share anything, so the ordinary ones serve.
RACE_SOURCES := $(PLAIN_SOURCES) $(IO_SOURCES) $(addprefix test/host/,concurrency.c model.c process.c)
RACE_OBJECTS := $(RACE_SOURCES:%.c=$(BUILD)/obj/race/%.o)

$(RACE_OBJECTS): $(BUILD)/obj/race/%.o: %.c $(FLAGS_STAMP)
	$(call announce,CC)
	$(QUIET)$(CC) $(LIBRARY_FLAGS) $(IO_CFLAGS) $(CPPFLAGS) -O0 -g1 -fsanitize=thread -MMD -MP -c $< -o $@

$(BUILD)/obj/race/tenon_io.o: $(IO_SOURCES:%.c=$(BUILD)/obj/race/%.o)
	$(QUIET)$(CC) -r -nostdlib $^ -o $@ && $(OBJCOPY) --wildcard --keep-global-symbol='tn_*' $@

$(HOST)/races: $(filter-out $(BUILD)/obj/race/runtime/io/%,$(RACE_OBJECTS)) $(BUILD)/obj/race/tenon_io.o \
    $(filter-out $(PLAIN_SOURCES:%.c=$(BUILD)/obj/%.o) $(HOST_OBJECTS),$(LIBRARY_OBJECTS) $(HOST_SUPPORT))
	$(call announce,LD)
	$(call link,-fsanitize=thread $(DEPENDENCY_LIBS) $(IO_LIBS) $(HOST_TEST_LIBS))

.PHONY: test-hosts test-threads test-large
test-hosts: $(addprefix $(HOST)/,suites loader shared.so static.so misuse) ## fail malloc and threads, fork, unload, cap memory, share OpenBLAS
	@$<
	@CC='$(CC)' test/host/run.sh $(BUILD) $(BLAS)

test-threads: $(HOST)/races ## run many threads in the library under ThreadSanitizer
	@TSAN_OPTIONS="halt_on_error=1 atexit_sleep_ms=0 $$TSAN_OPTIONS" $<

test-large: $(HOST)/large ## sizes past 32 bits and a million steps; takes 5 GB
	@$<

-include $(HOST_OBJECTS:.o=.d) $(RACE_OBJECTS:.o=.d)
