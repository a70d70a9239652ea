/* An even grid over the boundaries. However `cell_of` rounds, it never decreases, and it places
 * boundaries and elements alike. So only a boundary in an element's own cell needs comparing. */
#ifndef KERNELS_HISTOGRAM_GRID_H
#define KERNELS_HISTOGRAM_GRID_H

#include "kernels/histogram/slots.h"
#include "kernels/simd/vector.h"

enum { CROWDED = -1 };

typedef struct {
    lane threshold;     /* LANE_LOWEST in a cell without a boundary */
    signed_lane bucket; /* from the threshold on, or CROWDED if there are several */
} cell;

/* Whether f32 can divide that range into cells. */
INLINE bool span_grid(search_tree *tree, lane low, lane high) {
    tree->origin = (f32)low;
    const f32 width = (f32)high - tree->origin;
    tree->scale = width > 0 ? (f32)tree->cell_count / width : 0;
    return isnormal(tree->scale);
}

/* NaN goes last. */
INLINE i32 cell_of(const search_tree *tree, lane x) {
    const f32 position = ((f32)x - tree->origin) * tree->scale;
    const f32 last = (f32)(i32)(tree->cell_count - 1);
    const f32 capped = position < last ? position : last;
    return (i32)(capped > 0 ? capped : 0);
}

/* Of every four lanes, two come from each operand, which takes one shuffle on any ISA. */
#define THRESHOLD_LANES(i) (((i) / 4 * 4 + (i) % 2 * 2 + (i) % 4 / 2 * LANES) % (2 * LANES))
#define BUCKET_LANES(i) (THRESHOLD_LANES(i) + 1)

/* Negative in a crowded cell. A cell of 8 bytes takes one load. */
INLINE ivec buckets_in_cells(const cell *cells, const u32 *at, vec x) {
    vec thresholds = {0};
    ivec buckets = {0};
    if (sizeof(cell) == sizeof(f64)) {
        const f64 *pairs = (const f64 *)cells;
        f64v first = {0}, second = {0};
        UNROLLED for (int i = 0; i < LANES / 2; i++) {
            first[i] = pairs[at[i / 2 * 4 + i % 2]];
            second[i] = pairs[at[i / 2 * 4 + i % 2 + 2]];
        }
        thresholds = SHUFFLE((vec)first, (vec)second, THRESHOLD_LANES);
        buckets = (ivec)SHUFFLE((vec)first, (vec)second, BUCKET_LANES);
    } else {
        UNROLLED for (int i = 0; i < LANES; i++) {
            thresholds[i] = cells[at[i]].threshold;
            buckets[i] = cells[at[i]].bucket;
        }
    }
    return buckets + (mask)(x < thresholds);
}

#endif
