/* A Hugging Face checkpoint in several safetensors files, opened by its index:
 *
 *   {"metadata": {"total_size": 28}, "weight_map": {"w": "model-00001-of-00002.safetensors"}} */
#include <stdlib.h>
#include <string.h>

#include "runtime/io/format.h"
#include "runtime/io/json.h"
#include "runtime/io/text.h"

typedef struct {
    const tn_bundle *shard;
    size_t index;
} sharded_entry;

typedef struct {
    name_list shard_names;
    tn_bundle **shards; /* beside their names */
    sharded_entry *entries;
} sharded_state;

/* Symbolic links are the user's own doing, and Hugging Face's cache is made of them. */
static bool stays_in_folder(const char *name) {
    return name[0] != '/' && !starts_with(name, "../") && !strstr(name, "/../");
}

static tn_status check_shard_name(const place *at, const char *name) {
    if (!name) return report(at, TN_ERROR_FORMAT, "the name of its shard is no string");
    if (!stays_in_folder(name))
        return report(at, TN_ERROR_FORMAT, "its shard '%.160s' lies outside the index's folder",
                      name);
    if (!has_extension(name, &safetensors_format))
        return report(at, TN_ERROR_FORMAT, "its shard '%.160s' is no .safetensors file", name);
    return TN_OK;
}

static tn_status list_shards(const place *at, const json *map, name_list *shard_names) {
    FOR_EACH_JSON(item, map) {
        const place entry = entry_of(at, item->key);
        if (check_shard_name(&entry, json_string(item)) || names_add(at, shard_names, item->text))
            return tn_error_code();
    }
    return names_sort_with_repeats(at, shard_names);
}

static tn_bundle *open_shard(const place *at, const char *name) {
    char *path;
    if (asprintf(&path, "%.*s%s", (int)(basename(at->path) - at->path), at->path, name) < 0)
        return REFUSE(at, TN_ERROR_MEMORY, "out of memory");
    tn_bundle *shard = open_bundle(&(place){at->function, path, NULL});
    free(path);
    return shard;
}

static tn_status open_shards(const place *at, const json *map, tn_bundle *bundle) {
    sharded_state *state = bundle->state;
    if (list_shards(at, map, &state->shard_names)) return tn_error_code();
    state->shards = calloc(state->shard_names.count + 1, sizeof(tn_bundle *));
    state->entries = calloc((size_t)map->count + 1, sizeof *state->entries);
    if (!state->shards || !state->entries) return report_no_memory(at);
    FOR_EACH_JSON(item, map) {
        tn_bundle **shard = &state->shards[names_find(&state->shard_names, item->text)];
        if (!*shard) *shard = open_shard(at, item->text);
        if (!*shard) return tn_error_code();
        const size_t index = names_find(&(*shard)->names, item->key);
        const place entry = entry_of(at, item->key);
        if (index == (*shard)->names.count)
            return report(&entry, TN_ERROR_FORMAT, "its shard '%.160s' does not hold it",
                          item->text);
        state->entries[bundle->names.count] = (sharded_entry){*shard, index};
        if (names_add(at, &bundle->names, item->key)) return TN_ERROR_MEMORY;
    }
    return TN_OK;
}

static tn_status parse_index(const place *at, const json_document *index, tn_bundle *bundle) {
    if (!index->root) return report(at, TN_ERROR_FORMAT, "the index is damaged %s", index->problem);
    const json *map = json_field(index->root, "weight_map");
    const json *metadata = json_field(index->root, "metadata");
    if (!json_is(map, JSON_OBJECT))
        return report(
            at, TN_ERROR_FORMAT,
            "no index of shards, as model.safetensors.index.json is: it lacks a weight_map");
    if (json_is(metadata, JSON_OBJECT)) {
        FOR_EACH_JSON(item, metadata) {
            if (item->text && add_metadata(at, bundle, item->key, item->text))
                return TN_ERROR_MEMORY;
        }
    }
    return open_shards(at, map, bundle);
}

static tn_status open_sharded(const place *at, tn_bundle *bundle) {
    bundle->state = calloc(1, sizeof(sharded_state));
    if (!bundle->state) return report_no_memory(at);
    source from = file_source(at, &bundle->file, 0, bundle->file.bytes);
    char start[sizeof BYTE_ORDER_MARK] = ""; /* which editors on Windows put in */
    if (input_read(&bundle->file, start, sizeof start - 1, 0) > 0 &&
        !strcmp(start, BYTE_ORDER_MARK))
        from.position = sizeof start - 1;
    json_document index;
    tn_status status = read_json(&from, &index);
    if (!status) status = parse_index(at, &index, bundle);
    json_free(&index);
    return status;
}

static tn_tensor *get_sharded(const place *at, const tn_bundle *bundle, size_t index, loading how) {
    const sharded_entry *entry = &((const sharded_state *)bundle->state)->entries[index];
    return load_tensor(at->function, entry->shard, entry->index, how);
}

static void close_sharded(void *opened) {
    sharded_state *state = opened;
    for (size_t i = 0; state->shards && i < state->shard_names.count; i++)
        tn_bundle_free(state->shards[i]);
    names_free(&state->shard_names);
    free(state->shards);
    free(state->entries);
    free(state);
}

const file_format sharded_format = {
    .extension = ".json", .open = open_sharded, .get = get_sharded, .close = close_sharded};
