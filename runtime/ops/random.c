/* Element i of a draw takes the bits at its own position after the counter, whoever computes it. */
#include <inttypes.h>
#include <math.h>

#include "runtime/base/element.h"
#include "runtime/base/pool.h"
#include "runtime/core/scope.h"
#include "runtime/engines/staging.h"

enum { TASK_ELEMENTS = 2048, UNIFORM_COST = 6, NORMAL_COST = 20 };

typedef struct {
    tn_rng rng;
    tn_tensor *out;
    bool normal;
    double first, second, top; /* the bounds, or the mean and deviation */
} draw;

/* Whole groups of values, as Philox blocks. */
static int64_t blocks_for(int64_t count, size_t size) {
    return round_up(count, RANDOM_GROUP) * (int64_t)size / RANDOM_BLOCK_BYTES;
}

static void draw_task(void *context, int64_t task, int worker) {
    (void)worker;
    const draw *job = context;
    const staging how = staging_out(job->out->dtype);
    const random_kernels *kernels = &random_slots[computing_dtype(how.stored)];
    const int64_t first = task * TASK_ELEMENTS;
    const int64_t count = least(TASK_ELEMENTS, job->out->count - first);
    const size_t padded = (size_t)round_up(count, RANDOM_GROUP);
    _Alignas(64) double bits[TASK_ELEMENTS];
    void *out = element_at(job->out, first);
    void *values = how.convert || padded != (size_t)count ? bits : out;
    const prefetch_hint result = hint_after(out, NULL, out, how.convert ? 2 : 4, 0);
    random_slots[TN_U32].bits(bits, (size_t)blocks_for(count, how.staged_size), job->rng.seed,
                              job->rng.counter + (uint64_t)blocks_for(first, how.staged_size),
                              &result);
    if (job->normal)
        kernels->normal(values, bits, padded, job->first, job->second);
    else
        kernels->uniform(values, bits, padded, job->first, job->second, job->top);
    /* To the nearest half, the lowest value would get half its share and the highest more. */
    if (!job->normal && how.convert)
        kernels->round_down(values, padded, 2 - value_below(how.stored, 2),
                            -value_below(how.stored, 0));
    if (values != out)
        stage_out(&how, &(matrix){out, 0, 1}, &(matrix){values, 0, 1}, 1, (size_t)count);
}

static tn_tensor *run_draw(const char *name, tn_rng *rng, tn_dtype dtype, const tn_shape *shape,
                           draw job) {
    thread_state *thread = current_thread();
    job.rng = *rng;
    job.out = tensor_new(thread, dtype, shape, name);
    if (!job.out) return NULL;
    const int64_t count = job.out->count;
    span_begin(thread);
    pool_run(pool_workers((double)count * (job.normal ? NORMAL_COST : UNIFORM_COST)),
             divide_up(count, TASK_ELEMENTS), draw_task, &job);
    rng->counter += (uint64_t)blocks_for(count, dtype_size(computing_dtype(dtype)));
    span_end(thread, name, tensor_bytes(job.out));
    return adopt(thread, job.out);
}

static tn_status check_draw(const char *name, const tn_rng *rng, tn_dtype dtype) {
    return rng ? check_dtype(name, "the dtype", dtype, DTYPES_FLOAT)
               : fail(name, TN_ERROR_ARGUMENT, "the stream is NULL");
}

tn_rng tn_rng_from_seed(uint64_t seed) { return (tn_rng){seed, 0}; }

tn_tensor *tn_random_uniform(tn_rng *rng, tn_dtype dtype, tn_shape shape, double low, double high) {
    STANDARD_FLOAT_MODE;
    const char *name = "random_uniform";
    if (check_draw(name, rng, dtype)) return NULL;
    draw job = {.first = round_to_dtype(dtype, low), .second = round_to_dtype(dtype, high)};
    if (!(isfinite(job.first) && isfinite(job.second) && job.first < job.second))
        return REFUSE(name, TN_ERROR_RANGE, "[%g, %g) is not a finite interval of %s", low, high,
                      dtypes[dtype].name);
    job.top = value_below(dtype, job.second);
    return run_draw(name, rng, dtype, &shape, job);
}

tn_tensor *tn_random_normal(tn_rng *rng, tn_dtype dtype, tn_shape shape, double mean,
                            double deviation) {
    STANDARD_FLOAT_MODE;
    const char *name = "random_normal";
    if (check_draw(name, rng, dtype)) return NULL;
    if (!(isfinite(round_to_dtype(dtype, mean)) && isfinite(round_to_dtype(dtype, deviation)) &&
          deviation >= 0))
        return REFUSE(
            name, TN_ERROR_RANGE,
            "mean %g and deviation %g: both must be finite in %s, and the deviation not negative",
            mean, deviation, dtypes[dtype].name);
    return run_draw(name, rng, dtype, &shape,
                    (draw){.normal = true, .first = mean, .second = deviation});
}

/* Fisher and Yates, inside out. Scaling 64 random bits leaves a bias below count / 2^64. */
tn_tensor *tn_random_permutation(tn_rng *rng, int64_t count) {
    STANDARD_FLOAT_MODE;
    const char *name = "random_permutation";
    if (check_draw(name, rng, TN_F64)) return NULL;
    if (count < 0) return REFUSE(name, TN_ERROR_ARGUMENT, "the count is %" PRId64, count);
    thread_state *thread = current_thread();
    tn_tensor *out = tensor_new(thread, TN_I64, &TN_SHAPE(count), name);
    if (!out) return NULL;
    span_begin(thread);
    int64_t *order = out->data;
    _Alignas(64) uint64_t bits[TASK_ELEMENTS];
    for (int64_t i = 0; i < count; i++) {
        if (i % TASK_ELEMENTS == 0) {
            size_t blocks = (size_t)blocks_for(least(TASK_ELEMENTS, count - i), sizeof bits[0]);
            random_slots[TN_U32].bits(bits, blocks, rng->seed, rng->counter, NULL);
            rng->counter += blocks;
        }
        int64_t other = (int64_t)(__extension__(unsigned __int128) bits[i % TASK_ELEMENTS] *
                                      (uint64_t)(i + 1) >>
                                  64);
        order[i] = other == i ? i : order[other];
        order[other] = i;
    }
    span_end(thread, name, tensor_bytes(out));
    return adopt(thread, out);
}
