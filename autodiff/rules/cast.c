#include "autodiff/rule.h"

/* From complex back to real this takes the real part, which is the gradient. */
static tn_tensor *cast_back(const backward *b) {
    return cast_if_needed(b->gradient, operand_dtype(b, 0));
}

const rule cast_rule = {{{cast_back, 0}}};
