#include "runtime/io/names.h"

#include <stdlib.h>
#include <string.h>

tn_status names_add(const place *at, name_list *list, const char *name) {
    return names_add_start(at, list, name, strlen(name));
}

tn_status names_add_start(const place *at, name_list *list, const char *name, size_t length) {
    if (list->count == list->capacity) {
        const size_t capacity = 2 * list->capacity + 16;
        char **grown = reallocarray(list->at, capacity, sizeof *grown);
        if (!grown) return report_no_memory(at);
        list->at = grown;
        list->capacity = capacity;
    }
    char *copy = strndup(name, length);
    if (!copy) return report_no_memory(at);
    list->at[list->count++] = copy;
    return TN_OK;
}

static int by_name(const void *a, const void *b, void *names) {
    return strcmp(((char **)names)[*(const size_t *)a], ((char **)names)[*(const size_t *)b]);
}

tn_status names_sort_with_repeats(const place *at, name_list *list) {
    if (list->count == 0 || list->sorted) return TN_OK;
    list->sorted = calloc(list->count, sizeof *list->sorted);
    if (!list->sorted) return report_no_memory(at);
    for (size_t i = 0; i < list->count; i++) list->sorted[i] = i;
    qsort_r(list->sorted, list->count, sizeof *list->sorted, by_name, list->at);
    return TN_OK;
}

tn_status names_sort(const place *at, name_list *list, tn_status if_repeated) {
    if (names_sort_with_repeats(at, list)) return TN_ERROR_MEMORY;
    for (size_t i = 1; i < list->count; i++)
        if (by_name(&list->sorted[i - 1], &list->sorted[i], list->at) == 0)
            return report(at, if_repeated, "the name '%.160s' is repeated",
                          list->at[list->sorted[i]]);
    return TN_OK;
}

size_t names_find(const name_list *list, const char *name) {
    for (size_t low = 0, high = list->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        const int order = strcmp(name, list->at[list->sorted[middle]]);
        if (order == 0) return list->sorted[middle];
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return list->count;
}

void names_free(name_list *list) {
    for (size_t i = 0; i < list->count; i++) free(list->at[i]);
    free(list->at);
    free(list->sorted);
}

tn_status dictionary_add(const place *at, dictionary *pairs, const char *key, const char *value) {
    return names_add(at, &pairs->keys, key) ? TN_ERROR_MEMORY
                                            : names_add(at, &pairs->values, value);
}

const char *dictionary_find(const dictionary *pairs, const char *key) {
    const size_t index = names_find(&pairs->keys, key);
    return index < pairs->keys.count ? pairs->values.at[index] : NULL;
}

void dictionary_free(dictionary *pairs) {
    names_free(&pairs->keys);
    names_free(&pairs->values);
}
