/* The arithmetic that signed and unsigned integers share with each other and with floats. */
#include "kernels/arithmetic/basic.h"
#include "kernels/arithmetic/slots.h"
#include "kernels/fusion/machine.h"

INLINE vec add_three(operands in) { return (in.x + in.y) + in.z; }
INLINE vec add_four(operands in) { return (in.x + in.y) + (in.z + in.w); }
INLINE vec negate(operands in) { return -in.x; }

static const char *run_add(const map_run *run) { return map(run, 2, add); }
static const char *run_add_three(const map_run *run) { return map(run, 3, add_three); }
static const char *run_add_four(const map_run *run) { return map(run, 4, add_four); }
static const char *run_subtract(const map_run *run) { return map(run, 2, subtract); }
static const char *run_multiply(const map_run *run) { return map(run, 2, multiply); }
static const char *run_negate(const map_run *run) { return map(run, 1, negate); }
static const char *run_square(const map_run *run) { return map(run, 1, square); }
static const char *run_squared_difference(const map_run *run) {
    return map(run, 2, squared_difference);
}

FUSE_CHEAP(run_add, add);
FUSE_CHEAP(run_subtract, subtract);
FUSE_CHEAP(run_multiply, multiply);
FUSE_CHEAP(run_squared_difference, squared_difference);
FUSE(run_negate, 1, negate);
FUSE(run_square, 1, square);

PROVIDE_KERNELS(dtype) {
    arithmetic_slots[dtype].add = run_add;
    arithmetic_slots[dtype].add_three = run_add_three;
    arithmetic_slots[dtype].add_four = run_add_four;
    arithmetic_slots[dtype].subtract = run_subtract;
    arithmetic_slots[dtype].multiply = run_multiply;
    arithmetic_slots[dtype].negate = run_negate;
    arithmetic_slots[dtype].square = run_square;
    arithmetic_slots[dtype].squared_difference = run_squared_difference;
}
