/* Quotients and remainders. Operands broadcast by NumPy's rules. An integer divisor of zero is
 * TN_ERROR_RANGE, and the lowest integer over -1 is itself, with the remainder 0. */
#ifndef TENON_DIVISION_H
#define TENON_DIVISION_H

#include "base.h"

TN_BEGIN_API

/* tn_divide, for floating-point and complex dtypes only. */
tn_tensor *tn_real_divide(tn_tensor *x, tn_tensor *y);

/* The exact quotient of real numbers, rounded to an integer toward zero or downward, and only then
 * to the dtype: tn_floor_divide of 1 and 0.1 is 9, since 0.1 is stored as a little more. Their
 * gradients are 0. */
tn_tensor *tn_truncate_divide(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_floor_divide(tn_tensor *x, tn_tensor *y);

/* What tn_truncate_divide leaves over: exact, and with the sign of x. The two are the same. */
tn_tensor *tn_truncate_mod(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_mod(tn_tensor *x, tn_tensor *y);

/* What tn_floor_divide leaves over, with the sign of y even when it is zero. Where the signs of
 * floats differ it is rounded, and may reach y. */
tn_tensor *tn_floor_mod(tn_tensor *x, tn_tensor *y);

TN_END_API

#endif
