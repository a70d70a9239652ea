#include "kernels/compare/slots.h"
#include "kernels/compare/tolerance.h"
#include "kernels/loops/map.h"

INLINE mask is_near(operands in) {
#if LANE_IS_FLOAT
    return (mask)(vabs(in.x - in.y) <= in.z);
#else
    return (mask)((uvec)greater(in.x, in.y) - (uvec)lesser(in.x, in.y) <= (uvec)in.z);
#endif
}

static const char *run_approximately_equal(const map_run *run) {
    const lane limit = largest_within(*(const double *)run->attributes);
    map_run limited = *run;
    limited.in[2] = &limit;
    limited.scalars |= 1U << 2;
    return map_test(&limited, 3, is_near);
}

PROVIDE_KERNELS(dtype) { compare_slots[dtype].approximately_equal = run_approximately_equal; }
