/* The two products behind sparse matmul and its gradients. Each output element is summed by one
 * task, in the order of the entries, so the thread count changes no bit. */
#include "runtime/base/pool.h"
#include "runtime/engines/move.h"
#include "runtime/engines/segments/csr_form.h"
#include "runtime/engines/segments/segments.h"
#include "runtime/ops/layouts.h"
#include "runtime/ops/sparse.h"

enum { MOST_TASKS = 512, WORK_PER_ENTRY = 8 };

/* The value operands and the result, contiguous and in the computing dtype. */
typedef struct {
    tn_tensor *first, *dense, *out;
    const sparse_kernels *kernels;
    size_t width;
    bool is_complex;
    int workers;
    int64_t tasks;
} workspace;

static tn_status run_widened(const op_call *call, tn_tensor *result,
                             tn_status (*run)(const op_call *call, const workspace *w)) {
    if (!call->inputs[0]->count || !call->inputs[3]->count || !result->count) {
        zero_tensor(result);
        return TN_OK;
    }
    thread_state *thread = call->thread;
    const tn_dtype wide = computing_dtype(call->dtype);
    workspace w = {.first = contiguous_as(thread, call->inputs[0], wide, call->name),
                   .dense = contiguous_as(thread, call->inputs[3], wide, call->name),
                   .out = wide == call->dtype
                              ? tensor_retain(result)
                              : tensor_new(thread, wide, &result->shape, call->name),
                   .kernels = &sparse_slots[part_dtype(wide)],
                   .is_complex = dtype_in(wide, DTYPES_COMPLEX)};
    w.width = (size_t)call->inputs[3]->shape.dims[1] * (w.is_complex ? 2 : 1);
    const double work =
        (double)result->count + (double)call->inputs[1]->count * (double)(w.width + WORK_PER_ENTRY);
    w.workers = pool_workers(work);
    w.tasks = work / 2 / WORK_PER_THREAD < MOST_TASKS ? (int64_t)(work / 2 / WORK_PER_THREAD) + 1
                                                      : MOST_TASKS;
    const tn_status status = w.first && w.dense && w.out ? run(call, &w) : thread->error;
    if (!status && w.out != result) convert_tensor(result, w.out);
    tensor_drop(thread, w.first);
    tensor_drop(thread, w.dense);
    tensor_drop(thread, w.out);
    return status;
}

typedef struct {
    const workspace *w;
    compressed_product product;
} product_job;

/* Tasks get equal shares of the rows and entries together. */
static int64_t first_row_of(const product_job *job, int64_t task) {
    const int64_t *starts = job->product.starts;
    int64_t low = 0;
    int64_t high = job->w->out->shape.dims[0];
    const int64_t before = divide_up(high + starts[high], job->w->tasks) * task;
    while (low < high) {
        const int64_t middle = low + (high - low) / 2;
        if (middle + starts[middle] < before)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void multiply_rows(void *context, int64_t task, int worker) {
    (void)worker;
    const product_job *job = context;
    job->w->kernels->multiply(&job->product, first_row_of(job, task), first_row_of(job, task + 1));
}

/* A reference to the dense operand. If each row is read many times, that is worth a copy whose rows
 * touch fewer cache lines. */
static tn_tensor *with_aligned_rows(const op_call *call, const workspace *w) {
    enum { LEAST_READS = 8, ALIGNMENT = LINE_BYTES / 2 };
    const tn_shape *shape = &w->dense->shape;
    const int64_t size = (int64_t)dtype_size(w->dense->dtype);
    const int64_t bytes = shape->dims[1] * size;
    if (bytes % ALIGNMENT == 0 || bytes < ALIGNMENT ||
        w->first->count / LEAST_READS < shape->dims[0])
        return tensor_retain(w->dense);
    const tn_shape wider = TN_SHAPE(shape->dims[0], round_up(bytes, ALIGNMENT) / size);
    tn_tensor *padded = tensor_new(call->thread, w->dense->dtype, &wider, call->name);
    const staging as_is = staging_as_is(w->dense->dtype);
    if (padded)
        copy_elements((iterator_operand){padded->data, shape, padded->strides, false, as_is},
                      whole_tensor(w->dense, as_is));
    return padded;
}

static tn_status multiply_sorted(const op_call *call, const workspace *w, const csr_form *form,
                                 const void *values) {
    tn_tensor *dense = with_aligned_rows(call, w);
    if (!dense) return TN_ERROR_MEMORY;
    const int64_t bytes = (int64_t)tensor_bytes(dense);
    const int64_t row_bytes = bytes / dense->shape.dims[0];
    /* An entry with a single line to read takes so little time that prefetches need a longer lead.
     */
    const size_t ahead = prefetch_distance(bytes, row_bytes) * (row_bytes <= LINE_BYTES ? 3 : 1);
    product_job job = {w,
                       {.out = w->out->data,
                        .values = values,
                        .dense = dense->data,
                        .starts = form->starts,
                        .columns = form->columns,
                        .entries = (size_t)w->first->count,
                        .width = w->width,
                        .dense_stride = (size_t)dense->shape.dims[1] * (w->is_complex ? 2 : 1),
                        .prefetch_distance = ahead,
                        .is_complex = w->is_complex}};
    pool_run(w->workers, w->tasks, multiply_rows, &job);
    tensor_drop(call->thread, dense);
    return TN_OK;
}

static tn_status multiply(const op_call *call, const workspace *w) {
    csr_form *unkept = NULL;
    const csr_form *form =
        csr_form_of(call, call->inputs[1], call->inputs[2], w->out->shape.dims[0], &unkept);
    if (!form) return TN_ERROR_MEMORY;
    void *sorted =
        form->order ? memory_allocate(call->thread, tensor_bytes(w->first), call->name) : NULL;
    const void *values = form->order ? sorted : w->first->data;
    if (sorted) list_in_order(form, sorted, w->first);
    const tn_status status = values ? multiply_sorted(call, w, form, values) : TN_ERROR_MEMORY;
    memory_free(call->thread, sorted);
    memory_free(call->thread, unkept);
    return status;
}

typedef struct {
    const workspace *w;
    product_samples samples;
} sample_job;

static void sample_share(void *context, int64_t task, int worker) {
    (void)worker;
    const sample_job *job = context;
    const int64_t count = job->w->out->count;
    const int64_t share = divide_up(count, job->w->tasks);
    job->w->kernels->sample(&job->samples, task * share, least((task + 1) * share, count));
}

static tn_status sample(const op_call *call, const workspace *w) {
    sample_job job = {w,
                      {w->out->data, w->first->data, w->dense->data, call->inputs[1]->data,
                       call->inputs[2]->data, call->inputs[1]->strides[0], w->width,
                       w->is_complex}};
    pool_run(w->workers, w->tasks, sample_share, &job);
    return TN_OK;
}

static tn_status infer_sparse_product(const op_call *call, op_result *result) {
    result->shape = TN_SHAPE(*(const int64_t *)call->attributes, call->inputs[3]->shape.dims[1]);
    return TN_OK;
}

static tn_status infer_sampled_product(const op_call *call, op_result *result) {
    result->shape = call->inputs[1]->shape;
    return TN_OK;
}

static tn_status run_sparse_product(const op_call *call, tn_tensor *result) {
    return run_widened(call, result, multiply);
}

static tn_status run_sampled_product(const op_call *call, tn_tensor *result) {
    return run_widened(call, result, sample);
}

const op_form sparse_product_form = {
    .infer = infer_sparse_product, .run = run_sparse_product, .attribute_bytes = sizeof(int64_t)};
const op_form sampled_product_form = {.infer = infer_sampled_product, .run = run_sampled_product};

tn_tensor *sparse_product(tn_tensor *values, tn_tensor *rows, tn_tensor *columns, tn_tensor *dense,
                          int64_t height) {
    return DISPATCH(OP_sparse_product, &height, values, rows, columns, dense);
}

tn_tensor *sampled_product(tn_tensor *a, tn_tensor *rows, tn_tensor *columns, tn_tensor *b) {
    return DISPATCH(OP_sampled_product, NULL, a, rows, columns, b);
}
