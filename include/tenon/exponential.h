/* Exponentials, logarithms and powers, for floating-point and complex dtypes unless stated. In f32
 * and f64 they are within 2 ULP over the whole range, and the sigmoids within 4. Complex branch
 * cuts are C's. */
#ifndef TENON_EXPONENTIAL_H
#define TENON_EXPONENTIAL_H

#include "base.h"

TN_BEGIN_API

tn_tensor *tn_exp(tn_tensor *x);

/* exp(x) - 1, accurate near 0 too. */
tn_tensor *tn_expm1(tn_tensor *x);

/* The natural logarithm: -inf at 0, and NaN for a negative float. */
tn_tensor *tn_log(tn_tensor *x);

/* log(1 + x), accurate near 0 too. */
tn_tensor *tn_log1p(tn_tensor *x);

/* x to the power y, broadcast, for any number dtype. Anything to the power 0 is 1. Floats follow
 * C's pow: a finite negative x needs a whole y, or gives NaN. Integers wrap, and a negative
 * exponent is TN_ERROR_RANGE. A complex 0 gives 0 where the real part of y is positive, infinity
 * where y is real and negative, and NaN elsewhere.
 *
 * The gradient of x is 0 where y is 0. That of y is 0 where a float x is not positive, or a
 * complex x is 0. */
tn_tensor *tn_pow(tn_tensor *x, tn_tensor *y);

/* 1 / (1 + exp(-x)), without overflow. */
tn_tensor *tn_sigmoid(tn_tensor *x);

/* log(sigmoid(x)), accurate in both tails, for floating-point dtypes. */
tn_tensor *tn_log_sigmoid(tn_tensor *x);

TN_END_API

#endif
