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

INLINE vec relu6(operands in, signed_lane infinity) {
    const vec six = splat(infinity == F16_INFINITY ? 0x4600 : 0x40c0);
    return choose(((ivec)in.x > (ivec)six) & ~is_half_nan(in.x, infinity), six, relu(in, infinity));
}

KERNELS_ON_BITS(run_relu, vec, map, 1, relu)
KERNELS_ON_BITS(run_relu_backward, vec, map, 2, relu_backward)
KERNELS_ON_BITS(run_relu6, vec, map, 1, relu6)

PROVIDE_KERNELS(dtype) {
    activation_slots[dtype].relu = KERNEL_FOR(dtype, run_relu);
    activation_slots[dtype].relu_backward = KERNEL_FOR(dtype, run_relu_backward);
    activation_slots[dtype].relu6 = KERNEL_FOR(dtype, run_relu6);
}
