#include "kernels/arithmetic/magnitude.h"
#include "kernels/compare/slots.h"
#include "kernels/compare/tolerance.h"

INLINE void near_step(const map_run *run, lane limit, size_t at, size_t count) {
    cvec x = load_complex_input(run, 0, at, count);
    cvec y = load_complex_input(run, 1, at, count);
    vec distance = magnitude_of((cvec){x.re - y.re, x.im - y.im});
    store_first_bools((u8 *)run->out + at, (mask)(distance <= limit), count);
}

static const char *run_approximately_equal(const map_run *run) {
    const map_run local = *run;
    const lane limit = largest_within(*(const double *)run->attributes);
    size_t i = 0;
    for (; i + LANES <= local.count; i += LANES) near_step(&local, limit, i, LANES);
    if (i < local.count) near_step(&local, limit, i, local.count - i);
    return NULL;
}

PROVIDE_KERNELS(dtype) { compare_slots[dtype].approximately_equal = run_approximately_equal; }
