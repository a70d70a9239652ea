#include "runtime/io/notes.h"

#include <inttypes.h>
#include <stdlib.h>

#include "runtime/io/safetensors.h"

static char *key_of(const place *at, const note_topic *topic) {
    char *key;
    if (asprintf(&key, RESERVED_PREFIX "%s.%s", topic->name, at->entry) >= 0) return key;
    return REFUSE(at, TN_ERROR_MEMORY, "out of memory");
}

void note_begin(const note_topic *topic, json_writer *note) {
    json_begin(note);
    json_put_integer(note, "version", topic->version);
}

tn_status note_end(const place *at, const note_topic *topic, json_writer *note,
                   json_writer *metadata) {
    char *text = json_end(at, note), *key = text ? key_of(at, topic) : NULL;
    const tn_status status = key ? TN_OK : TN_ERROR_MEMORY;
    if (key) json_put_string(metadata, key, text);
    free(key);
    free(text);
    return status;
}

/* Without a note, the root stays NULL. */
static tn_status read_note(const place *at, const note_topic *topic, const tn_bundle *bundle,
                           json_document *note) {
    *note = (json_document){0};
    if (bundle->own_metadata.keys.count == 0) return TN_OK;
    char *key = key_of(at, topic);
    if (!key) return TN_ERROR_MEMORY;
    const char *text = dictionary_find(&bundle->own_metadata, key);
    free(key);
    if (!text) return TN_OK;
    if (parse_json(at, text, note)) return TN_ERROR_MEMORY;
    const int64_t version = json_size(json_field(note->root, "version"));
    if (version == topic->version) return TN_OK;
    if (version < 0)
        return report(at, TN_ERROR_FORMAT, "its %s is damaged: %.160s", topic->description, text);
    return report(at, TN_ERROR_FORMAT, "its %s has version %" PRId64 ", not %d", topic->description,
                  version, topic->version);
}

tn_tensor *apply_note(const place *at, const note_topic *topic, const tn_bundle *bundle,
                      tn_tensor *x, note_fn *make) {
    if (!x) return NULL;
    json_document note;
    tn_tensor *result = read_note(at, topic, bundle, &note) ? NULL
                        : note.root                         ? make(at, x, note.root)
                                                            : x;
    json_free(&note);
    if (result != x) tn_release(x);
    return result;
}
