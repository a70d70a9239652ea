#include "autodiff/rule.h"

static tn_tensor *row_entropy_gradient(const backward *b) {
    return row_entropy_backward(b->x, b->y, b->gradient, b->z, b->attributes);
}

const rule row_entropy_rule = {{{row_entropy_gradient, READS_ALL}, {NULL, 0}, {NULL, 0}}};

/* The rules of z (total softmax(x) - target), where the target depends on the labels y and the
 * class weights w. */
static tn_tensor *entropy_backward_logits(const backward *b) {
    const entropy_attributes *how = b->attributes;
    tn_tensor *mean_weight = b->w ? tn_mean(b->w, TN_ALL_AXES, 0) : tn_num(1);
    tn_tensor *totals =
        tn_add(tn_multiply(weights_of_labels(b->y, b->w, b->z->dtype), tn_num(1 - how->smoothing)),
               tn_multiply(cast_if_needed(mean_weight, b->z->dtype), tn_num(how->smoothing)));
    tn_tensor *counts = tn_expand_dims(tn_greater_equal(b->y, tn_int(0)), -1);
    tn_tensor *h = tn_multiply(widened(b->gradient), tn_expand_dims(tn_multiply(b->z, totals), -1));
    tn_tensor *slopes = softmax_backward(h, tn_softmax(widened(b->x), -1), -1);
    return cast_if_needed(tn_where(counts, slopes, tn_num(0)), b->x->dtype);
}

static tn_tensor *entropy_backward_gradients(const backward *b) {
    tn_tensor *slopes =
        row_entropy_backward(widened(b->x), b->y, tn_ones_like(b->z), b->w, b->attributes);
    return tn_sum(chain(widened(b->gradient), slopes), TN_AXES(-1), 0);
}

const rule row_entropy_backward_rule = {{{entropy_backward_logits, READS_ALL},
                                         {NULL, 0},
                                         {entropy_backward_gradients, READS_ALL},
                                         {NULL, 0}}};

/* The gradient of each term of a mean. */
static tn_tensor *share(const backward *b) {
    const tn_shape shape = operand_shape(b, 0);
    return tn_divide(b->gradient, tn_num((double)most(dims_product(&shape, 0, shape.rank), 1)));
}

static tn_tensor *binary_logits(const backward *b) {
    return binary_entropy_backward(share(b), widened(b->x), widened(b->y));
}
static tn_tensor *binary_targets(const backward *b) {
    return tn_negate(chain(share(b), widened(b->x)));
}

const rule binary_entropy_rule = {{{binary_logits, READS_X | READS_Y}, {binary_targets, READS_X}}};

/* The rules of x (sigmoid(y) - z). */
static tn_tensor *binary_backward_x(const backward *b) {
    return binary_entropy_backward(b->gradient, b->y, b->z);
}
static tn_tensor *binary_backward_y(const backward *b) {
    return sigmoid_backward(chain(b->gradient, b->x), b->y);
}
static tn_tensor *binary_backward_z(const backward *b) {
    return tn_negate(chain(b->gradient, b->x));
}

const rule binary_entropy_backward_rule = {{{binary_backward_x, READS_Y | READS_Z},
                                            {binary_backward_y, READS_X | READS_Y},
                                            {binary_backward_z, READS_X}}};

static tn_tensor *huber_gradient(const backward *b) {
    tn_tensor *own = widened(b->operand == 0 ? b->x : b->y);
    return huber_backward(share(b), own, widened(b->operand == 0 ? b->y : b->x), b->z);
}

const rule huber_rule = {{{huber_gradient, READS_ALL}, {huber_gradient, READS_ALL}, {NULL, 0}}};

/* The rules of x clip(y - z, -w, w). */
static tn_tensor *huber_backward_x(const backward *b) {
    return huber_backward(b->gradient, b->y, b->z, b->w);
}
static tn_tensor *huber_curvature(const backward *b) {
    tn_tensor *is_inside = tn_less_equal(tn_abs(tn_subtract(b->y, b->z)), b->w);
    tn_tensor *slope = tn_where(is_inside, chain(b->gradient, b->x), tn_num(0));
    return b->operand == 1 ? slope : tn_negate(slope);
}

const rule huber_backward_rule = {{{huber_backward_x, READS_Y | READS_Z | READS_W},
                                   {huber_curvature, READS_ALL},
                                   {huber_curvature, READS_ALL},
                                   {NULL, 0}}};
