#include "autodiff/rule.h"

/* A rotation's transpose turns the other way. */
static tn_tensor *x_gradient(const backward *b) {
    rotary_attributes how = *(const rotary_attributes *)b->attributes;
    how.inverse = !how.inverse;
    return rotate_pairs(b->gradient, b->y, b->z, how);
}

/* The first (0) or second (1) element of each pair. */
static tn_tensor *members(const backward *b, tn_tensor *x, int64_t which) {
    const tn_shape table = operand_shape(b, 1);
    const int64_t pairs = table.dims[table.rank - 1];
    if (((const rotary_attributes *)b->attributes)->pairing == TN_ROTARY_HALVES)
        return widened(tn_slice(x, -1, which * pairs, (which + 1) * pairs, 1));
    return widened(tn_slice(x, -1, least(which, pairs), 2 * pairs, 2));
}

static tn_tensor *product(const backward *b, int64_t of_gradient, int64_t of_x) {
    return tn_multiply(members(b, b->gradient, of_gradient), members(b, b->x, of_x));
}

static tn_tensor *summed(const backward *b, tn_tensor *terms) {
    const tn_shape table = operand_shape(b, 1);
    return cast_if_needed(sum_to_shape(terms, &table), b->x->dtype);
}

static tn_tensor *cosines_gradient(const backward *b) {
    return summed(b, tn_add(product(b, 0, 0), product(b, 1, 1)));
}

static tn_tensor *sines_gradient(const backward *b) {
    const int64_t first = ((const rotary_attributes *)b->attributes)->inverse;
    return summed(b, tn_subtract(product(b, 1 - first, first), product(b, first, 1 - first)));
}

const rule rotary_embedding_rule = {
    {{x_gradient, READS_Y | READS_Z}, {cosines_gradient, READS_X}, {sines_gradient, READS_X}}};
