#include "autodiff/rule.h"

static int64_t parts_of(const backward *b) { return *(const int64_t *)b->attributes; }

static tn_tensor *picked(tn_tensor *x, tn_tensor *positions) {
    return tn_gather(tn_reshape(x, TN_SHAPE(tn_elements_of(x))), positions, 0);
}

static tn_tensor *kept_gradient(const backward *b) {
    tn_tensor *zeros = tn_broadcast_to(tn_zeros(operand_dtype(b, 0), TN_SCALAR), b->y->shape);
    return put_flat(b->gradient, b->y, zeros, parts_of(b));
}

/* Putting each value's own number shows which of them were not overwritten. */
static tn_tensor *values_gradient(const backward *b) {
    tn_tensor *numbers = tn_reshape(counting_along(&TN_SHAPE(b->y->count), 0, 1), b->y->shape);
    tn_tensor *blank = tn_broadcast_to(tn_zeros(TN_I64, TN_SCALAR), operand_shape(b, 0));
    tn_tensor *stayed =
        tn_equal(picked(put_flat(blank, b->y, numbers, parts_of(b)), b->y), numbers);
    return tn_where(stayed, picked(b->gradient, b->y), tn_num(0));
}

const rule put_flat_rule = {{{kept_gradient, READS_Y}, {NULL, 0}, {values_gradient, READS_Y}}};
const rule search_sorted_rule = NO_GRADIENT;
