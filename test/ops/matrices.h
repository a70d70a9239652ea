/* Random matrices, and the measures of a residual. */
#ifndef TEST_OPS_MATRICES_H
#define TEST_OPS_MATRICES_H

#include "test/harness/harness.h"

static inline double epsilon(tn_dtype dtype) { return (double)ulp_in(part_dtype(dtype), 1); }
static inline tn_tensor *adjoint(tn_tensor *x) { return tn_conjugate(tn_transpose(x)); }
static inline double size_of(tn_tensor *x) { return tn_item(tn_norm(x, TN_ALL_AXES, 2, 0)); }

static inline tn_tensor *noise(tn_dtype dtype, tn_shape shape) {
    static tn_rng rng;
    tn_tensor *re = tn_random_normal(&rng, part_dtype(dtype), shape, 0, 1);
    return among(dtype, COMPLEXES) ? tn_complex(re, noise(part_dtype(dtype), shape)) : re;
}

static inline tn_tensor *basis(tn_dtype dtype, int64_t rows, int64_t columns) {
    tn_tensor *q;
    tn_qr(noise(dtype, TN_SHAPE(rows, columns)), &q);
    return q;
}

#endif
