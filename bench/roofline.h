/* The machine's limits, measured on the spot with Tenon's current ISA and thread count. */
#ifndef BENCH_ROOFLINE_H
#define BENCH_ROOFLINE_H

#include "trial.h"

typedef struct {
    double nanoseconds; /* the least that a step could take; 0 if unknown */
    bool by_arithmetic; /* and not by memory */
} roofline;

/* The longer of two times: that of the fastest bare loop that reads and writes as many bytes, in a
 * working set of that size, and that of the trial's multiply-adds at peak rate. */
roofline measure_roofline(const trial *t, double seconds);

#endif
