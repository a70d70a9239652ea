/* Hides where a value came from. The compiler then keeps it in a register, where it would load a
 * vector again for each use, or turn one pointer into more than there are registers for. Nor
 * does it reorder such values, or merge the operations on either side of one. */
#ifndef KERNELS_SIMD_OPAQUE_H
#define KERNELS_SIMD_OPAQUE_H

#include "kernels/simd/vector.h"

INLINE vec opaque(vec x) {
#if defined(TARGET_avx2)
    __asm__ volatile("" : "+x"(x));
#elif defined(TARGET_avx512) && defined(__AVX512F__) /* not under emulation */
    __asm__ volatile("" : "+v"(x));
#endif
    return x;
}

INLINE const lane *opaque_pointer(const lane *p) {
    __asm__ volatile("" : "+r"(p));
    return p;
}

#endif
