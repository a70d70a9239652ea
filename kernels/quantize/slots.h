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

static inline uint8_t *code_at(matrix m, size_t row, size_t column) {
    return (uint8_t *)m.data + (ptrdiff_t)row * m.row_stride + (ptrdiff_t)column * m.column_stride;
}

enum { CODE_PRODUCT_SCRATCH_BYTES = 320 << 10, MOST_FEW_CODE_ROWS = 32, LEAST_STREAMED_CODES = 64 };

/* c = a b + addend, m by k by n. No size is 0, and no sum overflows. */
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
    /* The same, for at most MOST_FEW_CODE_ROWS rows, and a b whose rows are contiguous and have at
     * least LEAST_STREAMED_CODES. */
    void (*multiply_few_rows)(const code_product *product, void *scratch);
} quantize_kernels;

extern quantize_kernels quantize_slots[DTYPE_COUNT];

#endif
