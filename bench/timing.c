#include "timing.h"

#include <stdlib.h>
#include <time.h>

enum { MOST_BATCHES = 21, LEAST_BATCHES = 5 };

double nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

timing measure(double (*run)(void *context, long count), void *context, double seconds) {
    const double batch_time = seconds * 1e9 / MOST_BATCHES;
    long count = 1;
    run(context, 1);
    double time = run(context, count);
    while (time < batch_time / 4) {
        count *= 4;
        time = run(context, count);
    }
    const double step = time / (double)count;
    count = step < batch_time ? (long)(batch_time / step) : 1;

    double times[MOST_BATCHES];
    int batches = 0;
    for (double spent = 0;
         batches < MOST_BATCHES && (batches < LEAST_BATCHES || spent < seconds * 1e9); batches++) {
        time = run(context, count);
        times[batches] = time / (double)count;
        spent += time;
    }
    qsort(times, (size_t)batches, sizeof times[0], by_value);
    const double median = times[batches / 2];
    return (timing){times[0], median, (times[batches * 3 / 4] - times[batches / 4]) / median};
}
