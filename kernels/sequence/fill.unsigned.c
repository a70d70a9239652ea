#include "kernels/sequence/slots.h"
#include "kernels/simd/vector.h"

static void fill(void *out, const progression *terms, int64_t first, size_t count) {
    const u64 step = terms->integer.step;
    vec next = (vec)lane_indices() * (lane)step + (lane)(terms->integer.start + (u64)first * step);
    size_t i = 0;
    for (; i + LANES <= count; i += LANES, next += (lane)(LANES * step))
        store((lane *)out + i, next);
    if (i < count) store_first((lane *)out + i, next, count - i);
}

PROVIDE_KERNELS(dtype) { sequence_slots[dtype].fill = fill; }
