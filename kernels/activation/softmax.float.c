/* Softmax and its logarithm, from logits less their peak. A NaN reaches every result of its line
 * through the sum. */
#include "kernels/activation/slots.h"
#include "kernels/exponential/log.h"
#include "kernels/loops/fold.h"
#include "kernels/loops/line.h"

typedef struct {
    vec peak, scale, total;
} statistics;

typedef void line_kernel(line l, lane *out, const lane *x, const lane *y, vec scale);

INLINE vec larger(vec a, vec b) { return greater(a, b); }

INLINE vec peak_of(line l, const lane *x) {
    if (l.is_row) return splat(fold_run(x, l.whole * LANES + l.tail, -INFINITY, larger));
    vec peak = splat(-INFINITY);
    for (size_t i = 0; i < l.vectors; i++)
        peak = greater(peak, load_first(x + i * l.step, l.tail, 0));
    return peak;
}

INLINE vec exponent(vec x, const statistics *s) { return (x - s->peak) * s->scale; }

INLINE vec term(line_values in, const void *s) { return exp_of_negative(exponent(in.x, s)); }

INLINE vec times(line_values in, const void *factor) { return in.x * *(const vec *)factor; }

INLINE void softmax(line l, lane *out, const lane *x, const lane *y, vec scale) {
    (void)y;
    const statistics s = {.peak = peak_of(l, x), .scale = scale};
    const vec inverse = 1 / map_and_sum_line(l, out, (line_inputs){1, {x}, &s}, term);
    map_line(l, out, (line_inputs){1, {out}, &inverse}, times);
}

INLINE vec log_probability(line_values in, const void *constants) {
    const statistics *s = constants;
    return exponent(in.x, s) - s->total;
}

INLINE void log_softmax(line l, lane *out, const lane *x, const lane *y, vec scale) {
    (void)y;
    statistics s = {.peak = peak_of(l, x), .scale = scale};
    const vec sum = sum_line(l, (line_inputs){1, {x}, &s}, term);
    s.total = choose(is_nan(sum), sum, log_in_range(sum));
    map_line(l, out, (line_inputs){1, {x}, &s}, log_probability);
}

INLINE vec product(line_values in, const void *constants) {
    (void)constants;
    return in.x * in.y;
}

INLINE vec softmax_slope(line_values in, const void *constants) {
    const statistics *s = constants;
    return (in.x - s->total) * in.y * s->scale;
}

/* y (g - sum(g y)) */
INLINE void softmax_backward(line l, lane *out, const lane *g, const lane *y, vec scale) {
    const statistics s = {.scale = scale,
                          .total = sum_line(l, (line_inputs){2, {g, y}, NULL}, product)};
    map_line(l, out, (line_inputs){2, {g, y}, &s}, softmax_slope);
}

INLINE vec log_softmax_slope(line_values in, const void *constants) {
    const statistics *s = constants;
    return vfma(exp_of_negative(in.y), -s->total, in.x) * s->scale;
}

/* g - exp(y) sum(g) */
INLINE void log_softmax_backward(line l, lane *out, const lane *g, const lane *y, vec scale) {
    const statistics s = {.scale = scale,
                          .total = sum_line(l, (line_inputs){1, {g}, NULL}, first_input)};
    map_line(l, out, (line_inputs){2, {g, y}, &s}, log_softmax_slope);
}

INLINE void each_line(const softmax_block *block, line_kernel *kernel) {
    const softmax_block b = *block;
    lane *out = b.out;
    const lane *x = b.x;
    const lane *y = b.y ? b.y : x;
    const vec scale = splat((lane)b.scale);
    const size_t size = b.length * b.stride;
    for (size_t first = 0; first < b.count * size; first += size) {
        if (b.stride == 1) {
            kernel(row_line(b.length), out + first, x + first, y + first, scale);
            continue;
        }
        for (size_t at = first; at < first + b.columns; at += LANES)
            kernel(column_line(b.length, first + b.columns - at, b.stride), out + at, x + at,
                   y + at, scale);
    }
}

static void run_softmax(const softmax_block *b) { each_line(b, softmax); }
static void run_softmax_backward(const softmax_block *b) { each_line(b, softmax_backward); }
static void run_log_softmax(const softmax_block *b) { each_line(b, log_softmax); }
static void run_log_softmax_backward(const softmax_block *b) { each_line(b, log_softmax_backward); }

PROVIDE_KERNELS(dtype) {
    activation_slots[dtype].softmax = run_softmax;
    activation_slots[dtype].softmax_backward = run_softmax_backward;
    activation_slots[dtype].log_softmax = run_log_softmax;
    activation_slots[dtype].log_softmax_backward = run_log_softmax_backward;
}
