/* The arithmetic that signed and unsigned integers share with each other and with floats. */
#include "kernels/arithmetic/slots.h"
#include "kernels/loops/map.h"

INLINE vec add(operands in) { return in.x + in.y; }
INLINE vec subtract(operands in) { return in.x - in.y; }
INLINE vec multiply(operands in) { return in.x * in.y; }
INLINE vec negate(operands in) { return -in.x; }

static const char *run_add(const map_run *run) { return map(run, 2, add); }
static const char *run_subtract(const map_run *run) { return map(run, 2, subtract); }
static const char *run_multiply(const map_run *run) { return map(run, 2, multiply); }
static const char *run_negate(const map_run *run) { return map(run, 1, negate); }

PROVIDE_KERNELS(dtype) {
    arithmetic_slots[dtype].add = run_add;
    arithmetic_slots[dtype].subtract = run_subtract;
    arithmetic_slots[dtype].multiply = run_multiply;
    arithmetic_slots[dtype].negate = run_negate;
}
