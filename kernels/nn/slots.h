#ifndef KERNELS_NN_SLOTS_H
#define KERNELS_NN_SLOTS_H

#include "kernels/signatures.h"

/* Contiguous rows of logits, each with a valid label. */
typedef struct {
    void *out;
    const void *logits;
    const int64_t *labels;
    size_t rows, classes;
    const void *gradients; /* backward only: one for each row */
} labelled_rows;

typedef struct {
    map_kernel *relu;
    map_kernel *relu_backward; /* 0 where y <= 0, else x */
    /* out[row] = log(sum(exp(logits[row]))) - logits[row][label] */
    void (*cross_entropy)(const labelled_rows *batch);
    /* out[row] = (softmax(logits[row]) - one_hot(label)) * gradients[row] */
    void (*cross_entropy_backward)(const labelled_rows *batch);
} nn_kernels;

extern nn_kernels nn_slots[DTYPE_COUNT];

#endif
