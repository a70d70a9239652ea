#include "kernels/activation/slots.h"
#include "kernels/simd/vector.h"

typedef u32 words __attribute__((vector_size(LANES * sizeof(u32))));

/* The bits come in whole vectors. */
INLINE void drop(const dropout_run *run, size_t at, size_t count) {
    const signed_lane highest_dropped = (signed_lane)((i64)run->threshold - 1);
    words bits;
    memcpy(&bits, run->bits + at, sizeof bits);
    const mask kept = __builtin_convertvector(bits >> 1, ivec) > highest_dropped;
    const vec x = load_first((const lane *)run->x + at, count, 0);
    store_first((lane *)run->out + at, zero_unless(kept, x * (lane)run->scale), count);
}

static void dropout(const dropout_run *run) {
    const dropout_run local = *run;
    size_t i = 0;
    for (; i + LANES <= local.count; i += LANES) drop(&local, i, LANES);
    if (i < local.count) drop(&local, i, local.count - i);
}

PROVIDE_KERNELS(dtype) { activation_slots[dtype].dropout = dropout; }
