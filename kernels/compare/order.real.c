#include "kernels/compare/slots.h"
#include "kernels/fusion/machine.h"

INLINE mask less(operands in) { return (mask)(in.x < in.y); }
INLINE mask less_equal(operands in) { return (mask)(in.x <= in.y); }

static const char *run_less(const map_run *run) { return map_test(run, 2, less); }
static const char *run_less_equal(const map_run *run) { return map_test(run, 2, less_equal); }

static const char *run_swapped(const map_run *run, map_kernel *kernel) {
    map_run swapped = *run;
    swapped.in[0] = run->in[1];
    swapped.in[1] = run->in[0];
    swapped.scalars = (run->scalars & 1) << 1 | run->scalars >> 1;
    return kernel(&swapped);
}

static const char *run_greater(const map_run *run) { return run_swapped(run, run_less); }
static const char *run_greater_equal(const map_run *run) {
    return run_swapped(run, run_less_equal);
}

FUSE_COMPARISON(run_less, less);
FUSE_COMPARISON(run_less_equal, less_equal);
FUSE_SWAPPED(run_greater, run_less);
FUSE_SWAPPED(run_greater_equal, run_less_equal);

PROVIDE_KERNELS(dtype) {
    compare_slots[dtype].less = run_less;
    compare_slots[dtype].less_equal = run_less_equal;
    compare_slots[dtype].greater = run_greater;
    compare_slots[dtype].greater_equal = run_greater_equal;
}
