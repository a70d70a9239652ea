/* How a length is transformed, with its tables. The choice follows from the request alone. */
#ifndef RUNTIME_ENGINES_FFT_PLAN_H
#define RUNTIME_ENGINES_FFT_PLAN_H

#include "runtime/base/dtype.h"
#include "runtime/base/table_cache.h"

typedef enum { FEW_ROWS, MANY_ROWS, COLUMNS } fft_batch;

typedef struct {
    tn_dtype dtype; /* complex */
    int64_t length;
    bool halved; /* the line is `length` pairs of reals */
    fft_batch batch;
} fft_request;

typedef struct {
    cached_table header;
    fft_request request;
    /* The length that the kernels transform: the request's, or that of Bluestein's convolution. */
    int64_t smooth_length;
    double cost; /* of one line, in the pool's units */

    /* Lines go side by side through `first` alone, unless each is split into two steps. */
    bool is_split;
    fft_passes first, second;
    void *lane_twiddles, *panel_twiddles;

    void *chirp;  /* exp(-pi i j^2 / n), or NULL if the length is smooth */
    void *filter; /* the transform of the conjugate chirp, wrapped around */
    void *untangling;
} fft_plan;

/* Whether a plan for COLUMNS exists. */
bool fits_a_panel(tn_dtype dtype, int64_t length);

/* One block from memory_allocate, or NULL after an error. Its `filter` is not yet transformed. */
fft_plan *plan_fft(thread_state *thread, const fft_request *request, const char *function);

#endif
