/* Trains a convolutional network on Fashion-MNIST, with a checkpoint after each epoch. A run that
 * is stopped and resumed ends with the same bits as one that is not.
 *
 * fashion_mnist.c explains why no call is checked and no tensor is freed on its own. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <tenon.h>

#include "support/dataset.h"
#include "support/options.h"
#include "support/progress.h"

enum { FILTERS1 = 16, FILTERS2 = 32, HIDDEN = 64, BATCH = 64, SEED = 1 };
enum { FEATURES = IMAGE_SIDE / 4 * (IMAGE_SIDE / 4) * FILTERS2 };
static const double peak_rate = 5e-3, max_gradient_norm = 1;

/* The model: two 3 by 3 convolutions and two linear layers. Each has weights, and then a bias. */

enum { CONV1 = 0, CONV2 = 2, DENSE = 4, OUTPUT = 6, PARAMS = 8 };
static const char *const names[PARAMS] = {"conv1.weight",  "conv1.bias",   "conv2.weight",
                                          "conv2.bias",    "dense.weight", "dense.bias",
                                          "output.weight", "output.bias"};

static void initialize_layer(tn_tensor *layer[2], tn_rng *rng, tn_shape shape) {
    layer[0] = tn_glorot_uniform(rng, TN_F32, shape);
    layer[1] = tn_zeros(TN_F32, TN_SHAPE(shape.dims[shape.rank - 1]));
}

static void initialize(tn_tensor *params[PARAMS], tn_rng *rng) {
    initialize_layer(params + CONV1, rng, TN_SHAPE(3, 3, 1, FILTERS1));
    initialize_layer(params + CONV2, rng, TN_SHAPE(3, 3, FILTERS1, FILTERS2));
    initialize_layer(params + DENSE, rng, TN_SHAPE(FEATURES, HIDDEN));
    initialize_layer(params + OUTPUT, rng, TN_SHAPE(HIDDEN, CLASSES));
}

/* ReLU commutes with max pooling, and has a quarter of the work after it. */
static tn_tensor *convolve_and_halve(tn_tensor *x, tn_tensor *layer[2]) {
    tn_tensor *maps = tn_conv2d(x, layer[0], layer[1], (tn_convolution){.padding = {1, 1}});
    return tn_relu(tn_max_pool2d(maps, TN_POOLING(2)));
}

/* From u8 images [n, PIXELS] to logits [n, CLASSES]. */
static tn_tensor *forward(tn_tensor *params[PARAMS], tn_tensor *images) {
    tn_tensor *x = tn_reshape(dataset_standardize(images), TN_SHAPE(-1, IMAGE_SIDE, IMAGE_SIDE, 1));
    x = convolve_and_halve(x, params + CONV1);
    x = convolve_and_halve(x, params + CONV2);
    x = tn_reshape(x, TN_SHAPE(-1, FEATURES));
    x = tn_relu(tn_linear(x, params[DENSE], params[DENSE + 1]));
    return tn_linear(x, params[OUTPUT], params[OUTPUT + 1]);
}

/* Training and testing. */

typedef struct {
    int epochs, stop_after;
    const char *directory, *checkpoint;
} settings;

/* All that the next epoch depends on. */
typedef struct {
    tn_tensor *params[PARAMS];
    tn_optimizer *adam;
    tn_rng rng;
    int64_t epochs_done;
} run;

/* Visits every example once, in random order, and returns the mean loss. The learning rate rises
 * for a tenth of the whole run, and then falls to 0. */
static double train_epoch(run *r, dataset train, int epochs, progress_bar *bar) {
    const int64_t batches = (train.count + BATCH - 1) / BATCH, steps = batches * epochs;
    tn_tensor *order = tn_random_permutation(&r->rng, train.count);
    double total_loss = 0;

    for (int64_t i = 0; i < batches && tn_error_code() == TN_OK; i++) {
        tn_scope scope = tn_scope_begin_fused();
        tn_tensor *batch = tn_slice(order, 0, i * BATCH, (i + 1) * BATCH, 1);
        tn_tape *tape = tn_tape_begin(r->params, PARAMS);
        tn_tensor *logits = forward(r->params, tn_gather(train.images, batch, 0));
        tn_tensor *loss = tn_cross_entropy(logits, tn_gather(train.labels, batch, 0));
        tn_tensor *grads[PARAMS];
        tn_gradients(tape, loss, grads, PARAMS);
        tn_clip_by_global_norm(grads, PARAMS, tn_num(max_gradient_norm), grads);

        double rate = tn_cosine_rate(r->epochs_done * batches + i, steps / 10, steps, peak_rate, 0);
        tn_optimizer_set(r->adam, TN_LEARNING_RATE, rate);
        tn_optimizer_step(r->adam, grads, PARAMS);

        total_loss += tn_item(loss) * (double)tn_elements_of(batch);
        tn_scope_end(scope);
        progress_update(bar, i * BATCH);
    }
    tn_release(order);
    r->epochs_done++;
    return total_loss / (double)train.count;
}

/* The share of examples whose largest logit is their label's. Batches keep the maps small. */
static double accuracy(tn_tensor *params[PARAMS], dataset test) {
    double correct = 0;
    for (int64_t start = 0; start < test.count; start += BATCH) {
        tn_scope scope = tn_scope_begin();
        tn_tensor *logits = forward(params, tn_slice(test.images, 0, start, start + BATCH, 1));
        tn_tensor *labels = tn_slice(test.labels, 0, start, start + BATCH, 1);
        tn_tensor *hits = tn_equal(tn_argmax(logits, 1, TN_I32), labels);
        correct += tn_item(tn_count_non_zero(hits, TN_ALL_AXES, 0));
        tn_scope_end(scope);
    }
    return correct / (double)test.count;
}

static tn_checkpoint checkpoint_of(run *r) {
    return (tn_checkpoint){.names = names,
                           .tensors = r->params,
                           .count = PARAMS,
                           .optimizers = &r->adam,
                           .optimizer_count = 1,
                           .rngs = &r->rng,
                           .rng_count = 1,
                           .step = r->epochs_done};
}

static void save(run *r, const char *path) {
    const tn_checkpoint state = checkpoint_of(r);
    if (path && tn_error_code() == TN_OK) tn_checkpoint_save(path, &state);
}

static void resume(run *r, const char *path) {
    tn_checkpoint state = checkpoint_of(r);
    if (tn_checkpoint_restore(path, &state) != TN_OK) return;
    r->epochs_done = state.step;
    printf("resumed after epoch %d\n", (int)r->epochs_done);
}

static bool train_and_test(dataset train, dataset test, settings s) {
    run r = {.rng = tn_rng_from_seed(SEED)};
    initialize(r.params, &r.rng);
    r.adam = tn_adam(r.params, PARAMS, peak_rate);
    if (s.checkpoint && access(s.checkpoint, F_OK) == 0)
        resume(&r, s.checkpoint);
    else
        save(&r, s.checkpoint); /* a bad path shows before any training is lost */

    while (r.epochs_done < s.epochs && r.epochs_done < s.stop_after && tn_error_code() == TN_OK) {
        progress_bar bar = progress_begin(train.count);
        double loss = train_epoch(&r, train, s.epochs, &bar);
        double seconds = progress_end(&bar);
        save(&r, s.checkpoint);
        if (tn_error_code() != TN_OK) break;
        printf("epoch %d/%d  loss %.4f  %.2f s\n", (int)r.epochs_done, s.epochs, loss, seconds);
        fflush(stdout);
    }
    tn_optimizer_free(r.adam);

    double share = tn_error_code() == TN_OK ? accuracy(r.params, test) : 0;
    if (tn_error_code() != TN_OK) {
        fprintf(stderr, "cnn: %s\n", tn_error_message());
        return false;
    }
    printf("test accuracy %.1f%%\n", 100 * share);
    return true;
}

int main(int argc, char **argv) {
    settings s = {.epochs = 2, .stop_after = 10000, .directory = DATASET_DIRECTORY};
    const option options[] = {
        {"--epochs", "N", "passes over the training set", .number = &s.epochs, 1, 10000},
        {"--stop-after", "N", "the epoch after which to pause", .number = &s.stop_after, 1, 10000},
        {"--checkpoint", "FILE", "a .safetensors file to save to, and to resume from if it exists",
         .text = &s.checkpoint},
        {"--data", "DIR", "holds the four IDX files, gzipped or plain", .text = &s.directory},
        {0}};
    options_parse(argc, argv, "cnn",
                  "Trains a convolutional network on Fashion-MNIST and prints its test accuracy.",
                  options);

    tn_scope scope = tn_scope_begin();
    dataset train, test;
    bool succeeded = dataset_load(s.directory, "train", &train) &&
                     dataset_load(s.directory, "t10k", &test) && train_and_test(train, test, s);
    tn_scope_end(scope);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
