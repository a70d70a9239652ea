/* Trains a 784-256-10 network to tell ten kinds of clothing apart, then tests it on images that it
 * has not seen.
 *
 * No call is checked on its own: a failure gives NULL, which fails every call that it reaches and
 * keeps the first error. Nor is any tensor freed on its own: each belongs to the open scope. */
#include <stdio.h>
#include <stdlib.h>

#include <tenon.h>

#include "support/dataset.h"
#include "support/options.h"
#include "support/progress.h"

enum { HIDDEN = 256, BATCH = 128, SEED = 1 };
static const double learning_rate = 1e-3, max_gradient_norm = 1;

/* The model: two layers, each with weights and a bias. */

enum { W1, B1, W2, B2, PARAMS };
static const char *const names[PARAMS] = {"w1", "b1", "w2", "b2"};

static void initialize(tn_tensor *params[PARAMS], tn_rng *rng) {
    params[W1] = tn_he_normal(rng, TN_F32, TN_SHAPE(PIXELS, HIDDEN));
    params[B1] = tn_zeros(TN_F32, TN_SHAPE(HIDDEN));
    params[W2] = tn_he_normal(rng, TN_F32, TN_SHAPE(HIDDEN, CLASSES));
    params[B2] = tn_zeros(TN_F32, TN_SHAPE(CLASSES));
}

/* From u8 images [n, PIXELS] to logits [n, CLASSES]. */
static tn_tensor *forward(tn_tensor *params[PARAMS], tn_tensor *images) {
    tn_tensor *hidden = tn_relu(tn_linear(dataset_standardize(images), params[W1], params[B1]));
    return tn_linear(hidden, params[W2], params[B2]);
}

/* Training and testing. */

/* Visits every example once, in random order, and returns the mean loss. */
static double train_epoch(tn_tensor *params[PARAMS], tn_optimizer *adam, dataset train, tn_rng *rng,
                          progress_bar *bar) {
    tn_tensor *order = tn_random_permutation(rng, train.count);
    double total_loss = 0;

    for (int64_t start = 0; start < train.count && tn_error_code() == TN_OK; start += BATCH) {
        tn_scope scope = tn_scope_begin_fused();
        tn_tensor *batch = tn_slice(order, 0, start, start + BATCH, 1); /* the last is shorter */
        tn_tensor *images = tn_gather(train.images, batch, 0);
        tn_tensor *labels = tn_gather(train.labels, batch, 0);

        tn_tape *tape = tn_tape_begin(params, PARAMS);
        tn_tensor *loss = tn_cross_entropy(forward(params, images), labels);
        tn_tensor *grads[PARAMS];
        tn_gradients(tape, loss, grads, PARAMS);
        tn_clip_by_global_norm(grads, PARAMS, tn_num(max_gradient_norm), grads);
        tn_optimizer_step(adam, grads, PARAMS);

        total_loss += tn_item(loss) * (double)tn_elements_of(batch);
        tn_scope_end(scope); /* frees the tape and every tensor made above */
        progress_update(bar, start);
    }
    tn_release(order);
    return total_loss / (double)train.count;
}

static bool train_and_test(dataset train, dataset test, int epochs, const char *path) {
    printf("Fashion-MNIST: %d training and %d test images\n", (int)train.count, (int)test.count);
    printf("network %d-%d-%d, batch %d, ISA %s, threads %d\n", PIXELS, HIDDEN, CLASSES, BATCH,
           tn_isa(), tn_threads());

    tn_rng rng = tn_rng_from_seed(SEED);
    tn_tensor *params[PARAMS];
    initialize(params, &rng);
    tn_optimizer *adam = tn_adam(params, PARAMS, learning_rate);

    for (int epoch = 1; epoch <= epochs; epoch++) {
        progress_bar bar = progress_begin(train.count);
        double loss = train_epoch(params, adam, train, &rng, &bar);
        double seconds = progress_end(&bar);
        if (path && tn_error_code() == TN_OK) tn_save(path, names, params, PARAMS);

        if (tn_error_code() != TN_OK) break;
        printf("epoch %2d/%d  loss %.4f  %.2f s\n", epoch, epochs, loss, seconds);
        fflush(stdout);
    }
    tn_optimizer_free(adam);

    double share = dataset_accuracy(forward(params, test.images), test.labels);
    if (tn_error_code() != TN_OK) {
        fprintf(stderr, "fashion_mnist: %s\n", tn_error_message());
        return false;
    }
    printf("test accuracy %.1f%%\n", 100 * share);
    return true;
}

int main(int argc, char **argv) {
    int epochs = 12;
    const char *directory = DATASET_DIRECTORY, *path = NULL;
    const option options[] = {
        {"--epochs", "N", "passes over the training set", .number = &epochs, 1, 10000},
        {"--data", "DIR", "holds the four IDX files", .text = &directory},
        {"--save", "FILE", "gets the weights after each epoch, as .safetensors or .npz",
         .text = &path},
        {0}};
    options_parse(argc, argv, "fashion_mnist",
                  "Trains a small network on Fashion-MNIST and prints its test accuracy.", options);

    tn_scope scope = tn_scope_begin();
    dataset train, test;
    bool succeeded = dataset_load(directory, "train", &train) &&
                     dataset_load(directory, "t10k", &test) &&
                     train_and_test(train, test, epochs, path);
    tn_scope_end(scope);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
