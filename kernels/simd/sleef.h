/* SLEEF's function for this ISA and lane type: SLEEF(sin, u10)(x). These are its deterministic
 * variants, whose lanes do not affect each other. */
#ifndef KERNELS_SIMD_SLEEF_H
#define KERNELS_SIMD_SLEEF_H

#include "kernels/simd/vector.h"

#include <sleef.h>

#if defined(TARGET_avx512)
#define SLEEF_LANES BY_PRECISION(f16_, d8_)
#define SLEEF_ISA avx512f
#elif defined(TARGET_avx2)
#define SLEEF_LANES BY_PRECISION(f8_, d4_)
#define SLEEF_ISA avx2
#elif defined(__aarch64__)
#define SLEEF_LANES BY_PRECISION(f4_, d2_)
#define SLEEF_ISA advsimd
#else
#define SLEEF_LANES BY_PRECISION(f4_, d2_)
#define SLEEF_ISA sse2
#endif

#if SLEEF_VERSION_MAJOR >= 4 /* drops the prefixes */
#define SLEEF_PREFIX Sleef_
#elif FMA_IS_FUSED || defined(__aarch64__)
#define SLEEF_PREFIX Sleef_finz_
#else
#define SLEEF_PREFIX Sleef_cinz_
#endif

#define SLEEF(name, accuracy)                                                                      \
    JOIN(JOIN(JOIN(SLEEF_PREFIX, name), SLEEF_LANES), JOIN(accuracy, SLEEF_ISA))

#endif
