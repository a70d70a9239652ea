#include "autodiff/tape.h"

const rule *const op_rules[OP_COUNT] = {
#define OP(id, ...) &id##_rule,
#include "runtime/core/table/all.def"
#undef OP
};

tn_shape shape_of_value(const value *v) {
    tn_shape shape; /* an initializer would compile to a slow string instruction */
    shape.rank = v->rank;
    for (int i = 0; i < TN_MAX_RANK; i++) shape.dims[i] = i < v->rank ? v->dims[i] : 0;
    return shape;
}

tn_tensor *operand_value(const backward *b, size_t index) {
    return b->record->operands[index].saved;
}
tn_shape operand_shape(const backward *b, size_t index) {
    return shape_of_value(&b->record->operands[index]);
}
int64_t operand_rank(const backward *b, size_t index) { return b->record->operands[index].rank; }
tn_dtype operand_dtype(const backward *b, size_t index) { return b->record->operands[index].dtype; }
tn_shape result_shape(const backward *b) { return shape_of_value(&b->record->result); }

static const record *result_record(const backward *b, size_t index) {
    const record *r = b->record;
    while (index--) r = r->next_result;
    return r;
}

tn_tensor *result_gradient(const backward *b, size_t index) {
    return result_record(b, index)->gradient;
}
tn_tensor *result_value(const backward *b, size_t index) {
    return result_record(b, index)->result.saved;
}
bool is_wanted(const backward *b, size_t index) { return b->record->operands[index].origin; }

tn_tensor *gradient_among(const backward *b, gradients_fn *all) {
    tn_tensor **together = b->cursor->together;
    if (!together[b->operand]) {
        tn_tensor *made[MAX_RESULTS] = {NULL};
        if (all(b, made)) return NULL;
        for (int i = 0; i < MAX_RESULTS; i++) together[i] = made[i] ? tensor_retain(made[i]) : NULL;
    }
    return together[b->operand];
}

tn_tensor *pass_through(const backward *b) { return b->gradient; }

tn_tensor *zero_gradient(const backward *b) {
    return tn_zeros(operand_dtype(b, b->operand), operand_shape(b, b->operand));
}

tn_tensor *sum_to_shape(tn_tensor *terms, const tn_shape *shape) {
    if (!terms || same_shape(&terms->shape, shape)) return terms;
    const int64_t added = terms->shape.rank - shape->rank;
    axis_set stretched = 0;
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] != terms->shape.dims[added + i]) stretched |= (axis_set)1 << (added + i);
    tn_tensor *sum = tn_sum(terms, axes_of_set(stretched | (((axis_set)1 << added) - 1)), 0);
    return stretched ? tn_reshape(sum, *shape) : sum;
}

tn_tensor *times_slope(tn_tensor *(*by_slope)(tn_tensor *, tn_tensor *), tn_tensor *gradient,
                       tn_tensor *y) {
    const bool may_repeat = y && dtype_in(y->dtype, DTYPES_WIDE_FLOAT) &&
                            (y->base->storage.call || is_observed(current_thread()));
    return may_repeat ? chain(gradient, by_slope(tn_num(1), y)) : by_slope(gradient, y);
}

tn_tensor *conjugated(tn_tensor *x) {
    return x && !dtype_in(x->dtype, DTYPES_COMPLEX) ? x : tn_conjugate(x);
}

tn_tensor *real_inner_product(tn_tensor *x, tn_tensor *y) {
    tn_tensor *products = tn_multiply(x, conjugated(y));
    tn_tensor *sum = tn_cast(tn_sum(products, TN_ALL_AXES, 0), TN_F64);
    tn_release(products);
    return sum;
}
