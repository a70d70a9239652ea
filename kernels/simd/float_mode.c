#include "kernels/simd/float_mode.h"

#if defined(__x86_64__)

#include <xmmintrin.h>

float_mode set_standard_float_mode(void) {
    static const uint16_t standard = STANDARD_X87_CONTROL;
    float_mode saved = {.mxcsr = _mm_getcsr()};
    _mm_setcsr(STANDARD_MXCSR | (saved.mxcsr & MXCSR_FLAGS));
    uint16_t control;
    __asm__ volatile("fnstcw %0" : "=m"(control));
    saved.has_x87 = control != standard;
    /* The x87 traps on an old flag once its exception is unmasked, so the flags are saved too. */
    if (saved.has_x87)
        __asm__ volatile("fnstenv %0\n\tfnclex\n\tfldcw %1" : "=m"(saved.x87) : "m"(standard));
    return saved;
}

void restore_float_mode(const float_mode *saved) {
    _mm_setcsr(saved->mxcsr);
    if (saved->has_x87) __asm__ volatile("fldenv %0" : : "m"(saved->x87));
}

#else

float_mode set_standard_float_mode(void) {
    float_mode saved;
    __asm__ volatile("mrs %0, fpcr\n\tmsr fpcr, xzr" : "=r"(saved.fpcr));
    return saved;
}

void restore_float_mode(const float_mode *saved) {
    __asm__ volatile("msr fpcr, %0" : : "r"(saved->fpcr));
}

#endif
