/* Between values and codes, for weights and for activations. */
#ifndef KERNELS_PACK_ENCODING_H
#define KERNELS_PACK_ENCODING_H

#include "kernels/cast/bf16.h"
#include "kernels/loops/fold.h"
#include "kernels/pack/codes.h"

/* The values in one row of a block, for the columns of one vector. */
INLINE vec decode_row(const char *block, size_t row, size_t vector, int bits) {
    const u32v words = (u32v)load_group(block, row / 4, vector, bits);
    const ivec codes = (ivec)(words >> (u32)(row % 4 * 8) & 0xff) - zero_of(bits);
    return __builtin_convertvector(codes, vec) * load_scales(block, vector);
}

INLINE void decode(float *restrict values, const char *restrict block, size_t count, int bits) {
    for (; count > 0;
         count--, block += BLOCK_BYTES(bits), values += (size_t)BLOCK_CODES * PACKED_COLUMNS) {
        for (size_t j = 0; j < PANEL_VECTORS; j++) {
            UNROLLED for (size_t row = 0; row < BLOCK_CODES; row++)
                store(values + row * PACKED_COLUMNS + j * LANES, decode_row(block, row, j, bits));
        }
    }
}

INLINE vec nearest_code(vec steps, int bits) {
    const lane zero = (lane)zero_of(bits);
    return greater(lesser(vround(steps), splat(zero - 1)), splat(-zero));
}

/* A scale too small to invert is 0, and so are its codes. */
INLINE vec inverse_of(vec scale) { return zero_unless((mask)(scale != 0), 1 / scale); }

/* Each lane is a column. The candidates put its `extreme` value at codes around the lowest one,
 * which has no positive twin. Some clip nothing, and others clip the extremes for the sake
 * of finer steps. The least sum of squared errors wins. */
INLINE vec best_scale(const float *values, vec extreme, int bits) {
    const int candidates = bits == 8 ? 8 : 16;
    const lane first = bits == 8 ? 128.2F : 6.9F, step = bits == 8 ? -0.6F : 0.18F;
    vec best = {0}, least_error = splat(INFINITY);
    for (int i = 0; i < candidates; i++) {
        const lane reach = first + step * (lane)i;
        vec scale = (vec)(round_to_bf16(extreme * (-1 / reach)) & 0xffff0000);
        scale = zero_unless((mask)(vabs(scale) >= FLT_MIN), scale);
        const vec inverse = inverse_of(scale);
        vec errors[2] = {{0}, {0}};
        UNROLLED for (size_t row = 0; row < BLOCK_CODES; row++) {
            const vec steps = load(values + row * PACKED_COLUMNS) * inverse;
            const vec error = steps - nearest_code(steps, bits);
            errors[row % 2] = vfma(error, error, errors[row % 2]);
        }
        const vec unit = scale / extreme, error = (errors[0] + errors[1]) * unit * unit;
        const mask wins = (mask)(error < least_error) & (mask)(scale != 0);
        best = choose(wins, scale, best);
        least_error = choose(wins, error, least_error);
    }
    return best;
}

INLINE bool encode(char *block, const float *values, int bits) {
    for (size_t j = 0; j < PACKED_COLUMNS; j += LANES) {
        vec extreme = {0};
        for (size_t row = 0; row < BLOCK_CODES; row++) {
            const vec x = load(values + row * PACKED_COLUMNS + j);
            extreme = choose((mask)vabs(x) > (mask)vabs(extreme), x, extreme);
        }
        if (any(~(mask)(vabs(extreme) < 0x1p124F))) return false;
        const vec scale = best_scale(values + j, extreme, bits), inverse = inverse_of(scale);
        for (size_t i = 0; i < LANES; i++) ((u16 *)block)[j + i] = (u16)(((u32v)scale)[i] >> 16);
        for (size_t g = 0; g < (size_t)bits; g++) {
            u32v words = {0};
            UNROLLED for (size_t i = 0; i < (size_t)(32 / bits); i++) {
                const size_t row = 4 * g + i % 4 + i / 4 * 16;
                const vec code =
                    nearest_code(load(values + row * PACKED_COLUMNS + j) * inverse, bits);
                words |= ((u32v)(code + (ROUNDER + (lane)zero_of(bits))) & 0xff)
                         << (i % 4 * 8 + i / 4 * 4);
            }
            store((lane *)(block + SCALE_BYTES + g * GROUP_BYTES) + j, (vec)words);
        }
    }
    return true;
}

enum { BLOCK_VECTORS = BLOCK_CODES / LANES };

/* What no code of a block's activations may exceed, in its largest lane. Against 4-bit weights that
 * is a magnitude. Against 8-bit ones, the kernel adds four products in 16 bits: those of elements
 * 2i, 2i + 1, 2i + 16 and 2i + 17. So the positive ones among them must add up to at most 128, and
 * the negative ones too. The larger of the two sums is (sum |x| + |sum x|) / 2. That costs little,
 * since the error of a product comes mostly from blocks where one outlier sets the scale. */
INLINE vec reach_of(const float *x, int bits) {
    vec reach = {0};
    UNROLLED for (size_t i = 0; i < BLOCK_CODES / 2; i += LANES) {
        const vec low = load(x + i), high = load(x + i + BLOCK_CODES / 2);
        const vec sum = low + high, sizes = vabs(low) + vabs(high);
        const vec own = bits == 4
                            ? larger_magnitude(vabs(low), vabs(high))
                            : vabs(sizes + swap_lanes(sizes, 1) + vabs(sum + swap_lanes(sum, 1)));
        reach = i ? larger_magnitude(reach, own) : own;
    }
    return reach;
}

/* Up to LANES whole blocks, whose scales are found together. Four codes can round up by 2 in all.
 * The reach is 8 x 31 steps, so that equal activations get the whole code 31, and no bias. */
INLINE void quantize_blocks(activation_block *blocks, const float *x, size_t count, int bits) {
    vec parts[LANES];
    for (size_t i = 0; i < LANES; i++)
        parts[i] = i < count ? reach_of(x + i * BLOCK_CODES, bits) : (vec){0};
    const vec reach = combine_each(parts, larger_magnitude);
    const mask is_usual = (mask)(reach <= (bits == 4 ? 0x1p124F : 0x1p127F));
    const vec scales = greater(reach * (bits == 4 ? 1 / 127.0F : 1 / 248.0F), splat(FLT_MIN));
    const vec inverses = 1 / scales;
    for (size_t i = 0; i < count; i++) {
        vec sum = {0};
        UNROLLED for (size_t j = 0; j < BLOCK_CODES; j += LANES) {
            const vec scaled = load(x + i * BLOCK_CODES + j) * inverses[i] + ROUNDER;
            const vec rounded = choose((mask){0} + is_usual[i], scaled, splat(ROUNDER));
            store_low_bytes(blocks[i].codes + j, (u32v)rounded);
            sum += rounded - ROUNDER;
        }
        parts[i] = sum;
    }
    const vec offsets = combine_each(parts, plus) * (lane)-zero_of(bits);
    const vec finals = choose(is_usual, scales, splat(NAN));
    for (size_t i = 0; i < count; i++) {
        blocks[i].scale = finals[i];
        blocks[i].offset = is_usual[i] ? (int32_t)offsets[i] : 0;
    }
}

INLINE void quantize_row(activation_block *blocks, const float *row, size_t k, int bits) {
    float padded[LANES * BLOCK_CODES];
    for (size_t done = 0; done < k; done += COUNT_OF(padded), blocks += LANES) {
        const size_t length = smaller(COUNT_OF(padded), k - done);
        const size_t count = (length + BLOCK_CODES - 1) / BLOCK_CODES;
        if (length % BLOCK_CODES) {
            memset(padded + (count - 1) * BLOCK_CODES, 0, BLOCK_CODES * sizeof(float));
            memcpy(padded, row + done, length * sizeof(float));
        }
        quantize_blocks(blocks, length % BLOCK_CODES ? padded : row + done, count, bits);
    }
}

/* In a trained transformer, a few channels are many times the rest, and would set the scale for 31
 * neighbours. Taking out the largest two of a row halves the divergence of an 8-bit model from the
 * exact one. Against 4-bit weights, whose own error is far larger, it would gain nothing. */
static void extract_outliers(activation_block *blocks, row_outliers *found, const float *row,
                             size_t k) {
    const size_t count = (k + BLOCK_CODES - 1) / BLOCK_CODES;
    while (found->count < MOST_OUTLIERS) {
        size_t worst = 0, largest = 0;
        float total = 0, top = 0, x[BLOCK_CODES] = {0};
        for (size_t i = 0; i < count; i++) {
            total += blocks[i].scale;
            worst = blocks[i].scale > top ? i : worst;
            top = blocks[i].scale > top ? blocks[i].scale : top;
        }
        if (!(top * (float)count > 2 * total)) return;
        const size_t first = worst * BLOCK_CODES;
        memcpy(x, row + first, smaller(BLOCK_CODES, k - first) * sizeof *x);
        for (size_t i = 0; i < found->count; i++)
            if (found->places[i] / BLOCK_CODES == worst) x[found->places[i] - first] = 0;
        top = 0;
        for (size_t i = 0; i < BLOCK_CODES; i++) {
            largest = fabsf(x[i]) > top ? i : largest;
            top = fabsf(x[i]) > top ? fabsf(x[i]) : top;
        }
        found->places[found->count] = first + largest;
        found->values[found->count++] = x[largest];
        x[largest] = 0;
        quantize_blocks(blocks + worst, x, 1, 8);
    }
}

#endif
