#include "runtime/engines/correlation/patches.h"

#include <string.h>

#include "kernels/tuning.h"
#include "runtime/engines/correlation/methods.h"

static int64_t span_of(const window_axis *axis, int64_t windows) {
    return (windows - 1) * axis->stride + (axis->taps - 1) * axis->dilation + 1;
}

static bool needs_padding(const window_axis *axis) {
    return axis->padding || span_of(axis, axis->count) > axis->size;
}

static patch_axis cut_axis(const window_axis *axis, int64_t most_windows, bool in_place) {
    const int64_t windows = divide_up(axis->count, divide_up(axis->count, most(most_windows, 1)));
    const int64_t blocks = divide_up(axis->count, windows);
    const int64_t span = span_of(axis, windows);
    if (!in_place && span > windows * axis->taps)
        return (patch_axis){windows, blocks, windows * axis->taps, 1, windows, true};
    return (patch_axis){windows,      blocks,         in_place ? axis->size : span,
                        axis->stride, axis->dilation, false};
}

patch_layout lay_out_patches(const correlation *c, int64_t most_windows) {
    const int64_t size = (int64_t)dtype_size(c->dtype);
    const int64_t pixel_bytes = c->inputs * size;
    const bool crowded = !is_depthwise(c) && pixel_bytes % tuned_conv_crowded_bytes == 0;
    const bool overread = is_depthwise(c) && pixel_bytes % WIDEST_VECTOR_BYTES;
    const bool in_place =
        !needs_padding(&c->down) && !needs_padding(&c->across) && !crowded && !overread;
    const window_axis batch = {c->images, c->images, 1, 1, 1, 0};
    patch_layout l = {
        .of = c,
        .images = cut_axis(&batch, most_windows / c->across.count / c->down.count, in_place),
        .down = cut_axis(&c->down, most_windows / c->across.count, in_place),
        .across = cut_axis(&c->across, most_windows, in_place),
        .pixel_stride = c->inputs + (crowded ? LINE_BYTES / size : 0)};
    l.windows = l.images.windows * l.down.windows * l.across.windows;
    l.blocks = l.images.blocks * l.down.blocks * l.across.blocks;
    l.row_stride = l.across.extent * l.pixel_stride;
    l.image_stride = l.down.extent * l.row_stride;
    if (!in_place)
        l.bytes = (size_t)round_up(l.images.extent * l.image_stride * size + WIDEST_VECTOR_BYTES,
                                   LINE_BYTES);
    return l;
}

void list_windows(const patch_layout *l, ptrdiff_t *in_patch, ptrdiff_t *in_y) {
    const int64_t *strides = l->of->y_strides;
    for (int64_t image = 0; image < l->images.windows; image++) {
        for (int64_t row = 0; row < l->down.windows; row++) {
            for (int64_t column = 0; column < l->across.windows; column++) {
                *in_patch++ = image * l->image_stride + row * l->down.window_step * l->row_stride +
                              column * l->across.window_step * l->pixel_stride;
                *in_y++ = image * strides[0] + row * strides[1] + column * strides[2];
            }
        }
    }
}

void list_taps(const patch_layout *l, ptrdiff_t *in_patch, ptrdiff_t *in_weights) {
    const correlation *c = l->of;
    const int64_t channels = c->inputs / c->groups;
    int64_t count = 0;
    for (int64_t row = 0; row < c->down.taps; row++) {
        for (int64_t column = 0; column < c->across.taps; column++) {
            const int64_t tap = row * l->down.tap_step * l->row_stride +
                                column * l->across.tap_step * l->pixel_stride;
            for (int64_t channel = 0; channel < channels; channel++, count++) {
                in_patch[count] = tap + channel;
                in_weights[count] = count * c->outputs;
            }
        }
    }
}

/* The pixel of x at `place` in a patch whose first window is `first`. It may lie outside. */
static int64_t source_of(const window_axis *axis, const patch_axis *cut, int64_t first,
                         int64_t place) {
    if (!cut->by_tap) return first * axis->stride + place - axis->padding;
    return (first + place % cut->windows) * axis->stride + place / cut->windows * axis->dilation -
           axis->padding;
}

static void copy_row(const patch_layout *l, char *to, const char *row, int64_t first) {
    const window_axis *across = &l->of->across;
    const int64_t extent = l->across.extent;
    const int64_t bytes = l->of->inputs * (int64_t)dtype_size(l->of->dtype);
    if (l->across.by_tap || l->pixel_stride != l->of->inputs) {
        for (int64_t i = 0; i < extent; i++, to += l->pixel_stride * dtype_size(l->of->dtype)) {
            const int64_t column = source_of(across, &l->across, first, i);
            if (column >= 0 && column < across->size)
                memcpy(to, row + column * bytes, (size_t)bytes);
            else
                memset(to, 0, (size_t)bytes);
        }
        return;
    }
    const int64_t start = source_of(across, &l->across, first, 0);
    const int64_t left = least(most(-start, 0), extent);
    const int64_t right = most(least(across->size - start, extent), left);
    memset(to, 0, (size_t)(left * bytes));
    if (left < right)
        memcpy(to + left * bytes, row + (start + left) * bytes, (size_t)((right - left) * bytes));
    memset(to + right * bytes, 0, (size_t)((extent - right) * bytes));
}

window_block fetch_block(const patch_layout *l, int64_t index, char *room) {
    const correlation *c = l->of;
    const int64_t column = index % l->across.blocks * l->across.windows;
    const int64_t row = index / l->across.blocks % l->down.blocks * l->down.windows;
    const int64_t image = index / l->across.blocks / l->down.blocks * l->images.windows;
    const int64_t images = least(l->images.windows, c->images - image);
    window_block block = {.patch = room,
                          .windows = images * least(l->down.windows, c->down.count - row) *
                                     least(l->across.windows, c->across.count - column),
                          .y_offset = image * c->y_strides[0] + row * c->y_strides[1] +
                                      column * c->y_strides[2]};

    const int64_t size = (int64_t)dtype_size(c->dtype);
    const int64_t row_bytes = c->across.size * c->inputs * size;
    const char *x = (const char *)c->x + image * c->down.size * row_bytes;
    if (!l->bytes) {
        block.patch =
            x + row * c->down.stride * row_bytes + column * c->across.stride * c->inputs * size;
        return block;
    }
    for (int64_t i = 0; i < images; i++, x += c->down.size * row_bytes) {
        for (int64_t place = 0; place < l->down.extent; place++, room += l->row_stride * size) {
            const int64_t source = source_of(&c->down, &l->down, row, place);
            if (source >= 0 && source < c->down.size)
                copy_row(l, room, x + source * row_bytes, column);
            else
                memset(room, 0, (size_t)(l->row_stride * size));
        }
    }
    memset(room, 0, WIDEST_VECTOR_BYTES);
    return block;
}
