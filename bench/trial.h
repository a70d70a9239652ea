/* A trial is one thing to time: inputs that are made once, and a step on them. */
#ifndef BENCH_TRIAL_H
#define BENCH_TRIAL_H

#include <tenon.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { MAX_TENSORS = 32, MAX_WATCHED = 64, NAME_BYTES = 160 };

typedef struct trial trial;
struct trial {
    void (*step)(trial *t);                  /* releases what it makes */
    double survey_bytes;                     /* read in a pass of their own, before the others */
    double read_bytes, written_bytes, flops; /* of one step; 0 where they mean nothing */
    tn_dtype dtype;
    tn_scope (*begin_scope)(void); /* of a step */

    tn_rng rng;
    tn_tensor *in[MAX_TENSORS];
    size_t count;
    tn_tensor *watched[MAX_WATCHED]; /* parameters, or the inputs of a backward pass */
    size_t watched_count;
    tn_optimizer *optimizer;

    const struct catalog_op *op;
    int axis;
    int64_t segments;
    tn_tape *tape;
    tn_tensor *result, *seed;
};

/* What to time: a whole program such as a training step, or an op of the catalog on `shapes`. */
typedef struct {
    char name[NAME_BYTES];
    void (*prepare_program)(trial *t);
    const char *op;
    tn_dtype dtype;
    char shapes[NAME_BYTES]; /* separated by spaces */
    bool has_axis;
    int axis;
    bool backward, fused;
} request;

/* Makes the inputs in the current scope. Returns NULL, or why the request makes no sense. */
const char *prepare_trial(const request *r, trial *t);

/* `count` i64 indices in [0, limit). */
tn_tensor *random_indices(trial *t, int64_t count, int64_t limit, bool sorted);

#endif
