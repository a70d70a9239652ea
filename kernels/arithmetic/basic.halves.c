#include "kernels/arithmetic/slots.h"
#include "kernels/cast/halves.h"

INLINE f32v sum(wide_operands in) { return in.x + in.y; }
INLINE f32v difference(wide_operands in) { return in.x - in.y; }
INLINE f32v product(wide_operands in) { return in.x * in.y; }
INLINE f32v quotient(wide_operands in) { return in.x / in.y; }
INLINE f32v guarded_product(wide_operands in) { return (f32v)((i32v)product(in) & (in.x != 0)); }
INLINE f32v squared(wide_operands in) { return in.x * in.x; }
INLINE f32v root(wide_operands in) { return sqrt_f32(in.x); }

KERNELS_IN_F32(add, 2, sum)
KERNELS_IN_F32(subtract, 2, difference)
KERNELS_IN_F32(multiply, 2, product)
KERNELS_IN_F32(divide, 2, quotient)
KERNELS_IN_F32(chain, 2, guarded_product)
KERNELS_IN_F32(square, 1, squared)
KERNELS_IN_F32(square_root, 1, root)

/* Here -0 is below +0. */
INLINE ivec strict_key(vec x) { return magnitude(x) ^ ((ivec)x >> 15); }

/* All bits set are a NaN. */
INLINE vec either(mask takes_x, operands in, signed_lane infinity) {
    return choose(takes_x, in.x, in.y) | (vec)has_half_nan(in, infinity);
}
INLINE vec higher(operands in, signed_lane infinity) {
    return either(strict_key(in.x) > strict_key(in.y), in, infinity);
}
INLINE vec lower(operands in, signed_lane infinity) {
    return either(strict_key(in.x) < strict_key(in.y), in, infinity);
}

KERNELS_ON_BITS(maximum, vec, map, 2, higher)
KERNELS_ON_BITS(minimum, vec, map, 2, lower)

INLINE vec negate(operands in) { return in.x ^ 0x8000; }
INLINE vec absolute(operands in) { return (vec)magnitude(in.x); }

static const char *run_negate(const map_run *run) { return map(run, 1, negate); }
static const char *run_abs(const map_run *run) { return map(run, 1, absolute); }

PROVIDE_KERNELS(dtype) {
    arithmetic_slots[dtype].add = KERNEL_FOR(dtype, add);
    arithmetic_slots[dtype].subtract = KERNEL_FOR(dtype, subtract);
    arithmetic_slots[dtype].multiply = KERNEL_FOR(dtype, multiply);
    arithmetic_slots[dtype].divide = KERNEL_FOR(dtype, divide);
    arithmetic_slots[dtype].chain = KERNEL_FOR(dtype, chain);
    arithmetic_slots[dtype].square = KERNEL_FOR(dtype, square);
    arithmetic_slots[dtype].sqrt = KERNEL_FOR(dtype, square_root);
    arithmetic_slots[dtype].maximum = KERNEL_FOR(dtype, maximum);
    arithmetic_slots[dtype].minimum = KERNEL_FOR(dtype, minimum);
    arithmetic_slots[dtype].negate = run_negate;
    arithmetic_slots[dtype].abs = run_abs;
}
