/* Joining, splitting, repeating and padding tensors of any dtype. Quantized operands of one call
 * have equal ranges. Every result has storage of its own, and passes gradients back. */
#ifndef TENON_JOIN_H
#define TENON_JOIN_H

#include "dims.h"
#include "error.h"

TN_BEGIN_API

/* Lays one or more tensors end to end along `axis`. Their other dimensions are equal. */
tn_tensor *tn_concat(tn_tensor *const *inputs, size_t count, int axis);

/* Joins one or more tensors of equal shape along a new axis, which is axis `axis` of the result. */
tn_tensor *tn_stack(tn_tensor *const *inputs, size_t count, int axis);

/* Cuts `x` along `axis` into `count` parts, whose `sizes` add up to that axis. One size may be
 * TN_UNKNOWN, and is inferred; NULL `sizes` asks for equal parts. `outputs` receives copies of the
 * parts, or NULLs on failure. */
tn_status tn_split(tn_tensor *x, int axis, const int64_t *sizes, size_t count, tn_tensor **outputs);

/* Repeats the whole of `x` multiples.dims[i] times, 0 or more, along each axis i. */
tn_tensor *tn_tile(tn_tensor *x, tn_shape multiples);

/* What two more elements on each side make of a b c. */
typedef enum {
    TN_PAD_CONSTANT = 0, /* v v a b c v v */
    TN_PAD_REFLECT = 1,  /* c b a b c b a; a side gets fewer elements than the axis has, or none */
    TN_PAD_SYMMETRIC = 2 /* b a a b c c b; a side gets at most as many as the axis has */
} tn_pad_mode;

/* Adds before.dims[i] and after.dims[i] elements, 0 or more, at the ends of each axis i. Only
 * TN_PAD_CONSTANT reads `value`, which it takes as tn_full does, or quantizes into x's range. */
tn_tensor *tn_pad(tn_tensor *x, tn_shape before, tn_shape after, tn_pad_mode mode, double value);

TN_END_API

#endif
