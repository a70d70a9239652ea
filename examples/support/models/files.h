/* Text and JSON files, and the memory that holds them. Like the library's calls, everything in this
 * folder reports a failure through tn_error_message. */
#ifndef EXAMPLES_MODELS_FILES_H
#define EXAMPLES_MODELS_FILES_H

#include <tenon.h>
#include <yajl/yajl_tree.h>

enum { FILE_MAX_MIB = 64 };

/* Sets the error, and is false. */
#define FAIL(...) (tn_set_error(TN_ERROR_FORMAT, __VA_ARGS__), false)

/* calloc, realloc and asprintf, which end the program if memory runs out. */
void *allocate(size_t count, size_t size);
void *reallocate(void *old, size_t count, size_t size);
__attribute__((format(printf, 1, 2))) char *formatted(const char *format, ...);

/* Whether there is an entry of this name in the folder. */
bool folder_has(const char *folder, const char *name);

/* Fails unless the bytes are UTF-8 without NULs. `origin` names them in the message. */
bool check_utf8(const char *origin, const char *bytes, size_t length);

/* A UTF-8 file, without a byte order mark and with every line end as '\n'. The caller frees it. */
char *read_text(const char *path);

/* A file that holds a JSON object. yajl_tree_free ends it. */
yajl_val read_json(const char *folder, const char *name);

/* These take any value, and NULL. A member that is absent or null gives NULL or `otherwise`, as
 * does one of another type. */
yajl_val member(yajl_val object, const char *key);
const char *text_member(yajl_val object, const char *key, const char *otherwise);
double number_member(yajl_val object, const char *key, double otherwise);
bool flag_member(yajl_val object, const char *key, bool otherwise);
size_t item_count(yajl_val array);
yajl_val item(yajl_val array, size_t index);

/* An integer from 0 to 2^30, or else -1. */
int32_t index_value(yajl_val value);

#endif
