/* Elementwise arithmetic. Operands broadcast by NumPy's rules, and integers wrap. Complex
 * quotients, magnitudes, signs and roots do not overflow or underflow where the result fits. */
#ifndef TENON_ARITHMETIC_H
#define TENON_ARITHMETIC_H

#include "dims.h"

TN_BEGIN_API

/* x + y, x - y, x * y, -x and x * x, for numbers. */
tn_tensor *tn_add(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_subtract(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_multiply(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_negate(tn_tensor *x);
tn_tensor *tn_square(tn_tensor *x);

/* x / y for numbers. Integers truncate, a zero divisor is TN_ERROR_RANGE, and the lowest value
 * over -1 is itself. */
tn_tensor *tn_divide(tn_tensor *x, tn_tensor *y);

/* |x| for numbers; of a complex tensor, tn_magnitude. The lowest signed integer is its own absolute
 * value. The gradient is 0 at 0. */
tn_tensor *tn_abs(tn_tensor *x);

/* x / |x| for numbers; zeros and NaN stay as they are. The gradient is 0 for real numbers and at 0.
 */
tn_tensor *tn_sign(tn_tensor *x);

/* 1 / x, the square root and 1 over it, for floating-point and complex dtypes. A negative float has
 * the root NaN. On the negative real axis, the sign of a zero imaginary part picks the complex
 * root. */
tn_tensor *tn_reciprocal(tn_tensor *x);
tn_tensor *tn_sqrt(tn_tensor *x);
tn_tensor *tn_rsqrt(tn_tensor *x);

/* |x - y|^2 for numbers, in their own dtype. */
tn_tensor *tn_squared_difference(tn_tensor *x, tn_tensor *y);

/* For real dtypes. NaN wins, and -0 is less than +0. In a tie, `x` gets the gradient. */
tn_tensor *tn_maximum(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_minimum(tn_tensor *x, tn_tensor *y);

/* scalar * x for numbers, where `scalar` has rank 0. */
tn_tensor *tn_scalar_mul(tn_tensor *scalar, tn_tensor *x);

/* The sum of one or more number tensors of one shape, in one pass. Terms are added in a tree, so
 * long lists do not drift, and halves are added in f32. */
tn_tensor *tn_add_n(tn_tensor *const *inputs, size_t count);

/* tn_add_n of inputs that must fit `shape`, which may be partly or wholly unknown. */
tn_tensor *tn_accumulate_n(tn_tensor *const *inputs, size_t count, tn_shape shape);

TN_END_API

#endif
