#include "autodiff/rule.h"

static tn_tensor *relu_gradient(const backward *b) { return relu_backward(b->gradient, b->result); }
static tn_tensor *relu_backward_x(const backward *b) { return relu_backward(b->gradient, b->y); }

const rule relu_rule = {{{relu_gradient, READS_RESULT}}};
const rule relu_backward_rule = {{{relu_backward_x, READS_Y}, {zero_gradient, 0}}};
