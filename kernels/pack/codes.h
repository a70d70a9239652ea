/* What the formats of 8 and 4 bits have in common. `bits` is a constant after inlining. */
#ifndef KERNELS_PACK_CODES_H
#define KERNELS_PACK_CODES_H

#include "kernels/pack/slots.h"
#include "kernels/simd/bytes.h"
#include "kernels/simd/vector.h"

enum { PANEL_VECTORS = PACKED_COLUMNS / LANES, GROUPS_OF_BYTES = BLOCK_CODES / 4 };

#define BLOCK_BYTES(bits) ((size_t)SCALE_BYTES + (size_t)GROUP_BYTES * (bits))

/* What is added to a code to make it unsigned. */
INLINE int zero_of(int bits) { return 1 << (bits - 1); }

/* The words of group g, for the columns of one vector. */
INLINE u8v load_group(const char *block, size_t g, size_t vector, int bits) {
    const u32v words = (u32v)load(
        (const lane *)(block + SCALE_BYTES + g % (size_t)bits * GROUP_BYTES) + vector * LANES);
    return (u8v)(bits == 8 ? words : (g < 4 ? words : words >> 4) & 0x0f0f0f0f);
}

INLINE vec load_scales(const char *block, size_t vector) {
    return load_bf16((const u16 *)block + vector * LANES);
}

/* Adding this to a small float leaves its nearest integer in the lowest bits. */
#define ROUNDER 0x1.8p23F

/* Magnitudes order as their bits do, with NaNs on top. */
INLINE vec larger_magnitude(vec a, vec b) { return choose((mask)a > (mask)b, a, b); }

#endif
