#include <stdlib.h>
#include <string.h>

#include "runtime/io/packed.h"
#include "runtime/io/pieces.h"
#include "runtime/io/quantized.h"
#include "runtime/io/safetensors.h"
#include "runtime/io/text.h"

/* The data starts on a cache line and the widest types come first, so every tensor is aligned. */
enum { DATA_ALIGNMENT = 64, WIDEST = 8 };

static size_t width_of(tn_tensor *x) { return tn_dtype_size(stored_type_of(x).dtype); }

static tn_status check_texts(const place *at, const contents *saved) {
    for (size_t i = 0; i < saved->metadata_count; i++) {
        const char *key = saved->keys[i];
        if (is_reserved_key(key))
            return report(at, TN_ERROR_ARGUMENT,
                          "the key '%.160s' starts with the reserved '" RESERVED_PREFIX "'", key);
        if (check_text(at, "key", key) || check_text(at, "value", saved->values[i]))
            return TN_ERROR_ARGUMENT;
    }
    for (size_t i = 0; i < saved->count; i++) {
        const place entry = entry_of(at, saved->names[i]);
        if (strcmp(entry.entry, METADATA_KEY) == 0)
            return report(&entry, TN_ERROR_ARGUMENT, "the format reserves this name");
        if (check_text(at, "name", entry.entry)) return TN_ERROR_ARGUMENT;
    }
    return TN_OK;
}

static bool has_metadata(const contents *saved) {
    for (size_t i = 0; i < saved->count; i++) {
        tn_tensor *x = saved->tensors[i];
        if (code_dtype(tn_dtype_of(x)) != tn_dtype_of(x) || tn_layout_of(x) == TN_PACKED)
            return true;
    }
    return saved->metadata_count || saved->manifest;
}

static tn_status put_metadata(const place *at, json_writer *header, const contents *saved) {
    if (!has_metadata(saved)) return TN_OK;
    json_open_object(header, METADATA_KEY);
    for (size_t i = 0; i < saved->metadata_count; i++)
        json_put_string(header, saved->keys[i], saved->values[i]);
    if (saved->manifest) json_put_string(header, CHECKPOINT_KEY, saved->manifest);
    for (size_t i = 0; i < saved->count; i++) {
        const place entry = entry_of(at, saved->names[i]);
        if (record_range(&entry, header, saved->tensors[i]) ||
            record_packing(&entry, header, saved->tensors[i]))
            return tn_error_code();
    }
    json_close_object(header);
    return TN_OK;
}

static void put_entry(json_writer *header, const char *name, tn_tensor *x, int64_t begin) {
    const stored_type type = stored_type_of(x);
    json_open_object(header, name);
    json_put_string(header, "dtype", safetensors_type_name(type.dtype));
    json_put_integers(header, "shape", type.shape.dims, type.shape.rank);
    json_put_integers(header, "data_offsets", (int64_t[]){begin, begin + type.bytes}, 2);
    json_close_object(header);
}

/* The entries keep the caller's order, wherever their data goes. */
static tn_status put_entries(const place *at, json_writer *header, const contents *saved) {
    int64_t next_offset[WIDEST + 1] = {0}, total = 0; /* by width */
    for (size_t width = WIDEST; width; width /= 2) {
        next_offset[width] = total;
        for (size_t i = 0; i < saved->count; i++)
            if (width_of(saved->tensors[i]) == width &&
                __builtin_add_overflow(total, stored_type_of(saved->tensors[i]).bytes, &total))
                return report(at, TN_ERROR_ARGUMENT,
                              "the tensors are past the limit of 2^63 bytes");
    }
    for (size_t i = 0; i < saved->count; i++) {
        tn_tensor *x = saved->tensors[i];
        put_entry(header, saved->names[i], x, next_offset[width_of(x)]);
        next_offset[width_of(x)] += stored_type_of(x).bytes;
    }
    return TN_OK;
}

static char *header_text(const place *at, const contents *saved) {
    if (check_texts(at, saved)) return NULL;
    json_writer header;
    json_begin(&header);
    if (!put_metadata(at, &header, saved) && !put_entries(at, &header, saved))
        return json_end(at, &header);
    json_abandon(&header);
    return NULL;
}

static tn_status write_header(const place *at, FILE *file, const char *text) {
    const size_t unpadded = sizeof(uint64_t) + strlen(text);
    const size_t padding = (DATA_ALIGNMENT - unpadded % DATA_ALIGNMENT) % DATA_ALIGNMENT;
    const uint64_t length = strlen(text) + padding;
    if (length > MAX_JSON_BYTES)
        return report(at, TN_ERROR_ARGUMENT, "a header of %zu bytes is past the limit of %d",
                      (size_t)length, MAX_JSON_BYTES);
    if (write_bytes(at, file, &length, sizeof length)) return tn_error_code();
    return fprintf(file, "%s%*s", text, (int)padding, "") < 0 ? report_errno(at, "write") : TN_OK;
}

tn_status write_safetensors(const place *at, FILE *file, const contents *saved) {
    char *text = header_text(at, saved);
    if (!text) return tn_error_code();
    tn_status status = write_header(at, file, text);
    free(text);
    for (size_t width = WIDEST; width; width /= 2)
        for (size_t i = 0; i < saved->count && !status; i++)
            if (width_of(saved->tensors[i]) == width)
                status = write_stored(at, file, saved->tensors[i]);
    return status;
}
