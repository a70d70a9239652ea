#include "autodiff/rule.h"

static int axis_of(const backward *b) {
    const int axis = *(const int *)b->attributes;
    return axis < 0 ? axis + (int)b->gradient->shape.rank : axis;
}

static tn_tensor *concat_gradient(const backward *b) {
    const int axis = axis_of(b);
    operand_cursor *passed = b->cursor;
    for (; passed->operand < b->operand; passed->operand++)
        passed->offset += operand_shape(b, passed->operand).dims[axis];
    const int64_t size = operand_shape(b, b->operand).dims[axis];
    return tn_slice(b->gradient, axis, passed->offset, passed->offset + size, 1);
}

static tn_tensor *stack_gradient(const backward *b) {
    const int axis = axis_of(b);
    const int64_t index = (int64_t)b->operand;
    return tn_squeeze(tn_slice(b->gradient, axis, index, index + 1, 1), TN_AXES(axis));
}

/* Adds elements [start, start + width) of `padded`, reversed, to `middle` from `target` on. */
static tn_tensor *fold_border(tn_tensor *middle, tn_tensor *padded, int axis, int64_t start,
                              int64_t width, int64_t target) {
    if (!middle || !width) return middle;
    tn_tensor *border = tn_flip(tn_slice(padded, axis, start, start + width, 1), TN_AXES(axis));
    const slice_attributes place = {axis, target, target + width, 1};
    tn_tensor *spread = unslice(border, &place, middle->shape.dims[axis]);
    tn_tensor *sum = tn_add(middle, spread);
    tn_release(spread);
    tn_release(middle);
    return sum;
}

static tn_tensor *pad_gradient(const backward *b) {
    const pad_attributes *pad = b->attributes;
    const tn_shape shape = operand_shape(b, 0);
    const int64_t skipped = pad->mode == TN_PAD_REFLECT;
    tn_tensor *gradient = b->gradient;
    for (int axis = 0; axis < shape.rank; axis++) {
        const int64_t before = pad->before.dims[axis];
        const int64_t after = pad->after.dims[axis];
        const int64_t size = shape.dims[axis];
        if (!before && !after) continue;
        tn_tensor *padded = gradient;
        gradient = tn_slice(padded, axis, before, before + size, 1);
        if (pad->mode == TN_PAD_CONSTANT) continue;
        gradient = fold_border(gradient, padded, axis, 0, before, skipped);
        gradient =
            fold_border(gradient, padded, axis, before + size, after, size - skipped - after);
    }
    return gradient;
}

const rule concat_rule = {{{concat_gradient, 0}}};
const rule stack_rule = {{{stack_gradient, 0}}};
const rule pad_rule = {{{pad_gradient, 0}}};
