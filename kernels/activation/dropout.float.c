/* Whether an element is kept is saved as one bit. One vector holds the bits for a block of
 * LANE_BITS vectors, with those of the first at the top of each lane. */
#include "kernels/activation/slots.h"
#include "kernels/loops/ahead.h"

typedef u32 words __attribute__((vector_size(LANES * sizeof(u32))));

enum { BLOCK = LANE_BITS * LANES };
_Static_assert(DROPOUT_BLOCK % BLOCK == 0, "a run's choices fill whole vectors");

/* The bits come in whole vectors. */
INLINE uvec drop(const dropout_run *run, bool draws, uvec choices, size_t at, size_t count) {
    mask kept = (ivec)choices < 0;
    if (draws) {
        words bits;
        memcpy(&bits, run->bits + at, sizeof bits);
        kept = __builtin_convertvector(bits >> 1, ivec) > (signed_lane)((i64)run->threshold - 1);
    }
    const vec x = load_first((const lane *)run->x + at, count, 0);
    store_first((lane *)run->out + at, zero_unless(kept, x * (lane)run->scale), count);
    return draws ? choices + choices - (uvec)kept : choices + choices;
}

INLINE void drop_blocks(dropout_run run, bool draws) {
    lane *saved = run.choices;
    for (size_t first = 0; first < run.count; first += BLOCK, saved += LANES) {
        const size_t end = smaller(first + BLOCK, run.count);
        uvec choices = draws ? (uvec){0} : (uvec)load(saved);
        size_t i = first;
        GCC_UNROLLS(2)
        for (; i + LANES <= end; i += LANES) choices = drop(&run, draws, choices, i, LANES);
        if (i < end) choices = drop(&run, draws, choices, i, end - i);
        if (draws) store(saved, (vec)(choices << (first + BLOCK - end) / LANES));
    }
}

static void dropout(const dropout_run *run) {
    if (run->bits)
        drop_blocks(*run, true);
    else
        drop_blocks(*run, false);
}

PROVIDE_KERNELS(dtype) { activation_slots[dtype].dropout = dropout; }
