/* The cheapest vector functions, which their kernels share with the fused steps that do two. */
#ifndef KERNELS_ARITHMETIC_BASIC_H
#define KERNELS_ARITHMETIC_BASIC_H

#include "kernels/loops/map.h"

INLINE vec add(operands in) { return in.x + in.y; }
INLINE vec subtract(operands in) { return in.x - in.y; }
INLINE vec multiply(operands in) { return times(in.x, in.y); }
INLINE vec square(operands in) { return times(in.x, in.x); }
INLINE vec squared_difference(operands in) { return times(in.x - in.y, in.x - in.y); }

/* A gradient x times a slope y. A gradient of 0 stays 0 where the slope is not finite. */
INLINE vec chain(operands in) { return zero_unless((mask)(in.x != 0), in.x * in.y); }

#endif
