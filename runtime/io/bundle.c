/* Reading, whatever the format. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/io/format.h"

static tn_status open_file(const place *at, tn_bundle *bundle) {
    struct stat facts;
    /* Without O_NONBLOCK, a named pipe would wait here for a writer. */
    bundle->file = open(at->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (bundle->file < 0 || fstat(bundle->file, &facts)) return report_errno(at, "open");
    if (!S_ISREG(facts.st_mode)) return report(at, TN_ERROR_IO, "not a regular file");
    if (facts.st_size == 0) return report(at, TN_ERROR_FORMAT, "truncated: the file is empty");
    bundle->file_bytes = (uint64_t)facts.st_size;
    bundle->path = strdup(at->path);
    return bundle->path ? TN_OK : report_no_memory(at);
}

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
    if (pread(bundle->file, start, sizeof start, 0) < 0) return report_errno(at, "read");
    for (size_t i = 0; i < sizeof known / sizeof known[0]; i++)
        if (known[i].own != bundle->format &&
            !strncmp(start, known[i].start, strlen(known[i].start)))
            return report(at, TN_ERROR_FORMAT, "no %s file, but %s", bundle->format->extension,
                          known[i].description);
    return TN_OK;
}

tn_bundle *open_bundle(const place *at) {
    const file_format *format = format_of(at);
    if (!format) return NULL;
    tn_bundle *bundle = calloc(1, sizeof *bundle);
    if (!bundle) return REFUSE(at, TN_ERROR_MEMORY, "out of memory");
    bundle->format = format;
    if (open_file(at, bundle) || refuse_impostor(at, bundle) || format->open(at, bundle) ||
        names_sort(at, &bundle->names, TN_ERROR_FORMAT) ||
        names_sort(at, &bundle->keys, TN_ERROR_FORMAT)) {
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
    if (bundle->file >= 0) close(bundle->file);
    names_free(&bundle->names);
    names_free(&bundle->keys);
    names_free(&bundle->values);
    free(bundle->path);
    free(bundle);
}

static place place_in(const tn_bundle *bundle, const char *function) {
    return (place){function, bundle ? bundle->path : NULL, NULL};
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

tn_tensor *tn_bundle_get(const tn_bundle *bundle, const char *name) {
    place at = place_in(bundle, "bundle_get");
    if (!present(&at, bundle)) return NULL;
    if (!name) return REFUSE(&at, TN_ERROR_ARGUMENT, "the name is NULL");
    const name_list *names = &bundle->names;
    const size_t index = names_find(names, name);
    at.entry = name;
    if (index < names->count) return bundle->format->get(&at, bundle, index);
    if (names->count == 0) return REFUSE(&at, TN_ERROR_ARGUMENT, "not found: there are no entries");
    return REFUSE(&at, TN_ERROR_ARGUMENT, "not found among %zu, of which the first is '%.160s'",
                  names->count, names->at[0]);
}

size_t tn_bundle_metadata_count(const tn_bundle *bundle) {
    const place at = place_in(bundle, "bundle_metadata_count");
    return present(&at, bundle) ? bundle->keys.count : 0;
}

const char *tn_bundle_metadata_key(const tn_bundle *bundle, size_t index) {
    const place at = place_in(bundle, "bundle_metadata_key");
    return present(&at, bundle) ? listed_name(&at, &bundle->keys, index) : NULL;
}

const char *tn_bundle_metadata(const tn_bundle *bundle, const char *key) {
    const place at = place_in(bundle, "bundle_metadata");
    if (!present(&at, bundle)) return NULL;
    if (!key) return REFUSE(&at, TN_ERROR_ARGUMENT, "the key is NULL");
    const size_t index = names_find(&bundle->keys, key);
    return index < bundle->keys.count ? bundle->values.at[index] : NULL;
}
