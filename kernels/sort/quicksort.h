/* Sorts signed keys in place: vector partitions, down to pieces that a network takes. */
#ifndef KERNELS_SORT_QUICKSORT_H
#define KERNELS_SORT_QUICKSORT_H

#include "kernels/sort/network.h"
#include "kernels/sort/slots.h"

enum { BATCH = 8, BATCH_KEYS = BATCH * LANES };

/* Keys up to the pivot collect before `left`, and the others from `right` on. */
typedef struct {
    lane *left, *right;
} gap;

/* Places the first `count` lanes. */
INLINE void place(gap *g, vec x, lane pivot, size_t count) {
    const mask above = (mask)(x > pivot) & first_lanes(count);
    const size_t moved = split_lanes(g->left, g->right, x, above);
    g->left += count - moved;
    g->right -= moved;
}

/* Moves the keys up to the pivot to the front, and returns their number. A batch from each end is
 * set aside, and reading on at the end with less room then keeps a batch's room at both. */
static IN_WRITTEN_ORDER size_t partition(lane *keys, size_t count, lane pivot) {
    lane aside[3 * BATCH_KEYS];
    gap g = {keys, keys + count};
    const lane *unread = keys + BATCH_KEYS;
    const lane *unread_end = keys + count - BATCH_KEYS;
    UNROLLED for (size_t i = 0; i < BATCH_KEYS; i += LANES) {
        store(aside + i, load(keys + i));
        store(aside + BATCH_KEYS + i, load(unread_end + i));
    }
    while (unread_end - unread >= BATCH_KEYS) {
        const bool from_left = unread - g.left < BATCH_KEYS;
        const lane *from = from_left ? unread : unread_end - BATCH_KEYS;
        unread += from_left ? BATCH_KEYS : 0;
        unread_end -= from_left ? 0 : BATCH_KEYS;
        vec batch[BATCH];
        UNROLLED for (size_t i = 0; i < BATCH; i++) batch[i] = load(from + i * LANES);
        UNROLLED for (size_t i = 0; i < BATCH; i++) place(&g, batch[i], pivot, LANES);
    }
    UNROLLED for (size_t i = 0; i < BATCH_KEYS; i += LANES)
        store(aside + 2 * BATCH_KEYS + i, load(unread + i));
    const size_t rest = (size_t)(g.right - g.left);
    const size_t whole = rest - rest % LANES;
    place(&g, load(aside + whole), pivot, rest % LANES);
    for (size_t i = 0; i < whole; i += LANES) place(&g, load(aside + i), pivot, LANES);
    return (size_t)(g.left - keys);
}

INLINE vec median_of_three(vec a, vec b, vec c) {
    order_lanes(&a, &b);
    order_lanes(&b, &c);
    order_lanes(&a, &b);
    return b;
}

/* A median of medians, of vectors from all over the keys. */
static lane sampled_pivot(const lane *keys, size_t count) {
    const size_t step = (count - LANES) / 8;
    vec thirds[3];
    UNROLLED for (size_t i = 0; i < 3; i++) thirds[i] = median_of_three(
        load(keys + i * step), load(keys + (i + 3) * step), load(keys + (i + 6) * step));
    vec medians = median_of_three(thirds[0], thirds[1], thirds[2]);
    sort_vectors(&medians, 1);
    return medians[LANES / 2];
}

/* The keys lie in [low, high], which shrinks with every partition, so equal keys end quickly. When
 * `samples` levels have not been enough, halving that range ends within the lane's bits. */
static void quicksort(lane *keys, size_t count, lane low, lane high, int samples) {
    for (; count > NETWORK_KEYS && low < high; samples--) {
        lane pivot = samples > 0 ? sampled_pivot(keys, count) : (low & high) + ((low ^ high) >> 1);
        pivot -= pivot == high;
        const size_t lesser_keys = partition(keys, count, pivot);
        quicksort(keys, lesser_keys, low, pivot, samples - 1);
        keys += lesser_keys;
        count -= lesser_keys;
        low = pivot + 1;
    }
    if (low < high) sort_by_network(keys, count);
}

static void sort_keys(void *keys, size_t rows, size_t length) {
    const int levels = 64 - __builtin_clzll(length);
    for (size_t row = 0; row < rows; row++) {
        lane *first = (lane *)keys + row * length;
        if (length <= NETWORK_KEYS)
            sort_by_network(first, length);
        else
            quicksort(first, length, LANE_LOWEST, LANE_HIGHEST, 2 * levels);
    }
}

PROVIDE_KERNELS(dtype) { sort_slots[dtype].sort_keys = sort_keys; }

#endif
