/* Runs a formula on one slab of its operands after another, so that its temporaries stay small.
 * That is for ops that do not fuse, such as scans, sorts and gathers. It takes them whole if they
 * are small anyway, or if a tape is listening. */
#ifndef AUTODIFF_SLABS_H
#define AUTODIFF_SLABS_H

#include "autodiff/rule.h"

/* The formula gives terms from the tensors in a `backward` itself, which broadcast to the terms
 * along every axis that may be cut. */
typedef struct {
    gradient_fn *formula;
    tn_shape terms;
    axis_set whole; /* the axes of the terms that may not be cut */
    tn_dtype dtype;
    tn_shape shape; /* of the result, which sums the terms where it is broadcast to them */
    bool adds_up;   /* the formula sums a slab's terms to `shape` itself */
} slab_plan;

tn_tensor *run_in_slabs(const backward *b, const slab_plan *plan);

/* For a formula that takes whole lines along `axes`, and gives a tensor like b->x. */
tn_tensor *by_lines(const backward *b, gradient_fn *formula, axis_set axes);

static inline axis_set only_axis(const tn_tensor *x, int axis) {
    return (axis_set)1 << (axis < 0 ? axis + x->shape.rank : axis);
}

/* Whether so many terms would be cut. */
bool needs_slabs(int64_t terms);

#endif
