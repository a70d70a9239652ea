/* Exponentials and logarithms, for decimal and complex dtypes. In f32 and f64 they are within
 * 2 ULP over the whole range. Complex branch cuts are C's. */
#ifndef TENON_EXPONENTIAL_H
#define TENON_EXPONENTIAL_H

#include "base.h"

TN_BEGIN_API

tn_tensor *tn_exp(tn_tensor *x);

/* The natural logarithm: -inf at 0, and NaN for a negative decimal. */
tn_tensor *tn_log(tn_tensor *x);

TN_END_API

#endif
