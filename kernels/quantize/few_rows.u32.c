/* The exact product of few rows of codes. B is read once, so it is not packed: STREAMS of its rows
 * are widened in registers, and meet every row of A there, while the sums wait in L1.
 *
 * A 32-bit lane of B holds four columns. They go to four vectors of sums, and are put in order at
 * the end. Its zero is taken out then too: sum a (b - zb) = sum a b - zb sum a. */
#include "kernels/matmul/microkernel.h"
#include "kernels/quantize/slots.h"

enum { STREAMS = 8, STEPS = STREAMS / 2, CHUNK = 4 * LANES, SUM_LANES = 6 << 10 };
_Static_assert((int)CHUNK <= LEAST_STREAMED_CODES && MOST_FEW_CODE_ROWS * CHUNK <= SUM_LANES,
               "chunks");

typedef struct {
    lane sums[SUM_LANES];               /* [chunk][half][row][2][LANES] */
    i16 a[MOST_FEW_CODE_ROWS][STREAMS]; /* distances from the zero */
    lane row_totals[MOST_FEW_CODE_ROWS];
} workspace;
_Static_assert(sizeof(workspace) <= CODE_PRODUCT_SCRATCH_BYTES, "the scratch holds a workspace");

/* For the lower two columns of each lane, or the upper two. */
INLINE void add_half_chunk(lane *sums, const lane *a, size_t m, const u8 *const *rows, size_t left,
                           u8 flip, bool is_upper) {
    vec b[STEPS][2];
    UNROLLED for (size_t s = 0; s < STEPS; s++) {
        vec x, y;
        memcpy(&x, rows[2 * s] + left, sizeof x);
        memcpy(&y, rows[2 * s + 1] + left, sizeof y);
        const vec both = is_upper ? x >> 16 | (y & 0xffff0000) : (x & 0xffff) | y << 16;
        const u16v pairs = (u16v)((u8v)both ^ flip);
        b[s][0] = (vec)(pairs & 0xff);
        b[s][1] = (vec)(pairs >> 8);
    }
    for (size_t i = 0; i < m; i++, sums += 2 * LANES, a += STEPS) {
        vec own[2] = {load(sums), load(sums + LANES)};
        UNROLLED for (size_t s = 0; s < STEPS; s++) add_word_row(own, broadcast(a + s), b[s], 2);
        store(sums, own[0]);
        store(sums + LANES, own[1]);
    }
}

/* The last chunk of a row overlaps the one before. */
INLINE size_t chunk_start(const code_product *p, size_t left) {
    return smaller(left, p->n - CHUNK);
}

/* K is cut into STREAMS equal parts, and a pass takes one row of each, so that memory sees long
 * streams. Rows past the end repeat the last, and meet zeros. */
static void add_pass(const code_product *p, workspace *space, size_t pass, size_t first,
                     size_t end) {
    const size_t passes = (p->k + STREAMS - 1) / STREAMS, m = p->m;
    const u8 *rows[STREAMS], flip = p->b.flip;
    for (size_t s = 0; s < STREAMS; s++) {
        const size_t k = smaller(pass + s * passes, p->k - 1);
        rows[s] = code_at(p->b.bytes, k, 0);
        for (size_t i = 0; i < m; i++) {
            const i32 a = (*code_at(p->a.bytes, i, k) ^ p->a.flip) - p->a.zero;
            space->a[i][s] = (i16)(pass + s * passes < p->k ? a : 0);
            space->row_totals[i] += (lane)space->a[i][s];
        }
    }
    const ptrdiff_t ahead = p->b.bytes.row_stride / (ptrdiff_t)sizeof(lane);
    lane *sums = space->sums;
    for (size_t left = first; left < end; left += CHUNK, sums += m * CHUNK) {
        const size_t at = chunk_start(p, left);
        UNROLLED for (size_t s = 0; s < STREAMS; s++) if (m > 1 && (left - first) % LINE_BYTES == 0)
            prefetch((const lane *)(rows[s] + at), ahead);
        add_half_chunk(sums, (const lane *)space->a, m, rows, at, flip, false);
        add_half_chunk(sums + m * CHUNK / 2, (const lane *)space->a, m, rows, at, flip, true);
    }
}

static void deliver(const code_product *p, const workspace *space, size_t first, size_t end) {
    const lane *sums = space->sums;
    for (size_t left = first; left < end; left += CHUNK, sums += p->m * CHUNK) {
        for (size_t i = 0; i < p->m; i++) {
            const lane *lower = sums + i * 2 * LANES, *upper = lower + p->m * CHUNK / 2;
            const vec even[] = {SHUFFLE(load(lower), load(upper), FIRST_PAIRS),
                                SHUFFLE(load(lower), load(upper), LAST_PAIRS)};
            const vec odd[] = {SHUFFLE(load(lower + LANES), load(upper + LANES), FIRST_PAIRS),
                               SHUFFLE(load(lower + LANES), load(upper + LANES), LAST_PAIRS)};
            UNROLLED for (size_t j = 0; j < 4; j++) {
                const size_t column = chunk_start(p, left) + j * LANES;
                const vec sum = j % 2 ? SHUFFLE(even[j / 2], odd[j / 2], LAST_PAIRS)
                                      : SHUFFLE(even[j / 2], odd[j / 2], FIRST_PAIRS);
                store((lane *)p->c + i * p->c_stride + column,
                      sum + load((const lane *)p->addend + column) -
                          (lane)p->b.zero * space->row_totals[i]);
            }
        }
    }
}

static void multiply_few_rows(const code_product *p, void *scratch) {
    workspace *space = scratch;
    const size_t chunks = (p->n + CHUNK - 1) / CHUNK, most = SUM_LANES / CHUNK / p->m;
    const size_t blocks = (chunks + most - 1) / most, nc = (chunks + blocks - 1) / blocks * CHUNK;
    for (size_t first = 0; first < p->n; first += nc) {
        const size_t end = smaller(p->n, first + nc);
        memset(space->sums, 0, p->m * nc * sizeof(lane));
        memset(space->row_totals, 0, sizeof space->row_totals);
        for (size_t pass = 0; pass * STREAMS < p->k; pass++) add_pass(p, space, pass, first, end);
        deliver(p, space, first, end);
    }
}

PROVIDE_KERNELS(dtype) {
    (void)dtype;
    quantize_slots[TN_I32].multiply_few_rows = multiply_few_rows;
}
