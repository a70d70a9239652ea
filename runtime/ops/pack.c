/* Making packed tensors, and reading them back. Their products are in matmul.c. */
#include "runtime/ops/pack.h"

#include <inttypes.h>
#include <string.h>

#include "runtime/engines/index_checks.h"
#include "runtime/engines/move.h"
#include "runtime/engines/packed_weights.h"
#include "runtime/ops/convolution.h"

static bool is_quantizing(tn_packing packing) {
    return packing == TN_PACK_8_BITS || packing == TN_PACK_4_BITS;
}

static tn_status check_packable(const char *name, const tn_tensor *x, tn_packing packing) {
    if (check_dense(name, x)) return current_thread()->error;
    if (packing != TN_PACK_EXACT && !is_quantizing(packing))
        return fail(name, TN_ERROR_ARGUMENT, "%d is no packing", (int)packing);
    if (check_dtype(name, "weights", x->dtype, op_table[OP_pack].dtypes)) return TN_ERROR_DTYPE;
    if (x->shape.rank == 2 || (x->shape.rank > 2 && packing == TN_PACK_EXACT)) return TN_OK;
    return fail(name, TN_ERROR_SHAPE, "%s: %s", SHAPE_TEXT(x->shape),
                x->shape.rank < 2 ? "the weights must be a matrix [in, out]"
                                  : "only a matrix can be quantized");
}

/* A reference to the packed tensor, or NULL after an error. */
static tn_tensor *pack(thread_state *thread, tn_tensor *weights, tn_packing packing) {
    const char *name = "pack";
    const bool is_matrix = weights->shape.rank == 2;
    tn_tensor *x =
        is_matrix ? tensor_retain(weights) : contiguous_as(thread, weights, weights->dtype, name);
    const tn_dtype dtype = is_quantizing(packing) ? TN_F32 : weights->dtype;
    tn_tensor *packed = x ? packed_new(thread, packing, dtype, &x->shape, name) : NULL;
    if (packed) {
        const packed_weights w = weights_of(packed);
        const matrix from = {x->data, is_matrix ? x->strides[0] : w.out,
                             is_matrix ? x->strides[1] : 1};
        if (!pack_weights(&w, from, x->dtype)) {
            tensor_drop(thread, packed);
            packed = REFUSE(name, TN_ERROR_RANGE,
                            "the weights hold a NaN, an infinity or a magnitude of 2^124 or more, "
                            "which cannot be quantized");
        } else if (transform_packed_filters(thread, packed, x, name)) {
            tensor_drop(thread, packed);
            packed = NULL;
        }
    }
    tensor_drop(thread, x);
    return packed;
}

/* Dispatch makes only dense results, so tn_pack tells the observers itself. */
const op_form pack_form = {0};

tn_tensor *tn_pack(tn_tensor *weights, tn_packing packing) {
    if (check_packable("pack", weights, packing)) return NULL;
    composite c;
    composite_begin(&c, "pack");
    tn_tensor *packed = pack(c.thread, weights, packing);
    return composite_end(
        &c, packed ? conclude_observed(c.thread, OP_pack, &weights, 1, NULL, packed) : NULL);
}

tn_packing tn_packing_of(const tn_tensor *x) {
    return is_given(x) && is_packed(x) ? x->packing : TN_NO_PACKING;
}

/* All columns, or those that a second operand lists. */
static tn_status infer_unpack(const op_call *call, op_result *result) {
    const tn_tensor *x = call->inputs[0];
    result->dtype = x->dtype;
    result->shape = x->shape;
    if (call->count == 1) return TN_OK;
    const tn_shape *listed = &call->inputs[1]->shape;
    if (x->shape.rank - 1 + listed->rank > TN_MAX_RANK)
        return fail(call->name, TN_ERROR_SHAPE, "%s at indices %s would have more than %d axes",
                    SHAPE_TEXT(x->shape), SHAPE_TEXT(*listed), TN_MAX_RANK);
    result->shape.rank--;
    for (int64_t i = 0; i < listed->rank; i++)
        result->shape.dims[result->shape.rank++] = listed->dims[i];
    return TN_OK;
}

static tn_status run_unpack(const op_call *call, tn_tensor *result) {
    const packed_weights w = weights_of(call->inputs[0]);
    if (call->count == 1) {
        unpack_columns(&w, NULL, w.out, result);
        return TN_OK;
    }
    tn_tensor *columns = checked_indices(call, call->inputs[1], w.out, "index");
    if (!columns) return call->thread->error;
    unpack_columns(&w, columns->data, columns->count, result);
    tensor_drop(call->thread, columns);
    return TN_OK;
}

const op_form unpack_form = {.infer = infer_unpack, .run = run_unpack};

tn_tensor *packed_to_dense(tn_tensor *packed) { return DISPATCH(OP_unpack, NULL, packed); }

tn_tensor *packed_gather(tn_tensor *packed, tn_tensor *indices, int axis) {
    if (axis == -1 || axis == packed->shape.rank - 1)
        return DISPATCH(OP_packed_gather, NULL, packed, indices);
    return REFUSE("gather", TN_ERROR_ARGUMENT,
                  "packed weights %s are gathered only along their last axis, not axis %d",
                  SHAPE_TEXT(packed->shape), axis);
}

/* One of the parts of quantized weights. A block holds `words` pieces of it for each column. */
typedef struct {
    tn_dtype dtype;
    size_t offset, words, word_bytes;
    uint32_t flip; /* between the public form and the panels' */
} part;

static part codes_part(tn_packing packing) {
    return packing == TN_PACK_8_BITS ? (part){TN_I8, SCALE_BYTES, 8, 4, 0x80808080}
                                     : (part){TN_U8, SCALE_BYTES, 4, 4, 0};
}
static part scales_part(void) { return (part){TN_BF16, 0, 1, 2, 0}; }

static tn_shape shape_of_part(part p, int64_t out, int64_t blocks) {
    return TN_SHAPE(out, blocks * (int64_t)(p.words * p.word_bytes / dtype_size(p.dtype)));
}

/* Copies a part from its contiguous public form into the panels, or back. */
static inline __attribute__((always_inline)) void move_part(const packed_weights *w, part p,
                                                            char *public, bool is_inward) {
    for (int64_t column = 0; w->blocks && column < w->out; column++) {
        char *block = w->data + (size_t)(column / PACKED_COLUMNS) * w->panel_bytes;
        for (int64_t i = 0; i < w->blocks; i++, block += w->format->block_bytes) {
            char *own = block + p.offset + (size_t)(column % PACKED_COLUMNS) * p.word_bytes;
            for (size_t g = 0; g < p.words; g++, public += p.word_bytes) {
                uint32_t word = 0;
                memcpy(&word, is_inward ? public : own + g * GROUP_BYTES, p.word_bytes);
                word ^= p.flip;
                memcpy(is_inward ? own + g * GROUP_BYTES : public, &word, p.word_bytes);
            }
        }
    }
}

static inline __attribute__((always_inline)) tn_tensor *copy_of_part(const char *name, tn_tensor *x,
                                                                     bool of_codes) {
    if (!is_given(x)) return (void)fail_null(name), NULL;
    if (!is_quantizing(tn_packing_of(x)))
        return REFUSE(name, TN_ERROR_DTYPE, "takes weights that tn_pack has quantized");
    const packed_weights w = weights_of(x);
    const part p = of_codes ? codes_part(x->packing) : scales_part();
    const tn_shape shape = shape_of_part(p, w.out, w.blocks);
    thread_state *thread = current_thread();
    tn_tensor *result = tensor_new(thread, p.dtype, &shape, name);
    if (result) move_part(&w, p, result->data, false);
    return adopt(thread, result);
}

tn_tensor *tn_codes_of(tn_tensor *packed) { return copy_of_part("codes_of", packed, true); }
tn_tensor *tn_scales_of(tn_tensor *packed) { return copy_of_part("scales_of", packed, false); }

static tn_status check_parts(const char *name, tn_packing packing, int64_t in,
                             const tn_tensor *codes, const tn_tensor *scales) {
    if (check_dense(name, codes) || check_dense(name, scales)) return current_thread()->error;
    if (!is_quantizing(packing))
        return fail(name, TN_ERROR_ARGUMENT,
                    "the packing must be TN_PACK_8_BITS or TN_PACK_4_BITS");
    if (check_dtype(name, "codes", codes->dtype, DTYPE_BIT(codes_part(packing).dtype)) ||
        check_dtype(name, "scales", scales->dtype, DTYPE_BIT(TN_BF16)))
        return TN_ERROR_DTYPE;
    if (in < 0 || in > INT64_MAX - BLOCK_CODES)
        return fail(name, TN_ERROR_SHAPE, "%" PRId64 " is no size for `in`", in);
    const int64_t out = codes->shape.rank ? codes->shape.dims[0] : 0,
                  blocks = divide_up(in, BLOCK_CODES);
    const tn_shape of_codes = shape_of_part(codes_part(packing), out, blocks);
    const tn_shape of_scales = shape_of_part(scales_part(), out, blocks);
    if (same_shape(&codes->shape, &of_codes) && same_shape(&scales->shape, &of_scales))
        return TN_OK;
    return fail(name, TN_ERROR_SHAPE, "codes %s and scales %s: %" PRId64 " inputs take %s and %s",
                SHAPE_TEXT(codes->shape), SHAPE_TEXT(scales->shape), in, SHAPE_TEXT(of_codes),
                SHAPE_TEXT(of_scales));
}

static tn_status check_finite(const char *name, const tn_tensor *scales) {
    const uint16_t *bits = scales->data, exponent = 0x7f80;
    for (int64_t i = 0; i < scales->count; i++)
        if ((bits[i] & exponent) == exponent)
            return fail(name, TN_ERROR_RANGE, "the scale at position %" PRId64 " is not finite", i);
    return TN_OK;
}

tn_tensor *tn_from_codes(tn_packing packing, int64_t in, tn_tensor *codes, tn_tensor *scales) {
    const char *name = "from_codes";
    if (check_parts(name, packing, in, codes, scales)) return NULL;
    thread_state *thread = current_thread();
    tn_tensor *own_codes = contiguous_as(thread, codes, codes->dtype, name);
    tn_tensor *own_scales = own_codes ? contiguous_as(thread, scales, TN_BF16, name) : NULL;
    tn_tensor *x =
        own_scales && !check_finite(name, own_scales)
            ? packed_new(thread, packing, TN_F32, &TN_SHAPE(in, codes->shape.dims[0]), name)
            : NULL;
    if (x) {
        const packed_weights w = weights_of(x);
        if (w.out % PACKED_COLUMNS)
            memset(w.data + (size_t)(w.panels - 1) * w.panel_bytes, 0, w.panel_bytes);
        move_part(&w, codes_part(packing), own_codes->data, true);
        move_part(&w, scales_part(), own_scales->data, true);
    }
    tensor_drop(thread, own_codes);
    tensor_drop(thread, own_scales);
    return adopt(thread, x);
}
