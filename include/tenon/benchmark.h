/* Timing your own code as tenon-bench times ops, and predicting how it scales to more cores. */
#ifndef TENON_BENCHMARK_H
#define TENON_BENCHMARK_H

#include "error.h"

TN_BEGIN_API

/* One repetition of the work, which need not use Tenon. It runs in a scope of its own. If it
 * returns a failure, or leaves an error where none was pending, the measurement fails with that. */
typedef tn_status (*tn_step_fn)(void *user);

/* All zeros gives the defaults. */
typedef struct {
    double seconds; /* to measure for, or five steps if that is longer; 0 means 0.1 */

    /* What one step must move and compute at the least. If any is set, the machine's limit for that
     * is measured too, with the current ISA, which takes up to twice as long again. */
    double read_bytes, written_bytes;
    double first_pass_bytes;     /* read before the others can start, as for a norm */
    double f32_flops, f64_flops; /* a multiply-add is two */
    int threads;                 /* that the limit is for; 0 means tn_threads() */

    bool without_scope; /* saves about 10 ns, for a step that releases all that it makes */
    void *reserved[4];  /* zeros */
} tn_benchmark_options;

/* Times are for one step. */
typedef struct {
    double best_ns, median_ns; /* over up to 21 batches of steps */
    double spread;             /* their interquartile range over the median */
    int64_t steps;             /* in those batches */

    /* The least time, or 0 if unknown. It is the longer of two: that of the fastest bare loop over
     * as many bytes, and that of the multiply-adds at peak rate. */
    double roofline_ns;
    bool bound_by_arithmetic;
    void *reserved[4];
} tn_timing;

/* Warms up, finds a batch of steps that is long enough for the clock, and times such batches. */
tn_status tn_benchmark(tn_step_fn step, void *user, tn_benchmark_options options,
                       tn_timing *timing);

/* Times are for one step, and the best of several. */
typedef struct {
    double one_core_ns;  /* measured */
    double predicted_ns; /* on the cores asked for */
    double speedup;      /* the first over the second */
    double serial_ns;    /* the part of predicted_ns in which one core works alone */
    int64_t jobs, tasks; /* that the pool gets in a step */
    void *reserved[4];
} tn_scaling_prediction;

/* Predicts a step's time on 1 to TN_MAX_THREADS cores, on any machine. It calls `step` eight times
 * or more, all on this thread, and times each task of each op as planned for that many cores.
 * Results are as always. It is a model, which gives every core this one's speed and memory
 * bandwidth, so a step that waits for memory will gain less. tn_profile_start_predicting shows it
 * op by op. */
tn_status tn_predict_scaling(tn_step_fn step, void *user, int cores,
                             tn_scaling_prediction *scaling);

TN_END_API

#endif
