/* Hyperbolic functions, for floating-point and complex dtypes. In f32 and f64 they are within 2 ULP
 * over the whole range. Complex branch cuts are C's. */
#ifndef TENON_HYPERBOLIC_H
#define TENON_HYPERBOLIC_H

#include "base.h"

TN_BEGIN_API

tn_tensor *tn_sinh(tn_tensor *x);
tn_tensor *tn_cosh(tn_tensor *x);
tn_tensor *tn_tanh(tn_tensor *x);
tn_tensor *tn_asinh(tn_tensor *x);

/* NaN for a float below 1. */
tn_tensor *tn_acosh(tn_tensor *x);

/* Infinite at -1 and 1, and NaN for a float beyond them. */
tn_tensor *tn_atanh(tn_tensor *x);

TN_END_API

#endif
