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

/* Contiguous operands of an elementwise loss, in the kernel's dtype or a half. */
typedef struct {
    tn_dtype dtype;
    const void *x, *targets;
    double target; /* for every x, if there are no `targets` */
    double delta;  /* of Huber's loss; it may be infinite */
    size_t count;
} loss_terms;

typedef long double term_sum_kernel(const loss_terms *run);

typedef struct {
    /* out[row] = log(sum(exp(logits[row]))) - logits[row][label] */
    void (*cross_entropy)(const labelled_rows *batch);
    /* out[row] = (softmax(logits[row]) - one_hot(label)) * gradients[row] */
    void (*cross_entropy_backward)(const labelled_rows *batch);
    /* These follow those two, and turn their results into those for such a target. Going backward,
     * the gradients before were these times the target's total. */
    void (*smooth)(const labelled_rows *batch, const smoothed_target *target);
    void (*smooth_backward)(const labelled_rows *batch, const smoothed_target *target);
    term_sum_kernel *binary_entropy, *huber;
    /* Of the gradient, the logits and the targets; for Huber's, of delta too. */
    map_kernel *binary_entropy_backward, *huber_backward;
} loss_kernels;

extern loss_kernels loss_slots[DTYPE_COUNT];

#endif
