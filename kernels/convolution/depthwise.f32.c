/* Depthwise convolution, with channels along the lanes. A tile is a few neighbouring windows, which
 * share each pixel that it loads. It reads the image in place, and padding from a pixel of zeros,
 * through a table that serves all its channels. */
#include "kernels/convolution/channels.h"
#include "kernels/convolution/slots.h"
#include "kernels/loops/ahead.h"
#include "kernels/simd/opaque.h"

enum { TILE = 8, GRADIENT_TILE = 7, MOST_TAPS = 7, MOST_PIXELS = 2 * (TILE - 1) + MOST_TAPS };

/* For each row of taps, the pixels that a tile reads. */
typedef const lane *pixel_table[DEPTHWISE_MOST_ROWS][MOST_PIXELS];

static __attribute__((noinline)) void find_pixels(const depthwise_row *r, int64_t window, int count,
                                                  pixel_table pixels) {
    const int64_t left = window * r->across.stride - r->across.padding, width = r->across.size;
    const int64_t channels = r->channels;
    const int64_t first = left >= 0 ? 0 : -left < count ? -left : count;
    const int64_t end = width - left < count ? width - left : count;
    for (int64_t tap_row = 0; tap_row < r->down.taps; tap_row++) {
        const int64_t row = r->row * r->down.stride + tap_row * r->down.dilation - r->down.padding;
        const lane **to = pixels[tap_row], *zeros = r->zeros;
        int64_t i = 0;
        if (row >= 0 && row < r->down.size && first < end) {
            for (; i < first; i++) to[i] = opaque_pointer(zeros);
            const lane *pixel = r->image + (row * width + left + first) * channels;
            GCC_UNROLLS(4) for (; i < end; i++, pixel += channels) to[i] = opaque_pointer(pixel);
        }
        for (; i < count; i++) to[i] = opaque_pointer(zeros);
    }
}

/* A tile reads a little of many pixels, which the hardware prefetcher does not follow. So each tile
 * prefetches its share of what the next row of windows adds, in the image and in y. */
typedef struct {
    ptrdiff_t in_image, pitch, in_y;
    bool is_wanted;
} lookahead;

INLINE lookahead plan_prefetch(const depthwise_row *r, int64_t window) {
    const int64_t pitch = r->across.size * r->channels;
    const int64_t last =
        r->row * r->down.stride + (r->down.taps - 1) * r->down.dilation - r->down.padding;
    return (lookahead){(last + 1) * pitch + window * r->channels * r->across.stride, pitch,
                       r->y_pitch + window * r->y_stride, r->end - r->first == r->channels};
}

INLINE void prefetch_next_row(const depthwise_row *r, lookahead ahead, int64_t channel, int windows,
                              int stride) {
    const size_t lanes = (size_t)windows * LANES;
    if (!ahead.is_wanted) return;
    UNROLLED for (int i = 0; i < stride; i++)
        prefetch_span(r->image, ahead.in_image + i * ahead.pitch + channel * windows * stride,
                      lanes * (size_t)stride);
    prefetch_span(r->y, ahead.in_y + channel * windows, lanes);
}

INLINE void add_line(vec sums[TILE], const lane *const *pixels, int64_t channel, const vec *weights,
                     int taps, int stride) {
    UNROLLED for (int i = 0; i < (TILE - 1) * stride + taps; i++) {
        const vec x = opaque(load(pixels[i] + channel));
        UNROLLED for (int j = 0; j < TILE; j++) {
            const int tap = i - j * stride;
            if (tap >= 0 && tap < taps) sums[j] = opaque(vfma(x, weights[tap], sums[j]));
        }
    }
}

/* Windows past the end are stored first, in the place of the tile's first. */
INLINE void correlate_tile(const depthwise_row *r, pixel_table pixels, int64_t window, int taps,
                           int stride) {
    lane *y[TILE];
    UNROLLED for (int j = 0; j < TILE; j++) y[j] =
        r->y + (window + j < r->right ? window + j : window) * r->y_stride;
    const lookahead ahead = plan_prefetch(r, window);
    for (int64_t channel = r->first; channel < r->end; channel = next_vector(channel, r->end)) {
        vec sums[TILE], weights[MOST_TAPS];
        const vec bias = load((r->bias ? r->bias : r->zeros) + channel);
        UNROLLED for (int j = 0; j < TILE; j++) sums[j] = bias;
        const lane *filter = r->weights + channel;
        prefetch_next_row(r, ahead, channel, TILE, stride);
        int64_t tap_row = 0;
        do {
            UNROLLED for (int i = 0; i < taps; i++, filter += r->channels) weights[i] =
                load(filter);
            add_line(sums, pixels[tap_row], channel, weights, taps, stride);
        } while (++tap_row < r->down.taps);
        UNROLLED for (int j = TILE - 1; j >= 0; j--) store(y[j] + channel, sums[j]);
    }
}

INLINE void correlate_row(const depthwise_row *given, int taps, int stride) {
    const depthwise_row r = *given;
    for (int64_t window = r.left; window < r.right; window += TILE) {
        pixel_table pixels;
        find_pixels(given, window, (TILE - 1) * stride + taps, pixels);
        correlate_tile(&r, pixels, window, taps, stride);
    }
}

static void depthwise(const depthwise_row *r) {
    UNROLLED for (int taps = 1; taps <= MOST_TAPS; taps++) {
        if (r->across.taps != taps || taps == 6) continue;
        if (r->across.stride == 2 && taps % 2 && taps > 1)
            correlate_row(r, taps, 2);
        else
            correlate_row(r, taps, 1);
    }
}

/* Only the lanes that are `fresh` count, since the last vector overlaps the one before it. */
INLINE void add_tile_gradient(const depthwise_row *r, pixel_table pixels, int64_t window,
                              int64_t channel, mask fresh, int windows, int taps, int stride) {
    vec seeds[GRADIENT_TILE];
    UNROLLED for (int j = 0; j < windows; j++) seeds[j] =
        load(r->y + (window + j) * r->y_stride + channel);
    lane *total = r->weights + channel;
    for (int64_t tap_row = 0; tap_row < r->down.taps; tap_row++) {
        vec sums[MOST_TAPS] = {{0}};
        UNROLLED for (int i = 0; i < (windows - 1) * stride + taps; i++) {
            const vec x = opaque(load(pixels[tap_row][i] + channel));
            UNROLLED for (int j = 0; j < windows; j++) {
                const int tap = i - j * stride;
                if (tap >= 0 && tap < taps) sums[tap] = opaque(vfma(x, seeds[j], sums[tap]));
            }
        }
        UNROLLED for (int i = 0; i < taps; i++, total += r->channels)
            store(total, load(total) + zero_unless(fresh, sums[i]));
    }
}

/* Returns the first window that is left. */
INLINE int64_t add_whole_tiles(const depthwise_row *given, int64_t window, int windows, int taps,
                               int stride) {
    const depthwise_row own = *given, *r = &own;
    for (; window + windows <= r->right; window += windows) {
        pixel_table pixels;
        find_pixels(given, window, (windows - 1) * stride + taps, pixels);
        const lookahead ahead = plan_prefetch(r, window);
        for (int64_t channel = r->first, done = channel; channel < r->end;
             channel = next_vector(channel, r->end)) {
            if (windows > 1) prefetch_next_row(r, ahead, channel, windows, stride);
            add_tile_gradient(r, pixels, window, channel, ~first_lanes((size_t)(done - channel)),
                              windows, taps, stride);
            done = channel + LANES;
        }
    }
    return window;
}

static void add_depthwise_gradient(const depthwise_row *r) {
    UNROLLED for (int taps = 3; taps <= MOST_TAPS; taps += 2) {
        if (r->across.taps != taps) continue;
        int64_t rest = r->left;
        UNROLLED for (int stride = 1; stride <= 2; stride++) {
            if (r->across.stride != stride) continue;
            rest = add_whole_tiles(r, rest, GRADIENT_TILE, taps, stride);
            rest = add_whole_tiles(r, rest, GRADIENT_TILE / 2, taps, stride);
        }
        add_whole_tiles(r, rest, 1, taps, 1);
    }
}

PROVIDE_KERNELS(dtype) {
    convolution_slots[dtype].depthwise = depthwise;
    convolution_slots[dtype].add_depthwise_gradient = add_depthwise_gradient;
}
