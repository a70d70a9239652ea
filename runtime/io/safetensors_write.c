#include <stdlib.h>
#include <string.h>

#include "runtime/io/pieces.h"
#include "runtime/io/quantized.h"
#include "runtime/io/safetensors.h"

/* The data starts on a cache line and the widest types come first, so every tensor is aligned. */
enum { DATA_ALIGNMENT = 64, WIDEST = 8 };

static size_t width_of(tn_tensor *x) { return tn_dtype_size(tn_dtype_of(x)); }

/* Jansson refuses text that is not UTF-8 in the same way as it runs out of memory, but for this. */
tn_status check_text(const place *at, const char *what, const char *text) {
    json_error_t error = {0}; /* short of memory, Jansson sets no code */
    json_t *string = json_pack_ex(&error, 0, "s", text);
    const bool valid = string;
    json_decref(string);
    if (valid) return TN_OK;
    if (json_error_code(&error) != json_error_invalid_utf8) return report_no_memory(at);
    return report(at, TN_ERROR_ARGUMENT, "the %s '%.160s' is not UTF-8", what, text);
}

static tn_status add_metadata(const place *at, json_t *metadata, const contents *saved) {
    for (size_t i = 0; i < saved->metadata_count; i++) {
        const char *key = saved->keys[i], *value = saved->values[i];
        if (is_reserved_key(key))
            return report(at, TN_ERROR_ARGUMENT,
                          "the key '%.160s' starts with the reserved '" RESERVED_PREFIX "'", key);
        if (check_text(at, "key", key) || check_text(at, "value", value)) return tn_error_code();
        if (json_object_set_new(metadata, key, json_string(value))) return report_no_memory(at);
    }
    if (saved->manifest &&
        json_object_set_new(metadata, CHECKPOINT_KEY, json_string(saved->manifest)))
        return report_no_memory(at);
    return TN_OK;
}

static tn_status add_entry(const place *at, json_t *header, tn_tensor *x, json_int_t begin) {
    if (strcmp(at->entry, METADATA_KEY) == 0)
        return report(at, TN_ERROR_ARGUMENT, "the format reserves this name");
    if (check_text(at, "name", at->entry)) return tn_error_code();
    const tn_shape shape = tn_shape_of(x);
    json_t *fields =
        json_pack("{s:s, s:[], s:[I, I]}", "dtype", safetensors_type_name(tn_dtype_of(x)), "shape",
                  "data_offsets", begin, begin + (json_int_t)bytes_of(x));
    if (json_object_set_new(header, at->entry, fields)) return report_no_memory(at);
    for (int64_t i = 0; i < shape.rank; i++)
        if (json_array_append_new(json_object_get(fields, "shape"), json_integer(shape.dims[i])))
            return report_no_memory(at);
    return record_range(at, json_object_get(header, METADATA_KEY), x);
}

/* The entries keep the caller's order, wherever their data goes. */
static tn_status add_entries(const place *at, json_t *header, const contents *saved) {
    json_int_t next_offset[WIDEST + 1] = {0}, total = 0; /* by width */
    for (size_t width = WIDEST; width; width /= 2) {
        next_offset[width] = total;
        for (size_t i = 0; i < saved->count; i++)
            if (width_of(saved->tensors[i]) == width &&
                __builtin_add_overflow(total, bytes_of(saved->tensors[i]), &total))
                return report(at, TN_ERROR_ARGUMENT,
                              "the tensors are past the limit of 2^63 bytes");
    }
    for (size_t i = 0; i < saved->count; i++) {
        const place entry = entry_of(at, saved->names[i]);
        tn_tensor *x = saved->tensors[i];
        const tn_status status = add_entry(&entry, header, x, next_offset[width_of(x)]);
        if (status) return status;
        next_offset[width_of(x)] += (json_int_t)bytes_of(x);
    }
    return TN_OK;
}

static char *header_text(const place *at, const contents *saved) {
    json_t *header = json_pack("{s:{}}", METADATA_KEY);
    if (!header) return REFUSE(at, TN_ERROR_MEMORY, "out of memory");
    json_t *metadata = json_object_get(header, METADATA_KEY);
    char *text = NULL;
    if (!add_metadata(at, metadata, saved) && !add_entries(at, header, saved)) {
        if (json_object_size(metadata) == 0) json_object_del(header, METADATA_KEY);
        text = json_text(header);
        if (!text) report_no_memory(at);
    }
    json_decref(header);
    return text;
}

static tn_status write_header(const place *at, FILE *file, const char *text) {
    const size_t unpadded = sizeof(uint64_t) + strlen(text);
    const size_t padding = (DATA_ALIGNMENT - unpadded % DATA_ALIGNMENT) % DATA_ALIGNMENT;
    const uint64_t length = strlen(text) + padding;
    if (length > MAX_HEADER_BYTES)
        return report(at, TN_ERROR_ARGUMENT, "a header of %zu bytes is past the limit of %d",
                      (size_t)length, MAX_HEADER_BYTES);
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
                status = write_tensor(at, file, saved->tensors[i]);
    return status;
}
