#include "autodiff/rule.h"

static tn_tensor *tanh_gradient(const backward *b) { return tanh_backward(b->gradient, b->result); }

const rule tanh_rule = {{{tanh_gradient, READS_RESULT}}};

/* The rules of x conj(1 - y^2). */
static tn_tensor *tanh_backward_x(const backward *b) {
    return tanh_backward(b->gradient, conjugated(b->y));
}
static tn_tensor *tanh_backward_y(const backward *b) {
    return chain(conjugated(chain(b->gradient, b->x)), tn_multiply(b->y, tn_num(-2)));
}

const rule tanh_backward_rule = {
    {{tanh_backward_x, READS_Y}, {tanh_backward_y, READS_X | READS_Y}}};
