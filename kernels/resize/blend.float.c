/* Weighted sums of rows and of pixels. A sum starts from its first term and not from 0, so a single
 * weight of 1 copies, signed zeros too. */
#include "kernels/resize/slots.h"
#include "kernels/simd/vector.h"

INLINE void blend_some_rows(lane *out, const void *const *given, const lane *weights, int count,
                            int64_t length) {
    const lane *rows[MOST_BLENDED_ROWS];
    vec factors[MOST_BLENDED_ROWS];
    UNROLLED for (int i = 0; i < count; i++) rows[i] = given[i], factors[i] = splat(weights[i]);
    int64_t at = 0;
    GCC_UNROLLS(2) for (; at + LANES <= length; at += LANES) {
        vec sum = factors[0] * load(rows[0] + at);
        UNROLLED for (int i = 1; i < count; i++) sum = vfma(factors[i], load(rows[i] + at), sum);
        store(out + at, sum);
    }
    if (at == length) return;
    const size_t rest = (size_t)(length - at);
    vec sum = factors[0] * load_first(rows[0] + at, rest, 0);
    UNROLLED for (int i = 1; i < count; i++) sum =
        vfma(factors[i], load_first(rows[i] + at, rest, 0), sum);
    store_first(out + at, sum, rest);
}

static void blend_rows(void *out, const void *const *rows, const void *weights, int count,
                       int64_t length) {
    UNROLLED for (int n = 1; n <= MOST_BLENDED_ROWS; n++) {
        if (count == n) blend_some_rows(out, rows, weights, n, length);
    }
}

/* The terms of one result. */
typedef struct {
    const int32_t *sources;
    const lane *weights;
    int64_t count;
} terms;

/* `vectors` vectors of its channels, of `lanes` each. */
INLINE void blend_vectors(lane *out, const lane *in, int64_t channels, terms t, int vectors,
                          size_t lanes) {
    vec sums[4];
    const lane *pixel = in + t.sources[0] * channels;
    UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) sums[j] =
        t.weights[0] * load_first(pixel + j * LANES, lanes, 0);
    for (int64_t i = 1; i < t.count; i++) {
        pixel = in + t.sources[i] * channels;
        UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) sums[j] =
            vfma(splat(t.weights[i]), load_first(pixel + j * LANES, lanes, 0), sums[j]);
    }
    UNROLLED for (ptrdiff_t j = 0; j < vectors; j++) store_first(out + j * LANES, sums[j], lanes);
}

INLINE terms terms_of(const resampling *r, int64_t index) {
    const int64_t start = r->starts[index];
    return (terms){r->sources + start, (const lane *)r->weights + start,
                   r->starts[index + 1] - start};
}

/* For pixels of less than a vector. Away from the ends of both rows it moves whole vectors: the
 * spare lanes are the next pixels', and their own stores come later. */
static void blend_narrow_pixels(lane *out, const lane *in, int64_t width, int64_t channels,
                                resampling across) {
    const int64_t margin = (LANES + channels - 1) / channels;
    for (int64_t i = 0; i < across.count; i++, out += channels) {
        const terms t = terms_of(&across, i);
        if (!t.count)
            store_first(out, (vec){0}, i + margin <= across.count ? LANES : (size_t)channels);
        else if (i + margin <= across.count && t.sources[t.count - 1] + margin <= width)
            blend_vectors(out, in, channels, t, 1, LANES);
        else
            blend_vectors(out, in, channels, t, 1, (size_t)channels);
    }
}

/* For pixels of one channel, whose vectors would be nearly empty. */
static void blend_elements(lane *out, const lane *in, resampling across) {
    const lane *weights = across.weights;
    if (across.only_picks) {
        GCC_UNROLLS(4) for (int64_t i = 0; i < across.count; i++) out[i] = in[across.sources[i]];
        return;
    }
    for (int64_t i = 0, t = 0; i < across.count; i++) {
        const int64_t end = across.starts[i + 1];
        if (end - t == 2) {
            out[i] =
                weights[t] * in[across.sources[t]] + weights[t + 1] * in[across.sources[t + 1]];
        } else {
            lane sum = t < end ? (lane)-0.0 : 0;
            for (; t < end; t++) sum += weights[t] * in[across.sources[t]];
            out[i] = sum;
        }
        t = end;
    }
}

static void blend_pixels(void *to, const void *from, int64_t width, int64_t channels,
                         const resampling *given) {
    const resampling across = *given;
    const lane *in = from;
    lane *out = to;
    if (channels == 1) {
        blend_elements(out, in, across);
        return;
    }
    if (channels < LANES) {
        blend_narrow_pixels(out, in, width, channels, across);
        return;
    }
    for (int64_t i = 0; i < across.count; i++, out += channels) {
        const terms t = terms_of(&across, i);
        if (!t.count) {
            memset(out, 0, (size_t)channels * sizeof(lane));
            continue;
        }
        int64_t at = 0;
        for (; at + 4 * LANES <= channels; at += 4 * LANES)
            blend_vectors(out + at, in + at, channels, t, 4, LANES);
        for (; at < channels; at += LANES) {
            if (at + LANES > channels) at = channels - LANES; /* the last overlaps the one before */
            blend_vectors(out + at, in + at, channels, t, 1, LANES);
        }
    }
}

PROVIDE_KERNELS(dtype) { resize_slots[dtype] = (resize_kernels){blend_rows, blend_pixels}; }
