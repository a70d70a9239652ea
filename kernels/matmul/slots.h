#ifndef KERNELS_MATMUL_SLOTS_H
#define KERNELS_MATMUL_SLOTS_H

#include "kernels/signatures.h"

/* c = a b + bias, for a [m, k] and b [k, n] with no size 0. Rows of c are contiguous. */
typedef struct {
    size_t m, n, k;
    matrix a, b, c;
    const void *bias; /* n contiguous elements, or NULL */
    bool accumulate;  /* add to c, in place of a bias */
    /* Of the product that this is a tile of. They alone decide the order of additions, so that the
     * bits do not depend on the tiling. */
    size_t whole_m, whole_n;
    bool is_in_large_batch; /* one that the nearer caches cannot hold */
} matrix_product;

/* Bytes of aligned scratch memory that are enough for any product. */
enum { PRODUCT_SCRATCH_BYTES = 312 << 10 };

/* The largest settings of the tuning table for which that is enough. */
enum { MOST_KC = 256, MOST_NC_BYTES = 1024, MOST_FEW_ROWS = 40, MOST_BF16_SIDE = 256 };
enum { MOST_SWAPPED_ROWS = 64, MOST_HALF_ROWS = 32 };

/* A matrix this small stays in L1 as it is. */
enum { SMALL_MATRIX_BYTES = 16 << 10 };

/* The scratch bytes that are enough for this product: its B packed, and some rows of A. */
static inline size_t product_scratch_bytes(const matrix_product *p, size_t element_size) {
    const size_t longer = p->m > p->n ? p->m : p->n;
    if (p->k > 64 || longer * p->k * element_size > SMALL_MATRIX_BYTES)
        return PRODUCT_SCRATCH_BYTES;
    /* A product with one column may run transposed. */
    return p->k * ((p->n == 1 ? p->m : p->n) * element_size / 64 + 8) * 64;
}

typedef struct {
    void (*multiply)(const matrix_product *problem, void *scratch); /* of halves: half_b.h */
    /* `count` products, whose operands are the given strides apart and whose results are dense. */
    void (*multiply_batch)(const matrix_product *first, size_t count, ptrdiff_t a_stride,
                           ptrdiff_t b_stride, void *scratch);
    /* Makes the NaNs of a product's [m, n] result alike. NULL for integers. */
    void (*unify_nans)(const matrix *c, size_t m, size_t n);
    /* Of bf16, if tuned_bf16_dots: for f32 operands with contiguous rows that hold only values of
     * bf16, and no side past MOST_BF16_SIDE. Returns false, having done nothing, for a thin product
     * or one with a tiny factor. */
    bool (*multiply_by_bf16_dots)(const matrix_product *problem, void *scratch);
    map_kernel *times_i;
} matmul_kernels;

extern matmul_kernels matmul_slots[DTYPE_COUNT];

/* Whether OpenBLAS takes this dtype and layout, and has kernels as wide as ours. */
bool blas_takes(tn_dtype dtype, const matrix_product *problem);

/* Runs a product that blas_takes, on the calling thread alone. */
void blas_multiply(tn_dtype dtype, const matrix_product *problem, bool conjugate_a,
                   bool conjugate_b);

#endif
