/* Complex kernels that leave each number as a pair of neighbouring lanes, and so need no unzipping.
 */
#ifndef KERNELS_ARITHMETIC_PAIRS_H
#define KERNELS_ARITHMETIC_PAIRS_H

#include "kernels/loops/map.h"

enum { REPEATED_LANES = 256 };

/* Runs a kernel of lanes over the parts of complex numbers. A scalar is written out as a run. */
static const char *map_pairs(const map_run *run, map_kernel *kernel) {
    const size_t count = 2 * run->count;
    map_run parts = *run;
    parts.count = count;
    if (!run->scalars) return kernel(&parts);

    _Alignas(VECTOR_BYTES) lane repeats[MAP_MAX_INPUTS][REPEATED_LANES];
    for (int k = 0; k < MAP_MAX_INPUTS; k++) {
        if (!(run->scalars >> k & 1)) continue;
        const lane *z = run->in[k];
        const vec pairs = SHUFFLE(splat(z[0]), splat(z[1]), FIRST_PAIRS);
        for (size_t i = 0; i < smaller(count, REPEATED_LANES); i += LANES)
            store(repeats[k] + i, pairs);
    }
    parts.scalars = 0;
    for (size_t i = 0; i < count; i += REPEATED_LANES) {
        parts.out = (lane *)run->out + i;
        parts.count = smaller(count - i, REPEATED_LANES);
        for (int k = 0; k < MAP_MAX_INPUTS && run->in[k]; k++)
            parts.in[k] = run->scalars >> k & 1 ? repeats[k] : (const lane *)run->in[k] + i;
        kernel(&parts);
    }
    return NULL;
}

#define REAL_OF_PAIR(i) ((i) & ~1)
#define IMAGINARY_OF_PAIR(i) ((i) | 1)

INLINE vec conjugate_pairs(vec z) {
    return (vec)((uvec)z ^ (uvec)lane_indices() << (LANE_BITS - 1));
}

/* Unfused, so that it commutes and z conj(z) is real. */
INLINE vec multiply_pairs(vec x, vec y) {
    vec crossed = swap_lanes(x, 1) * SHUFFLE(y, y, IMAGINARY_OF_PAIR);
    return x * SHUFFLE(y, y, REAL_OF_PAIR) - conjugate_pairs(crossed);
}

#endif
