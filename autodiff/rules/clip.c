#include <math.h>

#include "autodiff/rule.h"

static tn_tensor *clipped_value(const backward *b) {
    return where_unclipped(b->gradient, b->x, b->y, b->z);
}

static tn_tensor *lower_bound(const backward *b) {
    return tn_where(tn_less(b->x, b->y), b->gradient,
                    tn_where(tn_less(b->z, b->y), b->gradient, tn_num(0)));
}

static tn_tensor *upper_bound(const backward *b) {
    return tn_where(tn_less(b->z, b->y), tn_num(0),
                    tn_where(tn_greater(b->x, b->z), b->gradient, tn_num(0)));
}

static tn_tensor *still_unclipped(const backward *b) {
    return where_unclipped(b->gradient, b->y, b->z, b->w);
}

const rule clip_by_value_rule = {
    {{clipped_value, READS_ALL}, {lower_bound, READS_ALL}, {upper_bound, READS_ALL}}};
const rule where_unclipped_rule = {{{still_unclipped, READS_Y | READS_Z | READS_W},
                                    {zero_gradient, 0},
                                    {zero_gradient, 0},
                                    {zero_gradient, 0}}};

/* gradient x / norm, in f64, since the norm need not fit the dtype of x. */
static tn_tensor *times_direction(tn_tensor *gradient, tn_tensor *x, tn_tensor *norm) {
    return chain(cast_if_needed(gradient, TN_F64), tn_divide(cast_if_needed(x, TN_F64), norm));
}

/* dn/dx = x / n, and 0 where n is 0. */
static tn_tensor *norm_gradient(const backward *b) {
    tn_tensor *x = operand_value(b, b->operand);
    tn_tensor *norm = tn_where(tn_equal(b->result, tn_num(0)), tn_num(INFINITY), b->result);
    return cast_if_needed(times_direction(b->gradient, x, norm), x->dtype);
}

const rule global_norm_rule = {{{norm_gradient, READS_OWN | READS_RESULT}}};
const rule norms_along_rule = {{{norm_gradient, READS_OWN | READS_RESULT}}};

/* Over the limit, shrink is x c d / r for the limit c, norm r and divisor d. Within it, neither c
 * nor r counts, and both are replaced so that no 0 or infinity of theirs reaches a derivative. */
typedef struct {
    tn_tensor *within, *norm, *slope; /* the last in c; all have one element for each norm */
} shrinking;

static shrinking examine(const backward *b) {
    const tn_dtype computing = computing_dtype(b->x->dtype);
    shrinking s;
    s.within = tn_less_equal(cast_if_needed(tn_divide(b->z, b->w), computing),
                             cast_if_needed(b->y, computing));
    s.norm = tn_where(s.within, tn_num(1), b->z);
    tn_tensor *sums = sum_to_shape(times_direction(b->gradient, b->x, s.norm), &b->z->shape);
    s.slope = tn_where(s.within, tn_num(0), tn_multiply(sums, b->w));
    return s;
}

static tn_tensor *shrunk_values(const backward *b) {
    return shrink(b->gradient, &(clip_factor){b->y, b->z, b->w});
}

static tn_tensor *shrinking_limit(const backward *b) {
    return cast_if_needed(tn_sum(examine(b).slope, TN_ALL_AXES, 0), b->y->dtype);
}

static tn_tensor *shrinking_norm(const backward *b) {
    const shrinking s = examine(b);
    tn_tensor *limit = tn_where(s.within, tn_num(0), cast_if_needed(b->y, TN_F64));
    return tn_negate(chain(s.slope, tn_divide(limit, s.norm)));
}

const rule shrink_rule = {{{shrunk_values, READS_Y | READS_Z | READS_W},
                           {shrinking_limit, READS_ALL},
                           {shrinking_norm, READS_ALL},
                           {zero_gradient, 0}}};
