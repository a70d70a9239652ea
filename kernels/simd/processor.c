#include "kernels/simd/processor.h"

#if defined(__x86_64__)

#include <cpuid.h>
#include <xmmintrin.h>

/* Clang's __builtin_cpu_supports has no name for it. The instruction is slow under a hypervisor. */
static bool has_f16c(void) {
    static _Atomic unsigned features; /* 0 until read */
    unsigned eax, ebx, ecx, edx;
    if (!features && __get_cpuid(1, &eax, &ebx, &ecx, &edx)) features = ecx;
    return features & bit_F16C;
}

/* Each ISA asks for everything that .mk/library.mk compiles it with, since a hypervisor or an
 * emulator may hide any one extension. */
bool processor_runs(isa wanted) {
    __builtin_cpu_init();
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
                __builtin_cpu_supports("popcnt") && has_f16c();
    bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return wanted == ISA_PORTABLE || (wanted == ISA_AVX2 && avx2) ||
           (wanted == ISA_AVX512 && avx512);
}

bool processor_is_intel(void) { return __builtin_cpu_is("intel"); }
bool processor_is_amd(void) { return __builtin_cpu_is("amd"); }
bool processor_is_zen_4_or_later(void) { return processor_is_amd() && processor_runs(ISA_AVX512); }
void processor_relax(void) { _mm_pause(); }
void finish_streaming(void) { _mm_sfence(); }

#elif defined(__aarch64__)

bool processor_runs(isa wanted) { return wanted == ISA_PORTABLE || wanted == ISA_NEON; }
bool processor_is_intel(void) { return false; }
bool processor_is_amd(void) { return false; }
bool processor_is_zen_4_or_later(void) { return false; }
void processor_relax(void) { __asm__ volatile("isb"); }
void finish_streaming(void) {} /* NEON kernels use plain stores */

#else
#error "Tenon runs on x86-64 and AArch64"
#endif
