#include "autodiff/slabs.h"

static tn_tensor *put_back(const backward *b, tn_tensor *indices) {
    const int axis = ((const sort_attributes *)b->attributes)->axis;
    const tn_shape shape = operand_shape(b, 0);
    return put_along(b->gradient, indices, axis, shape.dims[(axis + shape.rank) % shape.rank]);
}

static tn_tensor *unsort_lines(const backward *b) {
    const sort_attributes *sort = b->attributes;
    return put_back(b, tn_argsort(b->x, sort->axis, sort->flags));
}

static tn_tensor *sort_gradient(const backward *b) {
    return by_lines(b, unsort_lines,
                    only_axis(b->x, ((const sort_attributes *)b->attributes)->axis));
}

static tn_tensor *take_gradient(const backward *b) { return put_back(b, b->y); }

static tn_tensor *put_gradient(const backward *b) {
    return take_along(b->gradient, b->y, ((const sort_attributes *)b->attributes)->axis);
}

const rule sort_rule = {{{sort_gradient, READS_X}}};
const rule argsort_rule = NO_GRADIENT;
const rule top_indices_rule = NO_GRADIENT;
const rule take_along_rule = {{{take_gradient, READS_Y}}};
const rule put_along_rule = {{{put_gradient, READS_Y}}};
