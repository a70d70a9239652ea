# The library. A kernel file named <name>.<group>.c is compiled once for each lane type of its group
# and each ISA; every other file is compiled once.

ifneq ($(filter x86_64%,$(shell $(CC) -dumpmachine)),)
ISAS ?= portable avx2 avx512
CLANG_SCHEDULING := -mllvm -pre-RA-sched=list-ilp -mllvm -enable-misched=0
else
ISAS ?= portable neon
endif
ISA_FLAGS_avx2 := -mavx2 -mfma -mf16c -mbmi -mbmi2
ISA_FLAGS_avx512 := $(ISA_FLAGS_avx2) -mavx512f -mavx512bw -mavx512dq -mavx512vl -mprefer-vector-width=512

# kernels/simd/lane.h says which dtypes each group serves.
LANES_float := f32 f64
LANES_unsigned := u8 u16 u32 u64
LANES_integer := i8 i16 i32 i64 $(LANES_unsigned)
LANES_real := $(LANES_integer) $(LANES_float)
LANES_wrapping := $(LANES_unsigned) $(LANES_float)
LANES_bits := $(LANES_unsigned)
LANES_complex := $(LANES_float)
LANES_half := f32
LANES_halves := u16
LANES_c128 := f64
$(foreach lane,$(LANES_real),$(eval LANES_$(lane) := $(lane)))
GROUPS := float unsigned integer real wrapping bits complex half halves c128 $(LANES_real)
group_name = $(if $(filter $1,$(LANES_real)),one,$(patsubst halves,half,$(patsubst c128,complex,$1)))

IS_CLANG := $(findstring clang,$(shell $(CC) --version))
package_flags = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --silence-errors $1))
# OpenBLAS is loaded at run time, not linked. The flags are the same for both settings of BLAS, so
# that a switch compiles one file.
DEPENDENCY_CFLAGS := $(strip $(foreach package,openblas sleef,$(call package_flags,--cflags $(package))))
DEPENDENCY_LIBS := $(call package_flags,--libs sleef) -ldl -lm -pthread
UNUSED_ADAPTER := kernels/matmul/$(if $(filter none,$(BLAS)),blas.c,blas_none.c)

WARNINGS := -Wall -Wextra -Wstrict-prototypes -Wmissing-prototypes -Wshadow -Wvla $(WERROR)
BASE_FLAGS := -std=c11 -D_GNU_SOURCE -Iinclude -I. -ffp-contract=off -pthread $(WARNINGS)
# Storage is read as whichever type of its size a kernel moves, hence no strict aliasing.
LIBRARY_FLAGS := $(BASE_FLAGS) $(DEPENDENCY_CFLAGS) -fPIC -fvisibility=hidden \
    -fno-semantic-interposition -fno-plt -fno-math-errno -fno-strict-aliasing
# The loop drivers rely on inlining, so kernels are optimised whatever CFLAGS says. On x86-64
# both compilers must be told to interleave the loops' independent chains of arithmetic. Across
# blocks, GCC would move prefetches out from under their conditions. The loops that gain by
# unrolling ask for it, so Clang need not spend compile time on the others.
GCC_TUNING := -fvect-cost-model=dynamic -fschedule-insns -fsched-pressure -fno-sched-interblock
KERNEL_OPTIMISATION := -O2 -ftree-vectorize $(if $(IS_CLANG),$(CLANG_SCHEDULING) -fno-unroll-loops,$(GCC_TUNING))
KERNEL_FLAGS := $(KERNEL_OPTIMISATION) -fno-trapping-math -Wno-psabi $(if $(IS_CLANG),-Wno-pass-failed)
# Unwind tables would add 4% to the library, and nothing is thrown through a kernel. With -g, a
# debugger still finds its way.
KERNEL_FLAGS += -fno-asynchronous-unwind-tables
# Few processors run the portable kernels, so they go without the padding before jump targets.
ISA_FLAGS_portable := $(if $(IS_CLANG),,-fno-align-jumps)

QUIET := $(if $(V),,@)
announce = $(QUIET)mkdir -p $(@D) $(if $(V),,&& echo '  $1 $(patsubst $(BUILD)/%,%,$@)')

# Everything is rebuilt when the compiler or a flag changes.
FLAGS_STAMP := $(BUILD)/flags
ALL_FLAGS := $(CC) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) $(LIBRARY_FLAGS) $(KERNEL_FLAGS)
ifneq ($(ALL_FLAGS),$(file <$(FLAGS_STAMP)))
.PHONY: $(FLAGS_STAMP)
endif
$(FLAGS_STAMP):
	@$(PKG_CONFIG) --exists sleef || { echo 'SLEEF is missing: run `make setup`' >&2; exit 1; }
	@mkdir -p $(@D) && echo '$(ALL_FLAGS)' >$@

.PHONY: blas-package
$(BUILD)/obj/kernels/matmul/blas.o: | blas-package
blas-package:
	@$(PKG_CONFIG) --exists openblas || \
	    { echo 'OpenBLAS is missing: run `make setup`, or build with BLAS=none' >&2; exit 1; }

KERNEL_TEMPLATES := $(wildcard kernels/*/*.*.c)
IO_SOURCES := $(wildcard runtime/io/*.c)
PLAIN_SOURCES := $(filter-out $(KERNEL_TEMPLATES) $(IO_SOURCES) $(UNUSED_ADAPTER),$(wildcard \
    kernels/*.c kernels/*/*.c runtime/*.c runtime/*/*.c runtime/*/*/*.c autodiff/*.c autodiff/*/*.c))
LIBRARY_OBJECTS := $(PLAIN_SOURCES:%.c=$(BUILD)/obj/%.o)

$(LIBRARY_OBJECTS): $(BUILD)/obj/%.o: %.c $(FLAGS_STAMP)
	$(call announce,CC)
	$(QUIET)$(CC) $(LIBRARY_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

kernel_flags = $(LIBRARY_FLAGS) $(CPPFLAGS) $(CFLAGS) $(KERNEL_FLAGS) $(ISA_FLAGS_$1) -DTARGET_$1

# The intrinsics take longer to parse than most kernels to compile.
$(BUILD)/obj/%/isa.h.gch: $(addprefix kernels/simd/,isa.h narrow.h pieces.h %.h) $(FLAGS_STAMP)
	$(call announce,CC)
	$(QUIET)echo '#include "kernels/simd/isa.h"' >$(@D)/isa.h
	$(QUIET)$(CC) $(call kernel_flags,$*) -x c-header $(@D)/isa.h -o $@

# $1: ISA, $2: group, $3: lane type
define kernel_rule
LIBRARY_OBJECTS += $(patsubst kernels/%.c,$(BUILD)/obj/$1/%.$3.o,$(filter %.$2.c,$(KERNEL_TEMPLATES)))
$(BUILD)/obj/$1/%.$2.$3.o: kernels/%.$2.c $(BUILD)/obj/$1/isa.h.gch
	$$(call announce,CC)
	$(QUIET)$(CC) $(call kernel_flags,$1) -DSERVED=SERVED_$(call group_name,$2) -DLANE=$3 \
	    -include $(BUILD)/obj/$1/isa.h -MMD -MP -c $$< -o $$@
endef
$(foreach isa,$(ISAS),$(foreach group,$(GROUPS),$(foreach lane,$(LANES_$(group)), \
    $(eval $(call kernel_rule,$(isa),$(group),$(lane))))))

# The library is linked again when an ISA or a file comes or goes, which no time stamp shows.
CONTENTS := $(sort $(ISAS) $(KERNEL_TEMPLATES) $(PLAIN_SOURCES))
CONTENTS_STAMP := $(BUILD)/contents
ifneq ($(CONTENTS),$(strip $(file <$(CONTENTS_STAMP))))
.PHONY: $(CONTENTS_STAMP)
endif
$(CONTENTS_STAMP): | $(FLAGS_STAMP)
	@echo $(CONTENTS) >$@

# One object with only the tn_ symbols global, so that a static link takes every kernel file and
# clashes with no name of the host's.
$(BUILD)/obj/whole.o: $(LIBRARY_OBJECTS) $(CONTENTS_STAMP)
	$(call announce,LD)
	$(QUIET)$(CC) -r -nostdlib $(LIBRARY_OBJECTS) -o $@

$(BUILD)/libtenon.a: $(BUILD)/obj/whole.o
	$(call announce,AR)
	$(QUIET)$(OBJCOPY) --wildcard --keep-global-symbol='tn_*' $< $(BUILD)/obj/tenon.o
	$(QUIET)rm -f $@ && $(AR) rcs $@ $(BUILD)/obj/tenon.o

# nodelete: pool threads and thread-exit hooks outlive a dlclose, also of a plugin with libtenon.a.
STATIC_LIBS := $(DEPENDENCY_LIBS) -Wl,-z,nodelete
$(BUILD)/libtenon.so: $(BUILD)/obj/whole.o .mk/exports.map
	$(call announce,LD)
	$(QUIET)$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(SONAME) -Wl,-z,nodelete \
	    -Wl,-Bsymbolic-functions -Wl,--version-script=.mk/exports.map $< $(DEPENDENCY_LIBS) -o $@
	$(QUIET)ln -sf libtenon.so $(BUILD)/$(SONAME)

.PHONY: all
all: $(BUILD)/libtenon.so $(BUILD)/libtenon.a ## build the libraries (the default)

-include $(LIBRARY_OBJECTS:.o=.d)
