#include "runtime/io/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/io/array.h"
#include "runtime/io/quantized.h"

static const char *const type_names[TN_QI32 + 1] = {
    [TN_BOOL] = "BOOL", [TN_I8] = "I8",   [TN_I16] = "I16", [TN_I32] = "I32", [TN_I64] = "I64",
    [TN_U8] = "U8",     [TN_U16] = "U16", [TN_U32] = "U32", [TN_U64] = "U64", [TN_F16] = "F16",
    [TN_BF16] = "BF16", [TN_F32] = "F32", [TN_F64] = "F64", [TN_C64] = "C64"};

const char *safetensors_type_name(tn_dtype dtype) { return type_names[code_dtype(dtype)]; }

static bool safetensors_holds(tn_dtype dtype) { return safetensors_type_name(dtype); }

bool is_reserved_key(const char *key) {
    return strncmp(key, RESERVED_PREFIX, strlen(RESERVED_PREFIX)) == 0;
}

typedef struct {
    array described;
    uint64_t begin, end; /* from the start of the data */
} stored_tensor;

typedef struct {
    uint64_t data_offset;
    stored_tensor *entries;
    json_t *metadata; /* with the reserved keys; may be NULL */
} safetensors_state;

/* The text is parsed as it is read, so that a damaged length allocates nothing. */
static json_t *read_header(const place *at, const tn_bundle *bundle, uint64_t *data_offset) {
    source from = file_source(at, bundle->file, 0, bundle->file_bytes);
    uint64_t length;
    if (source_read(&from, &length, sizeof length, "the header's length")) return NULL;
    if (length > MAX_HEADER_BYTES)
        return REFUSE(at, TN_ERROR_FORMAT,
                      "damaged, or no safetensors file: a header of %" PRIu64
                      " bytes is past the limit of %d",
                      length, MAX_HEADER_BYTES);
    if (source_require(&from, length, "the header")) return NULL;
    *data_offset = from.end = sizeof length + length;

    json_error_t error = {0};
    json_t *header;
    if (read_json(&from, &header, &error)) return NULL;
    if (json_is_object(header)) return header;
    report(at, TN_ERROR_FORMAT, "the header is damaged at its byte %d: %s", error.position,
           header ? "it is no JSON object" : error.text);
    json_decref(header);
    return NULL;
}

static bool is_list_of_sizes(const json_t *list) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        if (!json_is_integer(item) || json_integer_value(item) < 0) return false;
    }
    return json_is_array(list);
}

static array array_of_type(const char *name) {
    tn_dtype dtype = TN_NO_DTYPE;
    for (tn_dtype known = TN_BOOL; known <= TN_C128; known++)
        if (type_names[known] && strcmp(type_names[known], name) == 0) dtype = known;
    array described = array_of(dtype);
    (void)snprintf(described.type_name, sizeof described.type_name, "%s", name);
    return described;
}

static tn_status parse_entry(const place *at, const json_t *fields, stored_tensor *entry) {
    const char *type = json_string_value(json_object_get(fields, "dtype"));
    const json_t *shape = json_object_get(fields, "shape");
    const json_t *offsets = json_object_get(fields, "data_offsets");
    if (!type) return report(at, TN_ERROR_FORMAT, "dtype is missing, or no string");
    if (!is_list_of_sizes(shape))
        return report(at, TN_ERROR_FORMAT, "shape is missing, or no list of sizes");
    entry->begin = (uint64_t)json_integer_value(json_array_get(offsets, 0));
    entry->end = (uint64_t)json_integer_value(json_array_get(offsets, 1));
    if (!is_list_of_sizes(offsets) || json_array_size(offsets) != 2 || entry->begin > entry->end)
        return report(at, TN_ERROR_FORMAT, "data_offsets is missing, or no ascending pair");

    entry->described = array_of_type(type);
    for (size_t i = 0; i < json_array_size(shape); i++)
        array_add_dim(&entry->described, json_integer_value(json_array_get(shape, i)));
    uint64_t bytes;
    if (array_bytes(at, &entry->described, &bytes)) return TN_ERROR_FORMAT;
    if (entry->described.dtype == TN_NO_DTYPE || bytes == entry->end - entry->begin) return TN_OK;
    return report(at, TN_ERROR_FORMAT,
                  "its shape takes %" PRIu64 " bytes of %s, but its offsets span %" PRIu64, bytes,
                  type, entry->end - entry->begin);
}

static tn_status parse_metadata(const place *at, json_t *metadata, tn_bundle *bundle) {
    if (!json_is_object(metadata) && !json_is_null(metadata))
        return report(at, TN_ERROR_FORMAT, METADATA_KEY " is no object");
    const char *key;
    json_t *value;
    json_object_foreach(metadata, key, value) {
        if (!json_is_string(value))
            return report(at, TN_ERROR_FORMAT, "the metadata under '%.160s' is no string", key);
        if (strcmp(key, CHECKPOINT_KEY) == 0) bundle->manifest = json_string_value(value);
        if (is_reserved_key(key)) continue;
        if (names_add(at, &bundle->keys, key, strlen(key)) ||
            names_add(at, &bundle->values, json_string_value(value), json_string_length(value)))
            return TN_ERROR_MEMORY;
    }
    return TN_OK;
}

static tn_status parse_header(const place *at, json_t *header, tn_bundle *bundle) {
    safetensors_state *state = bundle->state;
    state->entries = calloc(json_object_size(header) + 1, sizeof *state->entries);
    if (!state->entries) return report_no_memory(at);
    const char *name;
    json_t *fields;
    json_object_foreach(header, name, fields) {
        if (strcmp(name, METADATA_KEY) == 0) continue;
        const place entry = entry_of(at, name);
        if (parse_entry(&entry, fields, &state->entries[bundle->names.count]) ||
            names_add(at, &bundle->names, name, strlen(name)))
            return tn_error_code();
    }
    state->metadata = json_incref(json_object_get(header, METADATA_KEY));
    return state->metadata ? parse_metadata(at, state->metadata, bundle) : TN_OK;
}

typedef struct {
    uint64_t begin, end;
    const char *name;
} extent;

static int by_offsets(const void *first, const void *second) {
    const extent *a = first, *b = second;
    if (a->begin != b->begin) return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static tn_status check_extents(const place *at, const extent *sorted, size_t count,
                               uint64_t bytes) {
    uint64_t covered = 0;
    for (const extent *next = sorted; next < sorted + count; covered = next++->end) {
        const place entry = entry_of(at, next->name);
        if (next->begin != covered)
            return report(&entry, TN_ERROR_FORMAT, "%s: it starts at %" PRIu64 ", not %" PRIu64,
                          next->begin < covered ? "overlap" : "gap", next->begin, covered);
    }
    if (covered == bytes) return TN_OK;
    return report(at, TN_ERROR_FORMAT,
                  "%s: the tensors take %" PRIu64 " bytes, and %" PRIu64 " follow the header",
                  covered > bytes ? "truncated" : "too long", covered, bytes);
}

static tn_status check_coverage(const place *at, const tn_bundle *bundle) {
    const safetensors_state *state = bundle->state;
    const size_t count = bundle->names.count;
    extent *extents = calloc(count + 1, sizeof *extents);
    if (!extents) return report_no_memory(at);
    for (size_t i = 0; i < count; i++)
        extents[i] = (extent){state->entries[i].begin, state->entries[i].end, bundle->names.at[i]};
    qsort(extents, count, sizeof *extents, by_offsets);
    const tn_status status =
        check_extents(at, extents, count, bundle->file_bytes - state->data_offset);
    free(extents);
    return status;
}

static tn_status open_safetensors(const place *at, tn_bundle *bundle) {
    safetensors_state *state = bundle->state = calloc(1, sizeof *state);
    if (!state) return report_no_memory(at);
    json_t *header = read_header(at, bundle, &state->data_offset);
    if (!header) return tn_error_code();
    const tn_status status = parse_header(at, header, bundle);
    json_decref(header);
    return status ? status : check_coverage(at, bundle);
}

static tn_tensor *get_safetensors(const place *at, const tn_bundle *bundle, size_t index) {
    const safetensors_state *state = bundle->state;
    const stored_tensor *entry = &state->entries[index];
    source from = file_source(at, bundle->file, state->data_offset + entry->begin,
                              state->data_offset + entry->end);
    tn_tensor *x = map_array(&from, &entry->described);
    return x ? restore_range(at, state->metadata, x) : NULL;
}

static void close_safetensors(void *opened) {
    safetensors_state *state = opened;
    json_decref(state->metadata);
    free(state->entries);
    free(state);
}

const file_format safetensors_format = {.extension = ".safetensors",
                                        .has_names = true,
                                        .has_metadata = true,
                                        .holds = safetensors_holds,
                                        .open = open_safetensors,
                                        .get = get_safetensors,
                                        .close = close_safetensors,
                                        .write = write_safetensors};
