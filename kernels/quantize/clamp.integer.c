#include "kernels/loops/ahead.h"
#include "kernels/quantize/slots.h"

static const char *clamp(const map_run *run) {
    const recoding *how = run->attributes;
    const vec lowest = splat((lane)how->to.lowest);
    const vec highest = splat((lane)how->to.highest);
    const lane *in = run->in[0];
    lane *out = run->out;
    const map_run local = *run; /* which no store can change */
    const size_t count = run->count;
    const size_t whole = count - count % LANES;
    _Pragma("GCC unroll 4") for (size_t i = 0; i < whole; i += LANES) {
        store(out + i, lesser(greater(load(in + i), lowest), highest));
        prefetch_result(&local, out + i, LANES);
    }
    if (whole == count) return NULL;
    const vec last = load_first(in + whole, count - whole, 0);
    store_first(out + whole, lesser(greater(last, lowest), highest), count - whole);
    return NULL;
}

PROVIDE_KERNELS(dtype) {
    if (LANE_BITS < 32 || LANE_DTYPE == TN_I32) quantize_slots[dtype].clamp = clamp;
}
