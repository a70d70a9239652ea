/* A binary search in every lane at once, without branches. The top levels of the tree fit in a few
 * vectors, and are looked up by permuting them. */
#include "kernels/histogram/slots.h"
#include "kernels/simd/pick.h"

/* Searches in flight, to hide the latency of each level. */
enum { CHAINS = 4, STEP = CHAINS * LANES };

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

static void plant(search_tree *tree, const double *boundaries) {
    while (tree->count && !is_reachable(boundaries[tree->count - 1])) tree->count--;
    lane *nodes = tree->nodes;
    const size_t leaves = (size_t)1 << tree->depth;
    for (size_t rank = 1; rank < leaves; rank++)
        nodes[(leaves + rank) >> (__builtin_ctzll(rank) + 1)] =
            rank <= tree->count ? threshold_of(boundaries[rank - 1]) : LANE_HIGHEST;
}

/* From a level of 1, 2 or 4 vectors, or of any size if `vectors` is 0. */
INLINE vec pick_nodes(const lane *level, ivec at, int vectors) {
    if (vectors == 0) return pick_from_memory(level, at);
    vec picked = pick_from_vector(level, at);
    UNROLLED for (int i = 1; i < vectors; i++) picked =
        choose(at > (signed_lane)(i * LANES - 1), pick_from_vector(level + i * LANES, at), picked);
    return picked;
}

/* NaN is below nothing, and so goes right. */
INLINE void descend(const lane *level, const lane *x, ivec at[CHAINS], int vectors) {
    UNROLLED for (size_t j = 0; j < CHAINS; j++) at[j] =
        at[j] + at[j] + 1 + (mask)(load(x + j * LANES) < pick_nodes(level, at[j], vectors));
}

static void search_step(const search_tree *tree, const lane *x, i32 *out) {
    const lane *nodes = tree->nodes;
    const size_t leaves = (size_t)1 << tree->depth;
    ivec at[CHAINS];
    UNROLLED for (size_t j = 0; j < CHAINS; j++) at[j] =
        1 + (mask)(load(x + j * LANES) < splat(nodes[1]));
    size_t size = 2;
    for (; size < leaves && size <= LANES; size *= 2) descend(nodes + size, x, at, 1);
    if (leaves > 2 * LANES) descend(nodes + 2 * LANES, x, at, 2);
    if (leaves > 4 * LANES) descend(nodes + 4 * LANES, x, at, 4);
    for (size = 8 * LANES; size < leaves; size *= 2) descend(nodes + size, x, at, 0);

    typedef i32 buckets __attribute__((vector_size(LANES * sizeof(i32))));
    const ivec last = (ivec){0} + (signed_lane)tree->count;
    UNROLLED for (size_t j = 0; j < CHAINS; j++) {
        const ivec capped = (ivec)choose(at[j] > last, (vec)last, (vec)at[j]);
        const buckets found = __builtin_convertvector(capped, buckets);
        memcpy(out + j * LANES, &found, sizeof found);
    }
}

static const char *search(const map_run *run) {
    const lane *in = run->in[0];
    i32 *out = run->out;
    size_t i = 0;
    for (; i + STEP <= run->count; i += STEP) search_step(run->attributes, in + i, out + i);
    if (i == run->count) return NULL;
    lane rest[STEP] = {0};
    i32 found[STEP];
    memcpy(rest, in + i, (run->count - i) * sizeof *rest);
    search_step(run->attributes, rest, found);
    memcpy(out + i, found, (run->count - i) * sizeof *found);
    return NULL;
}

PROVIDE_KERNELS(dtype) {
    if (LANE_BITS < 32) return;
    histogram_slots[dtype].plant = plant;
    histogram_slots[dtype].search = search;
}
