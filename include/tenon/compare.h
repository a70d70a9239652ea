/* Comparisons, which give bool, and choosing by them. Operands broadcast by NumPy's rules. NaN is
 * unequal to everything. Quantized tensors take part where their ranges are equal. */
#ifndef TENON_COMPARE_H
#define TENON_COMPARE_H

#include "base.h"

TN_BEGIN_API

/* For any dtype. */
tn_tensor *tn_equal(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_not_equal(tn_tensor *x, tn_tensor *y);

/* For real and quantized dtypes. */
tn_tensor *tn_less(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_less_equal(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_greater(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_greater_equal(tn_tensor *x, tn_tensor *y);

/* Whether abs(x - y) <= tolerance, for numbers. Integers do not wrap. The distance between floats
 * is rounded to their dtype (halves: f32), and the tolerance is not. An infinity is not near
 * itself, and nothing is within a negative or NaN tolerance. */
tn_tensor *tn_approximately_equal(tn_tensor *x, tn_tensor *y, double tolerance);

/* For floats. */
tn_tensor *tn_is_nan(tn_tensor *x);
tn_tensor *tn_is_inf(tn_tensor *x);
tn_tensor *tn_is_finite(tn_tensor *x);

/* `x` where the bool `condition` holds and `y` elsewhere, for any dtype. The branch not taken gets
 * a zero gradient, which stays zero through elementwise ops even where they are infinite or NaN. */
tn_tensor *tn_where(tn_tensor *condition, tn_tensor *x, tn_tensor *y);

/* tn_where without broadcasting: `x` and `y` have one shape, and `condition` has it too, or is a
 * scalar, or is a vector that picks along the first axis. */
tn_tensor *tn_select(tn_tensor *condition, tn_tensor *x, tn_tensor *y);

TN_END_API

#endif
