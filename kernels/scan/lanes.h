/* Scans across the lanes of one vector. */
#ifndef KERNELS_SCAN_LANES_H
#define KERNELS_SCAN_LANES_H

#include "kernels/simd/vector.h"

typedef enum { SUM, PRODUCT } operation;

/* In a group of 2 * half lanes, the last of the lower half. */
#define MIDDLE(i, half) (((i) / (2 * (half)) * 2 * (half) + (half)-1) % LANES)
#define MIDDLE_1(i) MIDDLE(i, 1)
#define MIDDLE_2(i) MIDDLE(i, 2)
#define MIDDLE_4(i) MIDDLE(i, 4)
#define MIDDLE_8(i) MIDDLE(i, 8)
#define MIDDLE_16(i) MIDDLE(i, 16)
#define MIDDLE_32(i) MIDDLE(i, 32)
#define LAST_LANE(i) (LANES - 1)
#define REVERSED(i) (LANES - 1 - (i))

INLINE vec middles(vec x, int half) {
    switch (half) {
    case 1: return SHUFFLE(x, x, MIDDLE_1);
    case 2: return SHUFFLE(x, x, MIDDLE_2);
    case 4: return SHUFFLE(x, x, MIDDLE_4);
    case 8: return SHUFFLE(x, x, MIDDLE_8);
    case 16: return SHUFFLE(x, x, MIDDLE_16);
    default: return SHUFFLE(x, x, MIDDLE_32);
    }
}

/* The middles in the upper halves, and 0 in the lower. Lanes of 32 bits have shuffles that bring
 * the zeros along, and that are cheaper as long as they keep to groups of four or move them whole.
 */
#define ZERO_OR_MIDDLE_2(i) ((i) % 4 < 2 ? (i) : LANES + MIDDLE_2(i))
#define ZERO_OR_GROUP_BEFORE(i) ((i) % 8 < 4 ? (i) : LANES + (i)-4)
#define LAST_OF_FOUR(i) (((i) | 3) % LANES)
INLINE vec lower_sums(vec x, int half, mask upper) {
    const vec zero = {0};
    if (LANE_BITS != 32 || half > 4) return zero_unless(upper, middles(x, half));
    if (half == 1) return (vec)((u64v)x << 32);
    if (half == 2) return SHUFFLE(zero, x, ZERO_OR_MIDDLE_2);
    return SHUFFLE(zero, SHUFFLE(x, x, LAST_OF_FOUR), ZERO_OR_GROUP_BEFORE);
}

/* Sklansky's scan: each upper half takes in the total of its lower half. Unlike a scan by shifts,
 * it never lets a sum of positive terms step down. */
INLINE vec scan_lanes(vec x, operation op) {
    UNROLLED for (int half = 1; half < LANES; half *= 2) {
        const mask upper = (lane_indices() & (signed_lane)half) != 0;
        x = op == SUM ? x + lower_sums(x, half, upper)
                      : times(x, choose(upper, middles(x, half), splat(1)));
    }
    return x;
}

INLINE vec in_travel_order(vec x, bool reverse) { return reverse ? SHUFFLE(x, x, REVERSED) : x; }

#endif
