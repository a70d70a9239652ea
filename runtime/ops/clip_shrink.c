/* Scaling by a clip_factor, with which all norm clipping ends. */
#include <float.h>
#include <math.h>

#include "runtime/base/element.h"
#include "runtime/base/pool.h"
#include "runtime/core/dispatch.h"
#include "runtime/engines/bypass.h"
#include "runtime/engines/iterator.h"
#include "runtime/engines/list_pieces.h"
#include "runtime/ops/clip.h"

/* A factor below the normal range is split into a fraction and a power of two. */
typedef struct {
    double fraction, power;
} split_factor;

static split_factor factor_for(tn_dtype computing, double limit, double norm, double divisor) {
    const bool single = computing == TN_F32;
    const double n = norm / divisor;
    if (!isfinite(norm)) return (split_factor){NAN, 1};
    if ((single ? (float)n : n) <= limit) return (split_factor){1, 1};
    if (limit == 0 || limit / n >= (single ? FLT_MIN : DBL_MIN))
        return (split_factor){limit / n, 1};
    const long double factor = (long double)limit * divisor / norm;
    const double power = fmax(ldexp(2, ilogbl(factor)), single ? FLT_TRUE_MIN : DBL_TRUE_MIN);
    return (split_factor){(double)(factor / power), power};
}

static void set_element(void *elements, tn_dtype computing, int64_t at, double value) {
    if (computing == TN_F32)
        ((float *)elements)[at] = (float)value;
    else
        ((double *)elements)[at] = value;
}

/* A clip_factor, worked out for each norm in the computing dtype. */
typedef struct {
    const tn_tensor *norm; /* for its shape and strides */
    tn_dtype dtype;
    void *fractions, *powers; /* one block */
    map_kernel *kernel;
    int inputs; /* of the kernel: the powers are left out if all are 1 */
} multipliers;

static bool find_multipliers(thread_state *thread, const clip_factor *factor, multipliers *m) {
    const tn_tensor *norm = m->norm = factor->norm;
    const double limit = element_to_double(factor->limit->dtype, factor->limit->data);
    const double *norms = norm->data;
    const double *divisors = factor->divisor->data;
    m->dtype = computing_dtype(factor->limit->dtype);
    const size_t bytes = (size_t)norm->count * dtype_size(m->dtype);
    m->fractions = memory_allocate(thread, 2 * bytes, op_table[OP_shrink].name);
    if (!m->fractions) return false;
    m->powers = (char *)m->fractions + bytes;
    bool split = false;
    for (int64_t i = 0; i < norm->count; i++) {
        const split_factor f =
            factor_for(m->dtype, limit, norms[i], divisors[factor->divisor->count > 1 ? i : 0]);
        set_element(m->fractions, m->dtype, i, f.fraction);
        set_element(m->powers, m->dtype, i, f.power);
        split |= f.power != 1;
    }
    m->kernel = split ? clip_slots[m->dtype].multiply_twice : arithmetic_slots[m->dtype].multiply;
    m->inputs = split ? 3 : 2;
    return true;
}

static void multiply(tn_tensor *result, const tn_tensor *x, const multipliers *m) {
    const staging as_is = staging_as_is(m->dtype);
    iterate(
        &(iteration){.kernel = m->kernel,
                     .cost = op_table[OP_shrink].cost,
                     .count = 1 + m->inputs,
                     .operands = {whole_tensor(result, staging_out(x->dtype)),
                                  whole_tensor(x, staging_in(x->dtype)),
                                  {m->fractions, &m->norm->shape, m->norm->strides, true, as_is},
                                  {m->powers, &m->norm->shape, m->norm->strides, true, as_is}}});
}

static tn_status infer_shrink(const op_call *call, op_result *result) {
    result->shape = call->inputs[0]->shape;
    return TN_OK;
}

static tn_status run_shrink(const op_call *call, tn_tensor *result) {
    const clip_factor factor = {call->inputs[1], call->inputs[2], call->inputs[3]};
    multipliers m;
    if (!find_multipliers(call->thread, &factor, &m)) return TN_ERROR_MEMORY;
    multiply(result, call->inputs[0], &m);
    memory_free(call->thread, m.fractions);
    return TN_OK;
}

const op_form shrink_form = {.infer = infer_shrink, .run = run_shrink};

tn_tensor *shrink(tn_tensor *x, const clip_factor *factor) {
    return DISPATCH(OP_shrink, NULL, x, factor->limit, factor->norm, factor->divisor);
}

typedef struct {
    tn_tensor *const *inputs;
    tn_tensor **results;
    size_t count;
    multipliers by;
    list_pieces pieces;
    bool stream, fetch_result;
} list_job;

static void multiply_piece(void *context, int64_t task, int worker) {
    (void)worker;
    const list_job *job = context;
    const list_piece *piece = &job->pieces.at[task];
    job->by.kernel(&(map_run){
        .out = element_at(job->results[piece->tensor], piece->first),
        .in = {element_at(job->inputs[piece->tensor], piece->first), job->by.fractions,
               job->by.powers},
        .count = (size_t)piece->count,
        .gap = stream_gap(piece->count, (int64_t)dtype_size(job->by.dtype), MEMORY_STREAMS),
        .scalars = 6,
        .stream = job->stream,
        .fetch_result = job->fetch_result});
    if (job->stream) finish_streaming();
}

static bool multiply_all(thread_state *thread, list_job *job, const char *name) {
    const bool one_norm = job->by.norm->count == 1;
    job->pieces = cut_list(thread, job->inputs, one_norm ? job->count : 0, name);
    if (!job->pieces.at) return false;
    const int workers = pool_workers((double)job->pieces.elements);
    const int64_t bytes = 2 * job->pieces.elements * (int64_t)dtype_size(job->by.dtype);
    job->stream = bypasses_cache(bytes / 2, bytes / 2);
    job->fetch_result = !job->stream && should_fetch_result(bytes / workers);
    pool_run(workers, job->pieces.count, multiply_piece, job);
    memory_free(thread, job->pieces.at);
    for (size_t i = 0; i < job->count; i++)
        if (!one_norm || !goes_in_pieces(job->inputs[i]))
            multiply(job->results[i], job->inputs[i], &job->by);
    return true;
}

/* The steps of `dispatch`, each taken for the whole list before the next. */
tn_status shrink_each(tn_tensor **tensors, size_t count, const clip_factor *factor) {
    thread_state *thread = current_thread();
    const char *name = op_table[OP_shrink].name;
    list_job job = {.inputs = tensors, .count = count};
    if (find_multipliers(thread, factor, &job.by))
        job.results = memory_allocate_array(thread, count, sizeof(tn_tensor *), name);
    size_t made = 0;
    for (; job.results && made < count; made++) {
        const tn_tensor *x = tensors[made];
        job.results[made] = tensor_allocate(thread, x->dtype, &x->shape, tensor_bytes(x), name);
        if (!job.results[made]) break;
    }
    bool going = made == count && multiply_all(thread, &job, name);
    for (size_t i = 0; i < made; i++) {
        tn_tensor *const operands[] = {tensors[i], factor->limit, factor->norm, factor->divisor};
        if (going)
            tensors[i] = conclude_observed(thread, OP_shrink, operands, 4, NULL, job.results[i]);
        else
            tensor_drop(thread, job.results[i]);
        going = going && tensors[i];
    }
    memory_free(thread, job.results);
    memory_free(thread, job.by.fractions);
    return going ? TN_OK : thread->error;
}
