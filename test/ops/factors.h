/* Operands for products, which for most drawn values soon leave the range or stick at 0. */
#ifndef TEST_OPS_FACTORS_H
#define TEST_OPS_FACTORS_H

#include "test/harness/harness.h"

/* Makes integers odd and brings floats near the unit circle, apart from a zero or so. */
static inline void tame_factors(Trial *t, Array *x) {
    for (int64_t i = 0; t->size != TINY && among(x->dtype, NUMBERS) && i < x->count; i++) {
        Value factor = x->at[i] == 0 ? 1 : x->at[i];
        if (among(x->dtype, INTEGERS))
            factor = (Real)((Integer)creall(factor) | 1);
        else
            factor *= expl(draw_real(t, -1, 1) / sqrtl(x->count)) / cabsl(factor);
        x->at[i] = one_in(t, 2 * (int)x->count) ? 0 : round_in(x->dtype, factor);
    }
}

#endif
