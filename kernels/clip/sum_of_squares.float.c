/* Sums of squares that neither overflow nor underflow. A block is summed in the lane type, and
 * again in long double if the result shows that the range was not enough. */
#include "kernels/clip/slots.h"
#include "kernels/clip/squares.h"

enum { PASS_ROWS = 16, STREAMS = 4 };

static long double sum_carefully(const lane *from, size_t count, ptrdiff_t stride) {
    long double sum = 0;
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        sum += (long double)from[i * stride] * from[i * stride];
    return sum;
}

static void start(reduce_state state, size_t count) {
    memset(state.data, 0, count * sizeof(long double));
}

static long double squares_of_run(const lane *from, size_t length) {
    long double sum = 0;
    for (size_t i = 0; i < length; i += RUN_BLOCK) {
        const size_t count = smaller(RUN_BLOCK, length - i);
        const lane part = squares_of_block(from + i, count);
        if (is_safe(part))
            sum += part;
        else if (!is_all_zeros(from + i, count))
            sum += sum_carefully(from + i, count, 1);
    }
    return sum;
}

/* One stream of addresses does not keep main memory busy. So a block is made of a piece from each
 * of several parts, which start `part` elements apart. */
static long double squares_across_parts(const lane *from, size_t part) {
    enum { PIECE = RUN_BLOCK / STREAMS, EACH = FOLD_CHAINS / STREAMS };
    long double sum = 0;
    for (const lane *end = from + part; from < end; from += PIECE) {
        vec chains[FOLD_CHAINS] = {{0}};
        for (size_t i = 0; i < PIECE; i += (size_t)EACH * LANES) {
            UNROLLED for (size_t j = 0; j < FOLD_CHAINS; j++) chains[j] =
                add_square(chains[j], load(from + j / EACH * part + i + j % EACH * LANES));
        }
        const lane block = sum_lanes(fold_vectors(chains, FOLD_CHAINS, plus));
        if (is_safe(block))
            sum += block;
        else
            for (size_t k = 0; k < STREAMS; k++) sum += squares_of_run(from + k * part, PIECE);
    }
    return sum;
}

static void rows(reduce_state state, const reduce_block *block) {
    const size_t parted = block->columns / RUN_BLOCK * RUN_BLOCK;
    for (size_t row = 0; row < block->rows; row++) {
        const lane *from = block_row(block, row);
        ((long double *)state.data)[row] += squares_across_parts(from, parted / STREAMS) +
                                            squares_of_run(from + parted, block->columns - parted);
    }
}

static void columns(reduce_state state, const reduce_block *block) {
    long double *sums = state.data;
    for (size_t top = 0; top < block->rows; top += PASS_ROWS) {
        const size_t height = smaller(PASS_ROWS, block->rows - top);
        for (size_t left = 0; left < block->columns; left += LANES) {
            const size_t width = smaller(LANES, block->columns - left);
            const lane *from = block_row(block, top) + left;
            vec parts = {0};
            mask not_zero = {0};
            for (ptrdiff_t row = 0; row < (ptrdiff_t)height; row++) {
                vec x = load_first(from + row * block->row_stride, width, 0);
                parts = add_square(parts, x);
                not_zero |= (mask)(x != 0);
            }
            for (size_t i = 0; i < width; i++)
                sums[left + i] += is_safe(parts[i]) || !not_zero[i]
                                      ? parts[i]
                                      : sum_carefully(from + i, height, block->row_stride);
        }
    }
}

static void merge(reduce_state state, reduce_state later, size_t count) {
    for (size_t i = 0; i < count; i++)
        ((long double *)state.data)[i] += ((const long double *)later.data)[i];
}

static void finish(void *out, reduce_state state, size_t count, int64_t length) {
    (void)length;
    memcpy(out, state.data, count * sizeof(long double));
}

static const reducer sum_of_squares = {start, rows, columns, merge, finish};

PROVIDE_KERNELS(dtype) { clip_slots[dtype].sum_of_squares = &sum_of_squares; }
