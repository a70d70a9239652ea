/* What the suites of the elementary functions share. */
#ifndef TEST_OPS_ELEMENTARY_H
#define TEST_OPS_ELEMENTARY_H

#include "test/harness/harness.h"

typedef tn_tensor *UnaryOp(tn_tensor *);

static inline tn_tensor *slope_of(UnaryOp *op, tn_tensor *x) {
    tn_tensor *slope;
    tn_tape *tape = tn_tape_begin(&x, 1);
    EXPECT_OK(tn_gradients(tape, op(x), &slope, 1));
    return slope;
}

/* The gradient of one operand, 0 or 1. */
static inline tn_tensor *partial_of(tn_tensor *(*op)(tn_tensor *, tn_tensor *), int operand,
                                    tn_tensor *x, tn_tensor *y) {
    tn_tensor *slope;
    tn_tape *tape = tn_tape_begin(operand == 0 ? &x : &y, 1);
    EXPECT_OK(tn_gradients(tape, op(x, y), &slope, 1));
    return slope;
}

/* `x` is a scalar within that many ULPs of `value`. */
#define EXPECT_WITHIN(x, ulps, value) expect_within(ORIGIN(#x), x, ulps, value)

static inline void expect_within(Origin origin, tn_tensor *x, Real ulps, Value value) {
    expect_values(origin, x, ulps * ulp_in(tn_dtype_of(x), cabsl(value)), VALUES(value));
}

#endif
