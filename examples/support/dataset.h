/* Fashion-MNIST, or any data set in its form: 28 by 28 grey images in 10 classes, as IDX files. */
#ifndef EXAMPLES_DATASET_H
#define EXAMPLES_DATASET_H

#include <tenon.h>

/* Where Debian's dataset-fashion-mnist package puts the files. */
#define DATASET_DIRECTORY "/usr/share/datasets/fashion-mnist"

enum {
    IMAGE_SIDE = 28,
    PIXELS = IMAGE_SIDE * IMAGE_SIDE,
    CLASSES = 10,
    MAX_EXAMPLES = 1000000 /* a header that claims more is taken for damage */
};

typedef struct {
    int64_t count;
    tn_tensor *images; /* u8 [count, PIXELS] */
    tn_tensor *labels; /* i32 [count] */
} dataset;

/* Reads SPLIT-images-idx3-ubyte and SPLIT-labels-idx1-ubyte, with or without .gz, where `split` is
 * "train" or "t10k". The tensors belong to the open scope. On failure, tells stderr which file is
 * wrong, why, and how to get the data. */
bool dataset_load(const char *directory, const char *split, dataset *data);

/* u8 images as f32, with the mean 0 and the variance 1 over the training set. */
tn_tensor *dataset_standardize(tn_tensor *images);

/* The share of examples whose largest logit is their label's. */
double dataset_accuracy(tn_tensor *logits, tn_tensor *labels);

#endif
