#include "autodiff/rule.h"

static int pairs_of(const backward *b) { return *(const int *)b->attributes; }

static tn_tensor *onto_diagonal(const backward *b) {
    return set_diagonal(repeated_zero(b->gradient, operand_shape(b, 0)), b->gradient, pairs_of(b));
}
static tn_tensor *off_diagonal(const backward *b) {
    return set_diagonal(b->gradient, repeated_zero(b->gradient, operand_shape(b, 1)), pairs_of(b));
}
static tn_tensor *on_diagonal(const backward *b) { return diagonal_of(b->gradient, pairs_of(b)); }

static tn_tensor *from_matrix(const backward *b) {
    return tn_reshape(b->gradient, operand_shape(b, 0));
}

/* g . (x cross y) = x . (y cross g) = y . (g cross x) */
static tn_tensor *cross_left(const backward *b) { return tn_cross(b->y, b->gradient); }
static tn_tensor *cross_right(const backward *b) { return tn_cross(b->gradient, b->x); }

const rule diagonal_rule = {{{onto_diagonal, 0}}};
const rule set_diagonal_rule = {{{off_diagonal, 0}, {on_diagonal, 0}}};
const rule as_matrix_rule = {{{from_matrix, 0}}};
const rule cross_rule = {{{cross_left, READS_Y}, {cross_right, READS_X}}};
