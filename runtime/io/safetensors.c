#include "runtime/io/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/io/array.h"
#include "runtime/io/packed.h"
#include "runtime/io/quantized.h"
#include "runtime/io/text.h"

static const char *const type_names[TN_QI32 + 1] = {
    [TN_BOOL] = "BOOL", [TN_I8] = "I8",   [TN_I16] = "I16", [TN_I32] = "I32", [TN_I64] = "I64",
    [TN_U8] = "U8",     [TN_U16] = "U16", [TN_U32] = "U32", [TN_U64] = "U64", [TN_F16] = "F16",
    [TN_BF16] = "BF16", [TN_F32] = "F32", [TN_F64] = "F64", [TN_C64] = "C64"};

const char *safetensors_type_name(tn_dtype dtype) { return type_names[code_dtype(dtype)]; }

static bool safetensors_holds(tn_dtype dtype) { return safetensors_type_name(dtype); }

bool is_reserved_key(const char *key) { return starts_with(key, RESERVED_PREFIX); }

typedef struct {
    array described;
    uint64_t begin, end; /* from the start of the data */
} stored_tensor;

typedef struct {
    uint64_t data_offset;
    stored_tensor *entries;
} safetensors_state;

static tn_status read_header(const place *at, const input *file, json_document *header,
                             uint64_t *data_offset) {
    source from = file_source(at, file, 0, file->bytes);
    uint64_t length;
    if (source_read(&from, &length, sizeof length, "the header's length")) return tn_error_code();
    if (length > MAX_JSON_BYTES)
        return report(at, TN_ERROR_FORMAT,
                      "damaged, or no safetensors file: a header of %" PRIu64
                      " bytes is past the limit of %d",
                      length, MAX_JSON_BYTES);
    if (source_require(&from, length, "the header")) return TN_ERROR_FORMAT;
    *data_offset = from.end = sizeof length + length;
    if (read_json(&from, header)) return tn_error_code();
    if (json_is(header->root, JSON_OBJECT)) return TN_OK;
    return report(at, TN_ERROR_FORMAT, "the header is damaged %s",
                  header->root ? "as a whole: it is no JSON object" : header->problem);
}

static bool is_list_of_sizes(const json *list) {
    if (!json_is(list, JSON_ARRAY)) return false;
    FOR_EACH_JSON(item, list) {
        if (json_size(item) < 0) return false;
    }
    return true;
}

static array array_of_type(const char *name) {
    tn_dtype dtype = TN_NO_DTYPE;
    for (tn_dtype known = TN_BOOL; known <= TN_C128; known++)
        if (type_names[known] && strcmp(type_names[known], name) == 0) dtype = known;
    array described = array_of(dtype);
    (void)snprintf(described.type_name, sizeof described.type_name, "%s", name);
    return described;
}

static tn_status parse_entry(const place *at, const json *fields, stored_tensor *entry) {
    const char *type = json_string(json_field(fields, "dtype"));
    const json *shape = json_field(fields, "shape"), *offsets = json_field(fields, "data_offsets");
    if (!type) return report(at, TN_ERROR_FORMAT, "dtype is missing, repeated or no string");
    if (!is_list_of_sizes(shape))
        return report(at, TN_ERROR_FORMAT, "shape is missing, repeated or no list of sizes");
    if (!is_list_of_sizes(offsets) || offsets->count != 2 ||
        json_size(offsets + 1) > json_size(offsets + 2))
        return report(at, TN_ERROR_FORMAT,
                      "data_offsets is missing, repeated or no ascending pair");
    entry->begin = (uint64_t)json_size(offsets + 1);
    entry->end = (uint64_t)json_size(offsets + 2);

    entry->described = array_of_type(type);
    FOR_EACH_JSON(dim, shape) array_add_dim(&entry->described, json_size(dim));
    uint64_t bytes;
    if (array_bytes(at, &entry->described, &bytes)) return TN_ERROR_FORMAT;
    if (entry->described.dtype == TN_NO_DTYPE || bytes == entry->end - entry->begin) return TN_OK;
    return report(at, TN_ERROR_FORMAT,
                  "its shape takes %" PRIu64 " bytes of %s, but its offsets span %" PRIu64, bytes,
                  type, entry->end - entry->begin);
}

static tn_status parse_metadata(const place *at, const json *metadata, tn_bundle *bundle) {
    if (metadata->kind != JSON_OBJECT && metadata->kind != JSON_NULL)
        return report(at, TN_ERROR_FORMAT, METADATA_KEY " is no object");
    FOR_EACH_JSON(item, metadata) {
        if (item->kind != JSON_STRING)
            return report(at, TN_ERROR_FORMAT, "the metadata under '%.160s' is no string",
                          item->key);
        if (add_metadata(at, bundle, item->key, item->text)) return TN_ERROR_MEMORY;
    }
    return TN_OK;
}

static tn_status parse_header(const place *at, const json *header, tn_bundle *bundle) {
    safetensors_state *state = bundle->state;
    state->entries = calloc((size_t)header->count + 1, sizeof *state->entries);
    if (!state->entries) return report_no_memory(at);
    FOR_EACH_JSON(item, header) {
        const place entry = entry_of(at, item->key);
        const bool failed = strcmp(item->key, METADATA_KEY) == 0
                                ? parse_metadata(at, item, bundle)
                                : parse_entry(&entry, item, &state->entries[bundle->names.count]) ||
                                      names_add(at, &bundle->names, item->key);
        if (failed) return tn_error_code();
    }
    return names_sort(at, &bundle->names, TN_ERROR_FORMAT);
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
        check_extents(at, extents, count, bundle->file.bytes - state->data_offset);
    free(extents);
    return status;
}

static tn_status open_safetensors(const place *at, tn_bundle *bundle) {
    safetensors_state *state = bundle->state = calloc(1, sizeof *state);
    if (!state) return report_no_memory(at);
    json_document header = {0};
    tn_status status = read_header(at, &bundle->file, &header, &state->data_offset);
    if (!status) status = parse_header(at, header.root, bundle);
    json_free(&header);
    return status ? status : check_coverage(at, bundle);
}

static tn_tensor *get_safetensors(const place *at, const tn_bundle *bundle, size_t index,
                                  loading how) {
    const safetensors_state *state = bundle->state;
    const stored_tensor *entry = &state->entries[index];
    source from = file_source(at, &bundle->file, state->data_offset + entry->begin,
                              state->data_offset + entry->end);
    tn_tensor *x = (how == BY_MAPPING ? map_array : read_array)(&from, &entry->described);
    return restore_packing(at, bundle, restore_range(at, bundle, x));
}

static void close_safetensors(void *opened) {
    safetensors_state *state = opened;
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
