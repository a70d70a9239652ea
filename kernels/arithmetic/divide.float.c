/* Float division, and the guarded product and quotient of the chain rule. */
#include "kernels/arithmetic/slots.h"
#include "kernels/loops/map.h"

INLINE vec divide(operands in) { return in.x / in.y; }
INLINE vec chain(operands in) { return zero_unless((mask)(in.x != 0), in.x * in.y); }
INLINE vec chain_divide(operands in) { return zero_unless((mask)(in.x != 0), in.x / in.y); }

static const char *run_divide(const map_run *run) { return map(run, 2, divide); }
static const char *run_chain(const map_run *run) { return map(run, 2, chain); }
static const char *run_chain_divide(const map_run *run) { return map(run, 2, chain_divide); }

PROVIDE_KERNELS(dtype) {
    arithmetic_slots[dtype].divide = run_divide;
    arithmetic_slots[dtype].chain = run_chain;
    arithmetic_slots[dtype].chain_divide = run_chain_divide;
}
