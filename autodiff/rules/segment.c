#include "autodiff/slabs.h"

/* The result's gradient over what each segment was divided by. If that is not 1, halves are
 * widened. */
static tn_tensor *unscaled_gradient(const backward *b, tn_tensor *ids) {
    const segment_scaling scaling = ((const segment_attributes *)b->attributes)->scaling;
    if (scaling == SEGMENT_UNSCALED) return b->gradient;
    const tn_dtype dtype = computing_dtype(b->gradient->dtype);
    tn_shape column = b->gradient->shape;
    for (int64_t i = 1; i < column.rank; i++) column.dims[i] = 1;
    /* Of n ones, the sum is n, and the sum over sqrt(n) is sqrt(n). */
    tn_tensor *ones = tn_broadcast_to(tn_full(dtype, TN_SCALAR, 1), ids->shape);
    tn_tensor *divisors = scaling == SEGMENT_BY_ROOT
                              ? tn_unsorted_segment_sqrt_n(ones, ids, column.dims[0])
                              : tn_unsorted_segment_sum(ones, ids, column.dims[0]);
    /* No row reads an empty segment's 1 / 0. */
    return tn_divide(widened(b->gradient), tn_reshape(divisors, column));
}

static tn_tensor *sum_gradient(const backward *b) {
    return gather_or_zero(cast_if_needed(unscaled_gradient(b, b->y), operand_dtype(b, 0)), b->y);
}

/* The transposed sum: indices and ids change places. */
static tn_tensor *sparse_gradient(const backward *b) {
    tn_tensor *sums = unsorted_sparse_segment_sum(unscaled_gradient(b, b->z), b->z, b->y,
                                                  operand_shape(b, 0).dims[0]);
    return cast_if_needed(sums, operand_dtype(b, 0));
}

/* The formulas of extremes see rows of x, and their ids in y, with trailing axes of size 1. */
typedef struct {
    tn_tensor *extremes, *shares; /* a row for each segment */
    int64_t id_rank;
} segment_tables;

static tn_tensor *ids_of_slab(const backward *b) {
    tn_shape shape = b->y->shape;
    shape.rank = ((const segment_tables *)b->attributes)->id_rank;
    return tn_reshape(b->y, shape);
}

static tn_tensor *ties_of(const backward *b, tn_tensor *ids) {
    return ties_with(b->x, gather_or_zero(((const segment_tables *)b->attributes)->extremes, ids));
}

static tn_tensor *count_ties(const backward *b) {
    tn_tensor *ids = ids_of_slab(b);
    const tn_tensor *extremes = ((const segment_tables *)b->attributes)->extremes;
    return tn_unsorted_segment_sum(widened(ties_of(b, ids)), ids, extremes->shape.dims[0]);
}

static tn_tensor *credit_ties(const backward *b) {
    tn_tensor *ids = ids_of_slab(b);
    return chain(ties_of(b, ids),
                 gather_or_zero(((const segment_tables *)b->attributes)->shares, ids));
}

/* Ties share evenly. Where the extreme is NaN, the NaNs are the ties. */
static tn_tensor *extreme_gradient(const backward *b) {
    const tn_shape shape = b->x->shape;
    segment_tables each = {b->result, NULL, b->y->shape.rank};
    tn_shape column = shape;
    for (int64_t i = each.id_rank; i < column.rank; i++) column.dims[i] = 1;
    const backward rows = {.x = b->x, .y = tn_reshape(b->y, column), .attributes = &each};
    if (!rows.y) return NULL;
    const axis_set row_axes = ~(((axis_set)1 << each.id_rank) - 1);
    const slab_plan counting = {count_ties,       shape, row_axes, computing_dtype(b->x->dtype),
                                b->result->shape, true};
    tn_tensor *counts = run_in_slabs(&rows, &counting);
    each.shares = cast_if_needed(tn_divide(widened(b->gradient), counts), b->x->dtype);
    return each.shares ? by_lines(&rows, credit_ties, row_axes) : NULL;
}

/* For each row of the matrix `x`, its segment's gradient times the segment's other rows. Those are
 * its partner and the other pairs, and the pairs' products are the same problem at half the length.
 * Nothing divides, so every order is exact at zeros. */
static tn_tensor *times_other_rows(tn_tensor *gradient, tn_tensor *x, tn_tensor *ids) {
    row_pairs pairs;
    if (!gradient || !x || pair_rows(ids, gradient->shape.dims[0], &pairs)) return NULL;
    if (pairs.are_whole_segments) {
        gradient = gather_or_zero(gradient, ids);
    } else {
        tn_tensor *products = tn_unsorted_segment_prod(x, pairs.pair, pairs.segment->count);
        tn_tensor *of_pairs = times_other_rows(gradient, products, pairs.segment);
        tn_release(products);
        gradient = gather_or_zero(of_pairs, pairs.pair);
        tn_release(of_pairs);
    }
    tn_tensor *is_alone = tn_expand_dims(tn_less(pairs.partner, tn_int(0)), 1);
    tn_tensor *partners = tn_where(is_alone, tn_num(1), gather_or_zero(x, pairs.partner));
    tn_tensor *product = chain(gradient, partners);
    tn_release(gradient);
    return product;
}

static tn_tensor *product_gradient(const backward *b) {
    const tn_shape *shape = &b->gradient->shape;
    const int64_t width = dims_product(shape, 1, shape->rank);
    if (!b->x->count) return zero_gradient(b);
    tn_tensor *rows =
        times_other_rows(tn_reshape(widened(b->gradient), TN_SHAPE(shape->dims[0], width)),
                         tn_reshape(widened(b->x), TN_SHAPE(b->y->count, width)),
                         tn_reshape(b->y, TN_SHAPE(b->y->count)));
    return tn_reshape(cast_if_needed(rows, b->x->dtype), b->x->shape);
}

const rule segment_sum_rule = {{{sum_gradient, READS_Y}}};
const rule segment_mean_rule = {{{sum_gradient, READS_Y}}};
const rule segment_prod_rule = {{{product_gradient, READS_X | READS_Y}}};
const rule segment_min_rule = {{{extreme_gradient, READS_X | READS_Y | READS_RESULT}}};
const rule segment_max_rule = {{{extreme_gradient, READS_X | READS_Y | READS_RESULT}}};
const rule unsorted_segment_sum_rule = {{{sum_gradient, READS_Y}}};
const rule unsorted_segment_mean_rule = {{{sum_gradient, READS_Y}}};
const rule unsorted_segment_sqrt_n_rule = {{{sum_gradient, READS_Y}}};
const rule unsorted_segment_prod_rule = {{{product_gradient, READS_X | READS_Y}}};
const rule unsorted_segment_min_rule = {{{extreme_gradient, READS_X | READS_Y | READS_RESULT}}};
const rule unsorted_segment_max_rule = {{{extreme_gradient, READS_X | READS_Y | READS_RESULT}}};
const rule sparse_segment_sum_rule = {{{sparse_gradient, READS_Y | READS_Z}}};
const rule sparse_segment_mean_rule = {{{sparse_gradient, READS_Y | READS_Z}}};
const rule sparse_segment_sum_sqrt_n_rule = {{{sparse_gradient, READS_Y | READS_Z}}};
const rule unsorted_sparse_segment_sum_rule = {{{sparse_gradient, READS_Y | READS_Z}}};
