#include "runtime/engines/staging.h"

#include <string.h>

#include "runtime/base/dims.h"

enum { SPARE_BYTES = 16 << 10, LONG_ROW = 64, FEW_ROWS = 8 };

static bool is_flat(const matrix *m, size_t rows, size_t columns) {
    return rows == 1 || m->row_stride == (ptrdiff_t)columns;
}

static void convert_rows(map_kernel *convert, const matrix *to, size_t to_size, const matrix *from,
                         size_t from_size, size_t rows, size_t columns) {
    bool flat = is_flat(to, rows, columns) && is_flat(from, rows, columns);
    for (int64_t row = 0; row < (flat ? 1 : (int64_t)rows); row++)
        convert(&(map_run){.out = submatrix(*to, row, 0, to_size).data,
                           .in = {submatrix(*from, row, 0, from_size).data},
                           .count = flat ? rows * columns : columns});
}

/* Moves and converts in two steps, through a spare buffer of the stored type. */
static void stage_in_pieces(const staging *how, const matrix *staged, const matrix *tile,
                            int64_t rows, int64_t columns, bool inward) {
    _Alignas(64) char spare[SPARE_BYTES];
    const size_t size = dtype_size(how->stored);
    const int64_t room = SPARE_BYTES / (int64_t)size;
    /* A transposed tile is read in whole columns, or at least several cache lines of each. */
    const int64_t most_columns =
        least(columns, room / (tile->row_stride == 1 ? least(rows, 128) : 1));
    const int64_t most_rows = room / most_columns;
    for (int64_t top = 0; top < rows; top += most_rows) {
        for (int64_t left = 0; left < columns; left += most_columns) {
            size_t height = (size_t)least(most_rows, rows - top);
            size_t width = (size_t)least(most_columns, columns - left);
            matrix between = {spare, (ptrdiff_t)width, 1};
            matrix stored = submatrix(*tile, top, left, size);
            matrix converted = submatrix(*staged, top, left, how->staged_size);
            if (inward) {
                copy_slots[how->stored].tile(&between, &stored, height, width);
                convert_rows(how->convert, &converted, how->staged_size, &between, size, height,
                             width);
            } else {
                convert_rows(how->convert, &between, size, &converted, how->staged_size, height,
                             width);
                copy_slots[how->stored].tile(&stored, &between, height, width);
            }
        }
    }
}

static bool converts_in_place(const matrix *tile, size_t rows, size_t columns) {
    return (tile->column_stride == 1 || columns == 1) &&
           (columns >= LONG_ROW || is_flat(tile, rows, columns));
}

static void fill_by_doubling(char *data, size_t filled, size_t bytes) {
    for (; filled < bytes; filled *= 2)
        memcpy(data + filled, data, (size_t)least((int64_t)filled, (int64_t)(bytes - filled)));
}

void stage_in(const staging *how, const matrix *staged, const matrix *tile, size_t rows,
              size_t columns) {
    const size_t wanted_rows = rows; /* of a row that is broadcast, only a few are staged */
    if (tile->row_stride == 0 && rows > 2 * FEW_ROWS && is_flat(staged, rows, columns))
        rows = FEW_ROWS;
    if (!how->convert)
        copy_slots[how->stored].tile(staged, tile, rows, columns);
    else if (converts_in_place(tile, rows, columns))
        convert_rows(how->convert, staged, how->staged_size, tile, dtype_size(how->stored), rows,
                     columns);
    else
        stage_in_pieces(how, staged, tile, (int64_t)rows, (int64_t)columns, true);
    const size_t row_bytes = columns * how->staged_size;
    fill_by_doubling(staged->data, rows * row_bytes, wanted_rows * row_bytes);
}

void stage_out(const staging *how, const matrix *tile, const matrix *staged, size_t rows,
               size_t columns) {
    if (!how->convert)
        copy_slots[how->stored].tile(tile, staged, rows, columns);
    else if (converts_in_place(tile, rows, columns))
        convert_rows(how->convert, tile, dtype_size(how->stored), staged, how->staged_size, rows,
                     columns);
    else
        stage_in_pieces(how, staged, tile, (int64_t)rows, (int64_t)columns, false);
}
