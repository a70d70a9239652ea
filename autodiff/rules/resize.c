/* Resizing is linear: its gradient is its transpose, and back again. */
#include "autodiff/rule.h"

static tn_tensor *resized_back(const backward *b) {
    const resize_attributes *forward = b->attributes;
    const tn_shape x = operand_shape(b, 0);
    return resample(b->gradient, (resize_attributes){x.dims[1], x.dims[2], forward->mode,
                                                     !forward->is_transposed});
}

const rule resize2d_rule = {{{resized_back, 0}}};
