/* Records for tenon/segment.h. Each op's name says how it reduces. */
#include <string.h>

#include "test/harness/harness.h"

typedef enum { SUM, MEAN, SQRT_N, PROD, MIN, MAX } Reduction;

typedef struct {
    const char *name;
    Reduction reduction;
    tn_tensor *(*sorted)(tn_tensor *, tn_tensor *);
    tn_tensor *(*unsorted)(tn_tensor *, tn_tensor *, int64_t);
    tn_tensor *(*sparse)(tn_tensor *, tn_tensor *, tn_tensor *, int64_t);
} Family;

static const Family families[] = {
    {"_sum", SUM, tn_segment_sum, tn_unsorted_segment_sum, tn_sparse_segment_sum},
    {"_mean", MEAN, tn_segment_mean, tn_unsorted_segment_mean, tn_sparse_segment_mean},
    {"_sqrt_n", SQRT_N, NULL, tn_unsorted_segment_sqrt_n, tn_sparse_segment_sum_sqrt_n},
    {"_prod", PROD, tn_segment_prod, tn_unsorted_segment_prod, NULL},
    {"_min", MIN, tn_segment_min, tn_unsorted_segment_min, NULL},
    {"_max", MAX, tn_segment_max, tn_unsorted_segment_max, NULL},
};

static const Family *family_of(const Trial *t) {
    const Family *family = families + COUNT_OF(families) - 1;
    while (!strstr(t->record->name, family->name)) family--;
    return family;
}

static bool is_unsorted(const Trial *t) { return t->record->name[0] == 'u'; }

/* The count of segments is ints[0]. */
static tn_tensor *call_segments(Trial *t, tn_tensor **x) {
    if (is_unsorted(t)) return family_of(t)->unsorted(x[0], x[1], t->ints[0]);
    if (strstr(t->record->name, "sparse"))
        return family_of(t)->sparse(x[0], x[1], x[2], t->ints[0]);
    return family_of(t)->sorted(x[0], x[1]);
}

/* Large draws have many rows, of a width that takes each of the kernels' paths in turn. */
static tn_shape draw_data(Trial *t) {
    static const int64_t widths[] = {1, 3, 19, 64, 300};
    int64_t width = widths[draw_integer(t, 0, COUNT_OF(widths) - 1)];
    tn_shape shape = t->size == LARGE ? TN_SHAPE(140000 / width, width) : draw_shape(t, 1, 3);
    return draw_operand(t, t->dtype, shape)->shape;
}

/* Products get short segments, which neither overflow nor pile up roundings. */
static int64_t draw_count(Trial *t, int64_t rows) {
    if (family_of(t)->reduction == PROD && t->size != TINY) return rows / 3 + 1;
    return draw_integer(t, 1, one_in(t, 2) ? 3 : rows / 4 + 3);
}

static void draw_sorted_ids(Trial *t, int64_t rows, int64_t count) {
    Array *ids = draw_indices(t, TN_SHAPE(rows), count);
    int64_t *lengths = host_alloc((size_t)count * sizeof(int64_t));
    for (int64_t i = 0; i < rows; i++) lengths[(int64_t)creall(ids->at[i])]++;
    for (int64_t id = 0, i = 0; id < count; id++)
        while (lengths[id]--) ids->at[i++] = id;
}

static void draw_sorted(Trial *t) {
    int64_t rows = draw_data(t).dims[0];
    draw_sorted_ids(t, rows, draw_count(t, rows));
    t->ints[0] = TN_UNKNOWN;
}

static void draw_unsorted(Trial *t) {
    tn_shape shape = draw_data(t);
    shape.rank = t->size != LARGE && one_in(t, 2) ? draw_integer(t, 0, shape.rank) : 1;
    t->ints[0] = draw_count(t, count_of_shape(shape));
    Array *ids = draw_indices(t, shape, t->ints[0]);
    for (int64_t i = 0; i < ids->count; i++)
        if (one_in(t, 9)) ids->at[i] = -draw_integer(t, 1, 3);
}

static void draw_sparse(Trial *t) {
    int64_t rows = draw_data(t).dims[0];
    int64_t picks = rows ? draw_integer(t, t->size == LARGE ? rows : 1, rows + 3) : 0;
    int64_t count = draw_count(t, picks);
    draw_indices(t, TN_SHAPE(picks), rows);
    draw_sorted_ids(t, picks, count);
    t->ints[0] = one_in(t, 2) ? TN_UNKNOWN : count;
}

static Value reduced(const Trial *t, Reduction reduction, Value a, Value b) {
    switch (reduction) {
    case SUM: return add_in(t->dtype, a, b);
    case PROD: return multiply_in(t->dtype, a, b);
    case MIN: return fminl(creall(a), creall(b));
    case MAX: return fmaxl(creall(a), creall(b));
    default: return a + b;
    }
}

static Value empty_value(const Trial *t, Reduction reduction) {
    if (is_unsorted(t) && reduction == MIN) return highest_in(t->dtype);
    if (is_unsorted(t) && reduction == MAX) return lowest_in(t->dtype);
    return reduction == PROD;
}

static void segments_reference(Trial *t) {
    const Reduction reduction = family_of(t)->reduction;
    const Array *data = &t->in[0], *ids = &t->in[t->count - 1];
    int64_t count = t->ints[0];
    if (count == TN_UNKNOWN) count = ids->count ? (int64_t)creall(ids->at[ids->count - 1]) + 1 : 0;
    tn_shape row = dims_between(data->shape, ids->shape.rank, data->shape.rank);
    const int64_t width = count_of_shape(row);
    Array *y = add_summed_result(t, t->dtype, joined_dims(TN_SHAPE(count), row));
    int64_t *lengths = host_alloc((size_t)(count + 1) * sizeof(int64_t));
    Integer *exact = host_alloc((size_t)(y->count + 1) * sizeof(Integer));
    const bool is_integer_mean = reduction == MEAN && among(t->dtype, INTEGERS);

    for (int64_t i = 0; i < ids->count; i++) {
        int64_t id = (int64_t)creall(ids->at[i]);
        if (id < 0) continue;
        const Value *x = data->at + (t->count == 3 ? (int64_t)creall(t->in[1].at[i]) : i) * width;
        for (int64_t j = 0, at = id * width; j < width; j++, at++) {
            y->at[at] = lengths[id] ? reduced(t, reduction, y->at[at], x[j]) : x[j];
            if (reduction < PROD) y->magnitude[at] += cabsl(x[j]);
            if (is_integer_mean) exact[at] += (Integer)creall(x[j]);
        }
        lengths[id]++;
    }
    for (int64_t at = 0; at < y->count; at++) {
        int64_t length = lengths[at / width];
        Real divisor = reduction == MEAN ? length : reduction == SQRT_N ? sqrtl(length) : 1;
        if (length == 0) {
            y->at[at] = empty_value(t, reduction);
            continue;
        }
        Integer truncated = exact[at] / length;
        y->at[at] = is_integer_mean ? (Real)truncated : y->at[at] / divisor;
        y->magnitude[at] /= divisor;
    }
}

static void sorted_refusals(Trial *t) {
    tn_tensor *x[] = {ONES(t->dtype, 3, 2), VECTOR(TN_I32, 0, 2, 1)};
    REFUSES(call_op(t, x), TN_ERROR_RANGE, "sorted");
    x[1] = VECTOR(TN_I64, -1, 0, 0);
    REFUSES(call_op(t, x), TN_ERROR_RANGE, "-1");
    x[1] = VECTOR(TN_I64, -3, -3, -2);
    REFUSES(call_op(t, x), TN_ERROR_RANGE, "-2");
    x[1] = VECTOR(TN_I64, 0, 0, INT64_MAX);
    REFUSES(call_op(t, x), TN_ERROR_RANGE, "too large");
    x[1] = VECTOR(TN_I32, 0, 1);
    REFUSES(call_op(t, x), TN_ERROR_SHAPE, "[2]");
    x[1] = ONES(TN_I32, 3, 2);
    REFUSES(call_op(t, x), TN_ERROR_SHAPE, "vector");
}

static void unsorted_refusals(Trial *t) {
    tn_tensor *x[] = {ONES(t->dtype, 3, 2), VECTOR(TN_I32, -1, 2, 1)};
    t->ints[0] = 2;
    REFUSES(call_op(t, x), TN_ERROR_RANGE, "id 2, at position 1");
    t->ints[0] = -1;
    REFUSES(call_op(t, x), TN_ERROR_ARGUMENT, "-1");
    t->ints[0] = 3;
    x[1] = ONES(TN_I32, 3, 1);
    REFUSES(call_op(t, x), TN_ERROR_SHAPE, "[3, 1]");
    x[1] = ONES(TN_U8, 3);
    REFUSES(call_op(t, x), TN_ERROR_DTYPE, "u8");
}

static void sparse_refusals(Trial *t) {
    tn_tensor *x[] = {ONES(t->dtype, 3, 2), VECTOR(TN_I32, 0, 3), VECTOR(TN_I64, 0, 1)};
    t->ints[0] = 2;
    REFUSES(call_op(t, x), TN_ERROR_RANGE, "index 3");
    x[1] = VECTOR(TN_I32, 0, 1, 2);
    REFUSES(call_op(t, x), TN_ERROR_SHAPE, "[3]");
    x[2] = VECTOR(TN_I32, 0, 1, 2);
    REFUSES(call_op(t, x), TN_ERROR_RANGE, "id 2");
    x[2] = VECTOR(TN_I32, 0, 1, 0);
    REFUSES(call_op(t, x), TN_ERROR_RANGE, "sorted");
    t->ints[0] = -2;
    REFUSES(call_op(t, x), TN_ERROR_ARGUMENT, "-2");
    x[0] = SCALAR(t->dtype, 1);
    REFUSES(call_op(t, x), TN_ERROR_SHAPE, "scalar");
}

#define SEGMENTS(op)                                                                               \
    .name = #op, .call = call_segments, .reference = segments_reference, .any_zero_sign = true,    \
    .gradient = DIFFERENTIABLE
#define SORTED(op) SEGMENTS(op), .draw = draw_sorted, .refusals = sorted_refusals
#define UNSORTED(op) SEGMENTS(op), .draw = draw_unsorted, .refusals = unsorted_refusals
#define SPARSE(op) SEGMENTS(op), .draw = draw_sparse, .refusals = sparse_refusals

static const Record records[] = {
    {SORTED(segment_sum), .dtypes = NUMBERS, .ulps = 16},
    {SORTED(segment_mean), .dtypes = NUMBERS, .ulps = 16},
    {SORTED(segment_prod), .dtypes = NUMBERS, .ulps = 16},
    {SORTED(segment_min), .dtypes = REALS},
    {SORTED(segment_max), .dtypes = REALS},
    {UNSORTED(unsorted_segment_sum), .dtypes = NUMBERS, .ulps = 16},
    {UNSORTED(unsorted_segment_mean), .dtypes = NUMBERS, .ulps = 16},
    {UNSORTED(unsorted_segment_sqrt_n), .dtypes = INEXACTS, .ulps = 16},
    {UNSORTED(unsorted_segment_prod), .dtypes = NUMBERS, .ulps = 16},
    {UNSORTED(unsorted_segment_min), .dtypes = REALS},
    {UNSORTED(unsorted_segment_max), .dtypes = REALS},
    {SPARSE(sparse_segment_sum), .dtypes = REALS, .ulps = 16},
    {SPARSE(sparse_segment_mean), .dtypes = FLOATS, .ulps = 16},
    {SPARSE(sparse_segment_sum_sqrt_n), .dtypes = FLOATS, .ulps = 16},
};
RECORDS(records)
