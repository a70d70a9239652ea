#include "kernels/loops/map.h"
#include "kernels/activation/slots.h"

INLINE vec relu(operands in) { return zero_unless(~(mask)(in.x <= 0), in.x); }
INLINE vec relu_backward(operands in) { return zero_unless(~(mask)(in.y <= 0), in.x); }

static const char *run_relu(const map_run *run) { return map(run, 1, relu); }
static const char *run_relu_backward(const map_run *run) { return map(run, 2, relu_backward); }

PROVIDE_KERNELS(dtype) {
    activation_slots[dtype].relu = run_relu;
    activation_slots[dtype].relu_backward = run_relu_backward;
}
