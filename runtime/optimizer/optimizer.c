/* The kinds of optimizer, and their settings. */
#include "runtime/optimizer/optimizer.h"

#include <math.h>
#include <stdio.h>

#include "runtime/core/overlap.h"

enum {
    COMMON_SETTINGS = 1 << TN_LEARNING_RATE | 1 << TN_WEIGHT_DECAY,
    ADAM_SETTINGS = COMMON_SETTINGS | 1 << TN_BETA1 | 1 << TN_BETA2 | 1 << TN_EPSILON
};

static const optimizer_kind sgd = {
    .name = "sgd",
    .formula = UPDATE_SGD,
    .moment_names = {"momentum_buffer", NULL},
    .settings = COMMON_SETTINGS | 1 << TN_MOMENTUM | 1 << TN_NESTEROV,
};

static const optimizer_kind adam = {
    .name = "adam",
    .formula = UPDATE_ADAM,
    .moment_names = {"exp_avg", "exp_avg_sq"},
    .settings = ADAM_SETTINGS,
    .defaults = {[TN_BETA1] = 0.9, [TN_BETA2] = 0.999, [TN_EPSILON] = 1e-8},
};

static const optimizer_kind adamw = {
    .name = "adamw",
    .formula = UPDATE_ADAM,
    .decouples_decay = true,
    .moment_names = {"exp_avg", "exp_avg_sq"},
    .settings = ADAM_SETTINGS,
    .defaults =
        {[TN_WEIGHT_DECAY] = 0.01, [TN_BETA1] = 0.9, [TN_BETA2] = 0.999, [TN_EPSILON] = 1e-8},
};

static const optimizer_kind rmsprop = {
    .name = "rmsprop",
    .formula = UPDATE_RMSPROP,
    .moment_names = {"momentum_buffer", "square_avg"},
    .settings = COMMON_SETTINGS | 1 << TN_MOMENTUM | 1 << TN_EPSILON | 1 << TN_ALPHA,
    .defaults = {[TN_EPSILON] = 1e-8, [TN_ALPHA] = 0.99},
};

#define LARGEST 1e30 /* fits f32 */
#define BELOW_ONE (1 - 0x1p-53)

/* A smaller epsilon would not hide that squares underflow in f32. */
static const struct {
    const char *name;
    double low, high;
    const char *range;
} setting_table[SETTING_COUNT] = {
    [TN_LEARNING_RATE] = {"learning_rate", 0, LARGEST, "from 0 to 1e30"},
    [TN_WEIGHT_DECAY] = {"weight_decay", 0, LARGEST, "from 0 to 1e30"},
    [TN_MOMENTUM] = {"momentum", 0, BELOW_ONE, "from 0 to below 1"},
    [TN_NESTEROV] = {"nesterov", 0, 1, "0 or 1"},
    [TN_BETA1] = {"beta1", 0, BELOW_ONE, "from 0 to below 1"},
    [TN_BETA2] = {"beta2", 0, BELOW_ONE, "from 0 to below 1"},
    [TN_EPSILON] = {"epsilon", 1e-16, LARGEST, "from 1e-16 to 1e30"},
    [TN_ALPHA] = {"alpha", 0, BELOW_ONE, "from 0 to below 1"},
};

const char *setting_name(int setting) { return setting_table[setting].name; }

tn_status check_optimizer(const char *function, const tn_optimizer *optimizer) {
    if (optimizer) return TN_OK;
    return tn_error_code() ? tn_error_code()
                           : fail(function, TN_ERROR_ARGUMENT, "the optimizer is NULL");
}

tn_status check_position(const char *function, size_t index, size_t count) {
    if (index < count) return TN_OK;
    return fail(function, TN_ERROR_RANGE, "index %zu is not below the count of %zu", index, count);
}

tn_status check_setting(const char *function, int setting, double value) {
    if (value >= setting_table[setting].low && value <= setting_table[setting].high &&
        (setting != TN_NESTEROV || value == floor(value)))
        return TN_OK;
    return fail(function, TN_ERROR_RANGE, "%s is %g, not %s", setting_name(setting), value,
                setting_table[setting].range);
}

tn_status check_factor(const char *function, double factor) {
    if (factor >= 0 && factor <= LARGEST) return TN_OK;
    return fail(function, TN_ERROR_RANGE, "a factor is %g, not from 0 to 1e30", factor);
}

static tn_status check_parameters(const char *name, tn_tensor *const *parameters, size_t count) {
    tn_status status = check_list(name, parameters, count);
    for (size_t i = 0; !status && i < count; i++) {
        status = check_parameter(name, "a parameter", parameters[i]);
        if (!status) status = check_dtype(name, "a parameter", parameters[i]->dtype, DTYPES_FLOAT);
    }
    return status;
}

static void fill_slot(tn_optimizer *optimizer, size_t index, tn_tensor *parameter) {
    slot *own = &optimizer->slots[index];
    *own = (slot){.parameter = tensor_retain(parameter), .factors = {1, 1}};
    own->parameter->base->storage.optimizers++;
    if (dtype_in(parameter->dtype, DTYPES_HALF)) optimizer->halves[optimizer->half_count++] = own;
    for (int k = 0; k < BUFFER_COUNT; k++) {
        const char *name = k == MASTER ? "master" : optimizer->kind->moment_names[k];
        if (name) (void)snprintf(own->buffer_names[k], BUFFER_NAME_BYTES, "%zu.%s", index, name);
    }
}

static tn_optimizer *make(const optimizer_kind *kind, tn_tensor *const *parameters, size_t count,
                          double learning_rate) {
    enum { EACH = sizeof(slot) + sizeof(slot *) + (1 + BUFFER_COUNT) * sizeof(written_tensor) };
    if (check_parameters(kind->name, parameters, count) ||
        check_setting(kind->name, TN_LEARNING_RATE, learning_rate))
        return NULL;
    tn_optimizer *made = memory_allocate(current_thread(), sizeof *made + count * EACH, kind->name);
    if (!made) return NULL;
    *made = (tn_optimizer){.kind = kind, .count = count};
    made->halves = (slot **)(made->slots + count);
    made->written = (written_tensor *)(made->halves + count);
    for (int i = 0; i < SETTING_COUNT; i++) made->settings[i] = kind->defaults[i];
    made->settings[TN_LEARNING_RATE] = learning_rate;
    for (size_t i = 0; i < count; i++) fill_slot(made, i, parameters[i]);
    if (index_parameters(kind->name, made) || reserve_buffers(kind->name, made, made->settings)) {
        tn_optimizer_free(made);
        return NULL;
    }
    for (const slot *own = made->slots; own < made->slots + count; own++)
        for (int k = 0; k < BUFFER_COUNT; k++)
            if (own->buffers[k]) reset_buffer(own, k);
    return made;
}

tn_optimizer *tn_sgd(tn_tensor *const *parameters, size_t count, double learning_rate) {
    STANDARD_FLOAT_MODE;
    return make(&sgd, parameters, count, learning_rate);
}

tn_optimizer *tn_adam(tn_tensor *const *parameters, size_t count, double learning_rate) {
    STANDARD_FLOAT_MODE;
    return make(&adam, parameters, count, learning_rate);
}

tn_optimizer *tn_adamw(tn_tensor *const *parameters, size_t count, double learning_rate) {
    STANDARD_FLOAT_MODE;
    return make(&adamw, parameters, count, learning_rate);
}

tn_optimizer *tn_rmsprop(tn_tensor *const *parameters, size_t count, double learning_rate) {
    STANDARD_FLOAT_MODE;
    return make(&rmsprop, parameters, count, learning_rate);
}

void tn_optimizer_free(tn_optimizer *optimizer) {
    if (!optimizer) return;
    thread_state *thread = current_thread();
    for (const slot *own = optimizer->slots; own < optimizer->slots + optimizer->count; own++) {
        own->parameter->base->storage.optimizers--;
        tensor_drop(thread, own->parameter);
        for (int k = 0; k < BUFFER_COUNT; k++) tensor_drop(thread, own->buffers[k]);
    }
    memory_free(thread, optimizer);
}

static tn_status check_applies(const char *function, const tn_optimizer *optimizer, int setting) {
    const tn_status status = check_optimizer(function, optimizer);
    if (status || has_setting(optimizer->kind, setting)) return status;
    if (setting < 0 || setting >= SETTING_COUNT)
        return fail(function, TN_ERROR_ARGUMENT, "there is no setting %d", setting);
    return fail(function, TN_ERROR_ARGUMENT, "%s has no %s", optimizer->kind->name,
                setting_name(setting));
}

tn_status tn_optimizer_set(tn_optimizer *optimizer, tn_optimizer_setting setting, double value) {
    STANDARD_FLOAT_MODE;
    const char *name = "optimizer_set";
    if (isnan(value) && tn_error_code()) return tn_error_code();
    if (check_applies(name, optimizer, (int)setting) || check_setting(name, (int)setting, value))
        return tn_error_code();
    if (setting == TN_MOMENTUM && value != 0 && optimizer->settings[TN_MOMENTUM] == 0) {
        const double with_momentum[SETTING_COUNT] = {[TN_MOMENTUM] = value};
        if (reserve_buffers(name, optimizer, with_momentum)) return TN_ERROR_MEMORY;
        for (size_t i = 0; i < optimizer->count; i++) reset_buffer(&optimizer->slots[i], MEAN);
    }
    optimizer->settings[setting] = value;
    return TN_OK;
}

double tn_optimizer_get(const tn_optimizer *optimizer, tn_optimizer_setting setting) {
    return check_applies("optimizer_get", optimizer, (int)setting) ? NAN
                                                                   : optimizer->settings[setting];
}

tn_status tn_optimizer_set_factor(tn_optimizer *optimizer, size_t index,
                                  tn_optimizer_setting setting, double factor) {
    STANDARD_FLOAT_MODE;
    const char *name = "optimizer_set_factor";
    if (check_applies(name, optimizer, (int)setting) ||
        check_position(name, index, optimizer->count) || check_factor(name, factor))
        return tn_error_code();
    if ((int)setting >= FACTOR_COUNT)
        return fail(name, TN_ERROR_ARGUMENT, "%s is the same for all parameters",
                    setting_name((int)setting));
    optimizer->slots[index].factors[setting] = factor;
    return TN_OK;
}
