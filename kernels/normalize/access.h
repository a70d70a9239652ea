/* Reading x and writing the result of a block, in the dtype that they are stored in. */
#ifndef KERNELS_NORMALIZE_ACCESS_H
#define KERNELS_NORMALIZE_ACCESS_H

#include "kernels/cast/bf16.h"
#include "kernels/normalize/slots.h"
#include "kernels/simd/stored.h"

INLINE vec load_x(const normalize_block *b, size_t place, size_t count, tn_dtype stored) {
    if (stored == LANE_DTYPE) return load_first((const lane *)b->x + place, count, 0);
    const u16 *from = (const u16 *)b->x + place;
    if (count == LANES) return load_stored(stored, from);
    u16 padded[LANES] = {0};
    memcpy(padded, from, count * sizeof *from);
    return load_stored(stored, padded);
}

INLINE void store_result(const normalize_block *b, size_t place, vec y, size_t count,
                         tn_dtype stored) {
    u16 *to = (u16 *)b->out + place;
    if (stored == LANE_DTYPE) {
        update_first((lane *)b->out + place, y, count);
    } else if (stored == TN_F16 && count == LANES) {
        store_f16(to, (f32v)y);
    } else {
        u16v halves = upper_halves(round_to_bf16((f32v)y), round_to_bf16((f32v)y));
        if (stored == TN_F16) store_f16((u16 *)&halves, (f32v)y);
        if (count == LANES)
            memcpy(to, &halves, LANES * sizeof *to);
        else
            store_partial(to, (u8v)halves, count, sizeof *to);
    }
}

/* The same for a step: `count` is STEP, or at most LANES. */
enum { STEP_VECTORS = 4, STEP = STEP_VECTORS * LANES };

INLINE size_t vectors_in(size_t count) { return count == STEP ? STEP_VECTORS : 1; }

/* Halves have no masked load, so a row's partial vector reads on into the next row, if the block
 * has enough elements left. */
INLINE void load_step(vec *x, const normalize_block *b, size_t place, size_t count,
                      tn_dtype stored) {
    const bool is_whole =
        count >= LANES || (stored != LANE_DTYPE && place + LANES <= b->rows * b->width);
    UNROLLED for (size_t k = 0; k < vectors_in(count); k++) x[k] =
        is_whole ? load_x(b, place + k * LANES, LANES, stored)
                 : load_x(b, place, count % LANES, stored);
}

INLINE void store_step(const normalize_block *b, size_t place, const vec *y, size_t count,
                       tn_dtype stored) {
    if (count == STEP && stored == TN_BF16) {
        UNROLLED for (size_t k = 0; k < STEP_VECTORS; k += 2) {
            const u16v halves =
                upper_halves(round_to_bf16((f32v)y[k]), round_to_bf16((f32v)y[k + 1]));
            memcpy((u16 *)b->out + place + k * LANES, &halves, sizeof halves);
        }
    } else if (count == STEP && stored == LANE_DTYPE && RARELY(b->bypasses)) {
        UNROLLED for (size_t k = 0; k < STEP_VECTORS; k++)
            store_streaming((lane *)b->out + place + k * LANES, (u8v)y[k]);
    } else {
        UNROLLED for (size_t k = 0; k < vectors_in(count); k++)
            store_result(b, place + k * LANES, y[k], smaller(count, LANES), stored);
    }
}

#endif
