#include "runtime/engines/move.h"
#include "runtime/ops/elementwise.h"

tn_tensor *tn_equal(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_equal, x, y); }
tn_tensor *tn_not_equal(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_not_equal, x, y); }
tn_tensor *tn_less(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_less, x, y); }
tn_tensor *tn_less_equal(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_less_equal, x, y); }
tn_tensor *tn_greater(tn_tensor *x, tn_tensor *y) { return apply_binary(OP_greater, x, y); }
tn_tensor *tn_greater_equal(tn_tensor *x, tn_tensor *y) {
    return apply_binary(OP_greater_equal, x, y);
}

tn_tensor *tn_where(tn_tensor *condition, tn_tensor *x, tn_tensor *y) {
    return DISPATCH(OP_where, NULL, condition, x, y);
}

static tn_status check_select(const tn_tensor *condition, const tn_tensor *x, const tn_tensor *y) {
    if (!is_present(condition) || !is_present(x) || !is_present(y)) return fail_null("select");
    if (!same_shape(&x->shape, &y->shape))
        return fail("select", TN_ERROR_SHAPE, "%s and %s: shapes differ; tn_where broadcasts",
                    SHAPE_TEXT(x->shape), SHAPE_TEXT(y->shape));
    const tn_shape *given = &condition->shape;
    if (given->rank == 0 || same_shape(given, &x->shape) ||
        (given->rank == 1 && x->shape.rank > 1 && given->dims[0] == x->shape.dims[0]))
        return TN_OK;
    return fail("select", TN_ERROR_SHAPE,
                "a condition of %s for %s: it must have that shape, or be a scalar or a vector "
                "along the first axis",
                SHAPE_TEXT(*given), SHAPE_TEXT(x->shape));
}

/* [n] as [n, 1, ..., 1]. */
static tn_tensor *along_first_axis(tn_tensor *vector, int64_t rank) {
    tn_shape column = {rank, {vector->shape.dims[0]}};
    for (int64_t i = 1; i < rank; i++) column.dims[i] = 1;
    return tn_reshape(vector, column);
}

tn_tensor *tn_select(tn_tensor *condition, tn_tensor *x, tn_tensor *y) {
    if (check_select(condition, x, y)) return NULL;
    composite c;
    composite_begin_fusable(&c, "select");
    if (condition->shape.rank == 1 && x->shape.rank > 1)
        condition = along_first_axis(condition, x->shape.rank);
    return composite_end(&c, tn_where(condition, x, y));
}

const op_form tolerant_form = {BY_ELEMENT, .run = run_elementwise,
                               .attribute_bytes = sizeof(double)};

tn_tensor *tn_approximately_equal(tn_tensor *x, tn_tensor *y, double tolerance) {
    STANDARD_FLOAT_MODE;
    if (tolerance >= 0) return DISPATCH(OP_approximately_equal, &tolerance, x, y);
    composite c;
    composite_begin_fusable(&c, "approximately_equal");
    tn_tensor *near = tn_approximately_equal(x, y, 0);
    return composite_end(&c, tn_logical_xor(near, near)); /* no distance is that small */
}

tn_tensor *tn_is_nan(tn_tensor *x) { return apply_unary(OP_is_nan, x); }
tn_tensor *tn_is_inf(tn_tensor *x) { return apply_unary(OP_is_inf, x); }
tn_tensor *tn_is_finite(tn_tensor *x) { return apply_unary(OP_is_finite, x); }
