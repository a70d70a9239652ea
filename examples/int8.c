/* Runs the network that `fashion_mnist --save FILE` trained, in f32 and with 8-bit weights and
 * activations, and compares their accuracy and speed. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include <tenon.h>

#include "support/dataset.h"
#include "support/options.h"
#include "support/progress.h"

enum { CALIBRATION_IMAGES = 1000, TIMED_PASSES = 5 };

typedef struct {
    tn_tensor *w1, *b1, *w2, *b2;
    float input_min, input_max, hidden_max; /* the ranges of the 8-bit network's activations */
} network;

/* From f32 inputs [n, PIXELS] to logits [n, CLASSES]. */
typedef tn_tensor *forward_fn(const network *net, tn_tensor *inputs);

static tn_tensor *forward_f32(const network *net, tn_tensor *inputs) {
    return tn_linear(tn_relu(tn_linear(inputs, net->w1, net->b1)), net->w2, net->b2);
}

/* Products of 8-bit codes add up exactly in 32 bits, and the ReLU takes them back to 8. */
static tn_tensor *forward_int8(const network *net, tn_tensor *inputs) {
    tn_tensor *codes = tn_quantize(inputs, TN_QU8, net->input_min, net->input_max);
    tn_tensor *sums = tn_quantized_linear(codes, net->w1, net->b1);
    tn_tensor *hidden = tn_quantized_relu_x(sums, net->hidden_max, TN_QU8);
    return tn_add(tn_dequantize(tn_quantized_matmul(hidden, net->w2)), net->b2);
}

static float least(tn_tensor *x) { return (float)tn_item(tn_min(x, TN_ALL_AXES, 0)); }
static float greatest(tn_tensor *x) { return (float)tn_item(tn_max(x, TN_ALL_AXES, 0)); }

/* The activations get the ranges that they reach on the `samples`. The biases stay f32. */
static network quantize(network net, tn_tensor *samples) {
    net.input_min = least(samples);
    net.input_max = greatest(samples);
    net.hidden_max = greatest(tn_linear(samples, net.w1, net.b1));
    net.w1 = tn_quantize(net.w1, TN_QI8, least(net.w1), greatest(net.w1));
    net.w2 = tn_quantize(net.w2, TN_QI8, least(net.w2), greatest(net.w2));
    return net;
}

static network load(const char *path) {
    tn_bundle *file = tn_bundle_load(path);
    network net = {.w1 = tn_bundle_get(file, "w1"),
                   .b1 = tn_bundle_get(file, "b1"),
                   .w2 = tn_bundle_get(file, "w2"),
                   .b2 = tn_bundle_get(file, "b2")};
    tn_bundle_free(file);
    return net;
}

typedef struct {
    double accuracy, seconds;
} score;

/* The time is that of the fastest pass, all images at once. */
static score measure(forward_fn *forward, const network *net, tn_tensor *inputs,
                     tn_tensor *labels) {
    score result = {.seconds = INFINITY};
    for (int pass = 0; pass < TIMED_PASSES; pass++) {
        tn_scope scope = tn_scope_begin();
        double started = seconds_now();
        tn_tensor *logits = forward(net, inputs);
        result.seconds = fmin(result.seconds, seconds_now() - started);
        result.accuracy = dataset_accuracy(logits, labels);
        tn_scope_end(scope);
    }
    return result;
}

static void report(const char *name, score s, int64_t images) {
    printf("%-4s  accuracy %.2f%%  %.0f images/s\n", name, 100 * s.accuracy,
           (double)images / s.seconds);
}

static bool compare(const char *path, dataset train, dataset test) {
    network exact = load(path);
    tn_tensor *samples = dataset_standardize(tn_slice(train.images, 0, 0, CALIBRATION_IMAGES, 1));
    tn_tensor *inputs = dataset_standardize(test.images);
    network small = quantize(exact, samples);
    score f32 = measure(forward_f32, &exact, inputs, test.labels);
    score int8 = measure(forward_int8, &small, inputs, test.labels);
    if (tn_error_code() != TN_OK) {
        fprintf(stderr, "int8: %s\n", tn_error_message());
        return false;
    }
    printf("%d test images, ISA %s, threads %d\n", (int)test.count, tn_isa(), tn_threads());
    report("f32", f32, test.count);
    report("int8", int8, test.count);
    return true;
}

int main(int argc, char **argv) {
    const char *path = NULL, *directory = DATASET_DIRECTORY;
    const option options[] = {
        {"--weights", "FILE", "from fashion_mnist --save", .text = &path, .required = true},
        {"--data", "DIR", "holds the four IDX files", .text = &directory},
        {0}};
    options_parse(argc, argv, "int8",
                  "Tests a trained network in f32 and in 8 bits, for accuracy and speed.", options);

    tn_scope scope = tn_scope_begin();
    dataset train, test;
    bool succeeded = dataset_load(directory, "train", &train) &&
                     dataset_load(directory, "t10k", &test) && compare(path, train, test);
    tn_scope_end(scope);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
