#include "kernels/simd/processor.h"

#if defined(__x86_64__)

#include <xmmintrin.h>

bool processor_runs(isa wanted) {
    __builtin_cpu_init();
    /* Every processor with these three has F16C too. */
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                __builtin_cpu_supports("bmi2");
    bool avx512 = avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    return wanted == ISA_PORTABLE || (wanted == ISA_AVX2 && avx2) ||
           (wanted == ISA_AVX512 && avx512);
}

bool processor_stores_late(void) { return __builtin_cpu_is("intel"); }
bool processor_needs_prefetch(void) {
    return !(__builtin_cpu_is("amd") && processor_runs(ISA_AVX512));
}
void processor_relax(void) { _mm_pause(); }
void finish_streaming(void) { _mm_sfence(); }
uint64_t float_mode(void) { return _mm_getcsr(); }
void set_float_mode(uint64_t mode) { _mm_setcsr((unsigned)mode); }

#elif defined(__aarch64__)

bool processor_runs(isa wanted) { return wanted == ISA_PORTABLE || wanted == ISA_NEON; }
bool processor_stores_late(void) { return false; }
bool processor_needs_prefetch(void) { return true; }
void processor_relax(void) { __asm__ volatile("isb"); }
void finish_streaming(void) {} /* NEON kernels use plain stores */

uint64_t float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

void set_float_mode(uint64_t mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }

#else
#error "Tenon runs on x86-64 and AArch64"
#endif
