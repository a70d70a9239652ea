/* The --cores option of tenon-formulas and tenon-models. */
#ifndef BENCH_PREDICTION_H
#define BENCH_PREDICTION_H

#include <tenon.h>

/* One call of `step` makes so many `steps`. After an error this prints nothing. */
static inline void print_prediction(const char *name, tn_step_fn step, void *user, int steps,
                                    int cores) {
    tn_scaling_prediction s;
    if (tn_predict_scaling(step, user, cores, &s)) return;
    printf("%-22s %8.2f ms on one core, %5.2f times faster on %d, %3.0f%% serial\n", name,
           s.one_core_ns / 1e6 / steps, s.speedup, cores, 100 * s.serial_ns / s.predicted_ns);
    fflush(stdout);
}

#endif
