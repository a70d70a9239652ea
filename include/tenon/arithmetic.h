/* Elementwise arithmetic. Operands broadcast by NumPy's rules. */
#ifndef TENON_ARITHMETIC_H
#define TENON_ARITHMETIC_H

#include "base.h"

TN_BEGIN_API

/* x + y, x - y, x * y and -x, for numbers. */
tn_tensor *tn_add(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_subtract(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_multiply(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_negate(tn_tensor *x);

/* x / y for numbers. Integers truncate, a zero divisor is TN_ERROR_RANGE, and the lowest value
 * over -1 is itself. Complex division does not overflow where the result fits. */
tn_tensor *tn_divide(tn_tensor *x, tn_tensor *y);

TN_END_API

#endif
