/* Whether an element is kept is saved as one bit. A block of DROPOUT_BLOCK elements is read as
 * LANE_BITS rows. Each column's bits make one lane, with the first row's at the top. That does not
 * depend on the width of a vector, so the backward pass may run on another ISA. */
#include "kernels/activation/slots.h"
#include "kernels/loops/ahead.h"

typedef u32 words __attribute__((vector_size(LANES * sizeof(u32))));

enum { COLUMNS = DROPOUT_BLOCK / LANE_BITS };
_Static_assert(COLUMNS % LANES == 0, "a row is whole vectors");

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
    for (size_t first = 0; first < run.count; first += DROPOUT_BLOCK) {
        const size_t end = smaller(first + DROPOUT_BLOCK, run.count);
        for (size_t top = first; top < smaller(first + COLUMNS, end); top += LANES) {
            uvec choices = draws ? (uvec){0} : (uvec)load(saved);
            size_t i = top;
            GCC_UNROLLS(2)
            for (; i + LANES <= end; i += COLUMNS) choices = drop(&run, draws, choices, i, LANES);
            if (i < end) choices = drop(&run, draws, choices, i, end - i);
            const size_t absent_rows = (top + DROPOUT_BLOCK - end) / COLUMNS;
            if (draws) store(saved, (vec)(choices << absent_rows));
            saved += LANES;
        }
    }
}

static void dropout(const dropout_run *run) {
    if (run->bits)
        drop_blocks(*run, true);
    else
        drop_blocks(*run, false);
}

PROVIDE_KERNELS(dtype) { activation_slots[dtype].dropout = dropout; }
