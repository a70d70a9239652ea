/* The reference workloads, which peers/ defines for the other libraries. */
#ifndef BENCH_WORKLOADS_H
#define BENCH_WORKLOADS_H

#include "trial.h"

extern const request workloads[];
extern const size_t workload_count;

#endif
