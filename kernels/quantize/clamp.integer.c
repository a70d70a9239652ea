/* A plain loop, because only the vectorizer picks the integer minimum and maximum instructions. */
#include "kernels/quantize/slots.h"
#include "kernels/simd/vector.h"

static const char *clamp(const map_run *run) {
    const recoding *how = run->attributes;
    const lane lowest = (lane)how->to.lowest;
    const lane highest = (lane)how->to.highest;
    const lane *in = run->in[0];
    lane *out = run->out;
    const size_t count = run->count;
    _Pragma("GCC unroll 4") for (size_t i = 0; i < count; i++) {
        lane code = in[i] > lowest ? in[i] : lowest;
        out[i] = code < highest ? code : highest;
    }
    return NULL;
}

PROVIDE_KERNELS(dtype) {
    if (LANE_BITS < 32 || LANE_DTYPE == TN_I32) quantize_slots[dtype].clamp = clamp;
}
