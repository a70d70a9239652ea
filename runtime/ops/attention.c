/* A task takes a run of one head's queries; going backward all of them, since they add into the
 * same gradients. With a fourth operand, the primitive is the backward one. */
#include "runtime/ops/attention.h"

#include "runtime/move.h"
#include "runtime/pool.h"
#include "runtime/widening.h"

enum { QUERIES, KEYS, VALUES, GRADIENT };

typedef struct {
    const op_call *call;
    tn_tensor *result;
    attention_head sizes;
    int64_t task_queries, runs; /* of each head */
    char *scratch;
    size_t scratch_bytes; /* of each worker */
} attention_job;

static bool is_backward(const op_call *call) { return call->count > GRADIENT; }

static int64_t rows_of(const tn_tensor *x) { return x->shape.dims[x->shape.rank - 2]; }
static int64_t columns_of(const tn_tensor *x) { return x->shape.dims[x->shape.rank - 1]; }

/* Why the shapes do not fit, or NULL. */
static const char *misfit(const tn_tensor *q, const tn_tensor *k, const tn_tensor *v) {
    const int64_t rank = q->shape.rank;
    if (rank < 2 || k->shape.rank != rank || v->shape.rank != rank)
        return "they need one rank, of 2 or more";
    for (int64_t i = 0; i < rank - 2; i++)
        if (k->shape.dims[i] != q->shape.dims[i] || v->shape.dims[i] != q->shape.dims[i])
            return "leading axes differ";
    if (columns_of(q) != columns_of(k)) return "depths differ";
    if (!columns_of(q)) return "the depth is 0";
    return rows_of(k) == rows_of(v) ? NULL : "each key needs one value";
}

static tn_status infer_attention(const op_call *call, op_result *result) {
    tn_tensor *const *in = call->inputs;
    const char *reason = misfit(in[QUERIES], in[KEYS], in[VALUES]);
    if (reason)
        return fail(call->name, TN_ERROR_SHAPE, "queries %s, keys %s and values %s: %s",
                    SHAPE_TEXT(in[QUERIES]->shape), SHAPE_TEXT(in[KEYS]->shape),
                    SHAPE_TEXT(in[VALUES]->shape), reason);
    result->shape = in[QUERIES]->shape;
    result->shape.dims[result->shape.rank - 1] = columns_of(in[VALUES]);
    if (is_backward(call)) {
        /* Each count is below 2^62. */
        const uint64_t count =
            (uint64_t)(in[QUERIES]->count + in[KEYS]->count) + (uint64_t)in[VALUES]->count;
        result->shape = TN_SHAPE(count < INT64_MAX ? (int64_t)count : INT64_MAX);
    }
    return check_flags(call->name, *(const unsigned *)call->attributes, TN_CAUSAL);
}

static matrix head_of(const tn_tensor *x, int64_t head) {
    const int64_t rank = x->shape.rank;
    int64_t offset = 0;
    for (int64_t i = rank - 3; i >= 0; i--) {
        offset += head % x->shape.dims[i] * x->strides[i];
        head /= x->shape.dims[i];
    }
    return (matrix){element_at(x, offset), x->strides[rank - 2], x->strides[rank - 1]};
}

static void attention_task(void *context, int64_t task, int worker) {
    const attention_job *job = context;
    const op_call *call = job->call;
    tn_tensor *const *in = call->inputs;
    const int64_t index = task / job->runs;
    const int64_t first = task % job->runs * job->task_queries;
    attention_head head = job->sizes;
    head.first = (size_t)first;
    head.end = (size_t)least(rows_of(in[QUERIES]), first + job->task_queries);
    head.queries = head_of(in[QUERIES], index);
    head.keys = head_of(in[KEYS], index);
    head.values = head_of(in[VALUES], index);
    const int64_t out_columns = columns_of(in[is_backward(call) ? QUERIES : VALUES]);
    head.out = element_at(job->result, index * rows_of(in[QUERIES]) * out_columns);
    if (is_backward(call)) {
        const int64_t earlier_keys = index * rows_of(in[KEYS]);
        head.gradient = head_of(in[GRADIENT], index);
        head.key_gradient =
            element_at(job->result, in[QUERIES]->count + earlier_keys * columns_of(in[KEYS]));
        head.value_gradient = element_at(job->result, in[QUERIES]->count + in[KEYS]->count +
                                                          earlier_keys * columns_of(in[VALUES]));
    }
    attention_kernel *kernel = *(attention_kernel *const *)kernel_slot(call->op, call->dtype);
    kernel(&head, job->scratch + (size_t)worker * job->scratch_bytes);
}

static tn_status attend(const op_call *call, tn_tensor *result) {
    const tn_tensor *q = call->inputs[QUERIES];
    const tn_tensor *v = call->inputs[VALUES];
    if (!q->count || !v->count) {
        zero_tensor(result);
        return TN_OK;
    }
    attention_job job = {.call = call,
                         .result = result,
                         .sizes = {.query_count = (size_t)rows_of(q),
                                   .key_count = (size_t)rows_of(v),
                                   .depth = (size_t)columns_of(q),
                                   .width = (size_t)columns_of(v),
                                   .causal = *(const unsigned *)call->attributes & TN_CAUSAL},
                         .task_queries = is_backward(call) ? rows_of(q) : QUERY_BLOCK};
    job.runs = divide_up(rows_of(q), job.task_queries);
    const int64_t tasks = dims_product(&q->shape, 0, q->shape.rank - 2) * job.runs;
    const double work = (double)q->count * (double)rows_of(v) * call->op->cost;
    const int workers = (int)least(tasks, pool_workers(work));
    /* A size that overflows stays at the limit, which the allocator refuses. */
    if (__builtin_mul_overflow(attention_scratch_rows(&job.sizes),
                               QUERY_BLOCK * dtype_size(call->dtype), &job.scratch_bytes) ||
        __builtin_add_overflow(job.scratch_bytes, PRODUCT_SCRATCH_BYTES, &job.scratch_bytes))
        job.scratch_bytes = SIZE_MAX;
    job.scratch =
        memory_allocate_array(call->thread, (size_t)workers, job.scratch_bytes, call->name);
    if (!job.scratch) return call->thread->error;
    pool_run(workers, tasks, attention_task, &job);
    memory_free(call->thread, job.scratch);
    return TN_OK;
}

static tn_status run_attention(const op_call *call, tn_tensor *result) {
    return run_widened(call, result, STRIDED_INPUTS, attend);
}

const op_form attention_form = {infer_attention, run_attention, sizeof(unsigned)};

tn_tensor *tn_attention(tn_tensor *queries, tn_tensor *keys, tn_tensor *values, unsigned flags) {
    return DISPATCH(OP_attention, &flags, queries, keys, values);
}

tn_tensor *attention_backward(tn_tensor *queries, tn_tensor *keys, tn_tensor *values,
                              tn_tensor *gradient, unsigned flags) {
    return DISPATCH(OP_attention_backward, &flags, queries, keys, values, gradient);
}
