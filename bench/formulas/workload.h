/* Whole numeric programs on f32, written plainly. bench/peers/formulas.py has the same in JAX. */
#ifndef BENCH_FORMULAS_WORKLOAD_H
#define BENCH_FORMULAS_WORKLOAD_H

#include <tenon.h>

enum { MAX_INPUTS = 16, MAX_RESULTS = 16 };

typedef struct {
    tn_tensor *in[MAX_INPUTS];
    tn_optimizer *optimizer;
} operands;

/* `prepare` runs once. `run` is timed, and fills the start of `out`, which holds NULLs. */
typedef struct {
    const char *name;
    void (*prepare)(operands *o);
    void (*run)(const operands *o, tn_tensor **out);
} workload;

/* Each list ends in {0}. */
extern const workload programs[], formulas[], simulations[];

/* Uniform values from an integer hash, so that the peer has the same ones. */
tn_tensor *hashed(uint32_t seed, tn_shape shape, float low, float high);

static inline tn_tensor *scaled(double factor, tn_tensor *x) {
    return tn_multiply(tn_num(factor), x);
}

#endif
