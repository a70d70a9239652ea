/* Moves long rows: if passes interleave, several at a time, as several streams. Stores are aligned
 * to cache lines, as those that bypass the cache must be. */
#include "kernels/copy/fetch_list.h"
#include "kernels/loops/ahead.h"
#include "kernels/simd/opaque.h"
#include "kernels/tuning.h"

/* Streams at the same offset in their pages map to the same set of L1. With non-temporal stores,
 * that can make them five times slower, so they are skewed: started at different offsets. */
enum { TURN_BYTES = 2 * LINE_BYTES, PAGE_BYTES = 4096, SKEW_BYTES = PAGE_BYTES / MEMORY_STREAMS };

typedef struct {
    u8 *to;
    const u8 *from;
} row;

/* With the pointers hidden, a compiler does not keep one for each vector. */
INLINE void move_lines(u8 *to, const u8 *from, size_t bytes, bool stream) {
    to = (u8 *)opaque_pointer(to);
    from = opaque_pointer(from);
    UNROLLED for (size_t at = 0; at < bytes; at += LANES) {
        if (stream)
            store_streaming(to + at, load(from + at));
        else
            store(to + at, load(from + at));
    }
}

/* Copies `ways` rows, a constant number, TURN_BYTES of each in turn. They are at least a cache line
 * long. Row k starts at offset k `skew`, and wraps around to its beginning. The partial lines at
 * both ends get ordinary stores, which may overlap the others unless those are non-temporal. */
INLINE void move_interleaved(const row *given, size_t ways, size_t bytes, size_t skew,
                             bool stream) {
    row rows[MEMORY_STREAMS];
    UNROLLED for (size_t k = 0; k < ways; k++) {
        const row r = given[k];
        const size_t head = -(uintptr_t)r.to % LINE_BYTES;
        if (head && stream) memcpy(r.to, r.from, head);
        if (head && !stream) move_lines(r.to, r.from, LINE_BYTES, false);
        rows[k] = (row){r.to + head + k * skew, r.from + head + k * skew};
    }
    const size_t common = (bytes - LINE_BYTES) / TURN_BYTES * TURN_BYTES;
    for (size_t length = common - (ways - 1) * skew, wrapped = ways - 1;;
         length = skew, wrapped--) {
        for (size_t at = 0; at < length; at += TURN_BYTES) {
            UNROLLED for (size_t k = 0; k < ways; k++) {
                move_lines(rows[k].to + at, rows[k].from + at, TURN_BYTES, stream);
            }
        }
        if (!skew || !wrapped) break;
        UNROLLED for (size_t k = 0; k < ways; k++) {
            const ptrdiff_t step = (ptrdiff_t)length - (k == wrapped ? (ptrdiff_t)common : 0);
            rows[k] = (row){rows[k].to + step, rows[k].from + step};
        }
    }
    _Pragma("GCC unroll 1") for (size_t k = 0; k < ways; k++) {
        const row r = given[k];
        size_t at = common + -(uintptr_t)r.to % LINE_BYTES;
        for (; at + LINE_BYTES <= bytes; at += LINE_BYTES)
            move_lines(r.to + at, r.from + at, LINE_BYTES, stream);
        if (at < bytes && stream) memcpy(r.to + at, r.from + at, bytes - at);
        if (at < bytes && !stream)
            move_lines(r.to + bytes - LINE_BYTES, r.from + bytes - LINE_BYTES, LINE_BYTES, false);
    }
}

static __attribute__((noinline)) void move_several(const row rows[MEMORY_STREAMS], size_t bytes,
                                                   size_t skew, bool stream) {
    if (stream)
        move_interleaved(rows, MEMORY_STREAMS, bytes, skew, true);
    else
        move_interleaved(rows, MEMORY_STREAMS, bytes, 0, false);
}

/* A very long row is cut into parts, which are copied as separate streams. */
static __attribute__((noinline)) void move_one(row r, size_t bytes, bool stream) {
    if (!r.from) {
        memset(r.to, 0, bytes);
        return;
    }
    if (passes_interleave && bytes >= interleaved_run_bytes &&
        bytes >= MEMORY_STREAMS * TURN_BYTES) {
        const size_t unit = bytes >= 2 * PAGE_BYTES ? SKEW_BYTES : TURN_BYTES;
        const size_t part = ((bytes / MEMORY_STREAMS / unit - 1) | 1) * unit;
        row parts[MEMORY_STREAMS];
        for (size_t k = 0; k < MEMORY_STREAMS; k++)
            parts[k] = (row){r.to + k * part, r.from + k * part};
        move_several(parts, part, 0, stream);
        r = (row){r.to + MEMORY_STREAMS * part, r.from + MEMORY_STREAMS * part};
        bytes -= MEMORY_STREAMS * part;
    }
    if (stream && bytes >= LINE_BYTES)
        move_interleaved(&r, 1, bytes, 0, true);
    else
        memcpy(r.to, r.from, bytes);
}

/* NULL stands for zeros. */
INLINE const u8 *source_of(const moved_rows *m, size_t i) {
    const int64_t index = m->indices ? m->indices[i] : (int64_t)i;
    return m->indices && index < 0 ? NULL : (const u8 *)m->from + index * m->from_stride;
}

INLINE row row_at(const moved_rows *m, size_t i) {
    return (row){(u8 *)m->to + (ptrdiff_t)i * m->to_stride, source_of(m, i)};
}

/* The skew to use, or 0. Long rows need one if most are written at about the page offset at which
 * the next is read, or a little past it. */
INLINE size_t skew_of(const row rows[MEMORY_STREAMS], size_t bytes) {
    if (bytes < PAGE_BYTES / 2) return 0;
    int clashes = 0;
    UNROLLED for (size_t k = 0; k < MEMORY_STREAMS; k++) {
        const uintptr_t lead =
            (uintptr_t)rows[k].to - (uintptr_t)rows[(k + 1) % MEMORY_STREAMS].from;
        clashes += (lead + LINE_BYTES) % PAGE_BYTES < SKEW_BYTES / 2;
    }
    return clashes < MEMORY_STREAMS - 1 ? 0 : bytes < PAGE_BYTES ? SKEW_BYTES / 2 : SKEW_BYTES;
}

static void move_rows(const moved_rows *given) {
    const moved_rows m = *given;
    size_t gap = passes_interleave && m.bytes >= LINE_BYTES ? m.count / MEMORY_STREAMS : 0;
    if (gap > 2 * MEMORY_STREAMS) gap = (gap - 1) | 1;
    const bool has_partial_lines =
        m.stream && ((uintptr_t)m.to | (size_t)m.to_stride | m.bytes) % LINE_BYTES;
    for (size_t i = 0; i < gap; i++) {
        row rows[MEMORY_STREAMS];
        bool has_zeros = false;
        UNROLLED for (size_t k = 0; k < MEMORY_STREAMS; k++) {
            rows[k] = row_at(&m, i + k * gap);
            const u8 *later = m.indices && i + 2 < gap ? source_of(&m, i + k * gap + 2) : NULL;
            if (later) prefetch_span(later, 0, LONG_ROW_BYTES); /* the hardware finds the rest */
            if (has_partial_lines) prefetch(rows[k].to, (ptrdiff_t)m.bytes - 1);
            if (has_partial_lines) prefetch(rows[k].to, m.to_stride);
            has_zeros |= !rows[k].from;
        }
        if (!has_zeros)
            move_several(rows, m.bytes, m.stream ? skew_of(rows, m.bytes) : 0, m.stream);
        for (size_t k = 0; has_zeros && k < MEMORY_STREAMS; k++)
            move_one(rows[k], m.bytes, m.stream);
    }
    for (size_t i = MEMORY_STREAMS * gap; i < m.count; i++)
        move_one(row_at(&m, i), m.bytes, m.stream);
}

static void drain(const drained_rows *given, fetch_list *ahead) {
    const drained_rows m = *given;
    for (size_t i = 0; i < m.count; i++) {
        u8 *to = (u8 *)m.to + (ptrdiff_t)i * m.to_stride;
        const u8 *from = (const u8 *)m.from + i * m.bytes;
        size_t at = smaller(-(uintptr_t)to % LINE_BYTES, m.bytes);
        const size_t end = smaller(m.bytes, m.own_bytes + (at - m.own_bytes) % LINE_BYTES);
        if (at && !m.follows) memcpy(to, from, at);
        for (; at + PACED_BYTES <= end; at += PACED_BYTES) {
            fetch_lines(ahead, ahead->pace);
            move_lines(to + at, from + at, PACED_BYTES, true);
        }
        if (at == end) continue;
        fetch_lines(ahead, ahead->pace * (ptrdiff_t)(end - at) / PACED_BYTES + 1);
        for (; at + LINE_BYTES <= end; at += LINE_BYTES)
            move_lines(to + at, from + at, LINE_BYTES, true);
        if (at < end) memcpy(to + at, from + at, end - at);
    }
}

PROVIDE_KERNELS(dtype) {
    copy_slots[dtype].rows = move_rows;
    copy_slots[dtype].drain = drain;
}
