/* Internal primitives of the clip family. */
#ifndef RUNTIME_OPS_CLIP_H
#define RUNTIME_OPS_CLIP_H

#include "runtime/base/dims.h"

/* The gradient, but 0 where x lies outside the bounds. */
tn_tensor *where_unclipped(tn_tensor *gradient, tn_tensor *x, tn_tensor *min, tn_tensor *max);

/* The factor c / max(n, c), with c the limit and n = norm / divisor; NaN where `norm` is not
 * finite. n is within the limit if it is once rounded to the computing dtype. No tensor is a number
 * scalar.
 */
typedef struct {
    tn_tensor *limit;   /* a scalar of the values' dtype */
    tn_tensor *norm;    /* contiguous f64: a scalar, or of the values' rank */
    tn_tensor *divisor; /* contiguous f64: a scalar, or of the shape of `norm` */
} clip_factor;

/* x times the factor, which need not fit the dtype. */
tn_tensor *shrink(tn_tensor *x, const clip_factor *factor);

/* Replaces each of `count` dense tensors of the limit's dtype by its `shrink`, sharing the whole
 * list out between threads. */
tn_status shrink_each(tn_tensor **tensors, size_t count, const clip_factor *factor);

/* Where `axes` are the last of a contiguous tensor of ordinary values, sets the factor's norm and
 * replaces `*x` by its `shrink`. Otherwise the norm stays NULL. The divisor is 1. */
tn_status try_clip_rows(tn_tensor **x, axis_set axes, clip_factor *factor);

#endif
