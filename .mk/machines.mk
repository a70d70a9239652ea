# The suites on processors and libraries that this machine need not have. Each builds one ISA.

.PHONY: test-aarch64 test-avx512 test-conda

SYSROOT := $(abspath $(BUILD)/arm64-root)
SYSROOT_LIB := $(SYSROOT)/usr/lib/aarch64-linux-gnu
# Debian picks a build of OpenBLAS with links that only an installation makes.
SYSROOT_BLAS := $(SYSROOT_LIB)/openblas-pthread
SYSROOT_PATH := $(SYSROOT_BLAS):$(SYSROOT_LIB):$(SYSROOT)/lib/aarch64-linux-gnu
CROSS_CC ?= aarch64-linux-gnu-gcc

# $1: the processor. A Cortex-A72 has no dot products, and `max` has those of bytes and of bf16.
on_arm = CK_TIMEOUT_MULTIPLIER=30 qemu-aarch64 -cpu $1 -L /usr/aarch64-linux-gnu \
    -E LD_LIBRARY_PATH=$(SYSROOT_PATH) $(BUILD)/aarch64/tenon-test
EXTENSION_SUITES := byte_dots bf16_dots pack quantize matmul

$(SYSROOT)/complete:
	.mk/sysroot.sh arm64 $(@D)
	@touch $@

test-aarch64: $(SYSROOT)/complete ## run the Check suites on NEON, cross-built, under qemu-user
	@PKG_CONFIG_SYSROOT_DIR=$(SYSROOT) PKG_CONFIG_LIBDIR=$(SYSROOT_BLAS)/pkgconfig:$(SYSROOT_LIB)/pkgconfig \
	    $(MAKE) $(BUILD)/aarch64/tenon-test BUILD=$(BUILD)/aarch64 ISAS=neon \
	    CC='$(CROSS_CC) --sysroot=$(SYSROOT)' LDFLAGS=-Wl,-rpath-link,$(SYSROOT_PATH)
	@$(call on_arm,cortex-a72)
	@for suite in $(EXTENSION_SUITES); do CK_RUN_SUITE=$$suite $(call on_arm,max) || exit 1; done

# test/simde holds the stand-in headers. As a `sizeof`, every test for a processor feature passes.
# GCC 12 crashes if forward propagation forms a conversion of vectors wider than the target's.
SIMDE_SETTINGS := BUILD=$(BUILD)/simde KERNEL_OPTIMISATION='-O1 $(if $(IS_CLANG),,-fno-tree-forwprop)' \
    ISA_FLAGS_avx512='$(ISA_FLAGS_avx2) -isystem test/simde' \
    CPPFLAGS='$(CPPFLAGS) -D__builtin_cpu_supports=sizeof'

test-avx512: ## run the Check suites on AVX-512, through SIMDe if the processor has only AVX2
	@CK_TIMEOUT_MULTIPLIER=10 $(MAKE) test ISAS=avx512 \
	    $(if $(filter avx512,$(NATIVE_ISA)),BUILD=$(BUILD)/avx512,$(SIMDE_SETTINGS))

CONDA ?= micromamba
CONDA_ROOT := $(abspath $(BUILD)/conda-root)
CONDA_SUITES := exponential trigonometric hyperbolic special arithmetic complex random matmul

$(CONDA_ROOT)/lib/pkgconfig/sleef.pc:
	$(CONDA) create --quiet --yes --prefix $(CONDA_ROOT) --override-channels --channel conda-forge \
	    sleef openblas

# $1: a test program, $2: its suites. The run path that finds SLEEF serves the dlopen of OpenBLAS too.
run_on_conda = ldd $1 | grep -q '$(CONDA_ROOT)/lib/libsleef' && for suite in $2; do \
    printf '%s: ' $$suite && CK_RUN_SUITE=$$suite $1 || exit 1; done

test-conda: $(CONDA_ROOT)/lib/pkgconfig/sleef.pc ## run the suites that use SLEEF and OpenBLAS on conda-forge's
	@PKG_CONFIG_PATH=$(<D) $(MAKE) $(BUILD)/conda/tenon-test $(BUILD)/conda/host/suites \
	    BUILD=$(BUILD)/conda ISAS=$(NATIVE_ISA) LDFLAGS=-Wl,-rpath,$(CONDA_ROOT)/lib \
	    SUITES='$(CONDA_SUITES)'
	@$(call run_on_conda,$(BUILD)/conda/tenon-test,$(CONDA_SUITES))
	@$(call run_on_conda,$(BUILD)/conda/host/suites,openblas)
