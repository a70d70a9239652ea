#include "kernels/index/slots.h"
#include "kernels/loops/ahead.h"
#include "kernels/tuning.h"

INLINE void move_element(u8 *to, const u8 *from, int64_t index, ptrdiff_t stride, size_t size) {
    if (RARELY(index < 0))
        memset(to, 0, size);
    else
        memcpy(to, from + index * stride, size);
}

/* Rows of one element of a constant `size`. Adjacent ones go several at a time, with one test. The
 * union of their indices also tells whether the source outgrows the cache. */
INLINE void gather_elements(moved_rows rows, size_t size) {
    enum { STEP = 8 };
    u8 *to = rows.to;
    const u8 *from = rows.from;
    const int64_t cached = 2 * tuned_l2_bytes / (int64_t)size;
    const size_t lead = tuned_gather_short_rows_ahead;
    size_t i = 0;
    if (rows.to_stride == (ptrdiff_t)size && rows.from_stride == (ptrdiff_t)size) {
        for (; i + STEP <= rows.count; i += STEP) {
            int64_t indices[STEP], signs = 0;
            UNROLLED for (size_t j = 0; j < STEP; j++) signs |= indices[j] = rows.indices[i + j];
            if (RARELY(signs < 0)) break;
            if (signs > cached && i + STEP + lead <= rows.count) {
                UNROLLED for (size_t j = 0; j < STEP; j++)
                    prefetch(from, (ptrdiff_t)((size_t)rows.indices[i + lead + j] * size));
            }
            UNROLLED for (size_t j = 0; j < STEP; j++)
                memcpy(to + (i + j) * size, from + (size_t)indices[j] * size, size);
        }
    }
    for (; i < rows.count; i++)
        move_element(to + (ptrdiff_t)i * rows.to_stride, from, rows.indices[i], rows.from_stride,
                     size);
}

INLINE void move_piece(u8 *to, const u8 *from, size_t piece) {
    if (piece < VECTOR_BYTES) memcpy(to, from, piece);
    UNROLLED for (size_t at = 0; at + VECTOR_BYTES <= piece; at += VECTOR_BYTES)
        store(to + at, load(from + at));
}

/* Rows of at least `piece` bytes, a constant. The last piece may overlap the one before. */
INLINE void gather_pieces(moved_rows rows, size_t piece) {
    const size_t last = rows.bytes - piece;
    const size_t lead =
        rows.bytes <= 2 * LINE_BYTES ? tuned_gather_short_rows_ahead : tuned_gather_rows_ahead;
    u8 *to = rows.to;
    for (size_t i = 0; i < rows.count; i++, to += rows.to_stride) {
        if (RARELY(rows.indices[i] < 0)) {
            memset(to, 0, rows.bytes);
            continue;
        }
        const int64_t later = rows.indices[smaller(i + lead, rows.count - 1)];
        const u8 *ahead = (const u8 *)rows.from + (later < 0 ? 0 : later) * rows.from_stride;
        const u8 *row = (const u8 *)rows.from + rows.indices[i] * rows.from_stride;
        for (size_t at = 0; at < last; at += piece) {
            __builtin_prefetch(ahead + at);
            move_piece(to + at, row + at, piece);
        }
        __builtin_prefetch(ahead + rows.bytes - 1);
        move_piece(to + last, row + last, piece);
    }
}

static void gather(const moved_rows *rows) {
    const size_t bytes = rows->bytes;
    if (bytes == 1)
        gather_elements(*rows, 1);
    else if (bytes == 2)
        gather_elements(*rows, 2);
    else if (bytes == 4)
        gather_elements(*rows, 4);
    else if (bytes == 8)
        gather_elements(*rows, 8);
    else if (bytes >= (rows->stream ? 1 : 4) * (size_t)LONG_ROW_BYTES)
        copy_slots[TN_U8].rows(rows);
    else if (bytes >= 64)
        gather_pieces(*rows, 64);
    else if (bytes >= 16)
        gather_pieces(*rows, 16);
    else if (bytes > 4)
        gather_pieces(*rows, 4);
    else
        gather_pieces(*rows, 2);
}

PROVIDE_KERNELS(dtype) { index_slots[dtype].gather = gather; }
