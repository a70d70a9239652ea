#ifndef KERNELS_ACTIVATION_SLOTS_H
#define KERNELS_ACTIVATION_SLOTS_H

#include "kernels/prefetch_hint.h"
#include "kernels/signatures.h"

/* gelu_tanh(x) = x sigmoid(GELU_LINEAR x + GELU_CUBIC x^3) */
#define GELU_LINEAR 1.5957691216057307118 /* 2 sqrt(2 / pi) */
#define GELU_CUBIC (0.044715 * GELU_LINEAR)

/* `count` matrices of `length` rows that are `stride` apart, end to end. Each of the first
 * `columns` columns is one distribution. No size is 0, and `out` may be an input. */
typedef struct {
    void *out;
    const void *x; /* the logits; going backward, the gradient */
    const void *y; /* backward only: the forward result */
    size_t count, length, columns, stride;
    prefetch_hint next; /* with a size of 0, what follows in the block itself */
} softmax_block;

typedef void softmax_kernel(const softmax_block *block);

enum { DROPOUT_BLOCK = 512 };

/* out = x * scale where the upper 31 of its random bits reach `threshold`, and 0 elsewhere. Those
 * `choices` are written, a bit each in whole DROPOUT_BLOCKs; or without `bits`, they are read. */
typedef struct {
    void *out;
    const void *x;
    const uint32_t *bits;
    void *choices;
    size_t count;
    uint32_t threshold;
    double scale;
} dropout_run;

/* An elementwise backward kernel gives x f'(y), and 0 where x is 0. */
typedef struct {
    map_kernel *relu, *relu_backward, *relu6, *relu6_backward;
    map_kernel *leaky_relu, *leaky_relu_backward; /* the attributes are the slope, a double */
    map_kernel *gelu, *gelu_backward, *gelu_tanh, *gelu_tanh_backward;
    map_kernel *silu, *silu_backward, *softplus, *softplus_backward;
    softmax_kernel *softmax, *softmax_backward, *log_softmax, *log_softmax_backward;
    void (*dropout)(const dropout_run *run);
} activation_kernels;

extern activation_kernels activation_slots[DTYPE_COUNT];

#endif
