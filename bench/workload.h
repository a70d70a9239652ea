/* A workload is some inputs, made once, and a step on them that is timed. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <tenon.h>

enum { MAX_INPUTS = 16, MAX_PARAMETERS = 16 };

typedef struct {
    tn_rng rng;
    tn_tensor *in[MAX_INPUTS];
    tn_tensor *parameters[MAX_PARAMETERS];
    size_t parameter_count;
    tn_optimizer *optimizer;
} bench_state;

typedef struct {
    const char *name;
    void (*prepare)(bench_state *s); /* runs in a scope that outlives the steps */
    void (*step)(bench_state *s);    /* releases what it makes */
} workload;

extern const workload training_workloads[];
extern const size_t training_workload_count;

#endif
