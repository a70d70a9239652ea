#include "kernels/arithmetic/quotient.h"
#include "kernels/arithmetic/slots.h"
#include "kernels/division/slots.h"

/* Out of line: a call costs little beside the divisions, and four loops share it. */
static __attribute__((noinline)) vec quotient_of(vec x, vec y) { return truncated_quotient(x, y); }

INLINE vec left_over(operands in, vec quotient) {
    return (vec)((uvec)in.x - (uvec)quotient * (uvec)in.y);
}

/* Whether truncation rounded upward. */
INLINE mask opposes(vec remainder, vec y) {
    return (mask)(remainder != 0) & ((ivec)(remainder ^ y) < 0);
}

INLINE vec truncate_divide(operands in) { return quotient_of(in.x, in.y); }
INLINE vec truncate_mod(operands in) { return left_over(in, quotient_of(in.x, in.y)); }

INLINE vec floor_divide(operands in) {
    vec quotient = quotient_of(in.x, in.y);
    return (vec)((uvec)quotient + (uvec)opposes(left_over(in, quotient), in.y));
}

INLINE vec floor_mod(operands in) {
    vec remainder = truncate_mod(in);
    return remainder + zero_unless(opposes(remainder, in.y), in.y);
}

INLINE const char *map_division(const map_run *run, map_fn *function) {
    return map_checked(run, 2, function, divisor_is_zero, ZERO_DIVISOR);
}

static const char *run_truncate_divide(const map_run *run) {
    return map_division(run, truncate_divide);
}
static const char *run_truncate_mod(const map_run *run) { return map_division(run, truncate_mod); }
static const char *run_floor_divide(const map_run *run) { return map_division(run, floor_divide); }
static const char *run_floor_mod(const map_run *run) { return map_division(run, floor_mod); }

PROVIDE_KERNELS(dtype) {
    arithmetic_slots[dtype].divide = run_truncate_divide;
    division_slots[dtype].truncate_divide = run_truncate_divide;
    division_slots[dtype].truncate_mod = run_truncate_mod;
    division_slots[dtype].floor_divide = LANE_IS_SIGNED ? run_floor_divide : run_truncate_divide;
    division_slots[dtype].floor_mod = LANE_IS_SIGNED ? run_floor_mod : run_truncate_mod;
}
