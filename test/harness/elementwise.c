/* The draw, call and reference that an elementwise record leaves to the harness. */
#include "internal.h"

int form_arity(const Record *record) {
    if (record->ternary.function) return 3;
    if (record->binary.function) return 2;
    return record->unary.function ? 1 : 0;
}

bool has_scalar_reference(const Record *record) {
    return record->element || record->unary.integer || record->unary.real || record->unary.value ||
           record->binary.integer || record->binary.real || record->binary.value ||
           record->ternary.real;
}

bool is_elementwise(const Record *record) {
    return form_arity(record) > 0 || has_scalar_reference(record);
}

tn_dtype gives_bool(const Trial *t) {
    (void)t;
    return TN_BOOL;
}

tn_dtype gives_part(const Trial *t) { return part_dtype(t->dtype); }
tn_dtype gives_requested(const Trial *t) { return t->to; }

void draw_broadcast_operands(Trial *t) {
    int arity = form_arity(t->record);
    tn_shape shape = draw_shape(t, 0, 4);
    int64_t whole = draw_integer(t, 0, arity - 1);
    for (int i = 0; i < arity; i++)
        draw_operand(t, t->dtype, i == whole ? shape : draw_broadcastable(t, shape));
}

tn_tensor *call_op(Trial *t, tn_tensor **x) {
    const Record *record = t->record;
    if (record->call) return record->call(t, x);
    switch (form_arity(record)) {
    case 1: return record->unary.function(x[0]);
    case 2: return record->binary.function(x[0], x[1]);
    default: return record->ternary.function(x[0], x[1], x[2]);
    }
}

static Value scalar_reference(const Trial *t, tn_dtype result, const Value *x) {
    const UnaryForm *unary = &t->record->unary;
    const BinaryForm *binary = &t->record->binary;
    Real a = creall(x[0]), b = creall(x[1]);
    if (t->record->element) return t->record->element(t, x);
    if (!among(t->dtype, INEXACTS)) {
        if (unary->integer) return wrap_in(result, unary->integer((Integer)a));
        if (binary->integer) return wrap_in(result, binary->integer((Integer)a, (Integer)b));
    }
    if (!among(t->dtype, COMPLEXES)) {
        if (unary->real) return unary->real(a);
        if (binary->real) return binary->real(a, b);
        if (t->record->ternary.real) return t->record->ternary.real(a, b, creall(x[2]));
    }
    if (unary->value) return unary->value(x[0]);
    if (binary->value) return binary->value(x[0], x[1]);
    FAIL("the record has no reference for this dtype");
}

void map_scalar_reference(Trial *t) {
    tn_shape shape = TN_SCALAR;
    for (int k = 0; k < t->count; k++) shape = common_shape(shape, t->in[k].shape);
    Array *y =
        add_result(t, t->record->result_dtype ? t->record->result_dtype(t) : t->dtype, shape);
    for (int64_t i = 0; i < y->count; i++) {
        Value x[MAX_OPERANDS];
        x[0] = x[1] = x[2] = 0;
        for (int k = 0; k < t->count; k++) {
            const Array *in = &t->in[k];
            x[k] = in->at[in->count == y->count ? i : broadcast_position(in->shape, shape, i)];
        }
        y->at[i] = scalar_reference(t, y->dtype, x);
    }
}
