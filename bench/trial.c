/* Turns a request into inputs and a step. */
#include "trial.h"

#include <string.h>

#include "catalog.h"
#include "sizes.h"

enum { ROWS_PER_SEGMENT = 10 };

static bool is_inexact(tn_dtype dtype) { return dtype >= TN_F16 && dtype <= TN_C128; }

tn_tensor *random_indices(trial *t, int64_t count, int64_t limit, bool sorted) {
    tn_tensor *x = tn_cast(
        tn_random_uniform(&t->rng, TN_F64, TN_SHAPE(count), 0, limit ? (double)limit : 1), TN_I64);
    return sorted ? tn_sort(x, 0, 0) : x;
}

static tn_tensor *random_reals(trial *t, char kind, tn_dtype dtype, tn_shape shape) {
    static const struct {
        char kind;
        double low, high;
    } ranges[] = {{'x', -4, 4},   {'p', 0.1, 10}, {'u', 0, 1},
                  {'g', 1.1, 10}, {'n', 1, 5},    {'h', 0, 1000}};
    size_t i = 0;
    while (ranges[i].kind != kind) i++;
    const bool whole = kind == 'n' || kind == 'h';
    const tn_dtype drawn = dtype == TN_F64 ? TN_F64 : TN_F32;
    tn_tensor *x = is_inexact(dtype) || whole
                       ? tn_random_uniform(&t->rng, drawn, shape, ranges[i].low, ranges[i].high)
                       : tn_random_uniform(&t->rng, drawn, shape, 1, 101);
    return tn_cast(whole ? tn_floor(x) : x, dtype);
}

static tn_tensor *random_operand(trial *t, char kind, tn_shape shape) {
    if (kind == 'd') {
        tn_tensor *x = random_operand(t, 'x', shape);
        if (shape.rank < 2 || !is_inexact(t->dtype)) return x;
        const int64_t *sides = shape.dims + shape.rank - 2;
        return tn_add(x, tn_multiply(tn_eye(t->dtype, sides[0], sides[1]), tn_int(8 * sides[1])));
    }
    if (kind == 'b' || t->dtype == TN_BOOL)
        return tn_greater(random_reals(t, 'x', TN_F32, shape), tn_num(0));
    if (t->dtype >= TN_QI8)
        return tn_quantize(tn_random_uniform(&t->rng, TN_F32, shape, -8, 8), t->dtype, -8, 8);
    if (t->dtype != TN_C64 && t->dtype != TN_C128) return random_reals(t, kind, t->dtype, shape);
    const tn_dtype part = t->dtype == TN_C64 ? TN_F32 : TN_F64;
    tn_tensor *real = random_reals(t, kind, part, shape);
    return tn_complex(real, random_reals(t, kind, part, shape));
}

static tn_tensor *index_operand(trial *t, char kind) {
    const tn_shape first = tn_shape_of(t->in[0]);
    const int64_t rows = first.rank > 0 ? first.dims[0] : 1;
    t->segments = (rows + ROWS_PER_SEGMENT - 1) / ROWS_PER_SEGMENT;
    const int64_t limit = kind == 'r' ? rows : kind == 'l' ? first.dims[1] : t->segments;
    return random_indices(t, rows, limit, kind == 's');
}

static tn_tensor *shaped_operand(trial *t, char kind, tn_shape shape, bool transposed) {
    if (!transposed) return random_operand(t, kind, shape);
    const tn_shape stored = shape;
    shape.dims[shape.rank - 1] = stored.dims[shape.rank - 2];
    shape.dims[shape.rank - 2] = stored.dims[shape.rank - 1];
    return tn_transpose(random_operand(t, kind, shape));
}

static const char *make_operands(trial *t, const char *shapes) {
    tn_shape shape = TN_SCALAR;
    bool transposed = false;
    for (const char *letter = t->op->operands; *letter && (*letter != '*' || *shapes);
         letter += *letter != '*') {
        const char *kind = letter - (*letter == '*');
        const bool is_index = strchr("risl", *kind);
        if (t->count == MAX_TENSORS) return "there are more than 32 shapes";
        if (!is_index && *shapes && !read_shape(&shapes, &shape, &transposed))
            return "a shape looks like 4096, 64x1k, 512x512T or scalar";
        tn_scope scope = tn_scope_begin();
        t->in[t->count] = tn_keep(is_index ? index_operand(t, *kind)
                                           : shaped_operand(t, *kind, shape, transposed));
        t->count++;
        tn_scope_end(scope);
    }
    return *shapes ? "there are more shapes than operands" : NULL;
}

static double bytes_of(tn_tensor *x) {
    return (double)tn_elements_of(x) * (double)tn_dtype_size(tn_dtype_of(x));
}

static void forward_step(trial *t) {
    tn_scope scope = t->begin_scope();
    tn_tensor *result = tn_keep(call_op(t)); /* or a fused scope would not compute it */
    tn_scope_end(scope);
    tn_release(result);
}

static void backward_step(trial *t) {
    tn_tensor *gradients[MAX_TENSORS];
    tn_vjp(t->tape, t->result, t->seed, gradients, t->watched_count);
    for (size_t i = 0; i < t->watched_count; i++) tn_release(gradients[i]);
}

/* Watches the last `count` inexact inputs. */
static void record_forward(trial *t, size_t count) {
    t->watched_count = 0;
    for (size_t i = t->count; i-- > 0 && t->watched_count < count;)
        if (is_inexact(tn_dtype_of(t->in[i]))) t->watched[t->watched_count++] = t->in[i];
    t->tape = tn_tape_begin(t->watched, t->watched_count);
    t->result = call_op(t);
    t->seed = tn_full_like(t->result, 0.5);
}

/* The least traffic of a backward pass: it reads the seed and writes the gradients. */
static const char *prepare_backward(trial *t) {
    if (!is_inexact(t->dtype) || !is_inexact(tn_dtype_of(t->result))) return "there is no gradient";
    tn_release(t->result);
    t->step = backward_step;
    record_forward(t, MAX_TENSORS);
    t->step(t);
    if (tn_error_code() == TN_ERROR_ARGUMENT) { /* some special functions have one in x alone */
        tn_error_clear();
        record_forward(t, 1);
    }
    t->read_bytes = bytes_of(t->seed);
    t->written_bytes = 0;
    for (size_t i = 0; i < t->watched_count; i++) t->written_bytes += bytes_of(t->watched[i]);
    t->flops *= 2;
    return NULL;
}

static const char *prepare_op(const request *r, trial *t) {
    t->op = find_op(r->op);
    const char *problem = make_operands(t, r->shapes);
    if (problem || tn_error_code()) return problem;
    for (size_t i = 0; i < t->count; i++) t->read_bytes += bytes_of(t->in[i]);
    t->step = forward_step;
    tn_scope scope = tn_scope_begin();
    t->result = tn_keep(call_op(t));
    tn_scope_end(scope);
    if (!t->result) return NULL;
    if (t->written_bytes == 0) t->written_bytes = bytes_of(t->result);
    if (t->op->is_product) {
        const tn_shape first = tn_shape_of(t->in[0]);
        const bool is_complex = t->dtype == TN_C64 || t->dtype == TN_C128;
        t->flops = (is_complex ? 8 : 2) * (double)tn_elements_of(t->result) *
                   (double)first.dims[first.rank - 1];
    }
    if (r->backward) return prepare_backward(t);
    if (t->op->reads_twice && !r->has_axis) t->survey_bytes = t->read_bytes;
    tn_release(t->result);
    return NULL;
}

const char *prepare_trial(const request *r, trial *t) {
    *t = (trial){.dtype = r->dtype,
                 .begin_scope = r->fused ? tn_scope_begin_fused : tn_scope_begin,
                 .rng = tn_rng_from_seed(0),
                 .axis = r->has_axis ? r->axis : NO_AXIS};
    const char *problem = NULL;
    if (r->prepare_program)
        r->prepare_program(t);
    else
        problem = prepare_op(r, t);
    if (!problem && !tn_error_code()) t->step(t);
    return problem ? problem : tn_error_code() ? tn_error_message() : NULL;
}
