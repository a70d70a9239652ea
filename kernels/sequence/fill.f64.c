#include "kernels/sequence/slots.h"
#include "kernels/simd/vector.h"

/* Each term comes from its own index, so no error builds up. */
static void fill(void *out, const progression *terms, int64_t first, size_t count) {
    const f64 start = terms->floating.start;
    const f64 step = terms->floating.step;
    const f64 unit = terms->floating.unit;
    const vec offsets = __builtin_convertvector(lane_indices(), vec);
    vec indices = offsets + (f64)first;
    const size_t lanes = LANES;
    size_t i = 0;
    for (; i + lanes <= count; i += lanes, indices += (f64)lanes)
        store((lane *)out + i, (start + indices * step) * unit);
    if (i < count) store_first((lane *)out + i, (start + indices * step) * unit, count - i);
}

PROVIDE_KERNELS(dtype) { sequence_slots[dtype].fill = fill; }
