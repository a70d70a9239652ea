/* Large, ill-conditioned, singular and extreme matrices. Residuals are relative to the norms of
 * their terms, and count in epsilons of the dtype, as in the tests of LAPACK. */
#include "test/ops/matrices.h"

static const tn_dtype dtypes[] = {TN_F64, TN_F32, TN_C128, TN_C64};

static tn_tensor *wide(tn_tensor *x) {
    return tn_cast(x, among(tn_dtype_of(x), COMPLEXES) ? TN_C128 : TN_F64);
}
static tn_tensor *product(tn_tensor *x, tn_tensor *y) { return tn_matmul(wide(x), wide(y)); }
static tn_tensor *scaled_columns(tn_tensor *x, tn_tensor *by) {
    return tn_multiply(wide(x), tn_cast(by, tn_dtype_of(wide(x))));
}

#define EXPECT_SMALL(error, dtype, epsilons)                                                       \
    do {                                                                                           \
        const double found = (error) / epsilon(dtype);                                             \
        ck_assert_msg(found <= (epsilons), "%s is %g epsilons of %s; %s", #error, found,           \
                      tn_dtype_name(dtype), tn_error_message());                                   \
    } while (0)

static double distance(tn_tensor *x, tn_tensor *y) {
    return size_of(tn_subtract(wide(x), wide(y))) / fmax(size_of(y), DBL_MIN);
}

static double loss_of_orthogonality(tn_tensor *q) {
    const int64_t k = tn_dim(q, -1);
    return distance(product(adjoint(q), q), tn_eye(tn_dtype_of(q), k, k));
}

static double backward_error(tn_tensor *a, tn_tensor *x, tn_tensor *b) {
    return size_of(tn_subtract(product(a, x), wide(b))) / (size_of(a) * size_of(x));
}

/* `count` values that fall geometrically from 1 to `least`. */
static tn_tensor *graded(int64_t count, double least) {
    return tn_exp(tn_linspace(SCALAR(TN_F64, 0), SCALAR(TN_F64, log(least)), count));
}

static tn_tensor *with_values(tn_tensor *u, tn_tensor *values, tn_tensor *v) {
    return tn_cast(product(scaled_columns(u, values), adjoint(v)), tn_dtype_of(u));
}

static void expect_eigh(tn_tensor *a) {
    const tn_dtype dtype = tn_dtype_of(a);
    const double bound = 4 * sqrt((double)tn_dim(a, -1));
    tn_tensor *v;
    tn_tensor *values = tn_eigh(a, &v);
    EXPECT_SMALL(distance(with_values(v, values, v), a), dtype, bound);
    EXPECT_SMALL(loss_of_orthogonality(v), dtype, bound);
    EXPECT_SMALL(distance(tn_eigh(a, NULL), values), dtype, bound);
    EXPECT_SAME(tn_sort(values, -1, 0), values);
}

static void expect_svd(tn_tensor *a) {
    const tn_dtype dtype = tn_dtype_of(a);
    tn_tensor *u, *vh;
    tn_tensor *values = tn_svd(a, &u, &vh);
    const double bound = 4 * sqrt((double)tn_dim(values, -1));
    EXPECT_SMALL(distance(with_values(u, values, adjoint(vh)), a), dtype, bound);
    EXPECT_SMALL(loss_of_orthogonality(u), dtype, bound);
    EXPECT_SMALL(loss_of_orthogonality(adjoint(vh)), dtype, bound);
    EXPECT_SMALL(distance(tn_svd(a, NULL, NULL), values), dtype, bound);
    EXPECT_SAME(tn_sort(tn_abs(values), -1, TN_DESCENDING), values);
}

/* In a sum of equal terms, rounding errors do not cancel. */
static void expect_qr(tn_tensor *a, bool has_equal_terms) {
    tn_tensor *q;
    tn_tensor *r = tn_qr(a, &q);
    const double root = sqrt((double)tn_dim(q, -1));
    const double bound = 4 + (has_equal_terms ? root : root / 2);
    EXPECT_SMALL(distance(product(q, r), a), tn_dtype_of(a), bound);
    EXPECT_SMALL(loss_of_orthogonality(q), tn_dtype_of(a), bound);
}

LOOP_TEST(ill_conditioned_matrices_leave_small_residuals, 4) {
    const tn_dtype dtype = dtypes[_i];
    const int64_t sides[] = {13, 50, _i < 2 ? 277 : 149};
    for (int i = 0; i < COUNT_OF(sides); i++) {
        const int64_t n = sides[i];
        tn_tensor *values = graded(n, 100 * epsilon(dtype));
        tn_tensor *u = basis(dtype, n, n);
        tn_tensor *a = with_values(u, values, basis(dtype, n, n));
        tn_tensor *hermitian = with_values(u, values, u);
        tn_tensor *b = noise(dtype, TN_SHAPE(n, i == 2 ? 131 : 3));
        tn_tensor *l = tn_cholesky(hermitian, 0);
        EXPECT_SMALL(backward_error(a, tn_solve(a, b), b), dtype, 1);
        EXPECT_SMALL(backward_error(a, tn_inverse(a), tn_eye(dtype, n, n)), dtype, 1);
        EXPECT_SMALL(distance(product(l, adjoint(l)), hermitian), dtype, 4);
        EXPECT_SMALL(backward_error(l, tn_solve_triangular(l, b, 0), b), dtype, 1);
        expect_qr(a, false);
        expect_eigh(hermitian);
        expect_svd(a);
    }
}

/* Past the side at which OpenBLAS takes over, if it is there. */
LOOP_TEST(large_spectra, 2) {
    tn_tensor *a = noise(dtypes[_i], TN_SHAPE(170, 170));
    expect_eigh(tn_add(a, adjoint(a)));
    expect_svd(a);
}

LOOP_TEST(structured_spectra, 4) {
    const tn_dtype dtype = dtypes[_i];
    for (int64_t n = 2; n < 60; n = 2 * n + 1) {
        tn_tensor *u = basis(dtype, n, n);
        tn_tensor *steep = tn_cast(graded(n, 1e-36), dtype);
        tn_tensor *ones = ONES(dtype, n, n);
        tn_tensor *x = noise(dtype, TN_SHAPE(n, n));
        tn_tensor *matrices[] = {
            tn_zeros_like(ones),
            ones,
            tn_matrix_band_part(ones, 1, 1),
            tn_subtract(tn_matrix_band_part(ones, 0, 1), tn_eye(dtype, n, n)),
            with_values(u, ONES(TN_F64, n), u),
            with_values(u, tn_round(graded(n, 0.3)), u),
            tn_multiply(x, tn_outer(steep, steep)),
            tn_flip(tn_multiply(x, tn_outer(steep, steep)), TN_ALL_AXES),
            tn_multiply(x, tn_flip(steep, TN_ALL_AXES)),
        };
        for (int i = 0; i < COUNT_OF(matrices); i++) {
            expect_eigh(tn_add(matrices[i], adjoint(matrices[i])));
            expect_svd(matrices[i]);
            expect_qr(matrices[i], i < 4);
        }
    }
}

LOOP_TEST(oblong_matrices, 4) {
    const int64_t shapes[][2] = {{700, 3}, {120, 41}, {45, 37}, {1, 40}};
    for (int i = 0; i < 2 * COUNT_OF(shapes); i++) {
        tn_tensor *a = noise(dtypes[_i], TN_SHAPE(shapes[i / 2][i % 2], shapes[i / 2][!(i % 2)]));
        expect_svd(a);
        expect_qr(a, false);
    }
}

/* One running sum for each column would be off by hundreds of roundings. */
LOOP_TEST(long_columns_of_equal_terms, 2) {
    const tn_dtype dtype = _i ? TN_C64 : TN_F32, wide = _i ? TN_C128 : TN_F64;
    tn_tensor *q, *a = tn_full(dtype, TN_SHAPE(30000, 10), 0.7), *r = tn_qr(a, &q);
    q = tn_cast(q, wide);
    EXPECT_SMALL(distance(tn_matmul(q, tn_cast(r, wide)), tn_cast(a, wide)), dtype, 48);
    EXPECT_SMALL(loss_of_orthogonality(q), dtype, 48);
}

/* The normal equations would square the condition, and lose every digit. */
LOOP_TEST(least_squares_keeps_the_digits_that_the_condition_leaves, 4) {
    const tn_dtype dtype = dtypes[_i];
    const double condition = 1 / sqrt(epsilon(dtype));
    tn_tensor *a =
        with_values(basis(dtype, 90, 20), graded(20, 1 / condition), basis(dtype, 20, 20));
    tn_tensor *x = noise(dtype, TN_SHAPE(20, 2));
    EXPECT_SMALL(distance(tn_least_squares(a, tn_matmul(a, x)), x), dtype, 2 * condition);
}

TEST(a_tall_matrix_of_full_rank_is_not_truncated) {
    tn_tensor *t = tn_linspace(SCALAR(TN_F32, 100), SCALAR(TN_F32, 200), 200000);
    tn_tensor *a = tn_stack((tn_tensor *[]){tn_ones_like(t), t}, 2, 1);
    EXPECT_NEAR(tn_least_squares(a, tn_add(tn_multiply(t, tn_num(0.5)), tn_num(30))), 2e-3, 30,
                0.5);
}

LOOP_TEST(deficient_rank_gives_the_least_norm, 8) {
    const tn_dtype dtype = dtypes[_i / 2];
    tn_tensor *u = basis(dtype, _i % 2 ? 40 : 21, 7);
    tn_tensor *v = basis(dtype, 30, 7);
    tn_tensor *values = graded(7, 0.25);
    tn_tensor *a = with_values(u, values, v);
    tn_tensor *inverse = with_values(v, tn_reciprocal(values), u);
    tn_tensor *b = noise(dtype, TN_SHAPE(tn_dim(a, 0), 2));
    EXPECT_VALUES(tn_matrix_rank(a, 0), 7);
    EXPECT_VALUES(tn_matrix_rank(a, 0.45), 4);
    EXPECT_SMALL(distance(tn_pseudo_inverse(a, 0), inverse), dtype, 32);
    EXPECT_SMALL(distance(tn_least_squares(a, b), product(inverse, b)), dtype, 32);
    EXPECT_VALUES(tn_matrix_rank(tn_pseudo_inverse(a, 0.45), 0), 4);
}

/* Large enough for OpenBLAS. Small integers make every order of addition exact. */
LOOP_TEST(large_complex_products_follow_their_flags, 4) {
    static const unsigned all_flags[] = {0, TN_CONJUGATE_A | TN_TRANSPOSE_B,
                                         TN_CONJUGATE_B | TN_TRANSPOSE_B,
                                         TN_CONJUGATE_A | TN_TRANSPOSE_A | TN_CONJUGATE_B};
    const tn_dtype part = _i % 2 ? TN_F64 : TN_F32;
    tn_tensor *x[2];
    for (int i = 0; i < 2; i++)
        x[i] = tn_complex(tn_round(noise(part, TN_SHAPE(259, 259))),
                          tn_round(noise(part, TN_SHAPE(259, 259))));
    tn_tensor *left = all_flags[_i] & TN_TRANSPOSE_A ? tn_transpose(x[0]) : x[0];
    tn_tensor *rows =
        tn_matmul_with(tn_slice(left, 0, 0, 259, 6), x[1], all_flags[_i] & ~TN_TRANSPOSE_A);
    tn_tensor *whole = tn_matmul_with(x[0], x[1], all_flags[_i]);
    EXPECT_VALUES(
        tn_count_non_zero(tn_subtract(tn_slice(whole, 0, 0, 259, 6), rows), TN_ALL_AXES, 0), 0);
}

static tn_tensor *hermitian_cholesky(tn_tensor *a) {
    return tn_cholesky(tn_matmul(a, adjoint(a)), 0);
}
static tn_tensor *q_of(tn_tensor *a) { return tn_qr(a, &a) ? a : NULL; }
static tn_tensor *eigenvectors_of(tn_tensor *a) { return tn_eigh(a, &a) ? a : NULL; }
static tn_tensor *u_of(tn_tensor *a) { return tn_svd(a, &a, NULL) ? a : NULL; }
static tn_tensor *pseudo_inverse_of(tn_tensor *a) { return tn_pseudo_inverse(a, 0); }
static tn_tensor *log_determinant_of(tn_tensor *a) { return tn_log_determinant(a, NULL); }
static tn_tensor *(*const functions[])(tn_tensor *) = {
    tn_inverse,        hermitian_cholesky, q_of, eigenvectors_of, u_of,
    pseudo_inverse_of, log_determinant_of};

LOOP_TEST(one_large_matrix_has_the_same_bits_on_any_threads, COUNT_OF(functions)) {
    tn_tensor *a = noise(_i == 3 || _i == 4 ? TN_F32 : TN_F64, TN_SHAPE(381, 381));
    tn_set_threads(1);
    tn_tensor *alone = functions[_i](a);
    tn_set_threads(3);
    EXPECT_SAME(functions[_i](a), alone);
}

static tn_tensor *matrix_at(tn_tensor *x, int64_t index) {
    return tn_slice(x, 0, index, index + 1, 1);
}

LOOP_TEST(a_matrix_that_is_not_finite_gives_nans_and_spares_the_others, COUNT_OF(functions)) {
    for (int i = 0; i < 16; i++) {
        const int64_t n = i % 2 ? 20 : 3;
        tn_tensor *a = noise(dtypes[i / 4], TN_SHAPE(11, n, n));
        tn_tensor *last_alone = functions[_i](matrix_at(a, 10));
        tn_tensor *corner = tn_slice(matrix_at(tn_flip(a, TN_AXES(1)), 9), 1, 0, 1, 1);
        EXPECT_OK(tn_assign(tn_slice(corner, 2, 0, 1, 1), tn_num(i % 4 < 2 ? NAN : INFINITY)));
        tn_tensor *results = functions[_i](a);
        EXPECT_VALUES(tn_all(tn_is_nan(tn_abs(matrix_at(results, 9))), TN_ALL_AXES, 0), true);
        EXPECT_SAME(matrix_at(results, 10), last_alone);
    }
}

LOOP_TEST(an_error_names_the_first_bad_matrix, 8) {
    const int64_t n = _i % 2 ? 19 : 4;
    tn_tensor *a = tn_copy(tn_broadcast_to(tn_eye(dtypes[_i / 2], n, n), TN_SHAPE(3, 100, n, n)));
    EXPECT_OK(tn_assign(tn_slice(tn_slice(a, 0, 1, 3, 1), 1, 57, 90, 1), tn_num(0)));
    tn_tensor *b = ONES(dtypes[_i / 2], 2, 1, 1, n, 1);
    tn_set_threads(3);
    REFUSES(tn_inverse(a), TN_ERROR_RANGE, "matrix [1, 57] of the batch is singular");
    REFUSES(tn_solve(a, b), TN_ERROR_RANGE, "matrix [1, 57] of the batch is singular");
    REFUSES(tn_solve_triangular(a, b, 0), TN_ERROR_RANGE,
            "matrix [1, 57] of the batch is singular");
    REFUSES(tn_cholesky(a, 0), TN_ERROR_RANGE, "[1, 57] of the batch is not positive definite");
    REFUSES(tn_matrix_rank(tn_divide(a, a), 0), TN_ERROR_RANGE,
            "[0, 0] of the batch has an infinity");
}

LOOP_TEST(equal_rows_are_singular, 4) {
    const Value x = _i < 2 ? 49 : complex_value(49, 0.3L);
    tn_tensor *a = TENSOR(dtypes[_i], TN_SHAPE(2, 2), x, 0.1, x, 0.1);
    tn_tensor *sign;
    REFUSES(tn_inverse(a), TN_ERROR_RANGE, "the matrix is singular");
    EXPECT_VALUES(tn_determinant(a), 0);
    EXPECT_VALUES(tn_log_determinant(a, &sign), -INFINITY);
    EXPECT_VALUES(sign, 0);
}

/* Elimination would double the largest number, and squares would leave the range at either end. */
LOOP_TEST(nothing_overflows_or_underflows_on_the_way, 8) {
    const tn_dtype dtype = dtypes[_i / 2];
    const bool is_single = part_dtype(dtype) == TN_F32;
    const Real x = _i % 2      ? (is_single ? 0x1.4p127L : 0x1.4p1023L)
                   : is_single ? 0x1p-120L
                               : 0x1p-1000L;
    const double bound = 8 * epsilon(dtype);
    tn_tensor *unit = SCALAR(part_dtype(dtype), x);
    tn_tensor *a = TENSOR(dtype, TN_SHAPE(2, 2), x, x, -x, x);
    tn_tensor *b = VECTOR(dtype, x, x);
    EXPECT_VALUES(tn_abs(tn_solve(a, b)), 0, 1);
    EXPECT_VALUES(tn_abs(tn_solve(TENSOR(dtype, TN_SHAPE(2, 2), 1, 1, -1, 1), b)), 0, x);
    EXPECT_VALUES(tn_abs(tn_solve_triangular(TENSOR(dtype, TN_SHAPE(2, 2), 1, 0, -1, 2), b, 0)), x,
                  x);
    EXPECT_NEAR(tn_least_squares(a, b), bound, 0, 1);
    EXPECT_NEAR(tn_log_determinant(a, NULL), bound * fabsl(logl(x)), logl(2 * x * x));
    EXPECT_NEAR(tn_divide(tn_svd(a, NULL, NULL), unit), bound, M_SQRT2, M_SQRT2);
    EXPECT_NEAR(tn_divide(tn_abs(tn_qr(a, NULL)), unit), bound, M_SQRT2, 0, 0, M_SQRT2);
    EXPECT_NEAR(tn_divide(tn_eigh(TENSOR(dtype, TN_SHAPE(2, 2), x, 0, x, -x), NULL), unit), bound,
                -M_SQRT2, M_SQRT2);
    EXPECT_NEAR(tn_divide(tn_norm(b, TN_ALL_AXES, 2, 0), unit), bound, M_SQRT2);
    EXPECT_NEAR(tn_divide(tn_norm(b, TN_ALL_AXES, 3, 0), unit), bound, cbrt(2));
    EXPECT_VALUES(tn_matrix_rank(TENSOR(dtype, TN_SHAPE(2, 2), x, x, x, x), 0), 1);
    const Real root = sqrtl(x / 1.25L / 2);
    EXPECT_NEAR(tn_determinant(
                    tn_matrix_diag(VECTOR(dtype, root, root, root, 1 / root, 1 / root, 1 / root))),
                2 * bound, 1);
}

/* The gradient of sum(f(a)), and that gradient's derivative along `direction`. */
static tn_tensor *derivatives(tn_tensor *(*f)(tn_tensor *), tn_tensor *a, tn_tensor *direction,
                              tn_tensor **second) {
    tn_tape *outer = direction ? tn_tape_begin(&a, 1) : NULL;
    tn_tape *inner = tn_tape_begin(&a, 1);
    tn_tensor *first = gradient_of(inner, tn_sum(f(a), TN_ALL_AXES, 0));
    if (direction) EXPECT_OK(tn_vjp(outer, first, direction, second, 1));
    return first;
}

static tn_tensor *eigenvalues_of(tn_tensor *a) { return tn_eigh(a, NULL); }
static tn_tensor *singular_values_of(tn_tensor *a) { return tn_svd(a, NULL, NULL); }
static tn_tensor *polar_factor_of(tn_tensor *a) {
    tn_tensor *u, *vh;
    tn_svd(a, &u, &vh);
    return tn_multiply(tn_matmul(u, vh), TENSOR(TN_F64, TN_SHAPE(2, 2), 0, 1, 0, 0));
}

TEST(repeated_values_have_their_gradients) {
    tn_tensor *u = basis(TN_F64, 3, 3);
    tn_tensor *second;
    tn_tensor *first = derivatives(eigenvalues_of, with_values(u, VECTOR(TN_F64, 2, 2, 5), u),
                                   noise(TN_F64, TN_SHAPE(3, 3)), &second);
    EXPECT_NEAR(first, 1e-14, 1, 0, 0, 0, 1, 0, 0, 0, 1);
    EXPECT_NEAR(second, 1e-14, 0, 0, 0, 0, 0, 0, 0, 0, 0);
    tn_tensor *identity = tn_eye(TN_F64, 2, 2);
    first = derivatives(singular_values_of, identity, TENSOR(TN_F64, TN_SHAPE(2, 2), 0, 1, 0, 0),
                        &second);
    EXPECT_NEAR(first, 1e-15, 1, 0, 0, 1);
    EXPECT_NEAR(second, 1e-15, 0, 0.5, -0.5, 0);
    EXPECT_NEAR(derivatives(polar_factor_of, identity, NULL, NULL), 1e-15, 0, 0.5, -0.5, 0);
    EXPECT_NEAR(derivatives(pseudo_inverse_of, identity, NULL, NULL), 1e-15, -1, -1, -1, -1);
}

/* The determinant is linear in each element, so differences give its derivatives exactly. */
LOOP_TEST(singular_matrices_have_determinants_with_two_derivatives, 6) {
    const tn_dtype dtype = _i % 2 ? TN_C128 : TN_F64;
    tn_tensor *a =
        _i < 2 ? TENSOR(dtype, TN_SHAPE(3, 3), 1, 2, 3, 4, 5, 6, 7, 8, 9)
               : tn_matmul(noise(dtype, TN_SHAPE(3, _i / 2)), noise(dtype, TN_SHAPE(_i / 2, 3)));
    tn_tensor *direction = noise(dtype, TN_SHAPE(3, 3));
    tn_tensor *second;
    tn_tensor *first = derivatives(tn_determinant, a, direction, &second);
    tn_tensor *ahead = derivatives(tn_determinant, tn_add(a, direction), NULL, NULL);
    tn_tensor *behind = derivatives(tn_determinant, tn_subtract(a, direction), NULL, NULL);
    EXPECT_SMALL(distance(tn_add(second, second), tn_subtract(ahead, behind)), dtype, 200);
    tn_tensor *steps = tn_reshape(tn_eye(dtype, 9, 9), TN_SHAPE(3, 3, 3, 3));
    tn_tensor *cofactors = tn_conjugate(tn_determinant(tn_add(a, steps)));
    EXPECT_SMALL(size_of(tn_subtract(first, cofactors)), dtype, 500);
    EXPECT_SMALL(size_of(tn_subtract(derivatives(tn_determinant, a, NULL, NULL), cofactors)), dtype,
                 500);
}

TEST(norms_of_zeros_have_a_zero_gradient) {
    for (int order = 1; order <= 3; order++) {
        tn_tensor *x = VECTOR(TN_F64, 0, 0);
        tn_tape *tape = tn_tape_begin(&x, 1);
        EXPECT_NEAR(gradient_of(tape, tn_norm(x, TN_ALL_AXES, order, 0)), 1e-300, 0, 0);
    }
}
