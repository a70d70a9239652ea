/* What is plainest on a float's bits, and would not survive a half's trip through f32. */
#include "kernels/floating/slots.h"
#include "kernels/loops/map.h"

#define MAGNITUDE_BITS ((lane)(LANE_HIGHEST >> 1))

INLINE vec with_sign(operands in) {
    return (in.x & MAGNITUDE_BITS) | (in.y & (lane)~MAGNITUDE_BITS);
}
INLINE mask has_sign_bit(operands in) { return (ivec)in.x < 0; }

/* Signed integers in the order of the floats, with both zeros equal. */
INLINE ivec key_of(vec x) {
    const ivec magnitude = (ivec)(x & MAGNITUDE_BITS), negative = (ivec)x < 0;
    return (magnitude ^ negative) - negative;
}

/* Floats of one sign grow with their bits, so a neighbour is one more or one less. */
INLINE vec neighbour(operands in, int fraction_bits) {
    const signed_lane infinity =
        (signed_lane)((u64)MAGNITUDE_BITS >> fraction_bits << fraction_bits);
    const ivec from = key_of(in.x), to = key_of(in.y);
    const mask shrinks = (from < to) ^ (from > 0);
    vec next = choose(shrinks, in.x - 1, in.x + 1);
    next = choose(from == 0, (in.y & (lane)~MAGNITUDE_BITS) | 1, next);
    next = choose((from == to) | ((ivec)(in.y & MAGNITUDE_BITS) > infinity), in.y, next);
    return choose((ivec)(in.x & MAGNITUDE_BITS) > infinity, in.x, next);
}

INLINE vec ieee_neighbour(operands in) {
    return neighbour(in, LANE_BITS == 16 ? 10 : LANE_BITS == 32 ? 23 : 52);
}
INLINE vec bf16_neighbour(operands in) { return neighbour(in, 7); }

static const char *run_copysign(const map_run *run) { return map(run, 2, with_sign); }
static const char *run_sign_bit(const map_run *run) { return map_test(run, 1, has_sign_bit); }
static const char *run_ieee(const map_run *run) { return map(run, 2, ieee_neighbour); }
static const char *run_bf16(const map_run *run) { return map(run, 2, bf16_neighbour); }

PROVIDE_KERNELS(dtype) {
    if (LANE_BITS == 8 || !dtype_in(dtype, DTYPES_FLOAT)) return;
    floating_slots[dtype].copysign = run_copysign;
    floating_slots[dtype].sign_bit = run_sign_bit;
    floating_slots[dtype].next_after = LANE_BITS == 16 && dtype == TN_BF16 ? run_bf16 : run_ieee;
}
