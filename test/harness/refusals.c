/* Bad calls: those that every op must refuse, and the record's own. */
#include "internal.h"

/* The first round whose shapes are neither scalar nor empty. */
enum { ORDINARY_ROUND = 3 };

static void refuse_dtype(const Record *record, tn_dtype dtype) {
    Trial *t = begin_trial(record, dtype, TINY, ORDINARY_ROUND);
    tn_tensor *x[MAX_OPERANDS];
    for (int i = 0; i < t->count; i++) x[i] = tensor_of(&t->in[i]);
    REFUSES(call_op(t, x), TN_ERROR_DTYPE, tn_dtype_name(dtype));
    end_trial();
}

static void refuse_null_operands(const Record *record) {
    Trial *t = begin_trial(record, main_dtype(record), TINY, ORDINARY_ROUND);
    for (int missing = 0; missing < t->count; missing++) {
        tn_tensor *x[MAX_OPERANDS];
        for (int i = 0; i < t->count; i++) x[i] = i == missing ? NULL : tensor_of(&t->in[i]);
        REFUSES(call_op(t, x), TN_ERROR_ARGUMENT, "");

        tn_zeros(TN_F32, TN_SHAPE(-2));
        tn_status pending = tn_error_code();
        if (call_op(t, x)) FAIL("the call succeeds with NULL for operand %d", missing);
        expect_error(ORIGIN("the error pending before a NULL operand"), pending, "zeros:");
    }
    end_trial();
}

static void refuse_mismatched_operands(const Record *record) {
    Trial *t = begin_trial(record, main_dtype(record), TINY, ORDINARY_ROUND);
    tn_tensor *x[MAX_OPERANDS];
    int last = t->count - 1;
    for (int i = 0; i <= last; i++) {
        Array operand = host_array(t->in[i].dtype, TN_SHAPE(i == last ? 5 : 3));
        x[i] = tensor_of(&operand);
    }
    REFUSES(call_op(t, x), TN_ERROR_SHAPE, "[5]");
    x[last] = ONES(t->in[last].dtype == TN_F32 ? TN_F64 : TN_I64, 3);
    REFUSES(call_op(t, x), TN_ERROR_DTYPE, "64");
    end_trial();
}

void test_refusals(const Record *record) {
    for (tn_dtype dtype = 0; dtype < (int)DTYPE_COUNT; dtype++)
        if (among(dtype, ~record->dtypes)) refuse_dtype(record, dtype);
    refuse_null_operands(record);
    if (form_arity(record) > 1) refuse_mismatched_operands(record);
    if (!record->refusals) return;
    record->refusals(begin_blank_trial(record, main_dtype(record), TINY, 0));
    end_trial();
}
