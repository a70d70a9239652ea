/* Softmax and its logarithm, from logits less their peak. A NaN reaches every result of its line
 * through the sum. Lines go in groups, stage by stage: the latencies of short rows then overlap,
 * and columns are read a few whole rows at a time. */
#include "kernels/activation/slots.h"
#include "kernels/exponential/log.h"
#include "kernels/loops/ahead.h"
#include "kernels/loops/fold.h"
#include "kernels/loops/line.h"
#include "kernels/reduce/extreme.h"

enum { GROUP_LINES = 32, GROUP_BYTES = 8 << 10 };

typedef struct {
    line shape;
    size_t count, apart;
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

typedef struct {
    vec peak, total;
} statistics;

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
    if (all.shape.is_row) {
        for (size_t i = 0; i < all.count; i++)
            g->peak[i] = splat(fold_run(g->x + i * all.apart, all.apart, -INFINITY, max_or_any));
        return;
    }
    for (size_t first = 0; first < vectors; first += all.piece)
        for (size_t i = 0; i < all.count; i++)
            g->peak[i] = peak_of_piece(line_of(&all, i), first, smaller(vectors, first + all.piece),
                                       g->x + i * all.apart, first ? g->peak[i] : splat(-INFINITY));
}

static void finish_totals(group *g) {
    for (size_t i = 0; g->all.shape.vectors > g->all.piece && i < g->all.count; i++)
        g->total[i] = totals_value(g->running[i]);
    for (size_t i = 0; g->all.shape.is_row && i < g->all.count; i++)
        g->total[i] = splat(sum_lanes(g->total[i]));
}

enum { STORES = 1, SUMS = 2, FETCHES_INPUT = 4, FETCHES_SECOND = 8, FETCHES_OUTPUT = 16 };

/* Applies `function` to `x`, and to y if the arity is 2. Results go to `out`, `total` or both. */
INLINE void sweep_lines(group *g, lines all, int arity, const lane *x, line_fn *function,
                        unsigned use) {
    const lane *y = g->y;
    lane *out = g->out;
    const prefetch_hint next = g->next;
    const size_t vectors = all.shape.vectors;
    const size_t piece = use & SUMS || !all.shape.is_row ? all.piece : vectors;
    for (size_t first = 0; first < vectors; first += piece) {
        const size_t end = smaller(vectors, first + piece);
        for (size_t i = 0, at = 0; i < all.count; i++, at += all.apart) {
            const statistics s = {g->peak[i], g->total[i]};
            line_inputs in = {.arity = arity, .from = {x + at, y + at}, .constants = &s};
            if (use & FETCHES_INPUT) in = prefetching(in, next.input, next.size, at);
            if (use & FETCHES_SECOND) in = prefetching(in, next.second_input, next.size, at);
            if (use & FETCHES_OUTPUT) in = prefetching(in, next.output, next.size, at);
            const vec sum =
                pass_block(line_of(&all, i), first, end, in, function, use & STORES, out + at);
            if (!(use & SUMS)) continue;
            if (vectors <= piece)
                g->total[i] = sum;
            else
                g->running[i] = add_to_totals(first ? g->running[i] : (totals){{0}, {0}}, sum);
        }
    }
    if (use & SUMS) finish_totals(g);
}

/* Rows get a loop of their own, with a constant step. */
INLINE void sweep(group *g, int arity, const lane *x, line_fn *function, unsigned use) {
    const line row = row_line(g->all.apart);
    lines columns = g->all;
    columns.shape.is_row = false;
    if (g->all.shape.is_row)
        sweep_lines(g, (lines){row, g->all.count, g->all.apart, row.whole, row.tail, LINE_BLOCK},
                    arity, x, function, use);
    else
        sweep_lines(g, columns, arity, x, function, use);
}

INLINE vec peak_of(const void *s) { return ((const statistics *)s)->peak; }
INLINE vec total_of(const void *s) { return ((const statistics *)s)->total; }

/* A line's last total stays at hand as its `peak`, while the next is summed. */
INLINE void keep_totals(group *g) { memcpy(g->peak, g->total, g->all.count * sizeof(vec)); }

INLINE vec term(line_values in, const void *s) { return exp_of_negative(in.x - peak_of(s)); }
INLINE vec times_total(line_values in, const void *s) { return in.x * total_of(s); }

static void softmax(group *g) {
    find_peaks(g);
    sweep(g, 1, g->x, term, STORES | SUMS | FETCHES_INPUT | FETCHES_OUTPUT);
    for (size_t i = 0; i < g->all.count; i++) g->total[i] = 1 / g->total[i];
    sweep(g, 1, g->out, times_total, STORES);
}

INLINE vec tie(line_values in, const void *s) {
    return zero_unless((mask)(in.x == peak_of(s)), splat(1));
}
INLINE vec term_below_peak(line_values in, const void *s) {
    const vec gap = in.x - peak_of(s); /* a 0 becomes one that vanishes */
    return exp_of_negative((vec)((mask)gap | ((mask)(gap == 0) & (mask)splat(VANISHING_GAP))));
}
INLINE vec log_probability(line_values in, const void *s) {
    return in.x - peak_of(s) - total_of(s);
}

INLINE vec log_of_total(vec rest, vec ties) {
    return choose(is_nan(rest), rest, log1p_in_range(rest + (ties - 1)));
}

/* The peak's term of 1 is left out of the sum, which keeps a dominant logit's tiny result. Ties
 * with it are counted apart. */
static void log_softmax(group *g) {
    vec rest[GROUP_LINES];
    find_peaks(g);
    sweep(g, 1, g->x, term_below_peak, SUMS | FETCHES_INPUT | FETCHES_OUTPUT);
    memcpy(rest, g->total, g->all.count * sizeof(vec));
    sweep(g, 1, g->x, tie, SUMS);
    for (size_t i = 0; i < g->all.count; i++) g->total[i] = log_of_total(rest[i], g->total[i]);
    sweep(g, 1, g->x, log_probability, STORES);
}

INLINE vec if_dominant(line_values in, const void *s) {
    (void)s;
    return zero_unless((mask)(in.y > (lane)0.5), in.x);
}
INLINE vec weighted(line_values in, const void *s) { return (in.x - peak_of(s)) * in.y; }
INLINE vec softmax_slope(line_values in, const void *s) {
    return (in.x - peak_of(s) - total_of(s)) * in.y;
}

/* y (x - sum(x y)). It is the same for x less any constant. With that of a dominant probability,
 * nothing cancels there. */
static void softmax_backward(group *g) {
    sweep(g, 2, g->x, if_dominant, SUMS);
    keep_totals(g);
    sweep(g, 2, g->x, weighted, SUMS | FETCHES_INPUT | FETCHES_SECOND);
    sweep(g, 2, g->x, softmax_slope, STORES | FETCHES_OUTPUT);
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
static void log_softmax_backward(group *g) {
    sweep(g, 2, g->x, unless_dominant, SUMS);
    keep_totals(g);
    sweep(g, 1, g->x, first_input, SUMS | FETCHES_OUTPUT);
    sweep(g, 2, g->x, log_softmax_slope, STORES | FETCHES_INPUT | FETCHES_SECOND);
}

/* Columns of a few rows would spend their time between the stages. A softmax takes one such
 * line through all of them, in place. */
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
    const vec total = short_map(l, term, short_peak(l));
    short_map(l, times_total, (statistics){.total = 1 / total});
}

INLINE void short_softmax_backward(short_line *l) {
    statistics s = {.peak = short_sum(l, if_dominant, (statistics){.peak = {0}})};
    s.total = short_sum(l, weighted, s);
    short_map(l, softmax_slope, s);
}

INLINE void short_log_softmax(short_line *l) {
    statistics s = short_peak(l);
    s.total = log_of_total(short_sum(l, term_below_peak, s), short_sum(l, tie, s));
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
    if (b.stride == 1 || b.length > SHORT_COLUMN) return false;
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

/* The next group starts `distance` elements on. */
static void start_group(group *g, const softmax_block *b, size_t at, size_t distance, size_t count,
                        line last) {
    g->out = (lane *)b->out + at;
    g->x = (const lane *)b->x + at;
    g->y = b->y ? (const lane *)b->y + at : g->x;
    const size_t offset = at * b->next.size;
    g->next = b->next.size ? (prefetch_hint){b->next.input + offset, b->next.second_input + offset,
                                             b->next.output + offset, b->next.size}
                           : hint_after(g->x, g->y, g->out, sizeof(lane), distance);
    g->all.count = count;
    g->all.last_whole = last.whole;
    g->all.last_tail = last.tail;
}

static __attribute__((noinline)) void each_group(const softmax_block *b, void (*kernel)(group *)) {
    group g;
    g.all.piece = rows_at_a_time(b->stride);
    if (b->stride == 1) {
        const size_t most = smaller(GROUP_LINES, (GROUP_BYTES / sizeof(lane) - 1) / b->length + 1);
        g.all.apart = b->length;
        g.all.shape = row_line(b->length);
        for (size_t row = 0; row < b->count; row += most) {
            start_group(&g, b, row * b->length, most * b->length, smaller(most, b->count - row),
                        g.all.shape);
            kernel(&g);
        }
        return;
    }
    g.all.apart = LANES;
    g.all.shape = column_line(b->length, LANES, b->stride);
    for (size_t i = 0; i < b->count; i++) {
        for (size_t left = 0; left < b->columns; left += g.all.count * LANES) {
            const size_t others = smaller(GROUP_LINES - 1, (b->columns - left - 1) / LANES);
            const size_t width = (others + 1) * LANES;
            start_group(&g, b, i * b->length * b->stride + left,
                        left + width < b->stride ? width : b->length * b->stride - left, others + 1,
                        column_line(b->length, b->columns - left - others * LANES, b->stride));
            kernel(&g);
        }
    }
}

static void run_softmax(const softmax_block *b) {
    if (!take_short_columns(b, false, short_softmax)) each_group(b, softmax);
}
static void run_softmax_backward(const softmax_block *b) {
    if (!take_short_columns(b, true, short_softmax_backward)) each_group(b, softmax_backward);
}
static void run_log_softmax(const softmax_block *b) {
    if (!take_short_columns(b, false, short_log_softmax)) each_group(b, log_softmax);
}
static void run_log_softmax_backward(const softmax_block *b) {
    if (!take_short_columns(b, true, short_log_softmax_backward))
        each_group(b, log_softmax_backward);
}

PROVIDE_KERNELS(dtype) {
    activation_slots[dtype].softmax = run_softmax;
    activation_slots[dtype].softmax_backward = run_softmax_backward;
    activation_slots[dtype].log_softmax = run_log_softmax;
    activation_slots[dtype].log_softmax_backward = run_log_softmax_backward;
}
