/* Softmax and its logarithm, from logits less their peak (their maximum). A NaN reaches every
 * result of its line through the sum.
 *
 * Along rows, the passes are those of row_batch.h. Along columns, a line is LANES columns side by
 * side, and each pass takes a group of lines, so that a few whole rows are read at a time. Very
 * short columns go through all passes at once. */
#include "kernels/activation/slots.h"
#include "kernels/exponential/partition.h"
#include "kernels/loops/ahead.h"
#include "kernels/reduce/extreme.h"

enum { GROUP_LINES = 32 };

typedef struct {
    line shape;
    size_t count;
    size_t last_whole, last_tail; /* the last line may have fewer columns */
    size_t piece;                 /* vectors to take of each line in turn */
} lines;

INLINE line line_of(const lines *all, size_t i) {
    line l = all->shape;
    if (i + 1 < all->count) return l;
    l.whole = all->last_whole;
    l.tail = all->last_tail;
    return l;
}

typedef struct {
    lane *out;
    const lane *x, *y;
    lines all;
    prefetch_hint next;
    vec peak[GROUP_LINES], total[GROUP_LINES];
    totals running[GROUP_LINES];
} group;

INLINE vec peak_of_piece(line l, size_t first, size_t end, const lane *x, vec peak) {
    size_t i = first;
    for (; i + 4 <= smaller(end, l.whole); i += 4) {
        const lane *at = x + i * l.step;
        peak = greater(peak, greater(greater(load(at), load(at + l.step)),
                                     greater(load(at + 2 * l.step), load(at + 3 * l.step))));
    }
    for (; i < end; i++)
        peak = greater(peak, load_first(x + i * l.step, i < l.whole ? LANES : l.tail, -INFINITY));
    return peak;
}

static void find_peaks(group *g) {
    const lines all = g->all;
    const size_t vectors = all.shape.vectors;
    for (size_t first = 0; first < vectors; first += all.piece)
        for (size_t i = 0; i < all.count; i++)
            g->peak[i] = peak_of_piece(line_of(&all, i), first, smaller(vectors, first + all.piece),
                                       g->x + i * LANES, first ? g->peak[i] : splat(-INFINITY));
}

/* Applies the pass to `x` and y. Results go to `out`, and sums to `total`, which no term may read.
 */
INLINE void pass_columns(group *g, const lane *x, row_pass p) {
    const lines all = g->all;
    const lane *y = g->y;
    lane *out = g->out;
    const prefetch_hint next = g->next;
    const size_t vectors = all.shape.vectors;
    for (size_t first = 0; first < vectors; first += all.piece) {
        const size_t end = smaller(vectors, first + all.piece);
        for (size_t i = 0, at = 0; i < all.count; i++, at += LANES) {
            const statistics s = {g->peak[i], g->total[i]};
            line_inputs in = {.arity = 1 + p.reads_y, .from = {x + at, y + at}, .constants = &s};
            if (p.fetches & FETCHES_INPUT) in = prefetching(in, next.input, next.size, at);
            if (p.fetches & FETCHES_SECOND) in = prefetching(in, next.second_input, next.size, at);
            if (p.fetches & FETCHES_OUTPUT) in = prefetching(in, next.output, next.size, at);
            line l = line_of(&all, i);
            l.is_row = false;
            const vec sum =
                pass_block(l, first, end, in, p.term ? p.term : p.result, p.result, out + at);
            if (p.term) g->total[i] = first % LINE_BLOCK ? g->total[i] + sum : sum;
        }
        if (!p.term || vectors <= LINE_BLOCK || (end % LINE_BLOCK && end < vectors)) continue;
        for (size_t i = 0; i < all.count; i++) {
            g->running[i] =
                add_to_totals(first < LINE_BLOCK ? (totals){{0}, {0}} : g->running[i], g->total[i]);
            if (end == vectors) g->total[i] = totals_value(g->running[i]);
        }
    }
}

/* Moves each line's total into its `peak`, where the next pass can read it while it sums. */
INLINE void keep_totals(group *g) { memcpy(g->peak, g->total, g->all.count * sizeof(vec)); }

enum {
    FETCHES_BOTH_ENDS = FETCHES_INPUT | FETCHES_OUTPUT,
    FETCHES_INPUTS = FETCHES_INPUT | FETCHES_SECOND
};

INLINE vec exp_of_gap(line_values in, const void *s) { return exp_of_negative(in.x - peak_of(s)); }
INLINE vec times_total(line_values in, const void *s) { return in.x * total_of(s); }

static const row_pass exponentiate = {
    .result = exp_of_gap, .term = exp_of_gap, .fetches = FETCHES_BOTH_ENDS};

static void softmax_of_columns(group *g) {
    find_peaks(g);
    pass_columns(g, g->x, exponentiate);
    for (size_t i = 0; i < g->all.count; i++) g->total[i] = 1 / g->total[i];
    pass_columns(g, g->out, (row_pass){.result = times_total});
}

static void softmax_of_rows(const row_batch *b) {
    per_row peaks, sums;
    find_row_peaks(b, &peaks, false);
    pass_rows(b, exponentiate, (row_values){.peaks = &peaks, .sums = &sums});
    for (size_t i = 0; i < b->rows; i += LANES) store(sums.of + i, 1 / load(sums.of + i));
    row_batch terms = *b;
    terms.x = b->out;
    pass_rows(&terms, (row_pass){.result = times_total}, (row_values){.totals = &sums});
}

INLINE vec exp_below_peak(line_values in, const void *s) {
    return fraction_below_peak(in, s) * power_below_peak(in, s);
}

/* For columns, whose peaks may hide a NaN, this count passes it on. */
INLINE vec tie(line_values in, const void *s) {
    return (vec)((mask)zero_unless((mask)ties_with_peak(in, s), splat(1)) | is_nan(in.x));
}
INLINE vec log_probability(line_values in, const void *s) {
    return in.x - peak_of(s) - total_of(s);
}

/* NaN unless the peak is finite. */
INLINE vec log_of_total(vec peak, vec rest) { return log1p_in_range(rest) + peak * 0 + rest * 0; }

static void log_softmax_of_columns(group *g) {
    vec below[GROUP_LINES];
    find_peaks(g);
    pass_columns(g, g->x, (row_pass){.term = exp_below_peak, .fetches = FETCHES_BOTH_ENDS});
    memcpy(below, g->total, g->all.count * sizeof(vec));
    pass_columns(g, g->x, (row_pass){.term = tie});
    for (size_t i = 0; i < g->all.count; i++)
        g->total[i] = log_of_total(g->peak[i], below[i] + (g->total[i] - 1));
    pass_columns(g, g->x, (row_pass){.result = log_probability});
}

static void log_softmax_of_rows(const row_batch *b) {
    per_row peaks, logs;
    measure_rows(b, &peaks, &logs, FETCHES_BOTH_ENDS);
    for (size_t i = 0; i < b->rows; i += LANES)
        store(logs.of + i, log_of_total(load(peaks.of + i), load(logs.of + i)));
    pass_rows(b, (row_pass){.result = log_probability},
              (row_values){.peaks = &peaks, .totals = &logs});
}

INLINE vec if_dominant(line_values in, const void *s) {
    (void)s;
    return zero_unless((mask)(in.y > (lane)0.5), in.x);
}
INLINE vec weighted(line_values in, const void *s) { return (in.x - peak_of(s)) * in.y; }
INLINE vec softmax_slope(line_values in, const void *s) {
    return (in.x - peak_of(s) - total_of(s)) * in.y;
}

/* With x the gradient and y the probabilities, the result is y (x - sum(x y)). That is unchanged if
 * a constant is subtracted from x. The first pass finds the x of a probability above 1/2, if there
 * is one, and subtracting it avoids cancellation at that element. */
static const row_pass softmax_backward[] = {
    {.term = if_dominant, .reads_y = true},
    {.term = weighted, .reads_y = true, .fetches = FETCHES_INPUTS},
    {.result = softmax_slope, .reads_y = true, .fetches = FETCHES_OUTPUT}};

static void softmax_backward_of_columns(group *g) {
    pass_columns(g, g->x, softmax_backward[0]);
    keep_totals(g);
    pass_columns(g, g->x, softmax_backward[1]);
    pass_columns(g, g->x, softmax_backward[2]);
}

static void softmax_backward_of_rows(const row_batch *b) {
    per_row shifts, sums;
    pass_rows(b, softmax_backward[0], (row_values){.sums = &shifts});
    pass_rows(b, softmax_backward[1], (row_values){.peaks = &shifts, .sums = &sums});
    pass_rows(b, softmax_backward[2], (row_values){.peaks = &shifts, .totals = &sums});
}

/* Above this log-probability, exp needs no range reduction, and only one element of a line is. */
#define DOMINANT ((lane)-0.34)

INLINE vec unless_dominant(line_values in, const void *s) {
    (void)s;
    return zero_unless(~(mask)(in.y > DOMINANT), in.x);
}
INLINE vec log_softmax_slope(line_values in, const void *s) {
    const vec slope = vfma(exp_of_negative(in.y), -total_of(s), in.x);
    const mask is_dominant = (mask)(in.y > DOMINANT);
    if (!RARELY(any(is_dominant))) return slope;
    const vec expm1 = vfma(POLYNOMIAL(in.y, exp_tail), in.y * in.y, in.y);
    return choose(is_dominant, vfma(-expm1, total_of(s), -peak_of(s)), slope);
}

/* x - exp(y) sum(x). For a dominant y that would cancel, and is -expm1(y) sum(x) less the sum of
 * the other x. */
static const row_pass log_softmax_slopes = {
    .result = log_softmax_slope, .reads_y = true, .fetches = FETCHES_INPUTS};

static void log_softmax_backward_of_columns(group *g) {
    pass_columns(g, g->x, (row_pass){.term = unless_dominant, .reads_y = true});
    keep_totals(g);
    pass_columns(g, g->x, (row_pass){.term = first_input, .fetches = FETCHES_OUTPUT});
    pass_columns(g, g->x, log_softmax_slopes);
}

static void log_softmax_backward_of_rows(const row_batch *b) {
    per_row others, sums;
    pass_rows(b,
              (row_pass){.term = unless_dominant,
                         .second_term = first_input,
                         .reads_y = true,
                         .fetches = FETCHES_OUTPUT},
              (row_values){.sums = &others, .second_sums = &sums});
    pass_rows(b, log_softmax_slopes, (row_values){.peaks = &others, .totals = &sums});
}

/* Columns of a few rows would spend their time between the passes. So each such line is loaded
 * once, and goes through all of them. */
enum { SHORT_COLUMN = 7 };

typedef struct {
    vec x[SHORT_COLUMN], y[SHORT_COLUMN];
    size_t length;
} short_line;

INLINE vec short_sum(const short_line *l, line_fn *function, statistics s) {
    vec sum = {0};
    for (size_t i = 0; i < l->length; i++)
        sum += function((line_values){.x = l->x[i], .y = l->y[i]}, &s);
    return sum;
}

INLINE vec short_map(short_line *l, line_fn *function, statistics s) {
    vec sum = {0};
    for (size_t i = 0; i < l->length; i++)
        sum += l->x[i] = function((line_values){.x = l->x[i], .y = l->y[i]}, &s);
    return sum;
}

INLINE statistics short_peak(const short_line *l) {
    vec peak = l->x[0];
    for (size_t i = 1; i < l->length; i++) peak = max_or_any(peak, l->x[i]);
    return (statistics){.peak = peak};
}

INLINE void short_softmax(short_line *l) {
    const vec total = short_map(l, exp_of_gap, short_peak(l));
    short_map(l, times_total, (statistics){.total = 1 / total});
}

INLINE void short_softmax_backward(short_line *l) {
    statistics s = {.peak = short_sum(l, if_dominant, (statistics){.peak = {0}})};
    s.total = short_sum(l, weighted, s);
    short_map(l, softmax_slope, s);
}

INLINE void short_log_softmax(short_line *l) {
    statistics s = short_peak(l);
    s.total = log_of_total(s.peak, short_sum(l, exp_below_peak, s) + (short_sum(l, tie, s) - 1));
    short_map(l, log_probability, s);
}

INLINE void short_log_softmax_backward(short_line *l) {
    const statistics none = {{0}, {0}};
    short_map(l, log_softmax_slope,
              (statistics){short_sum(l, unless_dominant, none), short_sum(l, first_input, none)});
}

INLINE void run_short_line(const softmax_block *b, size_t at, size_t length, size_t count,
                           bool is_backward, void (*kernel)(short_line *)) {
    short_line l;
    l.length = length;
    for (size_t i = 0; i < length; i++) {
        const lane *x = (const lane *)b->x + at + i * b->stride;
        prefetch(x, LOOK_AHEAD / 4);
        l.x[i] = load_first(x, count, 0);
        l.y[i] =
            is_backward ? load_first((const lane *)b->y + at + i * b->stride, count, 0) : splat(0);
    }
    kernel(&l);
    for (size_t i = 0; i < length; i++) {
        lane *out = (lane *)b->out + at + i * b->stride;
        prefetch(out, LOOK_AHEAD / 4);
        update_first(out, l.x[i], count);
    }
}

/* Returns false, having done nothing, for other lines. Two and three rows stay in registers. */
INLINE bool take_short_columns(const softmax_block *block, bool is_backward,
                               void (*kernel)(short_line *)) {
    const softmax_block b = *block;
    if (b.length > SHORT_COLUMN) return false;
    for (size_t i = 0; i < b.count; i++) {
        for (size_t left = 0; left < b.columns; left += LANES) {
            const size_t at = i * b.length * b.stride + left,
                         count = smaller(LANES, b.columns - left);
            if (count == LANES && b.length == 2)
                run_short_line(&b, at, 2, LANES, is_backward, kernel);
            else if (count == LANES && b.length == 3)
                run_short_line(&b, at, 3, LANES, is_backward, kernel);
            else
                run_short_line(&b, at, b.length, count, is_backward, kernel);
        }
    }
    return true;
}

/* The part of the block that starts `at`. The next starts `distance` elements on. */
INLINE row_batch part_of(const softmax_block *b, size_t at, size_t distance) {
    row_batch part = {.out = (lane *)b->out + at, .x = (const lane *)b->x + at};
    part.y = b->y ? (const lane *)b->y + at : part.x;
    const size_t offset = at * b->next.size;
    part.next = b->next.size
                    ? (prefetch_hint){b->next.input + offset, b->next.second_input + offset,
                                      b->next.output + offset, b->next.size}
                    : hint_after(part.x, part.y, part.out, sizeof(lane), distance);
    return part;
}

static __attribute__((noinline)) void for_each_row_batch(const softmax_block *b, lane y_padding,
                                                         void (*kernel)(const row_batch *)) {
    const size_t most = rows_in_batch(b->length);
    for (size_t row = 0; row < b->count; row += most) {
        row_batch batch = part_of(b, row * b->length, most * b->length);
        batch.rows = smaller(most, b->count - row);
        batch.length = b->length;
        batch.stride = (ptrdiff_t)b->length;
        if (!b->y) batch.y = NULL;
        padded_rows room;
        const row_batch whole = padded(batch, &room, b->y ? 0 : -INFINITY, y_padding);
        kernel(&whole);
        store_padded_results(&batch, &room);
    }
}

static __attribute__((noinline)) void for_each_column_group(const softmax_block *b,
                                                            void (*kernel)(group *)) {
    group g;
    g.all.piece = rows_at_a_time(b->stride);
    g.all.shape = column_line(b->length, LANES, b->stride);
    for (size_t i = 0; i < b->count; i++) {
        for (size_t left = 0; left < b->columns; left += g.all.count * LANES) {
            const size_t others = smaller(GROUP_LINES - 1, (b->columns - left - 1) / LANES);
            const size_t width = (others + 1) * LANES;
            const line last = column_line(b->length, b->columns - left - others * LANES, b->stride);
            const row_batch part =
                part_of(b, i * b->length * b->stride + left,
                        left + width < b->stride ? width : b->length * b->stride - left);
            g.out = part.out, g.x = part.x, g.y = part.y, g.next = part.next;
            g.all.count = others + 1;
            g.all.last_whole = last.whole;
            g.all.last_tail = last.tail;
            kernel(&g);
        }
    }
}

#define RUNNER(name, is_backward, y_padding)                                                       \
    static void run_##name(const softmax_block *b) {                                               \
        if (b->stride == 1)                                                                        \
            for_each_row_batch(b, y_padding, name##_of_rows);                                      \
        else if (!take_short_columns(b, is_backward, short_##name))                                \
            for_each_column_group(b, name##_of_columns);                                           \
    }

RUNNER(softmax, false, 0)
RUNNER(softmax_backward, true, 0)
RUNNER(log_softmax, false, 0)
RUNNER(log_softmax_backward, true, -INFINITY)

PROVIDE_KERNELS(dtype) {
    activation_slots[dtype].softmax = run_softmax;
    activation_slots[dtype].softmax_backward = run_softmax_backward;
    activation_slots[dtype].log_softmax = run_log_softmax;
    activation_slots[dtype].log_softmax_backward = run_log_softmax_backward;
}
