/* Cross products of triples that stay interleaved: each lane finds the other two members of its
 * triple in loads shifted by up to two elements either way. */
#include "kernels/matrix/slots.h"
#include "kernels/simd/vector.h"

enum { STEP = 3 * LANES, REACH = 2 };

/* The factor 1U keeps narrow integers from being multiplied as signed ints. */
INLINE void cross_one(lane *out, const lane *a, const lane *b) {
    out[0] = (lane)(1U * a[1] * b[2] - 1U * a[2] * b[1]);
    out[1] = (lane)(1U * a[2] * b[0] - 1U * a[0] * b[2]);
    out[2] = (lane)(1U * a[0] * b[1] - 1U * a[1] * b[0]);
}

INLINE vec next_in_triple(const lane *at, ivec place) {
    return choose((mask)(place == 2), load(at - 2), load(at + 1));
}

INLINE vec previous_in_triple(const lane *at, ivec place) {
    return choose((mask)(place == 0), load(at + 2), load(at - 1));
}

static void cross(void *result, const void *left, const void *right, size_t count) {
    lane *out = result;
    const lane *a = left;
    const lane *b = right;
    for (size_t i = 0; i < count;) {
        if (i < REACH || i + STEP + REACH > count) {
            cross_one(out + i, a + i, b + i);
            i += 3;
            continue;
        }
        UNROLLED for (size_t j = 0; j < STEP; j += LANES, i += LANES) {
            const ivec place = (lane_indices() + (signed_lane)(j % 3)) % 3;
            store(out + i,
                  times(next_in_triple(a + i, place), previous_in_triple(b + i, place)) -
                      times(previous_in_triple(a + i, place), next_in_triple(b + i, place)));
        }
    }
}

PROVIDE_KERNELS(dtype) { matrix_slots[dtype].cross = cross; }
