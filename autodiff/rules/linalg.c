/* Solves, inverses and determinants. g is the gradient of the result. */
#include <float.h>
#include <math.h>

#include "autodiff/rule.h"

/* The same op on other operands. A rule never fails for a singular matrix. */
static tn_tensor *solve_again(const backward *b, op_id id, tn_tensor *a, tn_tensor *right) {
    linalg_attributes attributes = *(const linalg_attributes *)b->attributes;
    attributes.options.upper ^= id == OP_solve_triangular; /* `a` is the adjoint */
    attributes.options.nan_if_singular = true;
    return solve_with(id, &attributes, a, right);
}

/* For x = a^-1 b, the gradient of b is a^-H g, and that of a is minus that times x^H. */
static tn_status solve_gradients_of(const backward *b, op_id id, tn_tensor **gradients) {
    gradients[1] = solve_again(b, id, adjoint_of(b->x), b->gradient);
    if (!is_wanted(b, 0)) return gradients[1] ? TN_OK : tn_error_code();
    gradients[0] = times_adjoint(tn_negate(gradients[1]), b->result);
    return gradients[0] ? TN_OK : tn_error_code();
}

static tn_status solve_gradients(const backward *b, tn_tensor *gradients[MAX_RESULTS]) {
    return solve_gradients_of(b, OP_solve, gradients);
}

static tn_status triangular_gradients(const backward *b, tn_tensor *gradients[MAX_RESULTS]) {
    const linalg_options *options = &((const linalg_attributes *)b->attributes)->options;
    const tn_status status = solve_gradients_of(b, OP_solve_triangular, gradients);
    if (status || !is_wanted(b, 0)) return status;
    tn_tensor *read = tn_matrix_band_part(gradients[0], -!options->upper, -options->upper);
    gradients[0] = options->unit_diagonal
                       ? tn_matrix_set_diag(read, tn_zeros_like(diagonal_of(read, 1)))
                       : read;
    return gradients[0] ? TN_OK : tn_error_code();
}

/* Golub and Pereyra's derivative of x = pinv(a) b. Beside the term of a solve, one comes from the
 * residual and one from the null space. With h = pinv(a^H) g, the gradient of a is
 * -h x^H + (b - a x) (pinv(a) h)^H + pinv(a^H) x (g - a^H h)^H. */
static tn_status least_squares_gradients(const backward *b, tn_tensor *gradients[MAX_RESULTS]) {
    const op_id id = OP_least_squares;
    tn_tensor *a = b->x;
    tn_tensor *x = b->result;
    if (!is_wanted(b, 0)) return solve_gradients_of(b, id, gradients);
    const int64_t columns = x->shape.dims[x->shape.rank - 1];
    tn_tensor *both =
        solve_again(b, id, adjoint_of(a), tn_concat((tn_tensor *[]){b->gradient, x}, 2, -1));
    tn_tensor *h = gradients[1] = tn_slice(both, -1, 0, columns, 1);
    tn_tensor *from_residual =
        times_adjoint(tn_subtract(b->y, tn_matmul(a, x)), solve_again(b, id, a, h));
    tn_tensor *from_null_space = times_adjoint(tn_slice(both, -1, columns, INT64_MAX, 1),
                                               tn_subtract(b->gradient, adjoint_times(a, h)));
    gradients[0] = tn_subtract(tn_add(from_residual, from_null_space), times_adjoint(h, x));
    return gradients[0] ? TN_OK : tn_error_code();
}

static tn_tensor *of_solve(const backward *b) { return gradient_among(b, solve_gradients); }
static tn_tensor *of_triangular(const backward *b) {
    return gradient_among(b, triangular_gradients);
}
static tn_tensor *of_least_squares(const backward *b) {
    return gradient_among(b, least_squares_gradients);
}

const rule solve_rule = {{{of_solve, READS_X | READS_RESULT}, {of_solve, READS_X}}};
const rule solve_triangular_rule = {
    {{of_triangular, READS_X | READS_RESULT}, {of_triangular, READS_X}}};
const rule least_squares_rule = {
    {{of_least_squares, READS_X | READS_Y | READS_RESULT}, {of_least_squares, READS_X}}};

static tn_tensor *inverse_gradient(const backward *b) {
    return tn_negate(adjoint_times(b->result, times_adjoint(b->gradient, b->result)));
}

const rule inverse_rule = {{{inverse_gradient, READS_RESULT}}};

static tn_tensor *for_each_element(tn_tensor *of_matrices) {
    return tn_expand_dims(tn_expand_dims(of_matrices, -1), -1);
}

/* d log det a = trace(a^-1 da). Its real part moves the logarithm, and the rest turns the sign. */
static tn_tensor *log_determinant_gradient(const backward *b) {
    tn_tensor *of_sign = result_gradient(b, 1);
    tn_tensor *weight = b->gradient ? b->gradient : tn_zeros_like(b->result);
    if (dtype_in(b->x->dtype, DTYPES_COMPLEX))
        weight =
            tn_complex(weight, of_sign ? tn_imag(chain(of_sign, result_value(b, 1))) : tn_num(0));
    return chain(for_each_element(weight), tn_transpose(inverse_or_nans(b->x)));
}

const rule log_determinant_rule = {{{log_determinant_gradient, READS_X | READS_RESULT}}};

/* The cofactors of a = U S V^H, without a division. Those of S + X are, to first order in X,
 * p_i + sum_j p_ij X_jj on the diagonal and -p_ij X_ji off it, where p is the product of the
 * singular values but the ones named. X is 0, and only carries the derivative. */
static tn_tensor *cofactors_by_svd(tn_tensor *a) {
    const int64_t n = a->shape.dims[a->shape.rank - 1];
    tn_tensor *u;
    tn_tensor *vh;
    tn_tensor *fixed = tn_stop_gradient(a);
    tn_tensor *values = tn_svd(fixed, &u, &vh);
    tn_tensor *but_one = tn_where(tn_not_equal(tn_eye(TN_F32, n, n), tn_num(0)), tn_num(1),
                                  tn_expand_dims(values, -2));
    tn_tensor *but_two =
        cast_if_needed(tn_multiply(tn_cumprod(but_one, -1, TN_EXCLUSIVE),
                                   tn_cumprod(but_one, -1, TN_EXCLUSIVE | TN_REVERSE)),
                       a->dtype);
    tn_tensor *x = times_adjoint(adjoint_times(u, tn_subtract(a, fixed)), vh);
    tn_tensor *diagonal =
        tn_add(cast_if_needed(tn_prod(but_one, TN_AXES(-1), 0), a->dtype),
               tn_sum(tn_multiply(but_two, tn_expand_dims(diagonal_of(x, 1), -2)), TN_AXES(-1), 0));
    tn_tensor *inner = tn_subtract(tn_matrix_diag(diagonal), tn_multiply(but_two, tn_transpose(x)));
    tn_tensor *phase = tn_multiply(tn_determinant(u), tn_determinant(vh));
    return tn_multiply(for_each_element(phase),
                       conjugated(tn_matmul(tn_matmul(u, conjugated(inner)), vh)));
}

/* Whether det a times the inverse is accurate for every matrix. The two come from one LU, so their
 * errors cancel however ill-conditioned it is, but those of their derivatives do not. */
static tn_tensor *are_regular(tn_tensor *a, tn_tensor *inverse, tn_tensor *determinant) {
    const double epsilon = epsilon_of(a->dtype);
    const double most_condition = is_observed(current_thread()) ? pow(epsilon, -1.0 / 3) : INFINITY;
    const double smallest = part_dtype(a->dtype) == TN_F32 ? FLT_MIN : DBL_MIN;
    tn_tensor *size = tn_abs(determinant);
    tn_tensor *condition = tn_multiply(tn_max(tn_abs(a), TN_AXES(-2, -1), 0),
                                       tn_max(tn_abs(inverse), TN_AXES(-2, -1), 0));
    tn_tensor *is_normal = tn_logical_and(tn_greater(size, tn_num(smallest)), tn_is_finite(size));
    return tn_all(tn_logical_and(is_normal, tn_less(condition, tn_num(most_condition))),
                  TN_ALL_AXES, 0);
}

/* The derivative of a determinant in an element is its cofactor. */
static tn_tensor *determinant_gradient(const backward *b) {
    if (!b->x->count) return zero_gradient(b);
    tn_tensor *inverse = inverse_or_nans(b->x);
    tn_tensor *regular = are_regular(b->x, inverse, b->result);
    if (!regular) return NULL;
    tn_tensor *cofactors = tn_item(regular) != 0
                               ? tn_multiply(for_each_element(b->result), tn_transpose(inverse))
                               : cofactors_by_svd(b->x);
    return chain(for_each_element(b->gradient), cofactors);
}

const rule determinant_rule = {{{determinant_gradient, READS_X | READS_RESULT}}};
