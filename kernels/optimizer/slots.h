#ifndef KERNELS_OPTIMIZER_SLOTS_H
#define KERNELS_OPTIMIZER_SLOTS_H

#include "kernels/signatures.h"

/* m and v move toward g and g^2; then parameter -= step_size * m / (sqrt(v) + epsilon). The bias
 * corrections are folded into step_size and epsilon. */
typedef struct {
    double beta1, beta2, step_size, epsilon;
} adam_settings;

typedef struct {
    void *parameter, *mean, *mean_square;
    const void *gradient;
    size_t count;
} adam_run;

typedef struct {
    void (*adam)(const adam_run *run, const adam_settings *settings);
} optimizer_kernels;

extern optimizer_kernels optimizer_slots[DTYPE_COUNT];

#endif
