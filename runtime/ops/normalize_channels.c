/* The primitives of batch and group normalization. They see x as [images, pixels, channels], with
 * statistics for each group of channels in each image. A batch is one image with a group for each
 * channel. Few channels would leave vectors empty, so a row for the kernels is several pixels. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "kernels/tuning.h"
#include "runtime/base/pool.h"
#include "runtime/engines/move.h"
#include "runtime/engines/normalizing.h"
#include "runtime/ops/normalize.h"

enum { X, GAIN, BIAS, GRADIENT = BIAS, STATISTICS };
enum { BAND_ROWS = 4, SAMPLE_PIXELS = 24, LEAST_SAMPLE_STEP = 8 };

/* Of the loss, going backward: the means over a group of h and of h n, with h = gradient gain. */
typedef struct {
    double drift, tilt;
} group_slopes;

typedef struct {
    const op_call *call;
    int64_t first_image; /* of those at hand, to which the statistics and the totals belong */
    int64_t images, pixels, channels, groups, span, width, stride;
    group_statistics *statistics;
    const double *gain, *bias;
    double *totals;
    group_slopes *slopes;
    double damping; /* of the gradient: 1, or a power of two that keeps its sums finite */
} channel_job;

static channel_job job_for(const op_call *call) {
    const normalize_attributes *how = call->attributes;
    const tn_tensor *x = call->inputs[X];
    channel_job job = {.call = call,
                       .images = how->groups ? x->shape.dims[0] : 1,
                       .channels = x->shape.dims[x->shape.rank - 1],
                       .damping = 1};
    job.groups = how->groups ? how->groups : job.channels;
    job.span = job.channels / job.groups;
    job.pixels = x->count / job.images / job.channels;
    /* Each image has constants and sums as wide as a row, so a small one takes shorter rows. */
    const int64_t least_row = least(tuned_norm_least_row, most(job.pixels * job.channels / 64, 16));
    job.width = job.channels * least(job.pixels, divide_up(least_row, job.channels));
    job.stride = (int64_t)sums_stride((size_t)job.width);
    return job;
}

static normalize_pass pass_of(const channel_job *job, normalize_kernel *kernel) {
    return (normalize_pass){
        .kernel = kernel,
        .block = {.width = (size_t)job->width},
        .x = job->call->inputs[X],
        .images = job->call->inputs[X]->count / job->pixels / job->channels,
        .first_image = job->first_image,
        .taken_images = job->images,
        .chunk_rows = BAND_ROWS,
        .task_rows =
            most(32, least(128, rows_for_many_tasks(job->call->inputs[X]->count, job->width))),
        .context = job};
}

typedef double constant_fn(const channel_job *job, int64_t group, int64_t channel);

static inline __attribute__((always_inline)) void fill_row(const channel_job *job, int64_t image,
                                                           void *constants, double *room, int row,
                                                           constant_fn *value) {
    for (int64_t group = 0, channel = 0; group < job->groups; group++)
        for (int64_t i = 0; i < job->span; i++, channel++)
            room[channel] = value(job, image * job->groups + group, channel);
    for (int64_t i = job->channels; i < job->width; i += job->channels)
        memcpy(room + i, room, (size_t)job->channels * sizeof *room);
    memset(room + job->width, 0, (size_t)(job->stride - job->width) * sizeof *room);
    const tn_dtype dtype = job->call->dtype;
    store_doubles(dtype, (char *)constants + (size_t)(row * job->stride) * dtype_size(dtype), room,
                  (size_t)job->stride);
}

#define CONSTANT(name, formula)                                                                    \
    static inline double name(const channel_job *job, int64_t group, int64_t channel) {            \
        const group_statistics *s = &job->statistics[group];                                       \
        (void)s, (void)channel;                                                                    \
        return formula;                                                                            \
    }

CONSTANT(unit, s->unit)
CONSTANT(center, s->center)
CONSTANT(inverse, s->inverse)
CONSTANT(slope, (job->gain[channel] * s->inverse))
CONSTANT(intercept,
         job->bias[channel] - (s->offset == 0 ? 0 : s->offset * slope(job, group, channel)))
CONSTANT(damping, job->damping)
CONSTANT(damped_gain, (job->gain[channel] * job->damping))
CONSTANT(back_shift, (s->offset * s->inverse * job->slopes[group].tilt - job->slopes[group].drift))
CONSTANT(back_tilt, -job->slopes[group].tilt)
CONSTANT(back_scale, (s->inverse * s->unit / job->damping))

static void fill_centers(const normalize_pass *pass, int64_t image, void *constants, double *room) {
    fill_row(pass->context, image, constants, room, COLUMN_UNIT, unit);
    fill_row(pass->context, image, constants, room, COLUMN_CENTER, center);
}

static void fill_forward(const normalize_pass *pass, int64_t image, void *constants, double *room) {
    fill_centers(pass, image, constants, room);
    fill_row(pass->context, image, constants, room, COLUMN_FACTOR, slope);
    fill_row(pass->context, image, constants, room, COLUMN_SHIFT, intercept);
}

static void fill_for_sums(const normalize_pass *pass, int64_t image, void *constants,
                          double *room) {
    fill_centers(pass, image, constants, room);
    fill_row(pass->context, image, constants, room, COLUMN_FACTOR, damping);
    fill_row(pass->context, image, constants, room, COLUMN_INVERSE, inverse);
}

static void fill_backward(const normalize_pass *pass, int64_t image, void *constants,
                          double *room) {
    fill_centers(pass, image, constants, room);
    fill_row(pass->context, image, constants, room, COLUMN_FACTOR, damped_gain);
    fill_row(pass->context, image, constants, room, COLUMN_SHIFT, back_shift);
    fill_row(pass->context, image, constants, room, COLUMN_INVERSE, inverse);
    fill_row(pass->context, image, constants, room, COLUMN_TILT, back_tilt);
    fill_row(pass->context, image, constants, room, COLUMN_SCALE, back_scale);
}

/* The first (0) or second (1) sum of each channel of an image. */
static double *totals_of(const channel_job *job, int64_t image, int which) {
    return job->totals + (2 * image + which) * job->stride;
}

/* Runs a pass that sums, and adds up the pixels of a row. */
static tn_status sum_channels(channel_job *job, normalize_pass *pass) {
    const op_call *call = job->call;
    if (!job->totals)
        job->totals = memory_allocate_array(call->thread, (size_t)job->images,
                                            2 * (size_t)job->stride * sizeof(double), call->name);
    pass->totals = job->totals;
    if (!job->totals || run_normalize_pass(call, pass)) return call->thread->error;
    for (double *row = job->totals; row < totals_of(job, job->images, 0); row += job->stride)
        for (int64_t pixel = job->channels; pixel < job->width; pixel += job->channels)
            for (int64_t i = 0; i < job->channels; i++) row[i] += row[pixel + i];
    return TN_OK;
}

static double rounded(const channel_job *job, double x) {
    return job->call->dtype == TN_F32 ? (float)x : x;
}

/* Moves the center to the mean. If that was further than a deviation, the variance has cancelled,
 * and this returns false. So it does after changing the unit, which it tries once. */
static bool settle_group(const channel_job *job, group_statistics *s, double shift, double square,
                         bool is_sample) {
    const bool is_f32 = job->call->dtype == TN_F32;
    const double epsilon = ((const normalize_attributes *)job->call->attributes)->epsilon;
    const double up = is_f32 ? 0x1p90 : 0x1p700, down = is_f32 ? 0x1p-80 : 0x1p-700;
    const double smallest = is_f32 ? 0x1p-100 : 0x1p-996;
    const bool vanishes = !is_sample && square + epsilon < smallest && fabs(s->center) < 1;
    if (s->unit == 1 && (!isfinite(square) || vanishes)) {
        s->unit = vanishes ? up : down;
        s->center = isfinite(s->center) ? rounded(job, s->center * s->unit) : 0;
        return false;
    }
    const double mean = rounded(job, s->center + shift);
    const double variance = square - shift * shift;
    const bool is_near = mean == s->center || !(shift * shift > variance);
    s->offset = (s->center - mean) + shift;
    s->center = mean;
    s->variance = variance < 0 ? 0 : variance;
    /* An epsilon above 0 keeps the inverse finite, however it is scaled. */
    const double lowest = epsilon > 0 ? (is_f32 ? 0x1p-252 : DBL_TRUE_MIN) : 0;
    const double scaled = epsilon * s->unit * s->unit;
    s->inverse = 1 / sqrt(s->variance + (scaled < lowest ? lowest : scaled));
    return is_near;
}

/* A settled group stays as it is, so that it does not matter which others are measured with it. */
static bool settle_groups(const channel_job *job, int64_t pixels) {
    const double share = 1 / ((double)pixels * (double)job->span);
    const bool is_sample = pixels < job->pixels;
    bool are_settled = true;
    group_statistics *s = job->statistics;
    for (int64_t image = 0; image < job->images; image++) {
        const double *sums = totals_of(job, image, 0), *squares = totals_of(job, image, 1);
        for (int64_t group = 0; group < job->groups; group++, s++) {
            double sum = 0, square = 0;
            for (int64_t i = 0; i < job->span; i++) sum += *sums++, square += *squares++;
            if (!s->is_settled)
                s->is_settled =
                    settle_group(job, s, sum * share, square * share, is_sample) && !is_sample;
            are_settled &= s->is_settled != 0;
        }
    }
    return are_settled;
}

/* One pass gives the sums of x - center and of its square. Little cancels if the center is within a
 * deviation of the mean. That of a sample nearly always is; where not, another pass follows. A
 * small image is its own sample. */
static tn_status measure(channel_job *job) {
    enum { MOST_PASSES = 5 };
    for (int64_t i = 0; i < job->images * job->groups; i++)
        job->statistics[i] = (group_statistics){.unit = 1};
    normalize_pass pass = pass_of(job, normalize_slots[job->call->dtype].column_moments);
    pass.fill_constants = fill_centers;
    const int64_t row_pixels = job->width / job->channels,
                  rows = divide_up(job->pixels, row_pixels);
    /* An odd step does not keep to one column of an image. */
    const int64_t step = rows / divide_up(SAMPLE_PIXELS, row_pixels) | 1,
                  last_row = (rows - 1) / step;
    int64_t pixels = job->pixels;
    if (step >= LEAST_SAMPLE_STEP) {
        pass.sample = step;
        pixels = last_row * row_pixels + least(row_pixels, pixels - last_row * step * row_pixels);
    }
    for (int i = 0; i < MOST_PASSES; i++) {
        if (sum_channels(job, &pass)) return job->call->thread->error;
        if (settle_groups(job, pixels)) break;
        pass.sample = 0;
        pixels = job->pixels;
    }
    return TN_OK;
}

static tn_status infer_moments(const op_call *call, op_result *result) {
    const normalize_attributes *how = call->attributes;
    const tn_shape *x = &call->inputs[X]->shape;
    const int64_t fields = sizeof(group_statistics) / sizeof(double);
    result->shape = how->groups ? TN_SHAPE(x->dims[0], how->groups, fields)
                                : TN_SHAPE(x->dims[x->rank - 1], fields);
    if (!call->inputs[X]->count) result->shape.dims[0] = 0;
    return TN_OK;
}

static tn_status run_moments(const op_call *call, tn_tensor *result) {
    if (!result->count) return TN_OK;
    tn_tensor *x = contiguous_as(call->thread, call->inputs[X], call->dtype, call->name);
    op_call wide = *call;
    wide.inputs = &x;
    wide.dtype = computing_dtype(call->dtype);
    if (!x) return call->thread->error;
    channel_job job = job_for(&wide);
    job.statistics = result->data;
    const tn_status status = measure(&job);
    memory_free(call->thread, job.totals);
    tensor_drop(call->thread, x);
    return status;
}

/* Contiguous operands: x and a gradient as they are, and the others as f64. */
static tn_status with_operands(const op_call *call, tn_tensor *const *results, bool is_backward,
                               tn_status (*run)(channel_job *job, tn_tensor *const *results)) {
    tn_tensor *in[STATISTICS + 1] = {NULL};
    bool is_ready = true;
    for (size_t i = X; is_ready && i < call->count; i++) {
        const bool is_large = i == X || (is_backward && i == GRADIENT);
        in[i] = contiguous_as(call->thread, call->inputs[i], is_large ? call->dtype : TN_F64,
                              call->name);
        is_ready = in[i];
    }
    op_call wide = *call;
    wide.inputs = in;
    wide.dtype = computing_dtype(call->dtype);
    tn_status status = is_ready ? TN_OK : call->thread->error;
    if (is_ready) {
        channel_job job = job_for(&wide);
        job.statistics = in[STATISTICS] ? in[STATISTICS]->data : NULL;
        job.gain = in[GAIN]->data;
        job.bias = is_backward ? NULL : in[BIAS]->data;
        status = run(&job, results);
        memory_free(call->thread, job.totals);
        memory_free(call->thread, job.slopes);
    }
    for (int i = X; i <= STATISTICS; i++) tensor_drop(call->thread, in[i]);
    return status;
}

static tn_status normalize(channel_job *job, tn_tensor *const *results) {
    normalize_pass pass = pass_of(job, normalize_slots[job->call->dtype].columns);
    pass.fill_constants = fill_forward;
    pass.out = results[0];
    pass.task_rows = round_up(rows_for_many_tasks(results[0]->count, job->width), BAND_ROWS);
    return run_normalize_pass(job->call, &pass);
}

/* Beside a huge mean, halves of x and of it differ by a finite amount. */
static tn_status normalize_by_given(channel_job *job, tn_tensor *const *results) {
    const op_call *call = job->call;
    const double *given = call->inputs[STATISTICS]->data;
    job->statistics = memory_allocate_array(call->thread, (size_t)job->channels,
                                            sizeof *job->statistics, call->name);
    if (!job->statistics) return call->thread->error;
    for (int64_t i = 0; i < job->channels; i++) {
        const double scale = fabs(given[i]) > 0x1p100 ? 0.5 : 1;
        job->statistics[i] = (group_statistics){
            .unit = scale, .center = given[i] * scale, .inverse = given[job->channels + i] / scale};
    }
    const tn_status status = normalize(job, results);
    memory_free(call->thread, job->statistics);
    return status;
}

static tn_status run_norm(const op_call *call, tn_tensor *result) {
    const bool infers = call->op == &op_table[OP_batch_norm_inference];
    if (!result->count) return TN_OK;
    return with_operands(call, &result, false, infers ? normalize_by_given : normalize);
}

static tn_status infer_group_norm(const op_call *call, op_result *results) {
    results[1].dtype = TN_F64;
    return infer_normalize(call, results) ? call->thread->error : infer_moments(call, &results[1]);
}

/* A few images at a time, so that the second pass finds them in the cache. */
static tn_status measure_and_normalize(channel_job *job, tn_tensor *const *results) {
    const int64_t all = job->images, count = results[0]->count;
    const int64_t room = pool_workers((double)count) * (int64_t)tuned_l2_bytes / 2;
    const int64_t step = most(1, room / (count / all * (int64_t)dtype_size(results[0]->dtype)));
    for (; job->first_image < all; job->first_image += step) {
        job->images = least(step, all - job->first_image);
        job->statistics = (group_statistics *)results[1]->data + job->first_image * job->groups;
        if (measure(job) || normalize(job, results)) return job->call->thread->error;
    }
    return TN_OK;
}

static tn_status run_group_norm(const op_call *call, tn_tensor *const *results) {
    return results[0]->count ? with_operands(call, results, false, measure_and_normalize) : TN_OK;
}

/* Finds the slopes, and leaves the gradients of the gain and the bias in the first image's totals.
 * Returns whether the slopes are safely finite. */
static bool find_slopes(const channel_job *job) {
    const double share = 1 / ((double)job->pixels * (double)job->span);
    double *of_gain = totals_of(job, 0, 0), *of_bias = totals_of(job, 0, 1);
    bool are_finite = true;
    for (int64_t image = 0, at = 0; image < job->images; image++) {
        const double *moments = totals_of(job, image, 0), *sums = totals_of(job, image, 1);
        for (int64_t group = 0, i = 0; group < job->groups; group++, at++) {
            const group_statistics *s = &job->statistics[at];
            group_slopes mean = {0, 0};
            for (const int64_t end = i + job->span; i < end; i++) {
                const double sum = sums[i], moment = moments[i] - s->offset * s->inverse * sum;
                mean.drift += job->gain[i] * share * sum;
                mean.tilt += job->gain[i] * share * moment;
                of_gain[i] = (image ? of_gain[i] : 0) + moment / job->damping;
                of_bias[i] = (image ? of_bias[i] : 0) + sum / job->damping;
            }
            job->slopes[at] = mean;
            are_finite &= isfinite(rounded(job, 0x1p12 * (fabs(mean.drift) + fabs(mean.tilt))));
        }
    }
    return are_finite;
}

static tn_status differentiate(channel_job *job, tn_tensor *const *results) {
    const op_call *call = job->call;
    job->slopes = memory_allocate_array(call->thread, (size_t)(job->images * job->groups),
                                        sizeof *job->slopes, call->name);
    normalize_pass pass = pass_of(job, normalize_slots[call->dtype].column_sums);
    pass.gradient = call->inputs[GRADIENT];
    pass.fill_constants = fill_for_sums;
    if (!job->slopes || sum_channels(job, &pass)) return call->thread->error;
    if (!find_slopes(job)) {
        job->damping = 0x1p-32;
        if (sum_channels(job, &pass)) return call->thread->error;
        find_slopes(job);
    }
    for (int i = 0; i < 2; i++)
        store_doubles(results[GAIN + i]->dtype, results[GAIN + i]->data, totals_of(job, 0, i),
                      (size_t)job->channels);
    pass.kernel = normalize_slots[call->dtype].columns_backward;
    pass.fill_constants = fill_backward;
    pass.totals = NULL;
    pass.out = results[X];
    return run_normalize_pass(call, &pass);
}

static tn_status run_backward(const op_call *call, tn_tensor *const *results) {
    if (results[X]->count) return with_operands(call, results, true, differentiate);
    zero_tensor(results[GAIN]);
    zero_tensor(results[BIAS]);
    return TN_OK;
}

const op_form channel_moments_form = {
    .infer = infer_moments, .run = run_moments, .attribute_bytes = sizeof(normalize_attributes)};
const op_form channel_norm_form = {
    .infer = infer_normalize, .run = run_norm, .attribute_bytes = sizeof(normalize_attributes)};
const op_form group_norm_form = {.infer = infer_group_norm,
                                 .run_several = run_group_norm,
                                 .result_count = 2,
                                 .attribute_bytes = sizeof(normalize_attributes)};
const op_form channel_norm_backward_form = {.infer = infer_normalize_backward,
                                            .run_several = run_backward,
                                            .result_count = 3,
                                            .attribute_bytes = sizeof(normalize_attributes)};
