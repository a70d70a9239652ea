#ifndef KERNELS_MATMUL_SLOTS_H
#define KERNELS_MATMUL_SLOTS_H

#include "kernels/signatures.h"

/* c = a b + bias, for a [m, k] and b [k, n] with no size 0. Rows of c are contiguous. */
typedef struct {
    size_t m, n, k;
    matrix a, b, c;
    const void *bias; /* n contiguous elements, or NULL */
    bool accumulate;  /* add to c, in place of a bias */
} matrix_product;

/* Bytes of aligned scratch memory that are enough for any product. */
enum { PRODUCT_SCRATCH_BYTES = 272 << 10 };

/* Those that are enough for this one: k rows of b, padded to a panel, and of a few rows of a. */
static inline size_t product_scratch_bytes(const matrix_product *problem, size_t element_size) {
    size_t row_bytes = (problem->n * element_size / 64 + 6) * 64;
    return problem->k < 64 && row_bytes < 1024 ? problem->k * row_bytes : PRODUCT_SCRATCH_BYTES;
}

typedef struct {
    void (*multiply)(const matrix_product *problem, void *scratch);
    map_kernel *times_i;
} matmul_kernels;

extern matmul_kernels matmul_slots[DTYPE_COUNT];

/* Whether OpenBLAS takes this dtype and layout, and has kernels as wide as ours. */
bool blas_takes(tn_dtype dtype, const matrix_product *problem);

/* Runs a product that blas_takes, on the calling thread alone. */
void blas_multiply(tn_dtype dtype, const matrix_product *problem);

#endif
