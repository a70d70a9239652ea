/* Gradients at repeated eigenvalues, where part of the target is out of the tape's sight. They are
 * right or refused. */
#include "test/autodiff/matrix_functions.h"

/* A copy that no tape can follow, as a callback that computes through pointers would make. */
static tn_tensor *by_pointer(tn_tensor *x) {
    tn_tensor *y = tn_zeros_like(x);
    return y && !tn_read(x, tn_mutable_data(y), sizeof(double) * (size_t)tn_elements_of(x)) ? y
                                                                                            : NULL;
}

static tn_tensor *run_forward(tn_tensor *const *inputs, size_t count, void *f) {
    return (*(matrix_fn **)f)(inputs[count - 1]);
}

static tn_tensor *visible_backward(const tn_backward_call *call, void *f) {
    return derivative(*(matrix_fn **)f, call->inputs[0], call->gradient);
}

static tn_tensor *hidden_backward(const tn_backward_call *call, void *f) {
    return by_pointer(visible_backward(call, f));
}

static tn_tensor *as_custom(tn_tensor *x, matrix_fn *const *f, tn_backward_fn backward) {
    const tn_custom_op op = {
        .name = "hidden", .forward = run_forward, .backward = backward, .user = (void *)f};
    return tn_custom(&x, 1, &op);
}

#define HIDDEN(f)                                                                                  \
    static tn_tensor *hidden_##f(tn_tensor *x) {                                                   \
        static matrix_fn *const function = f;                                                      \
        return as_custom(x, &function, hidden_backward);                                           \
    }

static tn_tensor *over_sum(tn_tensor *w) {
    return tn_divide(w, tn_sum(w, TN_AXES(-1), TN_KEEP_DIMS));
}
static tn_tensor *gram(tn_tensor *x) { return tn_matmul(x, adjoint(x)); }
static tn_tensor *values_and_vectors(tn_tensor *a) {
    tn_tensor *v, *w = tn_eigh(hermitian(a), &v);
    return w ? tn_concat((tn_tensor *[]){tn_expand_dims(w, -2), v}, 2, -2) : NULL;
}

HIDDEN(cubed)
HIDDEN(cube)
HIDDEN(over_sum)
HIDDEN(gram)
HIDDEN(values_and_vectors)

static tn_tensor *f_is_custom(tn_tensor *a) { return of_eigenvalues(a, hidden_cubed); }
static tn_tensor *loss_is_custom(tn_tensor *a) { return hidden_cubed(cube(a)); }
static tn_tensor *loss_twin(tn_tensor *a) { return cubed(cube_twin(a)); }

static tn_tensor *with_residual(tn_tensor *a) {
    tn_tensor *y = cube(a);
    return tn_multiply(y, tn_add(a, hidden_gram(y)));
}
static tn_tensor *residual_twin(tn_tensor *a) {
    tn_tensor *y = cube_twin(a);
    return tn_multiply(y, tn_add(a, gram(y)));
}

static matrix_fn *const twins[][2] = {{f_is_custom, cube_twin},
                                      {loss_is_custom, loss_twin},
                                      {with_residual, residual_twin},
                                      {hidden_cube, cube_twin}};

LOOP_TEST(custom_ops_keep_the_gradient_exact, COUNT_OF(twins)) {
    tn_tensor *a = tied_matrices(TN_F64), *seed = noise(TN_F64, tn_shape_of(a));
    EXPECT_CLOSE(derivative(twins[_i][0], a, seed), derivative(twins[_i][1], a, seed), 1e-13);
}

TEST(so_they_do_under_an_outer_tape) {
    tn_tensor *a = tied_matrices(TN_F64), *seed = noise(TN_F64, tn_shape_of(a)), *second;
    tn_tape *outer = tn_tape_begin(&a, 1);
    tn_tensor *gradient = derivative(f_is_custom, a, seed);
    EXPECT_CLOSE(gradient, derivative(cube_twin, a, seed), 1e-13);
    tn_gradients(outer, gradient, &second, 1);
    EXPECT_ERROR(TN_ERROR_STATE, "computes through pointers");
}

static tn_tensor *visible_cubed(tn_tensor *x) {
    static matrix_fn *const function = cubed;
    return as_custom(x, &function, visible_backward);
}
static tn_tensor *all_is_visible(tn_tensor *a) {
    return visible_cubed(of_eigenvalues(a, visible_cubed));
}

TEST(callbacks_made_of_ops_keep_the_second_derivative_exact) {
    tn_tensor *a = tied_matrices(TN_F64), *seed = noise(TN_F64, tn_shape_of(a));
    EXPECT_CLOSE(second_derivative(all_is_visible, a, seed, seed),
                 second_derivative(loss_twin, a, seed, seed), 1e-12);
}

static tn_tensor *cancelling_backward(const tn_backward_call *call, void *user) {
    (void)user;
    return tn_subtract(call->gradient, tn_multiply(call->gradient, tn_square(call->result)));
}
static tn_tensor *failing_backward(const tn_backward_call *call, void *user) {
    (void)call, (void)user;
    return NULL;
}
static tn_tensor *steep_tanh(tn_tensor *w) { return tn_tanh(tn_multiply(w, tn_num(3))); }
static tn_tensor *custom_tanh(tn_tensor *w) {
    static matrix_fn *const function = tn_tanh;
    as_custom(w, &function, failing_backward); /* the target ignores it */
    return as_custom(tn_multiply(w, tn_num(3)), &function, cancelling_backward);
}
static tn_tensor *with_custom_tanh(tn_tensor *a) { return of_eigenvalues(a, custom_tanh); }
static tn_tensor *with_tanh(tn_tensor *a) { return of_eigenvalues(a, steep_tanh); }

TEST(an_elementwise_backward_pass_may_cancel) {
    tn_tensor *a = tied_matrices(TN_F64), *seed = noise(TN_F64, tn_shape_of(a));
    EXPECT_CLOSE(derivative(with_custom_tanh, a, seed), derivative(with_tanh, a, seed), 1e-12);
}

static tn_tensor *custom_mixes_values(tn_tensor *a) { return of_eigenvalues(a, hidden_over_sum); }

static tn_tensor *custom_reads_vectors(tn_tensor *a) {
    tn_tensor *v, *w = tn_eigh(hermitian(a), &v);
    return hidden_gram(tn_multiply(v, tn_expand_dims(w, -2)));
}

static tn_tensor *custom_gives_vectors(tn_tensor *a) {
    tn_tensor *both = hidden_values_and_vectors(a), *v = tn_slice(both, -2, 1, 5, 1);
    return tn_matmul(tn_multiply(v, tn_log(tn_slice(both, -2, 0, 1, 1))), adjoint(v));
}

static tn_tensor *values_of_an_equal_matrix(tn_tensor *a) {
    tn_tensor *v, *w = tn_eigh(hermitian(a), NULL);
    tn_eigh(hermitian(a), &v);
    return compose(v, cubed(w), adjoint(v));
}

static tn_tensor *rayleigh_quotients(tn_tensor *a) {
    tn_tensor *v;
    tn_eigh(a = hermitian(a), &v);
    return compose(v, cubed(tn_sum(tn_multiply(v, tn_matmul(a, v)), TN_AXES(-2), 0)), adjoint(v));
}

static const struct {
    matrix_fn *f;
    const char *cause;
} out_of_sight[] = {{custom_reads_vectors, "second derivative of a custom op"},
                    {custom_gives_vectors, "second derivative of a custom op"},
                    {custom_mixes_values, "how another tensor moves"},
                    {values_of_an_equal_matrix, "how another tensor moves"},
                    {rayleigh_quotients, "how another tensor moves"}};

LOOP_TEST(a_limit_out_of_sight_is_refused, COUNT_OF(out_of_sight)) {
    tn_tensor *all = tied_matrices(TN_F64), *seed = noise(TN_F64, TN_SHAPE(1, 4, 4));
    for (int64_t i = 0; i < 3; i++) {
        ck_assert_ptr_null(derivative(out_of_sight[_i].f, tn_slice(all, 0, i, i + 1, 1), seed));
        EXPECT_ERROR(TN_ERROR_RANGE, out_of_sight[_i].cause);
    }
    tn_tensor *untied = derivative(out_of_sight[_i].f, tn_slice(all, 0, 3, 4, 1), seed);
    EXPECT_VALUES(tn_all(tn_is_finite(untied), TN_ALL_AXES, 0), true);
}

static tn_tensor *rotated(tn_tensor *a) {
    tn_tensor *v;
    tn_eigh(hermitian(a), &v);
    return hidden_cubed(tn_matmul(tn_exp(a), v));
}

TEST(where_no_gradient_exists_the_basis_is_still_held) {
    tn_tensor *a = tied_matrices(TN_F64);
    tn_tensor *gradient = derivative(rotated, a, noise(TN_F64, tn_shape_of(a)));
    EXPECT_VALUES(tn_all(tn_is_finite(gradient), TN_ALL_AXES, 0), true);
}

static tn_tensor *with_everything(tn_tensor *a) {
    return tn_matmul(hidden_gram(f_is_custom(a)), f_is_custom(a));
}

static bool attempt(void *expected) {
    tn_tensor *gradient = derivative(with_everything, tn_eye(TN_F64, 2, 2), tn_num(1));
    if (!gradient) return false;
    stop_failing_allocations();
    const double e = *(double *)expected;
    EXPECT_NEAR(gradient, 1e-14, e, e, e, e);
    return true;
}

TEST(any_allocation_may_fail) { ck_assert_int_gt(fail_each_allocation(attempt, &(double){9}), 0); }
