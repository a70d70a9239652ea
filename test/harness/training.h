/* Optimizers with various settings, and a small problem for them. */
#ifndef TEST_TRAINING_H
#define TEST_TRAINING_H

#include "harness.h"

enum { RECIPE_COUNT = 10, RECIPE_SETTINGS = 4 };

typedef struct {
    tn_optimizer *(*make)(tn_tensor *const *parameters, size_t count, double learning_rate);
    struct {
        tn_optimizer_setting setting;
        double value;
    } changes[RECIPE_SETTINGS]; /* up to the first that is left out */
} Recipe;

extern const Recipe recipes[RECIPE_COUNT];

/* The recipe's optimizer, with a learning rate of 0.02. */
tn_optimizer *follow_recipe(const Recipe *recipe, tn_tensor *const *parameters, size_t count);

/* Element i is sin(1.7 i + phase). */
tn_tensor *sine_wave(tn_dtype dtype, tn_shape shape, int phase);

#endif
