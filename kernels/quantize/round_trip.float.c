/* Encodes and decodes a few values at a time, so that the codes stay in L1. */
#include "kernels/quantize/slots.h"
#include "kernels/simd/vector.h"

enum { STEP = 512 };

static const char *round_trip(const map_run *run) {
    for (size_t first = 0; first < run->count; first += STEP) {
        const size_t count = smaller(STEP, run->count - first);
        const lane *in = (const lane *)run->in[0] + first;
        lane *out = (lane *)run->out + first;
        i32 codes[STEP];
        f32 values[STEP];
        quantize_slots[LANE_DTYPE].encode(
            &(map_run){.out = codes, .in = {in}, .count = count, .attributes = run->attributes});
        quantize_slots[TN_I32].decode(&(map_run){
            .out = values, .in = {codes}, .count = count, .attributes = run->attributes});
        for (size_t i = 0; i < count; i++) out[i] = values[i];
    }
    return NULL;
}

PROVIDE_KERNELS(dtype) { quantize_slots[dtype].round_trip = round_trip; }
