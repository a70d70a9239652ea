#include "kernels/arithmetic/quotient.h"

INLINE vec divide(operands in) { return truncated_quotient(in.x, in.y); }

static const char *run_divide(const map_run *run) {
    return map_checked(run, 2, divide, divisor_is_zero, ZERO_DIVISOR);
}

PROVIDE_KERNELS(set) { set->arithmetic.divide = run_divide; }
