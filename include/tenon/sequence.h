/* Evenly spaced vectors. The operands are scalars of one dtype, which the result has too. The
 * distance between them need not fit that dtype. */
#ifndef TENON_SEQUENCE_H
#define TENON_SEQUENCE_H

#include "base.h"

TN_BEGIN_API

/* start + i * delta, for each i below (limit - start) / delta, in a real dtype. That quotient is
 * exact for integers. Otherwise it is rounded to f64, and for narrower dtypes to f32 if it is below
 * 2^24. TN_ERROR_RANGE for an operand that is not finite, a delta that is 0 or points away from the
 * limit, and 2^63 elements or more. The gradients are zero. */
tn_tensor *tn_range(tn_tensor *start, tn_tensor *limit, tn_tensor *delta);

/* `count` floating-point values, at least one. The first is exactly `start`, and the last of two or
 * more exactly `stop`. It has gradients in both. */
tn_tensor *tn_linspace(tn_tensor *start, tn_tensor *stop, int64_t count);

TN_END_API

#endif
