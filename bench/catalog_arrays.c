/* Indexing, rearranging, searching, statistics and random numbers. */
#include "catalog.h"

static tn_tensor *gather(trial *t) { return tn_gather(t->in[0], t->in[1], 0); }
static tn_tensor *embedding(trial *t) { return tn_embedding(t->in[0], t->in[1]); }
static tn_tensor *scatter_add(trial *t) { return tn_scatter_add(t->in[0], t->in[1], t->in[0], 0); }
static tn_tensor *concat(trial *t) { return tn_concat(t->in, t->count, one_axis(t)); }
static tn_tensor *stack(trial *t) { return tn_stack(t->in, t->count, one_axis(t)); }
static tn_tensor *bin_count(trial *t) { return tn_bin_count(t->in[0], TN_I64, 0, TN_UNKNOWN); }
static tn_tensor *random_uniform(trial *t) {
    return tn_random_uniform(&t->rng, t->dtype, tn_shape_of(t->in[0]), 0, 1);
}
static tn_tensor *random_normal(trial *t) {
    return tn_random_normal(&t->rng, t->dtype, tn_shape_of(t->in[0]), 0, 1);
}
static tn_tensor *fold(trial *t) { return tn_fold(t->in[0], -1, (tn_dim(t->in[0], -1) + 3) / 4); }
static tn_tensor *roll(trial *t) { return tn_roll(t->in[0], one_axis(t), 1); }
static tn_tensor *slice_update(trial *t) {
    return tn_slice_update(t->in[0], one_axis(t), 0,
                           tn_slice(t->in[0], one_axis(t), -1, INT64_MAX, 1));
}
static tn_tensor *repeat(trial *t) { return tn_repeat(t->in[0], tn_int(2), one_axis(t)); }
static tn_tensor *tril(trial *t) { return tn_tril(t->in[0], -1); }
static tn_tensor *triu(trial *t) { return tn_triu(t->in[0], 1); }
static tn_tensor *take_along_axis(trial *t) {
    return tn_take_along_axis(t->in[0], tn_expand_dims(t->in[1], -1), -1);
}
static tn_tensor *put_along_axis(trial *t) {
    return tn_put_along_axis(t->in[0], tn_expand_dims(t->in[1], -1), tn_int(1), -1);
}
static tn_tensor *unique(trial *t) { return tn_unique(t->in[0], NULL, NULL); }
static tn_tensor *standard_deviation(trial *t) {
    return tn_standard_deviation(t->in[0], axes(t), 0, 0);
}
static tn_tensor *quantile(trial *t) { return tn_quantile(t->in[0], one_axis(t), 0.9, 0); }
static tn_tensor *diff(trial *t) { return tn_diff(t->in[0], one_axis(t), 1); }
static tn_tensor *random_integers(trial *t) {
    return tn_random_integers(&t->rng, t->dtype, tn_shape_of(t->in[0]), 0, 100);
}
static tn_tensor *random_bernoulli(trial *t) {
    return tn_random_bernoulli(&t->rng, tn_shape_of(t->in[0]), 0.5);
}
static tn_tensor *random_exponential(trial *t) {
    return tn_random_exponential(&t->rng, t->dtype, tn_shape_of(t->in[0]), 1);
}
static tn_tensor *random_gamma(trial *t) {
    return tn_random_gamma(&t->rng, t->dtype, tn_shape_of(t->in[0]), 2, 1);
}
static tn_tensor *random_truncated_normal(trial *t) {
    return tn_random_truncated_normal(&t->rng, t->dtype, tn_shape_of(t->in[0]), 0, 1, -2, 2);
}
static tn_tensor *random_categorical(trial *t) {
    return tn_random_categorical(&t->rng, t->in[0], 1);
}
static tn_tensor *search_sorted(trial *t) {
    tn_tensor *sorted = tn_cast(tn_linspace(tn_num(0), tn_num(100), 1000), t->dtype);
    return tn_search_sorted(sorted, t->in[0], 0);
}
static tn_tensor *top_k(trial *t) {
    tn_tensor *indices = NULL;
    return tn_top_k(t->in[0], one_axis(t), 5, &indices);
}
static tn_tensor *bucketize(trial *t) {
    double boundaries[63];
    for (size_t i = 0; i < COUNT_OF(boundaries); i++)
        boundaries[i] = (float)(-4 + (double)i * 8 / 62);
    return tn_bucketize(t->in[0], boundaries, COUNT_OF(boundaries));
}
static tn_tensor *unique_all(trial *t) {
    return tn_unique_all(t->in[0], &(tn_tensor *){0}, &(tn_tensor *){0}, &(tn_tensor *){0});
}
static tn_tensor *one_hot(trial *t) { return tn_one_hot(t->in[1], tn_dim(t->in[0], -1), t->dtype); }
static tn_tensor *bin_count_weighted(trial *t) {
    return tn_bin_count_weighted(t->in[1], t->in[0], 0, TN_UNKNOWN);
}
/* `count` for each axis of the first operand. */
static tn_shape on_each_axis(const trial *t, int64_t count) {
    tn_shape counts = tn_shape_of(t->in[0]);
    for (int64_t i = 0; i < counts.rank; i++) counts.dims[i] = count;
    return counts;
}
static tn_tensor *tile(trial *t) { return tn_tile(t->in[0], on_each_axis(t, 2)); }
static tn_tensor *pad(trial *t) {
    return tn_pad(t->in[0], on_each_axis(t, 1), on_each_axis(t, 1), TN_PAD_CONSTANT, 0);
}
/* These take only a size and a dtype from their operand. */
static tn_tensor *eye(trial *t) {
    return tn_eye(t->dtype, tn_dim(t->in[0], 0), tn_dim(t->in[0], -1));
}
static tn_tensor *range(trial *t) {
    return tn_range(tn_zeros(t->dtype, TN_SCALAR), tn_int(tn_elements_of(t->in[0])), tn_int(1));
}
static tn_tensor *linspace(trial *t) {
    return tn_linspace(tn_zeros(t->dtype, TN_SCALAR), tn_num(1), tn_elements_of(t->in[0]));
}
static tn_tensor *random_permutation(trial *t) {
    return tn_random_permutation(&t->rng, tn_elements_of(t->in[0]));
}
static tn_tensor *glorot_uniform(trial *t) {
    return tn_glorot_uniform(&t->rng, t->dtype, tn_shape_of(t->in[0]));
}
static tn_tensor *glorot_normal(trial *t) {
    return tn_glorot_normal(&t->rng, t->dtype, tn_shape_of(t->in[0]));
}
static tn_tensor *he_uniform(trial *t) {
    return tn_he_uniform(&t->rng, t->dtype, tn_shape_of(t->in[0]));
}
static tn_tensor *he_normal(trial *t) {
    return tn_he_normal(&t->rng, t->dtype, tn_shape_of(t->in[0]));
}
/* The first call makes the operand sparse. */
static tn_tensor *to_dense(trial *t) {
    if (tn_layout_of(t->in[0]) == TN_DENSE) t->in[0] = tn_keep(tn_to_sparse(t->in[0]));
    return tn_to_dense(t->in[0]);
}

const catalog_op array_ops[] = {
    {PUBLIC(unary, to_sparse), .operands = "x"},
    {PUBLIC(along_axis, sort), .operands = "x"},
    {PUBLIC(along_axis, argsort), .operands = "x"},
    {WRAPPED(top_k), .operands = "x"},
    {WRAPPED(gather), .operands = "xr"},
    {WRAPPED(embedding), .operands = "xr"},
    {WRAPPED(scatter_add), .operands = "xr"},
    {WRAPPED(concat), .operands = "xx*"},
    {WRAPPED(stack), .operands = "xx*"},
    {WRAPPED(bin_count), .operands = "h"},
    {WRAPPED(bucketize), .operands = "x"},
    {PUBLIC(unary, non_zero), .operands = "x"},
    {PUBLIC(binary, boolean_mask), .operands = "xb"},
    {PUBLIC(along_axis, cummax), .operands = "x"},
    {PUBLIC(along_axis, cummin), .operands = "x"},
    {PUBLIC(along_axis, median), .operands = "x"},
    {WRAPPED(fold), .operands = "x"},
    {WRAPPED(roll), .operands = "x"},
    {WRAPPED(slice_update), .operands = "x"},
    {WRAPPED(repeat), .operands = "x"},
    {WRAPPED(tril), .operands = "x"},
    {WRAPPED(triu), .operands = "x"},
    {WRAPPED(take_along_axis), .operands = "xl"},
    {WRAPPED(put_along_axis), .operands = "xl"},
    {WRAPPED(search_sorted), .operands = "x"},
    {WRAPPED(unique), .operands = "x"},
    {WRAPPED(standard_deviation), .operands = "x"},
    {WRAPPED(quantile), .operands = "x"},
    {WRAPPED(diff), .operands = "x"},
    {WRAPPED(random_integers), .operands = "x"},
    {WRAPPED(random_bernoulli), .operands = "x"},
    {WRAPPED(random_exponential), .operands = "x"},
    {WRAPPED(random_gamma), .operands = "x"},
    {WRAPPED(random_truncated_normal), .operands = "x"},
    {WRAPPED(random_categorical), .operands = "x"},
    {WRAPPED(random_uniform), .operands = "x"},
    {WRAPPED(random_normal), .operands = "x"},
    {WRAPPED(unique_all), .operands = "x"},
    {WRAPPED(one_hot), .operands = "xl"},
    {WRAPPED(bin_count_weighted), .operands = "xi"},
    {WRAPPED(tile), .operands = "x"},
    {WRAPPED(pad), .operands = "x"},
    {WRAPPED(eye), .operands = "x"},
    {WRAPPED(range), .operands = "x"},
    {WRAPPED(linspace), .operands = "x"},
    {WRAPPED(random_permutation), .operands = "x"},
    {WRAPPED(glorot_uniform), .operands = "x"},
    {WRAPPED(glorot_normal), .operands = "x"},
    {WRAPPED(he_uniform), .operands = "x"},
    {WRAPPED(he_normal), .operands = "x"},
    {WRAPPED(to_dense), .operands = "x"},
    {0},
};
