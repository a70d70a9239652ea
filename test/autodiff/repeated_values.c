/* Gradients through eigh and SVD where values repeat. Each function is compared with a twin that
 * computes the same without a factorization, or with central differences. */
#include "test/autodiff/matrix_functions.h"

static const tn_dtype dtypes[] = {TN_F64, TN_C128, TN_F32, TN_C64};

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

static tn_tensor *cube_of_inverse(tn_tensor *a) { return cube(inverse(a)); }
static tn_tensor *cube_of_inverse_twin(tn_tensor *a) { return cube_twin(inverse_twin(a)); }

/* The time must not be exponential in the number of calls. */
static tn_tensor *logs_and_exps(tn_tensor *a) {
    for (int i = 0; i < 12; i++) a = of_eigenvalues(of_eigenvalues(a, tn_log), tn_exp);
    return a;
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

static tn_tensor *there_and_back(tn_tensor *a) { return of_eigenvalues(logarithm(a), tn_exp); }

static matrix_fn *const curved_twins[][2] = {{cube, cube_twin},
                                             {whitened, inverse_twin},
                                             {rebuilt, rebuilt_twin},
                                             {inverse_by_two_calls, inverse_twin},
                                             {cube_of_inverse, cube_of_inverse_twin}};

LOOP_TEST(matrix_functions_have_their_second_derivatives, 2 * COUNT_OF(curved_twins)) {
    const tn_dtype dtype = dtypes[_i % 2];
    matrix_fn *const *f = curved_twins[_i / 2];
    tn_tensor *a = tied_matrices(dtype), *seed = noise(dtype, tn_shape_of(a));
    tn_tensor *along = noise(dtype, tn_shape_of(a));
    EXPECT_CLOSE(second_derivative(f[0], a, seed, along), second_derivative(f[1], a, seed, along),
                 1e-12);
}

/* The second derivative has many side inputs that are equal, since each sweep computes its own. */
static tn_tensor *weighted_cube(tn_tensor *a) { return tn_matmul(cube(a), tn_sin(adjoint(a))); }
static tn_tensor *weighted_cube_twin(tn_tensor *a) {
    return tn_matmul(cube_twin(a), tn_sin(adjoint(a)));
}

TEST(other_tensors_may_move_with_the_matrix) {
    tn_tensor *a = tied_matrices(TN_F64), *seed = noise(TN_F64, tn_shape_of(a));
    EXPECT_CLOSE(second_derivative(weighted_cube, a, seed, seed),
                 second_derivative(weighted_cube_twin, a, seed, seed), 1e-12);
}

LOOP_TEST(second_derivatives_exist_where_singular_values_vanish, 3) {
    const int64_t rows = _i == 1 ? 5 : 3, columns = _i == 2 ? 4 : 3;
    tn_tensor *values = TENSOR(TN_F64, TN_SHAPE(3, 3), 1, 1, 0, 2, 0, 0, 0, 0, 0);
    tn_tensor *a = compose(basis(TN_C128, rows, 3), values, adjoint(basis(TN_C128, columns, 3)));
    tn_tensor *seed = noise(TN_C128, tn_shape_of(a)), *along = noise(TN_C128, tn_shape_of(a));
    EXPECT_CLOSE(second_derivative(rebuilt, a, seed, along),
                 second_derivative(rebuilt_twin, a, seed, along), 1e-12);
}

/* The gradient of `f`, differentiated along `along` as many times as there are further tapes. */
static tn_tensor *higher_derivative(matrix_fn *f, tn_tensor *a, tn_tensor *along, int order) {
    tn_tape *tape = tn_tape_begin(&a, 1);
    tn_tensor *gradient;
    tn_vjp(tape, order > 1 ? higher_derivative(f, a, along, order - 1) : f(a), along, &gradient, 1);
    tn_tape_end(tape);
    return gradient;
}

TEST(the_order_of_derivatives_is_limited) {
    tn_tensor *a = tn_eye(TN_F64, 2, 2), *along = noise(TN_F64, TN_SHAPE(2, 2));
    EXPECT_CLOSE(higher_derivative(inverse, a, along, 3),
                 higher_derivative(inverse_twin, a, along, 3), 1e-12);
    ck_assert_ptr_null(higher_derivative(inverse, a, along, 4));
    EXPECT_ERROR(TN_ERROR_RANGE, "past the third");
}

static tn_tensor *shifted_root(tn_tensor *w) { return tn_rsqrt(tn_add(w, tn_num(1e-4))); }

/* As in whitening, the small values of a covariance differ by its rounding, and f is steep there.
 */
static tn_tensor *whitened_data(tn_tensor *x) {
    return tn_matmul(x, of_eigenvalues(tn_matmul(adjoint(x), x), shifted_root));
}

TEST(ties_of_small_values_are_accurate_in_f32) {
    tn_tensor *x = tn_multiply(noise(TN_F32, TN_SHAPE(4, 24)), tn_num(0.2));
    tn_tensor *seed = noise(TN_F32, tn_shape_of(x));
    EXPECT_CLOSE(tn_cast(derivative(whitened_data, x, seed), TN_F64),
                 derivative(whitened_data, tn_cast(x, TN_F64), tn_cast(seed, TN_F64)), 1e-2);
}

static tn_tensor *cube_in_bf16(tn_tensor *a) {
    tn_tensor *v, *values = tn_eigh(hermitian(a), &v);
    v = tn_cast(v, TN_BF16);
    return tn_cast(compose(v, cubed(values), adjoint(v)), TN_F64);
}

/* As behind a layer that starts at zero: every term vanishes, and rounding must not look like more.
 */
static tn_tensor *behind_zeros(tn_tensor *a) {
    return tn_matmul(cube_in_bf16(a), tn_subtract(a, tn_stop_gradient(a)));
}

TEST(vectors_may_pass_through_a_coarser_dtype) {
    tn_tensor *a = tied_matrices(TN_F64), *seed = noise(TN_F64, tn_shape_of(a));
    EXPECT_CLOSE(derivative(behind_zeros, a, seed), tn_matmul(adjoint(cube_in_bf16(a)), seed),
                 1e-15);
}

/* The second call's operand turns with the basis of the first, and both have ties. */
static tn_tensor *scatter_of_rank_one(void) {
    return tn_outer(VECTOR(TN_F64, 1, -2, 3, 1), VECTOR(TN_F64, 1, -2, 3, 1));
}
static tn_tensor *generalized_eigenvalue(tn_tensor *a) {
    tn_tensor *v, *values = tn_eigh(hermitian(a), &v);
    tn_tensor *half = tn_multiply(v, tn_expand_dims(tn_rsqrt(values), -2));
    tn_tensor *c = tn_matmul(adjoint(half), tn_matmul(scatter_of_rank_one(), half));
    return tn_sum(tn_square(tn_eigh(c, NULL)), TN_AXES(-1), 0);
}
static tn_tensor *generalized_eigenvalue_twin(tn_tensor *a) {
    return tn_square(
        tn_sum(tn_multiply(inverse_twin(a), scatter_of_rank_one()), TN_AXES(-2, -1), 0));
}

TEST(a_later_factorization_may_depend_on_the_basis) {
    tn_tensor *a = tied_matrices(TN_F64);
    EXPECT_CLOSE(derivative(generalized_eigenvalue, a, tn_num(1)),
                 derivative(generalized_eigenvalue_twin, a, tn_num(1)), 1e-13);
}

/* z sqrt(z^-1 b z^-H) z^H is a geometric mean. Only its inner factorization sees the basis. */
static tn_tensor *two_means_with_four(tn_tensor *a) {
    for (int i = 0; i < 2; i++) {
        tn_tensor *v, *roots = tn_expand_dims(tn_sqrt(tn_eigh(hermitian(a), &v)), -2);
        tn_tensor *z = tn_multiply(v, roots), *undo = tn_divide(v, roots);
        tn_tensor *inner = tn_multiply(tn_matmul(adjoint(undo), undo), tn_num(4));
        a = tn_matmul(tn_matmul(z, of_eigenvalues(inner, tn_sqrt)), adjoint(z));
    }
    return a;
}
static tn_tensor *mean_with_four(tn_tensor *w) { return tn_multiply(tn_sqrt(w), tn_num(2)); }
static tn_tensor *two_means_twin(tn_tensor *a) {
    return of_eigenvalues(of_eigenvalues(a, mean_with_four), mean_with_four);
}

TEST(only_the_factorizations_that_matter_are_differentiated_again) {
    tn_tensor *a = tied_matrices(TN_F64), *seed = noise(TN_F64, tn_shape_of(a));
    EXPECT_CLOSE(derivative(two_means_with_four, a, seed), derivative(two_means_twin, a, seed),
                 1e-13);
}

TEST(a_learned_gain_may_start_at_one) {
    tn_tensor *a = tied_matrices(TN_F64), *seed = noise(TN_F64, tn_shape_of(a));
    tn_tensor *sources[] = {a, ONES(TN_F64, 4)}, *gradients[2], *v;
    tn_tape *tape = tn_tape_begin(sources, 2);
    tn_tensor *weights = tn_multiply(cubed(tn_eigh(hermitian(a), &v)), sources[1]);
    EXPECT_OK(tn_vjp(tape, compose(v, weights, adjoint(v)), seed, gradients, 2));
    EXPECT_CLOSE(gradients[0], derivative(cube_twin, a, seed), 1e-13);
}

TEST(small_values_beside_a_huge_one_need_not_tie) {
    tn_tensor *a = tn_matrix_diag(VECTOR(TN_F32, 1, 1.5, 3, 4e6));
    tn_tensor *seed = noise(TN_F32, TN_SHAPE(4, 4));
    EXPECT_CLOSE(derivative(inverse, a, seed), derivative(inverse_twin, a, seed), 1e-6);
}

TEST(no_gap_spoils_the_second_derivative) {
    tn_tensor *u = basis(TN_F64, 3, 3), *seed = noise(TN_F64, TN_SHAPE(3, 3));
    for (int exponent = -52; exponent < 0; exponent += 2) {
        tn_tensor *a = compose(u, VECTOR(TN_F64, 1, 1 + ldexp(1, exponent), 3), adjoint(u));
        EXPECT_CLOSE(second_derivative(inverse, a, seed, seed),
                     second_derivative(inverse_twin, a, seed, seed), 2e-4);
    }
}

static tn_tensor *null_projector(tn_tensor *a) {
    tn_tensor *q;
    tn_qr_complete(a, &q);
    q = tn_slice(q, 1, 2, 4, 1);
    return tn_matmul(tn_matmul(q, adjoint(q)), tn_sin(a));
}
static tn_tensor *null_projector_twin(tn_tensor *a) {
    return tn_subtract(tn_sin(a), tn_matmul(a, tn_solve(tn_matmul(adjoint(a), a),
                                                        tn_matmul(adjoint(a), tn_sin(a)))));
}

TEST(a_completed_basis_has_derivatives_of_any_order) {
    tn_tensor *a = tn_add(basis(TN_C128, 4, 2), tn_num(0.2)),
              *along = noise(TN_C128, TN_SHAPE(4, 2));
    EXPECT_CLOSE(higher_derivative(null_projector, a, along, 3),
                 higher_derivative(null_projector_twin, a, along, 3), 1e-11);
}

/* The rules of these have a branch for the ends of the domain, which is not taken here. */
static tn_tensor *special(tn_tensor *y) {
    tn_tensor *two = tn_full(TN_F64, TN_SCALAR, 2), *x = tn_sigmoid(y);
    return tn_add(tn_igamma(two, x), tn_incomplete_beta(two, two, x));
}
static tn_tensor *special_of_inverse(tn_tensor *a) { return special(inverse(a)); }
static tn_tensor *special_twin(tn_tensor *a) { return special(inverse_twin(a)); }

TEST(later_ops_are_differentiated_to_a_higher_order) {
    tn_tensor *a = tied_matrices(TN_F64), *seed = noise(TN_F64, tn_shape_of(a));
    EXPECT_CLOSE(second_derivative(special_of_inverse, a, seed, seed),
                 second_derivative(special_twin, a, seed, seed), 1e-12);
}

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
