/* `where` for the one dtype that is wider than any lane. */
#include "kernels/compare/slots.h"
#include "kernels/loops/map_complex.h"

INLINE void where_step(const map_run *run, size_t at, size_t count) {
    const u8 *conditions = run->in[0];
    mask taken = run->scalars & 1 ? (mask){0} - (conditions[0] != 0)
                                  : (mask)load_condition(conditions + at, count);
    cvec x = load_complex_input(run, 1, at, count);
    cvec y = load_complex_input(run, 2, at, count);
    store_complex((lane *)run->out + 2 * at,
                  (cvec){choose(taken, x.re, y.re), choose(taken, x.im, y.im)}, count);
}

static const char *run_where(const map_run *run) {
    const map_run local = *run;
    size_t i = 0;
    for (; i + LANES <= local.count; i += LANES) where_step(&local, i, LANES);
    if (i < local.count) where_step(&local, i, local.count - i);
    return NULL;
}

PROVIDE_KERNELS(dtype) { compare_slots[dtype].where = run_where; }
