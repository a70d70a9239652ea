/* A step checks and allocates everything first, and only then writes. */
#include <math.h>

#include "runtime/dispatch.h"
#include "runtime/move.h"
#include "runtime/observer.h"
#include "runtime/overlap.h"
#include "runtime/pool.h"
#include "runtime/squares.h"

enum { TASK_ELEMENTS = 1 << 13, ADAM_COST = 4 };

typedef struct {
    tn_tensor *parameter;
    tn_tensor *mean, *mean_square; /* contiguous, in the computing dtype */
    tn_tensor *working, *gradient; /* the same, during a step */
} slot;

struct tn_optimizer {
    double learning_rate, beta1, beta2, epsilon;
    int64_t steps;
    size_t count;
    slot slots[];
};

static bool may_share_memory(const tn_tensor *a, const tn_tensor *b) {
    return a == b ||
           ((a->base == b->base || a->base->storage.borrowed || b->base->storage.borrowed) &&
            may_overlap(a, b));
}

static tn_status check_parameters(const char *name, tn_tensor *const *parameters, size_t count) {
    tn_status status = check_list(name, parameters, count);
    for (size_t i = 0; !status && i < count; i++) {
        status = check_writable(name, "a parameter", parameters[i]);
        if (!status)
            status = check_dtype(name, "a parameter", parameters[i]->dtype, DTYPES_DECIMAL);
        for (size_t j = 0; !status && j < i; j++)
            if (may_share_memory(parameters[i], parameters[j]))
                status = fail(
                    name, TN_ERROR_ARGUMENT,
                    "parameters %zu and %zu may share memory: their address ranges overlap", j, i);
    }
    return status;
}

static tn_tensor *zeroed_moment(thread_state *thread, const tn_tensor *parameter,
                                const char *name) {
    tn_tensor *moment =
        tensor_new(thread, computing_dtype(parameter->dtype), &parameter->shape, name);
    if (moment) zero_tensor(moment);
    return moment;
}

tn_optimizer *tn_adam(tn_tensor *const *parameters, size_t count, double learning_rate) {
    if (check_parameters("adam", parameters, count)) return NULL;
    if (!(learning_rate >= 0 && learning_rate <= 1e30)) /* so that a step size fits f32 */
        return REFUSE("adam", TN_ERROR_RANGE, "the learning rate is %g, not from 0 to 1e30",
                      learning_rate);
    thread_state *thread = current_thread();
    tn_optimizer *adam = memory_allocate(thread, sizeof *adam + count * sizeof(slot), "adam");
    if (!adam) return NULL;
    *adam = (tn_optimizer){learning_rate, 0.9, 0.999, 1e-8, 0, 0};
    while (adam->count < count) {
        slot *own = &adam->slots[adam->count];
        *own = (slot){.parameter = tensor_retain(parameters[adam->count++])};
        own->mean = zeroed_moment(thread, own->parameter, "adam");
        own->mean_square = own->mean ? zeroed_moment(thread, own->parameter, "adam") : NULL;
        if (!own->mean_square) {
            tn_optimizer_free(adam);
            return NULL;
        }
    }
    return adam;
}

void tn_optimizer_free(tn_optimizer *optimizer) {
    if (!optimizer) return;
    thread_state *thread = current_thread();
    for (size_t i = 0; i < optimizer->count; i++) {
        tensor_drop(thread, optimizer->slots[i].parameter);
        tensor_drop(thread, optimizer->slots[i].mean);
        tensor_drop(thread, optimizer->slots[i].mean_square);
    }
    memory_free(thread, optimizer);
}

static const char step_name[] = "optimizer_step";

static tn_status check_gradient(thread_state *thread, const tn_tensor *parameter,
                                const tn_tensor *gradient, size_t index) {
    tn_status status = check_dense(step_name, gradient);
    if (status) return status;
    if (!same_shape(&gradient->shape, &parameter->shape))
        return fail(step_name, TN_ERROR_SHAPE, "gradient %zu is %s, and its parameter %s", index,
                    SHAPE_TEXT(gradient->shape), SHAPE_TEXT(parameter->shape));
    if (gradient->dtype != parameter->dtype)
        return fail(step_name, TN_ERROR_DTYPE, "gradient %zu is %s, and its parameter %s", index,
                    dtypes[gradient->dtype].name, dtypes[parameter->dtype].name);
    long double squares = 0;
    status = add_squares(thread, gradient, &squares, step_name);
    return status || isfinite(squares)
               ? status
               : fail(step_name, TN_ERROR_RANGE, "gradient %zu is not finite", index);
}

/* Whether the step might change `gradient` before it is read. */
static bool is_written_by_step(const tn_optimizer *optimizer, tn_tensor *gradient) {
    if (is_sole_owner(gradient)) return false;
    for (size_t i = 0; i < optimizer->count; i++)
        if (may_overlap(optimizer->slots[i].parameter, gradient)) return true;
    return false;
}

static tn_status prepare_slot(thread_state *thread, tn_optimizer *optimizer, size_t index,
                              tn_tensor *gradient) {
    slot *own = &optimizer->slots[index];
    tn_status status = check_gradient(thread, own->parameter, gradient, index);
    if (status) return status;
    const tn_dtype wide = own->mean->dtype;
    own->gradient = is_written_by_step(optimizer, gradient)
                        ? copy_as(thread, gradient, wide, step_name)
                        : contiguous_as(thread, gradient, wide, step_name);
    own->working = own->gradient ? contiguous_as(thread, own->parameter, wide, step_name) : NULL;
    return own->working ? TN_OK : TN_ERROR_MEMORY;
}

typedef struct {
    const slot *own;
    const adam_settings *settings;
} update_job;

static void update_task(void *context, int64_t task, int worker) {
    (void)worker;
    const update_job *job = context;
    const slot *own = job->own;
    const int64_t first = task * TASK_ELEMENTS;
    const adam_run run = {element_at(own->working, first), element_at(own->mean, first),
                          element_at(own->mean_square, first), element_at(own->gradient, first),
                          (size_t)least(TASK_ELEMENTS, own->working->count - first)};
    optimizer_slots[own->working->dtype].adam(&run, job->settings);
}

static void update(thread_state *thread, tn_optimizer *adam) {
    const double steps = (double)++adam->steps;
    const double correction = sqrt(-expm1(steps * log(adam->beta2)));
    const adam_settings settings = {adam->beta1, adam->beta2,
                                    adam->learning_rate * correction /
                                        -expm1(steps * log(adam->beta1)),
                                    adam->epsilon * correction};
    for (const slot *own = adam->slots; own < adam->slots + adam->count; own++) {
        const int64_t count = own->parameter->count;
        announce_write(thread, own->parameter);
        pool_run(pool_workers((double)count * ADAM_COST), divide_up(count, TASK_ELEMENTS),
                 update_task, &(update_job){own, &settings});
        if (own->working != own->parameter) convert_tensor(own->parameter, own->working);
    }
}

tn_status tn_optimizer_step(tn_optimizer *optimizer, tn_tensor *const *gradients, size_t count) {
    if (!optimizer)
        return tn_error_code() ? tn_error_code()
                               : fail(step_name, TN_ERROR_ARGUMENT, "the optimizer is NULL");
    if (count != optimizer->count)
        return fail(step_name, TN_ERROR_ARGUMENT, "%zu gradients for %zu parameters", count,
                    optimizer->count);
    thread_state *thread = current_thread();
    span_begin(thread);
    size_t bytes = 0;
    tn_status status = check_list(step_name, gradients, count);
    for (size_t i = 0; !status && i < count; i++)
        status = prepare_slot(thread, optimizer, i, gradients[i]);
    if (!status) update(thread, optimizer);
    for (slot *own = optimizer->slots; own < optimizer->slots + count; own++) {
        bytes += 7 * tensor_bytes(own->mean); /* four arrays read, three written */
        tensor_drop(thread, own->working);
        tensor_drop(thread, own->gradient);
        own->working = own->gradient = NULL;
    }
    span_end(thread, step_name, status ? 0 : bytes);
    return status;
}
