#ifndef KERNELS_LOSS_SLOTS_H
#define KERNELS_LOSS_SLOTS_H

#include "kernels/signatures.h"

/* Contiguous rows of logits, each with a valid label. Going backward, `out` may be the logits. */
typedef struct {
    void *out;
    const void *logits;
    const int64_t *labels;
    size_t rows, classes;
    const void *gradients; /* backward only: one for each row */
} labelled_rows;

/* A target that gives `spread[c]` to every class c, and `shares[row]` more to the label. */
typedef struct {
    const void *shares, *spread;
    double spread_total;
} smoothed_target;

typedef struct {
    /* out[row] = log(sum(exp(logits[row]))) - logits[row][label] */
    void (*cross_entropy)(const labelled_rows *batch);
    /* out[row] = (softmax(logits[row]) - one_hot(label)) * gradients[row] */
    void (*cross_entropy_backward)(const labelled_rows *batch);
    /* These follow those two, and turn their results into those for such a target. Going backward,
     * the gradients before were these times the target's total. */
    void (*smooth)(const labelled_rows *batch, const smoothed_target *target);
    void (*smooth_backward)(const labelled_rows *batch, const smoothed_target *target);
    /* Of logits and targets. Going backward, the gradient comes first, and that of the logits
     * results. */
    map_kernel *binary_entropy, *binary_entropy_backward;
    map_kernel *huber, *huber_backward; /* likewise, with delta last, which may be infinite */
} loss_kernels;

extern loss_kernels loss_slots[DTYPE_COUNT];

#endif
