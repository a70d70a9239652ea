/* Solves and least squares, whose batches broadcast, and what is built on them. */
#include <math.h>

#include "runtime/core/dispatch.h"
#include "runtime/ops/linalg.h"
#include "runtime/ops/matrix.h"

tn_tensor *solve_with(op_id id, const linalg_attributes *attributes, tn_tensor *a, tn_tensor *b) {
    return DISPATCH(id, attributes, a, b);
}

static tn_shape batch_of(const tn_tensor *x) {
    tn_shape batch = x->shape;
    batch.rank = most(batch.rank - 2, 0);
    return batch;
}

/* Along a batch axis that repeats a, b only has more columns. So each matrix is factored once. */
static tn_tensor *solve_broadcast(op_id id, const linalg_attributes *attributes, tn_tensor *a,
                                  tn_tensor *b, const tn_shape *batch) {
    const int rank = (int)batch->rank;
    const int added = rank - (int)(a->shape.rank - 2);
    tn_shape whole = *batch;
    whole.dims[whole.rank++] = b->shape.dims[b->shape.rank - 2];
    whole.dims[whole.rank++] = b->shape.dims[b->shape.rank - 1];
    axis_set repeating = (axis_set)1 << (rank + 1);
    for (int i = 0; i < rank; i++)
        if (i < added || a->shape.dims[i - added] != batch->dims[i]) repeating |= (axis_set)1 << i;

    tn_axes order = axes_of_set(~repeating & (((axis_set)1 << whole.rank) - 1));
    const int rows_axis = order.count - 1;
    const tn_axes last = axes_of_set(repeating);
    for (int i = 0; i < last.count; i++) order.axes[order.count++] = last.axes[i];
    tn_tensor *moved = tn_permute(tn_broadcast_to(b, whole), order);
    if (!moved) return NULL;
    tn_shape joined = a->shape;
    joined.dims[joined.rank - 1] = dims_product(&moved->shape, rows_axis + 1, whole.rank);
    tn_tensor *x = solve_with(id, attributes, a, tn_reshape(moved, joined));

    tn_shape apart = moved->shape;
    apart.dims[rows_axis] = a->shape.dims[a->shape.rank - 1];
    tn_axes back = order;
    for (int i = 0; i < order.count; i++) back.axes[order.axes[i]] = i;
    return tn_copy(tn_permute(tn_reshape(x, apart), back));
}

static tn_status check_system(const char *name, op_id id, const tn_tensor *a, const tn_tensor *b,
                              tn_shape *batch) {
    tn_status status = check_dense(name, a);
    if (status || (status = check_dense(name, b)) || (status = check_linalg_operand(name, a)) ||
        (id != OP_least_squares && (status = check_square(name, a))))
        return status;
    const tn_shape other = batch_of(b);
    *batch = batch_of(a);
    const char *fault = NULL;
    if (!b->shape.rank || b->shape.dims[other.rank] != a->shape.dims[batch->rank])
        fault = "b needs one row for each row of a";
    else if (!broadcast_into(batch, &other))
        fault = "the batches do not broadcast";
    if (!fault) return check_same_values(name, a, b);
    return fail(name, TN_ERROR_SHAPE, "a %s and b %s: %s", SHAPE_TEXT(a->shape),
                SHAPE_TEXT(b->shape), fault);
}

static tn_tensor *solve_checked(op_id id, const linalg_attributes *attributes, tn_tensor *a,
                                tn_tensor *b, const tn_shape *batch) {
    const bool is_vector = b->shape.rank == 1;
    if (is_vector && !(b = tn_expand_dims(b, 1))) return NULL;
    const tn_shape a_batch = batch_of(a);
    const tn_shape b_batch = batch_of(b);
    tn_tensor *x = same_shape(&a_batch, &b_batch) ? solve_with(id, attributes, a, b)
                                                  : solve_broadcast(id, attributes, a, b, batch);
    return is_vector ? tn_squeeze(x, TN_AXES(-1)) : x;
}

static tn_tensor *solve(op_id id, linalg_attributes attributes, tn_tensor *a, tn_tensor *b) {
    const char *name = op_table[id].name;
    tn_shape batch;
    if (check_system(name, id, a, b, &batch)) return NULL;
    composite c;
    composite_begin(&c, name);
    if (id == OP_least_squares) {
        /* Rounding moves singular values by about this much. The usual max(m, n) eps would take a
         * tall f32 matrix of full rank for 0. */
        const int64_t *sides = a->shape.dims + a->shape.rank - 2;
        attributes.options.tolerance =
            ((double)least(sides[0], sides[1]) + sqrt((double)most(sides[0], sides[1]))) *
            epsilon_of(a->dtype);
    }
    return composite_end(&c, solve_checked(id, &attributes, a, b, &batch));
}

tn_tensor *tn_solve(tn_tensor *a, tn_tensor *b) {
    return solve(OP_solve, (linalg_attributes){.algorithm = LINALG_SOLVE}, a, b);
}

tn_tensor *tn_solve_triangular(tn_tensor *a, tn_tensor *b, unsigned flags) {
    if (a && b && check_flags("solve_triangular", flags, TN_UPPER | TN_UNIT_DIAGONAL)) return NULL;
    const linalg_options options = {.upper = flags & TN_UPPER,
                                    .unit_diagonal = flags & TN_UNIT_DIAGONAL};
    return solve(OP_solve_triangular, (linalg_attributes){LINALG_SOLVE_TRIANGULAR, options, false},
                 a, b);
}

tn_tensor *tn_least_squares(tn_tensor *a, tn_tensor *b) {
    return solve(OP_least_squares, (linalg_attributes){.algorithm = LINALG_LEAST_SQUARES}, a, b);
}

static tn_status resolve_tolerance(const char *name, const tn_tensor *a, double *tolerance) {
    const tn_status status = check_linalg_operand(name, a);
    if (status) return status;
    if (!(*tolerance >= 0))
        return fail(name, TN_ERROR_ARGUMENT, "the tolerance is %g, not 0 or more", *tolerance);
    const int64_t *sides = a->shape.dims + a->shape.rank - 2;
    if (*tolerance == 0) *tolerance = (double)most(sides[0], sides[1]) * epsilon_of(a->dtype);
    return TN_OK;
}

/* The identity for each matrix of `a`, with as many rows. */
static tn_tensor *identities(const tn_tensor *a) {
    tn_shape shape = a->shape;
    const int64_t side = shape.dims[shape.rank - 1] = shape.dims[shape.rank - 2];
    return tn_broadcast_to(tn_eye(a->dtype, side, side), shape);
}

/* A tall matrix goes transposed, so that the identity has the shorter side. */
tn_tensor *tn_pseudo_inverse(tn_tensor *a, double tolerance) {
    const char *name = "pseudo_inverse";
    STANDARD_FLOAT_MODE;
    if (resolve_tolerance(name, a, &tolerance)) return NULL;
    const linalg_attributes attributes = {LINALG_LEAST_SQUARES, .options.tolerance = tolerance};
    const bool is_tall = a->shape.dims[a->shape.rank - 2] > a->shape.dims[a->shape.rank - 1];
    composite c;
    composite_begin(&c, name);
    tn_tensor *wide = is_tall ? tn_transpose(a) : a;
    tn_tensor *x = wide ? solve_with(OP_least_squares, &attributes, wide, identities(wide)) : NULL;
    return composite_end(&c, is_tall ? tn_copy(tn_transpose(x)) : x);
}

tn_tensor *tn_matrix_rank(tn_tensor *a, double tolerance) {
    const char *name = "matrix_rank";
    STANDARD_FLOAT_MODE;
    if (resolve_tolerance(name, a, &tolerance)) return NULL;
    const linalg_attributes attributes = {LINALG_SVD, .options.for_rank = true};
    tn_tensor *values[LINALG_RESULTS];
    composite c;
    composite_begin(&c, name);
    DISPATCH_SEVERAL(OP_svd, &attributes, values, tn_stop_gradient(a));
    tn_tensor *limit = tn_multiply(tn_slice(values[0], -1, 0, 1, 1), tn_num(fmin(tolerance, 1)));
    return composite_end(&c, tn_count_non_zero(tn_greater(values[0], limit), TN_AXES(-1), 0));
}

/* By squaring. Each factor is released once it is used, so memory does not grow with the exponent.
 */
static tn_tensor *positive_power(tn_tensor *a, uint64_t exponent) {
    tn_tensor *power = a;
    for (int bit = 62 - __builtin_clzll(exponent); power && bit >= 0; bit--) {
        tn_tensor *square = tn_matmul(power, power);
        if (power != a) tn_release(power);
        power = exponent >> bit & 1 ? tn_matmul(square, a) : square;
        if (square && power != square) tn_release(square);
    }
    return power;
}

tn_tensor *tn_matrix_power(tn_tensor *a, int64_t exponent) {
    const char *name = "matrix_power";
    if (check_numbers(name, a) || check_square(name, a)) return NULL;
    composite c;
    composite_begin(&c, name);
    if (exponent == 0 || exponent == 1)
        return composite_end(&c, tn_copy(exponent ? a : identities(a)));
    return composite_end(&c, exponent > 0 ? positive_power(a, (uint64_t)exponent)
                                          : positive_power(tn_inverse(a), -(uint64_t)exponent));
}
