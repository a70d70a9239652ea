#include "kernels/arithmetic/quotient.h"
#include "kernels/arithmetic/slots.h"

INLINE vec divide(operands in) { return truncated_quotient(in.x, in.y); }

static const char *run_divide(const map_run *run) {
    return map_checked(run, 2, divide, divisor_is_zero, ZERO_DIVISOR);
}

PROVIDE_KERNELS(dtype) { arithmetic_slots[dtype].divide = run_divide; }
