/* What the kernels with channels along their lanes share. */
#ifndef KERNELS_CONVOLUTION_CHANNELS_H
#define KERNELS_CONVOLUTION_CHANNELS_H

#include "kernels/simd/vector.h"

/* Where the vector after the one at `channel` starts, in a run that fills at least one. The last
 * overlaps the one before it, so no vector is partial. */
INLINE int64_t next_vector(int64_t channel, int64_t end) {
    channel += LANES;
    return channel < end && channel + LANES > end ? end - LANES : channel;
}

/* The greater or the lesser of two magnitudes. They order as their bits do, which puts NaN above
 * all. GCC finds the single instruction only in a loop, and Clang only in a compare and a blend. */
INLINE vec pick_magnitude(vec first, vec second, bool greatest) {
    const ivec a = (ivec)first, b = (ivec)second;
#ifdef __clang__
    return (vec)(greatest ? (a & (a > b)) | (b & ~(a > b)) : (a & (a < b)) | (b & ~(a < b)));
#else
    ivec result = a;
    for (int i = 0; i < LANES; i++)
        result[i] = greatest ? (a[i] > b[i] ? a[i] : b[i]) : (a[i] < b[i] ? a[i] : b[i]);
    return (vec)result;
#endif
}

INLINE vec higher(vec a, vec b) { return pick_magnitude(a, b, true); }
INLINE vec lower(vec a, vec b) { return pick_magnitude(a, b, false); }

#endif
