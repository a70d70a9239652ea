#include "kernels/logic/slots.h"
#include "kernels/loops/map.h"

INLINE vec invert(operands in) { return ~in.x; }
INLINE vec both(operands in) { return in.x & in.y; }
INLINE vec either(operands in) { return in.x | in.y; }
INLINE vec differ(operands in) { return in.x ^ in.y; }

/* Few ISAs shift narrow lanes by counts of their own, so those take each bit of the count in turn.
 */
INLINE vec shifted(vec x, vec count, bool leftward) {
    if (LANE_BITS >= 32) {
        x = leftward ? x << (count % LANE_BITS) : x >> (count % LANE_BITS);
    } else {
        UNROLLED for (int step = 1; step < LANE_BITS; step *= 2) x =
            choose((mask)((count & (lane)step) == 0), x, leftward ? x << step : x >> step);
    }
    return zero_unless((mask)((count & (lane)-LANE_BITS) == 0), x);
}

INLINE vec left_shift(operands in) { return shifted(in.x, in.y, true); }
INLINE vec right_shift(operands in) { return shifted(in.x, in.y, false); }
INLINE vec signed_right_shift(operands in) {
    vec negative = (vec)((ivec)in.x < 0);
    return shifted(in.x ^ negative, in.y, false) ^ negative;
}

static const char *run_invert(const map_run *run) { return map(run, 1, invert); }
static const char *run_both(const map_run *run) { return map(run, 2, both); }
static const char *run_either(const map_run *run) { return map(run, 2, either); }
static const char *run_differ(const map_run *run) { return map(run, 2, differ); }
static const char *run_left_shift(const map_run *run) { return map(run, 2, left_shift); }
static const char *run_right_shift(const map_run *run) { return map(run, 2, right_shift); }
static const char *run_signed_right_shift(const map_run *run) {
    return map(run, 2, signed_right_shift);
}

PROVIDE_KERNELS(dtype) {
    logic_slots[dtype].invert = run_invert;
    logic_slots[dtype].both = run_both;
    logic_slots[dtype].either = run_either;
    logic_slots[dtype].differ = run_differ;
    logic_slots[dtype].left_shift = run_left_shift;
    logic_slots[dtype].right_shift =
        dtype_in(dtype, DTYPES_SIGNED) ? run_signed_right_shift : run_right_shift;
}
