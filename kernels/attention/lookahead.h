/* A task with few keys would spend much of its time waiting for its operands. So the rows that are
 * needed next are prefetched, a few with each microkernel tile of its products. */
#ifndef KERNELS_ATTENTION_LOOKAHEAD_H
#define KERNELS_ATTENTION_LOOKAHEAD_H

#include "kernels/attention/slots.h"
#include "kernels/simd/processor.h"
#include "kernels/simd/vector.h"

typedef struct {
    upcoming_rows now;
    const upcoming_rows *later;
    size_t later_count;
    size_t pace; /* rows to prefetch with each tile, or 0 */
} lookahead;

/* For a task of about so many tiles. */
INLINE lookahead plan_lookahead(const attention_task *t, size_t tiles) {
    size_t rows = 0;
    for (size_t i = 0; i < t->upcoming_count; i++) rows += t->upcoming[i].rows;
    return (lookahead){{0}, t->upcoming, t->upcoming_count, (rows + tiles) / (tiles + 1)};
}

static __attribute__((noinline)) void prefetch_rows(lookahead *ahead) {
    upcoming_rows now = ahead->now;
    for (size_t turn = ahead->pace; turn > 0; turn--, now.rows--, now.at += now.stride) {
        if (!now.rows && !ahead->later_count) {
            ahead->pace = 0;
            return;
        }
        if (!now.rows) now = *ahead->later++, ahead->later_count--;
        for (uintptr_t line = now.at / LINE_BYTES * LINE_BYTES; line < now.at + now.bytes;
             line += LINE_BYTES) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
            __builtin_prefetch((const void *)line, 0, 2);
    }
    ahead->now = now;
}

INLINE void look_ahead(lookahead *ahead) {
    if (ahead->pace) prefetch_rows(ahead);
}

#endif
