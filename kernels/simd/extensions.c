#include "kernels/simd/extensions.h"

#include "kernels/tuning.h"

unsigned long reported_capabilities;

#if defined(__x86_64__)

#include <cpuid.h>

bool processor_has_byte_dots(isa active) {
    enum { AVX512_VNNI = 1 << 11, AVX_VNNI = 1 << 4 };
    unsigned eax, ebx, ecx, edx;
    if (active == ISA_PORTABLE || !__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx)) return false;
    if (active == ISA_AVX512) return ecx & AVX512_VNNI;
    /* eax was the number of the last subleaf. */
    return eax >= 1 && __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && eax & AVX_VNNI;
}

#else

bool processor_has_byte_dots(isa active) {
    enum { DOT_PRODUCT = 1 << 20 };
    return active == ISA_NEON && reported_capabilities & DOT_PRODUCT;
}

#endif
