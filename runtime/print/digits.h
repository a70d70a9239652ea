/* The decimal digits of binary floating-point values. */
#ifndef RUNTIME_PRINT_DIGITS_H
#define RUNTIME_PRINT_DIGITS_H

#include "tenon/dtype.h"

/* This many significant digits identify any f64. */
enum { MAX_DIGITS = 17 };

/* The number d.ddd * 10^exponent. There are no trailing zeros, except that zero is "0". */
typedef struct {
    char digits[MAX_DIGITS + 1];
    int count;
    int exponent;
} decimal_digits;

/* The best `count` significant digits for a finite `magnitude` >= 0 of a floating-point dtype: the
 * nearest that read back as that value in the dtype or, if none do, simply the nearest. */
decimal_digits rounded_digits(tn_dtype dtype, double magnitude, int count);

/* The fewest digits that read back as `magnitude`. */
decimal_digits shortest_digits(tn_dtype dtype, double magnitude);

#endif
