#include "kernels/clip/slots.h"
#include "kernels/loops/map.h"

INLINE vec where_unclipped(operands in) {
    return zero_unless(~((mask)(in.y < in.z) | (mask)(in.y > in.w)), in.x);
}
INLINE vec multiply_twice(operands in) { return in.x * in.y * in.z; }

static const char *run_where_unclipped(const map_run *run) { return map(run, 4, where_unclipped); }
static const char *run_multiply_twice(const map_run *run) { return map(run, 3, multiply_twice); }

PROVIDE_KERNELS(dtype) {
    clip_slots[dtype].where_unclipped = run_where_unclipped;
    clip_slots[dtype].multiply_twice = run_multiply_twice;
}
