#include "kernels/simd/extensions.h"

#include "kernels/tuning.h"

unsigned long reported_capabilities;

#if defined(__x86_64__)

#include <cpuid.h>

bool processor_has_byte_dots(isa active) {
    enum { AVX_VNNI = 1 << 4 }; /* for which Clang's __builtin_cpu_supports has no name */
    unsigned eax, ebx, ecx, edx;
    if (active == ISA_AVX512) return __builtin_cpu_supports("avx512vnni");
    if (active == ISA_PORTABLE || !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) return false;
    /* eax was the number of the last subleaf. */
    return eax >= 1 && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && eax & AVX_VNNI;
}

bool processor_has_bf16_dots(isa active) {
    return active == ISA_AVX512 && __builtin_cpu_supports("avx512bf16");
}

#else

bool processor_has_byte_dots(isa active) {
    enum { DOT_PRODUCT = 1 << 20 };
    return active == ISA_NEON && reported_capabilities & DOT_PRODUCT;
}

bool processor_has_bf16_dots(isa active) {
    enum { BF16 = 1 << 14 };
    return active == ISA_NEON && reported_capabilities >> 32 & BF16;
}

#endif
