/* Timing a repeated step. */
#ifndef BENCH_TIMING_H
#define BENCH_TIMING_H

/* Nanoseconds for one step, over several batches of steps. */
typedef struct {
    double best, median;
    double spread; /* the interquartile range over the median */
} timing;

double nanoseconds(void);

/* Warms up, and then measures for about `seconds`, or for five steps if that is longer.
 * `run(context, count)` takes `count` steps and returns their nanoseconds. */
timing measure(double (*run)(void *context, long count), void *context, double seconds);

#endif
