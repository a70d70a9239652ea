#include "kernels/compare/slots.h"
#include "kernels/fusion/machine.h"

INLINE mask not_a_number(operands in) { return is_nan(in.x); }
INLINE mask infinite(operands in) { return (mask)(vabs(in.x) == LANE_HIGHEST); }
INLINE mask bounded(operands in) { return is_finite(in.x); }

static const char *run_is_nan(const map_run *run) { return map_test(run, 1, not_a_number); }
static const char *run_is_inf(const map_run *run) { return map_test(run, 1, infinite); }
static const char *run_is_finite(const map_run *run) { return map_test(run, 1, bounded); }

FUSE_TEST(run_is_nan, not_a_number);
FUSE_TEST(run_is_finite, bounded);

PROVIDE_KERNELS(dtype) {
    compare_slots[dtype].is_nan = run_is_nan;
    compare_slots[dtype].is_inf = run_is_inf;
    compare_slots[dtype].is_finite = run_is_finite;
}
