/* The incomplete beta function and its density, which take one element at a time. */
#include "kernels/simd/vector.h"
#include "kernels/special/scalar.h"
#include "kernels/special/slots.h"

INLINE double operand(const map_run *run, int input, size_t i) {
    return ((const lane *)run->in[input])[run->scalars >> input & 1 ? 0 : i];
}

static const char *each_triple(const map_run *run, double (*function)(double, double, double)) {
    lane *out = run->out;
    for (size_t i = 0; i < run->count; i++)
        out[i] = (lane)function(operand(run, 0, i), operand(run, 1, i), operand(run, 2, i));
    return NULL;
}

static const char *run_incomplete_beta(const map_run *run) {
    return each_triple(run, scalar_incomplete_beta);
}
static const char *run_beta_density(const map_run *run) {
    return each_triple(run, scalar_beta_density);
}

PROVIDE_KERNELS(dtype) {
    special_slots[dtype].incomplete_beta = run_incomplete_beta;
    special_slots[dtype].beta_density = run_beta_density;
}
