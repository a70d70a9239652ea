/* Packed weights [in, out] lie in panels of PACKED_COLUMNS columns, one after another, alike on
 * every ISA. The last panel is padded with zeros. A panel is a run of blocks down `in`:
 *
 *   exact    one row of the panel, in the weights' dtype
 *   8 bits   32 rows: the columns' bf16 scales, then 8 groups. A group has a 32-bit word for each
 *            column, with 4 codes in a row, each plus 128. Byte dot products take it as it is.
 *   4 bits   the same with 4 groups, and codes plus 8. Group g is in the bytes' lower halves, and
 *            group g + 4 in their upper. */
#ifndef KERNELS_PACK_SLOTS_H
#define KERNELS_PACK_SLOTS_H

#include "kernels/signatures.h"

enum {
    PACKED_COLUMNS = 16,
    BLOCK_CODES = 32,
    SCALE_BYTES = 2 * PACKED_COLUMNS,
    GROUP_BYTES = 4 * PACKED_COLUMNS,
    MANY_ROWS_COLUMNS = 4 * PACKED_COLUMNS, /* at most, in a product with many rows */
    MOST_FEW_PACKED_ROWS = 12,
    /* Few rows wait on memory, which serves one core fastest in several long streams. So their
     * kernels read one panel from each of so many equal parts. */
    PANEL_STREAMS = 4,
    PANEL_SCRATCH_BYTES = 64 << 10,
};

enum { DTYPES_PACKABLE = DTYPES_HALF | DTYPE_BIT(TN_F32) };

typedef enum {
    WEIGHTS_F32,
    WEIGHTS_F16,
    WEIGHTS_BF16,
    WEIGHTS_8_BITS,
    WEIGHTS_4_BITS,
    WEIGHT_FORMATS
} weight_format;

/* 32 activations, each its code times the scale. */
typedef struct {
    int8_t codes[BLOCK_CODES];
    float scale;
    int32_t offset; /* undoes what the weights' codes have added to them */
} activation_block;

/* The few activations of a row that are multiplied as floats, and whose codes are 0. */
enum { MOST_OUTLIERS = 2 };
typedef struct {
    size_t count, places[MOST_OUTLIERS];
    float values[MOST_OUTLIERS];
} row_outliers;

/* sums += A B, where B is `panels` panels. No size is 0. Rows of `sums` are `sum_stride` apart.
 * Many rows may write MANY_ROWS_COLUMNS of each, and that is the stride if the weights are
 * quantized. */
typedef struct {
    size_t m, k, panels, panel_bytes, sum_stride;
    const void *a; /* rows without gaps: k floats, or their blocks if the weights are quantized */
    const row_outliers *outliers; /* for each row, if it has blocks */
    const char *b;
    float *sums;
    const float *start; /* many rows by exact weights add to this row, and not to what was there */
    void *pair_scratch; /* of a GEMM, if many rows and the weights are all bf16 and may use dots */
} panel_product;

typedef void panel_kernel(const panel_product *product, void *scratch);

/* What differs between formats. `values` are rows of a panel, as f32. */
typedef struct {
    size_t block_rows, block_bytes;
    void (*decode)(float *values, const char *blocks, size_t count);
    panel_kernel *few_rows, *many_rows; /* which give the same bits */
    /* NULL for exact formats. `encode` makes one block, or returns false for a value too large. */
    bool (*encode)(char *block, const float *values);
    void (*quantize_row)(activation_block *blocks, row_outliers *outliers, const float *row,
                         size_t k);
} weight_traits;

extern weight_traits weight_formats[WEIGHT_FORMATS];

#endif
