/* Transposes a square of LANES vectors in registers. */
#ifndef KERNELS_SIMD_TRANSPOSE_H
#define KERNELS_SIMD_TRANSPOSE_H

#include "kernels/simd/vector.h"

/* Shuffles are cheap within a 16-byte group of lanes and dear across groups. So each small square
 * is transposed within its group, and then the squares change places. */
#define GROUP_LANES (128 / LANE_BITS)
#define ZIP_LOW(i) ((i) - (i) % GROUP_LANES + (i) % GROUP_LANES / 2 + (i) % 2 * LANES)
#define ZIP_HIGH(i) (ZIP_LOW(i) + GROUP_LANES / 2)
#define EVEN_GROUPS(i) (((i) / GROUP_LANES * 2 * GROUP_LANES + (i) % GROUP_LANES) % (2 * LANES))
#define ODD_GROUPS(i) ((EVEN_GROUPS(i) + GROUP_LANES) % (2 * LANES))

INLINE void transpose(vec rows[LANES]) {
    enum { HALF = GROUP_LANES / 2, GROUPS = LANES / GROUP_LANES };
    vec next[LANES];
    UNROLLED for (int round = 1; round < GROUP_LANES; round *= 2) {
        UNROLLED for (int i = 0; i < LANES / 2; i++) {
            int first = i / HALF * GROUP_LANES + i % HALF;
            next[2 * i] = SHUFFLE(rows[first], rows[first + HALF], ZIP_LOW);
            next[2 * i + 1] = SHUFFLE(rows[first], rows[first + HALF], ZIP_HIGH);
        }
        UNROLLED for (int i = 0; i < LANES; i++) rows[i] = next[i];
    }
    UNROLLED for (int round = 1; round < GROUPS; round *= 2) {
        UNROLLED for (int i = 0; i < LANES / 2; i++) {
            int first = i / GROUP_LANES * 2 * GROUP_LANES + i % GROUP_LANES;
            next[i] = SHUFFLE(rows[first], rows[first + GROUP_LANES], EVEN_GROUPS);
            next[i + LANES / 2] = SHUFFLE(rows[first], rows[first + GROUP_LANES], ODD_GROUPS);
        }
        UNROLLED for (int i = 0; i < LANES; i++) rows[i] = next[i];
    }
}

#endif
