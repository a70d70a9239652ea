/* Between f32 and the two half types. */
#include "kernels/cast/bf16.h"
#include "kernels/cast/slots.h"
#include "kernels/simd/vector.h"

static const char *f16_to_f32(const map_run *run) {
    const u16 *in = run->in[0];
    lane *out = run->out;
    const size_t count = run->count;
    size_t i = 0;
    _Pragma("GCC unroll 4") for (; i + LANES <= count; i += LANES) store(out + i, load_f16(in + i));
    if (i < count) {
        u16 padded[LANES] = {0};
        memcpy(padded, in + i, (count - i) * sizeof(u16));
        store_first(out + i, load_f16(padded), count - i);
    }
    return NULL;
}

static const char *f32_to_f16(const map_run *run) {
    const lane *in = run->in[0];
    u16 *out = run->out;
    const size_t count = run->count;
    size_t i = 0;
    _Pragma("GCC unroll 4") for (; i + LANES <= count; i += LANES) store_f16(out + i, load(in + i));
    if (i < count) {
        u16 padded[LANES];
        store_f16(padded, load_first(in + i, count - i, 0));
        memcpy(out + i, padded, (count - i) * sizeof(u16));
    }
    return NULL;
}

static const char *bf16_to_f32(const map_run *run) {
    const u16 *restrict in = run->in[0];
    u32 *restrict out = run->out;
    for (size_t i = 0, count = run->count; i < count; i++) out[i] = (u32)in[i] << 16;
    return NULL;
}

static const char *f32_to_bf16(const map_run *run) {
    const lane *in = run->in[0];
    u16 *out = run->out;
    const size_t count = run->count;
    size_t i = 0;
    for (; i + 2 * (size_t)LANES <= count; i += 2 * (size_t)LANES)
        store((lane *)(out + i),
              (vec)upper_halves(round_to_bf16(load(in + i)), round_to_bf16(load(in + i + LANES))));
    for (; i < count; i++) out[i] = (u16)(round_to_bf16(splat(in[i]))[0] >> 16);
    return NULL;
}

PROVIDE_KERNELS(dtype) {
    bool f16 = dtype == TN_F16;
    cast_slots[dtype].to[TN_F32] = f16 ? f16_to_f32 : bf16_to_f32;
    cast_slots[dtype].from_carrier = f16 ? f32_to_f16 : f32_to_bf16;
}
