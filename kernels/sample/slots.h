#ifndef KERNELS_SAMPLE_SLOTS_H
#define KERNELS_SAMPLE_SLOTS_H

#include "kernels/signatures.h"

enum { SAMPLE_BLOCK = 256 }; /* classes whose weights are summed together */

typedef struct {
    const void *logits; /* contiguous; they may lie in `weights` */
    size_t classes;
    double temperature, top_p;
    double uniform; /* in [0, 1) */
    void *weights;  /* scratch: an element for each class, up to a whole block */
    double *masses; /* scratch: one for each block */
} sample_row;

typedef struct {
    /* Returns the class, or -1 if the logits give no distribution. */
    int64_t (*draw)(const sample_row *row);
} sample_kernels;

extern sample_kernels sample_slots[DTYPE_COUNT];

#endif
