#include "autodiff/rule.h"

static tn_tensor *row_entropy_gradient(const backward *b) {
    return row_entropy_backward(b->x, b->y, b->gradient);
}

const rule row_entropy_rule = {{{row_entropy_gradient, READS_X | READS_Y}}};

static tn_tensor *row_sums(tn_tensor *x, unsigned flags) { return tn_sum(x, TN_AXES(-1), flags); }

/* With p = softmax(x), the Jacobian of p takes h to p (h - sum(p h)). */
static tn_tensor *entropy_backward_logits(const backward *b) {
    tn_tensor *terms =
        tn_exp(tn_subtract(b->x, tn_max(tn_stop_gradient(b->x), TN_AXES(-1), TN_KEEP_DIMS)));
    tn_tensor *p = tn_divide(terms, row_sums(terms, TN_KEEP_DIMS));
    tn_tensor *h = tn_multiply(b->gradient, tn_expand_dims(b->z, -1));
    return tn_multiply(p, tn_subtract(h, row_sums(tn_multiply(p, h), TN_KEEP_DIMS)));
}

static tn_tensor *entropy_backward_weights(const backward *b) {
    tn_tensor *ones = tn_full(operand_dtype(b, 2), operand_shape(b, 2), 1);
    return row_sums(chain(b->gradient, row_entropy_backward(b->x, b->y, ones)), 0);
}

const rule row_entropy_backward_rule = {{{entropy_backward_logits, READS_X | READS_Z},
                                         {NULL, 0},
                                         {entropy_backward_weights, READS_X | READS_Y}}};
