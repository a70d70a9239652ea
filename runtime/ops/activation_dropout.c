/* Element i takes the 32 random bits at its own position after the counter, in any dtype. */
#include <math.h>

#include "runtime/base/pool.h"
#include "runtime/core/observer.h"
#include "runtime/engines/widening.h"
#include "runtime/ops/activation.h"

enum { TASK_ELEMENTS = 4 * DROPOUT_BLOCK };

typedef struct {
    const op_call *call;
    tn_tensor *result;
} dropout_job;

static uint64_t blocks_for(int64_t count) {
    return (uint64_t)round_up(count, RANDOM_GROUP) / (RANDOM_BLOCK_BYTES / sizeof(uint32_t));
}

static tn_status infer_dropout(const op_call *call, op_result *result) {
    const double probability = ((const dropout_attributes *)call->attributes)->probability;
    result->shape = call->inputs[0]->shape;
    if (probability >= 0 && probability <= 1) return TN_OK;
    return fail(call->name, TN_ERROR_RANGE, "the probability %g is not in [0, 1]", probability);
}

static void dropout_task(void *context, int64_t task, int worker) {
    (void)worker;
    const dropout_job *job = context;
    const dropout_attributes *how = job->call->attributes;
    const int64_t first = task * TASK_ELEMENTS;
    const int64_t count = least(TASK_ELEMENTS, job->result->count - first);
    _Alignas(64) uint32_t bits[TASK_ELEMENTS];
    const prefetch_hint operands =
        hint_after(element_at(job->call->inputs[0], first), NULL, element_at(job->result, first),
                   dtype_size(job->result->dtype), 0);
    if (!how->repeats)
        random_slots[TN_U32].bits(bits, blocks_for(count), how->rng.seed,
                                  how->rng.counter + blocks_for(first), &operands);
    _Alignas(64) uint8_t unsaved[TASK_ELEMENTS / 8];
    void *choices = job->call->count > 1 ? element_at(job->call->inputs[1], first / 8) : unsaved;
    _Alignas(64) float wide[TASK_ELEMENTS];
    void *room = job->result->dtype == job->call->dtype ? NULL : wide;
    activation_slots[job->call->dtype].dropout(
        &(dropout_run){.out = room ? room : element_at(job->result, first),
                       .x = widen_part(job->call->inputs[0], first, count, room),
                       .bits = how->repeats ? NULL : bits,
                       .choices = choices,
                       .count = (size_t)count,
                       .threshold = (uint32_t)round(how->probability * 0x1p31),
                       .scale = how->probability < 1 ? 1 / (1 - how->probability) : 0});
    narrow_part(job->result, first, count, room);
}

static tn_status drop_elements(const op_call *call, tn_tensor *result) {
    const bool repeats = ((const dropout_attributes *)call->attributes)->repeats;
    pool_run(pool_workers((double)result->count * (repeats ? 1 : call->op->cost)),
             divide_up(result->count, TASK_ELEMENTS), dropout_task, &(dropout_job){call, result});
    return TN_OK;
}

static tn_status run_dropout(const op_call *call, tn_tensor *result) {
    return run_in_parts(call, result, ALL_INPUTS, drop_elements);
}

const op_form dropout_form = {
    .infer = infer_dropout, .run = run_dropout, .attribute_bytes = sizeof(dropout_attributes)};

tn_tensor *tn_dropout(tn_tensor *x, double probability, tn_rng *rng) {
    STANDARD_FLOAT_MODE;
    if (check_dense("dropout", x)) return NULL;
    if (!rng) return REFUSE("dropout", TN_ERROR_ARGUMENT, "the stream is NULL");
    const dropout_attributes how = {*rng, probability, false};
    /* A tape keeps a bit for each element, which is faster than drawing again. */
    thread_state *thread = current_thread();
    const bool saves = is_observed(thread);
    const tn_shape bytes = TN_SHAPE(divide_up(x->count, DROPOUT_BLOCK) * (DROPOUT_BLOCK / 8));
    tn_tensor *inputs[] = {x, saves ? tensor_new(thread, TN_U8, &bytes, "dropout") : NULL};
    tn_tensor *result = dispatch(OP_dropout, inputs, saves ? 2 : 1, &how);
    tensor_drop(thread, inputs[1]);
    if (result) rng->counter += blocks_for(result->count);
    return result;
}

tn_tensor *repeat_dropout(tn_tensor *x, tn_tensor *choices, double probability) {
    return DISPATCH(OP_dropout, (&(dropout_attributes){{0, 0}, probability, true}), x, choices);
}
