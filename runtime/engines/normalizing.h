/* Passes of a normalizing kernel over the rows of a tensor. Tasks take a number of rows that
 * depends on the shape alone, so the sums over them do not depend on the thread count. */
#ifndef RUNTIME_ENGINES_NORMALIZING_H
#define RUNTIME_ENGINES_NORMALIZING_H

#include "runtime/core/dispatch.h"

/* The tensors are contiguous, not empty, and made of `images` equal parts. Each part is seen as
 * rows of `block.width`, of which the last may be shorter. */
typedef struct normalize_pass {
    normalize_kernel *kernel;
    normalize_block block; /* the width, and what does not change from task to task */
    const tn_tensor *x, *gradient;
    tn_tensor *out; /* or NULL */
    int64_t images;
    int64_t first_image,
        taken_images;   /* unless 0, only so many are taken, and counted from there */
    int64_t chunk_rows; /* the least that the kernel should get at a time */
    int64_t task_rows;
    int64_t sample; /* if not 0, only one row in this many is read */
    /* NULL, or receives the kernel's two padded rows of sums for each image. */
    double *totals;
    /* NULL, or fills an image's padded rows of constants. `room` has one such row of doubles. */
    void (*fill_constants)(const struct normalize_pass *pass, int64_t image, void *constants,
                           double *room);
    const void *context;
} normalize_pass;

/* Long tasks prefetch best, but many cores need many. */
static inline int64_t rows_for_many_tasks(int64_t elements, int64_t width) {
    return divide_up(most(1 << 12, least(1 << 15, elements / 128)), width);
}

/* `call->dtype` is the computing dtype. */
tn_status run_normalize_pass(const op_call *call, const normalize_pass *pass);

/* Rounds doubles to a float dtype. */
void store_doubles(tn_dtype dtype, void *to, const double *from, size_t count);

#endif
