#include "kernels/index/slots.h"
#include "kernels/loops/ahead.h"
#include "kernels/simd/opaque.h"

typedef struct {
    vec signs;
    mask too_large, descends;
} findings;

/* GCC would join a comparison's mask with a blend, which is slower. */
INLINE void inspect(findings *found, vec x, vec successors, int64_t size) {
    found->signs |= x;
    found->too_large |= (mask)opaque((vec)(x > size - 1));
    found->descends |= (mask)opaque((vec)(x > successors));
}

static unsigned survey(const int64_t *indices, size_t count, int64_t size) {
    if (count == 0) return 0;
    /* Each step takes an index with its successor; the last index pads both. */
    const lane last = indices[count - 1];
    findings found = {{0}, {0}, {0}};
    inspect(&found, splat(last), splat(last), size);
    size_t i = 0;
    for (; i + LINE_LANES < count; i += LINE_LANES) {
        prefetch(indices + i, LOOK_AHEAD);
        UNROLLED for (size_t j = 0; j < LINE_LANES; j += LANES)
            inspect(&found, load(indices + i + j), load(indices + i + j + 1), size);
    }
    for (; i + 1 < count; i += LANES) {
        const size_t pairs = smaller(LANES, count - 1 - i);
        inspect(&found, load_first(indices + i, pairs, last),
                load_first(indices + i + 1, pairs, last), size);
    }
    return (any((mask)(found.signs < 0)) ? INDEX_NEGATIVE : 0) |
           (any(found.too_large) ? INDEX_TOO_LARGE : 0) | (any(found.descends) ? INDEX_DESCENT : 0);
}

PROVIDE_KERNELS(dtype) { index_slots[dtype].survey = survey; }
