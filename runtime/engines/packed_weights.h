/* Packed weights from the inside. The tensor's `values` are the bytes of the panels that
 * kernels/pack/slots.h describes. All its axes but the last count as `in`. */
#ifndef RUNTIME_ENGINES_PACKED_WEIGHTS_H
#define RUNTIME_ENGINES_PACKED_WEIGHTS_H

#include "runtime/engines/products.h"

typedef struct {
    const weight_traits *format;
    int64_t in, out, panels, blocks; /* the blocks of one panel */
    size_t panel_bytes;
    char *data;
} packed_weights;

packed_weights weights_of(const tn_tensor *packed);

/* A reference to a packed tensor whose panels are undefined, or NULL after an error. */
tn_tensor *packed_new(thread_state *thread, tn_packing packing, tn_dtype dtype,
                      const tn_shape *shape, const char *function);

/* Fills the panels from a matrix [in, out]. Returns false if a value cannot be quantized. */
bool pack_weights(const packed_weights *w, matrix from, tn_dtype dtype);

/* Fills the contiguous `to` [in, count] with the listed columns, or with all if that is NULL. */
void unpack_columns(const packed_weights *w, const int64_t *columns, int64_t count, tn_tensor *to);

/* c [m, out] = a [m, in] times the weights, plus the bias; or if transposed, c [m, in] from
 * a [m, out]. No size is 0. */
typedef struct {
    packed_weights weights;
    bool is_transposed;
    int64_t m;
    const float *a, *bias; /* contiguous; the bias may be NULL */
    tn_tensor *c;
    product_epilogue *epilogue; /* or NULL */
    void *epilogue_context;
} packed_product;

tn_status run_packed_product(thread_state *thread, const packed_product *job, const char *function);

#endif
