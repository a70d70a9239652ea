/* A step checks and allocates everything first, and only then writes. The values of all gradients
 * are cut into one list of tasks, which the pool runs twice: to look, and to update. */
#include <math.h>
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/core/observer.h"
#include "runtime/engines/move.h"
#include "runtime/ops/layouts.h"
#include "runtime/optimizer/optimizer.h"

/* Each element is updated by itself, so the cuts change no bit. */
enum { TASKS_PER_WORKER = 8 };
enum { STAGED_ELEMENTS = 1 << 10, UPDATE_COST = 4 };

static const char name[] = "optimizer_step";

static tn_status check_gradient(const tn_tensor *parameter, const tn_tensor *gradient,
                                size_t index) {
    if (gradient->layout == TN_PACKED) return check_dense(name, gradient);
    if (gradient->layout == TN_SPARSE)
        return fail(name, TN_ERROR_DTYPE,
                    "gradient %zu is sparse, not dense or indexed slices; convert with tn_to_dense",
                    index);
    if (!same_shape(&gradient->shape, &parameter->shape))
        return fail(name, TN_ERROR_SHAPE, "gradient %zu is %s, and its parameter %s", index,
                    SHAPE_TEXT(gradient->shape), SHAPE_TEXT(parameter->shape));
    if (gradient->dtype != parameter->dtype)
        return fail(name, TN_ERROR_DTYPE, "gradient %zu is %s, and its parameter %s", index,
                    dtypes[gradient->dtype].name, dtypes[parameter->dtype].name);
    return TN_OK;
}

/* Whether the step might change `gradient` before it is read. */
static bool is_written_by_step(const tn_optimizer *optimizer, tn_tensor *gradient) {
    return !is_sole_owner(gradient) && find_overlap(optimizer, gradient);
}

/* A reference to equal slices without repeats, or NULL after an error. */
static tn_tensor *merged(thread_state *thread, tn_tensor *slices) {
    composite c;
    composite_begin_on(thread, &c, name);
    tn_tensor *result = merge_repeats(slices);
    if (result) tensor_retain(result);
    composite_end(&c, NULL);
    return result;
}

static tn_status prepare_slot(thread_state *thread, tn_optimizer *optimizer, size_t index,
                              tn_tensor *gradient) {
    const tn_tensor *parameter = optimizer->slots[index].parameter;
    slot_step *step = &optimizer->slots[index].step;
    const tn_status status = check_gradient(parameter, gradient, index);
    if (status) return status;
    if (gradient->layout == TN_INDEXED_SLICES)
        gradient = step->held = merged(thread, gradient);
    else if (!gradient->contiguous || is_written_by_step(optimizer, gradient))
        gradient = step->held = copy_as(thread, gradient, gradient->dtype, name);
    if (!gradient) return thread->error;
    step->values = stored_values(gradient);
    step->rows = gradient->layout == TN_DENSE ? NULL : gradient->indices->data;
    atomic_init(&step->is_not_finite, false);
    if (parameter->contiguous) return TN_OK;
    step->packed = tensor_new(thread, parameter->dtype, &step->values->shape, name);
    return step->packed ? TN_OK : TN_ERROR_MEMORY;
}

/* Positions among the values of one gradient. */
typedef struct {
    slot *own;
    int64_t first, end;
} task_range;

static task_range range_of(tn_optimizer *optimizer, int64_t task) {
    slot *own = optimizer->slots;
    for (size_t left = optimizer->count; left > 1; left -= left / 2)
        if (own[left / 2].step.first_task <= task) own += left / 2;
    const int64_t first = (task - own->step.first_task) * optimizer->task_elements;
    return (task_range){own, first,
                        least(first + optimizer->task_elements, own->step.values->count)};
}

static bool halves_are_finite(const tn_tensor *values, int64_t first, int64_t end) {
    _Alignas(64) float wide[STAGED_ELEMENTS];
    for (int64_t at = first; at < end; at += STAGED_ELEMENTS) {
        const size_t count = (size_t)least(STAGED_ELEMENTS, end - at);
        convert_run(widening_kernel(values->dtype), wide, element_at(values, at), count);
        if (!optimizer_slots[TN_F32].all_finite(wide, count)) return false;
    }
    return true;
}

/* Each thread goes backwards through its share, so that its update starts on what it left in its
 * cache. */
static void look_task(void *context, int64_t task, int worker) {
    (void)worker;
    tn_optimizer *optimizer = context;
    const task_range range =
        range_of(optimizer, mirrored_in_share(optimizer->task_count, optimizer->workers, task));
    const tn_tensor *values = range.own->step.values;
    const bool finite =
        dtype_in(values->dtype, DTYPES_HALF)
            ? halves_are_finite(values, range.first, range.end)
            : optimizer_slots[values->dtype].all_finite(element_at(values, range.first),
                                                        (size_t)(range.end - range.first));
    if (!finite) range.own->step.is_not_finite = true;
}

/* An element that is no longer its master rounded has been written by the user. Only its value can
 * show that, since borrowed memory has no version. */
static void take_users_writes(tn_dtype dtype, float *master, const uint16_t *parameter,
                              size_t count) {
    _Alignas(64) uint16_t rounded[STAGED_ELEMENTS];
    _Alignas(64) float written[STAGED_ELEMENTS];
    convert_run(narrowing_kernel(dtype), rounded, master, count);
    if (memcmp(rounded, parameter, count * sizeof *rounded) == 0) return;
    convert_run(widening_kernel(dtype), written, parameter, count);
    for (size_t i = 0; i < count; i++)
        master[i] = rounded[i] == parameter[i] ? master[i] : written[i];
}

static void update_halves(tn_dtype dtype, update_kernel *kernel, update_run run, float *master,
                          const update_settings *settings) {
    _Alignas(64) float gradient[STAGED_ELEMENTS];
    take_users_writes(dtype, master, run.parameter, run.count);
    convert_run(widening_kernel(dtype), gradient, run.gradient, run.count);
    kernel(&(update_run){master, run.mean, run.mean_square, gradient, run.count}, settings);
    convert_run(narrowing_kernel(dtype), run.parameter, master, run.count);
}

/* Updates `count` elements from `place` on in the parameter, by the values from `at` on. */
static void update_elements(update_formula formula, const slot *own, int64_t place, int64_t at,
                            int64_t count) {
    const slot_step *step = &own->step;
    const tn_dtype dtype = own->parameter->dtype;
    const tn_tensor *mean = own->buffers[MEAN];
    const tn_tensor *mean_square = own->buffers[MEAN_SQUARE];
    const update_run run = {
        step->packed ? element_at(step->packed, at) : element_at(own->parameter, place),
        mean ? element_at(mean, place) : NULL, mean_square ? element_at(mean_square, place) : NULL,
        element_at(step->values, at), (size_t)count};
    if (dtype_in(dtype, DTYPES_HALF))
        update_halves(dtype, optimizer_slots[TN_F32].update[formula], run,
                      element_at(own->buffers[MASTER], place), &step->settings);
    else
        optimizer_slots[dtype].update[formula](&run, &step->settings);
}

static inline __attribute__((always_inline)) void prefetch_row(const tn_tensor *x, int64_t row,
                                                               int64_t width) {
    if (!x || !x->contiguous) return;
    const char *first = element_at(x, row * width);
    const int64_t bytes = least(width * (int64_t)dtype_size(x->dtype), tuned_step_bytes_ahead);
    for (int64_t at = 0; at < bytes; at += LINE_BYTES) __builtin_prefetch(first + at);
}

static void update_task(void *context, int64_t task, int worker) {
    (void)worker;
    tn_optimizer *optimizer = context;
    const task_range range = range_of(optimizer, task);
    const slot *own = range.own;
    const tn_tensor *values = own->step.values;
    const int64_t *rows = own->step.rows;
    const int64_t longest =
        dtype_in(values->dtype, DTYPES_HALF) ? STAGED_ELEMENTS : tuned_step_most_task_elements;
    for (int64_t at = range.first, count = 0; at < range.end; at += count) {
        int64_t place = at;
        count = least(range.end - at, longest);
        if (rows) {
            const int64_t width = values->strides[0];
            const int64_t coming =
                rows[least(at / width + tuned_step_rows_ahead, values->shape.dims[0] - 1)];
            prefetch_row(own->parameter, coming, width);
            for (int k = 0; k < BUFFER_COUNT; k++) prefetch_row(own->buffers[k], coming, width);
            place = rows[at / width] * width + at % width;
            count = least(count, width - at % width);
        }
        update_elements(optimizer->kind->formula, own, place, at, count);
    }
}

typedef enum { PACK, UNPACK } direction;

/* Copies between a strided parameter, or its listed rows, and their packed form. */
static void move_packed(const slot *own, direction way) {
    const tn_tensor *x = own->parameter;
    const tn_tensor *packed = own->step.packed;
    const int64_t *rows = own->step.rows;
    const int64_t skipped = rows != NULL;
    tn_shape shape = {x->shape.rank - skipped, {0}};
    for (int64_t i = 0; i < shape.rank; i++) shape.dims[i] = x->shape.dims[skipped + i];
    const staging as_is = staging_as_is(x->dtype);
    for (int64_t i = 0; i < (rows ? packed->shape.dims[0] : 1); i++) {
        const iterator_operand spread = {element_at(x, rows ? rows[i] * x->strides[0] : 0), &shape,
                                         x->strides + skipped, !shape.rank, as_is};
        const iterator_operand tight = {element_at(packed, i * packed->strides[0]), &shape,
                                        packed->strides + skipped, true, as_is};
        copy_elements(way == PACK ? tight : spread, way == PACK ? spread : tight);
    }
}

/* 1 - beta^steps, without cancellation. As beta^n < exp(n (beta - 1)), it ends up rounding to 1. */
static double total_weight(double beta, int64_t steps) {
    if ((double)steps * (1 - beta) > 38) return 1;
    return beta == 0 ? 1 : -expm1((double)steps * log(beta));
}

/* The settings of this step for a parameter whose factors are 1. */
static update_settings common_settings(const tn_optimizer *optimizer) {
    const double *set = optimizer->settings;
    update_settings s = {.rate = set[TN_LEARNING_RATE],
                         .momentum = set[TN_MOMENTUM],
                         .smoothing = set[TN_ALPHA],
                         .epsilon = set[TN_EPSILON],
                         .nesterov = set[TN_NESTEROV] != 0};
    if (optimizer->kind->decouples_decay)
        s.shrink = s.rate * set[TN_WEIGHT_DECAY];
    else
        s.decay = set[TN_WEIGHT_DECAY];
    if (optimizer->kind->formula != UPDATE_ADAM) return s;
    s.momentum = set[TN_BETA1];
    s.smoothing = set[TN_BETA2];
    const double correction = sqrt(total_weight(s.smoothing, optimizer->steps));
    s.rate *= correction / total_weight(s.momentum, optimizer->steps);
    s.epsilon *= correction;
    return s;
}

static void begin_update(thread_state *thread, slot *own, update_settings settings) {
    settings.rate *= own->factors[TN_LEARNING_RATE];
    settings.decay *= own->factors[TN_WEIGHT_DECAY];
    settings.shrink *= own->factors[TN_LEARNING_RATE] * own->factors[TN_WEIGHT_DECAY];
    own->step.settings = settings;
    announce_write(thread, own->parameter);
    for (int k = 0; k < BUFFER_COUNT; k++)
        if (own->buffers[k] && !has_one_reference(own->buffers[k]))
            announce_write(thread, own->buffers[k]);
    if (own->step.packed) move_packed(own, PACK);
}

static void plan_tasks(tn_optimizer *optimizer) {
    int64_t elements = 0;
    for (size_t i = 0; i < optimizer->count; i++)
        elements += optimizer->slots[i].step.values->count;
    const int workers = pool_workers((double)elements * UPDATE_COST);
    const int64_t share = elements / TASKS_PER_WORKER / workers;
    optimizer->task_elements =
        most(least(share, tuned_step_most_task_elements) / tuned_step_least_task_elements, 1) *
        tuned_step_least_task_elements;
    optimizer->task_count = 0;
    for (slot *own = optimizer->slots; own < optimizer->slots + optimizer->count; own++) {
        own->step.first_task = optimizer->task_count;
        optimizer->task_count += divide_up(own->step.values->count, optimizer->task_elements);
    }
    optimizer->workers = (int)least(workers, optimizer->task_count);
}

static tn_status take_step(thread_state *thread, tn_optimizer *optimizer,
                           tn_tensor *const *gradients) {
    slot *const first = optimizer->slots;
    slot *const end = first + optimizer->count;
    plan_tasks(optimizer);
    pool_run(optimizer->workers, optimizer->task_count, look_task, optimizer);
    for (const slot *own = first; own < end; own++)
        if (own->step.is_not_finite)
            return fail(name, TN_ERROR_RANGE, "gradient %td is not finite", own - first);
    for (const slot *own = first; thread->observers && own < end; own++)
        if (announce_transfer(thread, own->parameter, gradients[own - first], false, name))
            return thread->error;

    optimizer->steps += optimizer->steps < INT64_MAX;
    const update_settings common = common_settings(optimizer);
    for (slot *own = first; own < end; own++) begin_update(thread, own, common);
    pool_run(optimizer->workers, optimizer->task_count, update_task, optimizer);
    for (const slot *own = first; own < end; own++)
        if (own->step.packed) move_packed(own, UNPACK);
    return TN_OK;
}

/* The gradient is read; the parameter and the buffers in use are read and written. */
static size_t bytes_moved(const tn_optimizer *optimizer, const slot *own) {
    size_t bytes = 3 * tensor_bytes(own->step.values);
    for (int k = 0; k < BUFFER_COUNT; k++)
        if (uses_buffer(optimizer->kind, optimizer->settings, own, k))
            bytes += 2 * (size_t)own->step.values->count * dtype_size(own->buffers[k]->dtype);
    return bytes;
}

tn_status tn_optimizer_step(tn_optimizer *optimizer, tn_tensor *const *gradients, size_t count) {
    STANDARD_FLOAT_MODE;
    if (!optimizer) return check_optimizer(name, optimizer);
    if (count != optimizer->count)
        return fail(name, TN_ERROR_ARGUMENT, "%zu gradients for %zu parameters", count,
                    optimizer->count);
    thread_state *thread = current_thread();
    span_begin(thread);
    size_t bytes = 0;
    tn_status status = check_list(name, gradients, count);
    for (size_t i = 0; !status && i < count; i++)
        status = prepare_slot(thread, optimizer, i, gradients[i]);
    if (!status) status = take_step(thread, optimizer, gradients);
    for (slot *own = optimizer->slots; own < optimizer->slots + count; own++) {
        if (!status && thread->profile) bytes += bytes_moved(optimizer, own);
        tensor_drop(thread, own->step.held);
        tensor_drop(thread, own->step.packed);
        own->step.held = own->step.packed = NULL;
    }
    span_end(thread, name, bytes);
    return status;
}
