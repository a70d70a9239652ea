#include "autodiff/rule.h"

static axis_set reduced_axes(const backward *b, const tn_shape *shape) {
    axis_set axes = 0;
    resolve_axes("gradients", &((const reduce_attributes *)b->attributes)->axes, shape->rank,
                 &axes);
    return axes;
}

/* A tensor of the result's shape, ready to broadcast against the operand. */
static tn_tensor *with_kept_dims(const backward *b, tn_tensor *reduced) {
    const tn_shape shape = operand_shape(b, 0);
    if (!reduced || reduced->shape.rank == 0 || reduced->shape.rank == shape.rank) return reduced;
    return tn_reshape(reduced, reduced_shape(&shape, reduced_axes(b, &shape), true));
}

static tn_tensor *spread(const backward *b, tn_tensor *reduced) {
    return tn_broadcast_to(with_kept_dims(b, reduced), operand_shape(b, 0));
}

static tn_tensor *sum_gradient(const backward *b) { return spread(b, b->gradient); }

static tn_tensor *mean_gradient(const backward *b) {
    const tn_shape shape = operand_shape(b, 0);
    const int64_t length = dims_product(&shape, 0, shape.rank) / most(b->gradient->count, 1);
    tn_tensor *share = tn_divide(widened(b->gradient), tn_num((double)most(length, 1)));
    return spread(b, cast_if_needed(share, operand_dtype(b, 0)));
}

/* Ties share evenly. Where the extreme is NaN, the NaNs are the ties. */
static tn_tensor *extreme_gradient(const backward *b) {
    tn_tensor *is_nan = tn_not_equal(b->x, b->x);
    tn_tensor *is_tied = tn_where(is_nan, is_nan, tn_equal(b->x, with_kept_dims(b, b->result)));
    const reduce_attributes *over = b->attributes;
    tn_tensor *gradient = widened(b->gradient);
    tn_tensor *ties =
        tn_sum(tn_cast(is_tied, computing_dtype(operand_dtype(b, 0))), over->axes, over->flags);
    tn_tensor *share = cast_if_needed(tn_divide(gradient, ties), operand_dtype(b, 0));
    return tn_where(is_tied, with_kept_dims(b, share), tn_num(0));
}

const rule sum_rule = {{{sum_gradient, 0}}};
const rule mean_rule = {{{mean_gradient, 0}}};
const rule max_rule = {{{extreme_gradient, READS_X | READS_RESULT}}};
const rule min_rule = {{{extreme_gradient, READS_X | READS_RESULT}}};
const rule argmax_rule = NO_GRADIENT;
const rule argmin_rule = NO_GRADIENT;
