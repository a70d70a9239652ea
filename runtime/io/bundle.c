/* Reading, whatever the format. */
#include <stdlib.h>

#include "runtime/io/safetensors.h"
#include "runtime/io/text.h"

/* What failed downloads and wrong extensions leave. None of these starts a file of another format.
 */
static tn_status refuse_impostor(const place *at, const tn_bundle *bundle) {
    static const struct {
        const char *start, *description;
        const file_format *own;
    } known[] = {
        {"version https://git-lfs", "a Git LFS pointer: `git lfs pull` fetches the file", NULL},
        {"<!DOCTYPE", "a web page", NULL},
        {"<!doctype", "a web page", NULL},
        {"<html>", "a web page", NULL},
        {"\x93NUMPY", "a .npy file", &npy_format}};
    char start[32] = "";
    if (input_read(&bundle->file, start, sizeof start - 1, 0) < 0) return report_errno(at, "read");
    for (size_t i = 0; i < sizeof known / sizeof known[0]; i++)
        if (known[i].own != bundle->format && starts_with(start, known[i].start))
            return report(at, TN_ERROR_FORMAT, "no %s file, but %s", bundle->format->extension,
                          known[i].description);
    return TN_OK;
}

tn_status add_metadata(const place *at, tn_bundle *bundle, const char *key, const char *value) {
    return dictionary_add(at, is_reserved_key(key) ? &bundle->own_metadata : &bundle->metadata, key,
                          value);
}

tn_bundle *open_bundle(const place *at) {
    const file_format *format = format_to_read(at);
    if (!format) return NULL;
    tn_bundle *bundle = calloc(1, sizeof *bundle);
    if (!bundle) return REFUSE(at, TN_ERROR_MEMORY, "out of memory");
    bundle->format = format;
    if (input_open(at, &bundle->file) || refuse_impostor(at, bundle) || format->open(at, bundle) ||
        names_sort(at, &bundle->names, TN_ERROR_FORMAT) ||
        names_sort(at, &bundle->metadata.keys, TN_ERROR_FORMAT) ||
        names_sort(at, &bundle->own_metadata.keys, TN_ERROR_FORMAT)) {
        tn_bundle_free(bundle);
        return NULL;
    }
    return bundle;
}

tn_bundle *tn_bundle_load(const char *path) {
    return open_bundle(&(place){"bundle_load", path, NULL});
}

void tn_bundle_free(tn_bundle *bundle) {
    if (!bundle) return;
    if (bundle->state) bundle->format->close(bundle->state);
    input_close(&bundle->file);
    names_free(&bundle->names);
    dictionary_free(&bundle->metadata);
    dictionary_free(&bundle->own_metadata);
    free(bundle);
}

static place place_in(const tn_bundle *bundle, const char *function) {
    return (place){function, bundle ? bundle->file.path : NULL, NULL};
}

static bool present(const place *at, const tn_bundle *bundle) {
    if (!bundle) report_null(at, "the bundle");
    return bundle;
}

static const char *listed_name(const place *at, const name_list *list, size_t index) {
    if (index < list->count) return list->at[index];
    return REFUSE(at, TN_ERROR_RANGE, "index %zu is not below the count of %zu", index,
                  list->count);
}

size_t tn_bundle_count(const tn_bundle *bundle) {
    const place at = place_in(bundle, "bundle_count");
    return present(&at, bundle) ? bundle->names.count : 0;
}

const char *tn_bundle_name(const tn_bundle *bundle, size_t index) {
    const place at = place_in(bundle, "bundle_name");
    return present(&at, bundle) ? listed_name(&at, &bundle->names, index) : NULL;
}

/* Whatever went wrong with a file that has changed, the change is the cause to report. */
tn_tensor *load_tensor(const char *function, const tn_bundle *bundle, size_t index, loading how) {
    const place at = {function, bundle->file.path, bundle->names.at[index]};
    tn_tensor *x = bundle->format->get(&at, bundle, index, how);
    if (!check_unchanged(&at, &bundle->file)) return x;
    tn_release(x);
    return NULL;
}

static tn_tensor *load_by_name(const char *function, const tn_bundle *bundle, const char *name,
                               loading how) {
    place at = place_in(bundle, function);
    if (!present(&at, bundle)) return NULL;
    if (!name) return REFUSE(&at, TN_ERROR_ARGUMENT, "the name is NULL");
    const name_list *names = &bundle->names;
    const size_t index = names_find(names, name);
    at.entry = name;
    if (index < names->count) return load_tensor(function, bundle, index, how);
    if (names->count == 0) return REFUSE(&at, TN_ERROR_ARGUMENT, "not found: there are no entries");
    return REFUSE(&at, TN_ERROR_ARGUMENT, "not found among %zu, of which the first is '%.160s'",
                  names->count, names->at[0]);
}

tn_tensor *tn_bundle_get(const tn_bundle *bundle, const char *name) {
    return load_by_name("bundle_get", bundle, name, BY_COPY);
}

tn_tensor *tn_bundle_map(const tn_bundle *bundle, const char *name) {
    return load_by_name("bundle_map", bundle, name, BY_MAPPING);
}

size_t tn_bundle_metadata_count(const tn_bundle *bundle) {
    const place at = place_in(bundle, "bundle_metadata_count");
    return present(&at, bundle) ? bundle->metadata.keys.count : 0;
}

const char *tn_bundle_metadata_key(const tn_bundle *bundle, size_t index) {
    const place at = place_in(bundle, "bundle_metadata_key");
    return present(&at, bundle) ? listed_name(&at, &bundle->metadata.keys, index) : NULL;
}

const char *tn_bundle_metadata(const tn_bundle *bundle, const char *key) {
    const place at = place_in(bundle, "bundle_metadata");
    if (!present(&at, bundle)) return NULL;
    if (!key) return REFUSE(&at, TN_ERROR_ARGUMENT, "the key is NULL");
    return dictionary_find(&bundle->metadata, key);
}
