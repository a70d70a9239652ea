/* Large passes read several streams, and write past the cache. With those thresholds lowered, small
 * drawn cases take the same paths, and each element is checked against its strides. */
#include "kernels/tuning.h"
#include "test/harness/harness.h"

enum { TRIALS = 60, MOST_ELEMENTS = 40000 };

static uint64_t state;

static int64_t below(int64_t bound) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (int64_t)(state >> 33) % bound;
}

static int64_t some_size(int64_t most) {
    const int64_t size = 1 + below((int64_t)4 << below(11));
    return size < most ? size : most;
}

static tn_shape some_shape(void) {
    const int64_t last = some_size(MOST_ELEMENTS), middle = some_size(MOST_ELEMENTS / last);
    return TN_SHAPE(some_size(MOST_ELEMENTS / last / middle), middle, last);
}

static tn_dtype some_dtype(void) { return (tn_dtype[]){TN_I8, TN_BF16, TN_F32, TN_I64}[below(4)]; }

/* A view of small whole numbers, beside the way to each of them. */
typedef struct {
    tn_tensor *x;
    tn_shape shape;
    const float *values;
    int64_t strides[TN_MAX_RANK];
} Operand;

static tn_tensor *view_of(tn_tensor *x, tn_shape shape, int64_t kind) {
    if (kind == 1) return tn_transpose(x);
    if (kind == 2 || kind == 3) return tn_slice(x, 2, 1, 1 + (kind - 1) * shape.dims[2], kind - 1);
    return tn_broadcast_to(x, shape);
}

/* Kinds 0 to 6: contiguous, transposed, sliced, stepped, or broadcast along one axis. */
static Operand operand_of(tn_dtype dtype, tn_shape shape, int64_t kind) {
    tn_shape stored = kind == 1 ? TN_SHAPE(shape.dims[0], shape.dims[2], shape.dims[1]) : shape;
    if (kind == 2 || kind == 3) stored.dims[2] = 2 * shape.dims[2] + 1;
    if (kind > 3) stored.dims[kind - 4] = 1;
    tn_tensor *base = tn_zeros(TN_F32, stored);
    float *values = tn_mutable_data(base);
    for (int64_t i = 0, count = tn_elements_of(base); i < count; i++)
        values[i] = (float)(below(41) - 20);
    Operand o = {view_of(tn_cast(base, dtype), shape, kind), shape,
                 values + (kind == 2 || kind == 3), .strides = {0}};
    EXPECT_OK(tn_strides_of(o.x, o.strides));
    return o;
}

static float value_at(const Operand *o, int64_t position) {
    const int64_t *dims = o->shape.dims;
    return o
        ->values[position % dims[2] * o->strides[2] + position / dims[2] % dims[1] * o->strides[1] +
                 position / dims[2] / dims[1] * o->strides[0]];
}

static void check_pair(Operand a, Operand b) {
    const float *copied = tn_data(tn_cast(tn_copy(a.x), TN_F32));
    const double *cast = tn_data(tn_cast(a.x, TN_F64));
    const float *difference = tn_data(tn_cast(tn_subtract(a.x, b.x), TN_F32));
    const bool *is_less = tn_data(tn_less(a.x, b.x));
    int64_t wrong = 0;
    for (int64_t i = 0, count = tn_elements_of(a.x); i < count; i++) {
        const float x = value_at(&a, i), y = value_at(&b, i);
        wrong += copied[i] != x || cast[i] != x || difference[i] != x - y || is_less[i] != (x < y);
    }
    ck_assert_int_eq(wrong, 0);
}

static void check_elementwise(void) {
    const tn_dtype dtype = some_dtype();
    const tn_shape shape = some_shape();
    const Operand a = operand_of(dtype, shape, below(7));
    check_pair(a, operand_of(dtype, shape, below(7)));
}

/* Both sides are long enough for several tiles, which overlap where they bypass the cache. */
static void check_transposed(void) {
    const tn_dtype dtype = some_dtype();
    const tn_shape shape =
        TN_SHAPE(1, 9 + below(120), below(3) ? 129 + below(200) : 256 << below(2));
    const Operand a = operand_of(dtype, shape, 1);
    check_pair(a, operand_of(dtype, shape, below(7)));
    if (dtype == TN_BF16) EXPECT_SAME(tn_sin(a.x), tn_sin(tn_copy(a.x)));
}

static void check_permuted(void) {
    const tn_shape shape = TN_SHAPE(2 + below(20), 1 + below(40), 1 + below(below(2) ? 6 : 150));
    const Operand a = operand_of(some_dtype(), shape, below(4));
    const int first = (int)below(3), second = (first + 1 + (int)below(2)) % 3;
    const int order[] = {first, second, 3 - first - second};
    Operand b = {tn_permute(a.x, TN_AXES(order[0], order[1], order[2])), shape, a.values, {0}};
    for (int i = 0; i < 3; i++) {
        b.shape.dims[i] = shape.dims[order[i]];
        b.strides[i] = a.strides[order[i]];
    }
    check_pair(b, operand_of(tn_dtype_of(a.x), b.shape, 0));
}

static void check_join(void) {
    const tn_dtype dtype = some_dtype();
    const int axis = (int)below(3);
    tn_shape shape = some_shape();
    const int64_t rows = axis == 0 ? 1 : shape.dims[0] * (axis == 2 ? shape.dims[1] : 1);
    Operand parts[3];
    for (int k = 0; k < 3; k++, shape.dims[axis] = below(shape.dims[axis] + 1))
        parts[k] = operand_of(dtype, shape, below(6) ? 0 : 1);
    const float *got = tn_data(
        tn_cast(tn_concat((tn_tensor *[]){parts[0].x, parts[1].x, parts[2].x}, 3, axis), TN_F32));
    int64_t wrong = 0;
    for (int64_t row = 0; row < rows; row++)
        for (int k = 0; k < 3; k++)
            for (int64_t i = 0, width = tn_elements_of(parts[k].x) / rows; i < width; i++)
                wrong += *got++ != value_at(&parts[k], row * width + i);
    ck_assert_int_eq(wrong, 0);
}

/* Adding the picked rows back multiplies each by one more than its number of picks. */
static void check_indexing(void) {
    tn_shape shape = some_shape();
    if (!below(3)) shape.dims[2] = 1;
    if (shape.dims[2] > 32 && below(2)) shape.dims[2] = 32;
    const Operand a = operand_of(below(2) ? TN_F16 : TN_F32, shape, 0);
    const int64_t size = shape.dims[1], inner = shape.dims[2], picks = 1 + below(2 * size);
    tn_tensor *ids = tn_zeros(TN_I64, TN_SHAPE(picks)), *tally = tn_zeros(TN_F32, TN_SHAPE(size));
    int64_t *id = tn_mutable_data(ids);
    float *times = tn_mutable_data(tally);
    for (int64_t i = 0; i < picks; i++) times[id[i] = below(size)]++;
    tn_tensor *picked = tn_gather(a.x, ids, 1);
    const float *rows = tn_data(tn_cast(picked, TN_F32));
    const float *sums = tn_data(tn_cast(tn_scatter_add(a.x, ids, picked, 1), TN_F32));
    int64_t wrong = 0;
    for (int64_t row = 0; row < shape.dims[0] * picks; row++)
        for (int64_t j = 0; j < inner; j++)
            wrong += *rows++ != value_at(&a, (row / picks * size + id[row % picks]) * inner + j);
    for (int64_t i = 0, count = tn_elements_of(a.x); i < count; i++)
        wrong += sums[i] != value_at(&a, i) * (1 + times[i / inner % size]);
    ck_assert_int_eq(wrong, 0);
}

static void check_rows(void) {
    const tn_shape shape = some_shape();
    const tn_dtype dtype = (tn_dtype[]){TN_I32, TN_I64, TN_F32, TN_F64}[below(4)];
    const Operand a = operand_of(dtype, shape, below(4));
    const float *sums = tn_data(tn_cast(tn_sum(a.x, TN_AXES(2), 0), TN_F32));
    const float *minima = tn_data(tn_cast(tn_min(a.x, TN_AXES(2), 0), TN_F32));
    const float *running = tn_data(tn_cast(tn_cumsum(a.x, 2, 0), TN_F32));
    const int64_t *places = tn_data(tn_argmin(a.x, 2, TN_I64));
    int64_t wrong = 0;
    for (int64_t row = 0, first = 0; row < shape.dims[0] * shape.dims[1]; row++) {
        float sum = 0;
        int64_t best = first;
        for (int64_t i = first; i < first + shape.dims[2]; i++) {
            sum += value_at(&a, i);
            wrong += running[i] != sum;
            if (value_at(&a, i) < value_at(&a, best)) best = i;
        }
        wrong +=
            sums[row] != sum || minima[row] != value_at(&a, best) || places[row] != best - first;
        first += shape.dims[2];
    }
    ck_assert_int_eq(wrong, 0);
}

static void check_pad(void) {
    const tn_shape shape = some_shape(), widths = TN_SHAPE(below(2), below(3), below(3));
    const Operand a = operand_of(some_dtype(), shape, below(2) * below(4));
    tn_tensor *padded = tn_cast(tn_pad(a.x, widths, widths, TN_PAD_CONSTANT, 99), TN_F32);
    const float *got = tn_data(padded);
    const tn_shape whole = tn_shape_of(padded);
    int64_t wrong = 0, taken = 0;
    for (int64_t i = 0, count = tn_elements_of(padded); i < count; i++) {
        bool is_border = false;
        for (int64_t axis = 2, rest = i; axis >= 0; rest /= whole.dims[axis--]) {
            const int64_t place = rest % whole.dims[axis] - widths.dims[axis];
            is_border |= place < 0 || place >= shape.dims[axis];
        }
        wrong += got[i] != (is_border ? 99 : value_at(&a, taken++));
    }
    ck_assert_int_eq(wrong, 0);
}

/* These are reduced in groups wider than the usual. */
TEST(wide_columns_reduce_as_rows_do) {
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *x = tn_floor(tn_random_uniform(&rng, TN_F32, TN_SHAPE(259, 8201), -99, 99));
    tn_tensor *rows = tn_copy(tn_transpose(x));
    EXPECT_SAME(tn_sum(x, TN_AXES(0), 0), tn_sum(rows, TN_AXES(1), 0));
    EXPECT_SAME(tn_argmax(x, 0, TN_I64), tn_argmax(rows, 1, TN_I64));
}

/* Rows that are a whole number of pages apart are skewed at some distances from their copies. */
TEST(rows_in_step_are_copied_whole) {
    enum { ROWS = 9, PAGE = 1024, SHIFTS = 16 };
    tn_rng rng = tn_rng_from_seed(1);
    tn_tensor *x = tn_random_uniform(&rng, TN_F32, TN_SHAPE(ROWS, 4 * PAGE), 0, 1);
    for (int64_t k = 0; k < 2 * SHIFTS; k++) {
        const int64_t left = k / 2 * PAGE / SHIFTS, width = k % 2 ? 2 * PAGE : PAGE - 8;
        tn_tensor *rows = tn_slice(x, 1, left, left + width, 1);
        const tn_shape margin = TN_SHAPE(0, k % 2 ? 0 : 4);
        tn_tensor *expected = tn_pad(rows, margin, margin, TN_PAD_CONSTANT, 0);
        streamed_pass_bytes = 1;
        EXPECT_SAME(tn_pad(rows, margin, margin, TN_PAD_CONSTANT, 0), expected);
        tuning_reset();
    }
}

/* The table outgrows L2, so it is read in order first, and the picks are prefetched. */
TEST(large_tables_are_gathered_from) {
    enum { SIZE = 500000, PICKS = 70001 };
    tn_tensor *table = tn_range(SCALAR(TN_I32, 0), SCALAR(TN_I32, SIZE), SCALAR(TN_I32, 1));
    tn_tensor *ids = tn_zeros(TN_I64, TN_SHAPE(PICKS));
    int64_t *id = tn_mutable_data(ids);
    for (int64_t i = 0; i < PICKS; i++) id[i] = below(SIZE);
    EXPECT_SAME(tn_cast(tn_gather(table, ids, 0), TN_I64), ids);
}

/* The result's short last axis is continued by one that is looped over before the tall rows. */
TEST(bytes_are_cast_from_any_order_of_axes) {
    tn_tensor *x = tn_range(SCALAR(TN_I32, 0), SCALAR(TN_I32, 3 * 90 * 300), SCALAR(TN_I32, 1));
    x = tn_permute(tn_reshape(tn_cast(x, TN_U8), TN_SHAPE(3, 90, 300)), TN_AXES(2, 1, 0));
    EXPECT_SAME(tn_cast(x, TN_I8), tn_cast(tn_copy(x), TN_I8));
}

static void normalize_both_ways(tn_tensor *x, tn_tensor **results) {
    tn_tensor *gain = ONES(TN_F32, 128);
    tn_tape *tape = tn_tape_begin(&x, 1);
    results[0] = tn_layer_norm(x, gain, gain, 1e-5);
    EXPECT_OK(tn_vjp(tape, results[0], tn_square(x), &results[1], 1));
    tn_tape_end(tape);
}

TEST(a_norm_past_the_cache_has_the_same_bits) {
    tn_tensor *x = tn_random_normal(&(tn_rng){0}, TN_F32, TN_SHAPE(37, 128), 0, 1);
    tn_tensor *expected[2], *got[2];
    normalize_both_ways(x, expected);
    streamed_pass_bytes = 1;
    normalize_both_ways(x, got);
    tuning_reset();
    for (int i = 0; i < 2; i++) EXPECT_SAME(got[i], expected[i]);
}

LOOP_TEST(rows_of_a_few_bytes_are_tiled_whole, 3) {
    enum { ROWS = 700, TIMES = 3 };
    const int64_t width = 2 << _i;
    tn_tensor *x = tn_range(SCALAR(TN_I32, 0), SCALAR(TN_I32, ROWS * 9), SCALAR(TN_I32, 1));
    x = tn_cast(x, TN_U8);
    /* Rows that start at odd places, or lie an odd way apart, cannot be wider elements. */
    for (int64_t k = 0; k < 3; k++) {
        const int64_t pitch = 8 + k / 2, start = k % 2;
        tn_tensor *all = tn_slice(x, 0, start, start + ROWS * pitch, 1);
        tn_tensor *rows = tn_slice(tn_reshape(all, TN_SHAPE(ROWS, 1, pitch)), 2, 0, width, 1);
        const tn_shape shape = TN_SHAPE(ROWS, TIMES, width);
        EXPECT_SAME(tn_copy(tn_broadcast_to(rows, shape)), tn_add(rows, tn_zeros(TN_U8, shape)));
    }
}

LOOP_TEST(streamed_passes_give_every_element, 7) {
    static void (*const checks[])(void) = {check_elementwise, check_join, check_indexing,
                                           check_rows,        check_pad,  check_transposed,
                                           check_permuted};
    state = (uint64_t)_i;
    for (int isa = 0; use_nth_isa(isa); isa++) {
        for (int trial = 0; trial < TRIALS; trial++) {
            const tn_scope scope = tn_scope_begin();
            tn_set_threads(trial % 3 ? 1 : 3);
            passes_interleave = trial % 4 != 3;
            interleaved_pass_bytes = 1;
            if (below(2)) streamed_pass_bytes = 1;
            if (below(2)) interleaved_run_bytes = 600;
            if (below(2)) tuned_map_whole_rows_bytes = tuned_map_tall_bytes = 1024;
            if (below(2)) tuned_moved_block_bytes = 1024;
            checks[_i]();
            tuning_reset();
            tn_scope_end(scope);
        }
    }
    tn_set_threads(1);
}
