/* For taking a sum again at a smaller scale, where it overflowed on its way. */
#include "kernels/loops/map.h"
#include "kernels/reduce/slots.h"

INLINE vec damp(operands in) { return in.x * (lane)SUM_DAMPING; }
INLINE vec restore(operands in) {
    return choose(is_finite(in.x), in.x, in.y * (lane)(1 / SUM_DAMPING));
}

static const char *run_damp(const map_run *run) { return map(run, 1, damp); }
static const char *run_restore(const map_run *run) { return map(run, 2, restore); }

INLINE u8v bytes_at(const char *from) {
    u8v x;
    memcpy(&x, from, sizeof x);
    return x;
}

/* The exponents of bf16 are those of f32, in each half of a lane. */
static bool are_finite(const void *data, size_t count, tn_dtype dtype) {
    const size_t bytes = count * (dtype == TN_BF16 ? 2 : sizeof(lane));
    const uvec upper = (uvec)splat(INFINITY), lower = upper >> 16;
    mask found = {0};
    for (size_t at = 0; at < bytes; at += VECTOR_BYTES) {
        const char *from = (const char *)data + at;
        const uvec x = at + VECTOR_BYTES <= bytes ? (uvec)bytes_at(from)
                       : dtype == TN_BF16
                           ? (uvec)load_partial(from, (bytes - at) / 2, 2)
                           : (uvec)load_partial(from, (bytes - at) / sizeof(lane), sizeof(lane));
        found |= (x & upper) == upper;
        if (dtype == TN_BF16) found |= (x & lower) == lower;
    }
    return !any(found);
}

PROVIDE_KERNELS(dtype) {
    reduce_slots[dtype].damp = run_damp;
    reduce_slots[dtype].restore = run_restore;
    reduce_slots[dtype].are_finite = are_finite;
}
