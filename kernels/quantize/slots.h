#ifndef KERNELS_QUANTIZE_SLOTS_H
#define KERNELS_QUANTIZE_SLOTS_H

#include "kernels/quantize/encoding.h"
#include "kernels/signatures.h"

/* The attributes of the elementwise kernels. */
typedef struct {
    encoding from, to;
} recoding;

/* 8-bit codes, each of which stands for (byte ^ flip) - zero. That fits 16 bits. */
typedef struct {
    matrix bytes;
    uint8_t flip;
    int32_t zero;
} code_matrix;

enum { CODE_PRODUCT_WIDTH = 128, CODE_PRODUCT_SCRATCH_BYTES = 288 << 10 };

/* c = a b + addend, m by k by n. No size is 0, n is at most CODE_PRODUCT_WIDTH, and no sum
 * overflows. */
typedef struct {
    size_t m, n, k;
    code_matrix a, b;
    const int32_t *addend; /* one for each column */
    int32_t *c;
    size_t c_stride;
} code_product;

typedef struct {
    /* Of f32 and f64: values to i32 codes. Of i32: codes to codes of an encoding that starts at 0.
     */
    map_kernel *encode;
    /* Of i32: codes to f32. */
    map_kernel *decode;
    /* Of f32 and f64: values to codes and back, by way of f32. */
    map_kernel *round_trip;
    /* Of integers: to between to.lowest and to.highest. */
    map_kernel *clamp;
    /* Of i32. `scratch` is aligned to 64. */
    void (*multiply)(const code_product *product, void *scratch);
} quantize_kernels;

extern quantize_kernels quantize_slots[DTYPE_COUNT];

#endif
