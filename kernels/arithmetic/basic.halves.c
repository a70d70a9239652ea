/* The cheapest ops on f16 and bf16, for which staging through f32 would cost more than the op. */
#include "kernels/arithmetic/slots.h"
#include "kernels/cast/bf16.h"
#include "kernels/loops/map.h"
#include "kernels/simd/half.h"

typedef f32v wide_fn(f32v x, f32v y);

INLINE vec in_f16(const lane *x, const lane *y, wide_fn *function) {
    return join_as_f16(function(load_f16(x), load_f16(y)),
                       function(load_f16(x + LANES / 2), load_f16(y + LANES / 2)));
}

/* As `map`, but it converts straight from memory, which is twice as fast as from a register. */
INLINE const char *map_f16(const map_run *run, wide_fn *function) {
    vec repeats[MAP_MAX_INPUTS][MAP_UNROLL];
    const map_inputs inputs = open_inputs(run, 2, false, repeats);
    lane *out = run->out;
    const size_t count = run->count;
    const bool stream = run->stream && (uintptr_t)out % VECTOR_BYTES == 0;
    size_t i = 0;
    for (; i + MAP_STEP <= count; i += MAP_STEP) {
        const lane *x = (const lane *)inputs.data[0] + (i & inputs.index_mask[0]);
        const lane *y = (const lane *)inputs.data[1] + (i & inputs.index_mask[1]);
        if (RARELY(stream)) {
            UNROLLED for (size_t j = 0; j < MAP_STEP; j += LANES)
                store_streaming(out + i + j, (u8v)in_f16(x + j, y + j, function));
        } else {
            UNROLLED for (size_t j = 0; j < MAP_STEP; j += LANES / 2)
                store_f16(out + i + j, function(load_f16(x + j), load_f16(y + j)));
        }
    }
    for (; i < count; i += LANES) {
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

INLINE f32v sum(f32v x, f32v y) { return x + y; }
INLINE f32v difference(f32v x, f32v y) { return x - y; }
INLINE f32v product(f32v x, f32v y) { return x * y; }

INLINE vec add_bf16(operands in) { return in_bf16(in, sum); }
INLINE vec subtract_bf16(operands in) { return in_bf16(in, difference); }
INLINE vec multiply_bf16(operands in) { return in_bf16(in, product); }
INLINE vec negate(operands in) { return in.x ^ 0x8000; }

static const char *run_add_f16(const map_run *run) { return map_f16(run, sum); }
static const char *run_subtract_f16(const map_run *run) { return map_f16(run, difference); }
static const char *run_multiply_f16(const map_run *run) { return map_f16(run, product); }
static const char *run_add_bf16(const map_run *run) { return map(run, 2, add_bf16); }
static const char *run_subtract_bf16(const map_run *run) { return map(run, 2, subtract_bf16); }
static const char *run_multiply_bf16(const map_run *run) { return map(run, 2, multiply_bf16); }
static const char *run_negate(const map_run *run) { return map(run, 1, negate); }

PROVIDE_KERNELS(dtype) {
    const bool f16 = dtype == TN_F16;
    arithmetic_slots[dtype].add = f16 ? run_add_f16 : run_add_bf16;
    arithmetic_slots[dtype].subtract = f16 ? run_subtract_f16 : run_subtract_bf16;
    arithmetic_slots[dtype].multiply = f16 ? run_multiply_f16 : run_multiply_bf16;
    arithmetic_slots[dtype].negate = run_negate;
}
