#include "kernels/compare/slots.h"
#include "kernels/loops/map_complex.h"

INLINE mask equal(complex_operands in) {
    return (mask)(in.x.re == in.y.re) & (mask)(in.x.im == in.y.im);
}
INLINE mask not_equal(complex_operands in) { return ~equal(in); }

static const char *run_equal(const map_run *run) { return map_complex_test(run, 2, equal); }
static const char *run_not_equal(const map_run *run) { return map_complex_test(run, 2, not_equal); }

PROVIDE_KERNELS(dtype) {
    compare_slots[dtype].equal = run_equal;
    compare_slots[dtype].not_equal = run_not_equal;
}
