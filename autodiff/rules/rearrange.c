#include "autodiff/rule.h"

static tn_tensor *unfold_gradient(const backward *b) {
    const unfold_attributes *how = b->attributes;
    const tn_shape shape = operand_shape(b, 0);
    const int axis = (int)((how->axis + shape.rank) % shape.rank);
    return fold_into(b->gradient, axis, how->step, shape.dims[axis]);
}

const rule unfold_rule = {{{unfold_gradient, 0}}};
