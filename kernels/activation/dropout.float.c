#include "kernels/activation/slots.h"
#include "kernels/simd/vector.h"

typedef u32 words __attribute__((vector_size(LANES * sizeof(u32))));

/* The bits come in whole vectors. */
static void dropout(const dropout_run *run) {
    const dropout_run local = *run;
    const signed_lane highest_dropped = (signed_lane)((i64)local.threshold - 1);
    for (size_t i = 0; i < local.count; i += LANES) {
        const size_t count = smaller(LANES, local.count - i);
        words bits;
        memcpy(&bits, local.bits + i, sizeof bits);
        const mask kept = __builtin_convertvector(bits >> 1, ivec) > highest_dropped;
        const vec x = load_first((const lane *)local.x + i, count, 0);
        store_first((lane *)local.out + i, zero_unless(kept, x * (lane)local.scale), count);
    }
}

PROVIDE_KERNELS(dtype) { activation_slots[dtype].dropout = dropout; }
