/* All norm clipping takes the same steps: gather the values, find their norm, and shrink them. */
#include "runtime/ops/clip.h"

#include <math.h>

#include "runtime/core/dispatch.h"
#include "runtime/ops/cast.h"
#include "runtime/ops/layouts.h"

tn_tensor *tn_clip_by_value(tn_tensor *x, tn_tensor *min, tn_tensor *max) {
    return DISPATCH(OP_clip_by_value, NULL, x, min, max);
}

tn_tensor *where_unclipped(tn_tensor *gradient, tn_tensor *x, tn_tensor *min, tn_tensor *max) {
    return DISPATCH(OP_where_unclipped, NULL, gradient, x, min, max);
}

typedef struct {
    const char *name;
    tn_tensor *const *inputs;
    size_t count;
    tn_tensor *scalars[2]; /* the limit, then the norm if it is given */
    size_t scalar_count;
    const axis_set *axes; /* NULL: one norm of everything */
    double divisor;

    composite scope;
    tn_dtype dtype;
    tn_tensor **values; /* the dense values of each input; none is a number scalar */
    tn_tensor **merged; /* each input with its repeats merged, in the same block */
} clipping;

static tn_status find_dtype(clipping *job) {
    const tn_tensor *first = NULL;
    for (size_t i = 0; i < job->count + job->scalar_count; i++) {
        const tn_tensor *x = i < job->count ? job->inputs[i] : job->scalars[i - job->count];
        if (!is_given(x)) return fail_null(job->name);
        if (x->is_number) continue;
        if (!first) first = x;
        if (!dtype_in(x->dtype, DTYPES_FLOAT))
            return check_dtype(job->name, "operands", x->dtype, DTYPES_FLOAT);
        if (x->dtype != first->dtype) return check_same_values(job->name, first, x);
    }
    job->dtype = first ? first->dtype : TN_F64;
    return TN_OK;
}

static tn_tensor *ordinary(const clipping *job, tn_tensor *x) {
    thread_state *thread = job->scope.thread;
    return x->is_number ? adopt(thread, number_as(thread, x, job->dtype, job->name)) : x;
}

static tn_tensor *checked_scalar(const clipping *job, size_t which) {
    const char *noun = which ? "norm" : "limit";
    tn_tensor *x = job->scalars[which];
    if (check_dense(job->name, x)) return NULL;
    if (x->shape.rank)
        return REFUSE(job->name, TN_ERROR_SHAPE, "the %s is %s, not a scalar", noun,
                      SHAPE_TEXT(x->shape));
    const double value = tn_item(x);
    if (value < 0 || (isnan(value) && !which))
        return REFUSE(job->name, TN_ERROR_RANGE, "the %s is %g, not 0 or more", noun, value);
    return ordinary(job, x);
}

/* Opens the job's scope, checks its operands and gathers the values. `finish` follows either way.
 */
static bool start(clipping *job) {
    composite_begin(&job->scope, job->name);
    if (check_list(job->name, job->inputs, job->count) || find_dtype(job)) return false;
    for (size_t i = 0; i < job->scalar_count; i++) {
        job->scalars[i] = checked_scalar(job, i);
        if (!job->scalars[i]) return false;
    }
    job->values =
        memory_allocate_array(job->scope.thread, job->count, 2 * sizeof(tn_tensor *), job->name);
    if (!job->values) return false;
    job->merged = job->values + job->count;
    for (size_t i = 0; i < job->count; i++) {
        tn_tensor *x = job->inputs[i];
        job->merged[i] = x->layout == TN_DENSE ? ordinary(job, x) : merge_repeats(x);
        job->values[i] = stored_values(job->merged[i]);
        if (!job->values[i]) return false;
    }
    return true;
}

static tn_tensor *finish(clipping *job, tn_tensor *result) {
    memory_free(job->scope.thread, job->values);
    return composite_end(&job->scope, result);
}

static tn_tensor *norm_of(const clipping *job, tn_tensor *const *values) {
    return dispatch(job->axes ? OP_norms_along : OP_global_norm, values, job->count, job->axes);
}

static bool has_infinity(const tn_tensor *norm) {
    for (int64_t i = 0; i < norm->count; i++)
        if (isinf(((const double *)norm->data)[i])) return true;
    return false;
}

/* Takes each norm that overflowed f64 again, in larger units. Even 2^62 elements raise a norm by
 * only 2^31, and what underflows in those units is too small to matter. */
static void bring_into_range(const clipping *job, clip_factor *factor) {
    thread_state *thread = job->scope.thread;
    tn_tensor *step = tn_num(0x1p-60);
    tn_tensor **smaller = memory_allocate_array(thread, job->count, sizeof(tn_tensor *), job->name);
    for (size_t i = 0; smaller && i < job->count; i++)
        smaller[i] = tn_multiply(job->values[i], step);
    tn_tensor *overflowed = tn_equal(factor->norm, tn_num(INFINITY));
    factor->norm = tn_where(overflowed, smaller ? norm_of(job, smaller) : NULL, factor->norm);
    factor->divisor = tn_where(overflowed, tn_multiply(factor->divisor, step), factor->divisor);
    memory_free(thread, smaller);
}

/* Replaces the values by clipped ones, and returns the f64 norm that they had. */
static tn_tensor *clip_values(const clipping *job) {
    thread_state *thread = job->scope.thread;
    clip_factor factor = {job->scalars[0], NULL,
                          adopt(thread, tensor_new(thread, TN_F64, &TN_SCALAR, job->name))};
    if (!factor.divisor) return NULL;
    *(double *)factor.divisor->data = job->divisor;
    if (job->axes && try_clip_rows(job->values, *job->axes, &factor)) return NULL;
    if (factor.norm) return factor.norm;
    const bool is_given = job->scalar_count > 1;
    tn_tensor *norm = factor.norm =
        is_given ? tn_cast(job->scalars[1], TN_F64) : norm_of(job, job->values);
    if (!norm) return NULL;
    if (job->dtype == TN_F64 && !is_given && has_infinity(norm)) bring_into_range(job, &factor);
    return factor.norm && factor.divisor && !shrink_each(job->values, job->count, &factor) ? norm
                                                                                           : NULL;
}

static tn_tensor *clip_one(const char *name, tn_tensor *x, tn_tensor *limit, const axis_set *axes,
                           double divisor) {
    clipping job = {name, &x, 1, {limit}, 1, axes, divisor, .values = NULL};
    return finish(&job, start(&job) && clip_values(&job) ? job.values[0] : NULL);
}

tn_tensor *tn_clip_by_norm(tn_tensor *x, tn_tensor *clip_norm, tn_axes axes) {
    const char *name = "clip_by_norm";
    axis_set set = 0;
    if (check_dense(name, x) || resolve_axes(name, &axes, x->shape.rank, &set)) return NULL;
    return clip_one(name, x, clip_norm, __builtin_popcount(set) < x->shape.rank ? &set : NULL, 1);
}

tn_tensor *tn_clip_by_average_norm(tn_tensor *x, tn_tensor *clip_norm) {
    const char *name = "clip_by_average_norm";
    if (check_dense(name, x)) return NULL;
    return clip_one(name, x, clip_norm, NULL, (double)most(x->count, 1));
}

tn_tensor *tn_global_norm(tn_tensor *const *inputs, size_t count) {
    clipping job = {.name = "global_norm", .inputs = inputs, .count = count};
    return finish(&job, start(&job) ? cast_if_needed(norm_of(&job, job.values), job.dtype) : NULL);
}

static tn_tensor *clip_list(clipping *job, tn_tensor **outputs) {
    if (!outputs) return REFUSE(job->name, TN_ERROR_ARGUMENT, "the array of outputs is NULL");
    tn_tensor *norm = start(job) ? cast_if_needed(clip_values(job), job->dtype) : NULL;
    for (size_t i = 0; norm && i < job->count; i++) {
        job->values[i] = with_values(job->merged[i], job->values[i]);
        if (!job->values[i]) norm = NULL;
    }
    deliver_results(norm ? job->values : NULL, job->count, job->inputs, outputs);
    return finish(job, norm);
}

tn_tensor *tn_clip_by_global_norm(tn_tensor *const *inputs, size_t count, tn_tensor *clip_norm,
                                  tn_tensor **outputs) {
    clipping job = {"clip_by_global_norm", inputs, count, {clip_norm}, 1, .divisor = 1};
    return clip_list(&job, outputs);
}

tn_tensor *tn_clip_by_given_norm(tn_tensor *const *inputs, size_t count, tn_tensor *clip_norm,
                                 tn_tensor *global_norm, tn_tensor **outputs) {
    clipping job = {"clip_by_given_norm", inputs, count, {clip_norm, global_norm}, 2, .divisor = 1};
    return clip_list(&job, outputs);
}
