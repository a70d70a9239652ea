#include "kernels/arithmetic/complex_quotient.h"
#include "kernels/arithmetic/slots.h"

INLINE cvec add(complex_operands in) { return (cvec){in.x.re + in.y.re, in.x.im + in.y.im}; }
INLINE cvec subtract(complex_operands in) { return (cvec){in.x.re - in.y.re, in.x.im - in.y.im}; }
INLINE cvec multiply(complex_operands in) { return complex_product(in.x, in.y); }
INLINE cvec divide(complex_operands in) { return complex_quotient(in.x, in.y); }
INLINE cvec negate(complex_operands in) { return (cvec){-in.x.re, -in.x.im}; }

INLINE cvec chain(complex_operands in) {
    return guarded_by(in.x, complex_product(in.x, conjugate_of(in.y)));
}
INLINE cvec chain_divide(complex_operands in) {
    return guarded_by(in.x, complex_quotient(in.x, conjugate_of(in.y)));
}

static const char *run_add(const map_run *run) { return map_complex(run, 2, add); }
static const char *run_subtract(const map_run *run) { return map_complex(run, 2, subtract); }
static const char *run_multiply(const map_run *run) { return map_complex(run, 2, multiply); }
static const char *run_divide(const map_run *run) { return map_complex(run, 2, divide); }
static const char *run_negate(const map_run *run) { return map_complex(run, 1, negate); }
static const char *run_chain(const map_run *run) { return map_complex(run, 2, chain); }
static const char *run_chain_divide(const map_run *run) {
    return map_complex(run, 2, chain_divide);
}

PROVIDE_KERNELS(dtype) {
    arithmetic_slots[dtype].add = run_add;
    arithmetic_slots[dtype].subtract = run_subtract;
    arithmetic_slots[dtype].multiply = run_multiply;
    arithmetic_slots[dtype].divide = run_divide;
    arithmetic_slots[dtype].negate = run_negate;
    arithmetic_slots[dtype].chain = run_chain;
    arithmetic_slots[dtype].chain_divide = run_chain_divide;
}
