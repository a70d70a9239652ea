/* What the divider does: quotients, roots, and the guarded product and quotient of the chain rule.
 * rsqrt rounds twice, and so is within 1.5 ULP. */
#include "kernels/arithmetic/basic.h"
#include "kernels/arithmetic/slots.h"
#include "kernels/fusion/machine.h"

INLINE vec divide(operands in) { return in.x / in.y; }
INLINE vec reciprocal(operands in) { return 1 / in.x; }
INLINE vec root(operands in) { return vsqrt(in.x); }
INLINE vec reciprocal_root(operands in) { return 1 / vsqrt(in.x); }
INLINE vec chain_divide(operands in) { return zero_unless((mask)(in.x != 0), in.x / in.y); }

static const char *run_divide(const map_run *run) { return map(run, 2, divide); }
static const char *run_reciprocal(const map_run *run) { return map(run, 1, reciprocal); }
static const char *run_sqrt(const map_run *run) { return map(run, 1, root); }
static const char *run_rsqrt(const map_run *run) { return map(run, 1, reciprocal_root); }
static const char *run_chain(const map_run *run) { return map(run, 2, chain); }
static const char *run_chain_divide(const map_run *run) { return map(run, 2, chain_divide); }

FUSE_CHEAP(run_divide, divide);
FUSE_CHEAP(run_chain, chain);
FUSE_CHEAP(run_chain_divide, chain_divide);
FUSE(run_reciprocal, 1, reciprocal);
FUSE(run_sqrt, 1, root);
FUSE(run_rsqrt, 1, reciprocal_root);

PROVIDE_KERNELS(dtype) {
    arithmetic_slots[dtype].divide = run_divide;
    arithmetic_slots[dtype].reciprocal = run_reciprocal;
    arithmetic_slots[dtype].sqrt = run_sqrt;
    arithmetic_slots[dtype].rsqrt = run_rsqrt;
    arithmetic_slots[dtype].chain = run_chain;
    arithmetic_slots[dtype].chain_divide = run_chain_divide;
}
