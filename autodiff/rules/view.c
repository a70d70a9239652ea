#include "autodiff/rule.h"

static tn_tensor *reshape_back(const backward *b) {
    return tn_reshape(b->gradient, operand_shape(b, 0));
}
static tn_tensor *transpose_back(const backward *b) { return tn_transpose(b->gradient); }
static tn_tensor *flip_back(const backward *b) {
    return tn_flip(b->gradient, *(const tn_axes *)b->attributes);
}

static tn_tensor *permute_back(const backward *b) {
    const tn_axes *order = b->attributes;
    tn_axes inverse = *order;
    for (int i = 0; i < order->count; i++)
        inverse.axes[(order->axes[i] + order->count) % order->count] = i;
    return tn_permute(b->gradient, inverse);
}

static tn_tensor *slice_back(const backward *b) {
    const slice_attributes *slice = b->attributes;
    const tn_shape shape = operand_shape(b, 0);
    return unslice(b->gradient, slice, shape.dims[(slice->axis + shape.rank) % shape.rank]);
}

static tn_tensor *unslice_back(const backward *b) {
    const slice_attributes *slice = &((const unslice_attributes *)b->attributes)->slice;
    return tn_slice(b->gradient, slice->axis, slice->start, slice->stop, slice->step);
}

const rule reshape_rule = {{{reshape_back, 0}}};
const rule squeeze_rule = {{{reshape_back, 0}}};
const rule expand_dims_rule = {{{reshape_back, 0}}};
const rule transpose_rule = {{{transpose_back, 0}}};
const rule permute_rule = {{{permute_back, 0}}};
const rule broadcast_to_rule = {{{pass_through, 0}}};
const rule flip_rule = {{{flip_back, 0}}};
const rule slice_rule = {{{slice_back, 0}}};
const rule unslice_rule = {{{unslice_back, 0}}};
const rule stop_gradient_rule = {{{zero_gradient, 0}}};
