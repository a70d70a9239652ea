/* Functions of matrices, their derivatives, and matrices with repeated eigenvalues. */
#ifndef TEST_AUTODIFF_MATRIX_FUNCTIONS_H
#define TEST_AUTODIFF_MATRIX_FUNCTIONS_H

#include "test/ops/matrices.h"

typedef tn_tensor *matrix_fn(tn_tensor *a);

static inline tn_tensor *hermitian(tn_tensor *a) {
    return tn_multiply(tn_add(a, adjoint(a)), tn_num(0.5));
}

static inline tn_tensor *compose(tn_tensor *u, tn_tensor *values, tn_tensor *vh) {
    return u ? tn_matmul(tn_multiply(u, tn_cast(tn_expand_dims(values, -2), tn_dtype_of(u))), vh)
             : NULL;
}

static inline tn_tensor *of_eigenvalues(tn_tensor *a, matrix_fn *f) {
    tn_tensor *v, *values = tn_eigh(hermitian(a), &v);
    return compose(v, f(values), adjoint(v));
}

static inline tn_tensor *cubed(tn_tensor *x) { return tn_multiply(x, tn_square(x)); }
static inline tn_tensor *cube(tn_tensor *a) { return of_eigenvalues(a, cubed); }
static inline tn_tensor *cube_twin(tn_tensor *a) { return tn_matrix_power(hermitian(a), 3); }
static inline tn_tensor *derivative(matrix_fn *f, tn_tensor *a, tn_tensor *seed) {
    tn_tape *tape = tn_tape_begin(&a, 1);
    tn_tensor *gradient;
    tn_vjp(tape, f(a), seed, &gradient, 1);
    tn_tape_end(tape);
    return gradient;
}

static inline tn_tensor *second_derivative(matrix_fn *f, tn_tensor *a, tn_tensor *seed,
                                           tn_tensor *along) {
    tn_tape *tape = tn_tape_begin(&a, 1);
    tn_tensor *second;
    EXPECT_OK(tn_vjp(tape, derivative(f, a, seed), along, &second, 1));
    tn_tape_end(tape);
    return second;
}

#define EXPECT_CLOSE(x, y, bound)                                                                  \
    ck_assert_double_le(size_of(tn_subtract(x, y)), (bound)*size_of(y))

/* The identity, a pair, two pairs, and a matrix without ties. */
static inline tn_tensor *tied_matrices(tn_dtype dtype) {
    tn_tensor *u = basis(dtype, 4, 4);
    tn_tensor *values = TENSOR(TN_F64, TN_SHAPE(3, 4), 1, 2, 2, 3, 1, 1, 2, 2, 1, 2, 3, 4);
    tn_tensor *parts[] = {tn_expand_dims(tn_eye(dtype, 4, 4), 0), compose(u, values, adjoint(u))};
    return tn_concat(parts, 2, 0);
}

#endif
