#include "runtime/io/packed.h"

#include <inttypes.h>

#include "runtime/io/pieces.h"

enum { BLOCK = 32, SCALE_BYTES = 2 };

static const note_topic packing_topic = {"packed", "packing", 1};

static int64_t bits_of(tn_tensor *x) {
    const tn_packing packing = tn_packing_of(x);
    return packing == TN_PACK_8_BITS ? 8 : packing == TN_PACK_4_BITS ? 4 : 0;
}

static int64_t blocks_in(int64_t in) { return in / BLOCK + (in % BLOCK != 0); }
static int64_t code_bytes_of_block(int64_t bits) { return BLOCK * bits / 8; }

stored_type stored_type_of(tn_tensor *x) {
    if (!bits_of(x)) return (stored_type){tn_dtype_of(x), tn_shape_of(x), (int64_t)bytes_of(x)};
    const int64_t row = blocks_in(tn_dim(x, 0)) * (code_bytes_of_block(bits_of(x)) + SCALE_BYTES);
    return (stored_type){TN_U8, TN_SHAPE(tn_dim(x, 1), row), tn_dim(x, 1) * row};
}

static tn_status write_rows(const place *at, FILE *file, tn_tensor *x) {
    tn_tensor *codes = tn_codes_of(x), *scales = codes ? tn_scales_of(x) : NULL;
    const char *next_codes = tn_data(codes), *next_scales = tn_data(scales);
    tn_status status = next_codes && next_scales ? TN_OK : report_pending(at);
    const size_t blocks = (size_t)blocks_in(tn_dim(x, 0));
    const size_t code_bytes = blocks * (size_t)code_bytes_of_block(bits_of(x));
    for (size_t row = 0; !status && blocks && row < (size_t)tn_dim(x, 1); row++) {
        status = write_bytes(at, file, next_codes + row * code_bytes, code_bytes);
        if (!status)
            status = write_bytes(at, file, next_scales + row * blocks * SCALE_BYTES,
                                 blocks * SCALE_BYTES);
    }
    tn_release(codes);
    tn_release(scales);
    return status;
}

tn_status write_stored(const place *at, FILE *file, tn_tensor *x) {
    if (tn_layout_of(x) == TN_DENSE) return write_tensor(at, file, x);
    if (bits_of(x)) return write_rows(at, file, x);
    tn_tensor *dense = tn_to_dense(x);
    const tn_status status = dense ? write_tensor(at, file, dense) : report_pending(at);
    tn_release(dense);
    return status;
}

tn_status record_packing(const place *at, json_writer *metadata, tn_tensor *x) {
    if (tn_layout_of(x) != TN_PACKED) return TN_OK;
    json_writer note;
    note_begin(&packing_topic, &note);
    json_put_integer(&note, "bits", bits_of(x));
    if (bits_of(x)) json_put_integer(&note, "in", tn_dim(x, 0));
    return note_end(at, &packing_topic, &note, metadata);
}

/* The codes and the scales are views of the rows' two ends. */
static tn_tensor *from_rows(tn_tensor *rows, int64_t bits, int64_t in) {
    const int64_t out = tn_dim(rows, 0), row_bytes = tn_dim(rows, 1), blocks = blocks_in(in);
    const int64_t code_bytes = blocks * code_bytes_of_block(bits);
    char *first = (char *)tn_data(rows);
    tn_tensor *codes = tn_wrap(bits == 8 ? TN_I8 : TN_U8, TN_SHAPE(out, code_bytes),
                               (int64_t[]){row_bytes, 1}, first, NULL, NULL);
    tn_tensor *scales =
        tn_wrap(TN_BF16, TN_SHAPE(out, blocks), (int64_t[]){row_bytes / SCALE_BYTES, 1},
                out ? first + code_bytes : first, NULL, NULL);
    tn_tensor *x = tn_from_codes(bits == 8 ? TN_PACK_8_BITS : TN_PACK_4_BITS, in, codes, scales);
    tn_release(codes);
    tn_release(scales);
    return x;
}

static bool fits_rows(tn_tensor *rows, int64_t bits, int64_t in) {
    if ((bits != 4 && bits != 8) || in < 0 || tn_dtype_of(rows) != TN_U8 ||
        tn_shape_of(rows).rank != 2)
        return false;
    const int64_t block_bytes = code_bytes_of_block(bits) + SCALE_BYTES;
    return tn_dim(rows, 1) % block_bytes == 0 && tn_dim(rows, 1) / block_bytes == blocks_in(in);
}

static tn_tensor *packed_from(const place *at, tn_tensor *stored, const json *note) {
    const int64_t bits = json_size(json_field(note, "bits")),
                  in = json_size(json_field(note, "in"));
    if (bits && !fits_rows(stored, bits, in))
        return REFUSE(at, TN_ERROR_FORMAT,
                      "its packing is damaged: it cannot hold %" PRId64 " inputs of %" PRId64
                      " bits",
                      in, bits);
    tn_tensor *x = bits ? from_rows(stored, bits, in) : tn_pack(stored, TN_PACK_EXACT);
    if (x) return x;
    if (tn_error_code() == TN_ERROR_MEMORY) return (void)report_pending(at), NULL;
    return REFUSE(at, TN_ERROR_FORMAT, "its packing is damaged: %s", tn_error_message());
}

tn_tensor *restore_packing(const place *at, const tn_bundle *bundle, tn_tensor *x) {
    return apply_note(at, &packing_topic, bundle, x, packed_from);
}
