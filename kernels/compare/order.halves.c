#include "kernels/cast/halves.h"
#include "kernels/compare/slots.h"

INLINE mask unless_nan(mask holds, operands in, signed_lane infinity) {
    return holds & ~has_half_nan(in, infinity);
}

INLINE mask is_equal(operands in, signed_lane infinity) {
    return unless_nan(order_key(in.x) == order_key(in.y), in, infinity);
}
INLINE mask is_less(operands in, signed_lane infinity) {
    return unless_nan(order_key(in.x) < order_key(in.y), in, infinity);
}
INLINE mask is_at_most(operands in, signed_lane infinity) {
    return unless_nan(order_key(in.x) <= order_key(in.y), in, infinity);
}
INLINE mask is_greater(operands in, signed_lane infinity) {
    return unless_nan(order_key(in.x) > order_key(in.y), in, infinity);
}
INLINE mask is_at_least(operands in, signed_lane infinity) {
    return unless_nan(order_key(in.x) >= order_key(in.y), in, infinity);
}
INLINE mask differs(operands in, signed_lane infinity) { return ~is_equal(in, infinity); }

KERNELS_ON_BITS(run_equal, mask, map_test, 2, is_equal)
KERNELS_ON_BITS(run_not_equal, mask, map_test, 2, differs)
KERNELS_ON_BITS(run_less, mask, map_test, 2, is_less)
KERNELS_ON_BITS(run_less_equal, mask, map_test, 2, is_at_most)
KERNELS_ON_BITS(run_greater, mask, map_test, 2, is_greater)
KERNELS_ON_BITS(run_greater_equal, mask, map_test, 2, is_at_least)

PROVIDE_KERNELS(dtype) {
    compare_slots[dtype].equal = KERNEL_FOR(dtype, run_equal);
    compare_slots[dtype].not_equal = KERNEL_FOR(dtype, run_not_equal);
    compare_slots[dtype].less = KERNEL_FOR(dtype, run_less);
    compare_slots[dtype].less_equal = KERNEL_FOR(dtype, run_less_equal);
    compare_slots[dtype].greater = KERNEL_FOR(dtype, run_greater);
    compare_slots[dtype].greater_equal = KERNEL_FOR(dtype, run_greater_equal);
}
