/* For the cheapest ops on f16 and bf16, where staging through f32 would cost more than the op. They
 * convert in registers, or work on the bits. */
#ifndef KERNELS_CAST_HALVES_H
#define KERNELS_CAST_HALVES_H

#include "kernels/cast/bf16.h"
#include "kernels/loops/map.h"
#include "kernels/simd/half.h"

/* The bits of infinity. Those of a NaN's magnitude are greater. */
enum { F16_INFINITY = 0x7c00, BF16_INFINITY = 0x7f80 };

INLINE ivec magnitude(vec x) { return (ivec)x & 0x7fff; }
INLINE mask is_half_nan(vec x, signed_lane infinity) { return magnitude(x) > infinity; }

/* An integer that is ordered as the number is. Both zeros give 0. */
INLINE ivec order_key(vec x) {
    const ivec negative = (ivec)x >> 15;
    return (magnitude(x) ^ negative) - negative;
}

typedef f32v wide_fn(f32v x, f32v y);

INLINE vec in_f16(const lane *x, const lane *y, wide_fn *function) {
    return join_as_f16(function(load_f16(x), load_f16(y)),
                       function(load_f16(x + LANES / 2), load_f16(y + LANES / 2)));
}

/* As `map`, but it converts straight from memory, which is twice as fast as from a register. */
INLINE const char *map_f16(const map_run *run, int arity, wide_fn *function) {
    vec repeats[MAP_MAX_INPUTS][MAP_UNROLL];
    const map_inputs inputs = open_inputs(run, arity, false, repeats);
    lane *out = run->out;
    const size_t count = run->count, whole = count / MAP_STEP * MAP_STEP;
    const size_t gap = gap_of(run, MAP_STEP);
    const bool stream = may_stream(run);
    for (size_t first = 0; whole && first < gap; first += MAP_STEP) {
        for (size_t i = first; i < whole; i += gap) {
            const lane *x = (const lane *)inputs.data[0] + (i & inputs.index_mask[0]);
            const lane *y =
                (const lane *)inputs.data[arity - 1] + (i & inputs.index_mask[arity - 1]);
            if (RARELY(stream)) {
                UNROLLED for (size_t j = 0; j < MAP_STEP; j += LANES)
                    store_streaming(out + i + j, (u8v)in_f16(x + j, y + j, function));
            } else {
                UNROLLED for (size_t j = 0; j < MAP_STEP; j += LANES / 2)
                    store_f16(out + i + j, function(load_f16(x + j), load_f16(y + j)));
            }
        }
    }
    for (size_t i = whole; i < count; i += LANES) {
        const size_t lanes = smaller(LANES, count - i);
        const operands in = load_operands(&inputs, i, 0, lanes);
        store_first(out + i, in_f16((const lane *)&in.x, (const lane *)&in.y, function), lanes);
    }
    return NULL;
}

/* Even and odd lanes become f32 where they are, with no shuffle. */
INLINE vec in_bf16(operands in, wide_fn *function) {
    const u32 upper = 0xffff0000;
    u32v even = round_to_bf16(function((f32v)((u32v)in.x << 16), (f32v)((u32v)in.y << 16)));
    u32v odd = round_to_bf16(function((f32v)((u32v)in.x & upper), (f32v)((u32v)in.y & upper)));
    return (vec)(even >> 16 | (odd & upper));
}

/* Defines name_f16 and name_bf16 from `function(operands, infinity)` and a loop of map.h. */
#define KERNELS_ON_BITS(name, type, loop, arity, function)                                         \
    INLINE type name##_of_f16(operands in) { return function(in, F16_INFINITY); }                  \
    INLINE type name##_of_bf16(operands in) { return function(in, BF16_INFINITY); }                \
    static const char *name##_f16(const map_run *run) { return loop(run, arity, name##_of_f16); }  \
    static const char *name##_bf16(const map_run *run) { return loop(run, arity, name##_of_bf16); }

/* The same from a wide_fn. */
#define KERNELS_IN_F32(name, arity, function)                                                      \
    INLINE vec name##_of_bf16(operands in) { return in_bf16(in, function); }                       \
    static const char *name##_f16(const map_run *run) { return map_f16(run, arity, function); }    \
    static const char *name##_bf16(const map_run *run) { return map(run, arity, name##_of_bf16); }

#define KERNEL_FOR(dtype, name) ((dtype) == TN_F16 ? name##_f16 : name##_bf16)

#endif
