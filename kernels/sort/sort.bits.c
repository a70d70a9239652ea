/* Sorts values as keys. The only ties that can be told apart are the two zeros. */
#include "kernels/sort/key.h"

/* Gives the sorted row's zeros the signs of the original's, in their order. */
static void restore_zeros(lane *sorted, const lane *original, size_t length) {
    size_t next = 0;
    while (next < length && sorted[next]) next++;
    for (size_t i = 0; i < length; i++)
        if (!(original[i] & HIGHEST_KEY)) sorted[next++] = original[i];
}

static void sort(const sort_block *block) {
    const key_rule rule = key_rule_of(block->dtype, block->descending);
    const size_t length = block->length;
    const size_t count = block->rows * length;
    const lane *from = block->from;
    lane *to = block->to;
    wide_key *keys = sizeof(wide_key) == sizeof(lane) ? block->to : block->scratch;
    lane negative_zeros = 0;
    for (size_t i = 0; i < count; i++) {
        keys[i] = key_of(from[i], rule);
        negative_zeros |= from[i] == TOP_BIT ? LANE_HIGHEST : 0;
    }
    sort_wide_keys(keys, block->rows, length);
    for (size_t i = 0; i < count; i++) to[i] = element_of((signed_lane)keys[i], rule);
    for (size_t i = 0; negative_zeros & rule.is_float && i < count; i += length)
        restore_zeros(to + i, from + i, length);
}

PROVIDE_KERNELS(dtype) { sort_slots[dtype].sort = sort; }
