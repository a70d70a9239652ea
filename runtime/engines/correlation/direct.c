/* A correlation as a product through offsets, for each block and group. */
#include "runtime/engines/correlation/plan.h"
#include "runtime/engines/correlation/winograd.h"

enum {
    BLOCK_WINDOWS = 256,
    NARROW_BLOCK_BYTES = 64 << 10, /* windows of few channels come more to a block */
    MOST_BLOCK_WINDOWS = 1024,
    FEW_OUTPUTS = 4,
};

static indirect_kind kind_of(const correlation_plan *p) {
    const correlation *c = p->c;
    if (is_depthwise(c)) return INDIRECT_DEPTHWISE;
    const size_t run_bytes = (size_t)(c->inputs / c->groups) * dtype_size(c->dtype);
    const bool is_narrow = c->outputs / c->groups <= FEW_OUTPUTS;
    return is_narrow && !p->for_weights && run_bytes % WIDEST_VECTOR_BYTES == 0 ? INDIRECT_DOTS
                                                                                : INDIRECT_PLAIN;
}

/* The operands start at channel 0. */
static indirect_product product_of(const correlation_plan *p, const block_job *job) {
    const correlation *c = p->c;
    char *y = shifted(c, c->y, job->block.y_offset);
    if (p->for_weights)
        return (indirect_product){.m = (size_t)p->depth,
                                  .k = (size_t)job->block.windows,
                                  .a_rows = p->tap_offsets,
                                  .a_columns = p->window_offsets,
                                  .b = y,
                                  .c = job->sums,
                                  .c_rows = p->weight_offsets};
    return (indirect_product){.m = (size_t)job->block.windows,
                              .k = (size_t)p->depth,
                              .a_rows = p->window_offsets,
                              .a_columns = p->tap_offsets,
                              .b = c->weights,
                              .c = y,
                              .c_rows = p->y_offsets};
}

static void multiply_groups(const correlation_plan *p, const block_job *job) {
    const correlation *c = p->c;
    const int64_t group_outputs = c->outputs / c->groups;
    for (int64_t channel = job->first, end; channel < job->end; channel = end) {
        const int64_t group = channel / group_outputs;
        end = is_depthwise(c) ? job->end : least(job->end, (group + 1) * group_outputs);
        indirect_product product = product_of(p, job);
        product.n = (size_t)(end - channel);
        product.a = shifted(c, job->block.patch, group * (c->inputs / c->groups));
        product.b = shifted(c, product.b, channel);
        product.b_stride = c->outputs;
        product.c = shifted(c, product.c, channel);
        product.bias = c->bias ? shifted(c, c->bias, channel) : NULL;
        product.accumulate = job->accumulate;
        product.kind = kind_of(p);
        convolution_slots[c->dtype].multiply(&product, job->scratch);
    }
}

static tn_status run_correlation(thread_state *thread, const correlation *c, bool for_weights,
                                 const char *function) {
    const int64_t bytes = most(c->inputs, c->outputs) * (int64_t)dtype_size(c->dtype);
    correlation_plan plan = {
        .c = c,
        .for_weights = for_weights,
        .work = multiply_groups,
        .most_windows = least(most(BLOCK_WINDOWS, NARROW_BLOCK_BYTES / bytes), MOST_BLOCK_WINDOWS),
        .scratch_bytes = INDIRECT_SCRATCH_BYTES};
    return run_plan(thread, &plan, function);
}

tn_status correlate(thread_state *thread, const correlation *c, const char *function) {
    if (suits_winograd(c)) return correlate_by_winograd(thread, c, function);
    return run_correlation(thread, c, false, function);
}

tn_status correlate_for_weights(thread_state *thread, const correlation *c, const char *function) {
    bool is_done = false;
    const tn_status status =
        suits_winograd(c) ? find_gradient_by_winograd(thread, c, &is_done, function) : TN_OK;
    return status || is_done ? status : run_correlation(thread, c, true, function);
}
