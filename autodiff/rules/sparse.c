/* Both products are linear in each value operand, and their adjoints are again these two. */
#include "autodiff/rule.h"

enum { READS_INDICES = READS_Y | READS_Z };

static tn_tensor *placed_rows(const backward *b) { return tn_gather(b->gradient, b->y, 0); }

static int64_t own_height(const backward *b) { return operand_shape(b, b->operand).dims[0]; }

static tn_tensor *sparse_values(const backward *b) {
    return sampled_product(b->gradient, b->y, b->z, conjugated(b->w));
}
static tn_tensor *dense_side(const backward *b) {
    return sparse_product(conjugated(b->x), b->z, b->y, b->gradient, own_height(b));
}
static tn_tensor *sampled_left(const backward *b) {
    return sparse_product(b->gradient, b->y, b->z, conjugated(b->w), own_height(b));
}
static tn_tensor *sampled_right(const backward *b) {
    return sparse_product(b->gradient, b->z, b->y, conjugated(b->x), own_height(b));
}

const rule place_rows_rule = {{{placed_rows, READS_Y}}};
const rule sparse_product_rule = {
    {{sparse_values, READS_INDICES | READS_W}, [3] = {dense_side, READS_INDICES | READS_X}}};
const rule sampled_product_rule = {
    {{sampled_left, READS_INDICES | READS_W}, [3] = {sampled_right, READS_INDICES | READS_X}}};
