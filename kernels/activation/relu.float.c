#include "kernels/activation/slots.h"
#include "kernels/fusion/machine.h"

INLINE vec relu(operands in) { return zero_unless(~(mask)(in.x <= 0), in.x); }
INLINE vec relu_backward(operands in) { return zero_unless(~(mask)(in.y <= 0), in.x); }

INLINE vec relu6(operands in) { return lesser(splat(6), relu(in)); }
INLINE vec relu6_backward(operands in) {
    return zero_unless(~(mask)(in.y >= 6), relu_backward(in));
}

INLINE vec leak(operands in) { return choose((mask)(in.y > 0), in.x, in.x * in.z); }

static const char *run_relu(const map_run *run) { return map(run, 1, relu); }
static const char *run_relu_backward(const map_run *run) { return map(run, 2, relu_backward); }
static const char *run_relu6(const map_run *run) { return map(run, 1, relu6); }
static const char *run_relu6_backward(const map_run *run) { return map(run, 2, relu6_backward); }

static const char *run_leaky_relu_backward(const map_run *run) {
    const lane slope = (lane)(*(const double *)run->attributes);
    map_run with_slope = *run;
    with_slope.in[2] = &slope;
    with_slope.scalars |= 1U << 2;
    return map(&with_slope, 3, leak);
}

/* f(x) = x f'(x) */
static const char *run_leaky_relu(const map_run *run) {
    map_run twice = *run;
    twice.in[1] = run->in[0];
    return run_leaky_relu_backward(&twice);
}

FUSE(run_relu, 1, relu);
FUSE_CHEAP(run_relu_backward, relu_backward);

PROVIDE_KERNELS(dtype) {
    activation_slots[dtype].relu = run_relu;
    activation_slots[dtype].relu_backward = run_relu_backward;
    activation_slots[dtype].relu6 = run_relu6;
    activation_slots[dtype].relu6_backward = run_relu6_backward;
    activation_slots[dtype].leaky_relu = run_leaky_relu;
    activation_slots[dtype].leaky_relu_backward = run_leaky_relu_backward;
}
