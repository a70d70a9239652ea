/* Clipping f16 and bf16 on their bits, without staging through f32. */
#include "kernels/cast/halves.h"
#include "kernels/clip/slots.h"

/* An unsigned integer that is ordered as the number is, with -0 below 0; and the way back. */
INLINE vec rank_of(vec x) { return x ^ ((vec)((ivec)x >> 15) | 0x8000); }
INLINE vec from_rank(vec rank) { return rank ^ (~(vec)((ivec)rank >> 15) | 0x8000); }

INLINE vec clip(operands in, signed_lane infinity) {
    const vec rank = greater(lesser(rank_of(in.x), rank_of(in.z)), rank_of(in.y));
    const vec largest =
        greater((vec)magnitude(in.x), greater((vec)magnitude(in.y), (vec)magnitude(in.z)));
    return from_rank(rank) | (vec)is_half_nan(largest, infinity); /* all ones is a NaN */
}

KERNELS_ON_BITS(run_clip, vec, map, 3, clip)

PROVIDE_KERNELS(dtype) { clip_slots[dtype].by_value = KERNEL_FOR(dtype, run_clip); }
