#include "model.h"

enum { SIDE = 16, CHANNELS = 16, TOKENS = SIDE * SIDE / 4, CLASSES = 10 };

Model new_model(int64_t batch) {
    const tn_shape shapes[MODEL_PARAMETERS] = {TN_SHAPE(3, 3, 1, CHANNELS),
                                               TN_SHAPE(CHANNELS),
                                               TN_SHAPE(CHANNELS),
                                               TN_SHAPE(CHANNELS),
                                               TN_SHAPE(TOKENS * CHANNELS, CLASSES),
                                               TN_SHAPE(CLASSES)};
    tn_rng rng = tn_rng_from_seed(5);
    Model model;
    model.images = tn_random_normal(&rng, TN_F32, TN_SHAPE(batch, SIDE, SIDE, 1), 0, 1);
    model.labels = tn_cast(tn_random_uniform(&rng, TN_F32, TN_SHAPE(batch), 0, CLASSES), TN_I32);
    for (int i = 0; i < MODEL_PARAMETERS; i++)
        model.parameters[i] = tn_random_normal(&rng, TN_F32, shapes[i], 0, 0.3);
    return model;
}

/* FNV-1a */
uint64_t hash_of(tn_tensor *x) {
    const uint8_t *bytes = tn_data(x);
    if (!bytes) return 0;
    uint64_t hash = 0xcbf29ce484222325;
    const size_t count = (size_t)tn_elements_of(x) * tn_dtype_size(tn_dtype_of(x));
    for (size_t i = 0; i < count; i++) hash = (hash ^ bytes[i]) * 0x100000001b3;
    return hash;
}

static uint64_t hash_of_all(tn_tensor *const *tensors) {
    uint64_t hash = 0;
    for (int i = 0; i < MODEL_PARAMETERS; i++) hash = 3 * hash + hash_of(tensors[i]);
    return tn_error_code() ? 0 : hash;
}

static void find_gradients(const Model *model, tn_rng *rng, tn_tensor **gradients) {
    tn_tensor *const *p = model->parameters;
    const int64_t batch = tn_elements_of(model->labels);
    tn_tape *tape = tn_tape_begin(p, MODEL_PARAMETERS);
    tn_tensor *x = tn_conv2d(model->images, p[0], p[1], (tn_convolution){.padding = {1, 1}});
    x = tn_max_pool2d(tn_gelu(x), (tn_pooling){.size = {2, 2}});
    x = tn_layer_norm(tn_reshape(x, TN_SHAPE(batch, TOKENS, CHANNELS)), p[2], p[3], 1e-5);
    x = tn_dropout(tn_add(x, tn_attention(x, x, x, 0)), 0.1, rng);
    x = tn_linear(tn_reshape(x, TN_SHAPE(batch, TOKENS * CHANNELS)), p[4], p[5]);
    tn_gradients(tape, tn_cross_entropy(x, model->labels), gradients, MODEL_PARAMETERS);
}

uint64_t hash_of_gradients(const Model *model) {
    const tn_scope scope = tn_scope_begin();
    tn_rng rng = tn_rng_from_seed(6);
    tn_tensor *gradients[MODEL_PARAMETERS];
    find_gradients(model, &rng, gradients);
    const uint64_t hash = hash_of_all(gradients);
    tn_scope_end(scope);
    return hash;
}

uint64_t hash_after_training(const Model *model, int steps) {
    const tn_scope run = tn_scope_begin();
    tn_rng rng = tn_rng_from_seed(6);
    Model own = *model;
    for (int i = 0; i < MODEL_PARAMETERS; i++) own.parameters[i] = tn_copy(own.parameters[i]);
    tn_optimizer *adam = tn_adam(own.parameters, MODEL_PARAMETERS, 0.01);
    for (int step = 0; step < steps && !tn_error_code(); step++) {
        const tn_scope scope = tn_scope_begin();
        tn_tensor *gradients[MODEL_PARAMETERS];
        find_gradients(&own, &rng, gradients);
        if (tn_clip_by_global_norm(gradients, MODEL_PARAMETERS, tn_num(1), gradients))
            tn_optimizer_step(adam, gradients, MODEL_PARAMETERS);
        tn_scope_end(scope);
    }
    tn_optimizer_free(adam);
    const uint64_t hash = hash_of_all(own.parameters);
    tn_scope_end(run);
    return hash;
}

/* Freivalds' check, (a a) v = a (a v), on integers so small that no sum rounds. */
bool large_product_is_right(void) {
    const tn_scope scope = tn_scope_begin();
    tn_rng rng = tn_rng_from_seed(7);
    tn_tensor *a = tn_round(tn_random_uniform(&rng, TN_F32, TN_SHAPE(BLAS_SIDE, BLAS_SIDE), -2, 2));
    tn_tensor *v = tn_sign(tn_random_normal(&rng, TN_F32, TN_SHAPE(BLAS_SIDE), 0, 1));
    tn_tensor *agree = tn_equal(tn_matmul(tn_matmul(a, a), v), tn_matmul(a, tn_matmul(a, v)));
    const bool right = tn_item(tn_all(agree, TN_ALL_AXES, 0)) == 1;
    tn_scope_end(scope);
    return right;
}
