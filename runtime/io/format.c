#include "runtime/io/format.h"

#include <string.h>

/* Unlike strcasecmp, this gives the same answer in a Turkish locale. */
static bool equals_in_any_case(const char *text, const char *lower) {
    for (; *lower; text++, lower++)
        if ((*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text) != *lower) return false;
    return !*text;
}

const file_format *format_of(const place *at) {
    static const file_format *const formats[] = {&npy_format, &npz_format, &safetensors_format,
                                                 NULL};
    if (!at->path) return REFUSE(at, TN_ERROR_ARGUMENT, "the path is NULL");
    const char *extension = strrchr(at->path, '.');
    for (size_t i = 0; extension && formats[i]; i++)
        if (equals_in_any_case(extension, formats[i]->extension)) return formats[i];
    return REFUSE(at, TN_ERROR_ARGUMENT, "the extension must be .npy, .npz or .safetensors");
}
