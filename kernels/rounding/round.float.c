#include "kernels/fusion/machine.h"
#include "kernels/rounding/slots.h"

INLINE vec downward(operands in) { return vfloor(in.x); }
INLINE vec upward(operands in) { return -vfloor(-in.x); }
INLINE vec nearest(operands in) { return vround(in.x); }

static const char *run_floor(const map_run *run) { return map(run, 1, downward); }
static const char *run_ceil(const map_run *run) { return map(run, 1, upward); }
static const char *run_round(const map_run *run) { return map(run, 1, nearest); }

FUSE(run_floor, 1, downward);
FUSE(run_round, 1, nearest);

PROVIDE_KERNELS(dtype) {
    rounding_slots[dtype].floor = run_floor;
    rounding_slots[dtype].ceil = run_ceil;
    rounding_slots[dtype].round = run_round;
}
