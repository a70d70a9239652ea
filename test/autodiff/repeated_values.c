/* Gradients through eigh and SVD where values repeat. Each function is compared with a twin that
 * computes the same without a factorization, or with central differences. */
#include "test/ops/matrices.h"

typedef tn_tensor *matrix_fn(tn_tensor *a);

static const tn_dtype dtypes[] = {TN_F64, TN_C128, TN_F32, TN_C64};

static tn_tensor *hermitian(tn_tensor *a) {
    return tn_multiply(tn_add(a, adjoint(a)), tn_num(0.5));
}

static tn_tensor *compose(tn_tensor *u, tn_tensor *values, tn_tensor *vh) {
    return u ? tn_matmul(tn_multiply(u, tn_cast(tn_expand_dims(values, -2), tn_dtype_of(u))), vh)
             : NULL;
}

static tn_tensor *of_eigenvalues(tn_tensor *a, matrix_fn *f) {
    tn_tensor *v, *values = tn_eigh(hermitian(a), &v);
    return compose(v, f(values), adjoint(v));
}

static tn_tensor *cubed(tn_tensor *x) { return tn_multiply(x, tn_square(x)); }
static tn_tensor *cube(tn_tensor *a) { return of_eigenvalues(a, cubed); }
static tn_tensor *cube_twin(tn_tensor *a) { return tn_matrix_power(hermitian(a), 3); }
static tn_tensor *inverse(tn_tensor *a) { return of_eigenvalues(a, tn_reciprocal); }
static tn_tensor *inverse_twin(tn_tensor *a) { return tn_inverse(hermitian(a)); }

/* The two results reach the target through factors that depend on the basis. */
static tn_tensor *whitened(tn_tensor *a) {
    tn_tensor *v, *values = tn_eigh(hermitian(a), &v);
    tn_tensor *half = compose(v, tn_rsqrt(values), tn_eye(tn_dtype_of(a), 4, 4));
    return tn_matmul(half, adjoint(half));
}

/* The values come from a call of their own. */
static tn_tensor *inverse_by_two_calls(tn_tensor *a) {
    tn_tensor *v, *values = tn_eigh(a = hermitian(a), NULL);
    tn_eigh(a, &v);
    return compose(v, tn_reciprocal(values), adjoint(v));
}

/* The time must not be exponential in the number of calls. */
static tn_tensor *logs_and_exps(tn_tensor *a) {
    for (int i = 0; i < 12; i++) a = of_eigenvalues(of_eigenvalues(a, tn_log), tn_exp);
    return a;
}

static tn_tensor *derivative(matrix_fn *f, tn_tensor *a, tn_tensor *seed) {
    tn_tape *tape = tn_tape_begin(&a, 1);
    tn_tensor *gradient;
    tn_vjp(tape, f(a), seed, &gradient, 1);
    tn_tape_end(tape);
    return gradient;
}

static tn_tensor *second_derivative(matrix_fn *f, tn_tensor *a, tn_tensor *seed, tn_tensor *along) {
    tn_tape *tape = tn_tape_begin(&a, 1);
    tn_tensor *second;
    EXPECT_OK(tn_vjp(tape, derivative(f, a, seed), along, &second, 1));
    tn_tape_end(tape);
    return second;
}

#define EXPECT_CLOSE(x, y, bound)                                                                  \
    ck_assert_double_le(size_of(tn_subtract(x, y)), (bound)*size_of(y))

/* The identity, a pair, two pairs, and a matrix without ties. */
static tn_tensor *tied_matrices(tn_dtype dtype) {
    tn_tensor *u = basis(dtype, 4, 4);
    tn_tensor *values = TENSOR(TN_F64, TN_SHAPE(3, 4), 1, 2, 2, 3, 1, 1, 2, 2, 1, 2, 3, 4);
    tn_tensor *parts[] = {tn_expand_dims(tn_eye(dtype, 4, 4), 0), compose(u, values, adjoint(u))};
    return tn_concat(parts, 2, 0);
}

static matrix_fn *const twins[][2] = {{cube, cube_twin},
                                      {inverse, inverse_twin},
                                      {whitened, inverse_twin},
                                      {inverse_by_two_calls, inverse_twin},
                                      {logs_and_exps, hermitian}};

LOOP_TEST(matrix_functions_have_their_gradients, 4 * COUNT_OF(twins)) {
    const tn_dtype dtype = dtypes[_i % 4];
    matrix_fn *const *f = twins[_i / 4];
    tn_tensor *a = tied_matrices(dtype), *seed = noise(dtype, tn_shape_of(a));
    EXPECT_CLOSE(derivative(f[0], a, seed), derivative(f[1], a, seed),
                 (f[0] == logs_and_exps ? 1000 : 100) * epsilon(dtype));
}

static tn_tensor *logarithm(tn_tensor *a) { return of_eigenvalues(a, tn_log); }

/* Here the gradients of both values and vectors are exactly 0. */
TEST(the_logarithm_at_the_identity) {
    EXPECT_VALUES(
        derivative(logarithm, tn_eye(TN_F64, 2, 2), TENSOR(TN_F64, TN_SHAPE(2, 2), 0, 1, 0, 0)), 0,
        0.5, 0.5, 0);
}

LOOP_TEST(no_gap_loses_more_than_half_of_the_digits, 4) {
    const tn_dtype dtype = dtypes[_i];
    tn_tensor *u = basis(dtype, 3, 3), *seed = noise(dtype, TN_SHAPE(3, 3));
    for (int exponent = ilogb(epsilon(dtype)); exponent < 0; exponent += 2) {
        const double gap = ldexp(1, exponent);
        tn_tensor *a = compose(u, VECTOR(TN_F64, 1, 1 + gap, 3), adjoint(u));
        EXPECT_CLOSE(derivative(inverse, a, seed), derivative(inverse_twin, a, seed),
                     16 * sqrt(epsilon(dtype)));
    }
}

static tn_tensor *rebuilt(tn_tensor *a) {
    tn_tensor *u, *vh, *values = tn_svd(a, &u, &vh);
    return compose(u, tn_add(values, cubed(values)), vh);
}
static tn_tensor *rebuilt_twin(tn_tensor *a) {
    return tn_add(a, tn_matmul(tn_matmul(a, adjoint(a)), a));
}

LOOP_TEST(singular_values_may_repeat_or_vanish, 12) {
    const tn_dtype dtype = dtypes[_i % 4];
    const int64_t rows = _i / 4 == 1 ? 6 : 4, columns = _i / 4 == 2 ? 7 : 4;
    tn_tensor *values =
        TENSOR(TN_F64, TN_SHAPE(5, 4), 1, 1, 1, 1, 2, 1, 1, 0, 2, 1, 0, 0, 0, 0, 0, 0, 4, 3, 2, 1);
    tn_tensor *a = compose(basis(dtype, rows, 4), values, adjoint(basis(dtype, columns, 4)));
    tn_tensor *seed = noise(dtype, tn_shape_of(a));
    EXPECT_CLOSE(derivative(rebuilt, a, seed), derivative(rebuilt_twin, a, seed),
                 100 * epsilon(dtype));
}

static tn_tensor *apply(tn_tensor *const *inputs, size_t count, void *f) {
    ck_assert_uint_eq(count, 1);
    return (*(matrix_fn **)f)(inputs[0]);
}

LOOP_TEST(forward_derivatives_take_the_limit_too, 2) {
    tn_tensor *a = tied_matrices(dtypes[_i]), *along = noise(dtypes[_i], tn_shape_of(a));
    matrix_fn *f[] = {cube, cube_twin};
    EXPECT_CLOSE(tn_jvp(&a, &along, 1, apply, &f[0]), tn_jvp(&a, &along, 1, apply, &f[1]), 1e-13);
}

static tn_tensor *sum_of_logs(tn_tensor *a) {
    return tn_sum(tn_log(tn_eigh(hermitian(a), NULL)), TN_ALL_AXES, 0);
}
static tn_tensor *nuclear_norm(tn_tensor *a) { return tn_nuclear_norm(a, 0); }
static tn_tensor *sum_of_cubes(tn_tensor *a) {
    return tn_sum(cubed(tn_svd(a, NULL, NULL)), TN_ALL_AXES, 0);
}
static tn_tensor *projector(tn_tensor *a) {
    tn_tensor *v;
    tn_eigh(hermitian(a), &v);
    v = tn_slice(v, -1, 0, 3, 1);
    return tn_matmul(v, adjoint(v));
}
static tn_tensor *polar_factor(tn_tensor *a) {
    tn_tensor *u, *vh;
    tn_svd(a, &u, &vh);
    return tn_matmul(u, vh);
}
static tn_tensor *leading_component(tn_tensor *a) {
    tn_tensor *v, *values = tn_eigh(hermitian(a), &v);
    v = tn_slice(v, -1, 3, 4, 1);
    return compose(v, tn_slice(values, -1, 3, 4, 1), adjoint(v));
}

static matrix_fn *const smooth[] = {sum_of_logs, nuclear_norm, sum_of_cubes,
                                    projector,   polar_factor, leading_component};

LOOP_TEST(second_derivatives_are_differences_of_gradients, 2 * COUNT_OF(smooth)) {
    const tn_dtype dtype = dtypes[_i % 2];
    matrix_fn *f = smooth[_i / 2];
    tn_tensor *u = basis(dtype, 4, 4), *a = compose(u, VECTOR(TN_F64, 2, 2, 2, 5), adjoint(u));
    tn_tensor *y = f(a), *seed = noise(tn_dtype_of(y), tn_shape_of(y));
    tn_tensor *along = noise(dtype, TN_SHAPE(4, 4)), *step = tn_multiply(along, tn_num(1e-4));
    tn_tensor *rise = tn_subtract(derivative(f, tn_add(a, step), seed),
                                  derivative(f, tn_subtract(a, step), seed));
    EXPECT_CLOSE(second_derivative(f, a, seed, along), tn_divide(rise, tn_num(2e-4)), 1e-6);
}

TEST(a_second_derivative_that_is_out_of_reach_is_not_finite) {
    tn_tensor *a = tied_matrices(TN_F64), *seed = noise(TN_F64, tn_shape_of(a));
    matrix_fn *const functions[][2] = {{cube, cube_twin}, {rebuilt, rebuilt_twin}};
    for (int i = 0; i < COUNT_OF(functions); i++) {
        tn_tensor *second = second_derivative(functions[i][0], a, seed, seed);
        EXPECT_VALUES(tn_any(tn_is_finite(second), TN_AXES(1, 2), 0), false, false, false, true);
        EXPECT_CLOSE(tn_slice(second, 0, 3, 4, 1),
                     tn_slice(second_derivative(functions[i][1], a, seed, seed), 0, 3, 4, 1),
                     1e-12);
    }
}

static tn_tensor *there_and_back(tn_tensor *a) { return of_eigenvalues(logarithm(a), tn_exp); }

static bool attempt(void *f) {
    tn_tensor *gradient = derivative(*(matrix_fn **)f, tn_eye(TN_F64, 2, 2), tn_num(1));
    if (!gradient) return false;
    stop_failing_allocations();
    const double expected = *(matrix_fn **)f == rebuilt ? 4 : 1;
    EXPECT_NEAR(gradient, 1e-14, expected, expected, expected, expected);
    return true;
}

LOOP_TEST(any_allocation_may_fail, 2) {
    matrix_fn *f = _i ? rebuilt : there_and_back;
    ck_assert_int_gt(fail_each_allocation(attempt, &f), 0);
}
