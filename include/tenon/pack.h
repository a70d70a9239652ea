/* Packed weights: laid out once in the order that products read them, and quantized if you wish.
 *
 * A packed tensor has the layout TN_PACKED and the shape of its weights, [in, out]. It never
 * changes and has no gradient. These take it, and all other ops refuse it with TN_ERROR_DTYPE:
 *
 *   tn_matmul, tn_matmul_with, tn_linear   as the second operand. The first is f32, f16 or bf16,
 *                    whatever the weights' dtype, and gives its dtype to the bias and the result.
 *                    Sums are f32. A row's result does not depend on the other rows.
 *   tn_conv2d        as exact weights, with the same rule for dtypes.
 *   tn_to_dense      gives the values that it holds.
 *   tn_gather        along `out`, which serves an embedding that is tied to the last layer.
 *
 * A product with quantized weights also rounds its first operand, in blocks of 32 along `in`: each
 * element moves by at most 1/62 of its block's largest magnitude, and typically by 1/400. A block
 * with a NaN, an infinity or a magnitude past 2^124 makes its row NaN, and magnitudes below 2^-120
 * may count as 0. With TN_TRANSPOSE_B, and so in the gradient, nothing is rounded. */
#ifndef TENON_PACK_H
#define TENON_PACK_H

#include "dims.h"

TN_BEGIN_API

/* A quantized column is cut into blocks of 32 along `in`. Each has one bf16 scale, the best of
 * several, and a value is its code times that scale. The root mean square of a block's errors is at
 * most 1/250 of its largest magnitude in 8 bits, and 1/13 in 4. */
typedef enum {
    TN_NO_PACKING = -1,
    TN_PACK_EXACT = 0,
    TN_PACK_8_BITS = 1, /* 8.5 bits for each weight */
    TN_PACK_4_BITS = 2  /* 4.5 bits */
} tn_packing;

/* Packs a copy of f32, f16 or bf16 `weights` [in, out] of any strides. For weights stored as
 * [out, in], pass their tn_transpose. The dtype stays if the packing is exact, and is otherwise
 * f32. Quantizing a NaN or a magnitude of 2^124 or more is TN_ERROR_RANGE. Exact weights may have
 * more axes, as a convolution's do; the last is `out`. */
tn_tensor *tn_pack(tn_tensor *weights, tn_packing packing);

/* TN_NO_PACKING for NULL and for other layouts. */
tn_packing tn_packing_of(const tn_tensor *x);

/* Copies of the parts of quantized weights, in a form that is the same on every processor and in
 * every release. With b = ceil(in / 32) blocks, the scales are bf16 [out, b]. Codes of 8 bits are
 * i8 [out, 32 b]. Codes of 4 bits are u8 [out, 16 b]: byte j of a block holds code j plus 8 in its
 * lower half, and code j + 16 plus 8 in its upper. */
tn_tensor *tn_codes_of(tn_tensor *packed);
tn_tensor *tn_scales_of(tn_tensor *packed);

/* The packed tensor [in, out] with those parts. A scale that is not finite is TN_ERROR_RANGE. */
tn_tensor *tn_from_codes(tn_packing packing, int64_t in, tn_tensor *codes, tn_tensor *scales);

TN_END_API

#endif
