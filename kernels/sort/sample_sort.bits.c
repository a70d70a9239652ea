/* The first half of a sample sort: dealing a chunk of a line out to buckets, in order. */
#include "kernels/sort/key.h"

/* An element's bucket is the number of splitters below it. Comparing vectors with all of them is
 * faster than a search for each element. */
static void classify(const sort_block *block, const void *splitters, size_t count,
                     uint8_t *buckets) {
    enum { VECTORS = 4, STEP = VECTORS * LANES };
    const key_rule rule = key_rule_of(block->dtype, block->descending);
    signed_lane bounds[MOST_SPLITTERS];
    signed_lane keys[STEP] = {0};
    for (size_t j = 0; j < count; j++) bounds[j] = key_of(((const lane *)splitters)[j], rule);
    for (size_t first = 0; first < block->length; first += STEP) {
        const lane *from = (const lane *)block->from + first;
        const size_t taken = smaller(STEP, block->length - first);
        for (size_t i = 0; i < taken; i++) keys[i] = key_of(from[i], rule);
        ivec below[VECTORS] = {{0}};
        for (size_t j = 0; j < count; j++) {
            UNROLLED for (size_t k = 0; k < VECTORS; k++) below[k] -=
                (ivec)load((const lane *)keys + k * LANES) > bounds[j];
        }
        memcpy(keys, below, sizeof keys);
        for (size_t i = 0; i < taken; i++) buckets[first + i] = (uint8_t)keys[i];
    }
}

/* A load of a cursor may have to wait for the address of each earlier store. So the places of some
 * elements are found first, which takes half the time. */
static void deal(const sort_block *block, const uint8_t *buckets, int64_t *next, int64_t *positions,
                 int64_t first) {
    enum { AT_ONCE = 256 };
    lane *to = block->to;
    for (size_t done = 0; done < block->length; done += AT_ONCE) {
        const size_t count = smaller(AT_ONCE, block->length - done);
        const lane *from = (const lane *)block->from + done;
        int64_t places[AT_ONCE];
        GCC_UNROLLS(4)
        for (size_t i = 0; i < count; i++) {
            places[i] = next[buckets[done + i]]++;
            __builtin_prefetch(to + places[i]);
        }
        GCC_UNROLLS(4)
        for (size_t i = 0; i < count; i++) to[places[i]] = from[i];
        for (size_t i = 0; positions && i < count; i++)
            positions[places[i]] = first + (int64_t)(done + i);
    }
}

PROVIDE_KERNELS(dtype) {
    sort_slots[dtype].classify = classify;
    sort_slots[dtype].deal = deal;
}
