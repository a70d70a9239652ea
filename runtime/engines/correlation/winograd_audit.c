#include "runtime/engines/correlation/winograd_audit.h"

#include <string.h>

#include "runtime/base/memory.h"
#include "runtime/base/pool.h"

enum {
    PEAK_TASK_ELEMENTS = 16 << 10,
    MENDING_COST = 16, /* of a product, against one of the direct method */
};

static const winograd_audit_kernels *const kernels = &convolution_slots[TN_F32].audit;

typedef struct {
    const float *rows;
    int64_t count, channels, task_rows;
    float *peaks; /* a row for each worker */
} peaks_job;

static void peaks_task(void *context, int64_t task, int worker) {
    const peaks_job *job = context;
    const int64_t first = task * job->task_rows;
    kernels->raise_peaks(job->peaks + worker * job->channels, job->rows + first * job->channels,
                         least(job->task_rows, job->count - first), job->channels);
}

/* The largest magnitude in each column of a contiguous matrix, for the caller to free; NULL after
 * an error. */
static float *find_peaks(thread_state *thread, const float *rows, int64_t count, int64_t channels,
                         const char *function) {
    const int workers = pool_workers((double)(count * channels));
    const size_t bytes = (size_t)(workers * channels) * sizeof(float);
    peaks_job job = {rows, count, channels, round_up(divide_up(PEAK_TASK_ELEMENTS, channels), 8),
                     memory_allocate(thread, bytes, function)};
    if (!job.peaks) return NULL;
    memset(job.peaks, 0, bytes);
    pool_run(workers, divide_up(count, job.task_rows), peaks_task, &job);
    kernels->raise_peaks(job.peaks, job.peaks + channels, workers - 1, channels);
    return job.peaks;
}

/* The budget ends below 0 exactly if the whole job would exceed it, whatever the order of tasks. */
typedef struct {
    winograd_gradient gradient;
    _Atomic int64_t budget; /* of products */
} mending_job;

static void mending_task(void *context, int64_t task, int worker) {
    (void)worker;
    mending_job *job = context;
    if (job->budget < 0) return;
    const int64_t products = kernels->mend_gradient(&job->gradient, task);
    if (products) job->budget -= products;
}

tn_status mend_gradient(thread_state *thread, const correlation *c, bool *is_done,
                        const char *function) {
    const int64_t pixels = c->images * c->down.size * c->across.size;
    const int64_t windows = c->images * c->down.count * c->across.count;
    float *x_peaks = find_peaks(thread, c->x, pixels, c->inputs, function);
    float *y_peaks = x_peaks ? find_peaks(thread, c->y, windows, c->outputs, function) : NULL;
    if (y_peaks) {
        const int64_t count = 9 * c->inputs * c->outputs;
        mending_job job = {{c->images, c->inputs, c->outputs, c->down, c->across, c->x, c->y,
                            x_peaks, y_peaks, c->weights},
                           windows / MENDING_COST * count};
        pool_run(pool_workers((double)count * 8), c->inputs, mending_task, &job);
        *is_done = job.budget >= 0;
    }
    const tn_status status = y_peaks ? TN_OK : thread->error;
    memory_free(thread, x_peaks);
    memory_free(thread, y_peaks);
    return status;
}
