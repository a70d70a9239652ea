/* A model has many parameters of very different sizes. Planning a job for each would cost more than
 * the work, so one job takes the whole list, cut into pieces by the shapes alone. */
#ifndef RUNTIME_ENGINES_LIST_PIECES_H
#define RUNTIME_ENGINES_LIST_PIECES_H

#include "runtime/core/tensor.h"

/* Whether kernels take `x` as it lies. */
static inline bool goes_in_pieces(const tn_tensor *x) {
    return x->contiguous && !dtype_in(x->dtype, DTYPES_HALF);
}

typedef struct {
    long double result; /* for the task to leave */
    size_t tensor;      /* its place in the list */
    int64_t first, count;
} list_piece;

typedef struct {
    list_piece *at; /* from memory_allocate */
    int64_t count, elements;
} list_pieces;

/* Cuts up those of the list that go in pieces. Its `at` is NULL after an error. */
list_pieces cut_list(thread_state *thread, tn_tensor *const *list, size_t count,
                     const char *function);

#endif
