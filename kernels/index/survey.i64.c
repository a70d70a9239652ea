#include "kernels/index/slots.h"
#include "kernels/simd/vector.h"

static unsigned survey(const int64_t *indices, size_t count, int64_t size) {
    if (count == 0) return 0;
    /* Each step takes an index with its successor; the last index pads both. */
    const lane last = indices[count - 1];
    vec signs = splat(last);
    mask too_large = (mask)(signs >= size);
    mask descends = {0};
    for (size_t i = 0; i + 1 < count; i += LANES) {
        const size_t pairs = smaller(LANES, count - 1 - i);
        const vec x = load_first(indices + i, pairs, last);
        signs |= x;
        too_large |= (mask)(x >= size);
        descends |= (mask)(x > load_first(indices + i + 1, pairs, last));
    }
    return (any((mask)(signs < 0)) ? INDEX_NEGATIVE : 0) | (any(too_large) ? INDEX_TOO_LARGE : 0) |
           (any(descends) ? INDEX_DESCENT : 0);
}

PROVIDE_KERNELS(dtype) { index_slots[dtype].survey = survey; }
