/* For the cheapest ops on f16 and bf16, where staging through f32 would cost more than the op. They
 * convert in registers, or work on the bits. */
#ifndef KERNELS_CAST_HALVES_H
#define KERNELS_CAST_HALVES_H

#include "kernels/loops/map.h"
#include "kernels/simd/half.h"

/* The bits of infinity. Those of a NaN's magnitude are greater. */
enum { F16_INFINITY = 0x7c00, BF16_INFINITY = 0x7f80 };

INLINE ivec magnitude(vec x) { return (ivec)x & 0x7fff; }
INLINE mask is_half_nan(vec x, signed_lane infinity) { return magnitude(x) > infinity; }

/* An integer that is ordered as the number is. Both zeros give 0. */
INLINE ivec order_key(vec x) { return with_signs_of((ivec)x, magnitude(x)); }

INLINE mask has_half_nan(operands in, signed_lane infinity) {
    return (ivec)greater((vec)magnitude(in.x), (vec)magnitude(in.y)) > infinity;
}

/* For a function in f32. With one operand, y is x. The constant is finite. */
typedef struct {
    f32v x, y, constant;
} wide_operands;
typedef f32v wide_fn(wide_operands in);

INLINE f32v from_f16(const lane *x, const lane *y, f32v constant, wide_fn *function) {
    return function((wide_operands){load_f16(x), load_f16(y), constant});
}

/* It converts straight from memory, which is twice as fast as from a register. */
INLINE vec in_f16(const lane *x, const lane *y, f32v constant, wide_fn *function) {
    return join_as_f16(from_f16(x, y, constant, function),
                       from_f16(x + LANES / 2, y + LANES / 2, constant, function));
}

#define ODD_FROM_SECOND(i) ((i) + (i) % 2 * LANES)

/* Even and odd lanes become f32 where they are, with no shuffle. The results' upper and lower
 * halves are brought together, and rounded to nearest even. A NaN needs no care: it comes from an
 * operand or is the default one, so its lower half is 0. */
INLINE vec in_bf16(vec x, vec y, f32v constant, wide_fn *function) {
    const u32 upper = 0xffff0000;
    const u32v even =
        (u32v)function((wide_operands){(f32v)((u32v)x << 16), (f32v)((u32v)y << 16), constant});
    const u32v odd =
        (u32v)function((wide_operands){(f32v)((u32v)x & upper), (f32v)((u32v)y & upper), constant});
    const vec kept = SHUFFLE((vec)(even >> 16), (vec)odd, ODD_FROM_SECOND);
    const vec dropped = SHUFFLE((vec)even, (vec)(odd << 16), ODD_FROM_SECOND);
    return kept - (vec)((ivec)((dropped | (kept & 1)) ^ 0x8000) > 0);
}

INLINE vec in_f32(const lane *x, const lane *y, bool is_f16, f32v constant, wide_fn *function) {
    return is_f16 ? in_f16(x, y, constant, function)
                  : in_bf16(load(x), load(y), constant, function);
}

/* As `map`, for a wide_fn. */
INLINE const char *map_in_f32(const map_run *run, int arity, bool is_f16, f32 given,
                              wide_fn *function) {
    vec repeats[MAP_MAX_INPUTS][MAP_UNROLL];
    const map_inputs inputs = open_inputs(run, arity, false, repeats);
    const f32v constant = given - (f32v){0};
    lane *out = run->out;
    const size_t count = run->count, whole = count / MAP_STEP * MAP_STEP;
    const size_t gap = gap_of(run, MAP_STEP);
    const bool stream = may_stream(run);
    for (size_t first = 0; whole && first < gap; first += MAP_STEP) {
        for (size_t i = first; i < whole; i += gap) {
            const lane *x = (const lane *)inputs.data[0] + (i & inputs.index_mask[0]);
            const lane *y =
                (const lane *)inputs.data[arity - 1] + (i & inputs.index_mask[arity - 1]);
            if (is_f16 && !RARELY(stream)) {
                UNROLLED for (size_t j = 0; j < MAP_STEP; j += LANES / 2)
                    store_f16(out + i + j, from_f16(x + j, y + j, constant, function));
                continue;
            }
            vec results[MAP_UNROLL];
            UNROLLED for (size_t j = 0; j < MAP_UNROLL; j++) results[j] =
                in_f32(x + j * LANES, y + j * LANES, is_f16, constant, function);
            store_step(out + i, results, is_f16 || stream);
        }
    }
    for (size_t i = whole; i < count; i += LANES) {
        const size_t lanes = smaller(LANES, count - i);
        const operands in = load_operands(&inputs, i, 0, lanes);
        const lane *x = (const lane *)&in.x, *y = arity > 1 ? (const lane *)&in.y : x;
        store_first(out + i, in_f32(x, y, is_f16, constant, function), lanes);
    }
    return NULL;
}

/* Defines name_f16 and name_bf16 from `function(operands, infinity)` and a loop of map.h. */
#define KERNELS_ON_BITS(name, type, loop, arity, function)                                         \
    INLINE type name##_of_f16(operands in) { return function(in, F16_INFINITY); }                  \
    INLINE type name##_of_bf16(operands in) { return function(in, BF16_INFINITY); }                \
    static const char *name##_f16(const map_run *run) { return loop(run, arity, name##_of_f16); }  \
    static const char *name##_bf16(const map_run *run) { return loop(run, arity, name##_of_bf16); }

/* The same from a wide_fn. `constant` may read `run`. */
#define KERNELS_WITH_CONSTANT(name, arity, constant, function)                                     \
    static const char *name##_f16(const map_run *run) {                                            \
        return map_in_f32(run, arity, true, constant, function);                                   \
    }                                                                                              \
    static const char *name##_bf16(const map_run *run) {                                           \
        return map_in_f32(run, arity, false, constant, function);                                  \
    }
#define KERNELS_IN_F32(name, arity, function) KERNELS_WITH_CONSTANT(name, arity, 0, function)

#define KERNEL_FOR(dtype, name) ((dtype) == TN_F16 ? name##_f16 : name##_bf16)

#endif
