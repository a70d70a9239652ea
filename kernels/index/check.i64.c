#include "kernels/index/slots.h"
#include "kernels/simd/vector.h"

static bool all_below(const int64_t *indices, size_t count, int64_t size) {
    /* An index is out of range if it, or size - 1 minus it, is negative. */
    uvec signs = {0};
    for (size_t i = 0; i < count; i += LANES) {
        uvec x = (uvec)load_first(indices + i, smaller(LANES, count - i), indices[0]);
        signs |= x | ((u64)size - 1 - x);
    }
    return !any((ivec)signs < 0);
}

PROVIDE_KERNELS(dtype) { index_slots[dtype].all_below = all_below; }
