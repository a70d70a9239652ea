/* A binary search in every lane at once, without branches. The top levels of the tree fit in a few
 * vectors, and are looked up by permuting them. Deep trees are searched only where a grid fails. */
#include "kernels/histogram/grid.h"
#include "kernels/histogram/slots.h"
#include "kernels/loops/ahead.h"
#include "kernels/simd/opaque.h"
#include "kernels/simd/pick.h"

/* Searches in flight, to hide the latency of each level. */
enum { CHAINS = HAS_WIDE_VECTORS ? 6 : 4, STEP = CHAINS * LANES, BLOCK = 512 / STEP * STEP };

/* For fewer boundaries, the tree is in registers and as fast as a grid. */
enum { LEAST_GRID = (HAS_WIDE_VECTORS ? 8 : 2) * LANES };

/* Elements left to the tree after a block in which the grid gave up at once. */
enum { RESPITE = 16 * BLOCK };

/* The least lane value that is not below the boundary, so that comparing with it is exact. */
INLINE lane threshold_of(f64 boundary) {
#if LANE_IS_FLOAT
    const lane nearest = (lane)boundary;
    return nearest < boundary ? BY_PRECISION(nextafterf, nextafter)(nearest, INFINITY) : nearest;
#else
    return boundary <= (f64)LANE_LOWEST ? LANE_LOWEST : (lane)ceil(boundary);
#endif
}

/* The highest integer plus 1 is a power of two, which f64 holds. */
INLINE bool is_reachable(f64 boundary) {
    return LANE_IS_FLOAT || ceil(boundary) < (f64)LANE_HIGHEST + 1;
}

static void plant_grid(search_tree *tree, const double *boundaries) {
    size_t first = 0, end = tree->count;
    while (first < end && boundaries[first] <= -FLT_MAX) first++;
    while (first < end && boundaries[end - 1] >= FLT_MAX) end--;
    if (end - first < LEAST_GRID ||
        !span_grid(tree, threshold_of(boundaries[first]), threshold_of(boundaries[end - 1]))) {
        tree->cell_count = 0;
        return;
    }
    cell *cells = tree->cells;
    size_t filled = 0;
    for (size_t i = 0; i < tree->count; i++) {
        const lane threshold = threshold_of(boundaries[i]);
        const size_t at = (size_t)cell_of(tree, threshold);
        while (filled < at) cells[filled++] = (cell){LANE_LOWEST, (signed_lane)i};
        cells[at] = (cell){threshold, filled > at ? CROWDED : (signed_lane)i + 1};
        filled = at + 1;
    }
    while (filled < tree->cell_count)
        cells[filled++] = (cell){LANE_LOWEST, (signed_lane)tree->count};
}

static void plant(search_tree *tree, const double *boundaries) {
    while (tree->count && !is_reachable(boundaries[tree->count - 1])) tree->count--;
    lane *nodes = tree->nodes;
    const size_t leaves = (size_t)1 << tree->depth;
    for (size_t rank = 1; rank < leaves; rank++)
        nodes[(leaves + rank) >> (__builtin_ctzll(rank) + 1)] =
            rank <= tree->count ? threshold_of(boundaries[rank - 1]) : LANE_HIGHEST;
    if (tree->cell_count) plant_grid(tree, boundaries);
}

INLINE void store_buckets(i32 *out, ivec buckets) {
    typedef i32 narrowed __attribute__((vector_size(LANES * sizeof(i32))));
    const narrowed found = __builtin_convertvector(buckets, narrowed);
    memcpy(out, &found, sizeof found);
}

/* From a level of 1, 2 or 4 vectors, or of any size if `vectors` is 0. */
INLINE vec pick_nodes(const lane *level, ivec at, int vectors) {
    if (vectors == 0) return pick_from_memory(level, at);
    if (vectors == 1) return pick_from_vector(level, at);
    const vec lower = pick_from_pair(level, at);
    if (vectors == 2) return lower;
    return choose(at > 2 * LANES - 1, pick_from_pair(level + 2 * LANES, at), lower);
}

/* NaN is below nothing, and so goes right. It takes one masked addition only if GCC sees a loop,
 * and Clang does not see that `one` is 1. */
INLINE ivec child_of(ivec at, vec x, vec node, ivec one) {
    const ivec left = at + at;
    if (!HAS_MASKED_ACCESS) return left - ~(mask)(x < node);
    const ivec right = left + one;
    OVER_LANES for (int i = 0; i < LANES; i++) at[i] = x[i] < node[i] ? left[i] : right[i];
    return at;
}

INLINE void descend(const lane *level, const lane *x, ivec at[CHAINS], int vectors, ivec one) {
    UNROLLED for (size_t j = 0; j < CHAINS; j++) {
        const vec own = load(x + j * LANES);
        at[j] = child_of(at[j], own, pick_nodes(level, at[j], vectors), one);
    }
}

/* For whole steps. */
INLINE void search_among(const search_tree *tree, size_t leaves, const lane *x, i32 *out,
                         size_t count) {
    const lane *nodes = tree->nodes;
    const ivec one = (ivec)opaque((vec)((ivec){0} + 1));
    const ivec last = (ivec){0} + (signed_lane)tree->count;
    for (size_t i = 0; i < count; i += STEP) {
        ivec at[CHAINS];
        UNROLLED for (size_t j = 0; j < CHAINS; j++) at[j] =
            child_of((ivec){0}, load(x + i + j * LANES), splat(nodes[1]), one);
        UNROLLED for (size_t size = 2; size <= LANES; size *= 2) if (size < leaves)
            descend(nodes + size, x + i, at, 1, one);
        if (leaves > 2 * LANES) descend(nodes + 2 * LANES, x + i, at, 2, one);
        if (leaves > 4 * LANES) descend(nodes + 4 * LANES, x + i, at, 4, one);
        for (size_t size = 8 * LANES; size < leaves; size *= 2)
            descend(nodes + size, x + i, at, 0, one);
        UNROLLED for (size_t j = 0; j < CHAINS; j++) {
            OVER_LANES for (int k = 0; k < LANES; k++) at[j][k] =
                at[j][k] < last[k] ? at[j][k] : last[k];
            store_buckets(out + i + j * LANES, at[j]);
        }
        prefetch_span(x + i, LOOK_AHEAD, STEP);
    }
}

/* The deepest trees that wide registers hold get loops without branches, where they stay loaded. */
static void search_steps(const search_tree *tree, const lane *x, i32 *out, size_t count) {
    const size_t leaves = (size_t)1 << tree->depth;
    switch (HAS_WIDE_VECTORS ? leaves : 0) {
    case 2 * LANES: search_among(tree, 2 * LANES, x, out, count); break;
    case 4 * LANES: search_among(tree, 4 * LANES, x, out, count); break;
    case 8 * LANES: search_among(tree, 8 * LANES, x, out, count); break;
    default: search_among(tree, leaves, x, out, count);
    }
}

/* Whole steps, up to a block. From the first that meets a crowded cell, the tree takes over.
 * Returns whether the grid was of any use. */
static bool search_block(const search_tree *tree, const lane *x, i32 *out, size_t count) {
    const cell *cells = tree->cells;
    u32 at[BLOCK];
    GCC_UNROLLS(4) for (size_t i = 0; i < count; i++) at[i] = (u32)cell_of(tree, x[i]);
    size_t i = 0;
    for (; i < count; i += STEP) {
        ivec signs = {0};
        UNROLLED for (size_t j = 0; j < STEP; j += LANES) {
            const ivec buckets = buckets_in_cells(cells, at + i + j, load(x + i + j));
            store_buckets(out + i + j, buckets);
            signs |= buckets;
        }
        if (RARELY(any(signs < 0))) break;
    }
    const bool useful = i > 0;
    search_steps(tree, x + i, out + i, count - i);
    return useful;
}

static const char *search(const map_run *run) {
    const lane *in = run->in[0];
    i32 *out = run->out;
    const search_tree *tree = run->attributes;
    const size_t whole = run->count / STEP * STEP;
    size_t i = 0;
    while (tree->cell_count && i < whole) {
        const size_t count = smaller(BLOCK, whole - i);
        const bool useful = search_block(tree, in + i, out + i, count);
        i += count;
        if (useful) continue;
        const size_t respite = smaller(RESPITE, whole - i);
        search_steps(tree, in + i, out + i, respite);
        i += respite;
    }
    search_steps(tree, in + i, out + i, whole - i);
    if (whole == run->count) return NULL;
    lane rest[STEP] = {0};
    i32 found[STEP];
    memcpy(rest, in + whole, (run->count - whole) * sizeof *rest);
    search_steps(tree, rest, found, STEP);
    memcpy(out + whole, found, (run->count - whole) * sizeof *found);
    return NULL;
}

PROVIDE_KERNELS(dtype) {
    if (LANE_BITS < 32) return;
    histogram_slots[dtype].plant = plant;
    histogram_slots[dtype].search = search;
}
