#include "runtime/benchmark/timing.h"

#include "runtime/base/clock.h"

enum { MOST_BATCHES = 21, LEAST_BATCHES = 5 };

/* Gives the nanoseconds of one step. They are above 0, however coarse the clock. */
static tn_status time_batch(batch_fn *run, void *context, int64_t count, double *step) {
    const int64_t start = monotonic_nanoseconds();
    const tn_status status = run(context, count);
    *step = (double)(monotonic_nanoseconds() - start + 1) / (double)count;
    return status;
}

static void insert_in_order(double *times, int count, double time) {
    for (; count > 0 && times[count - 1] > time; count--) times[count] = times[count - 1];
    times[count] = time;
}

tn_status time_batches(batch_fn *run, void *context, double seconds, tn_timing *timing) {
    const double batch_time = seconds * 1e9 / MOST_BATCHES;
    double step = 0;
    tn_status status = run(context, 1);
    for (int64_t count = 1; !status; count *= 4) {
        status = time_batch(run, context, count, &step);
        if (step * (double)count >= batch_time / 4) break;
    }
    if (status) return status;

    const int64_t count = step < batch_time ? (int64_t)(batch_time / step) : 1;
    double times[MOST_BATCHES];
    int batches = 0;
    for (double spent = 0;
         batches < MOST_BATCHES && (batches < LEAST_BATCHES || spent < seconds * 1e9); batches++) {
        status = time_batch(run, context, count, &step);
        if (status) return status;
        insert_in_order(times, batches, step);
        spent += step * (double)count;
    }
    const double median = times[batches / 2];
    *timing = (tn_timing){.best_ns = times[0],
                          .median_ns = median,
                          .spread = (times[batches * 3 / 4] - times[batches / 4]) / median,
                          .steps = batches * count};
    return TN_OK;
}
