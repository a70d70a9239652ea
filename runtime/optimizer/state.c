/* The state as a list of tensors: the step count, the factors, the settings that apply, each
 * parameter's moments, and the masters of the halves. A velocity that is not in use stands there as
 * an empty vector. */
#include <inttypes.h>
#include <string.h>

#include "runtime/core/observer.h"
#include "runtime/engines/move.h"
#include "runtime/optimizer/optimizer.h"

enum { STEPS_INDEX, FACTORS_INDEX, FIRST_SETTING_INDEX };

typedef struct {
    enum { STEPS, FACTORS, SETTING, BUFFER } role;
    const char *name;
    int which;       /* setting or buffer */
    const slot *own; /* of a buffer */
} entry;

static size_t first_moment_index(const optimizer_kind *kind) {
    return FIRST_SETTING_INDEX + (size_t)__builtin_popcount(kind->settings);
}

static size_t moments_of_each(const optimizer_kind *kind) {
    return kind->moment_names[MEAN_SQUARE] ? 2 : 1;
}

static size_t first_master_index(const tn_optimizer *optimizer) {
    return first_moment_index(optimizer->kind) +
           optimizer->count * moments_of_each(optimizer->kind);
}

static size_t entry_count(const tn_optimizer *optimizer) {
    return first_master_index(optimizer) + optimizer->half_count;
}

static entry buffer_entry(const slot *own, int buffer) {
    return (entry){BUFFER, own->buffer_names[buffer], buffer, own};
}

static entry entry_at(const tn_optimizer *optimizer, size_t index) {
    const optimizer_kind *kind = optimizer->kind;
    if (index == STEPS_INDEX) return (entry){STEPS, "steps", 0, NULL};
    if (index == FACTORS_INDEX) return (entry){FACTORS, "factors", 0, NULL};
    if (index >= first_master_index(optimizer))
        return buffer_entry(optimizer->halves[index - first_master_index(optimizer)], MASTER);
    size_t rest = index - FIRST_SETTING_INDEX;
    for (int setting = 0; setting < SETTING_COUNT; setting++)
        if (has_setting(kind, setting) && rest-- == 0)
            return (entry){SETTING, setting_name(setting), setting, NULL};
    return buffer_entry(&optimizer->slots[rest / moments_of_each(kind)],
                        (int)(rest % moments_of_each(kind)));
}

static tn_dtype entry_dtype(const entry *e) {
    if (e->role == BUFFER) return computing_dtype(e->own->parameter->dtype);
    return e->role == STEPS ? TN_I64 : TN_F64;
}

static tn_shape entry_shape(const tn_optimizer *optimizer, const double *settings, const entry *e) {
    if (e->role == FACTORS) return TN_SHAPE((int64_t)optimizer->count, FACTOR_COUNT);
    if (e->role != BUFFER) return TN_SCALAR;
    return uses_buffer(optimizer->kind, settings, e->own, e->which) ? e->own->parameter->shape
                                                                    : TN_SHAPE(0);
}

static tn_tensor *view_of(tn_tensor *x, const char *function) {
    thread_state *thread = current_thread();
    return adopt(thread, tensor_view(thread, x, &x->shape, x->strides, 0, function));
}

const char *tn_optimizer_kind(const tn_optimizer *optimizer) {
    return check_optimizer("optimizer_kind", optimizer) ? NULL : optimizer->kind->name;
}

size_t tn_optimizer_parameter_count(const tn_optimizer *optimizer) {
    return check_optimizer("optimizer_parameter_count", optimizer) ? 0 : optimizer->count;
}

tn_tensor *tn_optimizer_parameter(const tn_optimizer *optimizer, size_t index) {
    const char *name = "optimizer_parameter";
    if (check_optimizer(name, optimizer) || check_position(name, index, optimizer->count))
        return NULL;
    return view_of(optimizer->slots[index].parameter, name);
}

size_t tn_optimizer_state_count(const tn_optimizer *optimizer) {
    return check_optimizer("optimizer_state_count", optimizer) ? 0 : entry_count(optimizer);
}

static bool has_entry(const char *function, const tn_optimizer *optimizer, size_t index) {
    return !check_optimizer(function, optimizer) &&
           !check_position(function, index, entry_count(optimizer));
}

const char *tn_optimizer_state_name(const tn_optimizer *optimizer, size_t index) {
    return has_entry("optimizer_state_name", optimizer, index) ? entry_at(optimizer, index).name
                                                               : NULL;
}

tn_tensor *tn_optimizer_state(const tn_optimizer *optimizer, size_t index) {
    STANDARD_FLOAT_MODE;
    const char *name = "optimizer_state";
    if (!has_entry(name, optimizer, index)) return NULL;
    const entry e = entry_at(optimizer, index);
    if (e.role == BUFFER && uses_buffer(optimizer->kind, optimizer->settings, e.own, e.which))
        return view_of(e.own->buffers[e.which], name);
    thread_state *thread = current_thread();
    const tn_shape shape = entry_shape(optimizer, optimizer->settings, &e);
    tn_tensor *x = tensor_new(thread, entry_dtype(&e), &shape, name);
    if (!x) return NULL;
    if (e.role == STEPS) *(int64_t *)x->data = optimizer->steps;
    if (e.role == SETTING) *(double *)x->data = optimizer->settings[e.which];
    for (size_t i = 0; e.role == FACTORS && i < optimizer->count; i++)
        memcpy((double *)x->data + i * FACTOR_COUNT, optimizer->slots[i].factors,
               sizeof optimizer->slots[i].factors);
    return adopt(thread, x);
}

static double factor_at(const tn_tensor *factors, size_t parameter, int setting) {
    return *(const double *)element_at(factors, (int64_t)parameter * factors->strides[0] +
                                                    setting * factors->strides[1]);
}

static bool is_own_buffer(const tn_optimizer *optimizer, const tn_tensor *x) {
    const written_tensor *met = find_overlap(optimizer, x);
    return met && met->tensor != met->own->parameter;
}

/* Notes a setting in `settings`, on which the shapes of later entries depend. */
static tn_status check_entry(const char *function, const tn_optimizer *optimizer, const entry *e,
                             const tn_tensor *x, double *settings) {
    const tn_shape shape = entry_shape(optimizer, settings, e);
    if (check_dense(function, x)) return TN_ERROR_DTYPE;
    if (e->role == BUFFER && e->which == MASTER && x->shape.rank == 1 && !x->count) return TN_OK;
    if (x->dtype != entry_dtype(e) || !same_shape(&x->shape, &shape))
        return fail(function, x->dtype == entry_dtype(e) ? TN_ERROR_SHAPE : TN_ERROR_DTYPE,
                    "'%s' is %s %s, not %s %s", e->name, tn_dtype_name(x->dtype),
                    SHAPE_TEXT(x->shape), tn_dtype_name(entry_dtype(e)), SHAPE_TEXT(shape));
    if (is_own_buffer(optimizer, x))
        return fail(function, TN_ERROR_ARGUMENT,
                    "'%s' is a view of the optimizer's present state; keep a tn_copy", e->name);
    if (e->role == STEPS && *(const int64_t *)x->data < 0)
        return fail(function, TN_ERROR_RANGE, "the step count is %" PRId64,
                    *(const int64_t *)x->data);
    for (size_t i = 0; e->role == FACTORS && i < optimizer->count; i++)
        for (int k = 0; k < FACTOR_COUNT; k++)
            if (check_factor(function, factor_at(x, i, k))) return TN_ERROR_RANGE;
    if (e->role != SETTING) return TN_OK;
    settings[e->which] = *(const double *)x->data;
    return check_setting(function, e->which, settings[e->which]);
}

static tn_status prepare_restore(const char *function, tn_optimizer *optimizer,
                                 tn_tensor *const *state, size_t count) {
    if (check_optimizer(function, optimizer) || check_list(function, state, count))
        return tn_error_code();
    if (count != entry_count(optimizer) && count != first_master_index(optimizer))
        return fail(function, TN_ERROR_ARGUMENT, "%zu tensors, and the state of this %s has %zu",
                    count, optimizer->kind->name, entry_count(optimizer));
    double settings[SETTING_COUNT] = {0};
    for (size_t i = 0; i < count; i++) {
        const entry e = entry_at(optimizer, i);
        const tn_status status = check_entry(function, optimizer, &e, state[i], settings);
        if (status) return status;
    }
    for (size_t i = 0; i < optimizer->half_count; i++)
        if (check_dense(function, optimizer->halves[i]->parameter)) return tn_error_code();
    return reserve_buffers(function, optimizer, settings);
}

tn_status tn_optimizer_check_state(tn_optimizer *optimizer, tn_tensor *const *state, size_t count) {
    STANDARD_FLOAT_MODE;
    return prepare_restore("optimizer_check_state", optimizer, state, count);
}

tn_status tn_optimizer_restore(tn_optimizer *optimizer, tn_tensor *const *state, size_t count) {
    STANDARD_FLOAT_MODE;
    const tn_status status = prepare_restore("optimizer_restore", optimizer, state, count);
    if (status) return status;
    optimizer->steps = *(const int64_t *)state[STEPS_INDEX]->data;
    for (size_t i = 0; i < optimizer->count; i++)
        for (int k = 0; k < FACTOR_COUNT; k++)
            optimizer->slots[i].factors[k] = factor_at(state[FACTORS_INDEX], i, k);
    for (size_t i = FIRST_SETTING_INDEX; i < entry_count(optimizer); i++) {
        const entry e = entry_at(optimizer, i);
        const bool has_values = i < count && state[i]->count;
        if (e.role == SETTING) optimizer->settings[e.which] = *(const double *)state[i]->data;
        if (e.role == BUFFER && e.which == MASTER && !has_values) reset_buffer(e.own, MASTER);
        if (e.role != BUFFER || !has_values) continue;
        announce_write(current_thread(), e.own->buffers[e.which]);
        convert_tensor(e.own->buffers[e.which], state[i]);
    }
    return TN_OK;
}
