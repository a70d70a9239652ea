#include <math.h>

#include "autodiff/rule.h"

static unsigned flags_of(const backward *b) { return *(const unsigned *)b->attributes; }

static tn_tensor *all_gradients(const backward *b) {
    return attention_backward(b->x, b->y, b->z, b->gradient, flags_of(b));
}
static tn_tensor *own_gradient(const backward *b) { return joint_gradient(b, all_gradients); }

const rule attention_rule = {
    {{own_gradient, READS_ALL}, {own_gradient, READS_ALL}, {own_gradient, READS_ALL}}};

/* The rules of the backward primitive. Let dq, dk and dv come back for its three gradients, P be
 * the weights, and dS and dP the changes of the scores and of P along dq and dk. Then they
 * differentiate <g, dP v + P dv>. */
typedef struct {
    tn_tensor *q, *k, *v, *g, *dq, *dk, *dv; /* all in the computing dtype */
    tn_tensor *scale, *weights, *score_change;
} expansion;

static tn_tensor *row_products(tn_tensor *a, tn_tensor *b) {
    return tn_matmul_with(a, b, TN_TRANSPOSE_B);
}

static tn_tensor *hide_later_keys(tn_tensor *scores) {
    if (!scores) return NULL;
    const int64_t *last = scores->shape.dims + scores->shape.rank - 2;
    tn_tensor *seen = tn_matrix_band_part(tn_full(TN_BOOL, TN_SHAPE(last[0], last[1]), 1), -1, 0);
    return tn_where(seen, scores, tn_num(-INFINITY));
}

static expansion expand(const backward *b) {
    tn_tensor *joint = widened(b->gradient);
    expansion e = {.q = widened(b->x),
                   .k = widened(b->y),
                   .v = widened(b->z),
                   .g = widened(b->w),
                   .dq = joint_part(joint, 0, b->x->shape),
                   .dk = joint_part(joint, b->x->count, b->y->shape),
                   .dv = joint_part(joint, b->x->count + b->y->count, b->z->shape),
                   .scale = tn_num(1 / sqrt((double)b->x->shape.dims[b->x->shape.rank - 1]))};
    tn_tensor *scores = tn_multiply(row_products(e.q, e.k), e.scale);
    e.weights = tn_softmax(flags_of(b) & TN_CAUSAL ? hide_later_keys(scores) : scores, -1);
    e.score_change = tn_multiply(tn_add(row_products(e.dq, e.k), row_products(e.q, e.dk)), e.scale);
    return e;
}

/* x less its weighted mean over the keys. */
static tn_tensor *centred(const expansion *e, tn_tensor *x) {
    return tn_subtract(x, tn_sum(tn_multiply(e->weights, x), TN_AXES(-1), TN_KEEP_DIMS));
}

static tn_tensor *through_softmax(const expansion *e, tn_tensor *x) {
    return softmax_backward(x, e->weights, -1);
}

/* With W = g v', the first term goes through dS and the second through P, whose gradient is
 * g dv' + centred(W) centred(dS), up to a constant in each row. */
static tn_tensor *backward_queries_or_keys(const backward *b) {
    const expansion e = expand(b);
    const bool of_keys = b->operand == 1;
    const unsigned flags = of_keys ? TN_TRANSPOSE_A : 0;
    tn_tensor *pull = row_products(e.g, e.v);
    tn_tensor *of_weights = tn_add(row_products(e.g, e.dv),
                                   tn_multiply(centred(&e, pull), centred(&e, e.score_change)));
    tn_tensor *sum =
        tn_add(tn_matmul_with(through_softmax(&e, pull), of_keys ? e.dq : e.dk, flags),
               tn_matmul_with(through_softmax(&e, of_weights), of_keys ? e.q : e.k, flags));
    return cast_if_needed(tn_multiply(sum, e.scale), b->x->dtype);
}

static tn_tensor *backward_values(const backward *b) {
    const expansion e = expand(b);
    return cast_if_needed(tn_matmul_with(through_softmax(&e, e.score_change), e.g, TN_TRANSPOSE_A),
                          b->x->dtype);
}

static tn_tensor *backward_gradient(const backward *b) {
    const expansion e = expand(b);
    tn_tensor *by_weights = tn_matmul(through_softmax(&e, e.score_change), e.v);
    return cast_if_needed(tn_add(by_weights, tn_matmul(e.weights, e.dv)), b->x->dtype);
}

const rule attention_backward_rule = {{{backward_queries_or_keys, READS_ALL},
                                       {backward_queries_or_keys, READS_ALL},
                                       {backward_values, READS_ALL},
                                       {backward_gradient, READS_ALL}}};
