#include "kernels/arithmetic/complex_quotient.h"
#include "kernels/arithmetic/pairs.h"
#include "kernels/arithmetic/slots.h"

static const arithmetic_kernels *const of_parts = &arithmetic_slots[LANE_DTYPE];

static const char *run_add(const map_run *run) { return map_pairs(run, of_parts->add); }
static const char *run_add_three(const map_run *run) { return map_pairs(run, of_parts->add_three); }
static const char *run_add_four(const map_run *run) { return map_pairs(run, of_parts->add_four); }
static const char *run_subtract(const map_run *run) { return map_pairs(run, of_parts->subtract); }
static const char *run_negate(const map_run *run) { return map_pairs(run, of_parts->negate); }

INLINE vec multiply(operands in) { return multiply_pairs(in.x, in.y); }
INLINE vec square(operands in) { return multiply_pairs(in.x, in.x); }
INLINE vec squared_difference(operands in) {
    vec squares = (in.x - in.y) * (in.x - in.y);
    return zero_unless((lane_indices() & 1) == 0, squares + swap_lanes(squares, 1));
}

static const char *multiply_parts(const map_run *run) { return map(run, 2, multiply); }
static const char *square_parts(const map_run *run) { return map(run, 1, square); }
static const char *square_differences(const map_run *run) {
    return map(run, 2, squared_difference);
}

static const char *run_multiply(const map_run *run) { return map_pairs(run, multiply_parts); }
static const char *run_square(const map_run *run) { return map_pairs(run, square_parts); }
static const char *run_squared_difference(const map_run *run) {
    return map_pairs(run, square_differences);
}

INLINE cvec divide(complex_operands in) { return complex_quotient(in.x, in.y); }
INLINE cvec reciprocal(complex_operands in) {
    return complex_quotient((cvec){splat(1), splat(0)}, in.x);
}
INLINE cvec chain(complex_operands in) {
    return guarded_by(in.x, complex_product(in.x, conjugate_of(in.y)));
}
INLINE cvec chain_divide(complex_operands in) {
    return guarded_by(in.x, complex_quotient(in.x, conjugate_of(in.y)));
}

static const char *run_divide(const map_run *run) { return map_complex(run, 2, divide); }
static const char *run_reciprocal(const map_run *run) { return map_complex(run, 1, reciprocal); }
static const char *run_chain(const map_run *run) { return map_complex(run, 2, chain); }
static const char *run_chain_divide(const map_run *run) {
    return map_complex(run, 2, chain_divide);
}

PROVIDE_KERNELS(dtype) {
    arithmetic_slots[dtype].add = run_add;
    arithmetic_slots[dtype].add_three = run_add_three;
    arithmetic_slots[dtype].add_four = run_add_four;
    arithmetic_slots[dtype].subtract = run_subtract;
    arithmetic_slots[dtype].negate = run_negate;
    arithmetic_slots[dtype].multiply = run_multiply;
    arithmetic_slots[dtype].square = run_square;
    arithmetic_slots[dtype].squared_difference = run_squared_difference;
    arithmetic_slots[dtype].divide = run_divide;
    arithmetic_slots[dtype].reciprocal = run_reciprocal;
    arithmetic_slots[dtype].chain = run_chain;
    arithmetic_slots[dtype].chain_divide = run_chain_divide;
}
