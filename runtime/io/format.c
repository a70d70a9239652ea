#include "runtime/io/format.h"

#include <string.h>

/* Unlike strcasecmp, this gives the same answer in a Turkish locale. */
static bool equals_in_any_case(const char *text, const char *lower) {
    for (; *lower; text++, lower++)
        if ((*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text) != *lower) return false;
    return !*text;
}

bool has_extension(const char *path, const file_format *format) {
    const char *extension = strrchr(path, '.');
    return extension && equals_in_any_case(extension, format->extension);
}

static const file_format *find_format(const place *at, const char *other_choices) {
    static const file_format *const formats[] = {&npy_format, &npz_format, &safetensors_format,
                                                 NULL};
    if (!at->path) return REFUSE(at, TN_ERROR_ARGUMENT, "the path is NULL");
    for (size_t i = 0; formats[i]; i++)
        if (has_extension(at->path, formats[i])) return formats[i];
    return REFUSE(at, TN_ERROR_ARGUMENT, "the extension must be .npy, .npz or .safetensors%s",
                  other_choices);
}

const file_format *format_to_write(const place *at) { return find_format(at, ""); }

const file_format *format_to_read(const place *at) {
    if (at->path && has_extension(at->path, &sharded_format)) return &sharded_format;
    return find_format(at, ", or .json for an index of shards");
}
