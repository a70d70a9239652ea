#include "kernels/cast/halves.h"
#include "kernels/rounding/slots.h"

INLINE f32v rounded_down(wide_operands in) { return floor_f32(in.x); }

KERNELS_IN_F32(run_floor, 1, rounded_down)

PROVIDE_KERNELS(dtype) { rounding_slots[dtype].floor = KERNEL_FOR(dtype, run_floor); }
