#ifndef KERNELS_OPTIMIZER_SLOTS_H
#define KERNELS_OPTIMIZER_SLOTS_H

#include "kernels/signatures.h"

/* For a parameter p and its gradient, with g = gradient + decay p:
 *
 *   SGD      m = momentum m + g
 *            p -= rate m, or for Nesterov rate (g + momentum m)
 *   RMSprop  v = smoothing v + (1 - smoothing) g^2
 *            m = momentum m + g / (sqrt(v) + epsilon)
 *            p -= rate m
 *   Adam     v likewise, and m = momentum m + (1 - momentum) g
 *            p -= rate m / (sqrt(v) + epsilon) + shrink p
 *
 * Adam's bias corrections are folded into the rate and epsilon. SGD and RMSprop keep no m where the
 * momentum is 0. */
typedef struct {
    double rate, decay, shrink, momentum, smoothing, epsilon;
    bool nesterov;
} update_settings;

typedef struct {
    void *parameter, *mean, *mean_square;
    const void *gradient;
    size_t count;
} update_run;

typedef void update_kernel(const update_run *run, const update_settings *settings);

typedef enum { UPDATE_SGD, UPDATE_RMSPROP, UPDATE_ADAM, UPDATE_COUNT } update_formula;

typedef struct {
    update_kernel *update[UPDATE_COUNT];
    bool (*all_finite)(const void *data, size_t count);
} optimizer_kernels;

extern optimizer_kernels optimizer_slots[DTYPE_COUNT];

#endif
