/* A bitonic sorting network over a few vectors. Element e of the order lives in lane e / rows of
 * vector e % rows, so that most comparisons are between whole vectors and need no shuffle. */
#ifndef KERNELS_SORT_NETWORK_H
#define KERNELS_SORT_NETWORK_H

#include "kernels/simd/partition.h"

enum { NETWORK_ROWS = 16, NETWORK_KEYS = NETWORK_ROWS * LANES };

/* Reverses each group of lanes, for a constant power of two. */
#define MIRROR_4(i) (((i) ^ 3) % LANES)
#define MIRROR_8(i) (((i) ^ 7) % LANES)
#define MIRROR_16(i) (((i) ^ 15) % LANES)
INLINE vec mirror_lanes(vec x, int group) {
    switch (group) {
    case 2: return swap_lanes(x, 1);
    case 4: return SHUFFLE(x, x, MIRROR_4);
    case 8: return SHUFFLE(x, x, MIRROR_8);
    default: return SHUFFLE(x, x, MIRROR_16);
    }
}

/* Lanes of `set` where the lane's number has the constant bit, and of `clear` elsewhere. */
#define BY_BIT_1(i) ((i) + (i) % 2 * LANES)
#define BY_BIT_2(i) ((i) + (i) / 2 % 2 * LANES)
#define BY_BIT_4(i) ((i) + (i) / 4 % 2 * LANES)
#define BY_BIT_8(i) ((i) + (i) / 8 % 2 * LANES)
INLINE vec by_lane_bit(int bit, vec set, vec clear) {
    switch (bit) {
    case 1: return SHUFFLE(clear, set, BY_BIT_1);
    case 2: return SHUFFLE(clear, set, BY_BIT_2);
    case 4: return SHUFFLE(clear, set, BY_BIT_4);
    default: return SHUFFLE(clear, set, BY_BIT_8);
    }
}

/* Compares vectors at `distance`, then half of that, and so on. */
INLINE void merge_rows(vec *v, int rows, int distance) {
    UNROLLED for (int d = NETWORK_ROWS / 2; d > 0; d /= 2) {
        UNROLLED for (int i = 0; i < NETWORK_ROWS; i++) if (i < rows && d <= distance && !(i & d))
            order_lanes(&v[i], &v[i + d]);
    }
}

INLINE void sort_columns(vec *v, int rows) {
    UNROLLED for (int run = 2; run <= NETWORK_ROWS; run *= 2) {
        if (run > rows) continue;
        UNROLLED for (int i = 0; i < NETWORK_ROWS; i++) if (i < rows && !(i & run / 2))
            order_lanes(&v[i], &v[i ^ (run - 1)]);
        merge_rows(v, rows, run / 4);
    }
}

/* Merges the two sorted halves of each group of columns. */
INLINE void merge_columns(vec *v, int rows, int group) {
    UNROLLED for (int i = 0; i < (rows + 1) / 2; i++) {
        vec low = v[i];
        vec high = mirror_lanes(v[rows - 1 - i], group);
        order_lanes(&low, &high);
        v[rows - 1 - i] = mirror_lanes(by_lane_bit(group / 2, low, high), group);
        v[i] = by_lane_bit(group / 2, high, low);
    }
    UNROLLED for (int distance = LANES / 4; distance > 0; distance /= 2) {
        UNROLLED for (int i = 0; i < rows; i++) {
            if (distance > group / 4) continue;
            vec high = swap_lanes(v[i], distance);
            order_lanes(&v[i], &high);
            v[i] = by_lane_bit(distance, high, v[i]);
        }
    }
    merge_rows(v, rows, rows / 2);
}

/* Sorts `rows` vectors, a constant power of two, into the order of memory. */
INLINE void sort_vectors(vec *v, int rows) {
    sort_columns(v, rows);
    UNROLLED for (int group = 2; group <= LANES; group *= 2) merge_columns(v, rows, group);
    UNROLLED for (int round = 1; round < NETWORK_ROWS; round *= 2) {
        if (round >= rows) continue;
        vec zipped[NETWORK_ROWS];
        UNROLLED for (int i = 0; i < rows / 2; i++) {
            zipped[2 * i] = SHUFFLE(v[i], v[i + rows / 2], FIRST_PAIRS);
            zipped[2 * i + 1] = SHUFFLE(v[i], v[i + rows / 2], LAST_PAIRS);
        }
        UNROLLED for (int i = 0; i < rows; i++) v[i] = zipped[i];
    }
}

/* For keys that fill more than half of the rows. A vector that would pass the end is moved back to
 * end there, so that no branch depends on the count. */
INLINE void sort_in_rows(lane *keys, size_t count, int rows) {
    vec v[NETWORK_ROWS];
    UNROLLED for (int i = 0; i < rows; i++) {
        const size_t own = (size_t)i * LANES;
        const size_t at = i < rows / 2 ? own : smaller(own, count - LANES);
        v[i] = load(keys + at);
        if (i >= rows / 2) v[i] = choose(first_lanes(own - at), splat(LANE_HIGHEST), v[i]);
    }
    sort_vectors(v, rows);
    lane sorted[NETWORK_KEYS];
    UNROLLED for (size_t i = 0; i < (size_t)rows; i++) {
        store(sorted + i * LANES, v[i]);
        if (i < (size_t)rows / 2) store(keys + i * LANES, v[i]);
    }
    UNROLLED for (size_t i = (size_t)rows / 2; i < (size_t)rows; i++) {
        const size_t at = smaller(i * LANES, count - LANES);
        store(keys + at, load(sorted + at));
    }
}

/* GCC's early scheduling pass spills registers here, which can double the time. */
#if __has_attribute(optimize)
#define IN_WRITTEN_ORDER __attribute__((noinline, optimize("no-schedule-insns")))
#else
#define IN_WRITTEN_ORDER __attribute__((noinline))
#endif

/* For up to NETWORK_KEYS keys. */
static IN_WRITTEN_ORDER void sort_by_network(lane *keys, size_t count) {
    if (count > NETWORK_KEYS / 2) {
        sort_in_rows(keys, count, NETWORK_ROWS);
    } else if (count > NETWORK_KEYS / 4) {
        sort_in_rows(keys, count, NETWORK_ROWS / 2);
    } else if (count > NETWORK_KEYS / 8) {
        sort_in_rows(keys, count, NETWORK_ROWS / 4);
    } else if (count > LANES) {
        sort_in_rows(keys, count, 2);
    } else if (count > 1) {
        vec v = load_first(keys, count, LANE_HIGHEST);
        sort_vectors(&v, 1);
        update_first(keys, v, count);
    }
}

#endif
