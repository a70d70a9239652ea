#include "kernels/compare/slots.h"
#include "kernels/fusion/machine.h"

INLINE mask equal(operands in) { return (mask)(in.x == in.y); }
INLINE mask not_equal(operands in) { return (mask)(in.x != in.y); }

static const char *run_equal(const map_run *run) { return map_test(run, 2, equal); }
static const char *run_not_equal(const map_run *run) { return map_test(run, 2, not_equal); }

FUSE_COMPARISON(run_equal, equal);
FUSE_COMPARISON(run_not_equal, not_equal);

PROVIDE_KERNELS(dtype) {
    compare_slots[dtype].equal = run_equal;
    compare_slots[dtype].not_equal = run_not_equal;
}
