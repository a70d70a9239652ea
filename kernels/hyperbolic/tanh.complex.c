#include "kernels/hyperbolic/slots.h"
#include "kernels/loops/map_complex.h"

INLINE cvec tanh_backward(complex_operands in) {
    cvec square = complex_product(in.y, in.y);
    return guarded_by(in.x, complex_product(in.x, (cvec){1 - square.re, square.im}));
}

static const char *run_tanh(const map_run *run) { return map_each_complex(run, ctanh); }
static const char *run_tanh_backward(const map_run *run) {
    return map_complex(run, 2, tanh_backward);
}

PROVIDE_KERNELS(dtype) {
    hyperbolic_slots[dtype].tanh = run_tanh;
    hyperbolic_slots[dtype].tanh_backward = run_tanh_backward;
}
