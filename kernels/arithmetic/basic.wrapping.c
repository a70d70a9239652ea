/* The arithmetic that signed and unsigned integers share with each other and with floats. */
#include "kernels/loops/map.h"

INLINE vec add(operands in) { return in.x + in.y; }
INLINE vec subtract(operands in) { return in.x - in.y; }
INLINE vec multiply(operands in) { return in.x * in.y; }
INLINE vec negate(operands in) { return -in.x; }

static const char *run_add(const map_run *run) { return map(run, 2, add); }
static const char *run_subtract(const map_run *run) { return map(run, 2, subtract); }
static const char *run_multiply(const map_run *run) { return map(run, 2, multiply); }
static const char *run_negate(const map_run *run) { return map(run, 1, negate); }

PROVIDE_KERNELS(set) {
    set->arithmetic.add = run_add;
    set->arithmetic.subtract = run_subtract;
    set->arithmetic.multiply = run_multiply;
    set->arithmetic.negate = run_negate;
}
