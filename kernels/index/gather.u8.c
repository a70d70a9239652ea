#include "kernels/index/slots.h"
#include "kernels/loops/ahead.h"
#include "kernels/tuning.h"

INLINE void move_piece(u8 *to, const u8 *from, size_t piece, bool stream) {
    if (piece < VECTOR_BYTES) memcpy(to, from, piece);
    UNROLLED for (size_t at = 0; at + VECTOR_BYTES <= piece; at += VECTOR_BYTES) {
        if (stream)
            store_streaming(to + at, load(from + at));
        else
            store(to + at, load(from + at));
    }
}

/* Copies a row of `piece` bytes, a constant, or of up to twice as many as two overlapping pieces.
 * The second starts at `last`. */
INLINE void move_short_row(u8 *to, const u8 *from, size_t piece, bool has_two_pieces, size_t last) {
    move_piece(to, from, piece, false);
    if (has_two_pieces) move_piece(to + last, from + last, piece, false);
}

/* The indices of STEP rows are ORed together. The sign of that shows a negative index, and its size
 * estimates whether the source outgrows the cache and needs prefetching. A `stride` other than 0 is
 * that of both sides. */
INLINE void gather_short(moved_rows rows, size_t piece, bool has_two_pieces, ptrdiff_t stride) {
    enum { STEP = 8 };
    const ptrdiff_t to_stride = stride ? stride : rows.to_stride;
    const ptrdiff_t from_stride = stride ? stride : rows.from_stride;
    const int64_t cached = 2 * tuned_l2_bytes / (int64_t)rows.bytes;
    const size_t lead = tuned_gather_short_rows_ahead, last = rows.bytes - piece;
    const u8 *from = rows.from;
    size_t i = 0;
    for (; i + STEP <= rows.count; i += STEP) {
        u8 *to = (u8 *)rows.to + (ptrdiff_t)i * to_stride;
        int64_t indices[STEP], all_bits = 0;
        UNROLLED for (size_t j = 0; j < STEP; j++) all_bits |= indices[j] = rows.indices[i + j];
        if (RARELY(all_bits < 0)) break;
        if (all_bits > cached && i + STEP + lead <= rows.count) {
            UNROLLED for (size_t j = 0; j < STEP; j++) {
                const size_t later = (size_t)rows.indices[i + lead + j] * (size_t)from_stride;
                prefetch(from, (ptrdiff_t)later);
                if (has_two_pieces) prefetch(from, (ptrdiff_t)(later + rows.bytes - 1));
            }
        }
        UNROLLED for (ptrdiff_t j = 0; j < STEP; j++) move_short_row(
            to + j * to_stride, from + indices[j] * from_stride, piece, has_two_pieces, last);
    }
    for (; i < rows.count; i++) {
        u8 *to = (u8 *)rows.to + (ptrdiff_t)i * to_stride;
        if (RARELY(rows.indices[i] < 0))
            memset(to, 0, has_two_pieces ? rows.bytes : piece);
        else
            move_short_row(to, from + rows.indices[i] * from_stride, piece, has_two_pieces, last);
    }
}

/* Rows of at least `piece` bytes, a constant. The last piece may overlap the one before. */
INLINE void gather_pieces(moved_rows rows, size_t piece, bool stream) {
    const size_t last = rows.bytes - piece;
    const size_t lead = rows.bytes <= 2 * LINE_BYTES ? tuned_gather_short_rows_ahead
                                                     : (1 + stream) * tuned_gather_rows_ahead;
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
            move_piece(to + at, row + at, piece, stream);
        }
        __builtin_prefetch(ahead + rows.bytes - 1);
        move_piece(to + last, row + last, piece, stream);
    }
}

static void gather(const moved_rows *rows) {
    const size_t bytes = rows->bytes;
    const bool dense = rows->to_stride == (ptrdiff_t)bytes && rows->from_stride == (ptrdiff_t)bytes;
    if (dense && bytes == 2)
        gather_short(*rows, 2, false, 2);
    else if (dense && bytes == 4)
        gather_short(*rows, 4, false, 4);
    else if (dense && bytes == 8)
        gather_short(*rows, 8, false, 8);
    else if (dense && bytes == 16)
        gather_short(*rows, 16, false, 16);
    else if (bytes == 1)
        gather_short(*rows, 1, false, 0);
    else if (bytes < 4)
        gather_short(*rows, 2, true, 0);
    else if (bytes < 8)
        gather_short(*rows, 4, true, 0);
    else if (bytes < 16)
        gather_short(*rows, 8, true, 0);
    else if (bytes <= 32)
        gather_short(*rows, 16, true, 0);
    else if (bytes < 64)
        gather_pieces(*rows, 32, false);
    else if (rows->stream && bytes < LONG_ROW_BYTES &&
             ((uintptr_t)rows->to | (size_t)rows->to_stride | bytes) % LINE_BYTES == 0)
        gather_pieces(*rows, LINE_BYTES, true);
    else if (bytes < (rows->stream ? 1 : 4) * (size_t)LONG_ROW_BYTES)
        gather_pieces(*rows, LINE_BYTES, false);
    else
        copy_slots[TN_U8].rows(rows);
}

PROVIDE_KERNELS(dtype) { index_slots[dtype].gather = gather; }
