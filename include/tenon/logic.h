/* Logic on bools, and on the two's-complement bits of integers. Operands broadcast by NumPy's
 * rules. */
#ifndef TENON_LOGIC_H
#define TENON_LOGIC_H

#include "base.h"

TN_BEGIN_API

/* For bool. */
tn_tensor *tn_logical_not(tn_tensor *x);
tn_tensor *tn_logical_and(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_logical_or(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_logical_xor(tn_tensor *x, tn_tensor *y);

/* For integers. */
tn_tensor *tn_bitwise_invert(tn_tensor *x);
tn_tensor *tn_bitwise_and(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_bitwise_or(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_bitwise_xor(tn_tensor *x, tn_tensor *y);

/* The integer `x`, shifted by `y` bits. A count that is negative, or not below the width, shifts
 * every bit out. A right shift of a signed type fills with its sign. */
tn_tensor *tn_left_shift(tn_tensor *x, tn_tensor *y);
tn_tensor *tn_right_shift(tn_tensor *x, tn_tensor *y);

/* How many bits of each integer are set, as u8. */
tn_tensor *tn_population_count(tn_tensor *x);

TN_END_API

#endif
