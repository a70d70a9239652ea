/* The sum of a list. A kernel adds up to four terms, so a longer list is a tree of such sums, taken
 * one block of elements at a time so that the partial sums stay in the cache. */
#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/core/dispatch.h"
#include "runtime/engines/iterator.h"
#include "runtime/engines/move.h"

enum { FAN_IN = 4 };

/* A block is a stretch of one axis, with all of the axes after it. */
typedef struct {
    const op_call *call;
    tn_tensor *result;
    bool flat;      /* every input is contiguous, so that one axis will do */
    tn_shape shape; /* of the result, or that one axis */
    int64_t axis, stretch, stretches;
    int64_t partial_bytes, scratch_bytes; /* of one partial sum, and of one worker's */
    char *scratch;
} summation;

typedef struct {
    int64_t start[TN_MAX_RANK];
    tn_shape shape;
    int64_t packed_strides[TN_MAX_RANK];
} block;

/* out = the sum of job->operands from the second on. */
static void add_operands(iteration *job, tn_dtype dtype) {
    const arithmetic_kernels *kernels = &arithmetic_slots[computing_dtype(dtype)];
    const int terms = job->count - 1;
    job->kernel = terms == 2 ? kernels->add : terms == 3 ? kernels->add_three : kernels->add_four;
    job->attributes = NULL;
    job->cost = terms / 2;
    iterate(job);
}

static iterator_operand block_of(const summation *s, const block *b, const tn_tensor *x,
                                 staging how) {
    const int64_t *strides = s->flat ? b->packed_strides : x->strides;
    int64_t offset = 0;
    for (int64_t i = 0; i <= s->axis; i++) offset += b->start[i] * strides[i];
    return (iterator_operand){element_at(x, offset), &b->shape, strides, x->contiguous, how};
}

/* The terms under each branch of a tree of `count`. */
static size_t branch_size(size_t count) {
    size_t size = 1;
    while (size * FAN_IN < count) size *= FAN_IN;
    return size;
}

static void sum_tree(const summation *s, const block *b, tn_tensor *const *terms, size_t count,
                     iterator_operand out, char *scratch) {
    const tn_dtype dtype = s->call->dtype;
    const size_t size = branch_size(count);
    iteration job;
    job.operands[0] = out;
    job.count = 1;
    for (size_t first = 0; first < count; first += size) {
        iterator_operand *branch = &job.operands[job.count++];
        const size_t under = count - first < size ? count - first : size;
        if (under == 1) {
            *branch = block_of(s, b, terms[first], staging_in(dtype));
            continue;
        }
        *branch = (iterator_operand){scratch, &b->shape, b->packed_strides, true,
                                     staging_as_is(computing_dtype(dtype))};
        scratch += s->partial_bytes;
        sum_tree(s, b, terms + first, under, *branch, scratch);
    }
    add_operands(&job, dtype);
}

static void sum_block(void *context, int64_t task, int worker) {
    const summation *s = context;
    block b = {.shape = s->shape};
    b.start[s->axis] = task % s->stretches * s->stretch;
    b.shape.dims[s->axis] = least(s->stretch, s->shape.dims[s->axis] - b.start[s->axis]);
    for (int64_t i = s->axis - 1, rest = task / s->stretches; i >= 0; rest /= s->shape.dims[i--]) {
        b.start[i] = rest % s->shape.dims[i];
        b.shape.dims[i] = 1;
    }
    for (int64_t i = 0; i < b.shape.rank; i++)
        b.packed_strides[i] = dims_product(&b.shape, i + 1, b.shape.rank);
    sum_tree(s, &b, s->call->inputs, s->call->count,
             block_of(s, &b, s->result, staging_out(s->call->dtype)),
             s->scratch + worker * s->scratch_bytes);
}

static summation plan_blocks(const op_call *call, tn_tensor *result) {
    summation s = {.call = call, .result = result, .flat = true};
    for (size_t i = 0; i < call->count; i++) s.flat = s.flat && call->inputs[i]->contiguous;
    s.shape = s.flat ? tn_shape_vector(result->count) : result->shape;
    const int64_t size = (int64_t)dtype_size(computing_dtype(call->dtype));
    int64_t slice_bytes = size;
    for (s.axis = s.shape.rank - 1;
         s.axis > 0 && s.shape.dims[s.axis] <= tuned_add_n_block_bytes / slice_bytes;)
        slice_bytes *= s.shape.dims[s.axis--];
    s.stretch = least(tuned_add_n_block_bytes / slice_bytes, s.shape.dims[s.axis]);
    s.stretches = divide_up(s.shape.dims[s.axis], s.stretch);
    s.partial_bytes = round_up(s.stretch * slice_bytes, MEMORY_ALIGNMENT);
    for (size_t under = branch_size(call->count); under > 1; under /= FAN_IN)
        s.scratch_bytes += FAN_IN * s.partial_bytes;
    return s;
}

static tn_status sum_in_blocks(const op_call *call, tn_tensor *result) {
    summation s = plan_blocks(call, result);
    const int workers = pool_workers((double)tensor_bytes(result) / 8 * (double)call->count);
    s.scratch =
        memory_allocate_array(call->thread, (size_t)workers, (size_t)s.scratch_bytes, call->name);
    if (!s.scratch) return TN_ERROR_MEMORY;
    pool_run(workers, dims_product(&s.shape, 0, s.axis) * s.stretches, sum_block, &s);
    memory_free(call->thread, s.scratch);
    return TN_OK;
}

static void sum_at_once(const op_call *call, tn_tensor *result) {
    iteration job;
    job.count = 1 + (int)call->count;
    job.operands[0] = whole_tensor(result, staging_out(call->dtype));
    for (size_t i = 0; i < call->count; i++)
        job.operands[1 + i] = whole_tensor(call->inputs[i], staging_in(call->dtype));
    add_operands(&job, call->dtype);
}

static tn_status run_add_n(const op_call *call, tn_tensor *result) {
    if (result->count == 0) return TN_OK;
    if (call->count > FAN_IN) return sum_in_blocks(call, result);
    if (call->count == 1)
        convert_tensor(result, call->inputs[0]);
    else
        sum_at_once(call, result);
    return TN_OK;
}

static tn_status infer_add_n(const op_call *call, op_result *result) {
    result->shape = call->inputs[0]->shape;
    for (size_t i = 1; i < call->count; i++)
        if (!same_shape(&result->shape, &call->inputs[i]->shape))
            return fail(call->name, TN_ERROR_SHAPE,
                        "input 0 is %s and input %zu is %s: shapes differ",
                        SHAPE_TEXT(result->shape), i, SHAPE_TEXT(call->inputs[i]->shape));
    return TN_OK;
}

const op_form add_n_form = {.infer = infer_add_n, .run = run_add_n};

tn_tensor *tn_add_n(tn_tensor *const *inputs, size_t count) {
    return check_list("add_n", inputs, count) ? NULL : dispatch(OP_add_n, inputs, count, NULL);
}

tn_tensor *tn_accumulate_n(tn_tensor *const *inputs, size_t count, tn_shape shape) {
    if (check_list("accumulate_n", inputs, count)) return NULL;
    if (!tn_shape_compatible(shape, inputs[0]->shape))
        return REFUSE("accumulate_n", TN_ERROR_SHAPE, "an input of %s does not fit %s",
                      SHAPE_TEXT(inputs[0]->shape), SHAPE_TEXT(shape));
    composite c;
    composite_begin(&c, "accumulate_n");
    return composite_end(&c, dispatch(OP_add_n, inputs, count, NULL));
}
