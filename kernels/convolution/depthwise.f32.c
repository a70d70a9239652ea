/* Depthwise convolution, with channels along the lanes. A tile is a few neighbouring windows, which
 * share each pixel that it loads. It reads the image in place, and padding from a pixel of zeros.
 */
#include "kernels/convolution/channels.h"
#include "kernels/convolution/slots.h"
#include "kernels/loops/ahead.h"

enum { TILE = 8, GRADIENT_TILE = 7, MOST_TAPS = 7 };

/* The pixels that one row of a tile's taps reads: those from `skipped` on are `present` in the
 * image. */
typedef struct {
    uintptr_t start; /* of the first, which may lie outside */
    size_t pixel_bytes, skipped, present;
    const lane *zeros;
} pixel_line;

INLINE pixel_line line_of(const depthwise_row *r, int64_t tap_row, int64_t window,
                          int64_t channel) {
    const int64_t row = r->row * r->down.stride + tap_row * r->down.dilation - r->down.padding;
    const int64_t column = window * r->across.stride - r->across.padding;
    const size_t pixel_bytes = (size_t)r->channels * sizeof(lane), width = (size_t)r->across.size;
    return (pixel_line){
        (uintptr_t)(r->image + channel) + ((size_t)row * width + (size_t)column) * pixel_bytes,
        pixel_bytes, (size_t)-column, (size_t)row < (size_t)r->down.size ? width : 0, r->zeros};
}

INLINE bool holds_all(pixel_line line, size_t count) {
    return 0 - line.skipped < line.present && count - 1 - line.skipped < line.present;
}

INLINE vec pixel_at(pixel_line line, size_t index, bool is_inside) {
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    const lane *pixel = (const lane *)(line.start + index * line.pixel_bytes);
    return load(is_inside || index - line.skipped < line.present ? pixel : line.zeros);
}

/* A tile takes a little of many pixels, which the hardware's prefetching does not follow. So each
 * fetches its share of what the next row of windows adds, in the image and in y. */
INLINE void look_below(const depthwise_row *r, int64_t window, int64_t channel, int windows,
                       int stride) {
    const size_t lanes = (size_t)windows * LANES;
    const int64_t pitch = r->across.size * r->channels, share = channel * windows;
    const int64_t last =
        r->row * r->down.stride + (r->down.taps - 1) * r->down.dilation - r->down.padding;
    if (r->end - r->first < r->channels) return;
    UNROLLED for (int i = 1; i <= stride; i++)
        prefetch_span(r->image, (last + i) * pitch + (window * r->channels + share) * stride,
                      lanes * (size_t)stride);
    prefetch_span(r->y, r->y_pitch + window * r->y_stride + share, lanes);
}

INLINE void add_line(vec sums[TILE], pixel_line line, const vec *weights, int taps, int stride,
                     bool is_inside) {
    UNROLLED for (int i = 0; i < (TILE - 1) * stride + taps; i++) {
        const vec x = pixel_at(line, (size_t)i, is_inside);
        UNROLLED for (int j = 0; j < TILE; j++) {
            const int tap = i - j * stride;
            if (tap >= 0 && tap < taps) sums[j] = vfma(x, weights[tap], sums[j]);
        }
    }
}

INLINE void correlate_tile(const depthwise_row *r, int64_t window, int64_t channel, int taps,
                           int stride) {
    vec sums[TILE], weights[MOST_TAPS];
    UNROLLED for (int j = 0; j < TILE; j++) sums[j] = r->bias ? load(r->bias + channel) : (vec){0};
    const lane *filter = r->weights + channel;
    look_below(r, window, channel, TILE, stride);
    for (int64_t tap_row = 0; tap_row < r->down.taps; tap_row++) {
        const pixel_line line = line_of(r, tap_row, window, channel);
        UNROLLED for (int i = 0; i < taps; i++) weights[i] =
            load(filter + (tap_row * taps + i) * r->channels);
        if (holds_all(line, (TILE - 1) * (size_t)stride + (size_t)taps))
            add_line(sums, line, weights, taps, stride, true);
        else
            add_line(sums, line, weights, taps, stride, false);
    }
    UNROLLED for (int j = 0; j < TILE; j++) {
        if (window + j < r->right) store(r->y + (window + j) * r->y_stride + channel, sums[j]);
    }
}

INLINE void correlate_row(const depthwise_row *given, int taps, int stride) {
    const depthwise_row r = *given;
    for (int64_t window = r.left; window < r.right; window += TILE)
        for (int64_t channel = r.first; channel < r.end; channel = next_vector(channel, r.end))
            correlate_tile(&r, window, channel, taps, stride);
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
INLINE void add_tile_gradient(const depthwise_row *r, int64_t window, int64_t channel, mask fresh,
                              int windows, int taps, int stride) {
    vec seeds[GRADIENT_TILE];
    if (windows > 1) look_below(r, window, channel, windows, stride);
    UNROLLED for (int j = 0; j < windows; j++) seeds[j] =
        load(r->y + (window + j) * r->y_stride + channel);
    for (int64_t tap_row = 0; tap_row < r->down.taps; tap_row++) {
        const pixel_line line = line_of(r, tap_row, window, channel);
        vec sums[MOST_TAPS] = {{0}};
        UNROLLED for (int i = 0; i < (windows - 1) * stride + taps; i++) {
            const vec x = pixel_at(line, (size_t)i, false);
            UNROLLED for (int j = 0; j < windows; j++) {
                const int tap = i - j * stride;
                if (tap >= 0 && tap < taps) sums[tap] = vfma(x, seeds[j], sums[tap]);
            }
        }
        UNROLLED for (int i = 0; i < taps; i++) {
            lane *total = r->weights + (tap_row * taps + i) * r->channels + channel;
            store(total, load(total) + zero_unless(fresh, sums[i]));
        }
    }
}

/* Returns the first window that is left. */
INLINE int64_t add_whole_tiles(const depthwise_row *r, int64_t window, int windows, int taps,
                               int stride) {
    for (; window + windows <= r->right; window += windows) {
        for (int64_t channel = r->first, done = channel; channel < r->end;
             channel = next_vector(channel, r->end)) {
            add_tile_gradient(r, window, channel, ~first_lanes((size_t)(done - channel)), windows,
                              taps, stride);
            done = channel + LANES;
        }
    }
    return window;
}

static void add_depthwise_gradient(const depthwise_row *given) {
    const depthwise_row r = *given;
    UNROLLED for (int taps = 3; taps <= MOST_TAPS; taps += 2) {
        if (r.across.taps != taps) continue;
        const int64_t rest = r.across.stride == 2
                                 ? add_whole_tiles(&r, r.left, GRADIENT_TILE, taps, 2)
                                 : add_whole_tiles(&r, r.left, GRADIENT_TILE, taps, 1);
        add_whole_tiles(&r, rest, 1, taps, 1);
    }
}

PROVIDE_KERNELS(dtype) {
    convolution_slots[dtype].depthwise = depthwise;
    convolution_slots[dtype].add_depthwise_gradient = add_depthwise_gradient;
}
