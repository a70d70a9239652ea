/* The gradients of maximum and minimum: the gradient x is kept or dropped, by whether y >= z. */
#include "kernels/arithmetic/slots.h"
#include "kernels/fusion/machine.h"

INLINE vec if_at_least(operands in) { return zero_unless((mask)(in.y >= in.z), in.x); }
INLINE vec unless_at_least(operands in) { return zero_unless(~(mask)(in.y >= in.z), in.x); }

static const char *run_if_at_least(const map_run *run) { return map(run, 3, if_at_least); }
static const char *run_unless_at_least(const map_run *run) { return map(run, 3, unless_at_least); }

FUSE_TERNARY(run_if_at_least, if_at_least);
FUSE_TERNARY(run_unless_at_least, unless_at_least);

PROVIDE_KERNELS(dtype) {
    arithmetic_slots[dtype].if_at_least = run_if_at_least;
    arithmetic_slots[dtype].unless_at_least = run_unless_at_least;
}
