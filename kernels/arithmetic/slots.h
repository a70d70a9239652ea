#ifndef KERNELS_ARITHMETIC_SLOTS_H
#define KERNELS_ARITHMETIC_SLOTS_H

#include "kernels/signatures.h"

typedef struct {
    map_kernel *add, *subtract, *multiply, *divide, *negate, *square, *squared_difference;
    map_kernel *add_three, *add_four;
    map_kernel *abs, *sign, *reciprocal, *sqrt, *rsqrt, *maximum, *minimum;
    /* x * conj(y) and x / conj(y), but 0 wherever x is 0. */
    map_kernel *chain, *chain_divide;
    map_kernel *if_at_least, *unless_at_least;
} arithmetic_kernels;

extern arithmetic_kernels arithmetic_slots[DTYPE_COUNT];

#endif
