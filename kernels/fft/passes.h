/* The passes of a panel's transform. A pass of radix r cuts each block into r spans, and transforms
 * across them; frequency q of position j is then multiplied by w^(jq), with w the block's root.
 * Each span is a block of the next pass. Working in place halves the cache that a panel takes, and
 * the digit-reversed order that it leaves costs nothing, since panels are copied out anyway. */
#ifndef KERNELS_FFT_PASSES_H
#define KERNELS_FFT_PASSES_H

#include "kernels/fft/points.h"
#include "kernels/tuning.h"

/* One butterfly. */
typedef struct {
    point *at;
    size_t span;
    const lane *roots;
    size_t radix_step;   /* between the radix's own roots, in the table */
    size_t twiddle_step; /* likewise between twiddles; 0 where they are all 1 */
} butterfly;

INLINE point input(const butterfly *b, size_t q) { return b->at[q * b->span]; }

INLINE void output(const butterfly *b, size_t q, point z) {
    if (q && b->twiddle_step) z = product(z, splat_entry(b->roots, q * b->twiddle_step));
    b->at[q * b->span] = z;
}

INLINE void radix_2(const butterfly *b) {
    const point x = input(b, 0), y = input(b, 1);
    output(b, 0, sum(x, y));
    output(b, 1, difference(x, y));
}

/* A transform of four points, into every `step`th frequency from `first`. */
INLINE void four_outputs(const butterfly *b, const point x[4], size_t first, size_t step) {
    const point even_sum = sum(x[0], x[2]), even_difference = difference(x[0], x[2]);
    const point odd_sum = sum(x[1], x[3]), odd_difference = difference(x[1], x[3]);
    output(b, first, sum(even_sum, odd_sum));
    output(b, first + 2 * step, difference(even_sum, odd_sum));
    output(b, first + step, minus_i_times(even_difference, odd_difference));
    output(b, first + 3 * step, plus_i_times(even_difference, odd_difference));
}

INLINE void radix_4(const butterfly *b) {
    four_outputs(b, (point[]){input(b, 0), input(b, 1), input(b, 2), input(b, 3)}, 0, 1);
}

/* The odd frequencies are a transform of differences times 1, (1 - i) / sqrt 2, -i and so on. */
INLINE void radix_8(const butterfly *b) {
    const vec root_half = splat((lane)0.70710678118654752440);
    point sums[4], d[4];
    UNROLLED for (size_t q = 0; q < 4; q++) {
        sums[q] = sum(input(b, q), input(b, q + 4));
        d[q] = difference(input(b, q), input(b, q + 4));
    }
    four_outputs(b, sums, 0, 2);
    const point lower = minus_i_times(d[0], d[2]), upper = plus_i_times(d[0], d[2]);
    const point u = minus_i_times(d[1], d[3]), v = plus_i_times(d[1], d[3]);
    const point turned_u = minus_i_times(u, u), turned_v = plus_i_times(v, v);
    output(b, 1, plus_scaled(lower, turned_u, root_half));
    output(b, 5, plus_scaled(lower, turned_u, -root_half));
    output(b, 3, plus_scaled(upper, turned_v, -root_half));
    output(b, 7, plus_scaled(upper, turned_v, root_half));
}

/* In an odd radix r, points j and r - j meet conjugate roots. So frequencies k and r - k are C + iS
 * and C - iS, where C weighs the pairs' sums by the roots' real parts, and S their differences by
 * the imaginary parts. */
typedef struct {
    point sum, difference;
} pair;

INLINE pair pair_at(const butterfly *b, size_t radix, size_t j) {
    const point x = input(b, j), y = input(b, radix - j);
    return (pair){sum(x, y), difference(x, y)};
}

INLINE pair first_term(point first, pair p, point root) {
    return (pair){plus_scaled(first, p.sum, root.re), scaled(p.difference, root.im)};
}

INLINE pair plus_term(pair total, pair p, point root) {
    return (pair){plus_scaled(total.sum, p.sum, root.re),
                  plus_scaled(total.difference, p.difference, root.im)};
}

INLINE void two_outputs(const butterfly *b, size_t radix, size_t k, pair total) {
    output(b, k, plus_i_times(total.sum, total.difference));
    output(b, radix - k, minus_i_times(total.sum, total.difference));
}

INLINE void small_odd_radix(const butterfly *b, size_t radix) {
    const point first = input(b, 0);
    point all = first;
    pair pairs[3];
    UNROLLED for (size_t j = 1; j <= radix / 2; j++) {
        pairs[j - 1] = pair_at(b, radix, j);
        all = sum(all, pairs[j - 1].sum);
    }
    output(b, 0, all);
    UNROLLED for (size_t k = 1; k <= radix / 2; k++) {
        pair total = first_term(first, pairs[0], splat_entry(b->roots, k * b->radix_step));
        UNROLLED for (size_t j = 2; j <= radix / 2; j++) total =
            plus_term(total, pairs[j - 1], splat_entry(b->roots, j * k % radix * b->radix_step));
        two_outputs(b, radix, k, total);
    }
}

/* Two values of k at a time share their loads, and give eight chains of multiply-adds. */
static void large_odd_radix(butterfly b, size_t radix) {
    const size_t half = radix / 2, whole_turn = radix * b.radix_step;
    const point first = input(&b, 0);
    point all = first;
    pair pairs[FFT_LARGEST_RADIX / 2];
    pairs[0] = pair_at(&b, radix, 1);
    for (size_t j = 1; j < half; j++) pairs[j] = pair_at(&b, radix, j + 1);
    for (size_t j = 0; j < half; j++) all = sum(all, pairs[j].sum);
    output(&b, 0, all);
    for (size_t k = 1; k <= half; k += 2) {
        size_t steps[2], angles[2];
        pair totals[2];
        UNROLLED for (size_t i = 0; i < 2; i++) {
            angles[i] = steps[i] = (k + i) * b.radix_step;
            totals[i] = first_term(first, pairs[0], splat_entry(b.roots, angles[i]));
        }
        for (size_t j = 1; j < half; j++) {
            UNROLLED for (size_t i = 0; i < 2; i++) {
                angles[i] += steps[i];
                angles[i] -= angles[i] >= whole_turn ? whole_turn : 0;
                totals[i] = plus_term(totals[i], pairs[j], splat_entry(b.roots, angles[i]));
            }
        }
        two_outputs(&b, radix, k, totals[0]);
        if (k < half) two_outputs(&b, radix, k + 1, totals[1]);
    }
}

INLINE void run_butterfly(butterfly b, size_t radix, bool is_large) {
    if (is_large)
        large_odd_radix(b, radix);
    else if (radix % 2)
        small_odd_radix(&b, radix);
    else if (radix == 2)
        radix_2(&b);
    else if (radix == 4)
        radix_4(&b);
    else
        radix_8(&b);
}

/* A pass over blocks from `points` to `end`. Each is 1 / `blocks` of the whole panel. */
typedef struct {
    point *points, *end;
    const lane *roots;
    size_t span, blocks;
} pass;

INLINE void pass_of_radix(pass p, size_t radix, bool is_large) {
    const size_t radix_step = p.span * p.blocks;
    for (point *block = p.points; block < p.end; block += radix * p.span) {
        run_butterfly((butterfly){block, p.span, p.roots, radix_step, 0}, radix, is_large);
        for (size_t j = 1, step = p.blocks; j < p.span; j++, step += p.blocks) {
            if (step == 0) __builtin_unreachable();
            run_butterfly((butterfly){block + j, p.span, p.roots, radix_step, step}, radix,
                          is_large);
        }
    }
}

static void run_pass(const pass *p, size_t radix) {
    switch (radix) {
    case 2: pass_of_radix(*p, 2, false); break;
    case 3: pass_of_radix(*p, 3, false); break;
    case 4: pass_of_radix(*p, 4, false); break;
    case 5: pass_of_radix(*p, 5, false); break;
    case 7: pass_of_radix(*p, 7, false); break;
    case 8: pass_of_radix(*p, 8, false); break;
    default: pass_of_radix(*p, radix, true);
    }
}

/* The passes from `index` on, over one block. Once its spans fit in L1, each is finished in turn.
 */
static void finish_block(const fft_passes *passes, size_t index, point *block, size_t length,
                         size_t blocks) {
    const size_t cached = tuned_fft_cached_bytes / sizeof(point);
    pass p = {block, block + length, passes->roots, length, blocks};
    for (; index < passes->count; index++) {
        const size_t radix = passes->radices[index];
        p.span /= radix;
        run_pass(&p, radix);
        p.blocks *= radix;
        if (length <= cached || p.span <= cached / 8) continue;
        for (point *span = block; span < p.end; span += p.span)
            finish_block(passes, index + 1, span, p.span, p.blocks);
        return;
    }
}

INLINE void transform_panel(const fft_passes *passes, point *panel) {
    finish_block(passes, 0, panel, passes->length, 1);
}

#endif
