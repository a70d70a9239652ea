#ifndef KERNELS_MATMUL_SLOTS_H
#define KERNELS_MATMUL_SLOTS_H

#include "kernels/signatures.h"

/* c = a b + bias, for a [m, k] and b [k, n] with no size 0. Rows of c are contiguous. */
typedef struct {
    size_t m, n, k;
    matrix a, b, c;
    const void *bias; /* n contiguous elements, or NULL */
    bool accumulate;  /* add to c, in place of a bias */
} product;

/* Bytes of aligned scratch memory that `multiply` needs. */
enum { PRODUCT_SCRATCH_BYTES = 272 << 10 };

typedef struct {
    void (*multiply)(const product *problem, void *scratch);
    map_kernel *times_i;
} matmul_kernels;

/* Whether OpenBLAS takes this dtype and layout, and has kernels as wide as ours. */
bool blas_takes(tn_dtype dtype, const product *problem);

/* Runs a product that blas_takes, on the calling thread alone. */
void blas_multiply(tn_dtype dtype, const product *problem);

#endif
