#include "kernels/exponential/complex_logistic.h"
#include "kernels/exponential/slots.h"

static double complex sigmoid_backward(double complex gradient, double complex z) {
    return gradient == 0 ? 0 : gradient * conj(complex_logistic_slope(z));
}

static const char *run_sigmoid(const map_run *run) {
    return map_each_complex(run, complex_logistic);
}
static const char *run_sigmoid_backward(const map_run *run) {
    return map_each_complex_pair(run, sigmoid_backward);
}

PROVIDE_KERNELS(dtype) {
    exponential_slots[dtype].sigmoid = run_sigmoid;
    exponential_slots[dtype].sigmoid_backward = run_sigmoid_backward;
}
