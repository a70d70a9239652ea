#include "training.h"

const Recipe recipes[RECIPE_COUNT] = {
    {.make = tn_sgd},
    {tn_sgd, {{TN_MOMENTUM, 0.9}, {TN_WEIGHT_DECAY, 0.1}}},
    {tn_sgd, {{TN_NESTEROV, 1}, {TN_MOMENTUM, 0.8}}},
    {.make = tn_adam},
    {tn_adam, {{TN_BETA1, 0.5}, {TN_BETA2, 0.9}, {TN_EPSILON, 0.01}, {TN_WEIGHT_DECAY, 0.1}}},
    {tn_adam, {{TN_BETA1, 0}, {TN_BETA2, 0}, {TN_EPSILON, 0.5}}},
    {.make = tn_adamw},
    {tn_adamw, {{TN_BETA2, 0.95}, {TN_WEIGHT_DECAY, 0.5}}},
    {.make = tn_rmsprop},
    {tn_rmsprop, {{TN_ALPHA, 0.9}, {TN_EPSILON, 0.01}, {TN_MOMENTUM, 0.5}, {TN_WEIGHT_DECAY, 0.1}}},
};

tn_optimizer *follow_recipe(const Recipe *recipe, tn_tensor *const *parameters, size_t count) {
    tn_optimizer *optimizer = recipe->make(parameters, count, 0.02);
    for (int i = 0; i < RECIPE_SETTINGS && recipe->changes[i].setting != TN_LEARNING_RATE; i++)
        tn_optimizer_set(optimizer, recipe->changes[i].setting, recipe->changes[i].value);
    return optimizer;
}

tn_tensor *sine_wave(tn_dtype dtype, tn_shape shape, int phase) {
    Array x = host_array(dtype, shape);
    for (int64_t i = 0; i < x.count; i++) x.at[i] = round_in(dtype, sin(1.7 * (double)i + phase));
    return tensor_of(&x);
}
