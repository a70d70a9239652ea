#include "runtime/io/pieces.h"

#include <stdlib.h>

enum { PIECE_BYTES = 1 << 20 };

/* The largest slice that starts at element `first` and fits in a piece: it has the last axes whole,
 * a run of the axis before those, and one index of each earlier one. */
static tn_tensor *slice_from(tn_tensor *x, int64_t first) {
    const tn_shape shape = tn_shape_of(x);
    if (shape.rank == 0) return tn_stop_gradient(x);
    const int64_t capacity = PIECE_BYTES / (int64_t)tn_dtype_size(tn_dtype_of(x));
    int64_t split = shape.rank - 1, whole = 1;
    while (split > 0 && whole * shape.dims[split] <= capacity) whole *= shape.dims[split--];

    int64_t starts[TN_MAX_RANK] = {0}, stops[TN_MAX_RANK] = {0};
    for (int64_t axis = split, rest = first / whole; axis >= 0; rest /= shape.dims[axis--]) {
        starts[axis] = rest % shape.dims[axis];
        stops[axis] = starts[axis] + (axis == split ? capacity / whole : 1);
    }
    tn_tensor *unwatched = tn_stop_gradient(x);
    tn_tensor *slice = tn_strided_slice(unwatched, starts, stops, NULL, (size_t)(split + 1));
    tn_release(unwatched);
    return slice;
}

tn_status next_piece(const place *at, pieces *all, piece *next) {
    *next = (piece){NULL, 0};
    if (all->elements_done == tn_elements_of(all->x)) return TN_OK;
    const bool is_bool = tn_dtype_of(all->x) == TN_BOOL; /* tn_read makes any byte 0 or 1 */
    if (tn_is_contiguous(all->x) && !is_bool) {
        *next = (piece){tn_data(all->x), bytes_of(all->x)};
        all->elements_done = tn_elements_of(all->x);
        return TN_OK;
    }
    if (!all->buffer) all->buffer = malloc(PIECE_BYTES);
    if (!all->buffer) return report_no_memory(at);
    tn_tensor *slice = slice_from(all->x, all->elements_done);
    const tn_status status = tn_read(slice, all->buffer, PIECE_BYTES) ? report_pending(at) : TN_OK;
    if (!status) {
        *next = (piece){all->buffer, bytes_of(slice)};
        all->elements_done += tn_elements_of(slice);
    }
    tn_release(slice);
    return status;
}

void pieces_end(pieces *all) {
    free(all->buffer);
    all->buffer = NULL;
}

tn_status write_bytes(const place *at, FILE *file, const void *data, size_t bytes) {
    return fwrite(data, 1, bytes, file) == bytes ? TN_OK : report_errno(at, "write");
}

tn_status write_tensor(const place *at, FILE *file, tn_tensor *x) {
    pieces all = {.x = x};
    piece next;
    tn_status status;
    do {
        status = next_piece(at, &all, &next);
        if (next.bytes) status = write_bytes(at, file, next.data, next.bytes);
    } while (!status && next.bytes);
    pieces_end(&all);
    return status;
}
