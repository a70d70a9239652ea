#include "autodiff/rule.h"

static int axis_of(const backward *b) { return *(const int *)b->attributes; }

static tn_tensor *gather_gradient(const backward *b) {
    tn_tensor *zeros =
        tn_broadcast_to(tn_zeros(operand_dtype(b, 0), TN_SCALAR), operand_shape(b, 0));
    return tn_scatter_add(zeros, b->y, b->gradient, axis_of(b));
}

static tn_tensor *embedding_gradient(const backward *b) {
    const tn_shape table = operand_shape(b, 0);
    tn_shape rows = table;
    rows.dims[0] = b->y->count;
    return tn_indexed_slices(tn_reshape(b->y, TN_SHAPE(b->y->count)), tn_reshape(b->gradient, rows),
                             table);
}

static tn_tensor *updates_gradient(const backward *b) {
    return tn_gather(b->gradient, b->y, axis_of(b));
}

static tn_tensor *gather_or_zero_gradient(const backward *b) {
    return tn_unsorted_segment_sum(b->gradient, b->y, operand_shape(b, 0).dims[0]);
}

const rule gather_rule = {{{gather_gradient, READS_Y}}};
const rule embedding_rule = {{{embedding_gradient, READS_Y}}};
const rule scatter_add_rule = {{{pass_through, 0}, {NULL, 0}, {updates_gradient, READS_Y}}};
const rule gather_or_zero_rule = {{{gather_or_zero_gradient, READS_Y}}};
const rule one_hot_rule = NO_GRADIENT;
