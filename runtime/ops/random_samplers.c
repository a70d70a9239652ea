/* Substreams, and the distributions that are drawn through them. Rejection leaves no telling how
 * many bits an element takes, so each part of a result has a stream of its own. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "runtime/base/element.h"
#include "runtime/base/pool.h"
#include "runtime/core/scope.h"
#include "runtime/engines/staging.h"

enum { PART_ELEMENTS = 2048, FEWEST_BLOCKS = 8, WORD_COST = 25 };

/* These keep a stream's own bits, its users' substreams and its draws' parts apart. */
#define FOR_USERS 0x243f6a8885a308d3
#define FOR_PARTS 0x13198a2e03707344

/* Philox is a pseudorandom function of its key and counter. One block makes a key from the parent,
 * and that key's block at `index` is the child. */
static tn_rng derive_stream(tn_rng parent, uint64_t purpose, uint64_t index) {
    _Alignas(64) uint64_t words[2 * FEWEST_BLOCKS];
    random_slots[TN_U32].bits(words, FEWEST_BLOCKS, parent.seed ^ purpose, parent.counter, NULL);
    random_slots[TN_U32].bits(words, FEWEST_BLOCKS, words[0], index, NULL);
    return (tn_rng){words[0], words[1] >> 1};
}

tn_rng tn_rng_substream(tn_rng parent, uint64_t index) {
    current_thread();
    return derive_stream(parent, FOR_USERS, index);
}

typedef struct {
    tn_rng rng;
    const random_sampler *sampler;
    const random_law *law;
    tn_tensor *out;
} sampling;

/* From i64 or f64. It may overwrite `wide`. */
static void narrow_into(tn_dtype dtype, void *to, void *wide, size_t count) {
    if (dtype_size(dtype) == sizeof(uint64_t)) {
        memcpy(to, wide, count * sizeof(uint64_t));
    } else if (dtype_in(dtype, DTYPES_HALF)) {
        _Alignas(64) float carrier[PART_ELEMENTS];
        convert_run(cast_slots[TN_F64].to_odd_f32, carrier, wide, count);
        convert_run(narrowing_kernel(dtype), to, carrier, count);
    } else {
        convert_run(cast_slots[dtype == TN_F32 ? TN_F64 : TN_I64].to[dtype], to, wide, count);
    }
}

static void sample_part(void *context, int64_t part, int worker) {
    (void)worker;
    const sampling *job = context;
    const size_t count = (size_t)least(PART_ELEMENTS, job->out->count - part * PART_ELEMENTS);
    const size_t blocks = job->sampler->words * SAMPLER_BATCH / 2;
    _Alignas(64) uint64_t values[PART_ELEMENTS + 2 * SAMPLER_BATCH];
    _Alignas(64) uint64_t bits[SAMPLER_MOST_WORDS * SAMPLER_BATCH];
    tn_rng own = derive_stream(job->rng, FOR_PARTS, (uint64_t)part);
    for (size_t kept = 0; kept < count; own.counter += blocks) {
        random_slots[TN_U32].bits(bits, blocks, own.seed, own.counter, NULL);
        kept += job->sampler->draw(values + kept, bits, job->law);
    }
    narrow_into(job->out->dtype, element_at(job->out, part * PART_ELEMENTS), values, count);
}

static tn_tensor *sample(const char *name, tn_rng *rng, tn_dtype dtype, const tn_shape *shape,
                         const random_sampler *sampler, random_law law) {
    thread_state *thread = current_thread();
    if (!rng) return REFUSE(name, TN_ERROR_ARGUMENT, "the stream is NULL");
    tn_tensor *out = tensor_new(thread, dtype, shape, name);
    if (!out) return NULL;
    span_begin(thread);
    pool_run(pool_workers((double)out->count * (double)sampler->words * WORD_COST),
             divide_up(out->count, PART_ELEMENTS), sample_part,
             &(sampling){*rng, sampler, &law, out});
    rng->counter += FEWEST_BLOCKS;
    span_end(thread, name, tensor_bytes(out));
    return adopt(thread, out);
}

static const random_samplers *const samplers = &random_slots[TN_F64].samplers;

tn_tensor *tn_random_integers(tn_rng *rng, tn_dtype dtype, tn_shape shape, int64_t low,
                              int64_t high) {
    STANDARD_FLOAT_MODE;
    const char *name = "random_integers";
    if (check_dtype(name, "the dtype", dtype, DTYPES_INTEGER)) return NULL;
    if (low >= high)
        return REFUSE(name, TN_ERROR_RANGE, "[%" PRId64 ", %" PRId64 ") is empty", low, high);
    any_element unused;
    if (element_from_number(name, dtype, low, &unused) ||
        element_from_number(name, dtype, high - 1, &unused))
        return NULL;
    const random_law law = {.first = (uint64_t)low, .range = (uint64_t)high - (uint64_t)low};
    return sample(name, rng, dtype, &shape,
                  law.range <= UINT32_MAX ? &samplers->few_integers : &samplers->many_integers,
                  law);
}

tn_tensor *tn_random_bernoulli(tn_rng *rng, tn_shape shape, double probability) {
    STANDARD_FLOAT_MODE;
    const char *name = "random_bernoulli";
    if (!(probability >= 0 && probability <= 1))
        return REFUSE(name, TN_ERROR_RANGE, "the probability %g is not in [0, 1]", probability);
    return sample(name, rng, TN_BOOL, &shape, &samplers->bernoulli, (random_law){.a = probability});
}

static tn_status check_positive(const char *name, const char *role, double value) {
    if (value > 0 && isfinite(value)) return TN_OK;
    return fail(name, TN_ERROR_RANGE, "the %s is %g; it must be positive and finite", role, value);
}

static random_law positive_law(tn_dtype dtype, double shape, double scale) {
    return (random_law){.a = shape,
                        .scale = scale,
                        .low = -value_below(dtype, 0),
                        .high = tn_float_limits_of(dtype).largest};
}

tn_tensor *tn_random_exponential(tn_rng *rng, tn_dtype dtype, tn_shape shape, double mean) {
    STANDARD_FLOAT_MODE;
    const char *name = "random_exponential";
    if (check_dtype(name, "the dtype", dtype, DTYPES_FLOAT) || check_positive(name, "mean", mean))
        return NULL;
    return sample(name, rng, dtype, &shape, &samplers->exponential, positive_law(dtype, 1, mean));
}

tn_tensor *tn_random_gamma(tn_rng *rng, tn_dtype dtype, tn_shape shape, double concentration,
                           double scale) {
    STANDARD_FLOAT_MODE;
    const char *name = "random_gamma";
    if (check_dtype(name, "the dtype", dtype, DTYPES_FLOAT) ||
        check_positive(name, "concentration", concentration) ||
        check_positive(name, "scale", scale))
        return NULL;
    return sample(name, rng, dtype, &shape, &samplers->gamma,
                  positive_law(dtype, concentration, scale));
}

tn_tensor *tn_random_truncated_normal(tn_rng *rng, tn_dtype dtype, tn_shape shape, double mean,
                                      double deviation, double low, double high) {
    STANDARD_FLOAT_MODE;
    const char *name = "random_truncated_normal";
    if (check_dtype(name, "the dtype", dtype, DTYPES_FLOAT) ||
        check_positive(name, "deviation", deviation))
        return NULL;
    if (!isfinite(mean)) return REFUSE(name, TN_ERROR_RANGE, "the mean is %g", mean);
    const double largest = tn_float_limits_of(dtype).largest;
    random_law law = {.origin = mean,
                      .scale = deviation,
                      .low = fmax(round_to_dtype(dtype, low), -largest),
                      .high = fmin(round_to_dtype(dtype, high), largest)};
    if (!(low < high && law.low < law.high))
        return REFUSE(name, TN_ERROR_RANGE, "[%g, %g] is not an interval of %s", low, high,
                      dtypes[dtype].name);
    law.a = (law.low - mean) / deviation;
    law.b = (law.high - mean) / deviation;
    if (law.a < 0 && law.b > 0) {
        /* The two keep equal shares where the width is the square root of 2 pi. */
        const bool is_wide = law.b - law.a > 2.5;
        return sample(name, rng, dtype, &shape,
                      is_wide ? &samplers->normal_by_rejection : &samplers->normal_from_uniform,
                      law);
    }
    /* A tail is measured from its nearer bound, which may be very many deviations out. */
    const bool is_upper = law.a >= 0;
    law.a = is_upper ? law.a : -law.b;
    law.b = (law.high - law.low) / deviation;
    law.origin = is_upper ? law.low : law.high;
    law.scale = is_upper ? deviation : -deviation;
    return sample(name, rng, dtype, &shape, &samplers->normal_from_exponential, law);
}

/* A class is drawn where a uniform number falls among the running sums of the probabilities. */
static tn_tensor *draw_classes(const char *name, tn_rng *rng, tn_tensor *logits, int64_t count) {
    tn_shape shape = logits->shape;
    shape.dims[shape.rank - 1] = count;
    tn_tensor *sums = tn_cumsum(tn_softmax(tn_cast(tn_stop_gradient(logits), TN_F64), -1), -1, 0);
    tn_tensor *totals = tn_slice(sums, -1, -1, INT64_MAX, 1);
    tn_tensor *are_valid = tn_all(tn_greater(totals, tn_num(0)), TN_ALL_AXES, 0);
    if (!are_valid) return NULL;
    if (tn_item(are_valid) == 0)
        return REFUSE(name, TN_ERROR_RANGE, "a row of logits holds NaN or +inf, or only -inf");
    tn_tensor *points = tn_multiply(tn_random_uniform(rng, TN_F64, shape, 0, 1), totals);
    return tn_search_sorted(tn_slice(sums, -1, 0, -1, 1), points, TN_AFTER_TIES);
}

tn_tensor *tn_random_categorical(tn_rng *rng, tn_tensor *logits, int64_t count) {
    const char *name = "random_categorical";
    if (check_dense(name, logits) || check_dtype(name, "the logits", logits->dtype, DTYPES_FLOAT))
        return NULL;
    if (logits->shape.rank == 0 || logits->shape.dims[logits->shape.rank - 1] == 0)
        return REFUSE(name, TN_ERROR_SHAPE, "%s has no classes", SHAPE_TEXT(logits->shape));
    if (!rng) return REFUSE(name, TN_ERROR_ARGUMENT, "the stream is NULL");
    if (count < 0) return REFUSE(name, TN_ERROR_ARGUMENT, "the count is %" PRId64, count);
    tn_rng advanced = *rng;
    composite c;
    composite_begin(&c, name);
    tn_tensor *classes = composite_end(&c, draw_classes(name, &advanced, logits, count));
    if (classes) *rng = advanced;
    return classes;
}
