/* Once x has picked the taps, pooling is linear: its gradient is its transpose, and back again. */
#include "autodiff/rule.h"

static tn_pooling geometry_of(const backward *b) {
    return ((const pooling_attributes *)b->attributes)->geometry;
}

static tn_tensor *to_largest(const backward *b) {
    return max_pool_backward(b->gradient, operand_value(b, b->count - 1), geometry_of(b));
}
static tn_tensor *from_largest(const backward *b) {
    return max_pool_pick(b->gradient, b->y, geometry_of(b));
}

const rule max_pool2d_rule = {{{to_largest, READS_X}}};
const rule max_pool_pick_rule = {{{to_largest, READS_Y}, {zero_gradient, 0}}};
const rule max_pool_backward_rule = {{{from_largest, READS_Y}, {zero_gradient, 0}}};

static tn_tensor *spread(const backward *b) {
    return average_pool_backward(b->gradient, operand_shape(b, 0), geometry_of(b));
}
static tn_tensor *averaged(const backward *b) {
    return tn_average_pool2d(b->gradient, geometry_of(b));
}

const rule average_pool2d_rule = {{{spread, 0}}};
const rule average_pool_backward_rule = {{{averaged, 0}}};
