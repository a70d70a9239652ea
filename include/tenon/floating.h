/* More elementwise mathematics, and the parts of floating-point numbers. Operands have a
 * floating-point dtype unless stated otherwise, and broadcast. Errors in ULP hold for f32 and f64
 * over the whole range. */
#ifndef TENON_FLOATING_H
#define TENON_FLOATING_H

#include "dtype.h"

TN_BEGIN_API

/* Within 2 ULP, and exact at the powers of the base that the dtype holds exactly. They take complex
 * dtypes too, with the branch cut of tn_log. */
tn_tensor *tn_log2(tn_tensor *x);
tn_tensor *tn_log10(tn_tensor *x);

/* log(exp(x) + exp(y)) without overflow, within 2 ULP of the result or of 1, whichever is more.
 * Where both are -inf, the gradients are 0. */
tn_tensor *tn_log_add_exp(tn_tensor *x, tn_tensor *y);

/* The inverse of tn_erf, within 4 ULP: infinite at -1 and 1, and NaN beyond. */
tn_tensor *tn_erfinv(tn_tensor *x);

/* sqrt(x^2 + y^2) within 2 ULP, without overflow or underflow on the way. It is infinite if either
 * operand is, even beside a NaN. The gradients are 0 at the origin. */
tn_tensor *tn_hypot(tn_tensor *x, tn_tensor *y);

/* |x| with the sign bit of y. The gradient of y is 0, and so is that of x at 0. */
tn_tensor *tn_copysign(tn_tensor *x, tn_tensor *y);

/* Whether the sign bit is set, as it is in -0. */
tn_tensor *tn_sign_bit(tn_tensor *x);

/* The next value of the dtype after x in the direction of y, or y if they are equal. The gradient
 * goes to x unchanged. */
tn_tensor *tn_next_after(tn_tensor *x, tn_tensor *y);

/* Rounds toward zero, and copies integers. The gradient is 0. */
tn_tensor *tn_truncate(tn_tensor *x);

/* `x` with these in place of NaN, +inf and -inf, which get no gradient. A replacement beyond the
 * dtype's finite values becomes the nearest of them, so 0, INFINITY and -INFINITY do what NumPy
 * does by default. A complex number's parts are replaced one by one. */
tn_tensor *tn_nan_to_num(tn_tensor *x, double nan, double positive, double negative);

typedef struct {
    double epsilon; /* from 1 to the next value */
    double smallest_normal, largest;
} tn_float_limits;

/* Of a floating-point dtype, or of the parts of a complex one. NaNs and an error for any other. */
tn_float_limits tn_float_limits_of(tn_dtype dtype);

TN_END_API

#endif
