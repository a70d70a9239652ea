/* The map between values and codes, as tenon/quantize.h defines it. */
#ifndef KERNELS_QUANTIZE_ENCODING_H
#define KERNELS_QUANTIZE_ENCODING_H

#include <math.h>

typedef struct {
    double scale, zero;
    double lowest, highest; /* codes */
} encoding;

/* As `round`, but it vectorises. With a whole half, the double just below 0.5 would round up. */
static inline double round_half_away(double x) {
    return trunc(x + copysign(0x1.fffffffffffffp-2, x));
}

static inline double code_of(encoding e, double value) {
    double code = round_half_away(isnan(value) ? 0 : value * e.scale) + e.zero;
    code = code > e.lowest ? code : e.lowest;
    return code < e.highest ? code : e.highest;
}

#endif
