/* A task takes a run of one head's queries; going backward all of them, since they add into the
 * same gradients. With a fourth operand, the primitive is the backward one. */
#include "runtime/ops/attention.h"

#include "runtime/base/pool.h"
#include "runtime/engines/move.h"
#include "runtime/engines/staging.h"
#include "runtime/engines/widening.h"

enum { QUERIES, KEYS, VALUES, GRADIENT };

typedef struct {
    const op_call *call;
    tn_tensor *result;
    attention_head sizes;
    int64_t task_queries, runs; /* of each head */
    char *scratch;
    size_t scratch_bytes; /* of each worker */
    rooms wide;           /* for halves: the inputs of a task, then its outputs */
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

/* From row `first` on. */
static matrix head_of(const tn_tensor *x, int64_t head, int64_t first) {
    const int64_t rank = x->shape.rank;
    int64_t offset = first * x->strides[rank - 2];
    for (int64_t i = rank - 3; i >= 0; i--) {
        offset += head % x->shape.dims[i] * x->strides[i];
        head /= x->shape.dims[i];
    }
    return (matrix){element_at(x, offset), x->strides[rank - 2], x->strides[rank - 1]};
}

static bool is_half(const tn_tensor *x) { return dtype_in(x->dtype, DTYPES_HALF); }

/* Rows [first, end) of an operand's head, in the computing dtype. */
static matrix rows_for_kernel(const attention_job *job, int worker, size_t operand, int64_t head,
                              int64_t first, int64_t end) {
    const tn_tensor *x = job->call->inputs[operand];
    const matrix stored = head_of(x, head, first);
    if (!is_half(x)) return stored;
    const matrix wide = {room_of(&job->wide, worker, operand), columns_of(x), 1};
    const staging how = staging_in(x->dtype);
    stage_in(&how, &wide, &stored, (size_t)(end - first), (size_t)columns_of(x));
    return wide;
}

/* Saved operands have left the cache, and a small head is over before the processor finds its rows.
 * Unless this is inlined, GCC drops it as having no effect. */
static inline __attribute__((always_inline)) void prefetch_head(const tn_tensor *x, int64_t head) {
    const int64_t size = (int64_t)dtype_size(x->dtype);
    const int64_t bytes = columns_of(x) * size;
    const matrix m = head_of(x, head, 0);
    if (m.column_stride != 1 || rows_of(x) * bytes > SMALL_MATRIX_BYTES) return;
    for (int64_t row = 0; row < rows_of(x); row++)
        for (int64_t at = 0; at < bytes; at += LINE_BYTES)
            __builtin_prefetch((const char *)m.data + row * m.row_stride * size + at);
}

static void attention_task(void *context, int64_t task, int worker) {
    const attention_job *job = context;
    const op_call *call = job->call;
    tn_tensor *const *in = call->inputs;
    const int64_t index = task / job->runs;
    const int64_t first = task % job->runs * job->task_queries;
    const int64_t end = least(rows_of(in[QUERIES]), first + job->task_queries);
    const int64_t keys = rows_of(in[KEYS]);
    const int64_t seen = job->sizes.causal ? least(keys, end) : keys;
    for (size_t i = 0; is_backward(call) && i < call->count; i++) prefetch_head(in[i], index);
    attention_head head = job->sizes;
    head.first = (size_t)first;
    head.end = (size_t)end;
    head.queries = rows_for_kernel(job, worker, QUERIES, index, first, end);
    head.keys = rows_for_kernel(job, worker, KEYS, index, 0, seen);
    head.values = rows_for_kernel(job, worker, VALUES, index, 0, seen);
    if (is_backward(call)) head.gradient = rows_for_kernel(job, worker, GRADIENT, index, 0, end);

    const int64_t out_columns = columns_of(in[is_backward(call) ? QUERIES : VALUES]);
    const int64_t counts[] = {(end - first) * out_columns, keys * columns_of(in[KEYS]),
                              keys * columns_of(in[VALUES])};
    int64_t starts[] = {(index * rows_of(in[QUERIES]) + first) * out_columns, 0, 0};
    if (is_backward(call)) {
        starts[KEYS] = in[QUERIES]->count + index * counts[KEYS];
        starts[VALUES] = in[QUERIES]->count + in[KEYS]->count + index * counts[VALUES];
    }
    void **outputs[] = {&head.out, &head.key_gradient, &head.value_gradient};
    const size_t output_count = is_backward(call) ? 3 : 1;
    for (size_t i = 0; i < output_count; i++)
        *outputs[i] = is_half(job->result) ? room_of(&job->wide, worker, call->count + i)
                                           : element_at(job->result, starts[i]);
    attention_kernel *kernel =
        *(attention_kernel *const *)kernel_slot(call->op, computing_dtype(call->dtype));
    kernel(&head, job->scratch + (size_t)worker * job->scratch_bytes);
    for (size_t i = 0; is_half(job->result) && i < output_count; i++)
        narrow_part(job->result, starts[i], counts[i], *outputs[i]);
}

static tn_status open_staging(attention_job *job, int workers) {
    const op_call *call = job->call;
    const tn_tensor *queries = call->inputs[QUERIES];
    const tn_tensor *values = call->inputs[VALUES];
    if (!is_half(queries)) return TN_OK;
    /* This is at most the count of an operand or the result. */
    const int64_t rows = most(least(rows_of(queries), job->task_queries), rows_of(values));
    const int64_t largest = rows * most(columns_of(queries), columns_of(values));
    return open_rooms(call, workers, call->count + (is_backward(call) ? 3 : 1), largest,
                      &job->wide);
}

static tn_status run_attention(const op_call *call, tn_tensor *result) {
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
                               QUERY_BLOCK * dtype_size(computing_dtype(call->dtype)),
                               &job.scratch_bytes) ||
        __builtin_add_overflow(job.scratch_bytes, PRODUCT_SCRATCH_BYTES, &job.scratch_bytes))
        job.scratch_bytes = SIZE_MAX;
    job.scratch =
        memory_allocate_array(call->thread, (size_t)workers, job.scratch_bytes, call->name);
    if (!job.scratch) return call->thread->error;
    const tn_status status = open_staging(&job, workers);
    if (!status) pool_run(workers, tasks, attention_task, &job);
    memory_free(call->thread, job.scratch);
    memory_free(call->thread, job.wide.data);
    return status;
}

const op_form attention_form = {
    .infer = infer_attention, .run = run_attention, .attribute_bytes = sizeof(unsigned)};

tn_tensor *tn_attention(tn_tensor *queries, tn_tensor *keys, tn_tensor *values, unsigned flags) {
    return DISPATCH(OP_attention, &flags, queries, keys, values);
}

tn_tensor *attention_backward(tn_tensor *queries, tn_tensor *keys, tn_tensor *values,
                              tn_tensor *gradient, unsigned flags) {
    return DISPATCH(OP_attention_backward, &flags, queries, keys, values, gradient);
}
