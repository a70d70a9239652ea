#include "runtime/engines/index_checks.h"

#include <inttypes.h>

#include "runtime/base/pool.h"
#include "runtime/engines/move.h"

enum { SURVEY_TASK = 1 << 14, SURVEY_COST = 2 };

typedef struct {
    const int64_t *values;
    int64_t count, size, per_task;
    atomic_uint found;
} survey_job;

/* Tasks overlap by one index, so that they see a descent between them. */
static void survey_task(void *context, int64_t task, int worker) {
    (void)worker;
    survey_job *job = context;
    const int64_t first = task * job->per_task;
    const size_t count = (size_t)least(job->per_task + 1, job->count - first);
    const unsigned found = index_slots[TN_I64].survey(job->values + first, count, job->size);
    if (found) job->found |= found;
}

/* Sets the error for the first of the `faults`, of which the values hold at least one. */
static void report_fault(const char *function, const int64_t *values, int64_t size,
                         const char *noun, unsigned faults) {
    int64_t at = 0;
    if (faults & INDEX_DESCENT) {
        while (values[at] <= values[at + 1]) at++;
        fail(function, TN_ERROR_RANGE,
             "%s %" PRId64 ", at position %" PRId64 ", follows %" PRId64 ": they must be sorted",
             noun, values[at + 1], at + 1, values[at]);
        return;
    }
    while (values[at] < size && (values[at] >= 0 || !(faults & INDEX_NEGATIVE))) at++;
    fail(function, TN_ERROR_RANGE,
         "%s %" PRId64 ", at position %" PRId64 ", is outside [0, %" PRId64 ")", noun, values[at],
         at, size);
}

tn_tensor *surveyed_indices(const op_call *call, tn_tensor *indices, int64_t size, const char *noun,
                            unsigned refused, unsigned *found) {
    tn_tensor *wide = contiguous_as(call->thread, indices, TN_I64, call->name);
    if (!wide) return NULL;
    const int workers = pool_workers((double)wide->count * SURVEY_COST);
    survey_job job = {wide->data, wide->count, size,
                      pool_task_items(wide->count, workers, SURVEY_TASK), 0};
    pool_run(workers, divide_up(job.count, job.per_task), survey_task, &job);
    *found = job.found;
    if (!(*found & refused)) return wide;
    report_fault(call->name, wide->data, size, noun, *found & refused);
    tensor_drop(call->thread, wide);
    return NULL;
}

tn_tensor *checked_indices(const op_call *call, tn_tensor *indices, int64_t size,
                           const char *noun) {
    unsigned found = 0;
    return surveyed_indices(call, indices, size, noun, INDEX_OUTSIDE, &found);
}
