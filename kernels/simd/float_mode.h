/* A thread's floating-point control registers. The standard mode is the one that a C program starts
 * in: round to nearest, keep subnormals, trap nothing, and give long double its full precision. */
#ifndef KERNELS_SIMD_FLOAT_MODE_H
#define KERNELS_SIMD_FLOAT_MODE_H

#include <stdbool.h>
#include <stdint.h>

#if defined(__x86_64__)

enum { STANDARD_MXCSR = 0x1f80, MXCSR_FLAGS = 0x3f, STANDARD_X87_CONTROL = 0x37f };

typedef struct {
    uint32_t mxcsr;
    bool has_x87;    /* whether that unit's mode differed too */
    uint32_t x87[7]; /* its environment, as fnstenv writes it */
} float_mode;

/* The control bits that differ from the standard: those that rule floats and doubles, and those of
 * long doubles. Each takes several nanoseconds to read. */
static inline uint64_t vector_mode_changes(void) {
    uint32_t mxcsr;
    __asm__ volatile("stmxcsr %0" : "=m"(mxcsr));
    return (mxcsr & ~(uint32_t)MXCSR_FLAGS) ^ STANDARD_MXCSR;
}

static inline uint64_t long_double_mode_changes(void) {
    uint16_t x87;
    __asm__ volatile("fnstcw %0" : "=m"(x87));
    return x87 ^ STANDARD_X87_CONTROL;
}

#else

typedef struct {
    uint64_t fpcr;
} float_mode;

static inline uint64_t vector_mode_changes(void) {
    uint64_t fpcr;
    __asm__ volatile("mrs %0, fpcr" : "=r"(fpcr));
    return fpcr;
}

static inline uint64_t long_double_mode_changes(void) { return 0; }

#endif

static inline bool float_mode_is_standard(void) {
    return !(vector_mode_changes() | long_double_mode_changes());
}

/* Sets the standard mode, and returns the one that it replaces. */
float_mode set_standard_float_mode(void);

/* Undoes that. No exception that was raised in between will trap. */
void restore_float_mode(const float_mode *saved);

#endif
