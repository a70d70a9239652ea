#include "autodiff/rule.h"

/* Each weight gets the gradient of its bin, or 0 if max_length dropped it. */
static tn_tensor *weights_gradient(const backward *b) {
    const bin_attributes *bins = b->attributes;
    const int64_t length = tn_shape_of(b->gradient).dims[0];
    if (length == 0) return tn_zeros(operand_dtype(b, 1), operand_shape(b, 1));
    if (length != bins->max_length) return tn_gather(b->gradient, b->x, 0);
    tn_tensor *ids = cast_if_needed(b->x, TN_I64);
    tn_tensor *kept = tn_less(ids, tn_int(length));
    return tn_where(kept, tn_gather(b->gradient, tn_where(kept, ids, tn_int(0)), 0), tn_int(0));
}

const rule bin_count_rule = NO_GRADIENT;
const rule few_bins_rule = NO_GRADIENT;
const rule bin_count_weighted_rule = {{{NULL, 0}, {weights_gradient, READS_X}}};
const rule bucketize_rule = NO_GRADIENT;
