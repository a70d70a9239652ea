#include "kernels/activation/slots.h"
#include "kernels/cast/halves.h"

INLINE mask is_positive_or_nan(vec x, signed_lane infinity) {
    return ((ivec)x > 0) | is_half_nan(x, infinity);
}

INLINE vec relu(operands in, signed_lane infinity) {
    return zero_unless(is_positive_or_nan(in.x, infinity), in.x);
}

INLINE vec relu_backward(operands in, signed_lane infinity) {
    return zero_unless(is_positive_or_nan(in.y, infinity), in.x);
}

INLINE vec six(signed_lane infinity) { return splat(infinity == F16_INFINITY ? 0x4600 : 0x40c0); }

INLINE vec relu6(operands in, signed_lane infinity) {
    const vec within = lesser(zero_unless((ivec)in.x > 0, in.x), six(infinity));
    return greater(within, zero_unless(is_half_nan(in.x, infinity), in.x));
}

INLINE vec relu6_backward(operands in, signed_lane infinity) {
    const mask is_within = ((ivec)in.y > 0) & ((ivec)in.y < (ivec)six(infinity));
    return zero_unless(is_within | is_half_nan(in.y, infinity), in.x);
}

INLINE f32v leak(wide_operands in) {
    return (f32v)blend((u8v)(in.y > 0), (u8v)in.x, (u8v)(in.x * in.constant));
}

INLINE f32 slope_of(const map_run *run) { return (f32)(*(const double *)run->attributes); }

KERNELS_ON_BITS(run_relu, vec, map, 1, relu)
KERNELS_ON_BITS(run_relu_backward, vec, map, 2, relu_backward)
KERNELS_ON_BITS(run_relu6, vec, map, 1, relu6)
KERNELS_ON_BITS(run_relu6_backward, vec, map, 2, relu6_backward)
KERNELS_WITH_CONSTANT(run_leaky_relu, 1, slope_of(run), leak)
KERNELS_WITH_CONSTANT(run_leaky_relu_backward, 2, slope_of(run), leak)

PROVIDE_KERNELS(dtype) {
    activation_slots[dtype].relu = KERNEL_FOR(dtype, run_relu);
    activation_slots[dtype].relu_backward = KERNEL_FOR(dtype, run_relu_backward);
    activation_slots[dtype].relu6 = KERNEL_FOR(dtype, run_relu6);
    activation_slots[dtype].relu6_backward = KERNEL_FOR(dtype, run_relu6_backward);
    activation_slots[dtype].leaky_relu = KERNEL_FOR(dtype, run_leaky_relu);
    activation_slots[dtype].leaky_relu_backward = KERNEL_FOR(dtype, run_leaky_relu_backward);
}
