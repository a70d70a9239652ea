#include "kernels/probe/slots.h"
#include "kernels/simd/vector.h"

enum { QUARTER = PROBE_BLOCK / 4, CHAINS = 12 };

INLINE u32v read_quarter(const char *from, u32v seen) {
    u32v parts[2] = {seen, {0}};
    UNROLLED for (int i = 0; i < QUARTER / VECTOR_BYTES; i++) parts[i % 2] ^=
        ((const u32v *)from)[i];
    return parts[0] ^ parts[1];
}

INLINE void write_quarter(char *to, u32v value, bool streaming) {
    UNROLLED for (int i = 0; i < QUARTER / VECTOR_BYTES; i++) {
        if (streaming)
            store_streaming((u32v *)to + i, (u8v)value);
        else
            ((u32v *)to)[i] = value;
    }
}

static unsigned move(const traffic *job) {
    const traffic t = *job;
    u32v seen = {0};
    size_t read = 0;
    size_t written = 0;
    /* In quarters. The side that is behind goes next. */
    for (ptrdiff_t lead = 0; read < 4 * t.read_blocks || written < 4 * t.written_blocks;) {
        if (read < 4 * t.read_blocks && lead <= 0) {
            seen = read_quarter(
                t.from + QUARTER * (t.interleaved ? read % 4 * t.read_blocks + read / 4 : read),
                seen);
            read++;
            lead += (ptrdiff_t)t.written_blocks;
        } else {
            if (t.streaming)
                write_quarter(t.to + QUARTER * written, seen, true);
            else
                write_quarter(t.to + QUARTER * written, seen, false);
            written++;
            lead -= (ptrdiff_t)t.read_blocks;
        }
    }
    return seen[0];
}

static float multiply_add(long rounds) {
    const f32v half = (f32v){0} + 0.5F;
    f32v sums[CHAINS];
    UNROLLED for (int i = 0; i < CHAINS; i++) sums[i] = half * (float)(rounds + i);
    for (long round = 0; round < rounds; round++) {
        UNROLLED for (int i = 0; i < CHAINS; i++) sums[i] = fma_f32(sums[i], half, half);
    }
    UNROLLED for (int i = 1; i < CHAINS; i++) sums[0] += sums[i];
    return sums[0][0];
}

PROVIDE_KERNELS(dtype) {
    probe_slots[dtype] = (probe_kernels){move, multiply_add, 2 * CHAINS * LANES};
}
